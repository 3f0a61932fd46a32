// What device code tells the engine about order inside the V pipe, and about the cache of a core's threads.
#pragma once
#include <stdint.h>

namespace spmd {

// The ways in which a SIMD VF reaches UB, in the order of MemType. A barrier names sets of them, with a bit for each.
enum class VfAccess : uint8_t { VectorStore, VectorLoad, ScalarStore, ScalarLoad };
constexpr uint32_t VF_ACCESS_KINDS = 4;

// Where a SIMD VF has got to (spmd_ascend/compiler/instrument/pipe_order.py). A load is named by the number that
// checker/order/vf_order.h gave it.
struct VfState {
    uint64_t loops;      // a bit for each loop that it is in
    uint32_t last_load;  // the latest that the registers of the running call depend on

    // Values are not followed through scalars, so any register that is set after this load may depend on it.
    volatile uint32_t last_scalar_load;
};

// A call of the API that issues vector instructions, on the chip where those can overlap.
struct VectorCall {
    uint32_t number = 0;           // counts the calls of a block. It stays 0 where the V pipe keeps its own order
    bool is_synchronised = false;  // the vendor's compiler orders it after the other calls of which this is true
    bool has_barriers = false;     // on the NPU it is several instructions, with barriers between them
};

}  // namespace spmd

extern "C" {

extern spmd::VfState spmd_vf_state;

#pragma clang attribute push(__attribute__((nomerge)), apply_to = function)
void spmd_begin_vector_call(bool is_synchronised, bool has_barriers) noexcept;

void spmd_check_vf_barrier(uint32_t earlier_kinds, uint32_t later_kinds) noexcept;

// A thread drops a line from the DCache, or with a null pointer all of them.
void spmd_check_refresh(const void* gm, uint32_t thread) noexcept;

// For a seed (engine/overtaking.h). A load reads from what it is returned, and a store comes between the last two.
void spmd_seeded_vf_barrier(uint32_t earlier_kinds, uint32_t later_kinds) noexcept;
const void* spmd_seeded_vf_load(const void* from, uint32_t bytes, const void* variable) noexcept;
void spmd_seeded_vf_store(void* to, uint32_t bytes, const void* mask, const void* variable) noexcept;
void spmd_seeded_vf_stored() noexcept;
#pragma clang attribute pop
}

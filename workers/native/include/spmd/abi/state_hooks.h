// How a checked build tells the checker what it does with its core's event ids, modes and scratch space.
#pragma once
#include <stdint.h>

#include "spmd/abi/generated.h"

namespace spmd {

enum class EventIdUse : uint8_t { ByQueue, Allocated, Fetched, Released, NoneLeft };

// A bit for each CoreMode.
using ModeSet = uint32_t;

template <typename... Each>
constexpr ModeSet mode_set(Each... modes)
{
    return (ModeSet(0) | ... | (ModeSet(1) << uint32_t(modes)));
}

// What a program means by the value that it gives to SetVectorMask.
enum class MaskMeaning : uint8_t { Bits, FirstLanes, Count };

}  // namespace spmd

extern "C" {
#pragma clang attribute push(__attribute__((nomerge)), apply_to = function)

// checker/checks/event_ids.h. It is called before Resources shows the change.
void spmd_check_event_id(spmd::EventIdUse use, uint32_t event, int32_t id) noexcept;

// checker/checks/core_modes.h. Only spmd_check_call_with_count is called before Modes shows the change.
void spmd_check_modes_set(spmd::ModeSet modes) noexcept;
void spmd_check_modes_used(spmd::ModeSet modes) noexcept;
void spmd_check_mask_given(spmd::MaskMeaning meaning) noexcept;
void spmd_check_call_with_count() noexcept;
void spmd_check_call_with_repeats(bool has_own_mask, uint32_t lanes, int64_t repeats) noexcept;
void spmd_check_copy_loops(spmd::CoreMode loops) noexcept;

// checker/checks/scratch_space.h.
void spmd_check_reserve_used(uint32_t first_reserved_byte) noexcept;
void spmd_check_short_scratch(uint64_t bytes, uint32_t least, bool is_rest_of_ub) noexcept;

#pragma clang attribute pop
}

// Under a seed, work on the V pipe may overtake earlier work that nothing has ordered it after.
//
// Method. Only what conflicts is ever reordered, by the rules that the checker has for it.
//   - On architecture 2201, a call of the API is queued ahead of an earlier one (checker/order/vector_calls.h).
//   - In a SIMD VF (checker/order/vf_order.h), a load takes the bytes that a store has replaced, and of two stores the
//     earlier one stays.
//
// Source. The vendor's manual says what may be reordered. The method is our own.
//
// What it can miss. No instruction overtakes a flag. In a VF, no store overtakes a load.
#pragma once
#include <deque>

#include "../checker/order/vf_order.h"

namespace spmd {

class Schedule;
struct Instruction;

// Chooses where in the V pipe's queue an instruction goes.
class CallOvertaking {
public:
    void store(std::deque<Instruction>& queue, Instruction instruction, Schedule& schedule);

private:
    uint32_t last_call = 0;
    size_t overtaken = 0;  // how many instructions at the end of the queue that call has overtaken
};

// A VF runs with no switch, so all cores share one of these.
class AccessOvertaking {
public:
    void begin_vf() { order.begin_vf(); }
    void barrier(uint32_t earlier_kinds, uint32_t later_kinds) { order.barrier(earlier_kinds, later_kinds); }

    // Returns the bytes that the load gets. Here and below, a scalar access has no `variable`.
    const char* load(const char* from, uint32_t bytes, const void* variable);

    // These two go around a store. `mask` has a byte for each of its bytes, or is null if all are on.
    void before_store(char* to, uint32_t bytes, const uint8_t* mask, const void* variable);
    void after_store();

private:
    struct Run {
        uint32_t offset, bytes;
    };

    uint32_t begin(VfAccess kind, const char* address, const void* variable);

    check::VfOrder order;
    std::vector<char> replaced;  // for each byte of UB, what it held before the last store
    std::vector<char> loaded;
    std::vector<Run> undone;  // where the running store has overtaken another
};

extern AccessOvertaking access_overtaking;

}  // namespace spmd

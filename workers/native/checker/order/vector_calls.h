// Says which of the V pipe's earlier instructions a new one comes after, if no barrier or flag has ordered them.
//
// Method. On architecture 3510 it comes after all of them. On 2201 it may start before they end, so it comes only after
// those of its own call of the API, and after those that the vendor's compiler or library puts a barrier behind:
//   - The compiler orders calls that take tensors, unless it is run with --cce-auto-sync=off.
//   - A call of several instructions has barriers inside, which order all before it against all after it.
//
// Source. The vendor's manual: PipeBarrier, and the page on automatic synchronisation.
//
// What it can miss. The compiler is taken to put a barrier between any two calls that take tensors, needed or not,
// which also orders the calls of the C API before the first. Only UB is watched, and not the mask that Compare leaves
// for Select.
#pragma once
#include <algorithm>

#include "spmd/abi/pipe_order.h"

namespace spmd::check {

class VectorCalls {
public:
    // `time` covers all accesses so far. Returns the time up to which the pipe's own come before this instruction.
    uint32_t begin_instruction(VectorCall call, uint32_t time)
    {
        if (call.number == 0) return time;
        if (call.number == running.number) return 0;
        uint32_t complete = running.has_barriers ? before_running : 0;
        if (running.is_synchronised) after_synchronised = time;
        if (call.is_synchronised) complete = std::max(complete, after_synchronised);
        running = call;
        before_running = time;
        return complete;
    }

    // The pipe's accesses after this time are those of the running call.
    uint32_t start_of_call() const { return before_running; }

private:
    VectorCall running;
    uint32_t before_running = 0, after_synchronised = 0;
};

}  // namespace spmd::check

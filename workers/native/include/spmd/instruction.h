// How the API puts work on a pipe.
#pragma once
#include "spmd/types.h"

namespace spmd {

inline Operand reads_ub(const void* start, uint64_t bytes) { return {Operand::UB, false, start, bytes}; }
inline Operand writes_ub(const void* start, uint64_t bytes) { return {Operand::UB, true, start, bytes}; }
inline Operand reads_gm(const void* start, uint64_t bytes) { return {Operand::GM, false, start, bytes}; }
inline Operand writes_gm(const void* start, uint64_t bytes) { return {Operand::GM, true, start, bytes}; }

// The engine checks the operands now, and runs `work` when the pipe gets to it: so it captures by value.
template <size_t count, typename Closure>
inline void issue(Pipe pipe, const Operand (&operands)[count], const Closure& work)
{
    static_assert(std::is_trivially_copyable_v<Closure>);
    const Work run = [](const void* closure) {
        const Closure local = *static_cast<const Closure*>(closure);  // so that its stores cannot alias its captures
        local();
    };
    spmd_issue(pipe, run, &work, sizeof work, operands, count);
}

inline void require_range(const char* kind, int64_t value, int64_t least, int64_t most)
{
    if (value < least || value > most) spmd_fault(kind, value, least, most);
}

}  // namespace spmd

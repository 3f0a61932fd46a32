// How the API puts work on a pipe.
#pragma once
#include "spmd/elements/traits.h"
#include "spmd/instructions/checks.h"
#include "spmd/instructions/pipe_order.h"

namespace spmd {

constexpr bool READ = false, WRITTEN = true;

template <typename T>
inline Operand rows_at(Operand::Space space, const T* start, bool written, uint64_t bytes, uint64_t rows,
                       uint64_t pitch)
{
    Operand operand{space,     written, start, rows == 0 || bytes == 0 ? 0 : (rows - 1) * pitch + bytes,
                    sizeof(T), rows,    bytes, pitch};
    if constexpr (CHECKED) operand.origin = spmd_result_origin;
    return operand;
}

// The engine checks the operands now, and runs `work` when the pipe gets to it: so it captures by value.
// The first operand is the result.
template <size_t count, typename Closure>
inline void issue(Pipe pipe, const Operand (&operands)[count], const Closure& work)
{
    static_assert(std::is_trivially_copyable_v<Closure> && count <= MAX_OPERANDS);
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

// `name` is the manual's for the parameter.
inline void require_within(const char* name, int64_t value, int64_t least, int64_t most)
{
    if (value < least || value > most) spmd_parameter_fault("parameter-range", name, value, least, most);
}

inline void require_multiple(const char* name, int64_t value, int64_t unit)
{
    if (value % unit != 0) spmd_parameter_fault("parameter-multiple", name, value, unit);
}

inline void require_equal(const char* name, int64_t value, int64_t wanted)
{
    if (value != wanted) spmd_parameter_fault("parameter-value", name, value, wanted);
}

inline void require_emulated(const char* name, int64_t value, bool is_emulated)
{
    if (!is_emulated) spmd_parameter_fault("parameter-unsupported", name, value);
}

}  // namespace spmd

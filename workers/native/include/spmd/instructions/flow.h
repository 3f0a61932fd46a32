// For an instruction whose accesses are not plain rows: it makes them through a Flow, which tells the checker the exact
// bytes and carries the origins of undefined values. In a build that is not checked, a Flow is only the accesses.
#pragma once
#include "spmd/instructions/instruction.h"

namespace spmd {

// An `operand` is an index into those that the instruction was issued with. One that is both read and written is given
// twice.
class Flow {
public:
    // The origin of the values that were read since the last call of next(). Each write gives it to its bytes.
    uint8_t origin;

    // `scalar_origin` is that of the instruction's scalar arguments, which go into every result.
    explicit Flow(uint8_t scalar_origin) : origin(scalar_origin), scalar_origin(scalar_origin)
    {
        if constexpr (CHECKED) ub_origins = spmd_check_ub_origins();
    }

    ~Flow()
    {
        if constexpr (CHECKED) {
            for (uint32_t operand = 0; operand < MAX_OPERANDS; ++operand) flush(operand);
        }
    }

    // Starts a result that does not depend on what has been read so far.
    void next() { origin = scalar_origin; }

    template <typename T>
    T read(uint32_t operand, const T* at)
    {
        if constexpr (CHECKED) {
            uint8_t found = 0;
            touch(operand, at, sizeof(T));
            if (!in_ub(at, 1) || ub_origins[offset_of(at)] != 0) spmd_check_origins(operand, at, 1, &found);
            origin = found > origin ? found : origin;
        }
        return *at;
    }

    template <typename T>
    void write(uint32_t operand, T* at, Element<T> value)
    {
        *at = value;
        if constexpr (CHECKED) {
            uint8_t origins[sizeof(T)];
            const bool is_ub = in_ub(at, sizeof(T));
            touch(operand, at, sizeof(T));
            __builtin_memset(is_ub ? ub_origins + offset_of(at) : origins, origin, sizeof(T));
            if (!is_ub) spmd_check_origins(operand, at, sizeof(T), origins);
        }
    }

    // Says that the caller has copied these bytes, each with its own origin.
    void copied(uint32_t target, const void* to, uint32_t source, const void* from, uint64_t bytes)
    {
        if constexpr (!CHECKED) return;
        touch(source, from, bytes);
        touch(target, to, bytes);
        for (uint64_t done = 0; done < bytes; done += 256) {
            uint8_t origins[256] = {};
            const uint64_t part = bytes - done < 256 ? bytes - done : 256;
            spmd_check_origins(source, static_cast<const char*>(from) + done, part, origins);
            spmd_check_origins(target, static_cast<const char*>(to) + done, part, origins);
        }
    }

    // Says that the device would have left anything in these bytes of UB: they are padding, or scratch space.
    void spoiled(uint32_t operand, const void* at, uint64_t bytes, uint8_t state = NEVER_WRITTEN)
    {
        if (!CHECKED || !in_ub(at, bytes)) return;
        touch(operand, at, bytes);
        __builtin_memset(ub_origins + offset_of(at), state, bytes);
    }

private:
    static uintptr_t offset_of(const void* at) { return uintptr_t(at) - uintptr_t(spmd_ub); }
    static bool in_ub(const void* at, uint64_t bytes)
    {
        return offset_of(at) < SPMD_UB_BYTES && offset_of(at) + bytes <= SPMD_UB_BYTES;
    }

    // Joins an operand's neighbouring accesses into one run, so that the checker is called less often.
    void touch(uint32_t operand, const void* at, uint64_t bytes)
    {
        Run& run = runs[operand];
        if (uintptr_t(at) - run.start > run.bytes) {
            flush(operand);
            run = {uintptr_t(at), 0};
        }
        const uint64_t reach = uintptr_t(at) - run.start + bytes;
        run.bytes = reach > run.bytes ? reach : run.bytes;
    }

    void flush(uint32_t operand)
    {
        const Run& run = runs[operand];
        if (run.bytes != 0) spmd_check_touch(operand, reinterpret_cast<const void*>(run.start), run.bytes);
    }

    struct Run {
        uintptr_t start, bytes;
    };

    const uint8_t scalar_origin;
    uint8_t* ub_origins = nullptr;
    Run runs[CHECKED ? MAX_OPERANDS : 1] = {};
};

// As issue(), for `work(Flow&)`. An operand gives only the extent that its accesses may have.
template <size_t count, typename Closure>
inline void issue_flow(Pipe pipe, const Operand (&extents)[count], const Closure& work)
{
    Operand operands[count];
    __builtin_memcpy(operands, extents, sizeof operands);
    operands[0].has_flow = true;
    issue(pipe, operands, [work, scalar_origin = operands[0].origin] {
        Flow flow(scalar_origin);
        work(flow);
    });
}

}  // namespace spmd

// How a high-level call goes on the V pipe.
//
// On the NPU it is many instructions, which keep what they need in a temporary buffer and sometimes in a source. Here
// the result is computed in one step, and the checker is told that those bytes now hold anything.
#pragma once
#include "spmd/basic/tpipe.h"
#include "spmd/elements/vector_unit_rules.h"
#include "spmd/instructions/flow.h"
#include "spmd/tensor/masks.h"
#include "tiling/scratch_sizes.h"

#define SPMD_TAKES(...) static_assert(__VA_ARGS__, "this call does not take this element type on the chosen chip")
#define SPMD_ONLY_3510(T) static_assert(spmd::needs_3510<T>, "the chosen chip does not have this call")

namespace spmd::adv {

template <typename T>
using Tensor = AscendC::LocalTensor<T>;

// A call's temporary buffer. If it is given none, the NPU's library takes all the UB that the TPipe has left.
struct Scratch {
    enum Kind : uint8_t { RestOfUb, Given, NotNeeded };
    Kind kind = RestOfUb;
    Tensor<uint8_t> buffer;

    Scratch() = default;
    Scratch(const Tensor<uint8_t>& buffer) : kind(buffer.data() == nullptr ? RestOfUb : Given), buffer(buffer) {}

    // For the calls whose query gives 0.
    static Scratch not_needed()
    {
        Scratch none;
        none.kind = NotNeeded;
        return none;
    }
};

// The sizes that the host's query gives for a call.
struct ScratchSizes {
    uint32_t least, most;

    ScratchSizes(uint32_t bytes) : least(bytes), most(bytes) {}
    ScratchSizes(uint32_t least, uint32_t most) : least(least), most(most) {}

    static ScratchSizes for_elements(uint64_t bytes) { return {scratch::ONE_REPEAT, scratch::for_elements(bytes)}; }
};

template <typename T>
constexpr bool half_or_float = is_one_of<T, half, float>;

template <typename T>
constexpr uint32_t PER_BLOCK = UB_ALIGNMENT / sizeof(T);

// Whether the manual lets a destination be a source too.
enum class Overlap : bool { Refused, Allowed };

template <typename T>
inline Operand reads(const Tensor<T>& tensor, uint64_t count)
{
    return tensor.operand(READ, count * sizeof(T));
}

template <typename T>
inline Operand writes(const Tensor<T>& tensor, uint64_t count)
{
    return tensor.operand(WRITTEN, count * sizeof(T));
}

// The UB offset of the first byte that both cover, or -1. Bytes past the end of a buffer do not count: they are
// reported as an overrun.
inline int64_t first_shared(const Operand& a, const Operand& b)
{
    const uintptr_t first = uintptr_t(a.start > b.start ? a.start : b.start);
    const auto covers = [first](const Operand& operand) {
        return first - uintptr_t(operand.start) < operand.bytes && first < uintptr_t(operand.buffer_end);
    };
    return covers(a) && covers(b) ? int64_t(first - uintptr_t(spmd_ub)) : -1;
}

inline void spoil(Operand bytes)
{
    bytes.written = true;
    issue_flow(Pipe::V, {bytes}, [start = bytes.start, size = bytes.bytes](Flow& flow) {
        flow.spoiled(0, start, size, USED_AS_SCRATCH);
    });
}

// For isReuseSource, after the call. A source that is also the destination keeps the result.
inline void spoil_source(const Operand& source, const Operand& result)
{
    if (first_shared(source, result) < 0) spoil(source);
}

inline void require_apart(const Operand* operands, size_t count)
{
    for (size_t result = 0; result < count && operands[result].written; ++result) {
        for (size_t source = result + 1; source < count; ++source) {
            const int64_t at = operands[source].written ? -1 : first_shared(operands[result], operands[source]);
            if (at >= 0) return spmd_warn("operands-overlap", at, 0, 0);
        }
    }
}

inline void check_size(const Scratch& scratch, uint32_t least)
{
    const Resources& block = *spmd_resources();
    if (scratch.kind == Scratch::Given && scratch.buffer.GetSize() < least) {
        spmd_check_short_scratch(scratch.buffer.GetSize(), least, false);
    } else if (scratch.kind == Scratch::RestOfUb && block.pipe != nullptr) {
        const uint32_t used = GetTPipePtr()->spmd_first_free_byte();
        const uint32_t end = end_of_free_ub(used, block.usable_end), left = used < end ? end - used : 0;
        if (left < least) spmd_check_short_scratch(left, least, true);
    }
}

// It is not inlined, so a program compiles it once.
__attribute__((noinline)) inline void prepare(const Scratch& scratch, ScratchSizes wanted, Overlap overlap,
                                              const Operand* operands, size_t count)
{
    if (overlap == Overlap::Refused) require_apart(operands, count);
    if (CHECKED && operands[0].bytes != 0) check_size(scratch, wanted.least);
    const uint32_t size = scratch.buffer.GetSize();
    const Operand used = writes(scratch.buffer, size < wanted.most ? size : wanted.most);
    if (used.bytes == 0) return;
    for (size_t i = 0; i < count; ++i) {
        const int64_t at = first_shared(used, operands[i]);
        if (at >= 0) return spmd_warn("scratch-overlap", at, 0, 0);
    }
    spoil(used);
}

// The operands that are written come first.
template <size_t count, typename Closure>
inline void call(const Scratch& scratch, ScratchSizes wanted, Overlap overlap, const Operand (&operands)[count],
                 const Closure& work)
{
    prepare(scratch, wanted, overlap, operands, count);
    issue_flow(Pipe::V, operands, work);
}

// The result of a computation in float or double, as the vector unit would round it.
template <typename T>
inline T rounded(float value)
{
    return std::is_same_v<T, half> ? narrow_result<T>(value) : convert<T>(value, false);
}

}  // namespace spmd::adv

// Fill: sets elements of GM to one value.
//
// On the NPU, V writes the value at the start of the UB that the TPipe has not given out, and MTE3 copies it from
// there. So a Fill races with the next use of that UB, unless that is another Fill of the same value. Here the first
// word of it is accessed in the same way, for the checker to see.
#pragma once
#include "spmd/adv/call.h"

namespace spmd::adv {

// Where a Fill passes its value through UB. Only the checker needs that, and a profile would count it as more work.
inline Tensor<uint64_t> stage_of_fill()
{
    const Resources& block = *spmd_resources();
    if (!CHECKED || PROFILED || block.pipe == nullptr) return {};
    const uint32_t start = GetTPipePtr()->spmd_first_free_byte();
    if (start + UB_ALIGNMENT > block.usable_end) return {};
    return Tensor<uint64_t>::view(spmd_ub + start, 1, AscendC::TPosition::VECCALC);
}

// `pattern` is the value, repeated to fill a word.
inline void stage_for_fill(uint64_t pattern)
{
    const KeptOrigin kept;
    const Tensor<uint64_t> stage = stage_of_fill();
    uint64_t* const word = stage.data();
    if (word != nullptr && *word != pattern) {
        spoil(writes(stage, 1));
        *word = pattern;  // at once, so that the next Fill can compare its value before V has run
    }
    spmd_wait_mark(Pipe::MTE3, spmd_mark(Pipe::V));
    if (word != nullptr) issue_flow(Pipe::MTE3, {reads(stage, 1)}, [word](Flow& flow) { flow.read(0, word); });
}

}  // namespace spmd::adv

namespace AscendC {

template <typename T>
__aicore__ inline void Fill(const GlobalTensor<T>& gm, uint64_t size, spmd::Element<T> value)
{
    using Bits = spmd::BitsOf<T>;
    SPMD_TAKES((spmd::is_float<T> || std::is_integral_v<T>) && (spmd::ARCH_3510 || sizeof(T) == 2 || sizeof(T) == 4));
    spmd::require_within("size", size, 0, UINT32_MAX);
    if (size == 0) return;
    spmd::adv::stage_for_fill(spmd::bits_as<Bits>(value) * (UINT64_MAX / Bits(-1)));
    InitOutput(gm, size, value);
}

// The older name of Fill.
template <typename T>
__aicore__ inline void InitGlobalMemory(const GlobalTensor<T>& gm, uint64_t size, spmd::Element<T> value)
{
    Fill(gm, size, value);
}

}  // namespace AscendC

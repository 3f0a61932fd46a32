// Pad and UnPad: between rows of any length and rows of whole blocks.
#pragma once
#include "spmd/adv/moves/move.h"

namespace AscendC {

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;

    constexpr PadParams() {}
    constexpr PadParams(uint16_t left, uint16_t right, int32_t value) : leftPad(left), rightPad(right), padValue(value)
    {
    }
};

struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;

    constexpr UnPadParams() {}
    constexpr UnPadParams(uint16_t left, uint16_t right) : leftPad(left), rightPad(right) {}
};

// Widens each row to whole blocks. If it is that wide already, the padding replaces what follows its valid elements.
template <typename T>
__aicore__ inline void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& padParams,
                           const LocalTensor<uint8_t>& sharedTmpBuffer, const PadTiling& tiling)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::is_word<T>);
    spmd::require_within("the tiling's width", tiling.srcWidth, 1, INT32_MAX);
    const uint32_t width = tiling.srcWidth, pitch = spmd::round_up(width, adv::PER_BLOCK<T>);
    const bool is_aligned = width == pitch;
    const uint32_t left = padParams.leftPad, right = padParams.rightPad,
                   valid = is_aligned ? tiling.srcOriWidth : width;
    const uint32_t sources = adv::elements_of(tiling.srcHeight, width);
    spmd::require_multiple("the number of sources", sources, adv::PER_BLOCK<T>);
    spmd::require_within("the tiling's original width", valid, 0, width);
    if (is_aligned) spmd::require_equal("with rows of whole blocks, leftPad", left, 0);
    spmd::require_within("leftPad + rightPad", left + right, 0, pitch - valid);
    const auto source_of = [=](uint32_t row) -> int64_t {
        const uint32_t column = adv::take_axis(row, pitch);
        if (column >= left + valid + right) return is_aligned ? int64_t(row * width + column) : adv::UNDEFINED;
        if (column < left || column >= left + valid) return adv::FROM_CONSTANT;
        return row * width + column - left;
    };
    adv::move(dst, adv::elements_of(tiling.srcHeight, pitch), src, sources, sharedTmpBuffer,
              is_aligned ? adv::Overlap::Allowed : adv::Overlap::Refused, source_of, T(padParams.padValue));
}

template <typename T>
__aicore__ inline void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& padParams,
                           const PadTiling& tiling)
{
    Pad(dst, src, padParams, LocalTensor<uint8_t>(), tiling);
}

// Drops the last `rightPad` elements of each row, and closes the gaps. As the manual says, leftPad has no effect.
template <typename T>
__aicore__ inline void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& unPadParams,
                             const LocalTensor<uint8_t>& sharedTmpBuffer, const UnPadTiling& tiling)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::is_word<T>);
    spmd::require_within("the tiling's width", tiling.srcWidth, 1, INT32_MAX);
    spmd::require_multiple("the tiling's width", tiling.srcWidth, adv::PER_BLOCK<T>);
    spmd::require_within("leftPad", unPadParams.leftPad, 0, adv::PER_BLOCK<T> - 1);
    spmd::require_within("rightPad", unPadParams.rightPad, 1, adv::PER_BLOCK<T> - 1);
    const uint32_t rows = tiling.srcHeight, width = tiling.srcWidth, kept = width - unPadParams.rightPad;
    adv::move(dst, adv::elements_of(rows, kept), src, adv::elements_of(rows, width), sharedTmpBuffer,
              adv::Overlap::Allowed, [=](uint32_t i) { return i / kept * width + i % kept; });
}

template <typename T>
__aicore__ inline void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& unPadParams,
                             const UnPadTiling& tiling)
{
    UnPad(dst, src, unPadParams, LocalTensor<uint8_t>(), tiling);
}

}  // namespace AscendC

// The high-level Transpose: exchanges the axes of a tensor, or parts and joins the heads of an attention.
#pragma once
#include "spmd/adv/moves/move.h"
#include "spmd/tensor/transposes.h"

namespace spmd::adv {

using AscendC::TransposeType;

// An NZ matrix is stored as strips of this many columns, one after the other.
constexpr uint32_t NZ_COLUMNS = 16;

// Matrices of one shape, end to end, whose rows are padded to whole strips.
struct Matrices {
    uint32_t count, rows, columns;
    bool is_nz;

    struct Place {
        uint32_t matrix, row, column;
    };

    uint32_t pitch() const { return round_up(columns, NZ_COLUMNS); }
    uint32_t size() const { return elements_of(count, rows, pitch()); }

    // Of NZ matrices.
    uint32_t index_of(Place at) const
    {
        const uint32_t strip = at.column / NZ_COLUMNS;
        return at.matrix * rows * pitch() + (strip * rows + at.row) * NZ_COLUMNS + at.column % NZ_COLUMNS;
    }

    Place place_of(uint32_t index) const
    {
        const uint32_t strip_width = is_nz ? NZ_COLUMNS : pitch();
        const uint32_t column = take_axis(index, strip_width), row = take_axis(index, rows);
        const uint32_t strip = take_axis(index, pitch() / strip_width);
        return {index, row, strip * strip_width + column};
    }
};

// The shape is [B, N, S, H/N]: batches, heads, tokens, and the width of a head. The source is always NZ.
template <typename T>
inline void move_heads(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, TransposeType type,
                       const ConfusionTransposeTiling& shape)
{
    const uint32_t batches = shape.param0, heads = shape.param1, tokens = shape.param2, width = shape.param3;
    const bool swaps = type == TransposeType::TRANSPOSE_NZ2ND_0213 || type == TransposeType::TRANSPOSE_NZ2NZ_0213;
    const bool parts =
        type == TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N || type == TransposeType::TRANSPOSE_NZ2ND_012_WITH_N;
    const bool to_nz = type == TransposeType::TRANSPOSE_NZ2NZ_0213 ||
                       type == TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N ||
                       type == TransposeType::TRANSPOSE_NZ2NZ_012_WITHOUT_N;
    require_within("the number of elements", elements_of(batches, heads, tokens, width), 1, INT32_MAX);
    require_multiple("S", tokens, NZ_COLUMNS);
    if (swaps) require_multiple("H/N", width, NZ_COLUMNS);
    if (swaps && to_nz) require_multiple("N", heads, NZ_COLUMNS);

    const Matrices by_head{batches * heads, tokens, width, to_nz}, by_token{batches * tokens, heads, width, to_nz},
        joined{batches, tokens, heads * width, to_nz};
    const Matrices from = parts ? joined : by_head, to = swaps ? by_token : parts ? by_head : joined;
    move(dst, to.size(), src, from.size(), scratch, Overlap::Refused, [=](uint32_t i) -> int64_t {
        const auto [matrix, row, column] = to.place_of(i);
        if (column >= to.columns) return UNDEFINED;
        if (swaps) return from.index_of({matrix / tokens * heads + row, matrix % tokens, column});
        if (parts) return from.index_of({matrix / heads, row, matrix % heads * width + column});
        return from.index_of({matrix * heads + column / width, row, column % width});
    });
}

// Makes [a, b, c, d] into [c, b, a, d] if `outer`, and into [a, c, b, d] if not.
template <typename T>
inline void swap_axes(const Tensor<T>& dst, const Tensor<T>& src, bool outer, uint32_t a, uint32_t b, uint32_t c,
                      uint32_t d = 1)
{
    const uint32_t size = elements_of(a, b, c, d);
    require_within("the number of elements", size, 1, INT32_MAX);
    move(dst, size, src, size, Scratch::not_needed(), Overlap::Refused, [=](uint32_t rest) {
        const uint32_t in_d = take_axis(rest, d), third = take_axis(rest, outer ? a : b);
        const uint32_t second = take_axis(rest, outer ? b : c);
        return (outer ? (third * b + second) * c + rest : (rest * b + third) * c + second) * d + in_d;
    });
}

template <typename T>
constexpr bool takes_transpose(TransposeType type)
{
    if (type >= TransposeType::TRANSPOSE_NZ2ND_0213 && type <= TransposeType::TRANSPOSE_ND2ND_ONLY) return is_word<T>;
    if (type == TransposeType::TRANSPOSE_ND2NZ_WITH_INTLV) return ARCH_3510 && sizeof(T) == 1;
    return ARCH_3510 && type >= TransposeType::TRANSPOSE_ND2ND_021 && type <= TransposeType::TRANSPOSE_ND2ND_210;
}

}  // namespace spmd::adv

namespace AscendC {

template <typename T>
__aicore__ inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<uint8_t>& sharedTmpBuffer, TransposeType transposeType,
                                 const ConfusionTransposeTiling& tiling)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::is_word<T> || (spmd::ARCH_3510 && spmd::is_one_of<T, int8_t, uint8_t, bfloat16_t>));
    if (!adv::takes_transpose<T>(transposeType))
        spmd_parameter_fault("parameter-choice", "transposeType", int64_t(transposeType));
    const uint32_t planes = tiling.param0, height = tiling.param1, width = tiling.param2;
    switch (transposeType) {
        case TransposeType::TRANSPOSE_ND2ND_ONLY:
            spmd::require_multiple("H", height, 16);
            spmd::require_multiple("W", width, adv::PER_BLOCK<T>);
            return adv::swap_axes(dst, src, false, 1, height, width);
        case TransposeType::TRANSPOSE_ND2ND_021: return adv::swap_axes(dst, src, false, planes, height, width);
        case TransposeType::TRANSPOSE_ND2ND_102: return adv::swap_axes(dst, src, false, 1, planes, height, width);
        case TransposeType::TRANSPOSE_ND2ND_210: return adv::swap_axes(dst, src, true, planes, height, width);
        case TransposeType::TRANSPOSE_ND2NZ_WITH_INTLV:  // the manual gives these strips two columns
            spmd::require_multiple("H", height, 16);
            spmd::require_multiple("W", width, 2);
            return adv::swap_axes(dst, src, false, 1, height, width / 2, 2);
        default: return adv::move_heads(dst, src, sharedTmpBuffer, transposeType, tiling);
    }
}

template <typename T>
__aicore__ inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, TransposeType transposeType,
                                 const ConfusionTransposeTiling& tiling)
{
    Transpose(dst, src, LocalTensor<uint8_t>(), transposeType, tiling);
}

// The older name of the high-level Transpose.
template <typename T>
__aicore__ inline void ConfusionTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                          const LocalTensor<uint8_t>& sharedTmpBuffer, TransposeType transposeType,
                                          const ConfusionTransposeTiling& tiling)
{
    Transpose(dst, src, sharedTmpBuffer, transposeType, tiling);
}

template <typename T>
__aicore__ inline void ConfusionTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                          TransposeType transposeType, const ConfusionTransposeTiling& tiling)
{
    Transpose(dst, src, transposeType, tiling);
}

}  // namespace AscendC

// The host's size queries and tiling functions for the calls that move or filter elements.
#pragma once
#include "tiling/data_formats.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/records.h"
#include "tiling/scratch_sizes.h"
#include "tiling/shapes.h"

SPMD_HOST_TILING_RECORD(PadTiling, SPMD_PAD_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(UnPadTiling, SPMD_UNPAD_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(ConfusionTransposeTiling, SPMD_TRANSPOSE_TILING_FIELDS)

namespace spmd::scratch {

inline uint32_t axis_of(const ge::Shape& shape, size_t axis) { return uint32_t(shape.GetDim(axis)); }

// The number of TRANSPOSE_ND2ND_ONLY. Only the types before it need a temporary buffer.
constexpr uint32_t MATRIX_TRANSPOSE = 7;

}  // namespace spmd::scratch

namespace AscendC {

inline void GetPadMaxMinTmpSize(const TensorShape&, uint32_t, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
}

inline void PadTilingFunc(const TensorShape& srcShape, const TensorShape& oriSrcShape, uint32_t, uint32_t,
                          spmd::scratch::AnyPadTiling tiling)
{
    using spmd::scratch::axis_of;
    tiling.set({axis_of(srcShape, 0), axis_of(srcShape, 1), axis_of(oriSrcShape, 1)});
}

inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape&, uint32_t,
                                  uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
}

inline void UnPadTilingFunc(const TensorShape& srcShape, uint32_t, uint32_t, spmd::scratch::AnyUnPadTiling tiling)
{
    tiling.set({spmd::scratch::axis_of(srcShape, 0), spmd::scratch::axis_of(srcShape, 1)});
}

inline bool GetTransDataMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape&, const TensorShape&,
                                      TensorDataType, const TransDataConfig& config, uint32_t& maxValue,
                                      uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
    return spmd::is_format_change(config.srcFormat, config.dstFormat);
}

inline void GetTransposeMaxMinTmpSize(const TensorShape&, uint32_t, uint32_t transposeTypeIn, uint32_t& maxValue,
                                      uint32_t& minValue)
{
    maxValue = minValue = transposeTypeIn < spmd::scratch::MATRIX_TRANSPOSE ? spmd::scratch::ONE_BLOCK : 0;
}

inline void GetTransposeTilingInfo(const TensorShape& srcShape, uint32_t, uint32_t typeSize, uint32_t transposeTypeIn,
                                   spmd::scratch::AnyConfusionTransposeTiling tiling)
{
    using namespace spmd::scratch;
    const uint32_t first = axis_of(srcShape, 0), second = axis_of(srcShape, 1);
    if (transposeTypeIn == MATRIX_TRANSPOSE) {
        // As kernels fill it in by hand: a block's elements, the shape, and the steps of a transpose by blocks.
        assert(typeSize != 0 && typeSize <= ONE_BLOCK);
        const uint32_t per_block = ONE_BLOCK / typeSize;
        tiling.set({per_block, first, second, first / 16, first, second / per_block});
    } else if (srcShape.GetDimNum() == 2) {
        tiling.set({1, first, second});
    } else {
        tiling.set({first, second, axis_of(srcShape, 2), axis_of(srcShape, 3)});
    }
}

inline void GetConfusionTransposeMaxMinTmpSize(const TensorShape& srcShape, uint32_t typeSize, uint32_t transposeTypeIn,
                                               uint32_t& maxValue, uint32_t& minValue)
{
    GetTransposeMaxMinTmpSize(srcShape, typeSize, transposeTypeIn, maxValue, minValue);
}

inline void GetConfusionTransposeTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t typeSize,
                                            uint32_t transposeTypeIn, spmd::scratch::AnyConfusionTransposeTiling tiling)
{
    GetTransposeTilingInfo(srcShape, stackBufferSize, typeSize, transposeTypeIn, tiling);
}

inline void GetConfusionTransposeOnlyTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize,
                                                uint32_t typeSize, spmd::scratch::AnyConfusionTransposeTiling tiling)
{
    GetTransposeTilingInfo(srcShape, stackBufferSize, typeSize, spmd::scratch::MATRIX_TRANSPOSE, tiling);
}

// The variable arguments are the types of a query's inputs.
#define SPMD_THREE_QUERIES(Name, ...)                                                         \
    inline uint32_t Get##Name##MaxTmpSize(__VA_ARGS__) { return spmd::scratch::ONE_BLOCK; }   \
    inline uint32_t Get##Name##MinTmpSize(__VA_ARGS__) { return spmd::scratch::ONE_BLOCK; }   \
    inline void Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& maxValue, uint32_t& minValue) \
    {                                                                                         \
        maxValue = minValue = spmd::scratch::ONE_BLOCK;                                       \
    }
SPMD_THREE_QUERIES(DropOut, const TensorShape&, uint32_t, bool)
SPMD_THREE_QUERIES(Select, const TensorShape&, const TensorShape&, uint32_t, const TensorShape&, uint32_t, bool)
SPMD_THREE_QUERIES(SelectWithBytesMask, const TensorShape&, const TensorShape&, uint32_t, const TensorShape&, uint32_t,
                   bool)
#undef SPMD_THREE_QUERIES

}  // namespace AscendC

// The host's tiling functions and size queries for the SoftMax group.
#pragma once
#include "tiling/records.h"
#include "tiling/scratch_sizes.h"
#include "tiling/shapes.h"

SPMD_HOST_TILING_RECORD(SoftMaxTiling, SPMD_SOFTMAX_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(LogSoftMaxTiling, SPMD_SOFTMAX_TILING_FIELDS)

namespace spmd::scratch {

inline uint32_t columns_of(const ge::Shape& shape)
{
    return shape.GetShapeSize() > 0 ? uint32_t(shape.GetDim(shape.GetDimNum() - 1)) : 0;
}

inline uint32_t rows_of(const ge::Shape& shape)
{
    return columns_of(shape) == 0 ? 0 : uint32_t(shape.GetShapeSize() / columns_of(shape));
}

inline uint32_t one_row(const ge::Shape& shape) { return for_rows(1, columns_of(shape)); }
inline uint32_t all_rows(const ge::Shape& shape) { return for_rows(rows_of(shape), columns_of(shape)); }

// A row of max or sum is one block of elements of this size.
template <typename Plain, typename Defined>
inline void split_into(EitherRecord<Plain, Defined> record, const ge::Shape& shape, uint32_t element,
                       uint32_t workspace)
{
    assert(element != 0);
    record.set(split_rows<Plain>(rows_of(shape), columns_of(shape), ONE_BLOCK / element, workspace));
}

}  // namespace spmd::scratch

namespace AscendC {

#define SPMD_SIZES(Name, ...)                                                              \
    inline uint32_t Get##Name##MaxTmpSize(const TensorShape& shape, uint32_t, __VA_ARGS__) \
    {                                                                                      \
        return spmd::scratch::all_rows(shape);                                             \
    }                                                                                      \
    inline uint32_t Get##Name##MinTmpSize(const TensorShape& shape, uint32_t, __VA_ARGS__) \
    {                                                                                      \
        return spmd::scratch::one_row(shape);                                              \
    }
SPMD_SIZES(SoftMax, bool)
SPMD_SIZES(LogSoftMax, bool)
SPMD_SIZES(SoftMaxFlash, bool, bool)
SPMD_SIZES(SoftMaxGrad, bool, bool)
SPMD_SIZES(SoftMaxFlashV2, uint32_t, bool, bool = false, bool = false)
#undef SPMD_SIZES

inline void GetSoftMaxFlashV3MaxMinTmpSize(const TensorShape& shape, uint32_t, uint32_t, uint32_t& maxValue,
                                           uint32_t& minValue, bool, bool = false)
{
    maxValue = spmd::scratch::all_rows(shape);
    minValue = spmd::scratch::one_row(shape);
}

inline void SoftMaxTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                              spmd::scratch::AnySoftMaxTiling tiling)
{
    spmd::scratch::split_into(tiling, shape, dataTypeSize, localWorkSpaceSize);
}

inline void LogSoftMaxTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                 spmd::scratch::AnyLogSoftMaxTiling tiling)
{
    spmd::scratch::split_into(tiling, shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxFlashTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                   spmd::scratch::AnySoftMaxTiling tiling, bool = false)
{
    spmd::scratch::split_into(tiling, shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                  spmd::scratch::AnySoftMaxTiling tiling, bool = false)
{
    spmd::scratch::split_into(tiling, shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t, uint32_t dataTypeSize2,
                                     uint32_t localWorkSpaceSize, spmd::scratch::AnySoftMaxTiling tiling, bool,
                                     bool = false, bool isFlashOutputBrc = false)
{
    spmd::scratch::split_into(tiling, shape, isFlashOutputBrc ? spmd::scratch::ONE_BLOCK : dataTypeSize2,
                              localWorkSpaceSize);
}

inline void SoftMaxFlashV3TilingFunc(const TensorShape& shape, uint32_t, uint32_t dataTypeSize2,
                                     uint32_t localWorkSpaceSize, spmd::scratch::AnySoftMaxTiling tiling, bool,
                                     bool = false)
{
    spmd::scratch::split_into(tiling, shape, dataTypeSize2, localWorkSpaceSize);
}

inline bool IsBasicBlockInSoftMax(spmd::scratch::AnySoftMaxTiling any, uint32_t dataTypeSize = 2)
{
    const SoftMaxTiling tiling = any.get();
    return tiling.splitM % 8 == 0 && tiling.tailM % 8 == 0 && tiling.splitK % 64 == 0 && tiling.splitK < 2048 &&
           tiling.splitK * dataTypeSize >= spmd::scratch::ONE_REPEAT;
}

}  // namespace AscendC

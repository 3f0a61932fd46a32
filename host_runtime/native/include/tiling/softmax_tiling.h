// The host's tiling functions and size queries for the SoftMax group.
#pragma once
#include "tiling/scratch_sizes.h"
#include "tiling/shapes.h"
#include "tiling/tiling_data.h"

namespace optiling {

#define SPMD_FIELD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
// clang-format off
BEGIN_TILING_DATA_DEF(SoftMaxTiling) SPMD_SOFTMAX_TILING_FIELDS(SPMD_FIELD) END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(LogSoftMaxTiling) SPMD_SOFTMAX_TILING_FIELDS(SPMD_FIELD) END_TILING_DATA_DEF
// clang-format on
#undef SPMD_FIELD

}  // namespace optiling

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

// Any of the tiling structs, or the class of the same name and layout in `optiling`.
template <typename Plain, typename Defined>
class Either {
public:
    Either(Plain& tiling) : fields(&tiling) {}
    Either(Defined& tiling) : fields(&tiling) {}

    SoftMaxTiling get() const
    {
        SoftMaxTiling tiling;
        memcpy(static_cast<void*>(&tiling), fields, sizeof tiling);
        return tiling;
    }

    // A row of max or sum is one block of elements of this size.
    void split(const ge::Shape& shape, uint32_t element, uint32_t workspace) const
    {
        assert(element != 0);
        const SoftMaxTiling tiling = split_rows(rows_of(shape), columns_of(shape), ONE_BLOCK / element, workspace);
        memcpy(fields, &tiling, sizeof tiling);
    }

private:
    static_assert(sizeof(Plain) == sizeof(SoftMaxTiling) && sizeof(Defined) == sizeof(SoftMaxTiling), "");
    void* fields;
};

using AnySoftMaxTiling = Either<SoftMaxTiling, optiling::SoftMaxTiling>;
using AnyLogSoftMaxTiling = Either<LogSoftMaxTiling, optiling::LogSoftMaxTiling>;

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
    tiling.split(shape, dataTypeSize, localWorkSpaceSize);
}

inline void LogSoftMaxTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                 spmd::scratch::AnyLogSoftMaxTiling tiling)
{
    tiling.split(shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxFlashTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                   spmd::scratch::AnySoftMaxTiling tiling, bool = false)
{
    tiling.split(shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                  spmd::scratch::AnySoftMaxTiling tiling, bool = false)
{
    tiling.split(shape, dataTypeSize, localWorkSpaceSize);
}

inline void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t, uint32_t dataTypeSize2,
                                     uint32_t localWorkSpaceSize, spmd::scratch::AnySoftMaxTiling tiling, bool,
                                     bool = false, bool isFlashOutputBrc = false)
{
    tiling.split(shape, isFlashOutputBrc ? spmd::scratch::ONE_BLOCK : dataTypeSize2, localWorkSpaceSize);
}

inline void SoftMaxFlashV3TilingFunc(const TensorShape& shape, uint32_t, uint32_t dataTypeSize2,
                                     uint32_t localWorkSpaceSize, spmd::scratch::AnySoftMaxTiling tiling, bool,
                                     bool = false)
{
    tiling.split(shape, dataTypeSize2, localWorkSpaceSize);
}

inline bool IsBasicBlockInSoftMax(spmd::scratch::AnySoftMaxTiling any, uint32_t dataTypeSize = 2)
{
    const SoftMaxTiling tiling = any.get();
    return tiling.splitM % 8 == 0 && tiling.tailM % 8 == 0 && tiling.splitK % 64 == 0 && tiling.splitK < 2048 &&
           tiling.splitK * dataTypeSize >= spmd::scratch::ONE_REPEAT;
}

}  // namespace AscendC

// The host's size queries for the sorts, and the tiling function of TopK.
#pragma once
#include "tiling/platform/platform_ascendc.h"
#include "tiling/records.h"
#include "tiling/scratch_sizes.h"
#include "tiling/shapes.h"
#include "tiling/sort_configs.h"

SPMD_HOST_TILING_RECORD(TopkTiling, SPMD_TOPK_TILING_FIELDS)

namespace spmd::scratch {

// The size of an element, or 0 for a type that no sort takes.
inline uint32_t sortable_size(ge::DataType type)
{
    switch (type) {
        case ge::DT_INT8:
        case ge::DT_UINT8: return 1;
        case ge::DT_INT16:
        case ge::DT_UINT16:
        case ge::DT_FLOAT16:
        case ge::DT_BF16: return 2;
        case ge::DT_INT32:
        case ge::DT_UINT32:
        case ge::DT_FLOAT: return 4;
        case ge::DT_INT64:
        case ge::DT_UINT64: return 8;
        default: return 0;
    }
}

// TopK works on one row at a time.
inline bool query_top_k(int32_t inner, int32_t outter, uint32_t element, uint32_t& most, uint32_t& least)
{
    most = for_elements(inner > 0 ? uint64_t(inner) * element : 0);
    least = ONE_REPEAT;
    return inner > 0 && outter > 0 && element != 0;
}

}  // namespace spmd::scratch

namespace AscendC {

inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }

inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t elemCount, uint32_t)
{
    return spmd::scratch::for_records(elemCount);
}

// Programs also give a buffer of the least size to the full Sort of records, so that is no smaller than the most.
inline void GetSortMaxMinTmpSize(const TensorShape& shape, TensorDataType valueType, TensorDataType, bool,
                                 const SortConfig& config, uint32_t& maxValue, uint32_t& minValue)
{
    const int64_t count = shape.GetShapeSize();
    maxValue = minValue = spmd::scratch::for_sort(count > 0 ? count : 0, spmd::scratch::sortable_size(valueType),
                                                  config.type == SortType::MERGE_SORT);
}

inline bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t outter, bool, bool,
                                 TopKMode, bool, uint32_t dataTypeSize, uint32_t& maxValue, uint32_t& minValue)
{
    return spmd::scratch::query_top_k(inner, outter, dataTypeSize, maxValue, minValue);
}

inline bool GetTopKMaxMinTmpSize(int32_t inner, int32_t outter, int32_t, bool, bool, TopKMode, bool,
                                 TensorDataType dataType, const TopKConfig&, uint32_t& maxValue, uint32_t& minValue)
{
    return spmd::scratch::query_top_k(inner, outter, spmd::scratch::sortable_size(dataType), maxValue, minValue);
}

// It sets the fields that describe the shape. The others steer the NPU's instructions, and stay 0.
inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t outter, int32_t k,
                           uint32_t dataTypeSize, bool, TopKMode, bool, spmd::scratch::AnyTopkTiling topKTiling)
{
    uint32_t most, least;
    if (!spmd::scratch::query_top_k(inner, outter, dataTypeSize, most, least)) return false;
    if (k < 1 || k > inner || int64_t(inner) * outter > INT32_MAX / 8) return false;
    TopkTiling tiling;
    tiling.tmpLocalSize = least / dataTypeSize;
    tiling.allDataSize = inner * outter;
    tiling.innerDataSize = inner * spmd::scratch::SORT_RECORD / dataTypeSize;
    tiling.sortRepeat = inner / 32;
    tiling.kAlignFourBytes = (k + 7) / 8 * 8;
    tiling.kAlignTwoBytes = (k + 15) / 16 * 16;
    topKTiling.set(tiling);
    return true;
}

}  // namespace AscendC

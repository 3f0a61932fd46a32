// The host's tiling functions and size queries for the normalisations.
//
// A record gets its shape, and the rounds in which the workspace would take it. The fields that only place the NPU
// library's own tensors inside the workspace stay 0.
#pragma once
#include "tiling/scratch_queries.h"
#include "tiling/softmax_tiling.h"

SPMD_HOST_TILING_RECORD(RmsNormTiling, SPMD_RMS_NORM_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(LayerNormTiling, SPMD_LAYER_NORM_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(LayerNormSeparateTiling, SPMD_LAYER_NORM_SEPARATE_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(DeepNormTiling, SPMD_LAYER_NORM_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(GroupNormTiling, SPMD_GROUP_NORM_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(BatchNormTiling, SPMD_BATCH_NORM_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(LayerNormGradTiling, SPMD_LAYER_NORM_GRAD_TILING_FIELDS)
SPMD_HOST_TILING_RECORD(LayerNormGradBetaTiling, SPMD_LAYER_NORM_GRAD_BETA_TILING_FIELDS)

namespace spmd::scratch {

inline float reciprocal_of(uint32_t count) { return count == 0 ? 0 : 1.0f / float(count); }

// [B, S, H], and how long H was before it was padded.
struct NormShape {
    uint32_t b, s, h, original_h;

    uint32_t rows() const { return b * s; }
    uint32_t size() const { return rows() * h; }
    bool is_basic_block() const { return h == original_h && h % 64 == 0 && h < 2048 && rows() % 8 == 0; }

    bool is_valid(uint32_t element, bool as_basic_block) const
    {
        return rows() != 0 && original_h != 0 && original_h <= h && h * element % ONE_BLOCK == 0 &&
               (!as_basic_block || is_basic_block());
    }

    void query(uint32_t& most, uint32_t& least) const
    {
        most = for_rows(rows(), h);
        least = for_rows(1, h);
    }

    // In `splitM` rows at a time, `rangeM` times, and then `tailM` more.
    AscendC::tiling::SoftMaxTiling split(uint32_t workspace) const { return split_rows(rows(), h, 1, workspace); }
};

// The first axis is B and the last is H.
inline NormShape norm_shape(const ge::Shape& shape, const ge::Shape& original)
{
    const uint32_t rows = rows_of(shape), b = shape.GetDimNum() > 1 && rows != 0 ? uint32_t(shape.GetDim(0)) : 1;
    return {b, rows / b, columns_of(shape), columns_of(original)};
}

inline NormShape norm_shape(const ge::Shape& shape) { return norm_shape(shape, shape); }

// The LayerNorm group gives the original H as a fourth axis.
inline NormShape layer_norm_shape(const ge::Shape& shape)
{
    if (shape.GetDimNum() != 4) return norm_shape(shape);
    return {uint32_t(shape.GetDim(0)), uint32_t(shape.GetDim(1)), uint32_t(shape.GetDim(2)), uint32_t(shape.GetDim(3))};
}

// [N, C, H, W], as a padded row for each channel.
inline NormShape group_norm_shape(const ge::Shape& shape, uint32_t element)
{
    assert(element != 0);
    const uint32_t n = uint32_t(shape.GetDim(0)), c = uint32_t(shape.GetDim(1));
    const uint32_t area = shape.GetShapeSize() > 0 && c != 0 ? uint32_t(shape.GetShapeSize() / n / c) : 0;
    return {n, c, in_blocks(uint64_t(area) * element) / element, area};
}

// BatchNorm works on columns, so here a "row" is one of the S * H columns, and is as long as the original batch.
inline NormShape batch_norm_shape(const ge::Shape& shape, const ge::Shape& original)
{
    const uint32_t batch = uint32_t(original.GetDim(0));
    return {1, shape.GetShapeSize() > 0 ? uint32_t(shape.GetShapeSize() / shape.GetDim(0)) : 0, batch, batch};
}

inline bool is_valid_batch(const NormShape& columns, uint32_t element, bool as_basic_block)
{
    const bool is_basic_block = columns.h % 8 == 0 && columns.s % 64 == 0 && columns.s < 2048;
    return columns.size() != 0 && columns.s * element % ONE_BLOCK == 0 && (!as_basic_block || is_basic_block);
}

inline void query_rows(const ge::Shape& shape, uint32_t& most, uint32_t& least)
{
    norm_shape(shape).query(most, least);
}
inline void query_one_block(const ge::Shape&, uint32_t& most, uint32_t& least) { most = least = ONE_BLOCK; }

inline void query_floats(const ge::Shape& shape, uint32_t& most, uint32_t& least)
{
    query_elements(shape, sizeof(float), most, least);
}

template <typename Tiling>
inline Tiling with_shape(const NormShape& shape)
{
    Tiling tiling;
    tiling.bLength = shape.b;
    tiling.sLength = shape.s;
    tiling.hLength = shape.h;
    tiling.originalHLength = shape.original_h;
    return tiling;
}

// The fields that the records of LayerNorm, DeepNorm and GroupNorm have in common.
template <typename Tiling>
inline void set_rounds(Tiling& tiling, const AscendC::tiling::SoftMaxTiling& split, uint32_t workspace)
{
    tiling.inputXSize = split.srcSize;
    tiling.meanVarSize = split.srcM;
    tiling.numberOfTmpBuf = 1;
    tiling.tmpBufSize = workspace / sizeof(float);
    tiling.oneTmpSize = tiling.inputRoundSize = split.splitSize;
    tiling.loopRound = split.rangeM;
    tiling.inputTailSize = split.tailSplitSize;
    tiling.inputTailPos = split.srcSize - split.tailSplitSize;
    tiling.meanVarRoundSize = split.splitM;
    tiling.meanVarTailSize = split.tailM;
    tiling.meanVarTailPos = split.srcM - split.tailM;
}

template <typename Tiling>
inline Tiling layer_norm_tiling(const NormShape& shape, uint32_t workspace)
{
    Tiling tiling = with_shape<Tiling>(shape);
    set_rounds(tiling, shape.split(workspace), workspace);
    tiling.bshCurLength = tiling.inputRoundSize;
    tiling.bsCurLength = tiling.meanVarRoundSize;
    tiling.lastDimValueBack = reciprocal_of(shape.original_h);
    return tiling;
}

}  // namespace spmd::scratch

namespace AscendC {

inline bool GetRmsNormMaxMinTmpSize(const TensorShape& srcShape, uint32_t, uint32_t& maxValue, uint32_t& minValue,
                                    bool isBasicBlock = false)
{
    const auto shape = spmd::scratch::norm_shape(srcShape);
    shape.query(maxValue, minValue);
    return shape.size() != 0 && (!isBasicBlock || shape.is_basic_block());
}

inline bool GetRmsNormTilingInfo(const TensorShape& srcShape, const TensorShape& originSrcShape,
                                 uint32_t stackBufferByteSize, uint32_t typeSize,
                                 spmd::scratch::AnyRmsNormTiling record, bool isBasicBlock = false)
{
    namespace scratch = spmd::scratch;
    const auto shape = scratch::norm_shape(srcShape, originSrcShape);
    if (!shape.is_valid(typeSize, isBasicBlock) || stackBufferByteSize < scratch::for_rows(1, shape.h)) return false;
    const SoftMaxTiling split = shape.split(stackBufferByteSize);
    auto tiling = scratch::with_shape<RmsNormTiling>(shape);
    tiling.reciprocalOfHLength = scratch::reciprocal_of(shape.original_h);
    tiling.mainBshLength = split.splitSize;
    tiling.mainBsLength = split.splitM;
    tiling.mainBsLengthAlign = scratch::for_rows(1, split.splitM) / sizeof(float);
    tiling.loopRound = split.rangeM;
    tiling.inputTailPos = split.srcSize - split.tailSplitSize;
    tiling.tailBshLength = split.tailSplitSize;
    tiling.tailBsLength = split.tailM;
    record.set(tiling);
    return true;
}

inline void GetLayerNormMaxMinTmpSize(const TensorShape& srcShape, uint32_t, bool, uint32_t& maxValue,
                                      uint32_t& minValue)
{
    spmd::scratch::layer_norm_shape(srcShape).query(maxValue, minValue);
}

inline void GetLayerNormNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t, bool,
                                     spmd::scratch::AnyLayerNormTiling record)
{
    namespace scratch = spmd::scratch;
    record.set(scratch::layer_norm_tiling<LayerNormTiling>(scratch::layer_norm_shape(srcShape), stackBufferSize));
}

inline void GetLayerNormNDTillingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t typeSize,
                                      bool isReuseSource, spmd::scratch::AnyLayerNormTiling record)
{
    GetLayerNormNDTilingInfo(srcShape, stackBufferSize, typeSize, isReuseSource, record);
}

inline void GetLayerNormNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t typeSize, bool,
                                     bool, spmd::scratch::AnyLayerNormSeparateTiling record)
{
    namespace scratch = spmd::scratch;
    assert(typeSize != 0);
    auto shape = scratch::norm_shape(srcShape);
    shape.h = scratch::in_blocks(uint64_t(shape.h) * typeSize) / typeSize;
    LayerNormSeparateTiling tiling;
    scratch::set_rounds(tiling, shape.split(stackBufferSize), stackBufferSize);
    tiling.aLength = shape.rows();
    tiling.rLength = shape.original_h;
    tiling.arCurLength = tiling.inputRoundSize;
    tiling.aCurLength = tiling.meanVarRoundSize;
    tiling.rValueBack = scratch::reciprocal_of(shape.original_h);
    record.set(tiling);
}

inline void GetLayerNormNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t typeSize,
                                     bool isReuseSource, bool isComputeRstd, const platform_ascendc::PlatformAscendC&,
                                     spmd::scratch::AnyLayerNormSeparateTiling record)
{
    GetLayerNormNDTilingInfo(srcShape, stackBufferSize, typeSize, isReuseSource, isComputeRstd, record);
}

// A query with and without the platform before its results. The parameters after the shape change no size.
#define SPMD_SIZES(Name, query, ...)                                                                     \
    inline void Name(const TensorShape& srcShape, __VA_ARGS__, uint32_t& maxValue, uint32_t& minValue)   \
    {                                                                                                    \
        spmd::scratch::query(srcShape, maxValue, minValue);                                              \
    }                                                                                                    \
    inline void Name(const TensorShape& srcShape, __VA_ARGS__, const platform_ascendc::PlatformAscendC&, \
                     uint32_t& maxValue, uint32_t& minValue)                                             \
    {                                                                                                    \
        spmd::scratch::query(srcShape, maxValue, minValue);                                              \
    }
SPMD_SIZES(GetLayerNormMaxMinTmpSize, query_rows, uint32_t, bool, bool, bool)
SPMD_SIZES(GetNormalizeMaxMinTmpSize, query_rows, uint32_t, uint32_t, bool, bool, bool)
SPMD_SIZES(GetWelfordUpdateMaxMinTmpSize, query_floats, uint32_t, uint32_t, bool, bool)
SPMD_SIZES(GetWelfordFinalizeMaxMinTmpSize, query_one_block, uint32_t, bool)
#undef SPMD_SIZES

inline bool GetDeepNormMaxMinTmpSize(const TensorShape& srcShape, uint32_t typeSize, bool, bool isBasicBlock,
                                     uint32_t& maxValue, uint32_t& minValue)
{
    const auto shape = spmd::scratch::norm_shape(srcShape);
    shape.query(maxValue, minValue);
    return shape.is_valid(typeSize, isBasicBlock);
}

inline bool GetDeepNormTilingInfo(const TensorShape& srcShape, const TensorShape& originSrcShape,
                                  uint32_t stackBufferSize, uint32_t typeSize, bool, bool isBasicBlock,
                                  spmd::scratch::AnyDeepNormTiling record)
{
    namespace scratch = spmd::scratch;
    const auto shape = scratch::norm_shape(srcShape, originSrcShape);
    if (!shape.is_valid(typeSize, isBasicBlock) || stackBufferSize < scratch::for_rows(1, shape.h)) return false;
    record.set(scratch::layer_norm_tiling<DeepNormTiling>(shape, stackBufferSize));
    return true;
}

inline void GetGroupNormMaxMinTmpSize(const TensorShape& srcShape, uint32_t typeSize, bool, uint32_t,
                                      uint32_t& maxValue, uint32_t& minValue)
{
    spmd::scratch::group_norm_shape(srcShape, typeSize).query(maxValue, minValue);
}

inline void GetGroupNormNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t typeSize, bool,
                                     uint32_t groupNum, spmd::scratch::AnyGroupNormTiling record)
{
    namespace scratch = spmd::scratch;
    const auto channels = scratch::group_norm_shape(srcShape, typeSize);
    GroupNormTiling tiling;
    tiling.n = channels.b;
    tiling.c = channels.s;
    tiling.hw = channels.original_h;
    tiling.g = groupNum;
    tiling.d = groupNum == 0 ? 0 : tiling.c / groupNum;
    tiling.hwAlignSize = channels.h;
    tiling.dhwAlignSize = tiling.d * channels.h;
    const auto split = scratch::split_rows(tiling.n * groupNum, tiling.dhwAlignSize, 1, stackBufferSize);
    scratch::set_rounds(tiling, split, stackBufferSize);
    tiling.bshCurLength = tiling.inputRoundSize;
    tiling.bsCurLength = tiling.meanVarRoundSize;
    tiling.factor = scratch::reciprocal_of(tiling.d * tiling.hw);
    record.set(tiling);
}

inline bool GetBatchNormMaxMinTmpSize(const TensorShape& srcShape, const TensorShape& originSrcShape, uint32_t typeSize,
                                      bool, uint32_t& maxValue, uint32_t& minValue, bool isBasicBlock = false)
{
    const auto columns = spmd::scratch::batch_norm_shape(srcShape, originSrcShape);
    columns.query(maxValue, minValue);
    return spmd::scratch::is_valid_batch(columns, typeSize, isBasicBlock);
}

inline bool GetBatchNormNDTilingInfo(const TensorShape& srcShape, const TensorShape& originSrcShape,
                                     uint32_t stackBufferByteSize, uint32_t typeSize, bool,
                                     spmd::scratch::AnyBatchNormTiling record, bool isBasicBlock = false)
{
    namespace scratch = spmd::scratch;
    const auto columns = scratch::batch_norm_shape(srcShape, originSrcShape);
    if (!scratch::is_valid_batch(columns, typeSize, isBasicBlock)) return false;
    if (stackBufferByteSize < scratch::for_rows(1, columns.h)) return false;
    const SoftMaxTiling split = columns.split(stackBufferByteSize);
    BatchNormTiling tiling;
    tiling.originalBLength = columns.h;
    tiling.meanVarSize = columns.s;
    tiling.tmpBufSize = stackBufferByteSize / sizeof(float);
    tiling.oneTmpSize = tiling.bshCurLength = split.splitSize;
    tiling.loopRound = split.rangeM;
    tiling.inputTailSize = split.tailSplitSize;
    tiling.meanVarTailSize = split.tailM;
    tiling.inputTailPos = tiling.meanVarTailPos = split.srcM - split.tailM;
    tiling.shCurLength = split.splitM;
    tiling.firstDimValueBack = scratch::reciprocal_of(columns.h);
    record.set(tiling);
    return true;
}

inline void GetLayerNormGradMaxMinTmpSize(const TensorShape& srcShape, uint32_t, bool, uint32_t& maxValue,
                                          uint32_t& minValue)
{
    spmd::scratch::layer_norm_shape(srcShape).query(maxValue, minValue);
}

inline void GetLayerNormGradNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t, bool,
                                         spmd::scratch::AnyLayerNormGradTiling record)
{
    const auto shape = spmd::scratch::layer_norm_shape(srcShape);
    const SoftMaxTiling split = shape.split(stackBufferSize);
    auto tiling = spmd::scratch::with_shape<LayerNormGradTiling>(shape);
    tiling.stackBufferSize = stackBufferSize;
    tiling.oneCalSize = split.splitSize;
    tiling.nohCalSize = split.splitM;
    tiling.loopNum = split.rangeM;
    tiling.tailSize = split.tailSplitSize;
    tiling.nohTailSize = split.tailM;
    record.set(tiling);
}

inline void GetLayerNormGradBetaMaxMinTmpSize(const TensorShape& srcShape, uint32_t, bool, uint32_t& maxValue,
                                              uint32_t& minValue)
{
    spmd::scratch::layer_norm_shape(srcShape).query(maxValue, minValue);
}

inline void GetLayerNormGradBetaNDTilingInfo(const TensorShape& srcShape, uint32_t stackBufferSize, uint32_t, bool,
                                             spmd::scratch::AnyLayerNormGradBetaTiling record)
{
    const auto shape = spmd::scratch::layer_norm_shape(srcShape);
    const SoftMaxTiling split = shape.split(stackBufferSize);
    auto tiling = spmd::scratch::with_shape<LayerNormGradBetaTiling>(shape);
    tiling.stackBufferSize = stackBufferSize;
    tiling.bshLength = shape.size();
    tiling.bsLength = shape.rows();
    tiling.oneCalSize = tiling.bshCurLength = split.splitSize;
    tiling.numberOfTmpBuf = 1;
    tiling.loopRound = split.rangeM;
    tiling.inputTailSize = split.tailSplitSize;
    tiling.inputTailPos = split.srcSize - split.tailSplitSize;
    tiling.bsTailSize = split.tailM;
    tiling.bsCurLength = split.splitM;
    record.set(tiling);
}

}  // namespace AscendC

// From the sums of a matrix product to floats, as `x * scale`: AscendDequant and Dequantize. Their offsets are
// reserved.
#pragma once
#include "spmd/adv/quantisation/rescale.h"

namespace AscendC {

enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
    uint32_t m, n, calCount;
};

enum class AscendDeQuantPolicy : int32_t { PER_TOKEN, PER_GROUP, PER_CHANNEL_PER_GROUP, PER_TOKEN_PER_GROUP };

struct AscendDeQuantConfig {
    bool hasOffset;
    int32_t kDim = 1;
};

struct AscendDeQuantParam {
    uint32_t m, n, calCount, groupSize = 0;
};

enum class DequantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };

struct DequantizeConfig {
    DequantizePolicy policy;
    bool hasOffset = false;
    int32_t kDim = 1;
};

struct DequantizeParams {
    uint32_t m, n, groupSize = 0;
};

}  // namespace AscendC

namespace spmd::adv::quant {

template <Policy policy, typename To, typename From, typename Scale>
inline void dequantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, Parts parts,
                       const Scratch& scratch = Scratch::not_needed())
{
    using S = typename Held<Scale>::Type;
    check_scale<policy, Scale>();
    if constexpr (policy == Policy::Token || policy == Policy::Group) {
        SPMD_TAKES(is_float<To> && is_one_of<From, int32_t, float> && is_one_of<S, To, float>);
    } else {
        constexpr bool is_packed = std::is_same_v<To, half> && std::is_same_v<Scale, Tensor<uint64_t>>;
        SPMD_TAKES(std::is_same_v<From, int32_t> &&
                   (is_packed || (is_one_of<To, float, bfloat16_t> && is_one_of<S, float, bfloat16_t>)));
    }
    rescale<rule::ScaleThenShift<float>>(dst, src, source(scale), source(NO_OFFSET), parts, Overlap::Refused, scratch,
                                         ScratchSizes::for_elements(uint64_t(parts.rows) * parts.columns * 4));
}

// AscendDequant by tensor or by channel. The rows of its result are padded to whole blocks.
template <typename To, typename Scale>
inline void dequantise_rows(const Tensor<To>& dst, const Tensor<int32_t>& src, const Scale& scale,
                            const Scratch& scratch, AscendC::DequantParams shape, AscendC::DeQuantMode mode)
{
    require_within("m", shape.m, 0, INT32_MAX);
    require_within("n", shape.n, 1, INT32_MAX);
    require_multiple("n", shape.n, PER_BLOCK<int32_t>);
    require_within("calCount", shape.calCount, 1, shape.n);
    if (shape.m == 1) {
        const bool folds = mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW &&
                           shape.calCount % PER_BLOCK<To> == 0 && shape.n % shape.calCount == 0;
        shape = {folds ? shape.n / shape.calCount : 1, shape.calCount, shape.calCount};
    }
    Parts parts{shape.m, shape.calCount, Parts::ALL, 1};
    parts.source_pitch = shape.n;
    parts.result_pitch = round_up(shape.n, PER_BLOCK<To>);
    dequantise<is_tensor<Scale> ? Policy::Channel : Policy::Tensor>(dst, src, scale, parts, used_scratch(scratch));
}

template <const AscendC::AscendDeQuantConfig& given, const AscendC::AscendDeQuantPolicy& older, typename To,
          typename From, typename Scale>
inline void dequantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale,
                       const AscendC::AscendDeQuantParam& para)
{
    constexpr int32_t axis = given.kDim;
    constexpr Policy policy = token_or_group(older);
    dequantise<policy>(dst, src, scale, parts_of<To, From, policy, axis>(para));
}

template <const AscendC::DequantizeConfig& given, typename To, typename From, typename Scale>
inline void dequantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale,
                       const AscendC::DequantizeParams& params)
{
    SPMD_ONLY_3510(To);
    constexpr AscendC::DequantizeConfig config = given;
    constexpr Policy policy = Policy(config.policy);
    static_assert(!config.hasOffset, "hasOffset must be false");
    dequantise<policy>(dst, src, scale, parts_of<To, From, policy, config.kDim>(params.m, params.n, params.groupSize));
}

}  // namespace spmd::adv::quant

namespace AscendC {

#define SPMD_ASCEND_DEQUANT(Scale, Last, ...)                                                                          \
    SPMD_AROUND_SCRATCH(AscendDequant,                                                                                 \
                        (typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW),     \
                        (const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src, Scale scale), scratch, (Last), \
                        adv::quant::dequantise_rows(dst, src, scale, scratch, __VA_ARGS__, mode))
SPMD_ASCEND_DEQUANT(const LocalTensor<scaleT>&, DequantParams params, params)
SPMD_ASCEND_DEQUANT(scaleT, DequantParams params, params)
SPMD_ASCEND_DEQUANT(const LocalTensor<scaleT>&, uint64_t calCount = spmd::adv::WHOLE,
                    {1, src.GetSize(), adv::count_of(scale, calCount)})
#undef SPMD_ASCEND_DEQUANT

SPMD_AROUND_SCRATCH(AscendDequant,
                    (typename dstT, typename srcT, typename scaleT, const AscendDeQuantConfig& config,
                     const AscendDeQuantPolicy& policy),
                    (const LocalTensor<dstT>& dst, const LocalTensor<srcT>& src, const LocalTensor<scaleT>& scale,
                     [[maybe_unused]] const LocalTensor<scaleT>& offset),
                    scratch, (const AscendDeQuantParam& para), (void)scratch;
                    adv::quant::dequantise<config, policy>(dst, src, scale, para))

SPMD_AROUND_SCRATCH(Dequantize,
                    (const DequantizeConfig& config, typename DstT, typename SrcT, typename ScaleT, typename OffsetT),
                    (const LocalTensor<DstT>& dst, const LocalTensor<SrcT>& src, const ScaleT& scale,
                     [[maybe_unused]] const OffsetT& offset),
                    scratch, (const DequantizeParams& params), (void)scratch;
                    adv::quant::dequantise<config>(dst, src, scale, params))

}  // namespace AscendC

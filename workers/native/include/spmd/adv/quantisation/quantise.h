// From floats to narrow types, as `x * scale + offset`: AscendQuant and Quantize.
#pragma once
#include "spmd/adv/quantisation/rescale.h"

namespace AscendC {

// The manual has two structs of this name: one with counts as constants, and one for tokens and groups.
struct AscendQuantConfig {
    constexpr AscendQuantConfig() = default;
    constexpr AscendQuantConfig(uint32_t calcCount, uint32_t offsetCount, uint32_t scaleCount, uint32_t workLocalSize)
        : calcCount(calcCount), offsetCount(offsetCount), scaleCount(scaleCount), workLocalSize(workLocalSize)
    {
    }
    constexpr AscendQuantConfig(bool hasOffset, int32_t kDim = 1, RoundMode roundMode = RoundMode::CAST_RINT)
        : hasOffset(hasOffset), kDim(kDim), roundMode(roundMode)
    {
    }

    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
    bool hasOffset = false;
    int32_t kDim = 1;
    RoundMode roundMode = RoundMode::CAST_RINT;
};

inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};

enum class AscendQuantPolicy : int32_t {
    PER_TENSOR,
    PER_CHANNEL,
    PER_TOKEN,
    PER_GROUP,
    PER_CHANNEL_PER_GROUP,
    PER_TOKEN_PER_GROUP
};

struct AscendQuantParam {
    uint32_t m, n, calCount, groupSize = 0;
};

enum class QuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };

struct QuantizeConfig {
    QuantizePolicy policy;
    bool hasOffset;
    RoundMode roundMode = RoundMode::CAST_RINT;
    int32_t kDim = 1;
};

struct QuantizeParams {
    uint32_t m, n, groupSize = 0;
};

}  // namespace AscendC

namespace spmd::adv::quant {

// AscendQuant by tensor or by channel. To int8_t it works in half, as the manual describes.
template <typename To, typename From, typename Scale, typename Offset>
inline void quantise_in_steps(const Tensor<To>& dst, const Tensor<From>& src, Scale scale, Offset offset, Parts parts,
                              const Scratch& scratch)
{
    constexpr bool is_on_both_chips = std::is_same_v<To, int8_t> && half_or_float<From>;
    SPMD_TAKES(is_on_both_chips || (ARCH_3510 && is_byte_type<To> && is_float<From>));
    using Rule = rule::ScaleThenShift<std::conditional_t<is_on_both_chips, half, float>>;
    rescale<Rule, rule::quantised_rounding<To>(AscendC::RoundMode::CAST_RINT)>(
        dst, src, scale, offset, parts, Overlap::Allowed, used_scratch(scratch),
        ScratchSizes::for_elements(parts.extent(parts.columns) * sizeof(half)));
}

template <const AscendC::AscendQuantConfig& given, typename To, typename From>
inline void quantise_tensor(const Tensor<To>& dst, const Tensor<From>& src, const Scratch& scratch, float scale,
                            float offset, uint64_t calCount)
{
    constexpr AscendC::AscendQuantConfig config = given;
    const bool is_constant = config.calcCount != 0 && config.workLocalSize != 0;
    const uint32_t count = is_constant ? config.calcCount : count_of(src, calCount);
    quantise_in_steps(dst, src, source(scale), source(offset), {1, count}, scratch);
}

// `offsetCount` counts only if the offset is a tensor.
template <const AscendC::AscendQuantConfig& given, typename To, typename From, typename Offset>
inline void quantise_channels(const Tensor<To>& dst, const Tensor<From>& src, const Scratch& scratch,
                              const Tensor<From>& scale, const Offset& offset, uint64_t scaleCount,
                              uint64_t offsetCount, uint64_t calCount)
{
    constexpr AscendC::AscendQuantConfig config = given;
    const bool is_constant = config.calcCount != 0 && config.workLocalSize != 0 && config.scaleCount != 0;
    const uint32_t count = is_constant ? config.calcCount : count_of(src, calCount);
    const uint32_t channels = is_constant ? config.scaleCount : count_of(scale, scaleCount);
    if (count == 0) return;
    require_within("scaleCount", channels, 1, INT32_MAX);
    require_multiple("scaleCount", channels, 32);
    require_multiple("calCount", count, channels);
    if constexpr (is_tensor<Offset>) {
        if (!is_constant) require_equal("offsetCount", count_of(offset, offsetCount), channels);
    }
    quantise_in_steps(dst, src, source(scale), source(offset), {count / channels, channels, Parts::ALL, 1}, scratch);
}

// The forms that only the 3510 has. 4-bit results take no offset.
template <Policy policy, bool has_offset, AscendC::RoundMode mode, typename To, typename From, typename Scale,
          typename Offset>
inline void quantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Offset& offset,
                     Parts parts, Overlap overlap)
{
    SPMD_ONLY_3510(To);
    SPMD_TAKES(is_float<From> && (is_byte_type<To> || (is_float4<To> && policy == Policy::Group)));
    check_scale<policy, Scale>();
    static_assert(is_one_of<typename Held<Scale>::Type, From, float>,
                  "the scale must have the source's type, or float");
    rescale<rule::ScaleThenShift<float>, rule::quantised_rounding<To>(mode)>(
        dst, src, source(scale), offset_if<(has_offset && !is_float4<To>)>(offset), parts, overlap);
}

template <const AscendC::AscendQuantConfig& given, const AscendC::AscendQuantPolicy& older, typename To, typename From,
          typename Scale, typename Offset>
inline void quantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Offset& offset,
                     const AscendC::AscendQuantParam& para)
{
    constexpr AscendC::AscendQuantConfig config = given;
    constexpr Policy policy = token_or_group(older);
    quantise<policy, config.hasOffset, config.roundMode>(
        dst, src, scale, offset, parts_of<To, From, policy, config.kDim>(para), Overlap::Allowed);
}

template <const AscendC::QuantizeConfig& given, typename To, typename From, typename Scale, typename Offset>
inline void quantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Offset& offset,
                     const AscendC::QuantizeParams& params)
{
    constexpr AscendC::QuantizeConfig config = given;
    constexpr Policy policy = Policy(config.policy);
    static_assert(!config.hasOffset || !is_half_byte<To>, "with results of 4 bits, hasOffset must be false");
    static_assert(!config.hasOffset || !is_tensor<Offset> || policy != Policy::Tensor,
                  "the offset must be a scalar for PER_TENSOR");
    quantise<policy, config.hasOffset, config.roundMode>(
        dst, src, scale, offset, parts_of<To, From, policy, config.kDim>(params.m, params.n, params.groupSize),
        Overlap::Refused);
}

}  // namespace spmd::adv::quant

namespace AscendC {

// By tensor, and by channel with an offset that is a scalar or a tensor. The counts may be left out.
#define SPMD_ASCEND_QUANT(Template, To, From, config)                                                               \
    SPMD_AROUND_SCRATCH(AscendQuant, Template, (const LocalTensor<To>& dst, const LocalTensor<From>& src), scratch, \
                        (float scale, float offset, uint64_t calCount = spmd::adv::WHOLE),                          \
                        adv::quant::quantise_tensor<config>(dst, src, scratch, scale, offset, calCount))            \
    SPMD_AROUND_SCRATCH(                                                                                            \
        AscendQuant, Template, (const LocalTensor<To>& dst, const LocalTensor<From>& src), scratch,                 \
        (const LocalTensor<From>& scale, spmd::Element<From> offset, uint64_t scaleCount = spmd::adv::WHOLE,        \
         uint64_t calCount = spmd::adv::WHOLE),                                                                     \
        adv::quant::quantise_channels<config>(dst, src, scratch, scale, offset, scaleCount, 0, calCount))           \
    SPMD_AROUND_SCRATCH(                                                                                            \
        AscendQuant, Template, (const LocalTensor<To>& dst, const LocalTensor<From>& src), scratch,                 \
        (const LocalTensor<From>& scale, const LocalTensor<From>& offset, uint64_t scaleCount = spmd::adv::WHOLE,   \
         uint64_t offsetCount = spmd::adv::WHOLE, uint64_t calCount = spmd::adv::WHOLE),                            \
        adv::quant::quantise_channels<config>(dst, src, scratch, scale, offset, scaleCount, offsetCount, calCount))
SPMD_ASCEND_QUANT((typename T, bool isReuseSource = false, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG),
                  int8_t, T, config)
SPMD_ASCEND_QUANT((typename dstT, typename srcT, bool isReuseSource = false), dstT, srcT, ASCEND_QUANT_DEFAULT_CFG)
#undef SPMD_ASCEND_QUANT

// By token or by group.
#define SPMD_ASCEND_QUANT(Offset)                                                                        \
    SPMD_AROUND_SCRATCH(AscendQuant,                                                                     \
                        (typename dstT, typename srcT, typename scaleT, bool isReuseSource,              \
                         const AscendQuantConfig& config, const AscendQuantPolicy& policy),              \
                        (const LocalTensor<dstT>& dst, const LocalTensor<srcT>& src), scratch,           \
                        (const LocalTensor<scaleT>& scale, Offset offset, const AscendQuantParam& para), \
                        (void)scratch;                                                                   \
                        adv::quant::quantise<config, policy>(dst, src, scale, offset, para))
SPMD_ASCEND_QUANT(const LocalTensor<scaleT>&)
SPMD_ASCEND_QUANT(scaleT)
#undef SPMD_ASCEND_QUANT

SPMD_AROUND_SCRATCH(Quantize,
                    (const QuantizeConfig& config, typename DstT, typename SrcT, typename ScaleT, typename OffsetT),
                    (const LocalTensor<DstT>& dst, const LocalTensor<SrcT>& src), scratch,
                    (const ScaleT& scale, const OffsetT& offset, const QuantizeParams& params), (void)scratch;
                    adv::quant::quantise<config>(dst, src, scale, offset, params))

}  // namespace AscendC

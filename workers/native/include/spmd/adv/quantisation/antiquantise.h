// From narrow types to floats, as `(x + offset) * scale`: AscendAntiQuant and AntiQuantize.
#pragma once
#include "spmd/adv/quantisation/rescale.h"

namespace AscendC {

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

enum class AscendAntiQuantPolicy : int32_t {
    PER_TENSOR,
    PER_CHANNEL,
    PER_TOKEN,
    PER_GROUP,
    PER_CHANNEL_PER_GROUP,
    PER_TOKEN_PER_GROUP
};

struct AscendAntiQuantConfig {
    bool hasOffset, isTranspose;
    int32_t kDim = 1;
};

struct AscendAntiQuantParam {
    uint32_t m, n, calCount, groupSize = 0;
};

enum class AntiQuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };

struct AntiQuantizeConfig {
    AntiQuantizePolicy policy;
    bool hasOffset;
    int32_t kDim = 1;
};

struct AntiQuantizeParams {
    uint32_t m, n, groupSize = 0;
};

}  // namespace AscendC

namespace spmd::adv::quant {

struct Size {
    uint32_t height, width;
};

template <typename Given>
inline Size size_of(uint32_t height, uint32_t width, const Given& given)
{
    if constexpr (is_tensor<Given>) {
        const auto info = given.GetShapeInfo();
        if ((height == 0 || width == 0) && info.shapeDim == 2) return {info.shape[0], info.shape[1]};
    }
    return {height, width};
}

// The source is [K, N], or [N, K] if it is transposed. The offsets, or else the scales, say how K is grouped.
template <typename Offset, typename Scale>
inline Parts parts_along_k(const Offset& offset, const Scale& scale, uint32_t k, bool is_transposed,
                           const AscendC::AntiQuantShapeInfo& info)
{
    Size size = is_tensor<Offset> ? size_of(info.offsetHeight, info.offsetWidth, offset) : Size{};
    if (size.height == 0 || size.width == 0) size = size_of(info.scaleHeight, info.scaleWidth, scale);
    require_within("scaleHeight", size.height, 1, INT32_MAX);
    require_within("scaleWidth", size.width, 1, INT32_MAX);
    require_within("k", k, 1, INT32_MAX);
    require_multiple("k", k, is_transposed ? size.width : size.height);
    return is_transposed ? Parts{size.height, k, 1, k / size.width} : Parts{k, size.width, k / size.height, 1};
}

// AscendAntiQuant by tensor or by channel. From integers to half it works in half, and needs no temporary buffer.
template <bool is_transposed, typename To, typename From, typename Offset, typename Scale>
inline void antiquantise_in_steps(const Tensor<To>& dst, const Tensor<From>& src, const Offset& offset,
                                  const Scale& scale, const Scratch& scratch, uint32_t k,
                                  const AscendC::AntiQuantShapeInfo& info)
{
    SPMD_TAKES(is_one_of<To, half, bfloat16_t> && (ARCH_3510 ? is_byte_type<From> : is_one_of<From, int8_t, int4b_t>));
    constexpr bool is_in_half = std::is_same_v<To, half> && is_one_of<From, int8_t, int4b_t>;
    if (is_transposed) require_multiple("k", k, elements_in<From>(UB_ALIGNMENT));
    const Parts parts =
        is_tensor<Scale> ? parts_along_k(offset, scale, k, is_transposed, info) : Parts{1, src.GetSize()};
    rescale<rule::ShiftThenScale<std::conditional_t<is_in_half, half, float>>>(
        dst, src, source(scale), source(offset), parts, Overlap::Refused,
        is_in_half ? Scratch::not_needed() : used_scratch(scratch), scratch::ONE_REPEAT);
}

// The forms that only the 3510 has. 4-bit sources take no offset.
template <Policy policy, bool has_offset, typename To, typename From, typename Scale, typename Offset>
inline void antiquantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Offset& offset,
                         Parts parts)
{
    SPMD_ONLY_3510(To);
    using S = typename Held<Scale>::Type;
    check_scale<policy, Scale>();
    if constexpr (is_float4<From>) {
        SPMD_TAKES(policy == Policy::Group && is_one_of<To, half, bfloat16_t> && std::is_same_v<S, fp8_e8m0_t>);
    } else if constexpr (policy == Policy::Token || policy == Policy::Group) {
        SPMD_TAKES(is_byte_type<From> && is_float<To> && is_one_of<S, To, float>);
    } else {
        SPMD_TAKES(is_byte_type<From> && is_one_of<To, half, bfloat16_t> && std::is_same_v<S, To>);
    }
    rescale<rule::ShiftThenScale<float>>(dst, src, source(scale), offset_if<(has_offset && !is_float4<From>)>(offset),
                                         parts);
}

// Groups of 32 along K.
template <bool is_transposed, typename To, typename From>
inline void antiquantise_float4(const Tensor<To>& dst, const Tensor<From>& src, const Tensor<fp8_e8m0_t>& scale,
                                uint32_t k, const AscendC::AntiQuantShapeInfo& info)
{
    require_within("k", k, 1, INT32_MAX);
    const uint32_t given = is_transposed ? info.scaleHeight : info.scaleWidth, n = given ? given : src.GetSize() / k;
    if (is_transposed) require_multiple("k", k, elements_in<From>(UB_ALIGNMENT));
    antiquantise<Policy::Group, false>(dst, src, scale, 0, is_transposed ? Parts{n, k, 1, 32} : Parts{k, n, 32, 1});
}

template <const AscendC::AscendAntiQuantConfig& given, const AscendC::AscendAntiQuantPolicy& older, typename To,
          typename From, typename Scale>
inline void antiquantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Scale& offset,
                         const AscendC::AscendAntiQuantParam& para)
{
    constexpr AscendC::AscendAntiQuantConfig config = given;
    constexpr Policy policy = token_or_group(older);
    constexpr int32_t axis = config.isTranspose ? 1 - config.kDim : config.kDim;
    antiquantise<policy, config.hasOffset>(dst, src, scale, offset, parts_of<To, From, policy, axis>(para));
}

template <const AscendC::AntiQuantizeConfig& given, typename To, typename From, typename Scale, typename Offset>
inline void antiquantise(const Tensor<To>& dst, const Tensor<From>& src, const Scale& scale, const Offset& offset,
                         const AscendC::AntiQuantizeParams& params)
{
    constexpr AscendC::AntiQuantizeConfig config = given;
    constexpr Policy policy = Policy(config.policy);
    static_assert(!config.hasOffset || !is_float4<From>, "with a source of 4 bits, hasOffset must be false");
    static_assert(!config.hasOffset || is_tensor<Offset> == is_tensor<Scale>,
                  "the scale and the offset must both be tensors, or both scalars");
    antiquantise<policy, config.hasOffset>(
        dst, src, scale, offset, parts_of<To, From, policy, config.kDim>(params.m, params.n, params.groupSize));
}

}  // namespace spmd::adv::quant

namespace AscendC {

#define SPMD_ASCEND_ANTIQUANT(Factors, ...)                                                                            \
    SPMD_AROUND_SCRATCH(                                                                                               \
        AscendAntiQuant, (typename InputDataType, typename OutputDataType, bool isTranspose),                          \
        (const LocalTensor<OutputDataType>& dst, const LocalTensor<InputDataType>& src, SPMD_UNWRAP Factors), scratch, \
        (uint32_t k, const AntiQuantShapeInfo& shapeInfo = {}), __VA_ARGS__)
SPMD_ASCEND_ANTIQUANT((const LocalTensor<OutputDataType>& offset, const LocalTensor<OutputDataType>& scale),
                      adv::quant::antiquantise_in_steps<isTranspose>(dst, src, offset, scale, scratch, k, shapeInfo))
SPMD_ASCEND_ANTIQUANT((OutputDataType offset, OutputDataType scale),
                      adv::quant::antiquantise_in_steps<isTranspose>(dst, src, offset, scale, scratch, k, shapeInfo))
SPMD_ASCEND_ANTIQUANT((const LocalTensor<fp8_e8m0_t>& scale), (void)scratch;
                      adv::quant::antiquantise_float4<isTranspose>(dst, src, scale, k, shapeInfo))
#undef SPMD_ASCEND_ANTIQUANT

// With no offset, there is no form without a temporary buffer.
#define SPMD_ASCEND_ANTIQUANT(Scale)                                                                 \
    SPMD_OVERLOAD(                                                                                   \
        AscendAntiQuant, (typename InputDataType, typename OutputDataType, bool isTranspose),        \
        (const LocalTensor<OutputDataType>& dst, const LocalTensor<InputDataType>& src, Scale scale, \
         SPMD_SHARED_TMP(scratch), uint32_t k, const AntiQuantShapeInfo& shapeInfo = {}),            \
        adv::quant::antiquantise_in_steps<isTranspose>(dst, src, adv::quant::NO_OFFSET, scale, scratch, k, shapeInfo))
SPMD_ASCEND_ANTIQUANT(const LocalTensor<OutputDataType>&)
SPMD_ASCEND_ANTIQUANT(OutputDataType)
#undef SPMD_ASCEND_ANTIQUANT

SPMD_AROUND_SCRATCH(AscendAntiQuant,
                    (typename dstT, typename srcT, typename scaleT, const AscendAntiQuantConfig& config,
                     const AscendAntiQuantPolicy& policy),
                    (const LocalTensor<dstT>& dst, const LocalTensor<srcT>& src, const LocalTensor<scaleT>& scale,
                     const LocalTensor<scaleT>& offset),
                    scratch, (const AscendAntiQuantParam& para), (void)scratch;
                    adv::quant::antiquantise<config, policy>(dst, src, scale, offset, para))

SPMD_AROUND_SCRATCH(AntiQuantize,
                    (const AntiQuantizeConfig& config, typename DstT, typename SrcT, typename ScaleT, typename OffsetT),
                    (const LocalTensor<DstT>& dst, const LocalTensor<SrcT>& src, const ScaleT& scale,
                     const OffsetT& offset),
                    scratch, (const AntiQuantizeParams& params), (void)scratch;
                    adv::quant::antiquantise<config>(dst, src, scale, offset, params))

}  // namespace AscendC

// The calls that normalise each row by its mean and variance: LayerNorm in both forms, DeepNorm and Normalize.
#pragma once
#include "spmd/adv/norms/statistics.h"
#include "tiling/reduce_patterns.h"

namespace AscendC {

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};

struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};

inline constexpr LayerNormConfig LNCFG_NORM{};
inline constexpr NormalizeConfig NLCFG_NORM{}, NLCFG_NOBETA{{}, -1, true, false}, NLCFG_NOGAMMA{{}, -1, false, true},
    NLCFG_NOOPT{{}, -1, true, true};

struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};

struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};

}  // namespace AscendC

namespace spmd::adv::norm {

// The gamma and beta of each of `columns`, as two neighbouring operands. A config may leave out either.
template <typename U>
struct Affine {
    Floats<U> gamma, beta;
    uint32_t columns;
    bool has_gamma = true, has_beta = true;

    // Writes one row of results from `value(column)`.
    template <typename T, typename Value>
    void write(Flow& flow, Floats<T> y, uint64_t first, Value value, float mean, float factor) const
    {
        each_apart(flow, columns, [&](uint32_t k) {
            float result = (value(k) - mean) * factor;
            if (has_gamma) result *= gamma.read(flow, k);
            if (has_beta) result += beta.read(flow, k);
            y.write(flow, first + k, result);
        });
    }
};

// The results are operands 0 to 2: the rows, their means, and their variances or else rstd.
template <typename T, typename S, typename U, typename Value>
inline auto layer_norm_work(const Tensor<T>& dst, const Tensor<S>& mean, const Tensor<S>& spread, bool gives_rstd,
                            Affine<U> affine, Shape shape, float epsilon, Value element)
{
    const Floats<T> y(dst, 0);
    const Floats<S> means(mean, 1), spreads(spread, 2);
    return [=](Flow& flow) {
        for (uint32_t row = 0; row < shape.rows; ++row) {
            flow.next();
            const auto value = [&](uint32_t k) { return element(flow, shape.at(row, k)); };
            const Moments moments = moments_of(shape.used, value);
            const float rstd = reciprocal_deviation(moments.variance, epsilon);
            affine.write(flow, y, shape.at(row, 0), value, moments.mean, rstd);
            means.write(flow, row, moments.mean);
            spreads.write(flow, row, gives_rstd ? rstd : moments.variance);
        }
    };
}

template <typename T>
inline void layer_norm(const Tensor<T>& dst, const Tensor<T>& mean, const Tensor<T>& variance, const Tensor<T>& src,
                       const Tensor<T>& gamma, const Tensor<T>& beta, const Scratch& scratch, float epsilon,
                       const LayerNormTiling& tiling, bool reuses_source)
{
    const Shape shape = shape_in<T>(tiling);
    const Operand source = reads(src, shape.size());
    const Operand operands[] = {writes(dst, shape.size()),    writes(mean, shape.rows),
                                writes(variance, shape.rows), source,
                                reads(gamma, shape.pitch),    reads(beta, shape.pitch)};
    const auto element = [x = Floats<T>(src, 3)](Flow& flow, uint64_t i) { return x.read(flow, i); };
    const Affine<T> affine{{gamma, 4}, {beta, 5}, shape.pitch};
    keep_apart({operands[0], operands[4], operands[5]});
    keep_apart({operands[1], operands[2], source, operands[4], operands[5]});
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands,
         layer_norm_work(dst, mean, variance, false, affine, shape, epsilon, element));
    spoil_if_reused<T>(reuses_source, source, operands);
}

// The manual names the third result rstd, but its figures and the vendor's example have the variance there.
template <typename T>
inline void deep_norm(const Tensor<T>& dst, const Tensor<T>& mean, const Tensor<T>& variance, const Tensor<T>& src,
                      const Tensor<T>& sublayer, const Tensor<T>& beta, const Tensor<T>& gamma, const Scratch& scratch,
                      float alpha, float epsilon, Shape shape, bool reuses_source)
{
    require_within("hLength", shape.pitch, 1, 2040);
    const Operand source = reads(src, shape.size());
    const Operand operands[] = {
        writes(dst, shape.size()),     writes(mean, shape.rows),  writes(variance, shape.rows), source,
        reads(sublayer, shape.size()), reads(gamma, shape.pitch), reads(beta, shape.pitch)};
    const auto element = [alpha, x = Floats<T>(src, 3), gx = Floats<T>(sublayer, 4)](Flow& flow, uint64_t i) {
        return alpha * x.read(flow, i) + gx.read(flow, i);
    };
    const Affine<T> affine{{gamma, 5}, {beta, 6}, shape.pitch};
    if (!reuses_source) keep_apart({operands[0], source});
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands,
         layer_norm_work(dst, mean, variance, false, affine, shape, epsilon, element));
    spoil_if_reused<T>(reuses_source, source, operands);
}

// Of the parameters for [A, R].
template <typename T, typename U, typename Para>
inline Shape shape_of(const Para& para)
{
    SPMD_TAKES(ARCH_3510 ? is_float<T> : half_or_float<T>);
    static_assert(is_one_of<U, T, float>, "gamma and beta must have the element type of the source, or float");
    require_within("aLength", para.aLength, 0, INT32_MAX);
    require_within("rLengthWithPadding", para.rLengthWithPadding, 1, INT32_MAX);
    require_multiple("rLengthWithPadding", para.rLengthWithPadding, PER_BLOCK<T>);
    require_within("rLength", para.rLength, 1, para.rLengthWithPadding);
    return {para.aLength, para.rLengthWithPadding, para.rLength};
}

template <typename U>
inline Operand reads_unless(bool is_left_out, const Tensor<U>& tensor, uint32_t count)
{
    return is_left_out ? reads(Tensor<U>(), 0) : reads(tensor, count);
}

template <const AscendC::LayerNormConfig& given, typename T, typename U>
inline void layer_norm(const Tensor<T>& dst, const Tensor<float>& mean, const Tensor<float>& spread,
                       const Tensor<T>& src, const Tensor<U>& gamma, const Tensor<U>& beta, const Scratch& scratch,
                       float epsilon, const AscendC::LayerNormPara& para, const LayerNormSeparateTiling& tiling)
{
    constexpr AscendC::LayerNormConfig config = given;
    static_assert(!config.isOnlyOutput, "isOnlyOutput must be false");
    static_assert(config.isOutputRstd || ARCH_3510, "the chosen chip gives only rstd, so isOutputRstd must be true");
    const Shape shape = shape_of<T, U>(para);
    if (tiling.aLength != 0) require_within("aLength", shape.rows, 0, tiling.aLength);
    const auto element = [x = Floats<T>(src, 3)](Flow& flow, uint64_t i) { return x.read(flow, i); };
    const Affine<U> affine{{gamma, 4}, {beta, 5}, shape.used, !config.isNoGamma, !config.isNoBeta};
    call(scratch, ARCH_3510 ? ScratchSizes(scratch::ONE_BLOCK) : shape.scratch_sizes(), Overlap::Refused,
         {writes(dst, shape.size()), writes(mean, shape.rows), writes(spread, shape.rows), reads(src, shape.size()),
          reads_unless(config.isNoGamma, gamma, shape.used), reads_unless(config.isNoBeta, beta, shape.used)},
         layer_norm_work(dst, mean, spread, config.isOutputRstd, affine, shape, epsilon, element));
}

template <const AscendC::NormalizeConfig& given, typename T, typename U>
inline void normalize(const Tensor<T>& dst, const Tensor<float>& rstd, const Tensor<float>& mean,
                      const Tensor<float>& variance, const Tensor<T>& src, const Tensor<U>& gamma,
                      const Tensor<U>& beta, const Scratch& scratch, float epsilon, const AscendC::NormalizePara& para)
{
    constexpr AscendC::NormalizeConfig config = given;
    static_assert(config.reducePattern == AscendC::ReducePattern::AR, "reducePattern must be AR");
    static_assert(!config.isOnlyOutput, "isOnlyOutput must be false");
    const Shape shape = shape_of<T, U>(para);
    if (config.aLength != -1) require_equal("aLength", shape.rows, config.aLength);
    Operand operands[] = {writes(dst, shape.size()),
                          writes(rstd, shape.rows),
                          reads(mean, shape.rows),
                          reads(variance, shape.rows),
                          reads(src, shape.size()),
                          reads_unless(config.isNoGamma, gamma, shape.used),
                          reads_unless(config.isNoBeta, beta, shape.used)};
    if (ARCH_3510 && config.aLength == 1)
        operands[1].alignment = operands[2].alignment = operands[3].alignment = sizeof(float);
    const Floats<T> y(dst, 0), x(src, 4);
    const Floats<float> factors(rstd, 1), means(mean, 2), variances(variance, 3);
    const Affine<U> affine{{gamma, 5}, {beta, 6}, shape.used, !config.isNoGamma, !config.isNoBeta};
    call(ARCH_3510 ? Scratch::not_needed() : scratch, shape.scratch_sizes(), Overlap::Refused, operands,
         [=](Flow& flow) {
             for (uint32_t row = 0; row < shape.rows; ++row) {
                 flow.next();
                 const float factor = reciprocal_deviation(variances.read(flow, row), epsilon);
                 factors.write(flow, row, factor);
                 const auto value = [&](uint32_t k) { return x.read(flow, shape.at(row, k)); };
                 affine.write(flow, y, shape.at(row, 0), value, means.read(flow, row), factor);
             }
         });
}

}  // namespace spmd::adv::norm

namespace AscendC {

SPMD_AROUND_SCRATCH(LayerNorm, (typename T, bool isReuseSource = false),
                    (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
                     const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
                    scratch, (spmd::Element<T> epsilon, const LayerNormTiling& tiling),
                    adv::norm::layer_norm(dst, mean, variance, src, gamma, beta, scratch, epsilon, tiling,
                                          isReuseSource))

SPMD_AROUND_SCRATCH(LayerNorm,
                    (typename U, typename T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM),
                    (const LocalTensor<T>& dst, const LocalTensor<float>& mean, const LocalTensor<float>& rstd,
                     const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon),
                    scratch, (const LayerNormPara& para, const LayerNormSeparateTiling& tiling),
                    adv::norm::layer_norm<config>(dst, mean, rstd, src, gamma, beta, scratch, epsilon, para, tiling))

SPMD_AROUND_SCRATCH(DeepNorm, (typename T, bool isReuseSrc = false, bool isBasicBlock = false),
                    (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
                     const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,
                     const LocalTensor<T>& gamma),
                    scratch, (spmd::Element<T> alpha, spmd::Element<T> epsilon, const DeepNormTiling& tiling),
                    adv::norm::deep_norm(dst, mean, variance, src, gx, beta, gamma, scratch, alpha, epsilon,
                                         adv::norm::shape_in<T>(tiling, isBasicBlock), isReuseSrc))

SPMD_AROUND_SCRATCH(Normalize,
                    (typename U, typename T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM),
                    (const LocalTensor<T>& dst, const LocalTensor<float>& rstd, const LocalTensor<float>& mean,
                     const LocalTensor<float>& variance, const LocalTensor<T>& src, const LocalTensor<U>& gamma,
                     const LocalTensor<U>& beta),
                    scratch, (float epsilon, const NormalizePara& para),
                    adv::norm::normalize<config>(dst, rstd, mean, variance, src, gamma, beta, scratch, epsilon, para))

}  // namespace AscendC

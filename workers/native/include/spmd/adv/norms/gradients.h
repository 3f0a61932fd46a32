// The gradients of LayerNorm: by its input, and by gamma and beta.
#pragma once
#include "spmd/adv/norms/statistics.h"

namespace AscendC {

struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};

}  // namespace AscendC

namespace spmd::adv::norm {

// Either result may take the place of a source, so an element of both is computed before one is written.
template <typename T>
inline void input_gradient(const Tensor<T>& gradient, const Tensor<T>& normalised, const Tensor<T>& upstream,
                           const Tensor<T>& src, const Tensor<T>& variance, const Tensor<T>& mean,
                           const Tensor<T>& gamma, const Scratch& scratch, float epsilon, Shape shape,
                           bool reuses_source)
{
    const Operand source = reads(src, shape.size());
    const Operand operands[] = {
        writes(gradient, shape.size()), writes(normalised, shape.size()), reads(upstream, shape.size()), source,
        reads(variance, shape.rows),    reads(mean, shape.rows),          reads(gamma, shape.pitch)};
    const Floats<T> dx(gradient, 0), normal(normalised, 1), dy(upstream, 2), x(src, 3), variances(variance, 4),
        means(mean, 5), gain(gamma, 6);
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands, [=](Flow& flow) {
        for (uint32_t row = 0; row < shape.rows; ++row) {
            flow.next();
            const float centre = means.read(flow, row), rstd = reciprocal_deviation(variances.read(flow, row), epsilon);
            const uint8_t of_statistics = flow.origin;
            const auto deviation = [&](uint32_t k) { return x.read(flow, shape.at(row, k)) - centre; };
            const auto scaled = [&](uint32_t k) { return dy.read(flow, shape.at(row, k)) * gain.read(flow, k); };
            const double products = sum_of(shape.used, [&](uint32_t k) { return scaled(k) * deviation(k); });
            const double by_variance = -0.5 * products * rstd * rstd * rstd;
            const double by_mean =
                -rstd * sum_of(shape.used, scaled) - 2 * by_variance * sum_of(shape.used, deviation) / shape.used;
            const double slope = 2 * by_variance / shape.used, intercept = by_mean / shape.used;
            each_apart(flow, shape.pitch, [&](uint32_t k) {
                const float result = double(scaled(k)) * rstd + slope * deviation(k) + intercept;
                const uint8_t of_result = flow.origin;
                flow.origin = of_statistics;
                normal.write(flow, shape.at(row, k), deviation(k) * rstd);
                flow.origin = of_result;
                dx.write(flow, shape.at(row, k), result);
            });
        }
    });
    spoil_if_reused<T>(reuses_source, source, operands);
}

template <typename T>
inline void affine_gradients(const Tensor<T>& by_gamma, const Tensor<T>& by_beta, const Tensor<T>& normalised,
                             const Tensor<T>& upstream, const Scratch& scratch, Shape shape, bool reuses_source)
{
    const Operand source = reads(upstream, shape.size());
    const Operand operands[] = {writes(by_gamma, shape.pitch), writes(by_beta, shape.pitch),
                                reads(normalised, shape.size()), source};
    const Floats<T> dgamma(by_gamma, 0), dbeta(by_beta, 1), normal(normalised, 2), dy(upstream, 3);
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands, [=](Flow& flow) {
        for (uint32_t k = 0; k < shape.pitch; ++k) {
            flow.next();
            const auto given = [&](uint32_t row) { return dy.read(flow, shape.at(row, k)); };
            const float total = sum_of(shape.rows, given);
            const uint8_t of_total = flow.origin;
            const auto product = [&](uint32_t row) { return given(row) * normal.read(flow, shape.at(row, k)); };
            dgamma.write(flow, k, sum_of(shape.rows, product));
            flow.origin = of_total;
            dbeta.write(flow, k, total);
        }
    });
    spoil_if_reused<T>(reuses_source, source, operands);
}

}  // namespace spmd::adv::norm

namespace AscendC {

SPMD_AROUND_SCRATCH(LayerNormGrad, (typename T, bool isReuseSource = false),
                    (const LocalTensor<T>& pdX, const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,
                     const LocalTensor<T>& src, const LocalTensor<T>& variance, const LocalTensor<T>& mean,
                     const LocalTensor<T>& gamma),
                    scratch,
                    (spmd::Element<T> epsilon, const LayerNormGradTiling& tiling,
                     const LayerNormGradShapeInfo& shapeInfo = {}),
                    spmd::require_equal("dataFormat", int(shapeInfo.dataFormat), int(DataFormat::ND));
                    adv::norm::input_gradient(pdX, resForGamma, dy, src, variance, mean, gamma, scratch, epsilon,
                                              adv::norm::shape_in<T>(tiling), isReuseSource))

SPMD_AROUND_SCRATCH(LayerNormGradBeta, (typename T, bool isReuseSource = false),
                    (const LocalTensor<T>& pdGamma, const LocalTensor<T>& pdBeta, const LocalTensor<T>& resForGamma,
                     const LocalTensor<T>& dy),
                    scratch, (const LayerNormGradBetaTiling& tiling),
                    adv::norm::affine_gradients(pdGamma, pdBeta, resForGamma, dy, scratch,
                                                adv::norm::shape_in<T>(tiling), isReuseSource))

}  // namespace AscendC

// The calls whose gamma and beta belong to whole rows: GroupNorm and BatchNorm.
#pragma once
#include "spmd/adv/norms/statistics.h"

namespace spmd::adv::norm {

// Each channel of each image is a row of `hw` elements, padded to whole blocks. A group is `d` neighbouring rows.
template <typename T>
inline void group_norm(const Tensor<T>& dst, const Tensor<T>& mean, const Tensor<T>& variance, const Tensor<T>& src,
                       const Tensor<T>& gamma, const Tensor<T>& beta, const Scratch& scratch, float epsilon,
                       const GroupNormTiling& tiling, bool reuses_source)
{
    SPMD_TAKES(half_or_float<T>);
    require_within("n * c", uint64_t(tiling.n) * tiling.c, 1, INT32_MAX);
    require_within("groupNum", tiling.g, 1, tiling.c);
    require_multiple("c", tiling.c, tiling.g);
    require_within("hw", tiling.hw, 1, INT32_MAX);
    const uint32_t channels = tiling.c, depth = channels / tiling.g, groups = tiling.n * tiling.g;
    const Shape shape{tiling.n * channels, uint32_t(round_up(tiling.hw, PER_BLOCK<T>)), tiling.hw};
    const Operand source = reads(src, shape.size());
    const Operand operands[] = {writes(dst, shape.size()), writes(mean, groups), writes(variance, groups), source,
                                reads(gamma, channels),    reads(beta, channels)};
    const Floats<T> y(dst, 0), means(mean, 1), variances(variance, 2), x(src, 3), gain(gamma, 4), bias(beta, 5);
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands, [=](Flow& flow) {
        for (uint32_t group = 0; group < groups; ++group) {
            flow.next();
            const uint32_t first = group * depth;
            const Moments moments = moments_of(depth * shape.used, [&](uint32_t i) {
                return x.read(flow, shape.at(first + i / shape.used, i % shape.used));
            });
            const float rstd = reciprocal_deviation(moments.variance, epsilon);
            each_apart(flow, depth, [&](uint32_t i) {
                const uint32_t row = first + i;
                const float scale = gain.read(flow, row % channels), shift = bias.read(flow, row % channels);
                each_apart(flow, shape.pitch, [&](uint32_t k) {
                    const uint64_t at = shape.at(row, k);
                    y.write(flow, at, (x.read(flow, at) - moments.mean) * rstd * scale + shift);
                });
            });
            means.write(flow, group, moments.mean);
            variances.write(flow, group, moments.variance);
        }
    });
    spoil_if_reused<T>(reuses_source, source, operands);
}

// Each sample of the batch is a row, and each column is normalised.
template <typename T>
inline void batch_norm(const Tensor<T>& dst, const Tensor<T>& mean, const Tensor<T>& variance, const Tensor<T>& src,
                       const Tensor<T>& gamma, const Tensor<T>& beta, const Scratch& scratch, float epsilon,
                       const BatchNormTiling& tiling, bool is_basic_block)
{
    SPMD_TAKES(half_or_float<T>);
    const Shape shape{tiling.originalBLength, tiling.meanVarSize, tiling.meanVarSize};
    require_within("originalBLength", shape.rows, 1, INT32_MAX);
    require_within("S * H (meanVarSize)", shape.pitch, 1, INT32_MAX);
    require_multiple("S * H (meanVarSize)", shape.pitch, PER_BLOCK<T>);
    if (is_basic_block) {
        require_multiple("with isBasicBlock, originalBLength", shape.rows, 8);
        require_multiple("with isBasicBlock, S * H", shape.pitch, 64);
        require_within("with isBasicBlock, S * H", shape.pitch, 64, 2047);
    }
    const Floats<T> y(dst, 0), means(mean, 1), variances(variance, 2), x(src, 3), gain(gamma, 4), bias(beta, 5);
    const Shape by_columns{shape.pitch, shape.rows, shape.rows};
    call(scratch, by_columns.scratch_sizes(), Overlap::Allowed,
         {writes(dst, shape.size()), writes(mean, shape.pitch), writes(variance, shape.pitch), reads(src, shape.size()),
          reads(gamma, shape.rows), reads(beta, shape.rows)},
         [=](Flow& flow) {
             for (uint32_t k = 0; k < shape.pitch; ++k) {
                 flow.next();
                 const auto value = [&](uint32_t row) { return x.read(flow, shape.at(row, k)); };
                 const Moments moments = moments_of(shape.rows, value);
                 const float rstd = reciprocal_deviation(moments.variance, epsilon);
                 each_apart(flow, shape.rows, [&](uint32_t row) {
                     const float normal = (value(row) - moments.mean) * rstd;
                     y.write(flow, shape.at(row, k), normal * gain.read(flow, row) + bias.read(flow, row));
                 });
                 means.write(flow, k, moments.mean);
                 variances.write(flow, k, moments.variance);
             }
         });
}

}  // namespace spmd::adv::norm

namespace AscendC {

SPMD_AROUND_SCRATCH(GroupNorm, (typename T, bool isReuseSource = false),
                    (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
                     const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
                    scratch, (spmd::Element<T> epsilon, const GroupNormTiling& tiling),
                    adv::norm::group_norm(dst, mean, variance, src, gamma, beta, scratch, epsilon, tiling,
                                          isReuseSource))

SPMD_AROUND_SCRATCH(BatchNorm, (typename T, bool isReuseSource = false, bool isBasicBlock = false),
                    (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
                     const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
                    scratch, (spmd::Element<T> epsilon, const BatchNormTiling& tiling),
                    adv::norm::batch_norm(dst, mean, variance, src, gamma, beta, scratch, epsilon, tiling,
                                          isBasicBlock))

}  // namespace AscendC

// RmsNorm: each row over its root mean square.
#pragma once
#include "spmd/adv/norms/statistics.h"

namespace spmd::adv::norm {

template <typename T>
inline void rms_norm(const Tensor<T>& dst, const Tensor<T>& src, const Tensor<T>& gamma, const Scratch& scratch,
                     float epsilon, const RmsNormTiling& tiling, bool is_basic_block)
{
    const Shape shape = shape_in<T>(tiling, is_basic_block);
    const float reciprocal = tiling.reciprocalOfHLength;
    if (reciprocal == 0) spmd_parameter_fault("parameter-choice", "reciprocalOfHLength", 0);
    const Operand operands[] = {writes(dst, shape.size()), reads(src, shape.size()), reads(gamma, shape.pitch)};
    const Floats<T> y(dst, 0), x(src, 1), gain(gamma, 2);
    keep_apart({operands[0], operands[2]});
    call(scratch, shape.scratch_sizes(), Overlap::Allowed, operands, [=](Flow& flow) {
        for (uint32_t row = 0; row < shape.rows; ++row) {
            flow.next();
            const auto value = [&](uint32_t k) { return x.read(flow, shape.at(row, k)); };
            const double squares = sum_of(shape.used, [&](uint32_t k) { return value(k) * value(k); });
            const float factor = reciprocal_deviation(squares * reciprocal, epsilon);
            each_apart(flow, shape.pitch,
                       [&](uint32_t k) { y.write(flow, shape.at(row, k), value(k) * factor * gain.read(flow, k)); });
        }
    });
}

}  // namespace spmd::adv::norm

namespace AscendC {

SPMD_AROUND_SCRATCH(RmsNorm, (typename T, bool isBasicBlock = false),
                    (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma), scratch,
                    (spmd::Element<T> epsilon, const RmsNormTiling& tiling),
                    adv::norm::rms_norm(dst, src, gamma, scratch, epsilon, tiling, isBasicBlock))

}  // namespace AscendC

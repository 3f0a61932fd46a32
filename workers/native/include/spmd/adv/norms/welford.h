// Welford's method for the mean and variance of a row that comes in pieces. Each lane keeps a running mean and a sum of
// squared deviations, and at the end the lanes are merged.
#pragma once
#include "spmd/adv/norms/statistics.h"

namespace AscendC {

struct WelfordUpdateConfig {
    bool isInplace = false;
};

struct WelfordFinalizeConfig {
    bool isCorrection = false;
};

inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG{};
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG{};

struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};

struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection = 0;
};

}  // namespace AscendC

namespace spmd::adv::norm {

template <const AscendC::WelfordUpdateConfig& given, typename T, typename U>
inline void welford_update(const Tensor<U>& new_mean, const Tensor<U>& new_squares, const Tensor<U>& mean,
                           const Tensor<U>& squares, const Tensor<T>& src, const Scratch& scratch,
                           AscendC::WelfordUpdateParam para, bool reuses_source)
{
    constexpr bool copies_the_rest = given.isInplace;
    SPMD_TAKES((ARCH_3510 ? is_float<T> : half_or_float<T>) && std::is_same_v<U, float>);
    require_equal("rnLength", para.rnLength, 1);
    require_multiple("abLength", para.abLength, PER_BLOCK<T>);
    require_within("abComputeLength", para.abComputeLength, 1, para.abLength);
    const uint32_t count = para.abComputeLength, lanes = copies_the_rest ? para.abLength : count;
    const Operand source = reads(src, count);
    const Operand operands[] = {writes(new_mean, lanes), writes(new_squares, lanes), reads(mean, lanes),
                                reads(squares, lanes), source};
    // A result may be exactly the source that it replaces.
    const auto unless_replaced = [&](uint32_t i) {
        return operands[i].start == operands[i - 2].start ? reads(Tensor<U>(), 0) : operands[i];
    };
    keep_apart({operands[0], operands[1], unless_replaced(2), unless_replaced(3), source});
    const Floats<U> means_after(new_mean, 0), squares_after(new_squares, 1), means(mean, 2), sums(squares, 3);
    const Floats<T> x(src, 4);
    call(ARCH_3510 ? Scratch::not_needed() : scratch, ScratchSizes::for_elements(uint64_t(count) * sizeof(float)),
         Overlap::Allowed, operands, [=](Flow& flow) {
             for (uint32_t i = 0; i < count; ++i) {
                 flow.next();
                 const float value = x.read(flow, i), before = means.read(flow, i);
                 const float after = before + (value - before) * para.nRec;
                 means_after.write(flow, i, after);
                 squares_after.write(flow, i, sums.read(flow, i) + (value - before) * (value - after));
             }
             for (uint32_t i = count; i < lanes; ++i) {
                 flow.next();
                 means_after.write(flow, i, means.read(flow, i));
                 flow.next();
                 squares_after.write(flow, i, sums.read(flow, i));
             }
         });
    if (reuses_source) spoil(source);
}

// A lane weighs as many values as it has seen. `counts` has those numbers, or else is null and `para` has them.
template <const AscendC::WelfordFinalizeConfig& given>
inline void welford_finalize(const Tensor<float>& mean, const Tensor<float>& variance, const Tensor<float>& lane_means,
                             const Tensor<float>& lane_squares, const Tensor<int32_t>* counts, const Scratch& scratch,
                             AscendC::WelfordFinalizePara para)
{
    constexpr bool is_corrected = given.isCorrection;
    static_assert(!is_corrected || ARCH_3510, "the chosen chip has no isCorrection");
    const uint32_t lanes = para.abLength;
    const bool has_counts = counts != nullptr, is_even = !has_counts && para.tailCountLength == 0;
    require_within("abLength", lanes, 1, INT32_MAX);
    require_multiple("abLength", lanes, PER_BLOCK<float>);
    if (!has_counts) {
        const int64_t both = int64_t(para.headCountLength) + para.tailCountLength;
        require_equal("headCountLength + tailCountLength", both, lanes);
        if (!ARCH_3510 && para.tailCount == 0)
            require_equal("with no tailCount, tailCountLength", para.tailCountLength, 0);
    }
    const Tensor<int32_t> weights = has_counts ? *counts : Tensor<int32_t>();
    const Floats<float> merged_mean(mean, 0), merged_variance(variance, 1), means(lane_means, 2), sums(lane_squares, 3);
    call(scratch, scratch::ONE_BLOCK, Overlap::Refused,
         {writes(mean, 1), writes(variance, 1), reads(lane_means, lanes), reads(lane_squares, lanes),
          reads(weights, has_counts ? lanes : 0)},
         [=, seen = Floats<int32_t>(weights, 4)](Flow& flow) {
             const auto weight = [&](uint32_t i) -> double {
                 if (has_counts) return seen.read(flow, i);
                 return is_even ? para.rnLength : i < para.headCountLength ? para.headCount : para.tailCount;
             };
             const auto term = [&](uint32_t i) { return (is_even ? 1 : weight(i)) * means.read(flow, i); };
             const float centre = sum_of(lanes, term) * (is_even ? para.abRec : para.rRec);
             merged_mean.write(flow, 0, centre);
             const double squares = sum_of(lanes, [&](uint32_t i) {
                 const double deviation = means.read(flow, i) - centre;
                 return sums.read(flow, i) + weight(i) * deviation * deviation;
             });
             merged_variance.write(flow, 0, squares * (is_corrected ? para.rRecWithCorrection : para.rRec));
         });
}

}  // namespace spmd::adv::norm

namespace AscendC {

SPMD_AROUND_SCRATCH(WelfordUpdate,
                    (typename T, typename U, bool isReuseSource = false,
                     const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG),
                    (const LocalTensor<U>& outputMean, const LocalTensor<U>& outputVariance,
                     const LocalTensor<U>& inputMean, const LocalTensor<U>& inputVariance, const LocalTensor<T>& src),
                    scratch, (const WelfordUpdateParam& para),
                    adv::norm::welford_update<config>(outputMean, outputVariance, inputMean, inputVariance, src,
                                                      scratch, para, isReuseSource))

SPMD_AROUND_SCRATCH(WelfordFinalize,
                    (bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG),
                    (const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
                     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance),
                    scratch, (const WelfordFinalizePara& para),
                    adv::norm::welford_finalize<config>(outputMean, outputVariance, inputMean, inputVariance, nullptr,
                                                        scratch, para))

SPMD_AROUND_SCRATCH(
    WelfordFinalize, (bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG),
    (const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance, const LocalTensor<int32_t>& counts),
    scratch, (const WelfordFinalizePara& para),
    adv::norm::welford_finalize<config>(outputMean, outputVariance, inputMean, inputVariance, &counts, scratch, para))

}  // namespace AscendC

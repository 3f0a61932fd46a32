// The high-level reductions, along one axis of a matrix.
#pragma once
#include "spmd/adv/call.h"

namespace AscendC {

// A is an axis that stays, and R one that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

struct SumParams {
    uint32_t outter = 1, inner, n;
};

struct MeanParams {
    uint32_t outter = 1, inner, n;
};

}  // namespace AscendC

namespace spmd::adv {

// Each of the results comes from `length` elements that lie `step` apart.
struct Axes {
    uint32_t results, length;
    uint64_t pitch, step;

    uint64_t extent() const { return (results - 1) * pitch + (length - 1) * step + 1; }
};

// Combines neighbours first, as a binary tree. Each carry in the binary count of elements completes a pair of subtrees.
template <typename Rule, typename Wide, typename T>
inline Wide in_pairs(Flow& flow, const T* from, uint32_t length, uint64_t step)
{
    Wide subtrees[33];
    uint32_t depth = 0;
    for (uint32_t i = 0; i < length; ++i) {
        Wide value = Wide(flow.read(1, from + i * step));
        for (uint32_t carries = i; carries & 1; carries >>= 1)
            value = rule::on_vector_unit<Rule>(subtrees[--depth], value);
        subtrees[depth++] = value;
    }
    Wide total = subtrees[--depth];
    while (depth > 0) total = rule::on_vector_unit<Rule>(subtrees[--depth], total);
    return total;
}

template <typename Rule, bool is_mean, bool reuses_source, typename Wide, typename T>
inline void reduce(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, Axes axes)
{
    const Operand operands[] = {writes(dst, axes.results), reads(src, axes.extent())};
    // On arch 3510 it works in registers and in a source that it may reuse. Shipped kernels leave it no UB then.
    const bool takes_none = ARCH_3510 && reuses_source && scratch.kind == Scratch::RestOfUb;
    call(takes_none ? Scratch::not_needed() : scratch, scratch::ONE_BLOCK, Overlap::Refused, operands,
         [to = dst.data(), from = src.data(), axes](Flow& flow) {
             for (uint32_t i = 0; i < axes.results; ++i) {
                 flow.next();
                 const Wide total = in_pairs<Rule, Wide>(flow, from + i * axes.pitch, axes.length, axes.step);
                 if constexpr (is_mean) {
                     flow.write(0, to + i, rounded<T>(float(total) / axes.length));
                 } else {
                     flow.write(0, to + i, total);
                 }
             }
         });
    if constexpr (reuses_source) spoil_source(operands[1], operands[0]);
}

template <typename T, typename Params>
inline Axes axes_of(const Params& params)
{
    SPMD_TAKES(half_or_float<T>);
    require_within("outter", params.outter, 1, INT32_MAX);
    require_multiple("inner", params.inner, PER_BLOCK<T>);
    require_within("n", params.n, 1, params.inner);
    return {params.outter, params.n, params.inner, 1};
}

// Rows that fill whole blocks have the same layout whether or not the call says that they are padded.
template <typename T, typename Pattern>
inline Axes axes_of(const uint32_t shape[], bool is_padded, bool takes_dense_rows)
{
    namespace patterns = AscendC::Pattern::Reduce;
    static_assert(is_one_of<Pattern, patterns::AR, patterns::RA>, "the pattern must be Pattern::Reduce::AR or RA");
    require_within("srcShape[0]", shape[0], 1, INT32_MAX);
    require_within("srcShape[1]", shape[1], 1, INT32_MAX);
    const uint64_t padded = round_up(shape[1], PER_BLOCK<T>), pitch = is_padded ? padded : shape[1];
    if (pitch != padded && !takes_dense_rows) require_equal("srcInnerPad", is_padded, true);
    return std::is_same_v<Pattern, patterns::AR> ? Axes{shape[0], shape[1], pitch, 1}
                                                 : Axes{shape[1], shape[0], 1, pitch};
}

}  // namespace spmd::adv

namespace AscendC {

#define SPMD_AXIS_REDUCTION(Name, Rule, is_mean, takes_dense_rows, ...)                                           \
    template <typename T, typename Pattern, bool isReuseSource = false>                                           \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                             \
                                const LocalTensor<uint8_t>& scratch, const uint32_t srcShape[], bool srcInnerPad) \
    {                                                                                                             \
        namespace adv = spmd::adv;                                                                                \
        SPMD_TAKES(__VA_ARGS__);                                                                                  \
        const adv::Axes axes = adv::axes_of<T, Pattern>(srcShape, srcInnerPad, takes_dense_rows);                 \
        adv::reduce<spmd::rule::Rule, is_mean, isReuseSource, T>(dst, src, scratch, axes);                        \
    }                                                                                                             \
    template <typename T, typename Pattern, bool isReuseSource = false>                                           \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t srcShape[],  \
                                bool srcInnerPad)                                                                 \
    {                                                                                                             \
        Name<T, Pattern, isReuseSource>(dst, src, LocalTensor<uint8_t>(), srcShape, srcInnerPad);                 \
    }
SPMD_AXIS_REDUCTION(ReduceSum, Add, false, spmd::ARCH_3510,
                    spmd::is_one_of<T, float> || (spmd::ARCH_3510 && std::is_integral_v<T> && sizeof(T) >= 4))
SPMD_AXIS_REDUCTION(ReduceMax, Max, false, spmd::ARCH_3510,
                    spmd::ARCH_3510 ? spmd::rule::any_number<T> : adv::half_or_float<T>)
SPMD_AXIS_REDUCTION(ReduceMin, Min, false, spmd::ARCH_3510,
                    spmd::ARCH_3510 ? spmd::rule::any_number<T> : adv::half_or_float<T>)
SPMD_AXIS_REDUCTION(ReduceMean, Add, true, false, spmd::is_one_of<T, float>)
SPMD_AXIS_REDUCTION(ReduceProd, Mul, false, false, spmd::is_one_of<T, float>)
SPMD_AXIS_REDUCTION(ReduceAll, Min, false, false, spmd::is_one_of<T, uint8_t, float>)
SPMD_AXIS_REDUCTION(ReduceAny, Max, false, false, spmd::is_one_of<T, uint8_t, float>)
#undef SPMD_AXIS_REDUCTION

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
__aicore__ inline void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                           const SumParams& params)
{
    static_assert(reduceDim == -1, "only the last axis can be reduced, so reduceDim must be -1");
    spmd::adv::reduce<spmd::rule::Add, false, false, T>(dst, src, scratch, spmd::adv::axes_of<T>(params));
}

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
__aicore__ inline void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& params)
{
    Sum<T, reduceDim>(dst, src, LocalTensor<uint8_t>(), params);
}

template <typename T, typename accType = T, bool isReuseSource = false, bool isBasicBlock = false,
          int32_t reduceDim = -1>
__aicore__ inline void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                            const MeanParams& params)
{
    static_assert(reduceDim == -1, "only the last axis can be reduced, so reduceDim must be -1");
    static_assert(spmd::is_one_of<accType, T, float>, "accType must be the element type, or float");
    spmd::adv::reduce<spmd::rule::Add, true, false, accType>(dst, src, scratch, spmd::adv::axes_of<T>(params));
}

template <typename T, typename accType = T, bool isReuseSource = false, bool isBasicBlock = false,
          int32_t reduceDim = -1>
__aicore__ inline void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const MeanParams& params)
{
    Mean<T, accType, false, false, reduceDim>(dst, src, LocalTensor<uint8_t>(), params);
}

template <typename T, bool isReuseSource = false>
__aicore__ inline void ReduceXorSum(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                                    const LocalTensor<uint8_t>& scratch, uint32_t count)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(std::is_same_v<T, int16_t>);
    const spmd::Operand operands[] = {adv::writes(dst, 1), adv::reads(src0, count), adv::reads(src1, count)};
    adv::call(scratch, spmd::scratch::ONE_BLOCK, adv::Overlap::Refused, operands,
              [to = dst.data(), a = src0.data(), b = src1.data(), count](spmd::Flow& flow) {
                  int64_t total = 0;
                  for (uint32_t i = 0; i < count; ++i) total += flow.read(1, a + i) ^ flow.read(2, b + i);
                  flow.write(0, to, spmd::convert<T>(total, true));
              });
    if constexpr (isReuseSource) {
        adv::spoil_source(operands[1], operands[0]);
        adv::spoil_source(operands[2], operands[0]);
    }
}

template <typename T, bool isReuseSource = false>
__aicore__ inline void ReduceXorSum(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                                    uint32_t count)
{
    ReduceXorSum<T, isReuseSource>(dst, src0, src1, LocalTensor<uint8_t>(), count);
}

}  // namespace AscendC

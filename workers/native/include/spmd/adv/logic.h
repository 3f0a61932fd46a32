// The high-level calls on truth values and on bits.
#pragma once
#include "spmd/adv/elements.h"
#include "spmd/elements/adv_rules.h"

namespace spmd::adv {

template <typename T>
constexpr bool has_truth = is_float<T> || std::is_integral_v<T>;

template <typename T>
constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <typename Rule, typename T, typename U>
inline void classify(const Tensor<T>& dst, const Tensor<U>& src, const Scratch& scratch, uint32_t count)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(std::is_same_v<Rule, formula::IsFinite> ? is_float<U> : half_or_float<U>);
    static_assert(is_one_of<T, U, bool>, "dst must have the element type of src, or bool");
    map<Rule>(dst, scratch, count, source(src));
}

template <typename Rule, typename T, typename U, typename... More>
inline void logical(const Tensor<T>& dst, uint32_t count, const Tensor<U>& src, More... more)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(std::is_same_v<T, bool> && has_truth<U>);
    map<Rule>(dst, Scratch::not_needed(), count, source(src), more...);
}

// The rule is commutative, so the scalar can go last. If both are tensors, the index says which one holds the scalar.
template <typename Rule, int scalar_index, typename T, typename U, typename S>
inline void logical_with_scalar(const Tensor<T>& dst, const U& a, const S& b, uint32_t count)
{
    static_assert(is_tensor<U> || is_tensor<S>, "one of the two sources must be a tensor");
    static_assert(scalar_index == 0 || scalar_index == 1, "scalarTensorIndex must be 0 or 1");
    if constexpr (is_tensor<U> && is_tensor<S>) {
        static_assert(std::is_same_v<U, S>, "the two sources must have the same element type");
        logical<Rule>(dst, count, scalar_index == 0 ? b : a, First<typename U::PrimType>{scalar_index == 0 ? a : b});
    } else if constexpr (is_tensor<U>) {
        logical<Rule>(dst, count, a, source(b));
    } else {
        logical<Rule>(dst, count, b, source(a));
    }
}

template <typename Rule, typename T, typename... Sources>
inline void bitwise(const Tensor<T>& dst, uint32_t count, const Sources&... sources)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(is_integer<T>);
    map<Rule>(dst, Scratch::not_needed(), count, source(sources)...);
}

}  // namespace spmd::adv

namespace AscendC {

#define SPMD_CONFIG(Name, NAME) \
    struct Name##Config {       \
        bool isReuseSource;     \
    };                          \
    inline constexpr Name##Config DEFAULT_##NAME##_CONFIG{};

#define SPMD_CLASSIFYING_CALL(Name, NAME)                                                              \
    SPMD_CONFIG(Name, NAME)                                                                            \
    SPMD_COUNTED(Name, (const Name##Config& config = DEFAULT_##NAME##_CONFIG, typename T, typename U), \
                 (const LocalTensor<T>& dst, const LocalTensor<U>& src), scratch, count,               \
                 adv::classify<adv::formula::Name>(dst, src, scratch, count))
SPMD_CLASSIFYING_CALL(IsInf, IS_INF)
SPMD_CLASSIFYING_CALL(IsNan, IS_NAN)
#undef SPMD_CLASSIFYING_CALL

#define SPMD_LOGIC_OF_TENSORS(Name, NAME)                                                                              \
    SPMD_CONFIG(Name, NAME)                                                                                            \
    SPMD_OVERLOAD(Name, (const Name##Config& config = DEFAULT_##NAME##_CONFIG, typename T, typename U),                \
                  (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, uint32_t count), \
                  adv::logical<adv::formula::Name>(dst, count, src0, adv::source(src1)))
SPMD_LOGIC_OF_TENSORS(LogicalAnd, LOGICAL_AND)
SPMD_LOGIC_OF_TENSORS(LogicalOr, LOGICAL_OR)
SPMD_LOGIC_OF_TENSORS(LogicalXor, LOGICAL_XOR)
#undef SPMD_LOGIC_OF_TENSORS

#define SPMD_LOGIC_WITH_SCALAR(Name, NAME, Rule)                                                                    \
    struct Name##Config {                                                                                           \
        bool isReuseSource;                                                                                         \
        int8_t scalarTensorIndex;                                                                                   \
    };                                                                                                              \
    inline constexpr Name##Config DEFAULT_##NAME##_CONFIG{false, 1};                                                \
    SPMD_OVERLOAD(Name, (const Name##Config& config = DEFAULT_##NAME##_CONFIG, typename T, typename U, typename S), \
                  (const LocalTensor<T>& dst, const U& src0, const S& src1, uint32_t count),                        \
                  adv::logical_with_scalar<adv::formula::Rule, config.scalarTensorIndex>(dst, src0, src1, count))
SPMD_LOGIC_WITH_SCALAR(LogicalAnds, LOGICAL_ANDS, LogicalAnd)
SPMD_LOGIC_WITH_SCALAR(LogicalOrs, LOGICAL_ORS, LogicalOr)
#undef SPMD_LOGIC_WITH_SCALAR

#define SPMD_BITWISE_OF_TENSORS(Name, NAME, Rule)                                                                      \
    SPMD_CONFIG(Name, NAME)                                                                                            \
    SPMD_OVERLOAD(Name, (const Name##Config& config = DEFAULT_##NAME##_CONFIG, typename T),                            \
                  (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint32_t count), \
                  adv::bitwise<spmd::rule::Rule>(dst, count, src0, src1))
SPMD_BITWISE_OF_TENSORS(BitwiseAnd, BITWISE_AND, And)
SPMD_BITWISE_OF_TENSORS(BitwiseOr, BITWISE_OR, Or)
SPMD_BITWISE_OF_TENSORS(BitwiseXor, BITWISE_XOR, Xor)
#undef SPMD_BITWISE_OF_TENSORS

SPMD_CONFIG(BitwiseNot, BITWISE_NOT)
SPMD_CONFIG(LogicalNot, LOGICAL_NOT)
#undef SPMD_CONFIG

template <const BitwiseNotConfig& config = DEFAULT_BITWISE_NOT_CONFIG, typename T>
__aicore__ inline void BitwiseNot(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    spmd::adv::bitwise<spmd::rule::Not>(dst, count, src);
}

template <const LogicalNotConfig& config = DEFAULT_LOGICAL_NOT_CONFIG, typename T, typename U>
__aicore__ inline void LogicalNot(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count)
{
    spmd::adv::logical<spmd::adv::formula::LogicalNot>(dst, count, src);
}

template <typename T, typename U>
__aicore__ inline void IsFinite(const LocalTensor<U>& dst, const LocalTensor<T>& src, uint32_t count)
{
    spmd::adv::classify<spmd::adv::formula::IsFinite>(dst, src, spmd::adv::Scratch::not_needed(), count);
}

template <typename T, typename U, typename S, typename V>
__aicore__ inline void Where(const LocalTensor<T>& dst, const U& src0, const S& src1, const LocalTensor<V>& condition,
                             uint32_t count)
{
    namespace adv = spmd::adv;
    SPMD_ONLY_3510(T);
    SPMD_TAKES(adv::has_truth<T> && std::is_same_v<V, bool>);
    static_assert(adv::is_tensor_or_scalar_of<U, T> && adv::is_tensor_or_scalar_of<S, T>,
                  "both sources must have the element type of dst");
    const auto a = adv::source(src0);
    const auto b = adv::source(src1);
    const auto* chooses_a = reinterpret_cast<const uint8_t*>(condition.data());
    // The value that is not chosen may be undefined.
    const auto element = [=](spmd::Flow& flow, uint32_t i) {
        return flow.read(3, chooses_a + i) ? a.read(flow, 1, i) : b.read(flow, 2, i);
    };
    adv::fill<adv::Overlap::Refused>(dst, adv::Scratch::not_needed(), count, element, a.operand(count),
                                     b.operand(count), adv::reads(condition, count));
}

// clang-format off
SPMD_COUNTED_OR_WHOLE(Xor, SPMD_REUSE, SPMD_TWO_SOURCES(dst, src0, src1), src0, scratch, count,
    SPMD_TAKES(spmd::is_one_of<T, int16_t, uint16_t>);
    adv::map<spmd::rule::Xor>(dst, scratch, count, adv::source(src0), adv::source(src1)))
// clang-format on

}  // namespace AscendC

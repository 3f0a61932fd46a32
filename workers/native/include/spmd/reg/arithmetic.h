// Arithmetic and logic, lane by lane.
#pragma once
#include "spmd/reg/masks.h"

namespace AscendC::Reg {

#define SPMD_SPECIFIC_MODE(Name, ...)                   \
    using AscendC::Name##Algo;                          \
    struct Name##SpecificMode {                         \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
        __VA_ARGS__                                     \
        Name##Algo algo = Name##Algo::INTRINSIC;        \
    };
SPMD_SPECIFIC_MODE(Exp)
SPMD_SPECIFIC_MODE(Ln)
SPMD_SPECIFIC_MODE(Log)
SPMD_SPECIFIC_MODE(Log2)
SPMD_SPECIFIC_MODE(Log10)
SPMD_SPECIFIC_MODE(Sqrt, bool precisionMode = false;)
SPMD_SPECIFIC_MODE(Div, bool precisionMode = false;)
#undef SPMD_SPECIFIC_MODE

}  // namespace AscendC::Reg

namespace spmd::reg {

// A call gives either a merge mode, or the address of its own kind of struct.
template <typename Specific>
constexpr Specific specific(MaskMergeMode mode)
{
    return {mode};
}

template <typename Specific>
constexpr Specific specific(const Element<Specific>* mode)
{
    return *mode;
}

template <typename Mode>
constexpr uint32_t types_for(Mode)
{
    return FLOATS;
}

constexpr uint32_t types_for(AscendC::Reg::SqrtSpecificMode mode)
{
    using A = AscendC::SqrtAlgo;
    return mode.algo == A::FAST_INVERSE || mode.algo == A::PRECISION_0ULP_FTZ_FALSE ? F32 : FLOATS;
}

constexpr uint32_t types_for(AscendC::Reg::DivSpecificMode mode)
{
    constexpr uint32_t plain = INTEGERS_16 | INTEGERS_32 | INTEGERS_64 | FLOATS | COMPLEX;
    constexpr uint32_t by_algorithm[] = {plain, F32 | C64, plain, F32 | C64, F32, FLOATS};
    return by_algorithm[int(mode.algo)];
}

template <typename Rule, typename Specific, typename T, auto mode, typename R, typename... Sources>
inline void approximate(R& to, const MaskReg& mask, const Sources&... sources)
{
    constexpr Specific chosen = specific<Specific>(mode);
    require_type<T, R, types_for(chosen)>();
    require_zeroing<chosen.mrgMode>();
    constexpr bool flushes = is_float<ElementOf<R>> && !rule::keeps_subnormals(chosen.algo);
    apply<std::conditional_t<flushes, rule::Flushing<Rule>, Rule>>(to, mask, sources...);
}

// A subtraction adds the inverse, so its carry says that it did not borrow.
template <bool subtracts, typename T, typename R, typename Carries>
inline void add_with_carry(MaskReg& carry, R& to, const R& left, const R& right, const MaskReg& mask, Carries carry_at)
{
    require_type<T, R, INTEGERS_32>();
    const auto &a = lanes_of(left), &b = lanes_of(right);
    const auto sums = build<R::LANES>([&](uint32_t i) {
        const uint64_t sum = uint64_t(a[i].bits) + (subtracts ? ~b[i].bits : b[i].bits) + carry_at(i).bits;
        return choose(flag_of<R::LANES>(mask, i), computed(sum, a[i], b[i], carry_at(i)));
    });
    fill(to, [&](uint32_t i) { return resized<uint32_t>(sums[i]); });
    fill_mask<R::LANES>(carry, [&](uint32_t i) { return resized<uint8_t>(sums[i], 4); });
}

// Bitwise operations do not mix the bytes of a lane, which may be undefined in part.
template <typename Rule, typename R>
inline void bitwise(R& to, const R& left, const R& right, const MaskReg& mask)
{
    const auto &a = lanes_of(left), &b = lanes_of(right);
    fill(to, mask, [&](uint32_t i) { return computed(Rule::apply(a[i].bits, b[i].bits), a[i], b[i]); });
}

constexpr uint32_t WIDE_NUMBERS = NUMBERS & ~INTEGERS_8;

}  // namespace spmd::reg

namespace AscendC::Reg {

// The body of a call that writes `to`, a register of type R, under `mask`. T and `mode` are the call's template
// parameters. After the types that it takes come the operands of the rule.
#define SPMD_RULE_BODY(T, mode, to, mask, Rule, merges, R, types, ...) \
    {                                                                  \
        namespace r = spmd::reg;                                       \
        r::require_type<T, R, types>();                                \
        if constexpr (!merges) r::require_zeroing<mode>();             \
        r::apply<spmd::Rule, mode>(to, mask, __VA_ARGS__);             \
    }

#define SPMD_REG_UNARY(Name, types)                                                              \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, \
              typename = spmd::reg::IfRegister<U>>                                               \
    __simd_callee__ inline void Name(U& to, const U& a, const MaskReg& mask)                     \
        SPMD_RULE_BODY(T, mode, to, mask, rule::Name, false, U, types, a)

#define SPMD_REG_BINARY(Name, Rule, merges, types, ...)                                          \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, \
              typename = spmd::reg::IfRegister<U>>                                               \
    __simd_callee__ inline void Name(U& to, const U& a, const U& b, const MaskReg& mask)         \
        SPMD_RULE_BODY(T, mode, to, mask, Rule, merges, U, types, __VA_ARGS__)

#define SPMD_REG_WITH_SCALAR(Name, Rule, types, ...)                                                         \
    template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S> \
    __simd_callee__ inline void Name(S& to, const S& a, U scalar, const MaskReg& mask)                       \
        SPMD_RULE_BODY(T, mode, to, mask, rule::Rule, false, S, types, a,                                    \
                       r::Scalar<r::ElementOf<S>>(scalar) __VA_OPT__(, ) __VA_ARGS__)

SPMD_REG_UNARY(Abs, r::SIGNED_INTEGERS | r::FLOATS)
SPMD_REG_UNARY(Neg, r::SIGNED_INTEGERS | r::FLOATS)
SPMD_REG_UNARY(Relu, r::S32 | r::S64 | r::FLOATS)
SPMD_REG_UNARY(Not, r::INTEGERS | r::FLOATS)

SPMD_REG_BINARY(Add, rule::Add, true, r::NUMBERS | r::COMPLEX, a, b)
SPMD_REG_BINARY(Sub, rule::Sub, false, r::NUMBERS | r::COMPLEX, a, b)
SPMD_REG_BINARY(Mul, rule::Mul, false, r::WIDE_NUMBERS | r::COMPLEX, a, b)
SPMD_REG_BINARY(Max, rule::Max, true, r::NUMBERS, a, b)
SPMD_REG_BINARY(Min, rule::Min, true, r::NUMBERS, a, b)
SPMD_REG_BINARY(Prelu, rule::LeakyRelu, false, r::FLOATS, a, b)
SPMD_REG_BINARY(AbsSub, rule::AbsSub, false, r::S64 | r::FLOATS, a, b)
SPMD_REG_BINARY(MulAddDst, rule::MultiplyAdd, false, r::WIDE_NUMBERS, a, b, to)
SPMD_REG_BINARY(MulDstAdd, rule::MultiplyAdd, false, r::FLOATS | r::BF16, to, a, b)

SPMD_REG_WITH_SCALAR(Adds, Add, r::NUMBERS | r::COMPLEX)
SPMD_REG_WITH_SCALAR(Muls, Mul, (r::WIDE_NUMBERS & ~r::BF16) | r::COMPLEX)
SPMD_REG_WITH_SCALAR(Maxs, Max, r::NUMBERS)
SPMD_REG_WITH_SCALAR(Mins, Min, r::NUMBERS)
SPMD_REG_WITH_SCALAR(LeakyRelu, LeakyRelu, r::FLOATS)
SPMD_REG_WITH_SCALAR(Axpy, MultiplyAdd, r::INTEGERS_64 | r::FLOATS, to)
#undef SPMD_REG_UNARY
#undef SPMD_REG_BINARY
#undef SPMD_REG_WITH_SCALAR
#undef SPMD_RULE_BODY

#define SPMD_REG_BITWISE(Name)                                                                   \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, \
              typename = spmd::reg::IfRegister<U>>                                               \
    __simd_callee__ inline void Name(U& to, const U& a, const U& b, const MaskReg& mask)         \
    {                                                                                            \
        spmd::reg::require_type<T, U, spmd::reg::INTEGERS | spmd::reg::BOOL>();                  \
        spmd::reg::require_zeroing<mode>();                                                      \
        spmd::reg::bitwise<spmd::rule::Name>(to, a, b, mask);                                    \
    }
SPMD_REG_BITWISE(And)
SPMD_REG_BITWISE(Or)
SPMD_REG_BITWISE(Xor)
#undef SPMD_REG_BITWISE

#define SPMD_REG_SHIFT(Name)                                                                                   \
    template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, \
              typename S, typename V, typename = spmd::reg::IfRegister<V>>                                     \
    __simd_callee__ inline void Name(S& to, const S& a, const V& counts, const MaskReg& mask)                  \
    {                                                                                                          \
        namespace r = spmd::reg;                                                                               \
        r::require_type<T, S, r::INTEGERS>();                                                                  \
        r::require_type<U, V, r::type_bit<std::make_signed_t<r::WordOf<S>>>>();                                \
        static_assert(S::LANES == V::LANES, "the counts must have the RegTrait of the values");                \
        r::require_zeroing<mode>();                                                                            \
        r::apply<spmd::rule::Name>(to, mask, a, counts);                                                       \
    }                                                                                                          \
    template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>   \
    __simd_callee__ inline void Name##s(S& to, const S& a, U count, const MaskReg& mask)                       \
    {                                                                                                          \
        namespace r = spmd::reg;                                                                               \
        r::require_type<T, S, r::INTEGERS>();                                                                  \
        r::require_zeroing<mode>();                                                                            \
        spmd::require_within("scalarValue", count, 0, INT16_MAX);                                              \
        r::apply<spmd::rule::Name>(to, mask, a, r::Scalar<int16_t>(count));                                    \
    }
SPMD_REG_SHIFT(ShiftLeft)
SPMD_REG_SHIFT(ShiftRight)
#undef SPMD_REG_SHIFT

#define SPMD_REG_APPROXIMATION(Name, Rule)                                                  \
    template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U,     \
              typename = spmd::reg::IfRegister<U>>                                          \
    __simd_callee__ inline void Name(U& to, const U& a, const MaskReg& mask)                \
    {                                                                                       \
        spmd::reg::approximate<spmd::rule::Rule, Name##SpecificMode, T, mode>(to, mask, a); \
    }
SPMD_REG_APPROXIMATION(Exp, Exp)
SPMD_REG_APPROXIMATION(Ln, Ln)
SPMD_REG_APPROXIMATION(Log, Ln)
SPMD_REG_APPROXIMATION(Log2, Log2)
SPMD_REG_APPROXIMATION(Log10, Log10)
SPMD_REG_APPROXIMATION(Sqrt, Sqrt)
#undef SPMD_REG_APPROXIMATION

template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U, typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void Div(U& to, const U& a, const U& b, const MaskReg& mask)
{
    spmd::reg::approximate<spmd::rule::Div, DivSpecificMode, T, mode>(to, mask, a, b);
}

// The moduli lie side by side, from the lowest lane.
template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S,
          typename V, typename = std::enable_if_t<spmd::is_complex<typename V::ActualT>>>
__simd_callee__ inline void Abs(S& to, const V& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<U, V, r::COMPLEX>();
    r::require_type<T, S, (r::type_bit<r::ElementOf<V>> == r::C32 ? r::F16 : r::F32)>();
    r::require_zeroing<mode>();
    const auto& lanes = r::lanes_of(from);
    r::Lanes<r::WordOf<S>, S::LANES> moduli = {};
    for (uint32_t i = 0; i < V::LANES; ++i) {
        const auto modulus = spmd::rule::on_vector_unit<spmd::rule::Abs>(r::value_of<r::ElementOf<V>>(lanes[i]));
        moduli.set(i, r::choose(r::flag_of<V::LANES>(mask, i), r::computed(modulus, lanes[i])));
    }
    r::assign(to, moduli);
}

#define SPMD_REG_WITH_CARRY(Name, subtracts)                                                                    \
    template <typename T = DefaultType, typename U, typename = spmd::reg::IfRegister<U>>                        \
    __simd_callee__ inline void Name(MaskReg& carry, U& to, const U& a, const U& b, const MaskReg& mask)        \
    {                                                                                                           \
        namespace r = spmd::reg;                                                                                \
        r::add_with_carry<subtracts, T>(carry, to, a, b, mask, [](uint32_t) { return r::Flag{subtracts, 0}; }); \
    }                                                                                                           \
    template <typename T = DefaultType, typename U>                                                             \
    __simd_callee__ inline void Name##C(MaskReg& carry, U& to, const U& a, const U& b, const MaskReg& carry_in, \
                                        const MaskReg& mask)                                                    \
    {                                                                                                           \
        namespace r = spmd::reg;                                                                                \
        r::add_with_carry<subtracts, T>(carry, to, a, b, mask,                                                  \
                                        [&](uint32_t i) { return r::flag_of<64>(carry_in, i); });               \
    }
SPMD_REG_WITH_CARRY(Add, false)
SPMD_REG_WITH_CARRY(Sub, true)
#undef SPMD_REG_WITH_CARRY

template <typename T = DefaultType, typename U>
__simd_callee__ inline void Mull(U& low, U& high, const U& left, const U& right, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::INTEGERS_32>();
    const auto &a = r::lanes_of(left), &b = r::lanes_of(right);
    const auto products = r::build<U::LANES>([&](uint32_t i) {
        const uint64_t product =
            uint64_t(r::value_of<r::ElementOf<U>>(a[i])) * uint64_t(r::value_of<r::ElementOf<U>>(b[i]));
        return r::choose(r::flag_of<U::LANES>(mask, i), r::computed(product, a[i], b[i]));
    });
    r::fill(low, [&](uint32_t i) { return r::resized<uint32_t>(products[i]); });
    r::fill(high, [&](uint32_t i) { return r::resized<uint32_t>(products[i], 4); });
}

}  // namespace AscendC::Reg

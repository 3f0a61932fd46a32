// The element rules that tensor operations build from those of the vector unit.
#pragma once
#include "spmd/elements/algorithms.h"
#include "spmd/elements/vector_unit_rules.h"

namespace spmd::tensor {

template <typename Rule, typename T, typename... Rest>
inline auto apply(T first, Rest... rest)
{
    return rule::on_vector_unit<Rule>(first, rest...);
}

// A rule as the function of an instruction.
template <typename Rule>
struct Applying {
    template <typename... T>
    auto operator()(T... operands) const
    {
        return tensor::apply<Rule>(operands...);
    }
};

template <typename Rule>
struct ThenRelu {
    template <typename... T>
    static auto apply(T... operands)
    {
        return rule::Relu::apply(tensor::apply<Rule>(operands...));
    }
};

struct WholeReciprocal {
    template <typename T>
    static T apply(T x)
    {
        return rule::IntegerDiv::apply(T(1), x);
    }
};

// Arch 2201 rounds the product before it adds, as the manual's tables of edge values show.
struct MultiplyThenAdd {
    template <typename T>
    static T apply(T a, T b, T c)
    {
        if constexpr (ARCH_3510) return rule::MultiplyAdd::apply(a, b, c);
        return rule::Add::apply(tensor::apply<rule::Mul>(a, b), c);
    }
};

// It adds the last bit that it shifts out.
struct RoundingShiftRight {
    template <typename T>
    static T apply(T x, T count)
    {
        const bool rounds_up = std::is_signed_v<T> && count > 0 && rule::ShiftRight::apply(x, count - 1) & 1;
        return rule::ShiftRight::apply(x, count) + rounds_up;
    }
};

// On arch 3510, the rules that divide or approximate have no subnormals unless their `algo` asks for them.
template <typename Rule, typename T, bool keeps_subnormals = false>
using Approximating = std::conditional_t<ARCH_3510 && is_float<T> && !keeps_subnormals, rule::Flushing<Rule>, Rule>;

template <typename T, auto algo>
constexpr void require_algorithm()
{
    using Algo = decltype(algo);
    static_assert(ARCH_3510 || algo == Algo::INTRINSIC, "only arch 3510 has a choice of algorithm");
    if constexpr (std::is_same_v<Algo, AscendC::DivAlgo>) {
        constexpr bool is_exact = algo == Algo::DIFF_COMPENSATION || algo == Algo::PRECISION_0ULP_FTZ_TRUE ||
                                  algo == Algo::PRECISION_0ULP_FTZ_FALSE;
        static_assert(!is_exact || is_one_of<T, float, complex64>, "this algorithm takes only float");
    } else if constexpr (is_one_of<Algo, AscendC::SqrtAlgo, AscendC::RsqrtAlgo>) {
        constexpr bool is_exact = algo == Algo::FAST_INVERSE || algo == Algo::PRECISION_0ULP_FTZ_FALSE;
        static_assert(!is_exact || std::is_same_v<T, float>, "this algorithm takes only float");
        static_assert(algo != Algo::PRECISION_1ULP_FTZ_FALSE || std::is_same_v<T, half>,
                      "this algorithm takes only half");
    }
}

}  // namespace spmd::tensor

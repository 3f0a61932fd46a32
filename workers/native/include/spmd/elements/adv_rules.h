// The element rules that only the high-level API has. Those on floats are computed in double, and then rounded.
#pragma once
#include "spmd/elements/vector_unit_rules.h"

namespace spmd::adv::formula {

constexpr double PI = 3.14159265358979323846;

// By reflection and recurrence up to where the asymptotic series is good (Abramowitz and Stegun, 6.3.5, 7 and 18).
// The poles are as SciPy and PyTorch have them.
inline double digamma(double x)
{
    if (x == 0) return -1 / x;
    double sum = 0;
    if (x < 0) {
        const double part = x - __builtin_round(x);
        if (!(part < 0 || part > 0)) return __builtin_nan("");
        sum = -PI / __builtin_tan(PI * part);
        x = 1 - x;
    }
    for (; x < 16; ++x) sum -= 1 / x;
    const double y = 1 / (x * x);
    return sum + __builtin_log(x) - 0.5 / x -
           y * (1. / 12 - y * (1. / 120 - y * (1. / 252 - y * (1. / 240 - y / 132))));
}

inline double sigmoid(double x) { return 1 / (1 + __builtin_exp(-x)); }

// The approximation by tanh (Hendrycks and Gimpel, 2016), written as a sigmoid. The constant is the root of 8 / pi.
inline double gelu(double x) { return x * sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x)); }

// With erf as a clipped parabola (Kim et al., "I-BERT", 2021).
inline double parabolic_gelu(double x)
{
    const double gap = __builtin_fmin(0.7071 * __builtin_fabs(x), 1.769) - 1.769, tail = 0.1444 * gap * gap;
    return x * (x < 0 ? tail : 1 - tail);
}

#define SPMD_FORMULA(Name, value)                   \
    struct Name {                                   \
        template <typename T>                       \
        static T apply(T element)                   \
        {                                           \
            const double x = float(element);        \
            return convert<T>(float(value), false); \
        }                                           \
    };
SPMD_FORMULA(Acos, __builtin_acos(x))
SPMD_FORMULA(Acosh, __builtin_acosh(x))
SPMD_FORMULA(Asin, __builtin_asin(x))
SPMD_FORMULA(Asinh, __builtin_asinh(x))
SPMD_FORMULA(Atan, __builtin_atan(x))
SPMD_FORMULA(Atanh, __builtin_atanh(x))
SPMD_FORMULA(Cos, __builtin_cos(x))
SPMD_FORMULA(Cosh, __builtin_cosh(x))
SPMD_FORMULA(Sin, __builtin_sin(x))
SPMD_FORMULA(Sinh, __builtin_sinh(x))
SPMD_FORMULA(Tan, __builtin_tan(x))
SPMD_FORMULA(Tanh, __builtin_tanh(x))
SPMD_FORMULA(Erf, __builtin_erf(x))
SPMD_FORMULA(Erfc, __builtin_erfc(x))
SPMD_FORMULA(Lgamma, __builtin_lgamma(x))
SPMD_FORMULA(Digamma, digamma(x))
SPMD_FORMULA(Ceil, round_to_whole<Round::Ceil>(x))
SPMD_FORMULA(Floor, round_to_whole<Round::Floor>(x))
SPMD_FORMULA(Rint, round_to_whole<Round::Even>(x))
SPMD_FORMULA(Trunc, round_to_whole<Round::Zero>(x))
SPMD_FORMULA(Frac, x - round_to_whole<Round::Zero>(x))
SPMD_FORMULA(Sigmoid, sigmoid(x))
SPMD_FORMULA(Silu, sigmoid(x) * x)
SPMD_FORMULA(Gelu, gelu(x))
SPMD_FORMULA(FasterGelu, sigmoid(1.702 * x) * x)
SPMD_FORMULA(FasterGeluV2, parabolic_gelu(x))
#undef SPMD_FORMULA

#define SPMD_FORMULA(Name, value)                             \
    struct Name {                                             \
        template <typename T>                                 \
        static T apply(T first, T second)                     \
        {                                                     \
            const double x = float(first), y = float(second); \
            return convert<T>(float(value), false);           \
        }                                                     \
    };
SPMD_FORMULA(Fmod, __builtin_fmod(x, y))
SPMD_FORMULA(Hypot, __builtin_hypot(x, y))
SPMD_FORMULA(FloatPower, __builtin_pow(x, y))
SPMD_FORMULA(Swish, sigmoid(y* x) * x)
SPMD_FORMULA(GeGLU, gelu(y) * x)
SPMD_FORMULA(ReGlu, rule::Relu::apply(float(y)) * x)
#undef SPMD_FORMULA

struct SwiGLU {
    template <typename T>
    static T apply(T x, T gate, float beta)
    {
        const double y = gate;
        return convert<T>(float(sigmoid(beta * y) * y * double(x)), false);
    }
};

// It wraps. A negative power is the quotient, cut towards zero.
struct IntegerPower {
    template <typename T>
    static T apply(T base, T exponent)
    {
        if (exponent < 0 && base != 1 && base != T(-1)) return 0;
        uint32_t result = 1, factor = base;
        for (uint32_t bits = exponent; bits != 0; bits >>= 1, factor *= factor) result *= bits & 1 ? factor : 1;
        return T(result);
    }
};

// A NaN and both zeros give +0.
struct Sign {
    template <typename T>
    static T apply(T x)
    {
        return T((x > 0) - (x < 0));
    }
};

// A NaN stays, and the upper limit has the last word.
struct Clamp {
    template <typename T>
    static T apply(T x, T least, T most)
    {
        const T raised = x < least ? least : x;
        return raised > most ? most : raised;
    }
};

// The product is rounded before it is added, in the type of the sum.
struct Axpy {
    template <typename T, typename U>
    static T apply(T sum, U x, U factor)
    {
        return rule::Add::apply(sum, rule::on_vector_unit<rule::Mul>(T(x), T(factor)));
    }
};

#define SPMD_PREDICATE(Name, value) \
    struct Name {                   \
        template <typename... T>    \
        static bool apply(T... x)   \
        {                           \
            return value;           \
        }                           \
    };
SPMD_PREDICATE(IsFinite, (__builtin_isfinite(float(x)) && ...))
SPMD_PREDICATE(IsInf, (__builtin_isinf(float(x)) && ...))
SPMD_PREDICATE(IsNan, (__builtin_isnan(float(x)) && ...))
SPMD_PREDICATE(LogicalNot, ((x == 0) && ...))
SPMD_PREDICATE(LogicalAnd, ((x != 0) && ...))
SPMD_PREDICATE(LogicalOr, ((x != 0) || ...))
SPMD_PREDICATE(LogicalXor, ((x != 0) ^ ...))
#undef SPMD_PREDICATE

}  // namespace spmd::adv::formula

// The element rules that only the vector unit has. Tensors, registers and the C API all spell these, and those of
// common_rules.h, through on_vector_unit.
#pragma once
#include "spmd/elements/common_rules.h"
#include "spmd/elements/int4_and_complex.h"
#include "spmd/elements/rounding.h"

// Two signed 4-bit integers, the first in the low bits.
struct int4x2_t {
    uint8_t spmd_bits;
};

namespace spmd {
template <typename T>
constexpr bool is_complex = is_one_of<T, complex32, complex64>;
}

namespace spmd::rule {

#define SPMD_FLOAT_RULE(Name, value)         \
    struct Name {                            \
        template <typename T>                \
        static T apply(T element)            \
        {                                    \
            const float x = element;         \
            return convert<T>(value, false); \
        }                                    \
    };
SPMD_FLOAT_RULE(Exp, __builtin_expf(x))
SPMD_FLOAT_RULE(Ln, __builtin_logf(x))
SPMD_FLOAT_RULE(Log2, __builtin_log2f(x))
SPMD_FLOAT_RULE(Log10, __builtin_log10f(x))
SPMD_FLOAT_RULE(Sqrt, __builtin_sqrtf(x))
SPMD_FLOAT_RULE(Rsqrt, 1 / __builtin_sqrt(x))
SPMD_FLOAT_RULE(Reciprocal, 1 / x)
#undef SPMD_FLOAT_RULE

// The rule on hardware that has no subnormals.
template <typename Rule>
struct Flushing {
    template <typename... T>
    static auto apply(T... operands)
    {
        return flushed(Rule::apply(flushed(operands)...));
    }
};

struct Neg {
    template <typename T>
    static T apply(T x)
    {
        return static_cast<T>(-wrapping(x));
    }
};

struct Abs {
    template <typename T>
    static T apply(T x)
    {
        if constexpr (is_float<T>) return bits_as<T>(bits_as<uint32_t>(x) & (Format<T>::SIGN - 1));
        return x < 0 ? Neg::apply(x) : x;
    }
};

struct AbsSub {
    template <typename T>
    static T apply(T a, T b)
    {
        return Abs::apply(Sub::apply(a, b));
    }
};

struct Not {
    template <typename T>
    static T apply(T x)
    {
        return bits_as<T>(BitsOf<T>(~bits_as<BitsOf<T>>(x)));
    }
};

struct Relu {
    template <typename T>
    static T apply(T x)
    {
        return Max::apply(x, T(0));
    }
};

// By the manual's table, +0 passes whatever the slope, and -0 is multiplied.
struct LeakyRelu {
    template <typename T>
    static T apply(T x, T slope)
    {
        return std::make_signed_t<BitsOf<T>>(bits_as<BitsOf<T>>(x)) < 0 ? Mul::apply(x, slope) : x;
    }
};

// a * b + c. Floats are rounded once.
struct MultiplyAdd {
    template <typename T>
    static T apply(T a, T b, T c)
    {
        if constexpr (std::is_same_v<T, float>) {
            return __builtin_fmaf(a, b, c);
        } else if constexpr (is_float<T>) {
            return convert<T>(exact_multiply_add(float(a), float(b), float(c)), false);
        } else {
            return Add::apply(Mul::apply(a, b), c);
        }
    }
};

// A count beyond the width shifts all bits out. Short of that, a signed value keeps its sign bit.
struct ShiftLeft {
    template <typename T, typename Count>
    static T apply(T x, Count count)
    {
        constexpr T sign = least_of<T>;
        return uint64_t(count) < 8 * sizeof(T) ? static_cast<T>((wrapping(x) << count & ~sign) | (x & sign)) : 0;
    }
};

struct ShiftRight {
    template <typename T, typename Count>
    static T apply(T x, Count count)
    {
        return uint64_t(count) < 8 * sizeof(T) ? static_cast<T>(x >> count) : x < 0 ? T(-1) : 0;
    }
};

// Towards zero. The manual gives no quotient for a divisor of 0: here it has all bits set.
struct IntegerDiv {
    template <typename T>
    static T apply(T a, T b)
    {
        return b == 0 ? T(-1) : std::is_signed_v<T> && b == T(-1) ? Neg::apply(a) : T(a / b);
    }
};

inline half saturated_half(half x)
{
    const uint16_t bits = bits_as<uint16_t>(x), size = bits & 0x7FFF;
    return bits_as<half>(uint16_t(size > 0x7C00 ? 0 : bits - (size == 0x7C00)));
}

template <typename Rule, typename T, typename... Rest>
inline auto on_vector_unit(T first, Rest... rest)
{
    using Applied = std::conditional_t<std::is_same_v<Rule, Div> && std::is_integral_v<T>, IntegerDiv, Rule>;
    const auto result = [&] {
        if constexpr (std::is_same_v<T, bfloat16_t> && is_one_of<Rule, Add, Sub, Mul, Max, Min>) {
            return convert<T>(Rule::apply(float(first), float(rest)...), false);  // the compiler's would be a call
        } else {
            return Applied::apply(first, rest...);
        }
    }();
    // 64-bit arithmetic is made of instructions with carries, which never saturate.
    constexpr bool may_saturate = std::is_integral_v<T> && sizeof(T) < 8;
    if constexpr (std::is_same_v<decltype(result), const half> && !std::is_same_v<Rule, Not>) {
        return control::floats_saturate() ? saturated_half(result) : result;
    } else if constexpr (may_saturate && std::is_same_v<Rule, Mul>) {
        using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
        if (!control::is_set(control::INTEGERS_SATURATE)) return result;
        const Wide product = Wide(first) * T((rest, ...));
        return product > most_of<T> ? most_of<T> : product < least_of<T> ? least_of<T> : result;
    } else if constexpr (may_saturate && is_one_of<Rule, Add, Sub>) {
        if (!control::is_set(control::INTEGERS_SATURATE)) return result;
        // As vectors, so that narrow types are not promoted.
        using One = T __attribute__((ext_vector_type(1)));
        const One a = first, b = T((rest, ...));
        return T(
            (std::is_same_v<Rule, Add> ? __builtin_elementwise_add_sat(a, b) : __builtin_elementwise_sub_sat(a, b)).x);
    } else {
        return result;
    }
}

// Add, Sub, Mul and Div. Each part of a product or a quotient is computed in double and rounded once. A divisor that is
// zero or infinite gives what Smith's method does, as in NumPy.
template <typename Rule, typename T>
inline AscendC::Complex<T> on_vector_unit(AscendC::Complex<T> x, AscendC::Complex<T> y)
{
    if constexpr (is_one_of<Rule, Add, Sub>) {
        return {on_vector_unit<Rule>(x.real, y.real), on_vector_unit<Rule>(x.imag, y.imag)};
    } else {
        constexpr bool divides = !std::is_same_v<Rule, Mul>;
        const double a = float(x.real), b = float(x.imag), c = float(y.real), d = float(divides ? -y.imag : y.imag);
        const double scale = divides ? c * c + d * d : 1;
        const bool saturates = sizeof(T) == 2 && control::floats_saturate();
        const auto rounded = [saturates](double real, double imag) {
            return AscendC::Complex<T>{convert<T>(real, saturates), convert<T>(imag, saturates)};
        };
        if (scale == 0) return rounded(a / scale, b / scale);
        if (divides && __builtin_isinf(c)) return rounded((a - b * (d / c)) / c, (b + a * (d / c)) / c);
        if (divides && __builtin_isinf(d)) return rounded((a * (c / d) - b) / d, (b * (c / d) + a) / d);
        return rounded((a * c - b * d) / scale, (a * d + b * c) / scale);
    }
}

template <typename Rule, typename T>
inline T on_vector_unit(AscendC::Complex<T> x)
{
    static_assert(std::is_same_v<Rule, Abs>);
    const double a = float(x.real), b = float(x.imag);
    return convert<T>(__builtin_sqrt(a * a + b * b), sizeof(T) == 2 && control::floats_saturate());
}

}  // namespace spmd::rule

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    UNKNOWN = 0xFF
};

}  // namespace AscendC

namespace spmd {

template <typename T>
inline bool compare(AscendC::CMPMODE mode, T a, T b)
{
    using M = AscendC::CMPMODE;
    return mode == M::LT   ? a < b
           : mode == M::GT ? a > b
           : mode == M::EQ ? a == b
           : mode == M::LE ? a <= b
           : mode == M::GE ? a >= b
                           : a != b;
}

constexpr Round rounding_of(AscendC::RoundMode mode)
{
    using M = AscendC::RoundMode;
    return mode == M::CAST_NONE || mode == M::UNKNOWN ? Round::Even : Round(int(mode) - 1);
}

}  // namespace spmd

// The rules that tensors, registers, atomics and warp reductions have in common. A rule says what an arithmetic
// operation does to one element, and `takes` says which types the manual lists for it.
#pragma once
#include "spmd/elements/traits.h"

namespace spmd::rule {

template <typename T>
constexpr bool on_2201 = is_one_of<T, int16_t, int32_t, half, float>;
template <typename T>
constexpr bool any_number = is_float<T> || (std::is_integral_v<T> && !std::is_same_v<T, bool>);

// Integers wrap: they are computed unsigned, and at least as wide as int so that no promotion brings a sign back.
template <typename T>
constexpr auto wrapping(T value)
{
    if constexpr (std::is_integral_v<T>) {
        return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(value);
    } else {
        return value;
    }
}

struct Add {
    template <typename T>
    static constexpr bool takes = ARCH_3510 ? any_number<T> : on_2201<T>;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return static_cast<T>(wrapping(a) + wrapping(b));
    }
};

struct Sub {
    template <typename T>
    static constexpr bool takes = Add::takes<T>;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return static_cast<T>(wrapping(a) - wrapping(b));
    }
};

struct Mul {
    template <typename T>
    static constexpr bool takes = Add::takes<T> && sizeof(T) > 1;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return static_cast<T>(wrapping(a) * wrapping(b));
    }
};

struct Div {
    template <typename T>
    static constexpr bool takes = is_one_of<T, half, float>;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return a / b;
    }
};

// For both, a NaN wins and -0 is less than +0.
struct Max {
    template <typename T>
    static constexpr bool takes = Add::takes<T>;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        if constexpr (is_float<T>) {
            return static_cast<T>(__builtin_elementwise_maximum(float(a), float(b)));
        } else {
            return a > b ? a : b;
        }
    }
};

struct Min {
    template <typename T>
    static constexpr bool takes = Add::takes<T>;
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        if constexpr (is_float<T>) {
            return static_cast<T>(__builtin_elementwise_minimum(float(a), float(b)));
        } else {
            return a < b ? a : b;
        }
    }
};

struct Exchange {
    template <typename T>
    static constexpr bool takes = true;
    template <typename T>
    static constexpr T apply(T, T b)
    {
        return b;
    }
};

struct OnIntegers {
    template <typename T>
    static constexpr bool takes = std::is_integral_v<T>;
};

struct And : OnIntegers {
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return a & b;
    }
};

struct Or : OnIntegers {
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return a | b;
    }
};

struct Xor : OnIntegers {
    template <typename T>
    static constexpr T apply(T a, T b)
    {
        return a ^ b;
    }
};

// Both count around from 0 to a limit.
struct Increment : OnIntegers {
    template <typename T>
    static constexpr T apply(T a, T limit)
    {
        return a >= limit ? 0 : a + 1;
    }
};

struct Decrement : OnIntegers {
    template <typename T>
    static constexpr T apply(T a, T limit)
    {
        return a == 0 || a > limit ? limit : a - 1;
    }
};

// The rule for both halves of a half2 or a bfloat16x2_t, and for a plain element otherwise.
template <typename Rule, typename T>
inline T apply(T a, T b)
{
    return Rule::apply(a, b);
}

template <typename Rule, typename T>
inline Pair<T> apply(Pair<T> a, Pair<T> b)
{
    return {Rule::apply(a.x, b.x), Rule::apply(a.y, b.y)};
}

}  // namespace spmd::rule

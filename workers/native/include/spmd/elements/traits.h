// What templates ask about element types and about the chip, and the pairs half2 and bfloat16x2_t.
#pragma once
#include <type_traits>

#include "spmd/language/builtins.h"

namespace spmd {

template <typename T, typename... Listed>
constexpr bool is_one_of = (std::is_same_v<T, Listed> || ...);

template <typename T>
constexpr bool is_float = is_one_of<T, half, bfloat16_t, float>;

template <typename...>
struct List {};

template <typename T, typename... Listed>
constexpr uint32_t index_in(List<Listed...>)
{
    static_assert(is_one_of<T, Listed...>);
    uint32_t index = 0;
    (void)(... || (std::is_same_v<T, Listed> || (++index, false)));
    return index;
}

template <typename T>
struct Identity {
    using Type = T;
};

// A parameter that takes no part in deduction, so that a literal converts to the element type.
template <typename T>
using Element = typename Identity<T>::Type;

// What is not for architecture 3510 follows 2201. That includes 3002, except where the manual says how it differs.
constexpr bool ARCH_3510 = __NPU_ARCH__ == 3510;
constexpr bool ARCH_3002 = __NPU_ARCH__ == 3002;

// ARCH_3510, but not known until a template is used: for refusing a call that the chosen chip lacks.
template <typename>
constexpr bool needs_3510 = ARCH_3510;

template <typename T>
using BitsOf = std::conditional_t<
    sizeof(T) == 8, uint64_t,
    std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;

template <typename To, typename From>
inline To bits_as(From from)
{
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

template <typename T>
struct alignas(2 * sizeof(T)) Pair {
    T x, y;

#define SPMD_OPERATOR(sign)                                                                              \
    SPMD_INSTRUMENTED friend Pair operator sign(Pair a, Pair b) { return {a.x sign b.x, a.y sign b.y}; } \
    SPMD_INSTRUMENTED friend Pair& operator sign## = (Pair & a, Pair b) { return a = a sign b; }
    SPMD_OPERATOR(+);
    SPMD_OPERATOR(-);
    SPMD_OPERATOR(*);
    SPMD_OPERATOR(/);
#undef SPMD_OPERATOR

    SPMD_INSTRUMENTED friend Pair operator-(Pair a) { return {-a.x, -a.y}; }
    SPMD_INSTRUMENTED friend Pair& operator++(Pair& a) { return a += {1, 1}; }
    SPMD_INSTRUMENTED friend Pair& operator--(Pair& a) { return a -= {1, 1}; }

    SPMD_INSTRUMENTED friend Pair operator++(Pair& a, int)
    {
        const Pair old = a;
        ++a;
        return old;
    }

    SPMD_INSTRUMENTED friend Pair operator--(Pair& a, int)
    {
        const Pair old = a;
        --a;
        return old;
    }
};

constexpr uint64_t round_up(uint64_t bytes, uint64_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace spmd

using half2 = spmd::Pair<half>;
using bfloat16x2_t = spmd::Pair<bfloat16_t>;

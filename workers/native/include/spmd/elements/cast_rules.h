// What the vector unit's conversions do to one element, beyond rounding.h: when they saturate, how they wrap, and the
// 4-bit and exponent-only types.
#pragma once
#include "spmd/elements/vector_unit_rules.h"

namespace spmd {

// The first of the two is in the low bits.
template <typename T>
constexpr bool is_nibble_pair = is_one_of<T, int4x2_t, fp4x2_e2m1_t, fp4x2_e1m2_t>;

// `asked` is the instruction's own choice, which counts only while the control register's global modes are off.
template <typename To, typename From>
inline bool cast_saturates(bool asked)
{
    if constexpr (std::is_integral_v<To> || std::is_same_v<To, int4x2_t>) {
        if (std::is_integral_v<From> && sizeof(To) > sizeof(From)) return true;
        return control::is_set(control::GLOBAL_MODES) ? !control::is_set(control::CASTS_WRAP) : asked;
    } else {
        const bool may_overflow = is_float<From> && !std::is_same_v<To, float> &&
                                  !(std::is_same_v<From, half> && std::is_same_v<To, bfloat16_t>);
        return may_overflow && control::narrowing_saturates(asked);
    }
}

// Without saturation a finite value keeps its low bits, however large it is. An infinity always saturates.
template <typename To, Round mode>
inline To wrapped_integer(float value)
{
    const float size = __builtin_fabsf(value);
    if (size == __builtin_inff()) return convert<To>(value, true);
    if (!(size >= 0x1p63f)) return convert<To, mode>(value, false);
    return size < 0x1p87f ? To(uint64_t(int64_t(value * 0x1p-32f)) << 32) : 0;
}

// The same, or with saturation, for types that int32_t holds: with no branch or 64-bit step, so that it vectorises.
template <typename To, Round mode>
inline To narrow_integer(float value, bool saturates)
{
    const float whole = round_to_whole<mode>(value);
    const float low = whole - 0x1p32f * __builtin_elementwise_roundeven(whole * 0x1p-32f);
    const To wrapped = To(int32_t(low < 0x1p31f ? low : -0x1p31f));
    const bool clamps = saturates | (__builtin_fabsf(whole) == __builtin_inff());
    const To result = (clamps & (whole >= float(most_of<To>)))    ? most_of<To>
                      : (clamps & (whole <= float(least_of<To>))) ? least_of<To>
                                                                  : wrapped;
    return whole == whole ? result : 0;
}

template <typename To, Round mode, typename From>
inline uint8_t to_nibble(From source, bool saturates)
{
    const float value = source;
    if constexpr (std::is_same_v<To, int4x2_t>) {
        const int32_t whole = convert<int32_t, mode>(value, true);
        const bool clamps = saturates || __builtin_isinf(value);
        return (clamps && whole > 7 ? 7 : clamps && whole < -8 ? -8 : whole) & 15;
    } else {
        // The codes rise by one with each step, and the step of e2m1 doubles at 2 and at 4.
        constexpr bool is_even = std::is_same_v<To, fp4x2_e1m2_t>;
        const float size = __builtin_fabsf(value);
        const int doublings = is_even ? 0 : (size >= 2) + (size >= 4);
        const float steps = __builtin_fabsf(round_to_whole<mode>(value * (is_even ? 4 : 2) / (1 << doublings)));
        const float code = steps + 2 * doublings;
        return value != value ? 0 : (code < 7 ? uint8_t(code) : 7) | (__builtin_signbit(value) ? 8 : 0);
    }
}

template <typename From>
inline float from_nibble(uint8_t bits)
{
    if constexpr (std::is_same_v<From, int4x2_t>) return ((bits & 15) ^ 8) - 8;
    const int code = bits & 7;
    const float size = std::is_same_v<From, fp4x2_e1m2_t> ? code / 4.f
                       : code < 4                         ? code / 2.f
                       : code < 7                         ? code - 2
                                                          : 6;
    return bits & 8 ? -size : size;
}

// A pair of nibbles converts to and from a Pair.
template <typename To, Round mode = Round::Even, typename From>
inline To vector_cast(From source, bool saturates)
{
    if constexpr (is_nibble_pair<To>) {
        return {uint8_t(to_nibble<To, mode>(source.x, saturates) | to_nibble<To, mode>(source.y, saturates) << 4)};
    } else if constexpr (is_nibble_pair<From>) {
        using T = decltype(To::x);
        return {convert<T>(from_nibble<From>(source.spmd_bits), false),
                convert<T>(from_nibble<From>(source.spmd_bits >> 4), false)};
    } else if constexpr (std::is_same_v<To, fp8_e8m0_t>) {
        const uint16_t size = bits_as<uint16_t>(source) & 0x7FFF;
        return {uint8_t(size == 0x7F80 ? 0xFE : size >> 7)};
    } else if constexpr (std::is_same_v<From, fp8_e8m0_t>) {
        return bits_as<To>(uint16_t(source.spmd_bits << 7 | (source.spmd_bits % 0xFF == 0 ? 0x40 : 0)));
    } else if constexpr (is_one_of<To, int8_t, uint8_t, int16_t, uint16_t, int32_t> && is_float<From>) {
        return narrow_integer<To, mode>(source, saturates);
    } else if constexpr (is_float<To> && std::is_integral_v<From> && (sizeof(From) <= 2 || is_one_of<To, float>) &&
                         mode == Round::Even) {
        return convert<To>(float(source), saturates);  // only one of the two steps can round
    } else if constexpr (std::is_integral_v<To> && is_float<From>) {
        return saturates ? convert<To, mode>(source, true) : wrapped_integer<To, mode>(source);
    } else {
        return convert<To, mode>(source, saturates);
    }
}

}  // namespace spmd

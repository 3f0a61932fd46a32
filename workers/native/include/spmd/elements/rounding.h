// Conversions between all element types, in every rounding mode.
//
// A value is rounded once, as a double, to the target's precision with no upper limit on the exponent. What then
// exceeds the target's range is infinite, or saturates. So a large value overflows in every mode, as the manual has it.
#pragma once
#include "spmd/elements/control.h"
#include "spmd/elements/traits.h"

namespace spmd {

// Hybrid is for hifloat8_t only.
enum class Round : uint8_t { Even, Floor, Ceil, Away, Zero, Odd, Hybrid };

template <int exponent_bits, int fraction_bits>
struct Layout {
    static constexpr int FRACTION_BITS = fraction_bits, LEAST_EXPONENT = 2 - (1 << (exponent_bits - 1));
    static constexpr uint32_t SIGN = 1u << (exponent_bits + fraction_bits);
};

template <typename T>
struct Format;

template <>
struct Format<float> : Layout<8, 23> {
    static constexpr double MOST = 0x1.fffffep127;
};

template <>
struct Format<bfloat16_t> : Layout<8, 7> {
    static constexpr double MOST = 0x1.fep127;
};

template <>
struct Format<half> : Layout<5, 10> {
    static constexpr double MOST = 65504;
};

template <>
struct Format<fp8_e5m2_t> : Layout<5, 2> {
    static constexpr double MOST = 57344;
    static constexpr uint8_t BEYOND = 0x7C, NO_NUMBER = 0x7F;
};

template <>
struct Format<fp8_e4m3fn_t> : Layout<4, 3> {
    static constexpr double MOST = 448;
    static constexpr uint8_t BEYOND = 0x7F, NO_NUMBER = 0x7F;  // it has no infinity
};

// The further the exponent is from 0, the more bits it takes from the fraction. There is no negative zero.
template <>
struct Format<hifloat8_t> {
    static constexpr double MOST = 32768;
    static constexpr int LEAST_EXPONENT = -22;
    static constexpr uint8_t SIGN = 0x80, BEYOND = 0x6F, NO_NUMBER = 0x80;

    static constexpr int fraction_bits(int exponent)
    {
        const int size = exponent < 0 ? -exponent : exponent;
        return size <= 3 ? 3 : size <= 7 ? 2 : size <= 15 || exponent > 0 ? 1 : 0;
    }
};

template <typename T>
constexpr bool is_small_float = is_one_of<T, fp8_e4m3fn_t, fp8_e5m2_t, hifloat8_t>;

inline double power_of_two(int exponent) { return bits_as<double>(uint64_t(exponent + 1023) << 52); }
inline int exponent_of(double value) { return int(bits_as<uint64_t>(value) >> 52 & 0x7FF) - 1023; }

// To an integer, of the same float or double type.
template <Round mode, typename T>
inline T round_to_whole(T value)
{
    static_assert(mode != Round::Hybrid, "CAST_HYBRID is only for conversions to hifloat8_t");
    if constexpr (mode == Round::Even) return __builtin_elementwise_roundeven(value);
    if constexpr (mode == Round::Floor) return __builtin_elementwise_floor(value);
    if constexpr (mode == Round::Ceil) return __builtin_elementwise_ceil(value);
    if constexpr (mode == Round::Away) return __builtin_elementwise_round(value);
    const T whole = __builtin_elementwise_trunc(value);
    if (mode == Round::Zero || whole == value) return whole;
    return 2 * __builtin_elementwise_trunc(whole / 2) + __builtin_elementwise_copysign(T(1), value);
}

// Infinities become the largest finite value, and NaN becomes 0.
template <typename T, typename Wide>
inline Wide saturated(Wide value)
{
    constexpr Wide most = Format<T>::MOST;
    return value > most ? most : value < -most ? -most : value == value ? value : 0;
}

// Subnormals become a zero of their sign.
template <typename T>
inline T flushed(T value)
{
    using Bits = BitsOf<T>;
    constexpr Bits exponent = (Format<T>::SIGN - 1) >> Format<T>::FRACTION_BITS << Format<T>::FRACTION_BITS;
    const Bits bits = bits_as<Bits>(value);
    return bits_as<T>(Bits(bits & exponent ? bits : bits & Format<T>::SIGN));
}

template <typename T>
inline float decode(T value)
{
    using F = Format<T>;
    const uint32_t bits = value.spmd_bits & (F::SIGN - 1);
    double size;
    if (value.spmd_bits == F::NO_NUMBER || bits == F::NO_NUMBER ||
        (std::is_same_v<T, fp8_e5m2_t> && bits > F::BEYOND)) {
        size = __builtin_nan("");
    } else if (bits == F::BEYOND) {
        size = __builtin_inf();
    } else if constexpr (std::is_same_v<T, hifloat8_t>) {
        // A prefix gives the width of the exponent. The exponent is a sign bit, and a magnitude whose leading 1 is
        // implied.
        const int width = bits >> 5 ? (bits >> 5) + 1 : bits >> 4, fraction_bits = width > 2 ? 5 - width : 3;
        const int field = bits >> fraction_bits, leading = 1 << width >> 1;
        const int exponent = width == 0 ? 0 : (field & leading ? -1 : 1) * (leading | (field & (leading - 1)));
        const int significand = 1 << fraction_bits | (bits & ((1 << fraction_bits) - 1));
        size = bits >= 8 ? significand * power_of_two(exponent - fraction_bits)
               : bits    ? power_of_two(int(bits) - 23)
                         : 0;
    } else {
        const int step = bits >> F::FRACTION_BITS ? (bits >> F::FRACTION_BITS) - 1 : 0;
        size = (bits - (step << F::FRACTION_BITS)) * power_of_two(F::LEAST_EXPONENT + step - F::FRACTION_BITS);
    }
    return value.spmd_bits & F::SIGN ? -size : size;
}

// `value` is one that T holds exactly, or is not finite.
template <typename T>
inline T encode(double value)
{
    using F = Format<T>;
    if constexpr (std::is_same_v<T, bfloat16_t>) {
        return bits_as<T>(uint16_t(bits_as<uint32_t>(float(value)) >> 16));
    } else if constexpr (is_float<T>) {
        return T(float(value));
    } else {
        const uint8_t sign = __builtin_signbit(value) ? F::SIGN : 0;
        const double size = __builtin_fabs(value);
        if (size != size) return {F::NO_NUMBER};
        if (size > F::MOST) return {uint8_t(sign | F::BEYOND)};
        const int exponent = exponent_of(size) < F::LEAST_EXPONENT ? F::LEAST_EXPONENT : exponent_of(size);
        if constexpr (std::is_same_v<T, hifloat8_t>) {
            if (exponent < -15) return {uint8_t(size == 0 ? 0 : sign | (exponent + 23))};
            const int distance = exponent < 0 ? -exponent : exponent, fraction_bits = F::fraction_bits(exponent);
            const int width = distance == 0 ? 0 : 32 - __builtin_clz(distance);
            const int field = exponent < 0 ? distance : distance - (1 << width >> 1);
            const int fraction = int(size * power_of_two(fraction_bits - exponent)) - (1 << fraction_bits);
            return {uint8_t(sign | (width > 1 ? (width - 1) << 5 : 8 << width) | field << fraction_bits | fraction)};
        } else {
            const int significand = int(size * power_of_two(F::FRACTION_BITS - exponent));
            return {uint8_t(sign | (((exponent - F::LEAST_EXPONENT) << F::FRACTION_BITS) + significand))};
        }
    }
}

// Exact, except that a 64-bit integer is rounded to odd: that leaves every narrower rounding as it would be.
template <typename T>
inline double as_double(T value)
{
    if constexpr (is_small_float<T>) {
        return decode(value);
    } else if constexpr (is_float<T>) {
        return float(value);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
        const bool is_negative = std::is_signed_v<T> && int64_t(value) < 0;
        uint64_t size = is_negative ? -uint64_t(value) : value;
        if (size >> 53 != 0 && size & 0x7FF) size = (size & ~uint64_t(0x7FF)) | 0x800;
        return is_negative ? -double(size) : double(size);
    } else {
        return value;
    }
}

// The manual only calls this mode stochastic. It follows "Ascend HiFloat8 Format for Deep Learning" (Luo et al., 2024):
// near 1 it rounds half away, and elsewhere the source's lowest bits are the threshold for rounding up.
template <typename From>
inline double round_hybrid(double scaled, From source, int exponent)
{
    const double whole = __builtin_trunc(scaled), rest = __builtin_fabs(scaled - whole);
    const uint64_t bits = bits_as<uint64_t>(source);
    const double threshold = exponent > -4 && exponent < 4 ? 0.5
                             : sizeof(From) == 2           ? 0.25 + 0.5 * (bits & 1)
                                                           : (bits & 0x3FFF) / 16384.0;
    return rest > 0 && rest >= threshold ? whole + __builtin_copysign(1.0, scaled) : whole;
}

template <typename To, Round mode, typename From>
inline To to_float(From source, bool saturates)
{
    using F = Format<To>;
    if constexpr (mode == Round::Even && is_float<From> && is_one_of<To, half, float>) {
        return To(saturates ? saturated<To>(float(source)) : float(source));
    } else if constexpr (mode == Round::Even && is_float<From> && std::is_same_v<To, bfloat16_t>) {
        const float value = saturates ? saturated<To>(float(source)) : float(source);
        const uint32_t bits = bits_as<uint32_t>(value);
        return bits_as<To>(uint16_t(value == value ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : bits >> 16 | 0x40));
    } else {
        const double value = as_double(source);
        const int exponent = exponent_of(value) < F::LEAST_EXPONENT ? F::LEAST_EXPONENT : exponent_of(value);
        int unit = exponent < 512 ? exponent : 512;
        double rounded;
        if constexpr (std::is_same_v<To, hifloat8_t>) {
            unit -= F::fraction_bits(exponent);
        } else {
            unit -= F::FRACTION_BITS;
        }
        if constexpr (mode == Round::Hybrid && std::is_same_v<To, hifloat8_t>) {
            rounded = round_hybrid(value * power_of_two(-unit), source, exponent) * power_of_two(unit);
        } else {
            rounded = round_to_whole<mode>(value * power_of_two(-unit)) * power_of_two(unit);
        }
        if (__builtin_fabs(rounded) > F::MOST) rounded = __builtin_copysign(__builtin_inf(), rounded);
        if constexpr (is_one_of<To, fp8_e4m3fn_t, fp8_e5m2_t>) {
            if (value != value && control::is_set(control::SMALL_FLOATS_KEEP_NAN)) saturates = false;
        }
        return encode<To>(saturates ? saturated<To>(rounded) : rounded);
    }
}

template <typename T>
constexpr T most_of = T(BitsOf<T>(~uint64_t(0)) >> std::is_signed_v<T>);
template <typename T>
constexpr T least_of = T(~most_of<T>);

// NaN gives 0. Without saturation the result is the low bits of the nearest int64_t.
template <typename To, Round mode, typename From>
inline To to_integer(From source, bool saturates)
{
    if constexpr (std::is_integral_v<From>) {
        if (!saturates) return To(source);
        return __int128(source) > most_of<To>    ? most_of<To>
               : __int128(source) < least_of<To> ? least_of<To>
                                                 : To(source);
    } else {
        if (!saturates && sizeof(To) < 8) return To(to_integer<int64_t, mode>(source, true));
        using Wide = std::conditional_t<std::is_same_v<From, double>, double, float>;
        constexpr Wide beyond = Wide(most_of<To> / 2 + 1) * 2;
        const Wide whole = round_to_whole<mode>(Wide(as_double(source)));
        return whole >= beyond               ? most_of<To>
               : whole <= Wide(least_of<To>) ? least_of<To>
               : whole == whole              ? To(whole)
                                             : 0;
    }
}

template <typename To, Round mode = Round::Even, typename From>
inline To convert(From source, bool saturates)
{
    if constexpr (std::is_integral_v<To>) {
        return to_integer<To, mode>(source, saturates);
    } else {
        return to_float<To, mode>(source, saturates);
    }
}

// The result of an operation on half or bfloat16_t, which the control register may saturate.
template <typename T, typename Wide>
inline T narrow_result(Wide value)
{
    return convert<T>(value, control::floats_saturate());
}

// a * b + c for half and bfloat16_t, rounded to odd so that the caller's rounding is the only one that shows.
inline double exact_multiply_add(double a, double b, double c)
{
    const double product = a * b, sum = product + c, part = sum - product;
    const double error = (product - (sum - part)) + (c - part);
    const uint64_t bits = bits_as<uint64_t>(sum);
    if (!(error < 0 || error > 0) || bits & 1) return sum;
    return bits_as<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

}  // namespace spmd

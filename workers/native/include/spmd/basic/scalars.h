// Bit counts, conversions and integer rounding on the scalar unit.
#pragma once
#include "spmd/elements/vector_unit_rules.h"

namespace spmd {

// The constants of Granlund and Montgomery (1994) for division by `divisor`. Kernels ask for those of axes that they do
// not have, so 0 is no fault.
template <typename T>
inline T division_shift(T divisor)
{
    return divisor <= 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
}

template <typename T>
inline T division_magic(T divisor)
{
    const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << division_shift(divisor)) - divisor;
    return divisor == 0 ? 0 : T((excess << 8 * sizeof(T)) / divisor + 1);
}

}  // namespace spmd

namespace AscendC {

// For Simt::UintDiv.
template <typename T>
__aicore__ SPMD_INSTRUMENTED inline void GetUintDivMagicAndShift(T& magic, T& shift, spmd::Element<T> divisor)
{
    static_assert(spmd::is_one_of<T, uint32_t, uint64_t>, "GetUintDivMagicAndShift takes uint32_t or uint64_t");
    magic = spmd::division_magic(divisor);
    shift = spmd::division_shift(divisor);
}

template <int bit>
__aicore__ inline int64_t GetBitCount(uint64_t value)
{
    static_assert(bit == 0 || bit == 1, "a bit is 0 or 1");
    return __builtin_popcountll(bit ? value : ~value);
}

template <int bit>
__aicore__ inline int64_t GetSFFValue(uint64_t value)
{
    static_assert(bit == 0 || bit == 1, "a bit is 0 or 1");
    return __builtin_ffsll(bit ? value : ~value) - 1;
}

__aicore__ inline int64_t CountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }

__aicore__ inline int64_t CountBitsCntSameAsSignBit(int64_t value)
{
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

// An integer saturates, and half overflows to infinity.
template <typename From, typename To, RoundMode mode>
__aicore__ inline To Cast(From value)
{
    using M = RoundMode;
    constexpr bool to_half = std::is_same_v<To, half> && mode == M::CAST_ODD;
    constexpr bool to_integer = std::is_same_v<To, int32_t> && mode >= M::CAST_RINT && mode <= M::CAST_ROUND;
    static_assert(std::is_same_v<From, float> && (to_half || to_integer),
                  "a scalar Cast takes float to half with CAST_ODD, or to int32_t with CAST_RINT, CAST_FLOOR, "
                  "CAST_CEIL or CAST_ROUND");
    return spmd::convert<To, spmd::rounding_of(mode)>(value, to_integer);
}

// Templates, so that an integer is refused and not converted.
template <typename From, std::enable_if_t<std::is_same_v<From, float>, int> = 0>
__aicore__ inline bfloat16_t Cast(From value)
{
    return spmd::convert<bfloat16_t>(value, false);
}

// Of a pair of four-bit floats it takes the low one.
template <typename From, typename To = float,
          typename = std::enable_if_t<spmd::is_small_float<From> ||
                                      spmd::is_one_of<From, bfloat16_t, fp4x2_e2m1_t, fp4x2_e1m2_t>>>
__aicore__ inline To Cast(From value)
{
    static_assert(std::is_same_v<To, float>, "this scalar Cast gives float");
    static_assert(spmd::ARCH_3510 || sizeof(From) == 2, "floats of 8 and 4 bits need architecture 3510");
    if constexpr (spmd::is_one_of<From, fp4x2_e2m1_t, fp4x2_e1m2_t>) {
        const int bits = value.spmd_bits & 7;
        const int quarters = std::is_same_v<From, fp4x2_e1m2_t> ? bits
                             : bits < 2                         ? 2 * bits
                                                                : (2 + bits % 2) << bits / 2;
        return quarters * (value.spmd_bits & 8 ? -0.25f : 0.25f);
    } else {
        return spmd::as_double(value);
    }
}

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : int32_t((int64_t(a) + b - 1) / b); }

template <int cycles = 1>
__aicore__ inline void Nop()
{
    static_assert(spmd::needs_3510<std::integral_constant<int, cycles>>, "Nop needs architecture 3510");
}

// Older spellings.
template <int bit>
__aicore__ inline int64_t ScalarGetCountOfValue(uint64_t value)
{
    return GetBitCount<bit>(value);
}

template <int bit>
__aicore__ inline int64_t ScalarGetSFFValue(uint64_t value)
{
    return GetSFFValue<bit>(value);
}

__aicore__ inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

template <typename From, typename To, RoundMode mode>
__aicore__ inline To ScalarCast(From value)
{
    return Cast<From, To, mode>(value);
}

__aicore__ inline bfloat16_t ToBfloat16(float value) { return Cast(value); }

template <typename From>
__aicore__ inline float ToFloat(From value)
{
    if constexpr (spmd::is_one_of<From, half, float>) {
        return value;
    } else {
        return Cast(value);
    }
}

// Programs often have templates of these names too, which these plain functions then do not clash with.
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }

}  // namespace AscendC

// The compiler's own names for the bit counts. They are templates, so that a program's function of such a name wins.
#define SPMD_BIT_COUNT(name, call)                 \
    template <int = 0>                             \
    __aicore__ inline int64_t name(uint64_t value) \
    {                                              \
        return AscendC::call(value);               \
    }
SPMD_BIT_COUNT(bcnt0, GetBitCount<0>)
SPMD_BIT_COUNT(bcnt1, GetBitCount<1>)
SPMD_BIT_COUNT(sff0, GetSFFValue<0>)
SPMD_BIT_COUNT(sff1, GetSFFValue<1>)
SPMD_BIT_COUNT(clz, CountLeadingZero)
SPMD_BIT_COUNT(sflbits, CountBitsCntSameAsSignBit)
#undef SPMD_BIT_COUNT

template <int = 0>
__aicore__ inline uint64_t sbitset0(uint64_t bits, int64_t index)
{
    return bits & ~(uint64_t(1) << (index & 63));
}

template <int = 0>
__aicore__ inline uint64_t sbitset1(uint64_t bits, int64_t index)
{
    return bits | uint64_t(1) << (index & 63);
}

// SIMT's conversions. A name's suffix gives its rounding mode, and whether it asks to saturate.
#pragma once
#include "spmd/elements/rounding.h"
#include "spmd/language/short_vectors.h"

namespace spmd {

// Between one type and itself, it rounds to a whole number. Only a narrowing conversion can be asked to saturate.
template <typename To, Round mode, typename From>
inline To simt_convert(From x, bool asked)
{
    if constexpr (std::is_same_v<To, From>) {
        return convert<To>(round_to_whole<mode>(float(x)), sizeof(To) == 2 && control::floats_saturate());
    } else if constexpr (std::is_integral_v<To> || std::is_same_v<To, float>) {
        return convert<To, mode>(x, std::is_integral_v<To>);
    } else if constexpr (is_small_float<From> || (std::is_same_v<From, half> && std::is_same_v<To, bfloat16_t>)) {
        return convert<To, mode>(x, control::floats_saturate());
    } else {
        return convert<To, mode>(x, control::narrowing_saturates(asked));
    }
}

template <typename To, Round mode, typename From>
inline To simt_convert_pair(From x, bool asked)
{
    using Element = decltype(To::x);
    return {simt_convert<Element, mode>(x.x, asked), simt_convert<Element, mode>(x.y, asked)};
}

}  // namespace spmd

// They are templates so that a host function of the same name can be declared beside them.
#define SPMD_CONVERSION(name, To, From, how, mode, asked)  \
    template <typename = void>                             \
    __simt_callee__ inline To name(From x)                 \
    {                                                      \
        return spmd::how<To, spmd::Round::mode>(x, asked); \
    }

#define SPMD_FIVE_MODES(name, suffix, To, From, how, asked)         \
    SPMD_CONVERSION(name##_rn##suffix, To, From, how, Even, asked)  \
    SPMD_CONVERSION(name##_rd##suffix, To, From, how, Floor, asked) \
    SPMD_CONVERSION(name##_ru##suffix, To, From, how, Ceil, asked)  \
    SPMD_CONVERSION(name##_rz##suffix, To, From, how, Zero, asked)  \
    SPMD_CONVERSION(name##_rna##suffix, To, From, how, Away, asked)

#define SPMD_PLAIN(name, To, From) SPMD_FIVE_MODES(name, , To, From, simt_convert, false)

#define SPMD_BOTH_WAYS(name, T)                       \
    SPMD_PLAIN(__##name##2##name, T, T)               \
    SPMD_PLAIN(__##name##2int, int, T)                \
    SPMD_PLAIN(__##name##2uint, unsigned, T)          \
    SPMD_PLAIN(__##name##2ll, long long, T)           \
    SPMD_PLAIN(__##name##2ull, unsigned long long, T) \
    SPMD_PLAIN(__int2##name, T, int)                  \
    SPMD_PLAIN(__uint2##name, T, unsigned)            \
    SPMD_PLAIN(__ll2##name, T, long long)             \
    SPMD_PLAIN(__ull2##name, T, unsigned long long)

#define SPMD_WITH_SATURATION(name, To, From, how) \
    SPMD_FIVE_MODES(name, , To, From, how, false) SPMD_FIVE_MODES(name, _sat, To, From, how, true)

#define SPMD_ONE_MODE(name, To, From, how, mode) \
    SPMD_CONVERSION(name, To, From, how, mode, false) SPMD_CONVERSION(name##_sat, To, From, how, mode, true)

SPMD_BOTH_WAYS(float, float)
SPMD_BOTH_WAYS(half, half)
SPMD_BOTH_WAYS(bfloat16, bfloat16_t)
SPMD_PLAIN(__half2bfloat16, bfloat16_t, half)
SPMD_FIVE_MODES(__int2half, _sat, half, int, simt_convert, true)
SPMD_FIVE_MODES(__uint2half, _sat, half, unsigned, simt_convert, true)
SPMD_WITH_SATURATION(__float2half, half, float, simt_convert)
SPMD_WITH_SATURATION(__float2bfloat16, bfloat16_t, float, simt_convert)
SPMD_WITH_SATURATION(__bfloat162half, half, bfloat16_t, simt_convert)
SPMD_WITH_SATURATION(__float22half2, half2, float2, simt_convert_pair)
SPMD_WITH_SATURATION(__float22bfloat162, bfloat16x2_t, float2, simt_convert_pair)
SPMD_ONE_MODE(__float2half_ro, half, float, simt_convert, Odd)
SPMD_ONE_MODE(__float22half2_ro, half2, float2, simt_convert_pair, Odd)
SPMD_ONE_MODE(__float22hif82_rna, hifloat8x2_t, float2, simt_convert_pair, Away)
SPMD_ONE_MODE(__float22hif82_rh, hifloat8x2_t, float2, simt_convert_pair, Hybrid)
SPMD_ONE_MODE(__half22hif82_rna, hifloat8x2_t, half2, simt_convert_pair, Away)
SPMD_ONE_MODE(__half22hif82_rh, hifloat8x2_t, half2, simt_convert_pair, Hybrid)

SPMD_CONVERSION(__float2half, half, float, simt_convert, Even, false)
SPMD_CONVERSION(__float2bfloat16, bfloat16_t, float, simt_convert, Even, false)
SPMD_CONVERSION(__half2float, float, half, simt_convert, Even, false)
SPMD_CONVERSION(__bfloat162float, float, bfloat16_t, simt_convert, Even, false)
SPMD_CONVERSION(__half22float2, float2, half2, simt_convert_pair, Even, false)
SPMD_CONVERSION(__bfloat1622float2, float2, bfloat16x2_t, simt_convert_pair, Even, false)
SPMD_CONVERSION(__e4m3x22float2, float2, float8_e4m3x2_t, simt_convert_pair, Even, false)
SPMD_CONVERSION(__e5m2x22float2, float2, float8_e5m2x2_t, simt_convert_pair, Even, false)
SPMD_CONVERSION(__hif822float2, float2, hifloat8x2_t, simt_convert_pair, Even, false)
SPMD_CONVERSION(__hif822half2, half2, hifloat8x2_t, simt_convert_pair, Even, false)

#undef SPMD_ONE_MODE
#undef SPMD_WITH_SATURATION
#undef SPMD_BOTH_WAYS
#undef SPMD_PLAIN
#undef SPMD_FIVE_MODES
#undef SPMD_CONVERSION

enum __asc_saturation_t { __ASC_NOSAT, __ASC_SATFINITE };
enum __asc_fp8_interpretation_t { __ASC_E4M3, __ASC_E5M2 };
using __asc_fp8x2_storage_t = unsigned short;

__simt_callee__ inline __asc_fp8x2_storage_t __asc_cvt_float2_to_fp8x2(float2 x, __asc_saturation_t saturation,
                                                                       __asc_fp8_interpretation_t format)
{
    using namespace spmd;
    const bool asked = saturation == __ASC_SATFINITE;
    return format == __ASC_E4M3 ? bits_as<uint16_t>(simt_convert_pair<float8_e4m3x2_t, Round::Even>(x, asked))
                                : bits_as<uint16_t>(simt_convert_pair<float8_e5m2x2_t, Round::Even>(x, asked));
}

__simt_callee__ inline float __int_as_float(int x) { return spmd::bits_as<float>(x); }
__simt_callee__ inline float __uint_as_float(unsigned x) { return spmd::bits_as<float>(x); }
__simt_callee__ inline int __float_as_int(float x) { return spmd::bits_as<int>(x); }
__simt_callee__ inline unsigned __float_as_uint(float x) { return spmd::bits_as<unsigned>(x); }

// Packing and unpacking pairs. The low half is x.
#define SPMD_PAIR_FUNCTIONS(name, T, P)                                                                        \
    __simt_callee__ inline T __ushort_as_##name(unsigned short x) { return spmd::bits_as<T>(x); }              \
    __simt_callee__ inline P __floats2##name##2_rn(float x, float y) { return __float22##name##2_rn({x, y}); } \
    __simt_callee__ inline P __halves2##name##2(T x, T y) { return {x, y}; }                                   \
    __simt_callee__ inline T __low2##name(P x) { return x.x; }                                                 \
    __simt_callee__ inline T __high2##name(P x) { return x.y; }                                                \
    __simt_callee__ inline float __low2float(P x) { return x.x; }                                              \
    __simt_callee__ inline float __high2float(P x) { return x.y; }                                             \
    __simt_callee__ inline P __low2##name##2(P x) { return {x.x, x.x}; }                                       \
    __simt_callee__ inline P __high2##name##2(P x) { return {x.y, x.y}; }                                      \
    __simt_callee__ inline P __lows2##name##2(P x, P y) { return {x.x, y.x}; }                                 \
    __simt_callee__ inline P __highs2##name##2(P x, P y) { return {x.y, y.y}; }                                \
    __simt_callee__ inline P __lowhigh2highlow(P x) { return {x.y, x.x}; }
SPMD_PAIR_FUNCTIONS(half, half, half2)
SPMD_PAIR_FUNCTIONS(bfloat16, bfloat16_t, bfloat16x2_t)
#undef SPMD_PAIR_FUNCTIONS

__simt_callee__ inline bfloat16x2_t __bfloat162bfloat162(bfloat16_t x) { return {x, x}; }
__simt_callee__ inline bfloat16x2_t __float2bfloat162_rn(float x) { return __floats2bfloat162_rn(x, x); }

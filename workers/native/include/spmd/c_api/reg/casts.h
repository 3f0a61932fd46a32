// Conversions between the C API's registers. A name is its two types, and then suffixes: the rounding, whether it
// saturates, and which of two or four places the narrower elements take.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/casts.h"

namespace spmd::reg::c_api {

template <typename From, typename To, Round mode, bool saturates, int part, typename D, typename S>
inline void convert(D& dst, const S& src, const MaskReg& mask)
{
    static_assert(std::is_same_v<D, RegTensor<To>> && std::is_same_v<S, RegTensor<From>>,
                  "the registers of a conversion must have the two types that its name says");
    cast<RegLayout(part), mode>(dst, src, mask, saturates);
}

}  // namespace spmd::reg::c_api

#define SPMD_C_REG_CAST(name, ...)                                                  \
    template <typename D, typename S>                                               \
    __simd_callee__ inline void name(D& dst, const S& src, const vector_bool& mask) \
    {                                                                               \
        spmd::reg::c_api::convert<__VA_ARGS__>(dst, src, mask);                     \
    }

#define SPMD_PARTS_1(name, ...) SPMD_C_REG_CAST(name, __VA_ARGS__, 0)
#define SPMD_PARTS_2(name, ...) SPMD_PARTS_1(name, __VA_ARGS__) SPMD_C_REG_CAST(name##_v2, __VA_ARGS__, 1)
#define SPMD_PARTS_4(name, ...)     \
    SPMD_PARTS_2(name, __VA_ARGS__) \
    SPMD_C_REG_CAST(name##_v3, __VA_ARGS__, 2) SPMD_C_REG_CAST(name##_v4, __VA_ARGS__, 3)

#define SPMD_PLAIN(name, From, To, parts, round) SPMD_PARTS_##parts(name, From, To, spmd::Round::round, false)
#define SPMD_SATURATING(name, From, To, parts, round) \
    SPMD_PLAIN(name, From, To, parts, round)          \
    SPMD_PARTS_##parts(name##_sat, From, To, spmd::Round::round, true)

#define SPMD_ROUNDED(FORMS, name, ...)   \
    FORMS(name##_rn, __VA_ARGS__, Even)  \
    FORMS(name##_rna, __VA_ARGS__, Away) \
    FORMS(name##_rd, __VA_ARGS__, Floor) \
    FORMS(name##_ru, __VA_ARGS__, Ceil)  \
    FORMS(name##_rz, __VA_ARGS__, Zero)

SPMD_PLAIN(asc_bfloat162float, bfloat16_t, float, 2, Even)
SPMD_PLAIN(asc_e1m2x22bfloat16, fp4x2_e1m2_t, bfloat16_t, 4, Even)
SPMD_PLAIN(asc_e2m1x22bfloat16, fp4x2_e2m1_t, bfloat16_t, 4, Even)
SPMD_PLAIN(asc_e4m32float, fp8_e4m3fn_t, float, 4, Even)
SPMD_PLAIN(asc_e5m22float, fp8_e5m2_t, float, 4, Even)
SPMD_PLAIN(asc_half2float, half, float, 2, Even)
SPMD_PLAIN(asc_hif82float, hifloat8_t, float, 4, Even)
SPMD_PLAIN(asc_hif82half, hifloat8_t, half, 2, Even)
SPMD_PLAIN(asc_int162float, int16_t, float, 2, Even)
SPMD_PLAIN(asc_int162int32, int16_t, int32_t, 2, Even)
SPMD_PLAIN(asc_int162uint32, int16_t, uint32_t, 2, Even)
SPMD_PLAIN(asc_int322int64, int32_t, int64_t, 2, Even)
SPMD_PLAIN(asc_int4x22bfloat16, int4x2_t, bfloat16_t, 4, Even)
SPMD_PLAIN(asc_int4x22half, int4x2_t, half, 4, Even)
SPMD_PLAIN(asc_int4x22int16, int4x2_t, int16_t, 4, Even)
SPMD_PLAIN(asc_int82half, int8_t, half, 2, Even)
SPMD_PLAIN(asc_int82int16, int8_t, int16_t, 2, Even)
SPMD_PLAIN(asc_int82int32, int8_t, int32_t, 4, Even)
SPMD_PLAIN(asc_uint162uint32, uint16_t, uint32_t, 2, Even)
SPMD_PLAIN(asc_uint82half, uint8_t, half, 2, Even)
SPMD_PLAIN(asc_uint82uint16, uint8_t, uint16_t, 2, Even)
SPMD_PLAIN(asc_uint82uint32, uint8_t, uint32_t, 4, Even)
SPMD_SATURATING(asc_int162uint8, int16_t, uint8_t, 2, Even)
SPMD_SATURATING(asc_int322int16, int32_t, int16_t, 2, Even)
SPMD_SATURATING(asc_int322uint16, int32_t, uint16_t, 2, Even)
SPMD_SATURATING(asc_int322uint8, int32_t, uint8_t, 4, Even)
SPMD_SATURATING(asc_int642int32, int64_t, int32_t, 2, Even)
SPMD_SATURATING(asc_uint162uint8, uint16_t, uint8_t, 2, Even)
SPMD_SATURATING(asc_uint322int16, uint32_t, int16_t, 2, Even)
SPMD_SATURATING(asc_uint322uint16, uint32_t, uint16_t, 2, Even)
SPMD_SATURATING(asc_uint322uint8, uint32_t, uint8_t, 4, Even)

SPMD_ROUNDED(SPMD_PLAIN, asc_bfloat162e1m2x2, bfloat16_t, fp4x2_e1m2_t, 4)
SPMD_ROUNDED(SPMD_PLAIN, asc_bfloat162e2m1x2, bfloat16_t, fp4x2_e2m1_t, 4)
SPMD_ROUNDED(SPMD_PLAIN, asc_half2bfloat16, half, bfloat16_t, 1)
SPMD_ROUNDED(SPMD_PLAIN, asc_half2int32, half, int32_t, 2)
SPMD_ROUNDED(SPMD_PLAIN, asc_int162half, int16_t, half, 1)
SPMD_ROUNDED(SPMD_PLAIN, asc_int322float, int32_t, float, 1)
SPMD_ROUNDED(SPMD_PLAIN, asc_int642float, int64_t, float, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_bfloat162half, bfloat16_t, half, 1)
SPMD_ROUNDED(SPMD_SATURATING, asc_bfloat162int32, bfloat16_t, int32_t, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_float2bfloat16, float, bfloat16_t, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_float2half, float, half, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_float2int16, float, int16_t, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_float2int32, float, int32_t, 1)
SPMD_ROUNDED(SPMD_SATURATING, asc_float2int64, float, int64_t, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_half2int16, half, int16_t, 1)
SPMD_ROUNDED(SPMD_SATURATING, asc_half2int4x2, half, int4x2_t, 4)
SPMD_ROUNDED(SPMD_SATURATING, asc_half2int8, half, int8_t, 2)
SPMD_ROUNDED(SPMD_SATURATING, asc_half2uint8, half, uint8_t, 2)
SPMD_SATURATING(asc_float2e4m3_rn, float, fp8_e4m3fn_t, 4, Even)
SPMD_SATURATING(asc_float2e5m2_rn, float, fp8_e5m2_t, 4, Even)
SPMD_SATURATING(asc_float2half_ro, float, half, 2, Odd)
SPMD_SATURATING(asc_float2hif8_rh, float, hifloat8_t, 4, Hybrid)
SPMD_SATURATING(asc_float2hif8_rna, float, hifloat8_t, 4, Away)
SPMD_SATURATING(asc_half2hif8_rh, half, hifloat8_t, 2, Hybrid)
SPMD_SATURATING(asc_half2hif8_rna, half, hifloat8_t, 2, Away)

#undef SPMD_C_REG_CAST
#undef SPMD_PARTS_1
#undef SPMD_PARTS_2
#undef SPMD_PARTS_4
#undef SPMD_PLAIN
#undef SPMD_SATURATING
#undef SPMD_ROUNDED

// Conversions on UB, in the C API. A name gives the two types and the rounding.
#pragma once
#include "spmd/c_api/forms.h"
#include "spmd/tensor/casts.h"

constexpr uint32_t ASC_VDEQ_SIZE = spmd::tensor::QUANTISERS;

namespace spmd::c_api {

template <typename From, typename To, Round mode, typename T, typename U, typename... Numbers>
inline void cast(T* dst, U* src, Numbers... numbers)
{
    static_assert(std::is_same_v<T, To> && std::is_same_v<U, From>, "the operands must have the types in the name");
    const auto lanes = form<2, std::is_same_v<From, int4b_t>>(numbers...);
    tensor::cast_in_mode<mode>(lanes.selection, lanes.template strip<0>(ub(dst)), lanes.template strip<1>(ub(src)));
}

template <typename From, bool has_table, bool second_half, typename T, typename U, typename... Numbers>
inline void dequantise(T* dst, U* src, Numbers... numbers)
{
    static_assert(std::is_same_v<U, From>, "the operands must have the types in the name");
    tensor::cast_dequantising<has_table, second_half>(form<2, true>(numbers...), ub(dst), ub(src));
}

}  // namespace spmd::c_api

#define SPMD_C_CAST_CALL(name, ...) SPMD_VECTOR_CALL(name, __VA_ARGS__) SPMD_WITH_SYNC(name, 3)
#define SPMD_CAST(name, From, To, mode) SPMD_C_CAST_CALL(name, cast<From, To, spmd::Round::mode>)
#define SPMD_ROUNDINGS(name, From, To)    \
    SPMD_CAST(name##_rn, From, To, Even)  \
    SPMD_CAST(name##_rna, From, To, Away) \
    SPMD_CAST(name##_rd, From, To, Floor) \
    SPMD_CAST(name##_ru, From, To, Ceil)  \
    SPMD_CAST(name##_rz, From, To, Zero)
#define SPMD_ROUNDINGS_OR_NONE(name, From, To) SPMD_CAST(name, From, To, Even) SPMD_ROUNDINGS(name, From, To)

SPMD_CAST(asc_bfloat162float, bfloat16_t, float, Even)
SPMD_CAST(asc_half2float, half, float, Even)
SPMD_CAST(asc_int42half, int4b_t, half, Even)
SPMD_CAST(asc_int82half, int8_t, half, Even)
SPMD_CAST(asc_uint82half, uint8_t, half, Even)
SPMD_CAST(asc_int162float, int16_t, float, Even)
SPMD_CAST(asc_int322int16, int32_t, int16_t, Even)
SPMD_CAST(asc_int322int64, int32_t, int64_t, Even)
SPMD_CAST(asc_int642int32, int64_t, int32_t, Even)
SPMD_CAST(asc_float2half_ro, float, half, Odd)
SPMD_ROUNDINGS(asc_bfloat162int32, bfloat16_t, int32_t)
SPMD_ROUNDINGS(asc_float2bfloat16, float, bfloat16_t)
SPMD_ROUNDINGS(asc_float2float, float, float)
SPMD_ROUNDINGS(asc_float2int16, float, int16_t)
SPMD_ROUNDINGS(asc_float2int32, float, int32_t)
SPMD_ROUNDINGS(asc_float2int64, float, int64_t)
SPMD_ROUNDINGS(asc_half2int16, half, int16_t)
SPMD_ROUNDINGS(asc_half2int32, half, int32_t)
SPMD_ROUNDINGS(asc_int642float, int64_t, float)
SPMD_ROUNDINGS_OR_NONE(asc_float2half, float, half)
SPMD_ROUNDINGS_OR_NONE(asc_half2int4, half, int4b_t)
SPMD_ROUNDINGS_OR_NONE(asc_half2int8, half, int8_t)
SPMD_ROUNDINGS_OR_NONE(asc_half2uint8, half, uint8_t)
SPMD_ROUNDINGS_OR_NONE(asc_int162half, int16_t, half)
SPMD_ROUNDINGS_OR_NONE(asc_int322float, int32_t, float)

SPMD_C_CAST_CALL(asc_deq_int322half, dequantise<int32_t, false, false>)
SPMD_C_CAST_CALL(asc_deq_int162b8_l, dequantise<int16_t, false, false>)
SPMD_C_CAST_CALL(asc_deq_int162b8_h, dequantise<int16_t, false, true>)
SPMD_C_CAST_CALL(asc_vdeq_int162b8_l, dequantise<int16_t, true, false>)
SPMD_C_CAST_CALL(asc_vdeq_int162b8_h, dequantise<int16_t, true, true>)

#undef SPMD_ROUNDINGS_OR_NONE
#undef SPMD_ROUNDINGS
#undef SPMD_CAST
#undef SPMD_C_CAST_CALL

SPMD_CALL_ON(2201, asc_set_deq_scale, (half scale), AscendC::SetDeqScale(scale))
SPMD_CALL_ON(2201, asc_set_deq_scale, (float scale, int16_t offset, bool sign_mode),
             AscendC::SetDeqScale(scale, offset, sign_mode))
SPMD_CALL_ON(2201, asc_set_deq_scale, (uint64_t* tmp, float* scales, int16_t* offsets, bool* sign_modes),
             AscendC::SetDeqScale(spmd::c_api::ub(tmp), {scales, offsets, sign_modes}))

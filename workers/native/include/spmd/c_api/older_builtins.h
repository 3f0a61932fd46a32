// The compiler's own builtins, which came before the C API. Each does what its name there does.
//
// Programs call their own kernels `vadd` and the like, so each of these takes only its own number of arguments.
#pragma once
#include "spmd/c_api/copies.h"
#include "spmd/c_api/copy_modes.h"
#include "spmd/c_api/system.h"

#define SPMD_BUILTIN(older, count, newer)                                            \
    template <typename... Args, std::enable_if_t<sizeof...(Args) == count, int> = 0> \
    __aicore__ inline auto older(Args... arguments)                                  \
    {                                                                                \
        return newer(arguments...);                                                  \
    }

SPMD_BUILTIN(set_atomic_none, 0, asc_set_atomic_none)
SPMD_BUILTIN(get_ctrl, 0, asc_get_ctrl)
SPMD_BUILTIN(set_ctrl, 1, asc_set_ctrl)

#if __NPU_ARCH__ != 3510
#include "spmd/c_api/arithmetic.h"
#include "spmd/c_api/casts.h"
#include "spmd/c_api/comparisons.h"
#include "spmd/c_api/permutations.h"
#include "spmd/c_api/reductions.h"

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

namespace spmd::c_api {

// A fill has the strides of a source too, which mean nothing.
template <typename T>
inline void fill_by_repeats(T* dst, Element<T> value, int64_t repeat, int64_t block_stride, int64_t,
                            int64_t repeat_stride, int64_t)
{
    fill(dst, value, repeat, block_stride, repeat_stride);
}

template <typename T>
inline void sum_repeats(T* dst, T* src, int64_t repeat, int32_t dst_repeat_stride, int32_t src_block_stride,
                        int32_t src_repeat_stride, bool into_register = false)
{
    require_emulated("the mode", into_register, !into_register);
    asc_repeat_reduce_sum(dst, src, repeat, dst_repeat_stride, src_block_stride, src_repeat_stride);
}

template <ReduceType type, typename T>
inline void extreme_of_repeats(T* dst, T* src, int64_t repeat, int32_t dst_repeat_stride, int32_t src_block_stride,
                               int32_t src_repeat_stride, Order_t order)
{
    const Reduction form(repeat, dst_repeat_stride, src_block_stride, src_repeat_stride);
    tensor::reduce_repeats<type>(ub(dst), ub(src), form.selection, form.strides, ReduceOrder(order));
}

// The number after the addresses is a stream id, which programs leave at 0.
template <void (*copy)(void*, void*, uint16_t, uint16_t, uint16_t, uint16_t), typename... Numbers>
inline void copy_blocks(void* dst, const void* src, uint8_t, Numbers... numbers)
{
    copy(dst, const_cast<void*>(src), numbers...);
}

template <typename Word, typename... Numbers>
inline void load_padded(void* dst, const void* src, uint8_t, Numbers... numbers)
{
    asc_copy_gm2ub_align(static_cast<Word*>(dst), static_cast<Word*>(const_cast<void*>(src)), numbers...);
}

template <typename Word, typename... Numbers>
inline void store_padded(void* dst, const void* src, uint8_t, Numbers... numbers)
{
    asc_copy_ub2gm_align(static_cast<Word*>(dst), static_cast<Word*>(const_cast<void*>(src)), numbers...);
}

}  // namespace spmd::c_api

SPMD_BUILTIN(set_mask_count, 0, asc_set_mask_count)
SPMD_BUILTIN(set_mask_norm, 0, asc_set_mask_norm)
SPMD_BUILTIN(set_cmpmask, 1, asc_set_cmp_mask)
SPMD_BUILTIN(get_cmpmask, 1, asc_get_cmp_mask)
SPMD_BUILTIN(set_vector_mask, 2, asc_set_vector_mask)
SPMD_BUILTIN(vtranspose, 2, asc_transpose)
SPMD_BUILTIN(vbitsort, 4, asc_bitsort)
SPMD_BUILTIN(vbrcb, 5, asc_brcb)
SPMD_BUILTIN(vcgadd, 6, asc_datablock_reduce_sum)
SPMD_BUILTIN(vcgmax, 6, asc_datablock_reduce_max)
SPMD_BUILTIN(vcgmin, 6, asc_datablock_reduce_min)
SPMD_BUILTIN(vcpadd, 6, asc_pair_reduce_sum)
SPMD_BUILTIN(vabs, 7, asc_abs)
SPMD_BUILTIN(vexp, 7, asc_exp)
SPMD_BUILTIN(vln, 7, asc_log)
SPMD_BUILTIN(vsqrt, 7, asc_sqrt)
SPMD_BUILTIN(vrsqrt, 7, asc_rsqrt)
SPMD_BUILTIN(vrec, 7, asc_rcp)
SPMD_BUILTIN(vrelu, 7, asc_relu)
SPMD_BUILTIN(vnot, 7, asc_not)
SPMD_BUILTIN(vadds, 8, asc_add_scalar)
SPMD_BUILTIN(vmuls, 8, asc_mul_scalar)
SPMD_BUILTIN(vmaxs, 8, asc_max_scalar)
SPMD_BUILTIN(vmins, 8, asc_min_scalar)
SPMD_BUILTIN(vlrelu, 8, asc_leakyrelu)
SPMD_BUILTIN(vaxpy, 8, asc_axpy)
SPMD_BUILTIN(vadd, 10, asc_add)
SPMD_BUILTIN(vsub, 10, asc_sub)
SPMD_BUILTIN(vmul, 10, asc_mul)
SPMD_BUILTIN(vdiv, 10, asc_div)
SPMD_BUILTIN(vmax, 10, asc_max)
SPMD_BUILTIN(vmin, 10, asc_min)
SPMD_BUILTIN(vand, 10, asc_and)
SPMD_BUILTIN(vor, 10, asc_or)
SPMD_BUILTIN(vmla, 10, asc_fma)
SPMD_BUILTIN(vmadd, 10, asc_mul_add)
SPMD_BUILTIN(vmaddrelu, 10, asc_mul_add_relu)
SPMD_BUILTIN(vaddrelu, 10, asc_add_relu)
SPMD_BUILTIN(vsubrelu, 10, asc_sub_relu)
SPMD_BUILTIN(vsel, 10, asc_select)
SPMD_BUILTIN(vector_dup, 7, spmd::c_api::fill_by_repeats)
SPMD_BUILTIN(vcadd, 6, spmd::c_api::sum_repeats)
SPMD_BUILTIN(vcadd, 7, spmd::c_api::sum_repeats)
SPMD_BUILTIN(vcmax, 7, spmd::c_api::extreme_of_repeats<AscendC::ReduceType::MAX>)
SPMD_BUILTIN(vcmin, 7, spmd::c_api::extreme_of_repeats<AscendC::ReduceType::MIN>)
SPMD_BUILTIN(copy_gm_to_ubuf, 7, spmd::c_api::copy_blocks<asc_copy_gm2ub>)
SPMD_BUILTIN(copy_ubuf_to_gm, 7, spmd::c_api::copy_blocks<asc_copy_ub2gm>)
SPMD_BUILTIN(copy_ubuf_to_ubuf, 7, spmd::c_api::copy_blocks<asc_copy_ub2ub>)

#define SPMD_PADDED_COPIES(bits)                                                             \
    SPMD_BUILTIN(copy_gm_to_ubuf_align_b##bits, 9, spmd::c_api::load_padded<uint##bits##_t>) \
    SPMD_BUILTIN(copy_ubuf_to_gm_align_b##bits, 9, spmd::c_api::store_padded<uint##bits##_t>)
SPMD_PADDED_COPIES(8)
SPMD_PADDED_COPIES(16)
SPMD_PADDED_COPIES(32)
#undef SPMD_PADDED_COPIES

#define SPMD_BUILTIN_COMPARISONS(mode)         \
    SPMD_BUILTIN(vcmp_##mode, 9, asc_##mode)   \
    SPMD_BUILTIN(vcmpv_##mode, 10, asc_##mode) \
    SPMD_BUILTIN(vcmpvs_##mode, 8, asc_##mode##_scalar)
SPMD_BUILTIN_COMPARISONS(eq)
SPMD_BUILTIN_COMPARISONS(ne)
SPMD_BUILTIN_COMPARISONS(lt)
SPMD_BUILTIN_COMPARISONS(le)
SPMD_BUILTIN_COMPARISONS(gt)
SPMD_BUILTIN_COMPARISONS(ge)
#undef SPMD_BUILTIN_COMPARISONS

// A last letter gives the rounding: to even, away from zero, floor, ceiling, towards zero, or to odd.
#define SPMD_BUILTIN_ROUNDINGS(older, newer) \
    SPMD_BUILTIN(older##r, 7, newer##_rn)    \
    SPMD_BUILTIN(older##a, 7, newer##_rna)   \
    SPMD_BUILTIN(older##f, 7, newer##_rd)    \
    SPMD_BUILTIN(older##c, 7, newer##_ru)    \
    SPMD_BUILTIN(older##z, 7, newer##_rz)
SPMD_BUILTIN(vconv_bf162f32, 7, asc_bfloat162float)
SPMD_BUILTIN(vconv_f162f32, 7, asc_half2float)
SPMD_BUILTIN(vconv_s82f16, 7, asc_int82half)
SPMD_BUILTIN(vconv_u82f16, 7, asc_uint82half)
SPMD_BUILTIN(vconv_s162f32, 7, asc_int162float)
SPMD_BUILTIN(vconv_s322s16, 7, asc_int322int16)
SPMD_BUILTIN(vconv_s322s64, 7, asc_int322int64)
SPMD_BUILTIN(vconv_s642s32, 7, asc_int642int32)
SPMD_BUILTIN(vconv_f322f16, 7, asc_float2half)
SPMD_BUILTIN(vconv_f162s8, 7, asc_half2int8)
SPMD_BUILTIN(vconv_f162u8, 7, asc_half2uint8)
SPMD_BUILTIN(vconv_s162f16, 7, asc_int162half)
SPMD_BUILTIN(vconv_s322f32, 7, asc_int322float)
SPMD_BUILTIN(vconv_f322f16o, 7, asc_float2half_ro)
SPMD_BUILTIN_ROUNDINGS(vconv_bf162s32, asc_bfloat162int32)
SPMD_BUILTIN_ROUNDINGS(vconv_f322bf16, asc_float2bfloat16)
SPMD_BUILTIN_ROUNDINGS(vconv_f322f32, asc_float2float)
SPMD_BUILTIN_ROUNDINGS(vconv_f322s16, asc_float2int16)
SPMD_BUILTIN_ROUNDINGS(vconv_f322s32, asc_float2int32)
SPMD_BUILTIN_ROUNDINGS(vconv_f322s64, asc_float2int64)
SPMD_BUILTIN_ROUNDINGS(vconv_f162s16, asc_half2int16)
SPMD_BUILTIN_ROUNDINGS(vconv_f162s32, asc_half2int32)
SPMD_BUILTIN_ROUNDINGS(vconv_s642f32, asc_int642float)
SPMD_BUILTIN_ROUNDINGS(vconv_f322f16, asc_float2half)
SPMD_BUILTIN_ROUNDINGS(vconv_f162s8, asc_half2int8)
SPMD_BUILTIN_ROUNDINGS(vconv_f162u8, asc_half2uint8)
SPMD_BUILTIN_ROUNDINGS(vconv_s162f16, asc_int162half)
SPMD_BUILTIN_ROUNDINGS(vconv_s322f32, asc_int322float)
#undef SPMD_BUILTIN_ROUNDINGS
#endif

#undef SPMD_BUILTIN

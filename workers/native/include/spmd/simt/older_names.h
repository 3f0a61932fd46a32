// The spellings in AscendC::Simt, which came before the asc_ names and the C library's.
#pragma once
#include "spmd/language/vf_call.h"
#include "spmd/simt/atomics.h"
#include "spmd/simt/float_maths.h"
#include "spmd/simt/integer_maths.h"
#include "spmd/simt/warp.h"

#define LAUNCH_BOUND(threads) __launch_bounds__(threads)

namespace AscendC::Simt {

using Dim3 = dim3;

template <auto function, typename... Args>
__aicore__ inline void VF_CALL(Dim3 threads, Args&&... args)
{
    asc_vf_call<function>(threads, static_cast<Args&&>(args)...);
}

template <int32_t dimension = 0>
__simt_callee__ inline uint32_t GetThreadIdx()
{
    static_assert(dimension >= 0 && dimension <= 2, "the dimension must be 0, 1 or 2");
    return dimension == 0 ? spmd_threadIdx.x : dimension == 1 ? spmd_threadIdx.y : spmd_threadIdx.z;
}

template <int32_t dimension = 0>
__simt_callee__ inline uint32_t GetThreadNum()
{
    static_assert(dimension >= 0 && dimension <= 2, "the dimension must be 0, 1 or 2");
    return dimension == 0 ? spmd_blockDim.x : dimension == 1 ? spmd_blockDim.y : spmd_blockDim.z;
}

__simt_callee__ inline uint32_t GetBlockIdx() { return spmd_block_idx; }
__simt_callee__ inline uint32_t GetBlockNum() { return spmd_block_num; }
constexpr int32_t GetWarpSize() { return spmd::WARP_SIZE; }

template <typename T>
__simt_callee__ inline T MulHi(T x, T y)
{
    static_assert(std::is_integral_v<T> && sizeof(T) >= 4, "MulHi takes 32-bit and 64-bit integers");
    return std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>(x) * y >> 8 * sizeof(T);
}

// Division by a constant, from its magic number and shift (Granlund and Montgomery, 1994).
template <typename T>
__simt_callee__ inline T UintDiv(T dividend, T magic, T shift)
{
    static_assert(spmd::is_one_of<T, uint32_t, uint64_t>, "UintDiv takes uint32_t or uint64_t");
    return T(MulHi(dividend, magic) + dividend) >> shift;
}

#define SPMD_OLDER_NAME(older, newer)               \
    template <typename... Args>                     \
    __simt_callee__ inline auto older(Args... args) \
    {                                               \
        return newer(args...);                      \
    }
SPMD_OLDER_NAME(Brev, __brev)
SPMD_OLDER_NAME(BytePerm, __byte_perm)
SPMD_OLDER_NAME(Clz, __clz)
SPMD_OLDER_NAME(Ffs, __ffs)
SPMD_OLDER_NAME(Popc, __popc)
SPMD_OLDER_NAME(ThreadBarrier, asc_syncthreads)
SPMD_OLDER_NAME(ThreadFence, asc_threadfence)
SPMD_OLDER_NAME(WarpActiveMask, asc_activemask)
SPMD_OLDER_NAME(WarpAllSync, asc_all)
SPMD_OLDER_NAME(WarpAnySync, asc_any)
SPMD_OLDER_NAME(WarpBallotSync, asc_ballot)
#undef SPMD_OLDER_NAME

// Programs often give these their element type.
#define SPMD_OLDER_TYPED_NAME(older, newer, First)            \
    template <typename T, typename... Rest>                   \
    __simt_callee__ inline T older(First first, Rest... rest) \
    {                                                         \
        return newer(first, rest...);                         \
    }
SPMD_OLDER_TYPED_NAME(WarpShflSync, asc_shfl, T)
SPMD_OLDER_TYPED_NAME(WarpShflUpSync, asc_shfl_up, T)
SPMD_OLDER_TYPED_NAME(WarpShflDownSync, asc_shfl_down, T)
SPMD_OLDER_TYPED_NAME(WarpShflXorSync, asc_shfl_xor, T)
SPMD_OLDER_TYPED_NAME(WarpReduceAddSync, asc_reduce_add, T)
SPMD_OLDER_TYPED_NAME(WarpReduceMaxSync, asc_reduce_max, T)
SPMD_OLDER_TYPED_NAME(WarpReduceMinSync, asc_reduce_min, T)
SPMD_OLDER_TYPED_NAME(AtomicAdd, asc_atomic_add, T*)
SPMD_OLDER_TYPED_NAME(AtomicSub, asc_atomic_sub, T*)
SPMD_OLDER_TYPED_NAME(AtomicMax, asc_atomic_max, T*)
SPMD_OLDER_TYPED_NAME(AtomicMin, asc_atomic_min, T*)
SPMD_OLDER_TYPED_NAME(AtomicExch, asc_atomic_exch, T*)
SPMD_OLDER_TYPED_NAME(AtomicCas, asc_atomic_cas, T*)
SPMD_OLDER_TYPED_NAME(AtomicAnd, asc_atomic_and, T*)
SPMD_OLDER_TYPED_NAME(AtomicOr, asc_atomic_or, T*)
SPMD_OLDER_TYPED_NAME(AtomicXor, asc_atomic_xor, T*)
SPMD_OLDER_TYPED_NAME(AtomicInc, asc_atomic_inc, T*)
SPMD_OLDER_TYPED_NAME(AtomicDec, asc_atomic_dec, T*)
#undef SPMD_OLDER_TYPED_NAME

// On any of the three float types, by way of the float function.
#define SPMD_OLDER_MATHS(older, newer)                                                        \
    template <typename T, typename... Rest>                                                   \
    __simt_callee__ inline T older(T x, Rest... rest)                                         \
    {                                                                                         \
        static_assert(spmd::is_float<T>, "Simt::" #older " takes float, half or bfloat16_t"); \
        return spmd::narrow_result<T>(newer(float(x), float(rest)...));                       \
    }
SPMD_OLDER_MATHS(Floor, __builtin_floorf)
SPMD_OLDER_MATHS(Ceil, __builtin_ceilf)
SPMD_OLDER_MATHS(Rint, __builtin_rintf)
SPMD_OLDER_MATHS(Round, __builtin_roundf)
SPMD_OLDER_MATHS(Trunc, __builtin_truncf)
SPMD_OLDER_MATHS(Sqrt, spmd_simt_sqrtf)
SPMD_OLDER_MATHS(Rsqrt, spmd_simt_rsqrtf)
SPMD_OLDER_MATHS(Exp, spmd_simt_expf)
SPMD_OLDER_MATHS(Exp2, spmd_simt_exp2f)
SPMD_OLDER_MATHS(Expm1, spmd_simt_expm1f)
SPMD_OLDER_MATHS(Pow, spmd_simt_powf)
SPMD_OLDER_MATHS(Log, __builtin_logf)
SPMD_OLDER_MATHS(Log2, __builtin_log2f)
SPMD_OLDER_MATHS(Log10, __builtin_log10f)
SPMD_OLDER_MATHS(Log1p, __builtin_log1pf)
SPMD_OLDER_MATHS(Sin, __builtin_sinf)
SPMD_OLDER_MATHS(Cos, __builtin_cosf)
SPMD_OLDER_MATHS(Tan, __builtin_tanf)
SPMD_OLDER_MATHS(Tanh, __builtin_tanhf)
SPMD_OLDER_MATHS(Erf, __builtin_erff)
SPMD_OLDER_MATHS(Asin, __builtin_asinf)
SPMD_OLDER_MATHS(Acos, __builtin_acosf)
SPMD_OLDER_MATHS(Atan, __builtin_atanf)
SPMD_OLDER_MATHS(Atan2, __builtin_atan2f)
SPMD_OLDER_MATHS(Sinh, __builtin_sinhf)
SPMD_OLDER_MATHS(Cosh, __builtin_coshf)
SPMD_OLDER_MATHS(Asinh, __builtin_asinhf)
SPMD_OLDER_MATHS(Acosh, __builtin_acoshf)
SPMD_OLDER_MATHS(Atanh, __builtin_atanhf)
SPMD_OLDER_MATHS(Erfc, __builtin_erfcf)
SPMD_OLDER_MATHS(Cbrt, __builtin_cbrtf)
SPMD_OLDER_MATHS(Hypot, __builtin_hypotf)
SPMD_OLDER_MATHS(CopySign, __builtin_copysignf)
SPMD_OLDER_MATHS(Mod, __builtin_fmodf)
#undef SPMD_OLDER_MATHS

template <typename T>
__simt_callee__ inline T Fma(T x, T y, T z)
{
    static_assert(spmd::is_float<T>, "Simt::Fma takes float, half or bfloat16_t");
    if constexpr (std::is_same_v<T, float>) return __builtin_fmaf(x, y, z);
    return spmd::narrow_result<T>(spmd::exact_multiply_add(float(x), float(y), float(z)));
}

template <typename T>
__simt_callee__ inline T Abs(T x)
{
    if constexpr (spmd::is_float<T>) return T(__builtin_fabsf(x));
    return x < 0 ? spmd::rule::Sub::apply(T(0), x) : x;
}

template <typename T>
__simt_callee__ inline T Max(T x, T y)
{
    return x != x ? y : y != y ? x : spmd::rule::Max::apply(x, y);
}

template <typename T>
__simt_callee__ inline T Min(T x, T y)
{
    return x != x ? y : y != y ? x : spmd::rule::Min::apply(x, y);
}

template <typename T>
__simt_callee__ inline bool IsNan(T x)
{
    return __builtin_isnan(float(x));
}

template <typename T>
__simt_callee__ inline bool IsInf(T x)
{
    return __builtin_isinf(float(x));
}

template <typename T>
__simt_callee__ inline bool IsFinite(T x)
{
    return __builtin_isfinite(float(x));
}

}  // namespace AscendC::Simt

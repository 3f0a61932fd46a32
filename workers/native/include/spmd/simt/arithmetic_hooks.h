// Where a thread's arithmetic differs from the C library's and the host's. spmd_ascend/compiler/passes/arithmetic.py
// puts these in their place.
#pragma once
#include "spmd/elements/rounding.h"

namespace spmd {

// The square root of a sum of squares, in which an infinity wins over a NaN. The device scales by the largest value,
// so its division gives NaN if that is subnormal.
struct Norm {
    double sum = 0;
    bool has_infinity = false, has_normal = false;

    Norm& add(float value)
    {
        sum += double(value) * value;
        has_infinity |= __builtin_isinf(value);
        has_normal |= flushed(value) != 0;
        return *this;
    }

    double get() const
    {
        return has_infinity ? __builtin_inf() : has_normal || sum == 0 ? __builtin_sqrt(sum) : __builtin_nan("");
    }
};

// Reduced exactly, so that whole and half turns give exact zeros and ones.
inline double sin_pi(float x)
{
    if (__builtin_isinf(x * 3.14159265f)) return __builtin_nan("");
    const double whole = __builtin_rint(x), rest = x - whole;
    if (rest == 0) return __builtin_copysign(0.0, x);
    return __builtin_sin(rest * 3.141592653589793) * (__builtin_trunc(whole / 2) * 2 == whole ? 1 : -1);
}

inline double cos_pi(float x)
{
    if (__builtin_isinf(x * 3.14159265f)) return __builtin_nan("");
    const double turn = __builtin_fabs(x - 2 * __builtin_rint(x / 2.0));
    return __builtin_sin((0.5 - turn) * 3.141592653589793);
}

}  // namespace spmd

extern "C" {
float jnf(int, float) noexcept;
float ynf(int, float) noexcept;
}

#define SPMD_SIMT_HOOK(Result, name, parameters, value) \
    SPMD_HOOK Result spmd_simt_##name parameters noexcept { return value; }

SPMD_SIMT_HOOK(float, divisible_float, (float x), spmd::flushed(x))
SPMD_SIMT_HOOK(half, divisible_half, (half x), spmd::flushed(x))
SPMD_SIMT_HOOK(bfloat16_t, divisible_bfloat, (bfloat16_t x), spmd::flushed(x))
SPMD_SIMT_HOOK(half, result_half, (half x), spmd::narrow_result<half>(x))
SPMD_SIMT_HOOK(bfloat16_t, result_bfloat, (bfloat16_t x), spmd::narrow_result<bfloat16_t>(x))

SPMD_SIMT_HOOK(float, expf, (float x), spmd::flushed(__builtin_expf(x)))
SPMD_SIMT_HOOK(float, exp2f, (float x), spmd::flushed(__builtin_exp2f(x)))
SPMD_SIMT_HOOK(float, exp10f, (float x), spmd::flushed(__builtin_exp10f(x)))
SPMD_SIMT_HOOK(float, expm1f, (float x), __builtin_expm1f(spmd::flushed(x)))
SPMD_SIMT_HOOK(float, sqrtf, (float x), __builtin_sqrtf(spmd::flushed(x)))
SPMD_SIMT_HOOK(float, powf, (float x, float y), spmd::flushed(__builtin_powf(spmd::flushed(x), spmd::flushed(y))))
SPMD_SIMT_HOOK(float, hypotf, (float x, float y), spmd::Norm().add(x).add(y).get())
SPMD_SIMT_HOOK(float, atan2f, (float y, float x),
               x != 0 && y != 0 && spmd::flushed(x) == 0 && spmd::flushed(y) == 0 ? __builtin_nanf("")
               : x == 0 ? __builtin_atan2f(y, x)
                        : __builtin_atan2f(spmd::flushed(y), x))
SPMD_SIMT_HOOK(float, copysignf, (float x, float y), y >= 0 ? __builtin_fabsf(x) : -__builtin_fabsf(x))
SPMD_SIMT_HOOK(float, fmaxf, (float x, float y), __builtin_elementwise_maximumnum(x, y))
SPMD_SIMT_HOOK(float, fminf, (float x, float y), __builtin_elementwise_minimumnum(x, y))
SPMD_SIMT_HOOK(float, jnf, (int n, float x), n < 0 ? __builtin_nanf("") : jnf(n, x))
SPMD_SIMT_HOOK(float, ynf, (int n, float x), n < 0 ? __builtin_nanf("") : ynf(n, x))
SPMD_SIMT_HOOK(long, lrintf, (float x), (spmd::convert<long, spmd::Round::Even>(x, true)))
SPMD_SIMT_HOOK(long, lroundf, (float x), (spmd::convert<long, spmd::Round::Away>(x, true)))

// Newer C libraries declare these four too.
SPMD_SIMT_HOOK(float, rsqrtf, (float x), 1 / __builtin_sqrt(spmd::flushed(x)))
SPMD_SIMT_HOOK(float, sinpif, (float x), spmd::sin_pi(x))
SPMD_SIMT_HOOK(float, cospif, (float x), spmd::cos_pi(x))
SPMD_SIMT_HOOK(float, tanpif, (float x), spmd::sin_pi(x) / spmd::cos_pi(x))
#undef SPMD_SIMT_HOOK

// The float functions that the C library lacks. They are templates so that a host function of the same name can be
// declared beside them.
#pragma once
#include "spmd/elements/special_functions.h"
#include "spmd/simt/arithmetic_hooks.h"

#define SPMD_FLOAT_FUNCTION(name, parameters, value) \
    template <typename = void>                       \
    __simt_callee__ inline float name parameters     \
    {                                                \
        return value;                                \
    }

SPMD_FLOAT_FUNCTION(fdividef, (float x, float y), spmd::flushed(spmd::flushed(x) / spmd::flushed(y)))
SPMD_FLOAT_FUNCTION(__fdividef, (float x, float y), fdividef(x, y))
SPMD_FLOAT_FUNCTION(__saturatef, (float x), x >= 1 ? 1 : x > 0 ? x : 0)
SPMD_FLOAT_FUNCTION(rsqrtf, (float x), spmd_simt_rsqrtf(x))
SPMD_FLOAT_FUNCTION(rcbrtf, (float x), 1 / __builtin_cbrt(x))
SPMD_FLOAT_FUNCTION(sinpif, (float x), spmd_simt_sinpif(x))
SPMD_FLOAT_FUNCTION(cospif, (float x), spmd_simt_cospif(x))
SPMD_FLOAT_FUNCTION(tanpif, (float x), spmd_simt_tanpif(x))
SPMD_FLOAT_FUNCTION(erfinvf, (float x), spmd::inverse_erf(x))
SPMD_FLOAT_FUNCTION(erfcinvf, (float x), spmd::inverse_erfc(x))
SPMD_FLOAT_FUNCTION(erfcxf, (float x), spmd::scaled_erfc(x))
SPMD_FLOAT_FUNCTION(normcdff, (float x), __builtin_erfc(-x / spmd::ROOT_OF_TWO) / 2)
SPMD_FLOAT_FUNCTION(normcdfinvf, (float x), 0 - spmd::ROOT_OF_TWO * spmd::inverse_erfc(2.0 * x))
SPMD_FLOAT_FUNCTION(cyl_bessel_i0f, (float x), spmd::modified_bessel(0, x))
SPMD_FLOAT_FUNCTION(cyl_bessel_i1f, (float x), spmd::modified_bessel(1, x))
SPMD_FLOAT_FUNCTION(rhypotf, (float x, float y), 1 / spmd::Norm().add(x).add(y).get())
SPMD_FLOAT_FUNCTION(norm3df, (float a, float b, float c), spmd::Norm().add(a).add(b).add(c).get())
SPMD_FLOAT_FUNCTION(rnorm3df, (float a, float b, float c), 1 / spmd::Norm().add(a).add(b).add(c).get())
SPMD_FLOAT_FUNCTION(norm4df, (float a, float b, float c, float d), spmd::Norm().add(a).add(b).add(c).add(d).get())
SPMD_FLOAT_FUNCTION(rnorm4df, (float a, float b, float c, float d), 1 / spmd::Norm().add(a).add(b).add(c).add(d).get())
#undef SPMD_FLOAT_FUNCTION

namespace spmd {
SPMD_INSTRUMENTED inline double norm_of(int count, const float* values)
{
    if (count < 1) return __builtin_fabs(values[0]);
    Norm norm;
    for (int i = 0; i < count; ++i) norm.add(values[i]);
    return norm.get();
}
}  // namespace spmd

template <typename = void>
__simt_callee__ SPMD_INSTRUMENTED inline float normf(int count, const float* values)
{
    return spmd::norm_of(count, values);
}

template <typename = void>
__simt_callee__ SPMD_INSTRUMENTED inline float rnormf(int count, const float* values)
{
    return 1 / spmd::norm_of(count, values);
}

template <typename = void>
__simt_callee__ SPMD_INSTRUMENTED inline void sincospif(float x, float* sine, float* cosine)
{
    *sine = sinpif(x);
    *cosine = cospif(x);
}

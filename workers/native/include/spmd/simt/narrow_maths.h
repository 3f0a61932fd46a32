// Arithmetic, comparisons and maths on half, bfloat16_t and their pairs. Each result is rounded once.
//
// Which results the control register saturates follows the manual's page for each function: most of half's, and those
// of bfloat16_t that the device computes as a float.
#pragma once
#include "spmd/elements/common_rules.h"
#include "spmd/elements/rounding.h"

namespace spmd {

template <typename T, typename Wide>
inline T arithmetic_result(Wide value)
{
    return convert<T>(value, std::is_same_v<T, half> && control::floats_saturate());
}

template <typename T>
inline T fused(T x, T y, T z)
{
    return arithmetic_result<T>(exact_multiply_add(float(x), float(y), float(z)));
}

inline bool unordered(float x, float y) { return x != x || y != y; }

}  // namespace spmd

// In all of these macros T is the element type, and an expression is in terms of the parameters x and y.
#define SPMD_UNARY(T, name, pair_name, value)            \
    __simt_callee__ inline T name(T x) { return value; } \
    __simt_callee__ inline spmd::Pair<T> pair_name(spmd::Pair<T> x) { return {name(x.x), name(x.y)}; }

#define SPMD_BINARY(T, name, pair_name, value)                                       \
    __simt_callee__ inline T name(T x, T y) { return value; }                        \
    __simt_callee__ inline spmd::Pair<T> pair_name(spmd::Pair<T> x, spmd::Pair<T> y) \
    {                                                                                \
        return {name(x.x, y.x), name(x.y, y.y)};                                     \
    }

#define SPMD_MATHS(T, name, Wide, value) SPMD_UNARY(T, h##name, h2##name, spmd::narrow_result<T>(Wide(value)))

// `in_pair` is the same comparison of each element of a pair.
#define SPMD_COMPARISON(T, name, value, in_pair)                                                                      \
    __simt_callee__ inline bool __h##name(T x, T y) { return value; }                                                 \
    __simt_callee__ inline unsigned __h##name##x2_mask(spmd::Pair<T> a, spmd::Pair<T> b)                              \
    {                                                                                                                 \
        const auto holds = [](T x, T y) { return in_pair; };                                                          \
        return (holds(a.x, b.x) ? 0xFFFFu : 0) | (holds(a.y, b.y) ? 0xFFFF0000 : 0);                                  \
    }                                                                                                                 \
    __simt_callee__ inline bool __hb##name##x2(spmd::Pair<T> a, spmd::Pair<T> b)                                      \
    {                                                                                                                 \
        return __h##name##x2_mask(a, b) == 0xFFFFFFFF;                                                                \
    }                                                                                                                 \
    __simt_callee__ inline spmd::Pair<T> __h##name##x2(spmd::Pair<T> a, spmd::Pair<T> b)                              \
    {                                                                                                                 \
        return spmd::bits_as<spmd::Pair<T>>(__h##name##x2_mask(a, b) & spmd::bits_as<unsigned>(spmd::Pair<T>{1, 1})); \
    }

#define SPMD_RELATION(T, name, relation)                 \
    SPMD_COMPARISON(T, name, x relation y, x relation y) \
    SPMD_COMPARISON(T, name##u, x relation y || spmd::unordered(x, y), __h##name##u(x, y))

#define SPMD_NARROW_FUNCTIONS(T)                                                                                     \
    SPMD_MATHS(T, ceil, float, __builtin_ceilf(x))                                                                   \
    SPMD_MATHS(T, floor, float, __builtin_floorf(x))                                                                 \
    SPMD_MATHS(T, rint, float, __builtin_rintf(x))                                                                   \
    SPMD_MATHS(T, trunc, float, __builtin_truncf(x))                                                                 \
    SPMD_MATHS(T, rcp, float, 1 / float(x))                                                                          \
    SPMD_MATHS(T, sqrt, float, __builtin_sqrtf(x))                                                                   \
    SPMD_MATHS(T, rsqrt, double, 1 / __builtin_sqrt(float(x)))                                                       \
    SPMD_MATHS(T, cos, double, __builtin_cos(float(x)))                                                              \
    SPMD_MATHS(T, sin, double, __builtin_sin(float(x)))                                                              \
    SPMD_MATHS(T, tanh, double, __builtin_tanh(float(x)))                                                            \
    SPMD_MATHS(T, exp, double, __builtin_exp(float(x)))                                                              \
    SPMD_MATHS(T, exp2, double, __builtin_exp2(float(x)))                                                            \
    SPMD_MATHS(T, exp10, double, __builtin_exp10(float(x)))                                                          \
    SPMD_MATHS(T, log, double, __builtin_log(float(x)))                                                              \
    SPMD_MATHS(T, log2, double, __builtin_log2(float(x)))                                                            \
    SPMD_MATHS(T, log10, double, __builtin_log10(float(x)))                                                          \
    SPMD_UNARY(T, __hneg, __hnegx2, spmd::arithmetic_result<T>(-float(x)))                                           \
    SPMD_BINARY(T, __hadd, __haddx2, spmd::arithmetic_result<T>(float(x) + float(y)))                                \
    SPMD_BINARY(T, __hsub, __hsubx2, spmd::arithmetic_result<T>(float(x) - float(y)))                                \
    SPMD_BINARY(T, __hmul, __hmulx2, spmd::arithmetic_result<T>(float(x) * float(y)))                                \
    SPMD_BINARY(T, __hdiv, __hdivx2, spmd::narrow_result<T>(float(spmd::flushed(x)) / float(spmd::flushed(y))))      \
    SPMD_BINARY(T, __hmax_nan, __hmaxx2_nan, spmd::rule::Max::apply(x, y))                                           \
    SPMD_BINARY(T, __hmin_nan, __hminx2_nan, spmd::rule::Min::apply(x, y))                                           \
    SPMD_RELATION(T, eq, ==)                                                                                         \
    SPMD_RELATION(T, lt, <)                                                                                          \
    SPMD_RELATION(T, le, <=)                                                                                         \
    SPMD_RELATION(T, gt, >)                                                                                          \
    SPMD_RELATION(T, ge, >=)                                                                                         \
    SPMD_COMPARISON(T, neu, x != y, x != y)                                                                          \
    __simt_callee__ inline bool __hisnan(T x) { return x != x; }                                                     \
    __simt_callee__ inline bool __hisinf(T x) { return __builtin_isinf(float(x)); }                                  \
    __simt_callee__ inline spmd::Pair<T> __isnanx2(spmd::Pair<T> x) { return __hneux2(x, x); }                       \
    __simt_callee__ inline T __habs(T x) { return spmd::bits_as<T>(spmd::bits_as<uint16_t>(x) & 0x7FFF); }           \
    __simt_callee__ inline T __hmax(T x, T y) { return x != x ? y : y != y ? x : __hmax_nan(x, y); }                 \
    __simt_callee__ inline T __hmin(T x, T y) { return x != x ? y : y != y ? x : __hmin_nan(x, y); }                 \
    __simt_callee__ inline T __hfma(T x, T y, T z) { return spmd::fused(x, y, z); }                                  \
    __simt_callee__ inline T __hfma_relu(T x, T y, T z) { return __hmax_nan(__hfma(x, y, z), T(0)); }                \
    __simt_callee__ inline spmd::Pair<T> __habsx2(spmd::Pair<T> x)                                                   \
    {                                                                                                                \
        return {spmd::arithmetic_result<T>(__habs(x.x)), spmd::arithmetic_result<T>(__habs(x.y))};                   \
    }                                                                                                                \
    __simt_callee__ inline spmd::Pair<T> __hmaxx2(spmd::Pair<T> x, spmd::Pair<T> y)                                  \
    {                                                                                                                \
        return {spmd::arithmetic_result<T>(__hmax_nan(x.x, y.x)), spmd::arithmetic_result<T>(__hmax_nan(x.y, y.y))}; \
    }                                                                                                                \
    __simt_callee__ inline spmd::Pair<T> __hminx2(spmd::Pair<T> x, spmd::Pair<T> y)                                  \
    {                                                                                                                \
        return {spmd::arithmetic_result<T>(__hmin_nan(x.x, y.x)), spmd::arithmetic_result<T>(__hmin_nan(x.y, y.y))}; \
    }                                                                                                                \
    __simt_callee__ inline spmd::Pair<T> __hfmax2(spmd::Pair<T> x, spmd::Pair<T> y, spmd::Pair<T> z)                 \
    {                                                                                                                \
        return {__hfma(x.x, y.x, z.x), __hfma(x.y, y.y, z.y)};                                                       \
    }                                                                                                                \
    __simt_callee__ inline spmd::Pair<T> __hfmax2_relu(spmd::Pair<T> x, spmd::Pair<T> y, spmd::Pair<T> z)            \
    {                                                                                                                \
        return {__hfma_relu(x.x, y.x, z.x), __hfma_relu(x.y, y.y, z.y)};                                             \
    }                                                                                                                \
    __simt_callee__ inline spmd::Pair<T> __hcmadd(spmd::Pair<T> x, spmd::Pair<T> y, spmd::Pair<T> z)                 \
    {                                                                                                                \
        return {__hfma(-x.y, y.y, __hfma(x.x, y.x, z.x)), __hfma(x.y, y.x, __hfma(x.x, y.y, z.y))};                  \
    }

SPMD_NARROW_FUNCTIONS(half)
SPMD_NARROW_FUNCTIONS(bfloat16_t)

// By the manual, only a single half is unequal to a NaN.
SPMD_COMPARISON(half, ne, x != y, x<y || x> y)
SPMD_COMPARISON(bfloat16_t, ne, x<y || x> y, __hne(x, y))

#undef SPMD_NARROW_FUNCTIONS
#undef SPMD_RELATION
#undef SPMD_COMPARISON
#undef SPMD_MATHS
#undef SPMD_BINARY
#undef SPMD_UNARY

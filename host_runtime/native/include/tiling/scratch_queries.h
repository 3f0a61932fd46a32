// The host's queries for the size of a high-level call's temporary buffer.
#pragma once
#include "tiling/platform/platform_ascendc.h"
#include "tiling/reduce_patterns.h"
#include "tiling/scratch_sizes.h"
#include "tiling/shapes.h"
#include "tiling/sine_configs.h"

namespace spmd::scratch {

inline void query_elements(const ge::Shape& shape, uint32_t element, uint32_t& most, uint32_t& least)
{
    const int64_t count = shape.GetShapeSize();
    most = for_elements(count > 0 ? uint64_t(count) * element : 0);
    least = ONE_REPEAT;
}

// The most that query_elements gives, as a multiple of the input's size and some bytes more.
inline void query_factor(uint32_t& multiple, uint32_t& more)
{
    multiple = 1;
    more = 0;
}

}  // namespace spmd::scratch

namespace AscendC {

#define SPMD_SIZES(Name, ...)                                                                           \
    inline void Get##Name##MaxMinTmpSize(__VA_ARGS__ const TensorShape& shape, uint32_t typeSize, bool, \
                                         uint32_t& maxValue, uint32_t& minValue)                        \
    {                                                                                                   \
        spmd::scratch::query_elements(shape, typeSize, maxValue, minValue);                             \
    }
#define SPMD_FACTOR(Name, ...)                                                                                       \
    inline void Get##Name##TmpBufferFactorSize(__VA_ARGS__ uint32_t, uint32_t& maxLiveNodeCount, uint32_t& extraBuf) \
    {                                                                                                                \
        spmd::scratch::query_factor(maxLiveNodeCount, extraBuf);                                                     \
    }
#define SPMD_PLAIN(Name) SPMD_SIZES(Name, ) SPMD_FACTOR(Name, )
#define SPMD_AFTER(Name, First) SPMD_SIZES(Name, const First&, ) SPMD_FACTOR(Name, const First&, )
#define SPMD_BY_CHIP(Name) SPMD_AFTER(Name, platform_ascendc::PlatformAscendC)

// For the calls that have no temporary buffer, and that the manual gives the same two queries.
#define SPMD_NO_SIZES(Name, ...)                                                                             \
    inline void Name(__VA_ARGS__ const TensorShape&, uint32_t, bool, uint32_t& maxValue, uint32_t& minValue) \
    {                                                                                                        \
        maxValue = minValue = 0;                                                                             \
    }
#define SPMD_NONE(Name, ...)                                                                                         \
    SPMD_NO_SIZES(Get##Name##MaxMinTmpSize, __VA_ARGS__)                                                             \
    inline void Get##Name##TmpBufferFactorSize(__VA_ARGS__ uint32_t, uint32_t& maxLiveNodeCount, uint32_t& extraBuf) \
    {                                                                                                                \
        maxLiveNodeCount = extraBuf = 0;                                                                             \
    }
#define SPMD_NONE_BY_CHIP(Name) SPMD_NONE(Name, const platform_ascendc::PlatformAscendC&, )

#define SPMD_REDUCTION(Name)                                                                                  \
    inline void GetReduce##Name##MaxMinTmpSize(const TensorShape&, TensorDataType, ReducePattern, bool, bool, \
                                               uint32_t& maxValue, uint32_t& minValue)                        \
    {                                                                                                         \
        maxValue = minValue = spmd::scratch::ONE_BLOCK;                                                       \
    }

// clang-format off
SPMD_PLAIN(Acos) SPMD_PLAIN(Acosh) SPMD_PLAIN(Asin) SPMD_PLAIN(Asinh) SPMD_PLAIN(Atan) SPMD_PLAIN(Atanh)
SPMD_PLAIN(Axpy) SPMD_PLAIN(Ceil) SPMD_PLAIN(Clamp) SPMD_PLAIN(Cos) SPMD_PLAIN(Cosh) SPMD_PLAIN(Digamma)
SPMD_PLAIN(Erf) SPMD_PLAIN(Erfc) SPMD_PLAIN(Floor) SPMD_PLAIN(Fmod) SPMD_PLAIN(Frac) SPMD_PLAIN(GeGLU)
SPMD_PLAIN(Hypot) SPMD_PLAIN(Lgamma) SPMD_PLAIN(Log2) SPMD_PLAIN(Sign) SPMD_PLAIN(Sin) SPMD_PLAIN(Sinh)
SPMD_PLAIN(Tan) SPMD_PLAIN(Tanh) SPMD_PLAIN(Trunc) SPMD_PLAIN(Xor)
SPMD_AFTER(Cos, CosConfig) SPMD_AFTER(Sin, SinConfig)
SPMD_BY_CHIP(Fma) SPMD_BY_CHIP(IsInf) SPMD_BY_CHIP(IsNan) SPMD_BY_CHIP(Rint) SPMD_BY_CHIP(Round) SPMD_BY_CHIP(SinCos)
SPMD_SIZES(ReGlu, ) SPMD_SIZES(Sigmoid, ) SPMD_FACTOR(Exp, ) SPMD_FACTOR(SwiGLU, )

SPMD_NONE(Log, ) SPMD_NONE(Log10, ) SPMD_NO_SIZES(GetSiluTmpSize, ) SPMD_NO_SIZES(GetSwishTmpSize, )
SPMD_NONE_BY_CHIP(BitwiseAnd) SPMD_NONE_BY_CHIP(BitwiseNot) SPMD_NONE_BY_CHIP(BitwiseOr) SPMD_NONE_BY_CHIP(BitwiseXor)
SPMD_NONE_BY_CHIP(LogicalAnd) SPMD_NONE_BY_CHIP(LogicalAnds) SPMD_NONE_BY_CHIP(LogicalNot) SPMD_NONE_BY_CHIP(LogicalOr)
SPMD_NONE_BY_CHIP(LogicalOrs) SPMD_NONE_BY_CHIP(LogicalXor) SPMD_NONE_BY_CHIP(Where)

SPMD_REDUCTION(All) SPMD_REDUCTION(Any) SPMD_REDUCTION(Max) SPMD_REDUCTION(Mean) SPMD_REDUCTION(Min)
SPMD_REDUCTION(Prod) SPMD_REDUCTION(Sum)

#undef SPMD_SIZES
#undef SPMD_FACTOR
#undef SPMD_PLAIN
#undef SPMD_AFTER
#undef SPMD_BY_CHIP
#undef SPMD_NO_SIZES
#undef SPMD_NONE
#undef SPMD_NONE_BY_CHIP
#undef SPMD_REDUCTION

inline void GetArangeMaxMinTmpSize(uint32_t& maxValue, uint32_t& minValue) { maxValue = minValue = 0; }
// clang-format on

inline void GetArithProgressionMaxMinTmpSize(uint32_t& maxValue, uint32_t& minValue) { maxValue = minValue = 0; }

inline bool GetExpMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool, uint32_t& maxValue,
                                uint32_t& minValue)
{
    spmd::scratch::query_elements(shape, typeSize, maxValue, minValue);
    return shape.GetShapeSize() > 0 && (typeSize == 2 || typeSize == 4);
}

// If one operand is a scalar, it is the one with the smaller shape.
inline void GetPowerMaxMinTmpSize(const TensorShape& base, const TensorShape& exponent, bool, uint32_t typeSize, bool,
                                  uint32_t& maxValue, uint32_t& minValue)
{
    spmd::scratch::query_elements(base.GetShapeSize() > exponent.GetShapeSize() ? base : exponent, typeSize, maxValue,
                                  minValue);
}

inline void GetPowerTmpBufferFactorSize(bool, bool, bool, uint32_t, uint32_t& maxLiveNodeCount, uint32_t& extraBuf)
{
    spmd::scratch::query_factor(maxLiveNodeCount, extraBuf);
}

inline void GetSwiGLUMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue,
                                   bool)
{
    spmd::scratch::query_elements(shape, typeSize, maxValue, minValue);
}

inline void GetGeluMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue)
{
    spmd::scratch::query_elements(shape, typeSize, maxValue, minValue);
}

inline uint32_t GetGeluMaxTmpSize(const TensorShape& shape, uint32_t typeSize)
{
    uint32_t most, least;
    GetGeluMaxMinTmpSize(shape, typeSize, most, least);
    return most;
}

inline uint32_t GetGeluMinTmpSize(const TensorShape&, uint32_t) { return spmd::scratch::ONE_REPEAT; }

inline void GetCumSumMaxMinTmpSize(const TensorShape&, uint32_t, bool, bool, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
}

inline void GetSumMaxMinTmpSize(uint32_t, uint32_t, bool, uint32_t& maxSize, uint32_t& minSize)
{
    maxSize = minSize = spmd::scratch::ONE_BLOCK;
}

inline void GetMeanMaxMinTmpSize(uint32_t, uint32_t, uint32_t, bool, uint32_t& maxSize, uint32_t& minSize)
{
    maxSize = minSize = spmd::scratch::ONE_BLOCK;
}

// More than Mean needs: programs divide by this factor, and the manual does not warn that it may be 0.
inline void GetMeanTmpBufferFactorSize(uint32_t, uint32_t& maxLiveNodeCount, uint32_t& extraBuffer)
{
    spmd::scratch::query_factor(maxLiveNodeCount, extraBuffer);
}

inline void GetReduceXorSumMaxMinTmpSize(const TensorShape&, uint32_t, bool, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
}

inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape&, const TensorShape&,
                                      uint32_t, bool, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_BLOCK;
}

}  // namespace AscendC

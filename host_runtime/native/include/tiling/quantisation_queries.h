// The host's size queries for the quantisation calls.
#pragma once
#include "tiling/scratch_queries.h"

namespace AscendC {

// The sizes are for intermediate values: of half to quantise, and of float to dequantise.
#define SPMD_SIZES(Name, element)                                                                   \
    inline void Get##Name##MaxMinTmpSize(const TensorShape& srcShape, uint32_t, uint32_t& maxValue, \
                                         uint32_t& minValue)                                        \
    {                                                                                               \
        spmd::scratch::query_elements(srcShape, element, maxValue, minValue);                       \
    }
SPMD_SIZES(AscendQuant, 2)
SPMD_SIZES(Quantize, 2)
SPMD_SIZES(AscendDequant, 4)
SPMD_SIZES(Dequantize, 4)
#undef SPMD_SIZES

#define SPMD_FACTOR(Name, ...)                                                                             \
    inline void Get##Name##TmpBufferFactorSize(__VA_ARGS__ uint32_t& maxLiveNodeCount, uint32_t& extraBuf) \
    {                                                                                                      \
        spmd::scratch::query_factor(maxLiveNodeCount, extraBuf);                                           \
    }
SPMD_FACTOR(AscendQuant, )
SPMD_FACTOR(Quantize, )
SPMD_FACTOR(AscendDequant, const TensorShape&, )
SPMD_FACTOR(Dequantize, const TensorShape&, )
SPMD_FACTOR(AscendAntiQuant, const TensorShape&, const TensorShape&, bool, TensorDataType, TensorDataType, )
SPMD_FACTOR(AntiQuantize, const TensorShape&, const TensorShape&, TensorDataType, TensorDataType, )
#undef SPMD_FACTOR

inline uint32_t GetAscendAntiQuantMaxTmpSize(const TensorShape&, const TensorShape&, bool, TensorDataType,
                                             TensorDataType)
{
    return spmd::scratch::ONE_REPEAT;
}

inline uint32_t GetAscendAntiQuantMinTmpSize(const TensorShape&, const TensorShape&, bool, TensorDataType,
                                             TensorDataType)
{
    return spmd::scratch::ONE_REPEAT;
}

inline void GetAscendAntiQuantMaxMinTmpSize(const TensorShape&, const TensorShape&, bool, TensorDataType,
                                            TensorDataType, uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_REPEAT;
}

inline void GetAntiQuantizeMaxMinTmpSize(const TensorShape&, const TensorShape&, bool, TensorDataType, TensorDataType,
                                         uint32_t& maxValue, uint32_t& minValue)
{
    maxValue = minValue = spmd::scratch::ONE_REPEAT;
}

}  // namespace AscendC

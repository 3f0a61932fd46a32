// The shape that a tensor can be given.
#pragma once
#include "spmd/instructions/instruction.h"
#include "tiling/data_formats.h"

namespace AscendC {

constexpr int32_t K_MAX_DIM = 8;

struct ShapeInfo {
    ShapeInfo() = default;
    __aicore__ ShapeInfo(uint8_t dimensions, const uint32_t sizes[], uint8_t original_dimensions,
                         const uint32_t original_sizes[], DataFormat format)
        : shapeDim(dimensions), originalShapeDim(original_dimensions), dataFormat(format)
    {
        spmd::require_range("dimensions", dimensions, 0, K_MAX_DIM);
        spmd::require_range("dimensions", original_dimensions, 0, K_MAX_DIM);
        for (uint32_t i = 0; i < dimensions; ++i) shape[i] = sizes[i];
        for (uint32_t i = 0; i < original_dimensions; ++i) originalShape[i] = original_sizes[i];
    }
    __aicore__ ShapeInfo(uint8_t dimensions, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(dimensions, sizes, dimensions, sizes, format)
    {
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};

__aicore__ inline int GetShapeSize(const ShapeInfo& info)
{
    uint32_t size = 1;
    for (uint32_t i = 0; i < info.shapeDim && i < K_MAX_DIM; ++i) size *= info.shape[i];
    return size;
}

}  // namespace AscendC

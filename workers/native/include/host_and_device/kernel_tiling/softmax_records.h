// The tiling records of the SoftMax group.
#pragma once
#include "kernel_tiling/records.h"

// clang-format off
#define SPMD_SOFTMAX_TILING_FIELDS(X) \
    X(uint32_t, srcM) X(uint32_t, srcK) X(uint32_t, srcSize) X(uint32_t, outMaxM) \
    X(uint32_t, outMaxK) X(uint32_t, outMaxSize) X(uint32_t, splitM) X(uint32_t, splitK) \
    X(uint32_t, splitSize) X(uint32_t, reduceM) X(uint32_t, reduceK) X(uint32_t, reduceSize) \
    X(uint32_t, rangeM) X(uint32_t, tailM) X(uint32_t, tailSplitSize) X(uint32_t, tailReduceSize)
// clang-format on

SPMD_TILING_RECORD(SoftMaxTiling, SPMD_SOFTMAX_TILING_FIELDS)
SPMD_TILING_RECORD(LogSoftMaxTiling, SPMD_SOFTMAX_TILING_FIELDS)

// The tiling records of Pad, UnPad and Transpose. The manual does not show their fields.
#pragma once
#include "kernel_tiling/records.h"

// clang-format off
#define SPMD_PAD_TILING_FIELDS(X) X(uint32_t, srcHeight) X(uint32_t, srcWidth) X(uint32_t, srcOriWidth)
#define SPMD_UNPAD_TILING_FIELDS(X) X(uint32_t, srcHeight) X(uint32_t, srcWidth)

// Kernels that fill this in for a matrix put its height in param1 and its width in param2. So a shape of two
// dimensions is there, and one of three or four starts at param0.
#define SPMD_TRANSPOSE_TILING_FIELDS(X) \
    X(uint32_t, param0) X(uint32_t, param1) X(uint32_t, param2) X(uint32_t, param3) X(uint32_t, param4) \
    X(uint32_t, param5) X(uint32_t, param6) X(uint32_t, param7) X(uint32_t, param8) X(uint32_t, param9) \
    X(uint32_t, param10) X(uint32_t, param11) X(uint32_t, param12) X(uint32_t, param13) X(uint32_t, param14) \
    X(uint32_t, param15) X(uint32_t, param16) X(uint32_t, param17)
// clang-format on

SPMD_TILING_RECORD(PadTiling, SPMD_PAD_TILING_FIELDS)
SPMD_TILING_RECORD(UnPadTiling, SPMD_UNPAD_TILING_FIELDS)
SPMD_TILING_RECORD(ConfusionTransposeTiling, SPMD_TRANSPOSE_TILING_FIELDS)

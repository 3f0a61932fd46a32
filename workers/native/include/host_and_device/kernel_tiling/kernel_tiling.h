// The tiling structs that host code fills in and kernels hand to the high-level API.
#pragma once
#include <stdint.h>

// In the manual's order: programs initialise them by position.
// clang-format off
#define SPMD_SOFTMAX_TILING_FIELDS(X)                                                           \
    X(srcM) X(srcK) X(srcSize) X(outMaxM) X(outMaxK) X(outMaxSize) X(splitM) X(splitK) X(splitSize) \
    X(reduceM) X(reduceK) X(reduceSize) X(rangeM) X(tailM) X(tailSplitSize) X(tailReduceSize)
// clang-format on

namespace AscendC {
namespace tiling {

#define SPMD_FIELD(name) uint32_t name = 0;
struct SoftMaxTiling {
    SPMD_SOFTMAX_TILING_FIELDS(SPMD_FIELD)
};

struct LogSoftMaxTiling {
    SPMD_SOFTMAX_TILING_FIELDS(SPMD_FIELD)
};
#undef SPMD_FIELD

}  // namespace tiling

using tiling::LogSoftMaxTiling;
using tiling::SoftMaxTiling;

}  // namespace AscendC

using AscendC::tiling::LogSoftMaxTiling;
using AscendC::tiling::SoftMaxTiling;

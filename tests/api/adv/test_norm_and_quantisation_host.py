"""The host's size queries and tiling functions for normalisation and quantisation, in a whole program."""

import pytest
from claims import in_program
from device import matches
from high_level import run_with_queries

pytestmark = pytest.mark.full

# What each call leaves in x and y. `shape` is [2, 12, 128], and `original` is the same with an H of 100.
ROWS, HALVES, FLOATS, FACTOR = (24 * 128 * 4, 128 * 4), (24 * 128 * 2, 256), (24 * 128 * 4, 256), (1, 0)
TYPES = "TensorDataType::DT_INT8, TensorDataType::DT_BF16"
QUERIES = {
    "GetRmsNormMaxMinTmpSize(shape, 2, x, y)": ROWS,
    "GetLayerNormMaxMinTmpSize(both, 2, false, x, y)": ROWS,
    "GetLayerNormMaxMinTmpSize(matrix, 2, false, true, false, x, y)": ROWS,
    "GetLayerNormGradMaxMinTmpSize(both, 2, false, x, y)": ROWS,
    "GetLayerNormGradBetaMaxMinTmpSize(both, 2, false, x, y)": ROWS,
    "GetNormalizeMaxMinTmpSize(matrix, 4, 2, false, true, false, chip, x, y)": ROWS,
    "GetDeepNormMaxMinTmpSize(shape, 2, false, true, x, y)": ROWS,
    "GetGroupNormMaxMinTmpSize(images, 2, false, 3, x, y)": (12 * 32 * 4, 32 * 4),
    "GetBatchNormMaxMinTmpSize(batch, fewer, 2, false, x, y)": (64 * 15 * 4, 64),
    "GetWelfordUpdateMaxMinTmpSize(matrix, 2, 4, false, true, x, y)": FLOATS,
    "GetWelfordFinalizeMaxMinTmpSize(TensorShape({64}), 4, false, x, y)": (32, 32),
    "GetAscendQuantMaxMinTmpSize(shape, 4, x, y)": HALVES,
    "GetQuantizeMaxMinTmpSize(shape, 4, x, y)": HALVES,
    "GetAscendDequantMaxMinTmpSize(shape, 4, x, y)": FLOATS,
    "GetDequantizeMaxMinTmpSize(shape, 4, x, y)": FLOATS,
    f"GetAscendAntiQuantMaxMinTmpSize(matrix, matrix, false, {TYPES}, x, y)": (256, 256),
    f"GetAntiQuantizeMaxMinTmpSize(matrix, matrix, false, {TYPES}, x, y)": (256, 256),
    f"x = GetAscendAntiQuantMaxTmpSize(matrix, matrix, false, {TYPES})": (256, 7),
    f"y = GetAscendAntiQuantMinTmpSize(matrix, matrix, false, {TYPES})": (7, 256),
    "GetAscendQuantTmpBufferFactorSize(x, y)": FACTOR,
    "GetQuantizeTmpBufferFactorSize(x, y)": FACTOR,
    "GetAscendDequantTmpBufferFactorSize(shape, x, y)": FACTOR,
    "GetDequantizeTmpBufferFactorSize(shape, x, y)": FACTOR,
    f"GetAscendAntiQuantTmpBufferFactorSize(matrix, matrix, true, {TYPES}, x, y)": FACTOR,
    f"GetAntiQuantizeTmpBufferFactorSize(matrix, matrix, {TYPES}, x, y)": FACTOR,
    "RmsNormTiling t; GetRmsNormTilingInfo(shape, original, 512 * 19, 2, t), x = t.mainBsLength, y = t.tailBsLength": (
        16,
        8,
    ),
    "RmsNormTiling t; x = GetRmsNormTilingInfo(shape, original, 511, 2, t)": (0, 7),
    "RmsNormTiling t; x = GetRmsNormTilingInfo(shape, original, 512, 2, t, true)": (0, 7),
    "LayerNormTiling t; GetLayerNormNDTilingInfo(both, 512, 2, false, t), x = t.hLength, y = t.originalHLength": (
        128,
        100,
    ),
    "optiling::LayerNormTiling t; GetLayerNormNDTillingInfo(both, 512 * 5, 2, false, t), x = t.get_loopRound()": (4, 7),
    "LayerNormSeparateTiling t; GetLayerNormNDTilingInfo(original, 512, 2, false, true, chip, t), x = t.aLength, "
    "y = t.rLength": (24, 100),
    "DeepNormTiling t; x = GetDeepNormTilingInfo(shape, original, 512, 2, false, false, t), y = t.sLength": (1, 12),
    "DeepNormTiling t; x = GetDeepNormTilingInfo(original, shape, 512, 4, false, false, t)": (0, 7),
    "GroupNormTiling t; GetGroupNormNDTilingInfo(images, 512, 2, false, 3, t), x = t.hw, y = t.dhwAlignSize": (25, 64),
    "BatchNormTiling t; GetBatchNormNDTilingInfo(batch, fewer, 64, 2, false, t), x = t.originalBLength, "
    "y = t.meanVarSize": (15, 64),
    "BatchNormTiling t; x = GetBatchNormNDTilingInfo(batch, fewer, 64, 2, false, t, true)": (0, 7),
    "LayerNormGradTiling t; GetLayerNormGradNDTilingInfo(both, 512, 2, false, t), x = t.bLength": (2, 7),
    "LayerNormGradBetaTiling t; GetLayerNormGradBetaNDTilingInfo(both, 512, 2, false, t), x = t.bsLength": (24, 7),
}
HOST = """
#include <cstdio>
#include "tiling/tiling_api.h"
using namespace AscendC;
void query() {
    const auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
    const TensorShape shape({2, 12, 128}), original({2, 12, 100}), both({2, 12, 128, 100}), matrix({24, 128});
    const TensorShape images({2, 6, 5, 5}), batch({16, 4, 16}), fewer({15, 4, 16});
QUERIES
}
void tile(void* buffer) {
    optiling::RmsNormTiling tiling;
    GetRmsNormTilingInfo(TensorShape({1, 2, 8}), TensorShape({1, 2, 4}), 32, 4, tiling);
    tiling.SaveToBuffer(buffer, tiling.GetDataSize());
}
""".replace("QUERIES", "\n".join(f'{{ uint32_t x = 7, y = 7; {call}; printf("%u %u\\n", x, y); }}' for call in QUERIES))

# The first 4 of the second row are 2, 2, 2 and 2, and its padding is 6.
KERNEL = """
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void show(RmsNormTiling tiling) {
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(16), gamma = ub.Alloc<float>(8);
    Duplicate(x, 6.f, 16);
    Duplicate(x[8], 2.f, 4);
    Duplicate(gamma, 5.f, 8);
    RmsNorm(x, x, gamma, 0, tiling);
    PipeBarrier<PIPE_ALL>();
    AscendC::printf("kernel: %d %d\\n", int(x.GetValue(11)), int(x.GetValue(12)));
}
void query(), tile(void*);
int main() {
    aclrtSetDevice(0);
    RmsNormTiling tiling;
    query();
    tile(&tiling);
    show<<<1, nullptr, nullptr>>>(tiling);
    return aclrtSynchronizeDevice();
}
"""


@in_program("adv_host_tiling_norm", HOST)
def test_queries_and_records(program, tmp_path):
    printed = run_with_queries(program, KERNEL, QUERIES, tmp_path)
    matches(printed, "kernel: 5 15\n")

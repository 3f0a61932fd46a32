"""The host's size queries and tiling functions, in a whole program."""

import shutil
import subprocess

import pytest
from claims import in_program
from device import matches
from high_level import run_with_queries

from spmd_ascend.toolkit import home

ELEMENTS = """Acos Acosh Asin Asinh Atan Atanh Axpy Ceil Clamp Cos Cosh Digamma Erf Erfc Exp Floor Fmod Frac GeGLU Hypot
Lgamma Log2 Sign Sin Sinh Tan Tanh Trunc Xor"""
BY_CHIP = "Fma IsInf IsNan Rint Round SinCos"
NONE_BY_CHIP = """BitwiseAnd BitwiseNot BitwiseOr BitwiseXor LogicalAnd LogicalAnds LogicalNot LogicalOr LogicalOrs
LogicalXor Where"""

# What each call leaves in x and y, for a shape of 24 by 128.
HALVES, FACTOR, NONE, BLOCK, ROWS = (24 * 128 * 2, 256), (1, 0), (0, 0), (32, 32), (24 * 128 * 4, 128 * 4)
QUERIES = {}
for names, first, sizes, factor in [
    (ELEMENTS, "", HALVES, FACTOR),
    (BY_CHIP, "chip, ", HALVES, FACTOR),
    ("Sin", "SinConfig{}, ", HALVES, FACTOR),
    ("Cos", "CosConfig{}, ", HALVES, FACTOR),
    ("Log Log10", "", NONE, NONE),
    (NONE_BY_CHIP, "chip, ", NONE, NONE),
]:
    QUERIES |= {f"Get{name}MaxMinTmpSize({first}shape, 2, false, x, y)": sizes for name in names.split()}
    QUERIES |= {f"Get{name}TmpBufferFactorSize({first}2, x, y)": factor for name in names.split()}
for name in ["All", "Any", "Max", "Mean", "Min", "Prod", "Sum"]:
    call = f"GetReduce{name}MaxMinTmpSize(shape, TensorDataType::DT_FLOAT, ReducePattern::AR, true, false, x, y)"
    QUERIES[call] = BLOCK
for name, rest in {"": "", "Flash": ", true", "Grad": ", true", "FlashV2": ", true"}.items():
    call = f"x = GetSoftMax{name}MaxTmpSize(shape, 2, 0{rest}), y = GetSoftMax{name}MinTmpSize(shape, 2, 0{rest})"
    QUERIES[call] = ROWS
QUERIES |= {
    "x = GetLogSoftMaxMaxTmpSize(shape, 2, false), y = GetLogSoftMaxMinTmpSize(shape, 2, false)": ROWS,
    "GetSoftMaxFlashV3MaxMinTmpSize(shape, 2, 4, x, y, true)": ROWS,
    "GetSigmoidMaxMinTmpSize(TensorShape({3}), 4, false, x, y)": (256, 256),
    "GetReGluMaxMinTmpSize(TensorShape({1ll << 40}), 4, false, x, y)": ((1 << 32) - 32, 256),
    "GetPowerMaxMinTmpSize(TensorShape({1}), shape, false, 2, false, x, y)": HALVES,
    "GetPowerTmpBufferFactorSize(true, true, false, 2, x, y)": FACTOR,
    "GetSwiGLUMaxMinTmpSize(shape, 2, x, y, false)": HALVES,
    "GetSwiGLUTmpBufferFactorSize(2, x, y)": FACTOR,
    "GetGeluMaxMinTmpSize(shape, 2, x, y)": HALVES,
    "x = GetGeluMaxTmpSize(shape, 2), y = GetGeluMinTmpSize(shape, 2)": HALVES,
    "GetSiluTmpSize(shape, 2, false, x, y)": NONE,
    "GetSwishTmpSize(shape, 2, false, x, y)": NONE,
    "GetArangeMaxMinTmpSize(x, y)": NONE,
    "GetArithProgressionMaxMinTmpSize(x, y)": NONE,
    "GetCumSumMaxMinTmpSize(shape, 2, true, false, x, y)": BLOCK,
    "GetSumMaxMinTmpSize(100, 2, false, x, y)": BLOCK,
    "GetMeanMaxMinTmpSize(100, 2, 4, false, x, y)": BLOCK,
    "GetMeanTmpBufferFactorSize(2, x, y)": FACTOR,
    "GetReduceXorSumMaxMinTmpSize(shape, 2, false, x, y)": BLOCK,
    "GetBroadCastMaxMinTmpSize(chip, TensorShape({24, 1}), shape, 2, false, x, y)": BLOCK,
    "SoftMaxTilingFunc(shape, 2, 512 * 19, plain), x = plain.splitM, y = plain.tailM": (16, 8),
    "x = IsBasicBlockInSoftMax(plain), y = IsBasicBlockInSoftMax(plain, 1)": (1, 0),
    "SoftMaxFlashTilingFunc(shape, 4, 512 * 5, plain), x = plain.rangeM, y = IsBasicBlockInSoftMax(plain)": (4, 0),
    "SoftMaxGradTilingFunc(shape, 4, 1 << 20, defined), x = defined.get_splitM(), y = defined.get_outMaxK()": (24, 8),
    "SoftMaxFlashV2TilingFunc(shape, 2, 4, 0, plain, true, false, true), x = plain.splitM, y = plain.reduceK": (1, 1),
    "SoftMaxFlashV3TilingFunc(shape, 2, 4, 9999, plain, true), x = plain.srcSize, y = plain.outMaxSize": (3072, 192),
    "LogSoftMaxTiling log; LogSoftMaxTilingFunc(shape, 2, 512, log), x = log.srcM, y = log.srcK": (24, 128),
}

HOST = """
#include <cstdio>
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"
using namespace AscendC;
namespace optiling {
BEGIN_TILING_DATA_DEF(Data)  // used through Data
TILING_DATA_FIELD_DEF(uint8_t, small);  // used through set_small
TILING_DATA_FIELD_DEF_ARR(uint16_t, 3, list);  // used through set_list
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, rows);  // used through rows
TILING_DATA_FIELD_DEF(uint64_t, large);  // used through set_large
END_TILING_DATA_DEF;  // used through Data
REGISTER_TILING_DATA_CLASS(Operator, Data)  // used through Data
}
size_t tile(void* buffer) {
    const auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
    const TensorShape shape({2, 12, 128});
    SoftMaxTiling plain;
    optiling::SoftMaxTiling defined;
QUERIES
    optiling::Data data;
    const uint16_t list[] = {4, 5, 6};
    data.set_small(3);
    data.set_list(list);
    data.set_large(data.get_small() + data.get_list()[1]);
    SoftMaxTilingFunc(shape, 4, 4096, data.rows);
    data.SaveToBuffer(buffer, data.GetDataSize());
    return data.GetDataSize();
}
""".replace("QUERIES", "\n".join(f'{{ uint32_t x = 7, y = 7; {call}; printf("%u %u\\n", x, y); }}' for call in QUERIES))
KERNEL = """
// A program's own names must not clash with those inside the headers.
struct scratch; struct formula; int source, map, call;
#include "acl/acl.h"
#include "adv_api/activation/softmax.h"
#include "kernel_tiling/kernel_tiling.h"
#include "lib/math/erf.h"
struct Data { uint8_t small; uint16_t list[3]; SoftMaxTiling rows; uint64_t large; };
__global__ __vector__ void show(Data d) {
    AscendC::printf("kernel: %d %d %d %d %d\\n", d.small, d.list[2], d.rows.srcM, d.rows.splitM, int(d.large));
}
size_t tile(void*);
int main() {
    aclrtSetDevice(0);
    Data data;
    if (tile(&data) != sizeof data) return 1;
    show<<<1, nullptr, nullptr>>>(data);
    return aclrtSynchronizeDevice();
}
"""


@in_program("adv_host_tiling adv.types", HOST)
def test_queries_and_tiling_data(program, tmp_path):
    printed = run_with_queries(program, KERNEL, QUERIES, tmp_path)
    matches(printed, "kernel: 3 6 24 8 8\n")


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_another_compiler_takes_the_headers():
    words = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x", "c++", "-"]
    words += [f"-I{home.ensure()}/include"]
    done = subprocess.run(words, input=HOST, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

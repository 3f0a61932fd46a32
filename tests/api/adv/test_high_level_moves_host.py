"""The host's size queries and tiling functions for the calls that sort, move or filter elements."""

import pytest
from claims import in_program
from device import matches
from programs import run_files

pytestmark = pytest.mark.full

# What each call leaves in x and y. `shape` is 24 by 128, and `matrix` 48 by 32.
NONE, BLOCK = (0, 0), (32, 32)
TOP_K = "false, TopKMode::TOPK_NORMAL, true"
QUERIES = {
    "x = GetConcatTmpSize(chip, 96, 2), y = GetSortTmpSize(chip, 96, 2)": (0, 768),
    "GetSortMaxMinTmpSize(shape, ge::DT_INT16, ge::DT_UINT32, false, SortConfig{}, x, y)": (3072 * 4, 3072 * 4),
    "GetSortMaxMinTmpSize(shape, ge::DT_FLOAT16, ge::DT_UINT32, true, {SortType::MERGE_SORT}, x, y)": (24576, 24576),
    f"GetTopKMaxMinTmpSize(chip, 512, 3, false, {TOP_K}, 4, x, y)": (2048, 256),
    f"GetTopKMaxMinTmpSize(512, 3, 9, false, {TOP_K}, ge::DT_INT64, TopKConfig(), x, y)": (4096, 256),
    f"TopkTiling t; x = TopKTilingFunc(chip, 64, 3, 9, 4, {TOP_K}, t), y = t.allDataSize": (1, 192),
    f"optiling::TopkTiling t; x = TopKTilingFunc(chip, 64, 3, 65, 4, {TOP_K}, t), y = sizeof t": (0, 112),
    "GetPadMaxMinTmpSize(matrix, 2, x, y)": BLOCK,
    "PadTiling t; PadTilingFunc(matrix, TensorShape({48, 30}), 32, 2, t), x = t.srcWidth, y = t.srcOriWidth": (32, 30),
    "GetUnPadMaxMinTmpSize(chip, matrix, 2, x, y)": BLOCK,
    "UnPadTiling t; UnPadTilingFunc(matrix, 32, 2, t), x = t.srcHeight, y = t.srcWidth": (48, 32),
    "GetTransDataMaxMinTmpSize(chip, shape, shape, {}, {DataFormat::NCDHW, DataFormat::NDC1HWC0}, x, y)": BLOCK,
    "x = GetTransDataMaxMinTmpSize(chip, shape, shape, ge::DT_INT16, {DataFormat::NCDHW}, x, y)": (0, 32),
    "GetTransposeMaxMinTmpSize(shape, 2, 1, x, y)": BLOCK,
    "GetConfusionTransposeMaxMinTmpSize(matrix, 2, 7, x, y)": NONE,
    "GetTransposeTilingInfo(TensorShape({2, 3, 16, 32}), 32, 2, 1, axes), x = axes.param0, y = axes.param3": (2, 32),
    "GetConfusionTransposeTilingInfo(matrix, 0, 2, 13, axes), x = axes.param0, y = axes.param2": (1, 32),
    "GetConfusionTransposeOnlyTilingInfo(matrix, 0, 4, axes), x = axes.param1, y = axes.param5": (48, 4),
}
for name, inputs in {
    "DropOut": "shape, 2, false",
    "Select": "shape, shape, 2, shape, 1, true",
    "SelectWithBytesMask": "shape, shape, 2, shape, 1, true",
}.items():
    QUERIES[f"Get{name}MaxMinTmpSize({inputs}, x, y)"] = BLOCK
    QUERIES[f"x = Get{name}MaxTmpSize({inputs}), y = Get{name}MinTmpSize({inputs})"] = BLOCK

HOST = """
#include <cstdio>
#include "tiling/tiling_api.h"
using namespace AscendC;
int main() {
    const auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
    const TensorShape shape({2, 12, 128}), matrix({48, 32});
    ConfusionTransposeTiling axes;
QUERIES
}
""".replace("QUERIES", "\n".join(f'{{ uint32_t x = 7, y = 7; {call}; printf("%u %u\\n", x, y); }}' for call in QUERIES))


@in_program("adv_host_tiling", HOST)
def test_queries(program, tmp_path):
    (tmp_path / "host.cpp").write_text(program.text)
    done = run_files(tmp_path, "host.cpp")
    assert done.status == 0, done.stderr
    matches(program.without_marks(done.stdout), "".join(f"{x} {y}\n" for x, y in QUERIES.values()))

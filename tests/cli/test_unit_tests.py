"""A kernel's unit test, written with GoogleTest in the vendor's CPU mode."""

import os
import subprocess
from pathlib import Path

import pytest
from programs import COMMAND, ROOT

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not Path("/usr/include/gtest").is_dir(), reason="GoogleTest is not installed"),
]

FILES = {
    "twice_tiling.h": """#include <cstring>
        struct TwiceTiling { int count; };
        #define GET_TILING_DATA(name, from) TwiceTiling name; memcpy(&name, from, sizeof name)""",
    "twice.cpp": """#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR tiling) {
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY)
            GET_TILING_DATA(sizes, tiling);
            auto* values = (__gm__ DTYPE_X*)x;
            for (int i = 0; i < sizes.count; ++i) values[i] = DTYPE_X(2 * float(values[i]));
        }""",
    "test_twice.cpp": """#include "gtest/gtest.h"
        #include "tikicpulib.h"
        extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR tiling);
        static float LastOfTwice(int count) {
            auto* x = (DTYPE_X*)AscendC::GmAlloc(count * sizeof(DTYPE_X));
            auto* tiling = (TwiceTiling*)AscendC::GmAlloc(sizeof(TwiceTiling));
            for (int i = 0; i < count; ++i) x[i] = DTYPE_X(rand() % 1 + 0.5f * i);  // converted as it runs
            tiling->count = count;
            ICPU_RUN_KF(twice, 1, (uint8_t*)x, (uint8_t*)tiling);
            const float last = x[count - 1];
            AscendC::GmFree(x), AscendC::GmFree(tiling);
            return last;
        }
        TEST(Twice, Right) { EXPECT_EQ(LastOfTwice(16), 15); }
        TEST(Twice, Wrong) { EXPECT_EQ(LastOfTwice(16), 14); }""",
}


def run_test(*words):
    environment = os.environ | {"SPMD_ASCEND": "run --backend local"}
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=300)


def test_it_builds_with_flags_alone_and_keeps_its_verdict(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    flags = "--npu-soc=Ascend950PR_9599 -DASCENDC_CPU_DEBUG -DDTYPE_X=bfloat16_t -include twice_tiling.h -march=x86-64"
    files = "-x asc twice.cpp test_twice.cpp -lgtest -lgtest_main -o test_twice"
    subprocess.run([*COMMAND, "cc", *flags.split(), *files.split()], cwd=tmp_path, check=True)
    for case, status in (("Right", 0), ("Wrong", 1)):
        done = run_test(tmp_path / "test_twice", f"--gtest_filter=*{case}")
        assert done.returncode == status, done.stdout + done.stderr
    assert "Which is: 15" in done.stdout


OF_AN_OPERATOR = """#include "gtest/gtest.h"
    #include "tikicpulib.h"
    #include "register/op_impl_registry.h"
    #include "scale_shift_tiling.h"
    #include "scale_shift.cpp"
    TEST(ScaleShift, Tail) {
        auto* x = (float*)AscendC::GmAlloc(5 * sizeof(float));
        auto* tiling = (ScaleShiftTilingData*)AscendC::GmAlloc(optiling::ScaleShiftTilingData().GetDataSize());
        for (int i = 0; i < 5; ++i) x[i] = i;
        tiling->tile = 8, tiling->total = 5, tiling->alpha = 3;
        ICPU_SET_TILING_KEY(1);
        ICPU_RUN_KF(scale_shift, 1, (uint8_t*)x, (uint8_t*)x, nullptr, (uint8_t*)tiling);
        EXPECT_EQ(x[4], 13);
    }"""


def test_an_operators_folder_gives_the_headers_of_both_sides_and_the_tiling_structs(tmp_path):
    (tmp_path / "test.cpp").write_text(OF_AN_OPERATOR)
    words = (
        "--npu-soc=Ascend910B1 -D__CCE_KT_TEST__ -DDTYPE_X=float -DDTYPE_Y=float -x asc test.cpp -lgtest -lgtest_main"
    )
    folder = ROOT / "tests/operators/projects/ScaleShift"
    subprocess.run([*COMMAND, "cc", "--operator", folder, *words.split()], cwd=tmp_path, check=True)
    done = run_test(tmp_path / "a.out")
    assert done.returncode == 0 and "[  PASSED  ] 1 test" in done.stdout, done.stdout + done.stderr

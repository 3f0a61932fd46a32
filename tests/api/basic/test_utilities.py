"""The utility API: the standard library, debugging, and the host's queries and log."""

import os
import re

import numpy as np
import pytest
from claims import in_program, on_device
from device import matches, same
from programs import run

import spmd_ascend

TRUTHS = """
    Std::is_same<Std::add_const<int>::type, const int>::value
    Std::is_same_v<Std::add_cv<int>::type, const volatile int>
    Std::is_same_v<Std::add_volatile<int*>::type, int* volatile>
    Std::is_same_v<Std::add_lvalue_reference<int&&>::type, int&>
    Std::is_same_v<Std::add_rvalue_reference<int>::type, int&&>
    Std::is_same_v<Std::add_pointer<int&>::type, int*>
    Std::is_same_v<Std::remove_const<const volatile int>::type, volatile int>
    Std::is_same_v<Std::remove_volatile<const volatile int>::type, const int>
    Std::is_same_v<Std::remove_cv<const volatile int>::type, int>
    Std::is_same_v<Std::remove_pointer<int**>::type, int*>
    Std::is_same_v<Std::remove_reference<int&&>::type, int>
    Std::is_same_v<Std::conditional<false, int, half>::type, Std::enable_if<true, half>::type>
    Std::is_same_v<Std::make_index_sequence<2>, Std::integer_sequence<size_t, 0, 1>>
    Std::is_same_v<Std::Int<3>::value_type, size_t>
    Std::Int<3>() == 3
    Std::is_array<int[2]>::value
    !Std::is_array<int*>::value
    Std::is_base_of<Std::true_type, Std::is_void<void>>::value
    !Std::is_void<int>::value
    Std::is_const<const int>::value
    !Std::is_const<const int*>::value
    Std::is_convertible<int, float>::value
    !Std::is_convertible<int*, float>::value
    Std::is_floating_point<const half>::value
    !Std::is_floating_point<int>::value
    Std::is_integral<bool>::value
    !Std::is_integral<half>::value
    Std::is_pointer<int*>::value
    !Std::is_reference<int*>::value
""".strip().splitlines()


@pytest.mark.full
@on_device(
    "utils.std",
    f"""
    __global__ __vector__ void k(bool* truths, int64_t* x) {{
        {"".join(f"*truths++ = {truth};" for truth in TRUTHS)}
        Std::tuple<int64_t, float> both = Std::make_tuple(x[0], 6.25f);
        x[1] = Std::abs(Std::get<0>(both));
        x[2] = Std::sqrt(x[1]);
        x[3] = 10 * Std::sqrt(Std::get<1>(both));
        x[4] = Std::max(x[0], x[3]) + 100 * Std::min(x[2], x[3]);
    }}""",
)
def test_the_standard_library(rt, ops):
    truths, x = np.zeros(len(TRUTHS), bool), np.int64([-((3 * 10**9) ** 2) + 1, 0, 0, 0, 0])
    ops.k[1](truths, x)
    same(truths, True, "truths", TRUTHS)
    same(x[1:], [9 * 10**18 - 1, 3 * 10**9 - 1, 25, 2525])


@pytest.mark.full
@on_device(
    "utils.debug",
    r"""
    __simd_vf__ inline void lanes(__ubuf__ float* at) {
        Reg::RegTensor<float> x;
        Reg::LoadAlign(x, at);
        asc_dump_reg<float>(x, 3, 2);
        asc_dump<float>(x, 4, 1);
        asc_dump_ubuf(at, 5, 1);
    }
    __global__ __vector__ void dump(int16_t* x, uint64_t* times, int mark) {
        times[0] = clock();
        asc_prof_start();
        TRACE_START(0x2);
        asc_mark_stamp<PIPE_V>(mark);
        asc_dump(x, 1, 3);
        Duplicate(Ub<float>(32), 1.5f, 64);
        asc_vf_call<lanes>((float*)Ub<float>(32).GetPhyAddr());
        TRACE_STOP(PIPE_V, TraceId::USER_DEFINE_2);
        asc_prof_stop();
        PipeBarrier<PIPE_ALL>();
        asc_time_stamp(70000);
        printf("%d\n", x[1]);
        times[1] = clock();
    }
    __global__ void stop(int* x) { assert(x[0] < 2); if (x[0] == threadIdx.x) __trap(); }""",
    defines={"ASCENDC_TRACE_ON": 1, "ASCENDC_TIME_STAMP_ON": 1},
)
def test_debugging(rt, ops, capsys):
    times = np.zeros(2, np.uint64)
    ops.dump[1](np.int16([4, -5, 6]), times, 4095)
    output = capsys.readouterr().out
    same(
        re.findall(r"desc=(\d).*position=(\w+).*\n(.*)", output),
        [
            ("1", "GM", "[4, -5, 6]"),
            ("3", "REG", "[1.500000, 1.500000]"),
            ("4", "REG", "[1.500000]"),
            ("5", "UB", "[1.500000]"),
        ],
    )
    assert times[0] <= int(re.search(r"descId is 70000, rsv is 0, timeStamp is (\d+).*\n-5\n$", output)[1]) <= times[1]
    for launch, message in (
        (lambda: ops.dump[1](np.int16([4, -5, 6]), times, 4096), "the id of a mark is 4096"),
        (lambda: ops.stop[1, 2](np.int32([1])), "__trap was called"),
        (lambda: ops.stop[1, 2](np.int32([2])), r"assertion failed: x\[0\] < 2"),
    ):
        with pytest.raises(spmd_ascend.AclError) as caught:
            launch()
        matches(str(caught.value), message)


QUERIES = {
    "GetCoreNum()": (64, 48),
    "GetCoreNumAiv()": (64, 48),
    "GetCoreNumAic()": (32, 24),
    "GetCoreNumVector()": (0, 0),
    "GetCurNpuArch()": (3510, 2201),
    "GetSocVersion() == SocVersion::ASCEND910B": (0, 1),
    "GetVecRegLen()": (256, 0),
    "CalcTschNumBlocks(7, 20, 40)": (4, 4),
    "GetLibApiWorkSpaceSize()": (16 << 20, 16 << 20),
    "GetResGroupBarrierWorkSpaceSize()": (1 << 20, 1 << 20),
}
HOST = rf"""
#include "tiling/platform/platform_ascendc.h"
#include "utils/log/asc_cpu_log.h"
using namespace platform_ascendc;
int main() {{
    PlatformAscendC* chip = PlatformAscendCManager::GetInstance();
    {"".join(f'printf("%d ", int(chip->{query}));' for query in QUERIES)}
    uint64_t before, after;
    chip->GetCoreMemSize(CoreMemType::UB, before);
    chip->ReserveLocalMemory(ReservedSize::RESERVED_SIZE_16K);
    chip->GetCoreMemSize(CoreMemType::UB, after);
    printf("%d", int(before - after));
    ASC_CPU_LOG_DEBUG("a"); ASC_CPU_LOG_INFO("b"); ASC_CPU_LOG_WARNING("%s", "c"); ASC_CPU_LOG_ERROR("d %d", 4);
}}"""


@pytest.mark.parametrize(
    ("chip", "level", "logged"), [(0, "0", ["DEBUG a", "INFO b", "WARNING c", "ERROR d 4"]), (1, "3", ["ERROR d 4"])]
)
@in_program("utils.platform utils.log", HOST)
def test_the_hosts_utilities(program, tmp_path, chip, level, logged):
    device = ("ascend950", "ascend910b")[chip]
    result = run(tmp_path, program.text, "--device", device, env=os.environ | {"ASCEND_GLOBAL_LOG_LEVEL": level})
    printed = [int(word) for word in program.without_marks(result.stdout).split()]
    same(printed, [*(answers[chip] for answers in QUERIES.values()), 16384])
    assert list(map(" ".join, re.findall(r"\[(\w+)\] .*op.asc:\d+ main: (.*)", result.stderr))) == logged

"""Bytes that nothing has written, where they pass between the host and the device."""

import warnings

import numpy as np
import pytest
from programs import code_of, kernels, marked, run

import spmd_ascend
from host_runtime.checks.padding import Gaps, Hints, holes_among
from host_runtime.program import Field, Type

INT, CHAR = Type("int", "int", 4), Type("int", "char", 1)
RECORD = Type("struct", "Record", 16, fields=(Field("tag", 0, CHAR), Field("key", 4, INT), Field("value", 8, INT)))


def rows(width, pitch, height):
    return [(row * pitch, row * pitch + width) for row in range(height)]


def of_length(*lengths):
    return Hints(INT, lengths=frozenset(lengths))


PADDING = {
    "a tail that rounds up": (4096, [(0, 4000)], of_length(4096)),
    "slack behind the length that was asked for": (4128, [(0, 4096)], of_length(4096, 4128)),
    "an output that is mostly unused": (4000, [(0, 1024)], of_length(4000)),
    "an output with a count": (4000, [(0, 3072)], Hints(INT, True, frozenset([4000]))),
    "pitched rows": (1280, rows(100, 128, 10), of_length()),
    "rows at an odd pitch": (1320, rows(128, 132, 10), of_length()),
    "a cache line for each block": (512, rows(4, 64, 8), of_length()),
    "slots of several lengths": (384, [(0, 20), (96, 160), (192, 196), (288, 300)], of_length()),
    "aligned parts of one allocation": (2048, [(0, 100), (512, 1000), (1024, 2048)], of_length()),
    "structs of no known type": (48, [(0, 1), (8, 20), (24, 25), (32, 44)], Hints()),
    "structs": (32, [(0, 1), (4, 12), (16, 17), (20, 28)], Hints(RECORD)),
    "the system's workspace": ((16 << 20) + 64, [(16 << 20, (16 << 20) + 64)], Hints()),
}

HOLES = {
    "everything": (256, [], Hints(), (0, 256)),
    "all but a diagonal": (256, rows(4, 36, 8), of_length(), (4, 36)),
    "every other element": (256, rows(4, 8, 32), of_length(), (4, 8)),
    "the first element": (256, [(4, 256)], of_length(), (0, 4)),
    "one element": (4096, [(0, 404), (408, 4096)], Hints(), (404, 408)),
    "a tile": (2048, [(0, 768), (1024, 2048)], of_length(), (768, 1024)),
    "a remainder": (4000, [(0, 3840)], of_length(4000), (3840, 4000)),
    "a member": (32, [(0, 1), (4, 8), (16, 17), (20, 24)], Hints(RECORD), (8, 16)),
}


def holes(size, written, hints):
    starts, ends = np.array([0, *(end for _, end in written)]), np.array([*(start for start, _ in written), size])
    found = holes_among(Gaps(starts, ends, size)[starts < ends], hints)
    return list(zip(found.starts.tolist(), found.ends.tolist(), strict=True))


@pytest.mark.parametrize("name", PADDING)
def test_padding_is_no_hole(name):
    assert holes(*PADDING[name]) == []


@pytest.mark.parametrize("name", HOLES)
def test_a_hole_is_no_padding(name):
    *download, first = HOLES[name]
    assert holes(*download)[0] == first


KERNELS = """
__global__ void one_hot(int* out) { out[threadIdx.x * 9] = 1; }
__global__ void whole_tiles(int* out, int n) { out[blockIdx.x * blockDim.x + threadIdx.x] = n; }
__global__ void add_up(int* in, int* out) { *out = in[0] + in[1024]; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


def warnings_of(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with spmd_ascend.Runtime(backend="local", workers=1, check=True, timeout=60) as rt:
            work(rt)
    return [str(warning.message) for warning in caught]


def through_gm(rt, out):
    other = rt.aclrtMalloc(256)
    rt.aclrtMemset(other, 0)
    rt.aclrtMemcpy(other, out)
    rt.aclrtMemcpy(np.empty(64, np.int32), other)


DOWNLOADS = {
    "blocking": (lambda rt, out: rt.aclrtMemcpy(np.empty(64, np.int32), out), "out[1:9], out[10:18]"),
    "queued": (lambda rt, out: rt.aclrtMemcpyAsync(rt.aclrtMallocHost(256), out), "out[1:9], out[10:18]"),
    "rows": (lambda rt, out: rt.aclrtMemcpy2d(np.empty(14, np.int32), 8, out, 36, 8, 7), "out[1], out[10]"),
    "through GM": (through_gm, "other[1:9], other[10:18]"),
    "only what was written": (lambda rt, out: rt.aclrtMemcpy2d(np.empty(8, np.int32), 4, out, 36, 4, 8), None),
}


@pytest.mark.parametrize("name", DOWNLOADS)
def test_each_kind_of_download_names_its_holes(ops, name):
    download, named = DOWNLOADS[name]

    def work(rt):
        out = rt.aclrtMalloc(256)
        ops.one_hot[1, 8](out)
        rt.aclrtSynchronizeDevice()
        download(rt, out)

    found = warnings_of(work)
    assert len(found) == bool(named) and all(f"downloads {named}" in text for text in found), found


@pytest.mark.parametrize(("length", "warns"), [(1000, True), (960, False)])
def test_a_tail_is_a_hole_if_the_kernel_was_asked_for_it(ops, length, warns):
    def work(rt):
        out = rt.aclrtMalloc(4000)
        ops.whole_tiles[15, 64](out, length)
        rt.aclrtMemcpyAsync(np.empty(1000, np.int32), out)

    assert ["out[960:1000]" in text for text in warnings_of(work)] == [True] * warns


@pytest.mark.parametrize(("written", "kinds"), [(1025, []), (1, ["uninitialized"])])
def test_a_kernel_reads_pinned_memory(ops, written, kinds):
    with spmd_ascend.Runtime(backend="local", workers=1, check=True, timeout=60) as rt:
        pinned = rt.aclrtMallocHost(8192).view(np.int32)
        rt.aclrtHostRegisterV2(pinned, rt.ACL_HOST_REG_MAPPED)
        pinned[:written] = 0
        ops.add_up[1, 1](rt.aclrtHostGetDevicePointer(pinned), rt.aclrtMalloc(4))
        code_of(rt.aclrtSynchronizeDevice)
        assert [finding.kind for finding in rt.findings] == kinds


CPU_MODE = r"""#include <fcntl.h>
#include <unistd.h>
#include "tikicpulib.h"
#define AT(buffer, i) ((__gm__ int32_t*)buffer)[i]
__global__ __aicore__ void sound(GM_ADDR x, int i) { AT(x, i) += 5; }
__global__ __aicore__ void set(GM_ADDR x, int i) { AT(x, i) = 1; }
__global__ __aicore__ void never_set(GM_ADDR x) { AT(x, 0) += 5; }  // HERE
__global__ __aicore__ void set_in_part(GM_ADDR x) { AT(x, 40) += 5; }  // HERE
__global__ __aicore__ void after_a_run(GM_ADDR x) { AT(x, 9) += 5; }  // HERE
__aicore__ void LoadLastBlock(GM_ADDR x) {
    DataCopy(Ub<int>(0), Gm(&AT(x, 8)), 8);
    Order<HardEvent::MTE2_MTE3>();
}
__global__ __vector__ void padding_to_padding(GM_ADDR x, GM_ADDR y) {
    LoadLastBlock(x);
    DataCopy(Gm(&AT(y, 8)), Ub<int>(0), 8);
}
__global__ __vector__ void padding_to_data(GM_ADDR x, GM_ADDR y) {
    LoadLastBlock(x);
    DataCopy(Gm(&AT(y, 0)), Ub<int>(0), 8);  // HERE
}
uint8_t* New() { return (uint8_t*)GmAlloc(256); }
int main() {
    uint8_t *fresh = New(), *part = New(), *from_file = New(), *later = New(), *by_kernel = New();
    printf("%x\n", *(uint16_t*)New());
    memset(part, 0, 64);
    if (read(open("/dev/zero", O_RDONLY), from_file, 256) != 256) return 1;
    ICPU_RUN_KF(never_set, 1, fresh);
    ICPU_RUN_KF(set_in_part, 1, part);
    ICPU_RUN_KF(sound, 1, part, 15);
    ICPU_RUN_KF(sound, 1, from_file, 63);
    memset(later, 0, 256);
    ICPU_RUN_KF(sound, 1, later, 7);
    ICPU_RUN_KF(set, 1, by_kernel, 3);
    ICPU_RUN_KF(sound, 1, by_kernel, 3);
    ICPU_RUN_KF(after_a_run, 1, by_kernel);
    uint8_t* rounded_up = (uint8_t*)memset(GmAlloc(64), 0, 40);
    uint8_t *output = (uint8_t*)GmAlloc(64), *other_output = (uint8_t*)GmAlloc(64);
    ICPU_RUN_KF(padding_to_padding, 1, rounded_up, output);
    ICPU_RUN_KF(padding_to_data, 1, rounded_up, other_output);
    printf("%d %d %x\n", ((int*)later)[7], ((int*)by_kernel)[3], *(int*)fresh);
    _exit(fflush(stdout));
}"""


@pytest.mark.full
def test_buffers_of_cpu_mode_start_as_never_written(tmp_path):
    result = run(tmp_path, CPU_MODE, "--workers", "1", "--kinds", "uninitialized", command="check")
    assert len(result.report["findings"]) == 4 and marked(CPU_MODE) <= result.lines_of("uninitialized"), result.stderr
    assert result.stdout.endswith("5 6 5\n") and not result.report["warnings"]
    assert run(tmp_path, CPU_MODE, "--seed", "1").stdout == "7ff5\n5 6 7ff57ffa\n"

"""A seed makes missing synchronisation show, breaks no sound program, and repeats exactly."""

import contextlib
import itertools
import threading
from typing import NamedTuple

import numpy as np
import pytest
from programs import code_of, kernels, read, run

import spmd_ascend

SEEDS = range(1, 13)


class Race(NamedTuple):
    """`source` has a kernel `k(out)`, which FIXED mends. `right` is the first values of `out` once it is mended."""

    source: str
    launch: tuple[int, ...]
    right: list[int]


INCREMENT = """
__global__ void k(int* out) {
    if (FIXED) asc_atomic_add(out, 1);
    else *out += 1;
}"""

WARPS = """
__global__ void k(int* out) {
    __ubuf__ int cell;
    if (threadIdx.x == 0) cell = 5;
    if (FIXED) asc_syncthreads();
    if (threadIdx.x == 32) *out = cell;
}"""

LAST_BLOCK = """
__global__ void k(int* out) {
    if (FIXED) asc_atomic_max(out, blockIdx.x);
    else *out = blockIdx.x;
}"""

LATE_PIPE = """
__global__ __vector__ void k(__gm__ int* out) {
    Duplicate(Ub<int>(0), 7, 8);
    if (FIXED) Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), Ub<int>(0), 8);
}"""

EARLY_PIPE = """
__global__ __vector__ void k(__gm__ int* out) {
    auto x = Ub<int>(0);
    Duplicate(x, 7, 8);
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), x, 8);
    if (FIXED) Order<HardEvent::MTE3_V>();
    Duplicate(x, 8, 8);
}"""

LATE_VF = """
__simt_vf__ void vf(__ubuf__ int* x) { *x = 3; }

__global__ __vector__ void k(__gm__ int* out) {
    __ubuf__ int x[8];
    asc_vf_call<vf>(dim3(1), x);
    if (FIXED) Order<HardEvent::V_S>();
    *out = *x;
}"""

SHARED_LINE = """
__global__ __vector__ void k(__gm__ int* out) {
    int i = GetBlockIdx();
    if (FIXED) WriteGmByPassDCache(out + i, i + 1);
    else out[i] = i + 1;
}"""

EARLY_WRITE_BACK = """
__global__ __vector__ void k(__gm__ int* out) {
    if (!FIXED) out[16] = 1;
    int seen = 0;
    for (int i = 0; i < 2000; ++i) seen |= ReadGmByPassDCache(out + 16);
    out[0] = seen;
}"""

UNWRITTEN_UB = """
__global__ void k(int* out) {
    __ubuf__ int cell;
    if (FIXED) cell = 0;
    *out = cell;
}"""

UNWRITTEN_VARIABLE = """
__global__ void k(int* out) {
    int sum;
    if (FIXED) sum = 0;
    *out = sum + out[1];
}"""

RACES = {
    "between a read and a write of GM": Race(INCREMENT, launch=(8, 1), right=[8]),
    "between the lanes of a warp": Race(INCREMENT, launch=(1, 32), right=[32]),
    "between warps": Race(WARPS, launch=(1, 64), right=[5]),
    "between blocks, which start in any order": Race(LAST_BLOCK, launch=(200, 1), right=[199]),
    "a pipe that is late": Race(LATE_PIPE, launch=(1,), right=[7]),
    "a pipe that is early": Race(EARLY_PIPE, launch=(1,), right=[7]),
    "a VF that is late": Race(LATE_VF, launch=(1,), right=[3]),
    "a cache line that two cores write": Race(SHARED_LINE, launch=(4,), right=[1, 2, 3, 4]),
    "a write-back that is early": Race(EARLY_WRITE_BACK, launch=(16,), right=[0]),
    "UB that nothing wrote": Race(UNWRITTEN_UB, launch=(1, 1), right=[0]),
    "a variable that nothing wrote": Race(UNWRITTEN_VARIABLE, launch=(1, 1), right=[0]),
}

TWINS = """
namespace racy {
enum { FIXED = 0 };
SOURCE
}
namespace mended {
enum { FIXED = 1 };
SOURCE
}"""


@pytest.fixture(scope="module")
def runtimes():
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(spmd_ascend.Runtime(backend="local", seed=seed, timeout=60)) for seed in SEEDS]


def result(rt, kernel, parts, count):
    out = rt.aclrtMalloc(256)
    rt.aclrtMemset(out, 0)
    kernel[parts](out)
    rt.aclrtSynchronizeDevice()
    return read(rt, out, count)


@pytest.mark.parametrize("race", RACES)
def test_some_seed_shows_the_race_and_none_breaks_its_mended_twin(runtimes, race):
    text, parts, right = RACES[race]
    ops = kernels(TWINS.replace("SOURCE", text))
    for name, all_right in (("mended::k", True), ("racy::k", False)):
        assert all(result(rt, ops[name], parts, len(right)) == right for rt in runtimes) == all_right


SOUND = """
struct Settings { int amount; };
__simd_vf__ void fill(__ubuf__ int* x, const Settings* settings) {
    Reg::RegTensor<int> r;
    Reg::Duplicate(r, settings->amount);
    Reg::StoreAlign(x, r, Reg::CreateMask<int>());
}
__global__ __vector__ void vf_and_scalar(__gm__ int* out) {
    Settings settings{4};
    fill((int*)Ub<int>(0).GetPhyAddr(), &settings);
    settings.amount = 5;
    fill((int*)Ub<int>(256).GetPhyAddr(), &settings);
    out[0] = Ub<int>(0).GetValue(0) * Ub<int>(256).GetValue(0);
}
__global__ void lock(int* out) {
    if (laneid() != 0) return;
    while (asc_atomic_cas(out + 1, 0, 1) != 0) {}
    *(volatile int*)out += 1;
    asc_threadfence();
    asc_atomic_exch(out + 1, 0);
}
__global__ __mix__(0, 1) void rounds(__gm__ int* out) {
    for (int round = 0; round < 5; ++round) {
        if (GetBlockIdx() == round) WriteGmByPassDCache(out, ReadGmByPassDCache(out) * 10 + round);
        SyncAll();
    }
}
__global__ __vector__ void relay_by_copies(__gm__ int* out) {
    auto seen = Ub<int>(0);
    do {
        DataCopy(seen, Gm(out), 8);
        Order<HardEvent::MTE2_S>();
        Duplicate(Ub<int>(64), 0, 8);  // so a pipe has work whenever the scalar unit polls
    } while (seen.GetValue(0) != GetBlockIdx());
    WriteGmByPassDCache(out, GetBlockIdx() + 1);
}
__global__ void relay_by_plain_flags(int* out) {
    if (threadIdx.x != 0) return;
    while (*out != blockIdx.x) {}
    asc_threadfence();
    *out = blockIdx.x + 1;
    while (blockIdx.x == 0 && *out < 3) {}
}
__global__ void masks(int* out) {
    if (threadIdx.x % 3 == 0) {
        for (int i = 0; i < threadIdx.x; ++i) out[16 + threadIdx.x] += 1;
        int mask = asc_activemask();
        if (threadIdx.x == 0) out[0] = mask;
    }
}
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "parts", "right"),
    [
        ("vf_and_scalar", (1,), 20),
        ("lock", (70, 96), 210),
        ("rounds", (64,), 1234),
        ("masks", (1, 32), 0x49249249),
        ("relay_by_copies", (40,), 40),
        ("relay_by_plain_flags", (100, 40), 100),
    ],
)
def test_sound_kernels_hold_under_every_seed(runtimes, name, parts, right):
    assert {result(rt, kernels(SOUND)[name], parts, 1)[0] for rt in runtimes} == {right}


@pytest.mark.full
def test_a_wild_pointer_is_reported_with_its_thread():
    with (
        spmd_ascend.Runtime(backend="local", seed=1),
        pytest.raises(spmd_ascend.AclError, match="in block 2, thread 41 of k"),
    ):
        ops = kernels("__global__ void k(int* out) { out[blockIdx.x == 2 && threadIdx.x == 41 ? 1l << 45 : 0] = 1; }")
        ops.k[4, 64](np.zeros(1, np.int32))


def test_fresh_memory_is_a_nan_in_every_float_type(runtimes):
    host, pinned = np.empty(4096, np.uint8), runtimes[0].aclrtMallocHost(24)
    runtimes[0].aclrtMemcpy(host, runtimes[0].aclrtMalloc(4096))
    assert all(np.isnan(memory.view(dtype)).all() for memory in (host, pinned) for dtype in ("f2", "f4", "f8"))


def test_work_is_mostly_late(runtimes):
    late = 0
    for rt in runtimes * 4:
        pinned = rt.aclrtMallocHost(1)
        rt.aclrtMemsetAsync(pinned, 1, stream=rt.aclrtCreateStream())
        late += pinned[0] != 1
        rt.aclrtSynchronizeDevice()
    assert 24 < late < 48


@pytest.mark.parametrize("poll", ["stream", "event", "timeout", "copy"])
def test_a_host_loop_that_polls_ends(runtimes, poll):
    ops = kernels("""
__global__ void k(int* out) {
    for (int i = 0; i < 9; ++i) asc_atomic_add(out, 1);
}""")
    for rt in runtimes:
        out, event = rt.aclrtMalloc(4), rt.aclrtCreateEvent()
        rt.aclrtMemset(out, 0)
        for _ in range(10):
            ops.k[4, 64](out)
        rt.aclrtRecordEvent(event)
        waiting = {
            "stream": rt.aclrtStreamQuery,
            "event": lambda rt=rt, event=event: not rt.aclrtQueryEventStatus(event),
            "timeout": lambda rt=rt: code_of(rt.aclrtSynchronizeStreamWithTimeout, None, 0),
            "copy": lambda rt=rt, out=out: read(rt, out, 1) != [23040],
        }[poll]
        assert not all(waiting() for _ in range(500))
        assert read(rt, out, 1) == [23040]
        rt.aclrtSynchronizeDevice()


@pytest.mark.full
def test_a_host_that_waits_with_no_call_is_served_in_the_end(runtimes):
    rt, pinned, done = runtimes[0], runtimes[0].aclrtMallocHost(1), threading.Event()
    for value in range(20):
        rt.aclrtMemsetAsync(pinned, value)
    rt.aclrtLaunchHostFunc(None, done.set)
    assert done.wait(60) and pinned[0] == 19


def test_a_wait_for_a_callback_times_out_while_other_work_is_left_for_later(runtimes):
    for rt in runtimes:
        rt.aclrtSubscribeReport(threading.get_ident())
        rt.aclrtMemsetAsync(rt.aclrtMalloc(1), 0)
        assert code_of(rt.aclrtProcessReport, 1) == 507012
        rt.aclrtUnSubscribeReport(threading.get_ident())


@pytest.mark.full
def test_two_barriers_can_split_the_cores_unless_they_are_batch_launches(runtimes):
    ops = kernels("""
__global__ __mix__(0, 1) void plain() { SyncAll(); }
__schedmode__(1) __global__ __mix__(0, 1) void batch() { SyncAll(); }""")
    reports = {"plain": [], "batch": []}
    for name, rt in itertools.product(reports, runtimes):
        for _ in range(2):
            ops[name][64, 0, rt.aclrtCreateStream()]()
        try:
            rt.aclrtSynchronizeDevice()
        except spmd_ascend.AclError as error:
            reports[name].append(str(error))
    assert reports["plain"] and not reports["batch"]
    assert all("other launches hold" in report and "__schedmode__(1)" in report for report in reports["plain"])


CHAOS = """
__global__ void race(float* sums, int* counter) {
    sums[threadIdx.x % 4] += 0.1f * ++*counter + clock() % 7;
    if (threadIdx.x % 40 == 0) printf("%d ", *counter);
}
void Note(void* pinned) { printf("<%g> ", *(float*)pinned); }
int main() {
    aclrtSetDevice(0);
    aclrtStream streams[3];
    aclrtEvent start, end;
    aclrtStreamStatus status;
    float *sums = Device<float>(4), *pinned, seen[4], elapsed;
    int* counter = Device<int>(1);
    aclrtMallocHost(&pinned, 16);
    aclrtMemset(sums, 16, 0, 16);
    aclrtMemset(counter, 4, 0, 4);
    aclrtCreateEvent(&start);
    aclrtCreateEvent(&end);
    aclrtRecordEvent(start, nullptr);
    for (aclrtStream& stream : streams) aclrtCreateStream(&stream);
    for (int i = 0; i < 12; ++i) {
        race<<<70, 80, 0, streams[i % 3]>>>(sums, counter);
        aclrtMemcpyAsync(pinned, 16, sums, 16, ACL_MEMCPY_DEVICE_TO_HOST, streams[i % 2]);
        aclrtLaunchHostFunc(streams[i % 3], Note, pinned);
        aclrtMemcpy(seen, 16, sums, 16, ACL_MEMCPY_DEVICE_TO_HOST);
        aclrtStreamQuery(streams[0], &status);
        printf("[%a %a %d] ", seen[0], pinned[1], status);
    }
    aclrtRecordEvent(end, streams[0]);
    aclrtSynchronizeDevice();
    aclrtEventElapsedTime(&elapsed, start, end);
    printf("%a", elapsed);
}"""


@pytest.mark.full
def test_a_seed_gives_the_same_bytes_on_any_backend_and_another_gives_others(tmp_path):
    first = run(tmp_path, CHAOS, "--seed", "7", "--workers", "1")
    again = run(tmp_path, CHAOS, "--seed", "7", "--workers", "3", backend="ray")
    other = run(tmp_path, CHAOS, "--seed", "8")
    for launch in first.report["launches"] + again.report["launches"]:
        del launch["seconds"]  # real time, which no seed fixes
    assert (first.status, first.stderr) == (0, "") and first == again and first.stdout != other.stdout
    assert {tuple(launch["blocks_per_worker"]) for launch in again.report["launches"]} == {(70,)}

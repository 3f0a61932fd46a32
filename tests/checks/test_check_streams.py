"""Races and frees between streams and the host, and each thing that orders them."""

import threading

import numpy as np
import pytest
from programs import code_of, kernels, marked, run

import spmd_ascend

SOURCE = """
__global__ void produce(int* data) { data[threadIdx.x] = 1; }
__global__ void consume(int* data, int* out) { out[threadIdx.x] = data[threadIdx.x]; }
__global__ void count(int* data) { asc_atomic_add(data, 1); }
__global__ void publish(int* data, volatile int* flag) { *data = 1; asc_threadfence(); *flag = 1;
    for (uint64_t start = clock(); clock() - start < 200'000'000;) {} }
__global__ void await(int* data, volatile int* flag) { while (*flag == 0) {} data[1] = *data; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


class Scene:
    def __init__(self, rt):
        self.rt, self.a, self.b = rt, rt.aclrtCreateStream(), rt.aclrtCreateStream()
        self.data, self.out, self.word = (rt.aclrtMalloc(64) for _ in range(3))
        self.pinned = rt.aclrtMallocHost(64)
        for each in (self.data, self.word):
            rt.aclrtMemset(each, 0)

    def kinds(self):
        code_of(self.rt.aclrtSynchronizeDevice)
        return [finding.kind for finding in self.rt.findings]


@pytest.fixture(params=[None, 1], ids=["free", "seeded"])
def scene(request):
    with spmd_ascend.Runtime(backend="local", workers=1, check=True, seed=request.param, timeout=60) as rt:
        yield Scene(rt)


def by_event(s, create="aclrtCreateEvent", *flags, through=None):
    event = getattr(s.rt, create)(*flags)
    s.rt.aclrtRecordEvent(event, s.a)
    if through:
        s.rt.aclrtStreamWaitEvent(through, event)
        s.rt.aclrtRecordEvent(event, through)
    s.rt.aclrtStreamWaitEvent(s.b, event)


def by_notify(s):
    notify = s.rt.aclrtCreateNotify()
    s.rt.aclrtWaitAndResetNotify(notify, s.b)
    s.rt.aclrtRecordNotify(notify, s.a)


def by_value(s, write):
    s.rt.aclrtValueWait(s.word, 1, s.rt.ACL_STREAM_WAIT_VALUE_AND, s.b)
    write()


def by_polled_event(s):
    event = s.rt.aclrtCreateEvent()
    s.rt.aclrtRecordEvent(event, s.a)
    while not s.rt.aclrtQueryEventStatus(event):
        pass


def by_host_function(s):
    done = threading.Event()
    s.rt.aclrtLaunchHostFunc(s.a, done.set)
    done.wait()


ORDERS = {
    "an event": by_event,
    "an event with flags": lambda s: by_event(s, "aclrtCreateEventWithFlag", 1),
    "a third stream": lambda s: by_event(s, through=s.rt.aclrtCreateStream()),
    "a notify": by_notify,
    "a value": lambda s: by_value(s, lambda: s.rt.aclrtValueWrite(s.word, 1, 0, s.a)),
    "a value from a memset": lambda s: by_value(s, lambda: s.rt.aclrtMemsetAsync(s.word, 1, stream=s.a)),
    "the host's wait": lambda s: s.rt.aclrtSynchronizeStream(s.a),
    "a polled stream": lambda s: list(iter(lambda: s.rt.aclrtStreamQuery(s.a), 0)),
    "a polled event": by_polled_event,
    "a pageable copy": lambda s: s.rt.aclrtMemcpyAsync(np.empty(1), s.word, stream=s.a),
    "a host function that signals": by_host_function,
}

NO_ORDERS = {
    "nothing": lambda s: None,
    "a wait for the default stream": lambda s: s.rt.aclrtSynchronizeStream(),
    "a blocking copy": lambda s: s.rt.aclrtMemcpy(np.empty(1), s.word),
    "a value that the host sets": lambda s: by_value(s, lambda: s.rt.aclrtMemset(s.word, 1)),
}


@pytest.mark.parametrize("order", [*ORDERS, *NO_ORDERS])
def test_what_orders_two_streams(scene, ops, order):
    ops.produce[1, 16, 0, scene.a](scene.data)
    (ORDERS | NO_ORDERS)[order](scene)
    ops.consume[1, 16, 0, scene.b](scene.data, scene.out)
    assert scene.kinds() == ["stream-race"] * (order in NO_ORDERS)


def test_an_event_covers_only_the_work_before_its_record(scene, ops):
    by_event(scene)
    ops.produce[1, 16, 0, scene.a](scene.data)
    scene.rt.aclrtMemcpyAsync(scene.pinned, scene.data + 8, 16, stream=scene.b)
    assert scene.kinds() == ["stream-race"]
    assert (
        "produce on stream 1 and aclrtMemcpyAsync on stream 2 write and read data[2:6]" in scene.rt.findings[0].message
    )


def test_a_wait_for_one_stream_does_not_forget_what_another_has_queued(scene, ops):
    rt = scene.rt
    go = threading.Event()
    rt.aclrtLaunchHostFunc(scene.b, go.wait)
    ops.consume[1, 16, 0, scene.b](scene.data, scene.out)
    for number in range(300):
        ops.produce[1, 1, 0, scene.a](rt.aclrtMalloc(4) if number else scene.data)
        rt.aclrtSynchronizeStream(scene.a)
    go.set()
    assert scene.kinds() == ["stream-race"]


def test_sound_sharing_is_quiet(scene, ops):
    rt, flag = scene.rt, scene.word
    for index, stream in enumerate((scene.a, scene.b)):
        ops.count[1, 8, 0, stream](scene.data)
        ops.produce[1, 3, 0, stream](scene.out + 12 * index)
        rt.aclrtMemcpy2dAsync(scene.data + (32 + 4 * index), 8, scene.pinned, 4, 4, 4, stream=stream)
    rt.aclrtSynchronizeDevice()
    ops["await"][1, 1, 0, scene.b](scene.data, flag)
    ops.publish[1, 1, 0, scene.a](scene.data, flag)
    rt.aclrtSynchronizeStream(scene.b)
    rt.aclrtMemcpy(np.empty(1), scene.data)
    assert scene.kinds() == []


def test_a_blocking_copy_races_with_atomics_too(scene, ops):
    ops.count[1, 8](scene.data)
    scene.rt.aclrtMemcpy(np.empty(1), scene.data)
    assert scene.kinds() == ["stream-race"]


@pytest.mark.parametrize("user", ["kernel", "copy"])
def test_a_free_with_work_in_flight_is_found_even_if_the_work_was_done(scene, ops, user):
    if user == "kernel":
        ops.produce[1, 16](scene.data)
    else:
        scene.rt.aclrtMemcpyAsync(scene.data, scene.pinned)
    threading.Event().wait(0.2)
    scene.rt.aclrtFree(scene.data)
    assert scene.kinds() == ["use-after-free"] and "is freed while" in scene.rt.findings[0].message


def test_a_kernel_that_is_given_freed_memory(scene, ops):
    scene.rt.aclrtFree(scene.data)
    ops.produce[1, 16](scene.data)
    assert scene.kinds() == ["use-after-free"] and "which has been freed" in scene.rt.findings[0].message


def test_python_code_that_changes_a_pending_source(scene):
    for kinds in ([], ["stream-race"]):
        scene.rt.aclrtMemcpyAsync(scene.data, scene.pinned[:32])
        scene.pinned[32 - len(kinds) :] += 1
        assert scene.kinds() == kinds


def test_copies_carry_whether_gm_was_written(scene, ops):
    rt, fresh = scene.rt, scene.rt.aclrtMalloc(64)
    rt.aclrtMemcpy2d(fresh, 8, scene.pinned, 4, 4, 8)
    rt.aclrtMemcpyAsync(scene.data, fresh)
    ops.consume[1, 1](scene.data + 8, scene.out)
    assert scene.kinds() == []
    ops.consume[1, 1](scene.data + 12, scene.out)
    assert scene.kinds() == ["uninitialized"]


def test_a_launch_with_arrays_raises_after_copying_them_back(scene, ops):
    data = np.zeros(1, np.int32)
    with pytest.raises(spmd_ascend.AclError, match="gm-race") as caught:
        ops.produce[2, 1](data)
    assert (data[0], caught.value.code, caught.value.findings) == (1, 507035, scene.rt.findings)


HOST_CODE = """
#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>
void Refill(void* pinned) { static_cast<int*>(pinned)[0] = 3; }
std::atomic<bool> arrived;
void Tell(void* pinned) { static_cast<int*>(pinned)[2] += 1, arrived = true; }
int main() {
    aclrtSetDevice(0);
    int *gm = Device<int>(64), *sources[4], *target, seen = 0;
    const auto up = [&](int* from) { aclrtMemcpyAsync(gm, 128, from, 128, ACL_MEMCPY_HOST_TO_DEVICE, nullptr); };
    for (int*& source : sources) aclrtMallocHost(&source, 256), memset(source, 0, 256);
    aclrtMallocHost(&target, 256);
    std::for_each(sources, sources + 4, up);
    aclrtLaunchHostFunc(nullptr, Refill, sources[3]), up(sources[3]);
    seen += sources[0][0], sources[0][32] = 1;
    if (FIXED) aclrtSynchronizeDevice();
    std::fill(sources[1] + 31, sources[1] + 64, 1);  // HERE
    if (FILE* zeros = fopen("/dev/zero", "r")) seen += fread(sources[2], 4, 2, zeros);  // HERE
    aclrtSynchronizeDevice();
    aclrtMemcpyAsync(target, 128, gm, 128, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
    if (FIXED) aclrtSynchronizeDevice();
    std::vector<int> copy(target, target + 32);  // HERE
    aclrtSynchronizeDevice();
    aclrtMemcpyAsync(target, 128, gm, 128, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
    aclrtLaunchHostFunc(nullptr, Tell, target);
    while (!arrived) {}
    seen += target[2];
    aclrtSynchronizeDevice();
    if (FIXED) aclrtFree(gm);
    return seen + copy[1] == 12345;
}"""


def test_host_code_on_pinned_memory_and_gm_that_is_never_freed(tmp_path):
    assert run(tmp_path, HOST_CODE, "-DFIXED=1", command="check").stderr == ""
    result = run(tmp_path, HOST_CODE, "-DFIXED=0", command="check")
    assert [each["kind"] for each in result.report["findings"]].count("leftover-state") == 1
    assert marked(HOST_CODE) <= result.lines_of("stream-race") and result.status == 66
    assert "bytes 124:128 of" in result.stderr and "without freeing 256 bytes of GM" in result.stderr

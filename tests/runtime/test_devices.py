"""Several devices, and memory calls."""

import numpy as np
import pytest
from programs import code_of, kernels, new_gate, read

import spmd_ascend

COPY = "__global__ void copy(int* to, int* from) { *to = *from; }"


@pytest.fixture
def two(each_rt):
    """The runtime on device 0, and on each of devices 0 and 1 a word that holds its number plus 10."""
    words = []
    for device in (1, 0):
        each_rt.aclrtSetDevice(device)
        words.insert(0, each_rt.aclrtMalloc(4))
        each_rt.aclrtMemcpy(words[0], np.array([device + 10], np.int32))
    yield each_rt, *words
    each_rt.aclrtResetDeviceForce(1)
    each_rt.aclrtSetDevice(0)
    each_rt.aclrtDeviceDisablePeerAccess(1)


def test_a_peer_copy_needs_access_in_its_direction(two):
    rt, near, far = two
    assert (rt.aclrtDeviceCanAccessPeer(0, 1), code_of(rt.aclrtDeviceCanAccessPeer, 1, 1)) == (1, 100000)
    with pytest.raises(spmd_ascend.AclError, match=r"needs aclrtDeviceEnablePeerAccess\(1, 0\) on device 0"):
        rt.aclrtMemcpy(far, near)
    rt.aclrtDeviceEnablePeerAccess(1)
    assert code_of(rt.aclrtMemcpy, near, far) == code_of(rt.aclrtMemcpyAsync, near, far) == 107000
    assert read(rt, near, 1) + read(rt, far, 1) == [10, 11]
    rt.aclrtMemcpyAsync(far, near)
    rt.aclrtSynchronizeStream()
    rt.aclrtDeviceDisablePeerAccess(1)
    assert (read(rt, far, 1), code_of(rt.aclrtMemcpy, far, near)) == ([10], 107000)


def test_work_reaches_another_devices_gm_only_with_peer_access(two):
    (rt, near, far), ops = two, kernels(COPY)
    ops.copy[1, 1](far, near)
    with pytest.raises(spmd_ascend.AclError, match="GM of device 1, to which device 0 has no peer access"):
        rt.aclrtSynchronizeDevice()
    assert code_of(rt.aclrtMemsetAsync, far, 0) == code_of(rt.aclrtMemcpyAsync, far, rt.aclrtMallocHost(4)) == 107000
    rt.aclrtDeviceEnablePeerAccess(1)
    ops.copy[1, 1](near, far)
    rt.aclrtSynchronizeDevice()
    assert read(rt, near, 1) == [11]


def test_streams_and_events_of_another_device_are_refused_and_notifies_work(two):
    (rt, near, far), ops = two, kernels(COPY)
    event, notify = rt.aclrtCreateEvent(), rt.aclrtCreateNotify()
    stream = rt.aclrtCreateStream()
    rt.aclrtRecordEvent(event)
    rt.aclrtWaitAndResetNotify(notify)
    rt.aclrtSetDevice(1)
    assert code_of(ops.copy[1, 1, 0, stream], far, far) == 107003
    assert code_of(lambda: rt.aclrtMemcpyAsync(near, rt.aclrtMallocHost(4), stream=stream)) == 107003
    assert code_of(rt.aclrtRecordEvent, event) == code_of(rt.aclrtStreamWaitEvent, None, event) == 107003
    rt.aclrtSynchronizeEvent(event)
    assert rt.aclrtQueryEventStatus(event) == 1
    rt.aclrtRecordNotify(notify)
    rt.aclrtSetDevice(0)
    rt.aclrtSynchronizeStream()


def test_a_device_ends_with_its_last_reset_which_waits(each_rt):
    rt, pinned = each_rt, each_rt.aclrtMallocHost(4)
    # The code of aclrtGetDevice after each reset.
    for reset, codes in ((rt.aclrtResetDevice, [0, 107002]), (rt.aclrtResetDeviceForce, [107002])):
        resets = len(codes)
        rt.aclrtSetDevice(2)
        rt.aclrtSetDevice(2)
        rt.aclrtMemsetAsync(pinned, resets)
        assert [code_of(reset, 2) or code_of(rt.aclrtGetDevice) for _ in range(resets)] == codes
        assert pinned[0] == resets
    assert code_of(rt.aclrtSetDevice, rt.aclrtGetDeviceCount()) == 107001
    rt.aclrtSetDevice(0)


def test_each_device_has_its_own_gm_and_cores(tmp_path):
    (tmp_path / "small.toml").write_text('base = "ascend910b"\ndevices = 2\ncores = 1\ngm_bytes = 4096')
    text = """
__global__ __vector__ void k(__gm__ int* flag) {
    while (ReadGmByPassDCache(flag) == 0) {}
}"""
    ops = kernels(text, device="ascend910b")
    with spmd_ascend.Runtime(backend="local", device=tmp_path / "small.toml") as rt:
        flags = []
        for device in range(rt.aclrtGetDeviceCount()):
            rt.aclrtSetDevice(device)
            flags.append(rt.aclrtMalloc(4001))
            assert (rt.aclrtGetMemInfo(), code_of(rt.aclrtMalloc, 1)) == ((32, 4096), 207001)
            rt.aclrtMemset(flags[-1], device)
            ops.k[1](flags[-1])
        rt.aclrtSynchronizeDevice()
        rt.aclrtMemset(flags[0], 1)


def test_blocking_calls_overtake_queued_work_and_the_sync_form_of_free_does_not(each_rt):
    rt, gm, pinned = each_rt, each_rt.aclrtMalloc(8), each_rt.aclrtMallocHost(8)
    release = new_gate(rt, None)
    rt.aclrtMemsetAsync(gm, 2, 4)
    rt.aclrtMemcpyAsync(pinned, gm)
    rt.aclrtMemset(gm, 1)
    assert read(rt, gm, 2) == [0x01010101] * 2
    release()
    rt.aclrtFreeWithDevSync(gm)
    assert pinned.tolist() == [2] * 4 + [1] * 4


@pytest.mark.parametrize("freed", ["source", "destination"])
def test_a_queued_copy_of_freed_memory_fails_and_writes_nothing(each_rt, freed):
    rt, gm, pinned = each_rt, each_rt.aclrtMalloc(8), each_rt.aclrtMallocHost(8)
    rt.aclrtMemset(gm, 1)
    pinned[:] = 2
    release = new_gate(rt, None)
    rt.aclrtMemcpyAsync(gm, pinned)
    if freed == "destination":
        rt.aclrtFree(gm)
    else:
        rt.aclrtFreeHost(pinned)
    release()
    with pytest.raises(spmd_ascend.AclError, match=f"the {freed} of aclrtMemcpyAsync was freed before") as caught:
        rt.aclrtSynchronizeStream()
    assert (caught.value.code, len(caught.value.findings[0].locations)) == (507013, 3)
    assert freed == "destination" or read(rt, gm, 1) == [0x01010101]


def test_an_async_copy_of_pageable_memory_waits_for_its_stream_and_gives_its_error(each_rt):
    rt, gm, host = each_rt, each_rt.aclrtMalloc(4), np.zeros(4, np.uint8)
    rt.aclrtMemsetAsync(gm, 5)
    rt.aclrtMemcpyAsync(host, gm)
    assert host.tolist() == [5] * 4
    kernels(COPY).copy[1, 1](None, gm)
    assert code_of(rt.aclrtMemcpyAsync, gm, host) == 507035
    release = new_gate(rt, None)
    rt.aclrtMemcpyAsync(host, host)
    release()


@pytest.mark.parametrize("size", [100, (9 << 20) + 4])
def test_copies_and_memsets_in_parts_are_whole(each_rt, size):
    rt, (first, second) = each_rt, (each_rt.aclrtMalloc(size) for _ in range(2))
    source, target = rt.aclrtMallocHost(size), rt.aclrtMallocHost(size)
    source[:] = np.random.default_rng(0).integers(0, 255, size)
    for _ in range(4):
        rt.aclrtMemsetAsync(first, 3)
        rt.aclrtMemcpyAsync(first, source[: size // 2])
        rt.aclrtMemcpyAsync(second, first)
        rt.aclrtMemcpyAsync(second + 4, second, size - 4)
        rt.aclrtMemcpyAsync(target, second)
    rt.aclrtSynchronizeStream()
    assert (target[4 : size // 2 + 4] == source[: size // 2]).all() and (target[size // 2 + 4 :] == 3).all()


@pytest.mark.parametrize("pinned", [False, True])
def test_two_dimensional_copies(each_rt, pinned):
    rt, first, second = each_rt, each_rt.aclrtMalloc(64), each_rt.aclrtMalloc(64)
    source, target = ((rt.aclrtMallocHost(40) if pinned else np.empty(40, np.uint8)).reshape(4, 10) for _ in range(2))
    source.flat, target[:] = range(40), 99
    rt.aclrtMemcpy2d(first, 16, source, 10, 6, 4)
    rt.aclrtMemcpy2dAsync(second, 5, first + 1, 16, 5, 4)
    rt.aclrtMemcpy2dAsync(target, 10, second, 5, 4, 3)
    rt.aclrtSynchronizeStream()
    expected = np.full((4, 10), 99)
    expected[:3, :4] = source[:3, 1:5]
    assert (target == expected).all()
    assert code_of(rt.aclrtMemcpy2d, first, 4, source, 10, 6, 4) == 100000
    assert code_of(rt.aclrtMemcpy2d, first, 16, second, 16, 6, 4) == 100000
    assert code_of(rt.aclrtMemcpy2d, first, 20, source, 10, 6, 4) == 107000
    with pytest.raises(ValueError, match="the rows span 46 bytes, and dst has 40"):
        rt.aclrtMemcpy2d(target, 10, first, 10, 6, 5)

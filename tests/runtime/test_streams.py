"""Streams, contexts and failures, with no seed and with one."""

import threading
import time

import numpy as np
import pytest
from programs import code_of, kernels, new_gate, read

import spmd_ascend

SOURCE = """
__global__ void append(int* log, int value) { log[++log[0]] = value; }
__global__ void wait(volatile int* flag) {
    while (*flag == 0) {}
}
__global__ void fail(int* nothing) { *nothing = 1; }
__global__ __vector__ void endless() { for (;;) {} }
__global__ void handshake(volatile int* own, volatile int* other, int rounds) {
    for (int round = 1; round <= rounds; ++round) {
        *own = round;
        while (*other < round) {}
    }
}
__global__ void occupy(int* resident, volatile int* flag) {
    asc_atomic_max(resident + 1, asc_atomic_add(resident, 1) + 1);
    while (*flag == 0) {}
    asc_atomic_sub(resident, 1);
}
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


def zeros(rt, size=256):
    pointer = rt.aclrtMalloc(size)
    rt.aclrtMemset(pointer, 0)
    return pointer


def logged(rt, log):
    count, *values = read(rt, log, 64)
    return values[:count]


def test_a_stream_keeps_its_order_and_the_default_one_is_not_special(each_rt, ops):
    rt, log, held, other = each_rt, zeros(each_rt), each_rt.aclrtCreateStream(), each_rt.aclrtCreateStream()
    for blocked, free in ((held, None), (None, other)):
        rt.aclrtMemset(log, 0)
        release = new_gate(rt, blocked)
        for value in range(1, 9):
            ops.append[1, 1, 0, blocked](log, value)
        ops.append[1, 1, 0, free](log, 9)
        rt.aclrtSynchronizeStream(free)
        assert (rt.aclrtStreamQuery(free), rt.aclrtStreamQuery(blocked)) == (0, 1)
        release()
        rt.aclrtSynchronizeStream(blocked)
        assert logged(rt, log) == [9, *range(1, 9)]


def test_threads_share_the_default_stream_and_have_their_own_device(each_rt, ops):
    rt, log, seen = each_rt, zeros(each_rt), []
    release = new_gate(rt, None)

    def other():
        seen.append(rt.aclrtStreamQuery())
        rt.aclrtSetDevice(3)
        seen.extend([rt.aclrtGetDevice(), rt.aclrtStreamQuery()])
        rt.aclrtResetDevice(3)

    thread = threading.Thread(target=other)
    thread.start()
    thread.join()
    ops.append[1, 1](log, 1)
    release()
    assert (seen, rt.aclrtGetDevice()) == ([1, 3, 0], 0)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("seed", [None, 4])
def test_kernels_of_two_streams_run_at_the_same_time(ops, workers, seed):
    with spmd_ascend.Runtime(backend="local", workers=workers, seed=seed, timeout=60) as rt:
        flags = zeros(rt)
        ops.handshake[1, 1, 0, rt.aclrtCreateStream()](flags, flags + 128, 20)
        ops.handshake[1, 1, 0, rt.aclrtCreateStream()](flags + 128, flags, 20)
        rt.aclrtSynchronizeDevice()
        assert read(rt, flags, 64)[::32] == [20, 20]


def test_a_kernel_that_keeps_one_worker_does_not_hold_up_other_streams(rt, ops):
    stream, log = rt.aclrtCreateStream(), zeros(rt)
    ops.endless[1, 0, stream]()
    for value in range(4):
        ops.append[1, 1](log, value)
    rt.aclrtSynchronizeStream()
    with pytest.warns(RuntimeWarning, match="may drop endless"):
        rt.aclrtDestroyStreamForce(stream)
    assert logged(rt, log) == [0, 1, 2, 3]


def test_streams_share_the_cores_of_their_device(each_rt, ops):
    rt, resident, flag = each_rt, zeros(each_rt), zeros(each_rt)
    for _ in range(3):
        ops.occupy[40, 1, 0, rt.aclrtCreateStream()](resident, flag)
    while read(rt, resident, 1)[0] < 64:
        pass
    assert code_of(rt.aclrtSynchronizeDeviceWithTimeout, 200) == 507046
    rt.aclrtMemset(flag, 1)
    rt.aclrtSynchronizeDevice()
    assert read(rt, resident, 2) == [0, 64]


BATCH = """
__schedmode__(MODE) __global__ __mix__(0, 1) void k(__gm__ int* started) {
    AtomicAdd(started, 1);
    SyncAll();
}"""


@pytest.mark.full
@pytest.mark.parametrize(("mode", "started"), [(0, 24), (1, 0)])
def test_a_batch_launch_starts_only_when_all_its_cores_are_free(each_rt, ops, mode, started):
    rt, resident, flag, count = each_rt, zeros(each_rt), zeros(each_rt), zeros(each_rt)
    meeting = kernels(BATCH.replace("MODE", str(mode)))
    ops.occupy[40, 1, 0, rt.aclrtCreateStream()](resident, flag)
    while read(rt, resident, 1)[0] < 40:
        pass
    meeting.k[30](count)
    while code_of(rt.aclrtSynchronizeStreamWithTimeout, None, 200) and read(rt, count, 1)[0] < started:
        pass
    assert read(rt, count, 1) == [started]
    rt.aclrtMemset(flag, 1)
    rt.aclrtSynchronizeDevice()
    assert read(rt, count, 1) == [30]


def test_destroying_waits_and_the_forced_form_does_not(each_rt, ops):
    rt, log = each_rt, zeros(each_rt)
    waited, forced = rt.aclrtCreateStream(), rt.aclrtCreateStream()
    ops.append[1, 1, 0, waited](log, 1)
    rt.aclrtDestroyStream(waited)
    ops.wait[1, 1, 0, forced](zeros(rt))
    ops.append[1, 1, 0, forced](log, 2)
    with pytest.warns(RuntimeWarning, match="may drop append, because nothing has waited for it"):
        rt.aclrtDestroyStreamForce(forced)
    assert logged(rt, log) == [1]
    assert code_of(rt.aclrtStreamQuery, forced) == 107017


@pytest.mark.full
def test_an_abort_stops_the_kernel_drops_the_queue_and_leaves_the_stream_usable(each_rt, ops):
    rt, log, stream, event = each_rt, zeros(each_rt), each_rt.aclrtCreateStream(), each_rt.aclrtCreateEvent()
    ops.endless[3, 0, stream]()
    ops.append[1, 1, 0, stream](log, 1)
    rt.aclrtRecordEvent(event, stream)
    assert code_of(rt.aclrtSynchronizeStreamWithTimeout, stream, 30) == 507046
    rt.aclrtStreamAbort(stream)
    assert [code_of(rt.aclrtSynchronizeStream, stream) for _ in range(2)] == [107023, 0]
    assert (code_of(rt.aclrtSynchronizeEvent, event), rt.aclrtQueryEventStatus(event)) == (107023, 0)
    ops.append[1, 1, 0, stream](log, 2)
    rt.aclrtSynchronizeStream(stream)
    assert logged(rt, log) == [2]


@pytest.mark.full
def test_an_abort_ends_another_threads_wait(each_rt, ops):
    rt, stream = each_rt, each_rt.aclrtCreateStream()
    ops.wait[1, 1, 0, stream](zeros(rt))
    threading.Timer(0.3, rt.aclrtStreamAbort, [stream]).start()
    assert code_of(rt.aclrtSynchronizeStream, stream) == 107023


def test_by_default_an_error_is_read_once_and_later_tasks_run(each_rt, ops):
    rt, log, stream = each_rt, zeros(each_rt), each_rt.aclrtCreateStream()
    ops.fail[1, 1, 0, stream](None)
    ops.append[1, 1, 0, stream](log, 1)
    assert code_of(rt.aclrtSynchronizeStream) == 0
    assert [code_of(rt.aclrtSynchronizeStream, stream) for _ in range(2)] == [507035, 0]
    assert logged(rt, log) == [1]


def test_stop_on_failure_halts_its_whole_context_for_good_and_no_other(each_rt, ops):
    rt, log, first = each_rt, zeros(each_rt), each_rt.aclrtGetCurrentContext()
    context = rt.aclrtCreateContext(0)
    stream, other = rt.aclrtCreateStream(), rt.aclrtCreateStream()
    rt.aclrtSetStreamFailureMode(other, rt.ACL_STOP_ON_FAILURE)
    assert code_of(rt.aclrtSetStreamFailureMode, other, rt.ACL_CONTINUE_ON_FAILURE) == 107000
    assert code_of(rt.aclrtSetStreamFailureMode, stream, 2) == 100000
    release = new_gate(rt, stream)
    ops.wait[1, 1, 0, other](zeros(rt))
    ops.append[1, 1, 0, other](log, 1)
    ops.fail[1, 1, 0, stream](None)
    ops.append[1, 1, 0, stream](log, 2)
    release()
    assert [code_of(rt.aclrtSynchronizeStream, waited_for) for waited_for in (other, stream, stream, None)] == [
        507035
    ] * 4
    assert code_of(ops.append[1, 1], log, 3) == code_of(rt.aclrtRecordEvent, rt.aclrtCreateEvent()) == 507035
    rt.aclrtSetCurrentContext(first)
    ops.append[1, 1](log, 4)
    rt.aclrtSynchronizeDevice()
    rt.aclrtDestroyContext(context)
    assert logged(rt, log) == [4]


def test_a_context_owns_streams_events_and_notifies_but_not_memory(each_rt, ops):
    rt, first = each_rt, each_rt.aclrtGetCurrentContext()
    context = rt.aclrtCreateContext(0)
    log, stream, event, notify = zeros(rt), rt.aclrtCreateStream(), rt.aclrtCreateEvent(), rt.aclrtCreateNotify()
    release = new_gate(rt, stream)
    ops.append[1, 1, 0, stream](log, 1)
    rt.aclrtSetCurrentContext(first)
    rt.aclrtSynchronizeDevice()
    assert code_of(ops.append[1, 1, 0, stream], log, 2) == 107003
    release()
    rt.aclrtDestroyContext(context)
    calls = {rt.aclrtStreamQuery: stream, rt.aclrtRecordEvent: event, rt.aclrtRecordNotify: notify}
    calls[rt.aclrtSetCurrentContext] = context
    assert [code_of(call, handle) for call, handle in calls.items()] == [107017] * 4
    assert logged(rt, log) == [1]


def test_a_timeout_cancels_nothing(each_rt, ops):
    rt, log, event = each_rt, zeros(each_rt), each_rt.aclrtCreateEvent()
    release = new_gate(rt, None)
    ops.append[1, 1](log, 1)
    rt.aclrtRecordEvent(event)
    assert code_of(rt.aclrtSynchronizeEventWithTimeout, event, 10) == 507047
    assert code_of(rt.aclrtSynchronizeStreamWithTimeout, None, 0) == 507046
    assert code_of(rt.aclrtSynchronizeDeviceWithTimeout, -2) == 107000
    release()
    rt.aclrtSynchronizeEventWithTimeout(event, 60_000)
    assert logged(rt, log) == [1]


@pytest.mark.full
def test_a_host_that_sleeps_and_then_asks_is_not_called_stuck(rt, ops, monkeypatch):
    monkeypatch.setattr("host_runtime.scheduling.deadlock.PATIENCE_S", 0.5)
    flag = zeros(rt)
    ops.wait[1, 1](flag)
    time.sleep(1)
    assert rt.aclrtStreamQuery() == 1
    time.sleep(1)
    rt.aclrtMemset(flag, 1)
    rt.aclrtSynchronizeStream()


@pytest.mark.full
def test_the_limits_of_a_device():
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b") as rt:
        for create, limit, code in (
            (rt.aclrtCreateStream, 1983, 207008),
            (lambda: rt.aclrtCreateEventWithFlag(rt.ACL_EVENT_SYNC), 65536, 207007),
            (rt.aclrtCreateNotify, 8192, 207009),
        ):
            rt.aclrtSetDevice(0)
            assert [code_of(create) for _ in range(limit + 1)] == [0] * limit + [code]
            rt.aclrtSetDevice(1)
            assert code_of(create) == 0
        rt.aclrtSetDevice(0)
        assert code_of(rt.aclrtCreateContext, 0) == 207008


def test_handles_of_the_wrong_kind(rt):
    with pytest.raises(TypeError, match="the event must come from aclrtCreateEvent"):
        rt.aclrtRecordEvent(rt.aclrtCreateStream(), rt.aclrtCreateEvent())
    with pytest.raises(TypeError, match="the word must be a pointer"):
        rt.aclrtValueWait(np.zeros(1), 0)
    with pytest.raises(TypeError, match="must be callable"):
        rt.aclrtLaunchHostFunc(None, 3)

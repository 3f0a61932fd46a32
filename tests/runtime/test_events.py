"""Events, notifies, values and host code on streams, with no seed and with one."""

import contextlib
import threading

import numpy as np
import pytest
from programs import code_of, is_held, kernels, new_gate, read

import spmd_ascend

KINDS = {
    "plain": lambda rt: rt.aclrtCreateEvent(),
    "with flag": lambda rt: rt.aclrtCreateEventWithFlag(rt.ACL_EVENT_SYNC | rt.ACL_EVENT_TIME_LINE),
    "ex": lambda rt: rt.aclrtCreateEventExWithFlag(rt.ACL_EVENT_SYNC | rt.ACL_EVENT_TIME_LINE),
}


def streams(rt, count):
    return [rt.aclrtCreateStream() for _ in range(count)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_wait_is_for_the_work_before_the_record_and_outlives_the_event(each_rt, kind):
    rt, event, (producer, first, second) = each_rt, KINDS[kind](each_rt), streams(each_rt, 3)
    release_before = new_gate(rt, producer)
    rt.aclrtRecordEvent(event, producer)
    release_after = new_gate(rt, producer)
    rt.aclrtStreamWaitEvent(first, event)
    rt.aclrtStreamWaitEvent(second, event)
    assert is_held(rt, first) and rt.aclrtQueryEventStatus(event) == 0
    rt.aclrtDestroyEvent(event)
    release_before()
    rt.aclrtSynchronizeStream(first)
    rt.aclrtSynchronizeStream(second)
    assert is_held(rt, producer) and code_of(rt.aclrtDestroyEvent, event) == 107017
    release_after()


@pytest.mark.parametrize("kind", KINDS)
def test_a_wait_binds_to_the_latest_record_at_its_call(each_rt, kind):
    rt, event, (producer, early, late) = each_rt, KINDS[kind](each_rt), streams(each_rt, 3)
    release_early = new_gate(rt, early)
    rt.aclrtRecordEvent(event, producer)
    rt.aclrtStreamWaitEvent(early, event)
    release = new_gate(rt, producer)
    rt.aclrtRecordEvent(event, producer)
    needs_reset = pytest.warns(RuntimeWarning, match="recorded again with no reset")
    with needs_reset if kind == "with flag" else contextlib.nullcontext():
        rt.aclrtStreamWaitEvent(late, event)
    release_early()
    rt.aclrtSynchronizeStream(early)
    assert is_held(rt, late) and rt.aclrtQueryEventStatus(event) == 0
    release()
    rt.aclrtSynchronizeEvent(event)
    assert rt.aclrtQueryEventStatus(event) == 1


def test_before_any_record(each_rt):
    rt, (plain, with_flag, ex) = each_rt, (make(each_rt) for make in KINDS.values())
    assert [rt.aclrtQueryEventStatus(event) for event in (plain, with_flag, ex)] == [0, 0, 1]
    assert [code_of(rt.aclrtSynchronizeEvent, event) for event in (plain, with_flag, ex)] == [0, 0, 0]
    assert code_of(rt.aclrtStreamWaitEvent, None, plain) == 107000
    rt.aclrtStreamWaitEvent(None, ex)
    assert rt.aclrtStreamQuery() == 0
    rt.aclrtStreamWaitEvent(None, with_flag)
    assert is_held(rt, None) and rt.aclrtQueryEventWaitStatus(with_flag) == 1
    rt.aclrtRecordEvent(with_flag, rt.aclrtCreateStream())
    rt.aclrtSynchronizeStream()
    assert rt.aclrtQueryEventWaitStatus(with_flag) == 0


def test_what_each_kind_and_flag_allows(rt):
    for create in (rt.aclrtCreateEventWithFlag, rt.aclrtCreateEventExWithFlag):
        event = create(rt.ACL_EVENT_CAPTURE_STREAM_PROGRESS)
        rt.aclrtRecordEvent(event)
        rt.aclrtSynchronizeEvent(event)
        assert code_of(rt.aclrtStreamWaitEvent, None, event) == 107000
        assert code_of(rt.aclrtEventElapsedTime, event, event) == 107006
        assert [code_of(create, flags) for flags in (0, 0x4, 0x10)] == [107000, 107000, 207000]
    ex = KINDS["ex"](rt)
    assert code_of(rt.aclrtResetEvent, ex) == code_of(rt.aclrtQueryEventWaitStatus, ex) == 207000
    assert code_of(rt.aclrtResetEvent, rt.aclrtCreateEventWithFlag(rt.ACL_EVENT_TIME_LINE)) == 107000
    with pytest.warns(RuntimeWarning, match="aclrtResetEvent: it is undefined for an event from aclrtCreateEvent"):
        rt.aclrtResetEvent(rt.aclrtCreateEvent())


def test_a_reset_is_a_task_and_can_strand_a_second_waiter(each_rt):
    rt, event, (first, second) = each_rt, KINDS["with flag"](each_rt), streams(each_rt, 2)
    release_first, release_second = new_gate(rt, first), new_gate(rt, second)
    rt.aclrtRecordEvent(event)
    rt.aclrtStreamWaitEvent(first, event)
    rt.aclrtStreamWaitEvent(second, event)
    rt.aclrtResetEvent(event, first)
    rt.aclrtSynchronizeStream()
    assert rt.aclrtQueryEventStatus(event) == 1
    release_first()
    rt.aclrtSynchronizeStream(first)
    release_second()
    assert rt.aclrtQueryEventStatus(event) == 0 and is_held(rt, second)
    rt.aclrtRecordEvent(event)
    rt.aclrtSynchronizeStream(second)


def test_elapsed_time_covers_the_work_between_the_records(each_rt):
    rt, start, end = each_rt, each_rt.aclrtCreateEvent(), each_rt.aclrtCreateEvent()
    ops = kernels("""
__global__ void k() {
    const uint64_t start = clock();
    while (clock() - start < 20'000'000) {}
}""")
    rt.aclrtRecordEvent(start)
    assert code_of(rt.aclrtEventElapsedTime, start, end) == 507000
    ops.k[1, 1]()
    release = new_gate(rt, None)
    rt.aclrtRecordEvent(end)
    assert code_of(rt.aclrtEventElapsedTime, start, end) == 107006
    release()
    rt.aclrtSynchronizeStream()
    assert rt.aclrtEventElapsedTime(start, end) >= 20


def test_waiting_for_an_event_gives_the_error_of_work_before_it(each_rt):
    rt, before, after = each_rt, each_rt.aclrtCreateEvent(), each_rt.aclrtCreateEvent()
    rt.aclrtRecordEvent(before)
    kernels("__global__ void k(int* p) { *p = 1; }").k[1, 1](None)
    rt.aclrtRecordEvent(after)
    while rt.aclrtStreamQuery():
        pass
    assert [code_of(rt.aclrtSynchronizeEvent, event) for event in (before, after, after)] == [0, 507035, 0]


@pytest.mark.full
@pytest.mark.parametrize("wait", ["event", "notify"])
def test_a_streams_wait_times_out_in_seconds_and_its_later_tasks_run(each_rt, wait):
    rt, ran = each_rt, []
    if wait == "event":
        rt.aclrtSetOpWaitTimeout(1)
        rt.aclrtStreamWaitEvent(None, KINDS["with flag"](rt))
        rt.aclrtSetOpWaitTimeout(0)
    else:
        rt.aclrtWaitAndResetNotify(rt.aclrtCreateNotify(), None, 1)
    rt.aclrtLaunchHostFunc(None, lambda: ran.append(1))
    with pytest.raises(spmd_ascend.AclError, match="gave up at its timeout of 1 s") as caught:
        rt.aclrtSynchronizeStream()
    assert (caught.value.code, ran) == (107019, [1])


def test_one_record_of_a_notify_frees_one_waiter(each_rt):
    rt, notify, waiters = each_rt, each_rt.aclrtCreateNotify(), streams(each_rt, 2)
    for stream in waiters:
        rt.aclrtWaitAndResetNotify(notify, stream)
    for held in (2, 1, 0):
        assert sum(is_held(rt, stream) for stream in waiters) == held
        rt.aclrtRecordNotify(notify)
        rt.aclrtSynchronizeStream()
    rt.aclrtRecordNotify(notify)
    rt.aclrtSynchronizeStream()
    rt.aclrtWaitAndResetNotify(notify)
    rt.aclrtSynchronizeStream()
    rt.aclrtWaitAndResetNotify(notify)
    assert is_held(rt, None)
    rt.aclrtRecordNotify(notify, waiters[0])


@pytest.mark.parametrize(
    ("flag", "value", "holds", "frees"),
    [(0, 5, 4, 6), (0, -2, -3, 1), (0, 1, -(1 << 62), 1), (1, 1 << 40, 0, 1 << 40), (2, 6, 9, 4), (3, 1, -2, -4)],
)
def test_a_value_wait_compares_as_its_flag_says(each_rt, flag, value, holds, frees):
    rt, word, stream = each_rt, each_rt.aclrtMalloc(8), each_rt.aclrtCreateStream()
    rt.aclrtMemcpy(word, np.array([holds], np.int64))
    rt.aclrtValueWait(word, value, flag, stream)
    assert is_held(rt, stream)
    rt.aclrtValueWrite(word, frees)
    rt.aclrtValueWrite(word, holds)
    rt.aclrtSynchronizeDevice()


def test_a_running_kernel_can_be_the_other_party_of_values(each_rt):
    ops = kernels("""
__global__ void serve(volatile uint64_t* words) {
    for (uint64_t round = 1; round <= 5; ++round) {
        while (words[0] != round) {}
        words[16] = round;
    }
}""")
    rt, words = each_rt, each_rt.aclrtMalloc(256)
    rt.aclrtMemset(words, 0)
    ops.serve[1, 1, 0, rt.aclrtCreateStream()](words)
    for round_ in range(1, 6):
        rt.aclrtValueWrite(words, round_)
        rt.aclrtValueWait(words + 128, round_, rt.ACL_STREAM_WAIT_VALUE_EQ)
    rt.aclrtSynchronizeStream()
    assert read(rt, words + 128, 2) == [5, 0]


def test_bad_words(rt):
    word = rt.aclrtMalloc(32)
    assert code_of(rt.aclrtValueWrite, word + 4, 1) == 107008
    assert code_of(rt.aclrtValueWait, word, 1, 4) == code_of(rt.aclrtValueWrite, word, 1, 1) == 107000
    rt.aclrtMemset(word, 0)
    rt.aclrtValueWait(word, 1)
    assert is_held(rt, None)
    rt.aclrtFree(word)
    assert code_of(rt.aclrtSynchronizeStream) == 507013


def test_a_host_function_comes_between_its_neighbours_on_another_thread(each_rt):
    rt, pinned, gm, seen = each_rt, each_rt.aclrtMallocHost(4), each_rt.aclrtMalloc(4), []

    def function():
        seen.extend([pinned[0], threading.current_thread() is threading.main_thread(), code_of(rt.aclrtMalloc, 4)])
        pinned[:] = 9

    rt.aclrtMemsetAsync(pinned, 7)
    rt.aclrtLaunchHostFunc(None, function)
    rt.aclrtMemcpyAsync(gm, pinned)
    rt.aclrtSynchronizeStream()
    assert (seen, read(rt, gm, 1)) == ([7, False, 107002], [0x09090909])


@pytest.mark.full
def test_a_host_function_that_waits_holds_up_only_its_stream(each_rt):
    rt, go, (first, second) = each_rt, threading.Event(), streams(each_rt, 2)
    rt.aclrtLaunchHostFunc(first, go.wait)
    assert is_held(rt, first)
    rt.aclrtLaunchHostFunc(second, go.set)
    rt.aclrtSynchronizeStream(first)


def test_what_a_host_function_raises_is_its_streams_error(each_rt):
    each_rt.aclrtLaunchHostFunc(None, lambda: 1 / 0)
    with pytest.raises(spmd_ascend.AclError, match="ZeroDivisionError") as caught:
        each_rt.aclrtSynchronizeStream()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_callbacks_run_on_the_subscribed_thread_and_may_hold_their_stream(each_rt):
    rt, own, ran, (blocking, free) = each_rt, threading.get_ident(), [], streams(each_rt, 2)
    assert code_of(rt.aclrtLaunchCallback, print, rt.ACL_CALLBACK_BLOCK, blocking) == 107015
    assert code_of(rt.aclrtProcessReport, 1) == 107012
    rt.aclrtSubscribeReport(own, blocking)
    rt.aclrtSubscribeReport(own, free)
    assert code_of(rt.aclrtSubscribeReport, own + 1, free) == 107012
    assert code_of(rt.aclrtUnSubscribeReport, own + 1, free) == 107012
    assert code_of(rt.aclrtProcessReport, 10) == 507012
    rt.aclrtLaunchCallback(lambda: ran.append("free"), rt.ACL_CALLBACK_NO_BLOCK, free)
    rt.aclrtSynchronizeStream(free)
    rt.aclrtLaunchCallback(lambda: ran.append("blocking"), rt.ACL_CALLBACK_BLOCK, blocking)
    assert is_held(rt, blocking) and ran == []
    rt.aclrtProcessReport(-1)
    rt.aclrtProcessReport(-1)
    rt.aclrtSynchronizeStream(blocking)
    assert ran == ["free", "blocking"]
    with pytest.warns(RuntimeWarning, match="forbids host functions and callbacks on one stream"):
        rt.aclrtLaunchHostFunc(free, list)
    rt.aclrtSetDevice(1)
    assert code_of(rt.aclrtSubscribeReport, own) == 107012
    rt.aclrtSetDevice(0)
    rt.aclrtUnSubscribeReport(own, blocking)
    rt.aclrtDestroyStream(free)
    assert code_of(rt.aclrtProcessReport, 1) == 107012

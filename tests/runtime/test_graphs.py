"""Capturing, building, replaying and updating graphs."""

import json
import threading

import numpy as np
import pytest
from programs import code_of, is_held, kernels, new_gate, read

import spmd_ascend

KERNELS = """
__global__ void note(int* log, int task) { log[asc_atomic_add(log, 1) + 1] = task; }
__global__ void count_down(int* value) { *value -= 1; }
__global__ void fail(int* nothing) { *nothing = 1; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


def ints(rt, *values):
    pointer = rt.aclrtMalloc(256)
    rt.aclrtMemcpy(pointer, np.array([*values, *[0] * (64 - len(values))], np.int32))
    return pointer


def logged(rt, log):
    rt.aclrtSynchronizeDevice()
    count, *tasks = read(rt, log, 64)
    return tasks[:count]


def new_event(rt):
    return rt.aclrtCreateEventExWithFlag(rt.ACL_EVENT_SYNC)


def follow(rt, stream, other):
    rt.aclrtRecordEvent(event := new_event(rt), other)
    rt.aclrtStreamWaitEvent(stream, event)


def capture(rt, stream, work):
    rt.aclmdlRICaptureBegin(stream)
    work()
    return rt.aclmdlRICaptureEnd(stream)


def diamond(rt, ops, log):
    """0, then 1 and 2 side by side, then 3."""
    main, side = rt.aclrtCreateStream(), rt.aclrtCreateStream()
    rt.aclmdlRICaptureBegin(main)
    ops.note[1, 1, 0, main](log, 0)
    follow(rt, side, main)
    ops.note[1, 1, 0, main](log, 1)
    ops.note[1, 1, 0, side](log, 2)
    follow(rt, main, side)
    ops.note[1, 1, 0, main](log, 3)
    return rt.aclmdlRICaptureEnd(main)


# Capture


def test_captured_work_runs_only_in_each_replay_and_in_its_streams_order(each_rt, ops):
    rt, log, stream = each_rt, ints(each_rt), each_rt.aclrtCreateStream()
    graph = capture(rt, stream, lambda: [ops.note[1, 1, 0, stream](log, task) for task in (1, 2)])
    rt.aclrtDestroyStream(stream)
    assert logged(rt, log) == []
    for _ in range(2):
        rt.aclmdlRIExecuteAsync(graph)
        ops.note[1, 1](log, 3)
    assert logged(rt, log) == [1, 2, 3] * 2


def test_a_replay_copies_what_pinned_memory_holds_then_and_runs_host_functions(each_rt):
    rt, stream, seen = each_rt, each_rt.aclrtCreateStream(), []
    source, target, gm = rt.aclrtMallocHost(4), rt.aclrtMallocHost(4), rt.aclrtMalloc(4)
    rt.aclmdlRICaptureBegin(stream)
    rt.aclrtMemcpyAsync(gm, source, stream=stream)
    rt.aclrtMemcpyAsync(target, gm, stream=stream)
    rt.aclrtLaunchHostFunc(stream, lambda: seen.append(int(target[0])))
    graph = rt.aclmdlRICaptureEnd(stream)
    for value in (5, 6):
        source[:] = value
        rt.aclmdlRIExecute(graph)
    assert seen == [5, 6]


def test_seeds_reorder_the_branches_and_nothing_else(ops):
    with spmd_ascend.Runtime(backend="local", seed=1) as rt:
        log, orders = ints(rt), set()
        graph = diamond(rt, ops, log)
        for _ in range(40):
            rt.aclrtMemset(log, 0)
            rt.aclmdlRIExecuteAsync(graph)
            orders.add(tuple(logged(rt, log)))
    assert orders == {(0, 1, 2, 3), (0, 2, 1, 3)}


FORBIDDEN = {
    "a wait for the stream": (lambda rt, stream, gm: rt.aclrtSynchronizeStream(stream), 107027),
    "a query of the stream": (lambda rt, stream, gm: rt.aclrtStreamQuery(stream), 107027),
    "a wait for the device": (lambda rt, stream, gm: rt.aclrtSynchronizeDevice(), 107027),
    "a blocking copy": (lambda rt, stream, gm: rt.aclrtMemcpy(gm, np.zeros(1)), 107030),
    "a blocking memset": (lambda rt, stream, gm: rt.aclrtMemset(gm, 0), 107030),
    "a wait for no record": (lambda rt, stream, gm: rt.aclrtStreamWaitEvent(stream, new_event(rt)), 107024),
    "the default stream's joining": (lambda rt, stream, gm: follow(rt, None, stream), 107031),
}


@pytest.mark.parametrize("what", FORBIDDEN)
def test_what_a_capture_forbids_invalidates_it(rt, what):
    (call, code), stream, gm = FORBIDDEN[what], rt.aclrtCreateStream(), rt.aclrtMalloc(8)
    rt.aclmdlRICaptureBegin(stream)
    assert rt.aclmdlRICaptureGetInfo(stream)[0] == rt.ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE
    codes = [
        code_of(call, rt, stream, gm),
        rt.aclmdlRICaptureGetInfo(stream)[0],
        code_of(rt.aclmdlRICaptureEnd, stream),
    ]
    assert codes == [code, rt.ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED, rt.ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED]
    assert rt.aclmdlRICaptureGetInfo(stream) == (rt.ACL_MODEL_RI_CAPTURE_STATUS_NONE, None)


def on_another_thread(call, *arguments):
    codes = []
    thread = threading.Thread(target=lambda: codes.append(code_of(call, *arguments)))
    thread.start()
    thread.join()
    return codes[0]


@pytest.mark.parametrize(("mode", "here", "there"), [(0, 107030, 107030), (1, 107030, 0), (2, 0, 0)])
def test_the_mode_says_which_threads_may_set_memory(rt, mode, here, there):
    stream, gm, codes = rt.aclrtCreateStream(), rt.aclrtMalloc(8), []
    for attempt in (code_of, on_another_thread):
        rt.aclmdlRICaptureBegin(stream, mode)
        codes.append(attempt(rt.aclrtMemset, gm, 0))
        code_of(rt.aclmdlRICaptureEnd, stream)
    assert codes == [here, there]


def test_a_thread_can_relax_its_own_mode(rt):
    stream, gm = rt.aclrtCreateStream(), rt.aclrtMalloc(8)
    rt.aclmdlRICaptureBegin(stream)
    before = rt.aclmdlRICaptureThreadExchangeMode(rt.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
    rt.aclrtMemset(gm, 1)
    assert rt.aclmdlRICaptureThreadExchangeMode(before) == rt.ACL_MODEL_RI_CAPTURE_MODE_RELAXED
    assert on_another_thread(rt.aclmdlRICaptureEnd, stream) == rt.ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD
    rt.aclmdlRICaptureEnd(stream)
    assert read(rt, gm, 1) == [0x01010101]


def test_a_stream_that_joins_must_come_back(rt, ops):
    main, side, log = rt.aclrtCreateStream(), rt.aclrtCreateStream(), ints(rt)
    assert code_of(rt.aclmdlRICaptureBegin, None) == rt.ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT
    assert code_of(rt.aclmdlRICaptureEnd, main) == rt.ACL_ERROR_RT_STREAM_NOT_CAPTURED
    rt.aclmdlRICaptureBegin(main)
    follow(rt, side, main)
    ops.note[1, 1, 0, side](log, 1)
    with pytest.raises(ValueError, match="needs pointers from aclrtMalloc"):
        ops.note[1, 1, 0, side](np.zeros(2, np.int32), 1)
    assert code_of(rt.aclmdlRICaptureEnd, side) == rt.ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED
    assert code_of(rt.aclmdlRICaptureEnd, main) == rt.ACL_ERROR_RT_STREAM_UNJOINED


def test_an_update_replaces_the_launches_of_a_group(each_rt, ops):
    rt, log, stream = each_rt, ints(each_rt), each_rt.aclrtCreateStream()
    rt.aclmdlRICaptureBegin(stream)
    ops.note[1, 1, 0, stream](log, 1)
    rt.aclmdlRICaptureTaskGrpBegin(stream)
    ops.note[1, 1, 0, stream](log, 2)
    group = rt.aclmdlRICaptureTaskGrpEnd(stream)
    graph = rt.aclmdlRICaptureEnd(stream)
    rt.aclmdlRIExecuteAsync(graph, stream)
    rt.aclmdlRICaptureTaskUpdateBegin(stream, group)
    ops.note[1, 1, 0, stream](log, 9)
    rt.aclmdlRICaptureTaskUpdateEnd(stream)
    rt.aclmdlRIExecuteAsync(graph, stream)
    assert logged(rt, log) == [1, 2, 1, 9]


def test_external_events_reach_into_and_out_of_each_replay(each_rt, ops):
    rt, log, inward, outward = each_rt, ints(each_rt), new_event(each_rt), new_event(each_rt)
    before, inside, after = (rt.aclrtCreateStream() for _ in range(3))
    rt.aclmdlRICaptureBegin(inside)
    rt.aclrtStreamWaitEventWithFlag(inside, inward, 0, rt.ACL_EVENT_WAIT_EXTERNAL)
    ops.note[1, 1, 0, inside](log, 2)
    rt.aclrtRecordEventWithFlag(outward, inside, rt.ACL_EVENT_RECORD_EXTERNAL)
    graph = rt.aclmdlRICaptureEnd(inside)
    for _ in range(2):
        release = new_gate(rt, before)
        ops.note[1, 1, 0, before](log, 1)
        rt.aclrtRecordEvent(inward, before)
        rt.aclmdlRIExecuteAsync(graph, inside)
        rt.aclrtStreamWaitEvent(after, outward)
        ops.note[1, 1, 0, after](log, 3)
        assert is_held(rt, after) and code_of(rt.aclmdlRIDestroy, graph) == rt.ACL_ERROR_RT_MODEL_RUNNING
        release()
        rt.aclrtSynchronizeDevice()
    rt.aclmdlRIDestroy(graph)
    assert logged(rt, log) == [1, 2, 3] * 2 and code_of(rt.aclmdlRIExecute, graph) == rt.ACL_ERROR_RT_INVALID_HANDLE


def test_a_failure_in_a_graph_is_that_of_the_replaying_stream(each_rt, ops):
    rt, stream = each_rt, each_rt.aclrtCreateStream()
    rt.aclmdlRIExecuteAsync(capture(rt, stream, lambda: ops.fail[1, 1, 0, stream](None)))
    with pytest.raises(spmd_ascend.AclError, match="null"):
        rt.aclrtSynchronizeStream()


def test_a_graph_describes_itself(rt, ops, tmp_path, capsys):
    graph = diamond(rt, ops, ints(rt))
    rt.aclmdlRISetName(graph, 'step "é"')
    rt.aclmdlRIDebugJsonPrint(graph, tmp_path / "graph.json")
    rt.aclmdlRIDebugPrint(graph)
    tasks = json.loads((tmp_path / "graph.json").read_text())["traceEvents"]
    assert [task["name"] for task in tasks].count("note") == capsys.readouterr().out.count(": note at") == 4
    assert {task["pid"] for task in tasks} == {rt.aclmdlRIGetId(graph)} and rt.aclmdlRIGetName(graph) == 'step "é"'


# Building by hand


def bound_streams(rt, graph, count):
    """The first is the head."""
    streams = [rt.aclrtCreateStreamWithConfig(0, rt.ACL_STREAM_PERSISTENT) for _ in range(count)]
    for index, stream in enumerate(streams):
        rt.aclmdlRIBindStream(graph, stream, rt.ACL_MODEL_STREAM_FLAG_DEFAULT if index else 0)
    return streams


def test_labels_make_a_loop_whose_count_is_read_in_each_replay(each_rt, ops):
    rt, log, left, graph = each_rt, ints(each_rt), ints(each_rt), each_rt.aclmdlRIBuildBegin()
    (head,), again, done = bound_streams(rt, graph, 1), rt.aclrtCreateLabel(), rt.aclrtCreateLabel()
    rt.aclrtSetLabel(again, head)
    ops.note[1, 1, 0, head](log, 1)
    ops.count_down[1, 1, 0, head](left)
    rt.aclrtSwitchLabelByIndex(left, 2, rt.aclrtCreateLabelList([done, again]), head)
    rt.aclrtSetLabel(done, head)
    ops.note[1, 1, 0, head](log, 2)
    rt.aclmdlRIEndTask(graph, head)
    assert code_of(rt.aclmdlRIExecute, graph) == rt.ACL_ERROR_RT_PARAM_INVALID
    rt.aclmdlRIBuildEnd(graph)
    for turns in (3, 1):
        rt.aclrtMemcpy(left, np.array([turns], np.int32))
        rt.aclmdlRIExecute(graph)
    assert logged(rt, log) == [1, 1, 1, 2, 1, 2]


@pytest.mark.parametrize(("left", "taken"), [(-5, [1, 3]), (7, [2, 3])])
def test_a_switch_chooses_a_stream_and_a_stream_starts_another(each_rt, ops, left, taken):
    rt, log, values, graph = each_rt, ints(each_rt), ints(each_rt, left, 0), each_rt.aclmdlRIBuildBegin()
    head, if_less, last = bound_streams(rt, graph, 3)
    rt.aclrtSwitchStream(values, rt.ACL_RT_LESS, values + 4, rt.ACL_RT_SWITCH_INT32, if_less, head)
    for task, stream in ((1, if_less), (2, head)):
        ops.note[1, 1, 0, stream](log, task)
        rt.aclrtActiveStream(last, stream)
    ops.note[1, 1, 0, last](log, 3)
    rt.aclmdlRIEndTask(graph, last)
    rt.aclmdlRIBuildEnd(graph)
    rt.aclmdlRIExecuteAsync(graph)
    assert logged(rt, log) == taken


# Checks


def test_check_finds_a_race_inside_a_graph_and_a_buffer_that_was_freed(ops):
    with spmd_ascend.Runtime(backend="local", check=True) as rt:
        main, side, shared, own = rt.aclrtCreateStream(), rt.aclrtCreateStream(), ints(rt), ints(rt)
        rt.aclmdlRICaptureBegin(main)
        follow(rt, side, main)
        ops.count_down[1, 1, 0, main](shared)
        rt.aclrtMemsetAsync(shared, 0, stream=side)
        follow(rt, main, side)
        racy = rt.aclmdlRICaptureEnd(main)
        with pytest.raises(spmd_ascend.AclError, match=r"(?s)stream-race.*in a graph that is replayed at"):
            rt.aclmdlRIExecute(racy)

        stale = capture(rt, main, lambda: ops.count_down[1, 1, 0, main](own))
        rt.aclmdlRIExecute(stale)
        rt.aclrtFree(own)
        ints(rt)  # it may be given the same address
        with pytest.raises(spmd_ascend.AclError, match=r"(?s)use-after-free.*replayed.*it is freed at.*aclrtFree\(own"):
            rt.aclmdlRIExecute(stale)

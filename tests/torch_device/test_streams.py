"""torch's streams, events and graphs order work as the real ones do, and no more."""

import threading

import pytest
import torch

import spmd_ascend
from spmd_ascend.bindings.handles import Stream


def current_handle(runtime):
    return Stream(torch.npu.current_stream().npu_stream, runtime)


def hand_over(order):
    """Writes a tensor on one stream and reads it on another, with `order(writer, reader)` between the two."""
    x = torch.zeros(4).npu()
    writer, reader = torch.npu.Stream(), torch.npu.Stream()
    torch.npu.synchronize()
    with torch.npu.stream(writer):
        x.fill_(5)
    order(writer, reader)
    with torch.npu.stream(reader):
        values = x.tolist()
    torch.npu.synchronize()
    return values


def through_torchs_event(writer, reader):
    event = torch.Event("npu")
    event.record(writer)
    event.wait(reader)


def by_polling(is_done):
    while not is_done():
        pass


@pytest.mark.parametrize(
    "order",
    [
        lambda writer, reader: reader.wait_stream(writer),
        lambda writer, reader: reader.wait_event(writer.record_event()),
        through_torchs_event,
        lambda writer, reader: writer.synchronize(),
        lambda writer, reader: writer.record_event().synchronize(),
        lambda writer, reader: by_polling(writer.query),
        lambda writer, reader: by_polling(writer.record_event().query),
        lambda writer, reader: torch.npu.synchronize(),
        lambda writer, reader: torch.accelerator.synchronize(),
    ],
)
def test_a_wait_orders_two_streams(npu, order):
    assert hand_over(order) == [5, 5, 5, 5]


@pytest.mark.parametrize(
    "order",
    [
        lambda writer, reader: None,
        lambda writer, reader: writer.wait_stream(reader),
        lambda writer, reader: writer.record_event(),
        lambda writer, reader: reader.wait_event(torch.npu.Event()),
        lambda writer, reader: torch.npu.default_stream().synchronize(),
        lambda writer, reader: torch.npu.synchronize(1),
        lambda writer, reader: (torch.npu.memory_stats(), torch.npu.mem_get_info(), torch.npu.manual_seed(1)),
    ],
)
def test_nothing_else_orders_them(npu, order):
    with pytest.raises(spmd_ascend.AclError, match="torch's stream") as raised:
        hand_over(order)
    (finding,) = raised.value.findings
    assert (finding.kind, finding.locations[0].file) == ("stream-race", __file__)


def test_an_error_crosses_torchs_cpp_whole(npu):
    stream = torch.npu.current_stream()
    npu.aclrtLaunchHostFunc(current_handle(npu), lambda: 1 / 0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError") as raised:
        stream.synchronize()
    assert raised.value.code == 507000


def test_a_query_does_not_wait(npu):
    stream, gate = torch.npu.current_stream(), threading.Event()
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    assert end.query()
    start.record()
    npu.aclrtLaunchHostFunc(current_handle(npu), gate.wait)
    end.record()
    answers = [stream.query(), end.query()]
    gate.set()
    stream.synchronize()
    assert [*answers, stream.query(), end.query()] == [False, False, True, True]
    assert start.elapsed_time(end) > 0
    for other, reason in (torch.npu.Event(True), "have been recorded"), (stream.record_event(), "enable_timing=True"):
        with pytest.raises(RuntimeError, match=reason):
            start.elapsed_time(other)


def test_each_thread_and_device_has_a_current_stream(npu):
    default, side, seen = torch.npu.default_stream(), torch.npu.Stream(device=1, priority=-1), []
    with torch.npu.stream(side), torch.npu.stream(None):
        assert (torch.npu.current_device(), torch.npu.current_stream(0)) == (1, default)
        assert torch.npu.current_stream() == torch.accelerator.current_stream() == side
        thread = threading.Thread(target=lambda: seen.append(torch.npu.current_stream(1)))
        thread.start()
        thread.join()
    assert seen == [torch.npu.current_stream(1)] == [torch.npu.default_stream(1)]
    assert (torch.npu.current_stream(), side.priority, default.priority) == (default, -1, 0)
    assert 0 != default.npu_stream == default.native_handle != side.npu_stream


def test_streams_come_from_a_pool(npu):
    assert len({torch.npu.Stream() for _ in range(100)} - {torch.npu.default_stream()}) == 32


def test_a_backward_pass_runs_on_the_stream_of_its_forward_pass(npu):
    x, side, seen = torch.ones(2).npu().requires_grad_(), torch.npu.Stream(), []
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        y = 3 * x
        y.register_hook(lambda _gradient: seen.append(torch.npu.current_stream()))
    torch.npu.current_stream().wait_stream(side)
    y.sum().backward()
    assert (seen, x.grad.tolist()) == ([side], [3, 3])


def test_a_graph_runs_only_when_it_is_replayed(npu):
    x, graph, side = torch.ones(2).npu(), torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph, pool=torch.npu.graph_pool_handle()):
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            assert torch.npu.is_current_stream_capturing()
            x.mul_(2)
        torch.npu.current_stream().wait_stream(side)
        y = x + 1
    assert (x.tolist(), torch.npu.is_current_stream_capturing()) == ([1, 1], False)
    graph.replay()
    graph.replay()
    assert y.tolist() == [5, 5]


def test_a_graph_may_die_during_its_replay(npu):
    graph, gate, calls = torch.npu.NPUGraph(), threading.Event(), []
    with torch.npu.graph(graph):
        npu.aclrtLaunchHostFunc(current_handle(npu), lambda: calls.append(gate.wait()))
    graph.replay()
    del graph
    torch.empty(1, device="npu")
    gate.set()
    torch.npu.synchronize()
    torch.npu.empty_cache()
    assert (calls, npu._host.graphs._graphs) == ([True], {})


def test_a_launch_in_a_graph_is_updated(npu):
    ops = spmd_ascend.compile(source="__global__ void put(int* x, int value) { *x = value; }")
    x, graph = torch.zeros(1, dtype=torch.int32).npu(), torch.npu.NPUGraph()
    updated, updater = torch.npu.ExternalEvent(), torch.npu.Stream()
    with torch.npu.graph(graph):
        stream = torch.npu.current_stream()
        updated.wait(stream)
        updated.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        ops.put[1, 1](x, 1)
        group = torch.npu.graph_task_group_end(stream)
    for value in (2, 3):
        graph.replay()
        with torch.npu.stream(updater):
            torch.npu.graph_task_update_begin(updater, group)
            ops.put[1, 1](x, value)
            torch.npu.graph_task_update_end(updater)
            updated.record(updater)
        assert x.item() == value


def test_a_wrong_capture_is_refused_and_leaves_the_streams_usable(npu):
    graph = torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match="cannot be captured on the default stream"):
        graph.capture_begin()
    with pytest.raises(spmd_ascend.AclError) as raised, torch.npu.graph(graph):
        torch.npu.current_stream().synchronize()
    assert raised.value.code == 107027
    with pytest.raises(RuntimeError, match="has captured nothing"):
        graph.replay()
    assert torch.npu.current_stream() == torch.npu.default_stream()
    torch.npu.synchronize()

"""Hangs that need the device to share out its cores badly are found in a run in which it shares them out well."""

import contextlib
from pathlib import Path

import pytest
from case_files import cited_lines, compile_alone, marked_lines
from programs import code_of

import spmd_ascend

KERNELS = Path(__file__).with_name("streams") / "cores.asc"
PER_THREAD = ("thread_barrier", "take_turns", "under_a_lock", "await_flag", "await_by_atomic", "raise_flag", "idle")


@pytest.fixture(scope="module")
def ops():
    return compile_alone(KERNELS)


class Scene:
    def __init__(self, rt, ops):
        self.rt, self.ops, self.streams = rt, ops, [rt.aclrtCreateStream() for _ in range(3)]

    def words(self):
        pointer = self.rt.aclrtMalloc(4096)
        self.rt.aclrtMemset(pointer, 0)
        return pointer

    def launch(self, name, blocks, stream, *arguments):
        threads = [64] if name in PER_THREAD else []
        self.ops[name][blocks, *threads, 0, self.streams[stream]](*(arguments or [self.words()]))

    def hangs(self):
        code_of(self.rt.aclrtSynchronizeDevice)
        assert all(finding.kind == "deadlock" for finding in self.rt.findings), self.rt.findings
        return self.rt.findings


@pytest.fixture
def scene(ops):
    with spmd_ascend.Runtime(backend="local", workers=2, check=True, timeout=60) as rt:
        yield Scene(rt, ops)


@pytest.mark.parametrize(
    ("launches", "can_hang"),
    [
        ("meet 33, meet 33", True),
        ("meet 33, meet 32", False),
        ("meet 23, meet 22, meet 22", True),
        ("meet 64, meet_in_batch 64", False),
        ("meet_if_asked 64, meet 64", False),
        ("meet_by_flag 40, wait_for_last 40", True),
        ("report_to_first 64, report_to_first 64", False),
        ("scalar_barrier 40, thread_barrier 40", True),
        ("take_turns 64, take_turns 64", False),
        ("under_a_lock 64, under_a_lock 64", False),
    ],
)
def test_launches_on_streams_of_their_own(scene, launches, can_hang):
    for stream, launch in enumerate(launches.split(", ")):
        name, blocks = launch.split()
        scene.launch(name, int(blocks), stream)
    assert ["can split the device's 64 cores" in hang.message for hang in scene.hangs()] == [True] * can_hang


def test_the_report_has_the_wait_and_the_launches(scene):
    scene.launch("meet", 64, 0)
    scene.launch("meet", 64, 1)
    (hang,) = scene.hangs()
    assert cited_lines(KERNELS, [hang]) == marked_lines(KERNELS) and cited_lines(Path(__file__), [hang])
    assert "needs 64 cores at once" in str(hang) and "__schedmode__(1)" in str(hang)


def test_an_event_or_a_wait_keeps_them_apart(scene):
    rt, event = scene.rt, scene.rt.aclrtCreateEvent()
    scene.launch("meet", 64, 0)
    rt.aclrtRecordEvent(event, scene.streams[0])
    rt.aclrtStreamWaitEvent(scene.streams[1], event)
    scene.launch("meet", 64, 1)
    scene.launch("meet", 64, 1)
    rt.aclrtSynchronizeStream(scene.streams[1])
    scene.launch("meet", 64, 2)
    assert not scene.hangs()


def test_each_device_has_its_own_cores(scene):
    scene.launch("meet", 64, 0)
    scene.rt.aclrtSetDevice(1)
    scene.streams[1] = scene.rt.aclrtCreateStream()
    scene.launch("meet", 64, 1)
    assert not scene.hangs()
    scene.rt.aclrtSetDevice(0)
    assert not scene.hangs()


@pytest.mark.parametrize("forks", [False, True])
def test_the_branches_of_a_graph(scene, forks):
    rt, (main, side, _), words = scene.rt, scene.streams, scene.words()
    fork, join = (rt.aclrtCreateEventExWithFlag(rt.ACL_EVENT_SYNC) for _ in range(2))
    rt.aclmdlRICaptureBegin(main, rt.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)
    rt.aclrtRecordEvent(fork, main)
    rt.aclrtStreamWaitEvent(side, fork)
    scene.launch("meet", 64, 0, words)
    scene.launch("meet", 64, int(forks), words)
    rt.aclrtRecordEvent(join, side)
    rt.aclrtStreamWaitEvent(main, join)
    graph = rt.aclmdlRICaptureEnd(main)
    for _ in range(2):
        rt.aclmdlRIExecuteAsync(graph, main)
    assert len(scene.hangs()) == forks


@pytest.mark.parametrize(("blocks", "pollers", "can_hang"), [(64, 64, True), (63, 63, False), (200, 1, False)])
def test_pollers_can_leave_no_core_for_the_kernel_that_they_wait_for(scene, blocks, pollers, can_hang):
    flag = scene.words()
    scene.launch("raise_flag", 1, 0, flag)
    scene.launch("await_flag", blocks, 1, flag, pollers)
    assert ["leave it too few cores" in hang.message for hang in scene.hangs()] == [True] * can_hang


def test_two_pollers_can_fill_the_device_together(scene):
    flag = scene.words()
    scene.launch("raise_flag", 1, 0, flag)
    scene.launch("await_flag", 32, 1, flag, 32)
    scene.launch("await_by_atomic", 32, 2, flag)
    (hang,) = scene.hangs()
    assert hang.message.startswith("await_flag on stream 2 and await_by_atomic on stream 3 can wait for ever")


def test_a_lock_that_two_streams_share_is_no_flag(scene):
    lock = scene.words()
    for stream in range(2):
        scene.launch("under_a_lock", 64, stream, lock)
    assert not scene.hangs()


@pytest.mark.parametrize("is_behind_a_kernel", [False, True])
def test_a_flag_from_a_stream_needs_no_core_unless_a_kernel_comes_first(scene, is_behind_a_kernel):
    flag = scene.words()
    if is_behind_a_kernel:
        scene.launch("idle", 1, 0)
    scene.rt.aclrtValueWrite(flag, 1, 0, scene.streams[0])
    scene.launch("await_flag", 64, 1, flag, 64)
    assert len(scene.hangs()) == is_behind_a_kernel


def test_blocks_that_wait_for_the_host_do_not_wait_for_each_other(scene):
    flag = scene.words()
    for stream in range(2):
        scene.launch("await_flag", 64, stream, flag, 64)
    assert code_of(scene.rt.aclrtSynchronizeDeviceWithTimeout, 20) == 507046
    scene.rt.aclrtMemset(flag, 1)
    assert not scene.hangs()


@pytest.mark.full
def test_some_seed_starves_the_kernel_that_is_waited_for(ops):
    reports = []
    for seed in range(1, 11):
        with contextlib.suppress(spmd_ascend.AclError), spmd_ascend.Runtime(backend="local", seed=seed) as rt:
            scene = Scene(rt, ops)
            flag = scene.words()
            scene.launch("raise_flag", 1, 0, flag)
            scene.launch("await_flag", 64, 1, flag, 64)
            try:
                rt.aclrtSynchronizeDevice()
            except spmd_ascend.AclError as error:
                reports.append(str(error))
    assert reports and all("for a core to start raise_flag on" in report for report in reports)

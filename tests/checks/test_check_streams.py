"""Races and frees between streams and the host, and each thing that orders them."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest
import snapshots
from case_files import cited_lines, marked_lines
from programs import code_of, run_files

import spmd_ascend

FOLDER = Path(__file__).with_name("streams")
KERNELS, HOST_CODE = FOLDER / "two_streams.asc", FOLDER / "pinned_memory.asc"


@pytest.fixture(scope="module")
def ops():
    return spmd_ascend.compile(KERNELS)


class Scene:
    """A checked runtime with two streams, `a` and `b`, and some memory for them to share."""

    def __init__(self, rt):
        self.rt, self.a, self.b = rt, rt.aclrtCreateStream(), rt.aclrtCreateStream()
        self.data, self.out, self.word = (rt.aclrtMalloc(64) for _ in range(3))
        self.pinned = rt.aclrtMallocHost(64)
        for pointer in (self.data, self.word):
            rt.aclrtMemset(pointer, 0)

    def kinds(self):
        code_of(self.rt.aclrtSynchronizeDevice)
        return [finding.kind for finding in self.rt.findings]


@pytest.fixture(params=[None, 1], ids=["free", "seeded"])
def scene(request):
    with spmd_ascend.Runtime(backend="local", workers=1, check=True, seed=request.param, timeout=60) as rt:
        yield Scene(rt)


def by_event(scene, create="aclrtCreateEvent", *flags, through=None):
    event = getattr(scene.rt, create)(*flags)
    scene.rt.aclrtRecordEvent(event, scene.a)
    if through:
        scene.rt.aclrtStreamWaitEvent(through, event)
        scene.rt.aclrtRecordEvent(event, through)
    scene.rt.aclrtStreamWaitEvent(scene.b, event)


def by_notify(scene):
    notify = scene.rt.aclrtCreateNotify()
    scene.rt.aclrtWaitAndResetNotify(notify, scene.b)
    scene.rt.aclrtRecordNotify(notify, scene.a)


def by_value(scene, write):
    scene.rt.aclrtValueWait(scene.word, 1, scene.rt.ACL_STREAM_WAIT_VALUE_AND, scene.b)
    write()


def by_polled_event(scene):
    event = scene.rt.aclrtCreateEvent()
    scene.rt.aclrtRecordEvent(event, scene.a)
    while not scene.rt.aclrtQueryEventStatus(event):
        pass


def by_polled_stream(scene):
    while scene.rt.aclrtStreamQuery(scene.a) != 0:
        pass


def by_host_function(scene):
    done = threading.Event()
    scene.rt.aclrtLaunchHostFunc(scene.a, done.set)
    done.wait()


ORDERS = {
    "an event": by_event,
    "an event with flags": lambda scene: by_event(scene, "aclrtCreateEventWithFlag", 1),
    "a third stream": lambda scene: by_event(scene, through=scene.rt.aclrtCreateStream()),
    "a notify": by_notify,
    "a value": lambda scene: by_value(scene, lambda: scene.rt.aclrtValueWrite(scene.word, 1, 0, scene.a)),
    "a value from a memset": lambda scene: by_value(
        scene, lambda: scene.rt.aclrtMemsetAsync(scene.word, 1, stream=scene.a)
    ),
    "the host's wait": lambda scene: scene.rt.aclrtSynchronizeStream(scene.a),
    "a polled stream": by_polled_stream,
    "a polled event": by_polled_event,
    "a pageable copy": lambda scene: scene.rt.aclrtMemcpyAsync(np.empty(1), scene.word, stream=scene.a),
    "a host function that signals": by_host_function,
}

NO_ORDERS = {
    "nothing": lambda scene: None,
    "a wait for the default stream": lambda scene: scene.rt.aclrtSynchronizeStream(),
    "a blocking copy": lambda scene: scene.rt.aclrtMemcpy(np.empty(1), scene.word),
    "a value that the host sets": lambda scene: by_value(scene, lambda: scene.rt.aclrtMemset(scene.word, 1)),
}


@pytest.mark.parametrize("order", [*ORDERS, *NO_ORDERS])
def test_what_orders_two_streams(scene, ops, order):
    ops.produce[1, 16, 0, scene.a](scene.data)
    (ORDERS | NO_ORDERS)[order](scene)
    ops.consume[1, 16, 0, scene.b](scene.data, scene.out)
    assert scene.kinds() == (["stream-race"] if order in NO_ORDERS else [])


@pytest.mark.parametrize("scene", [None], indirect=True, ids=["free"])
def test_the_report_of_a_race_between_streams(scene, ops, assert_snapshot):
    ops.produce[1, 16, 0, scene.a](scene.data)
    ops.consume[1, 16, 0, scene.b](scene.data, scene.out)
    assert scene.kinds() == ["stream-race"]
    assert cited_lines(KERNELS, scene.rt.findings) == marked_lines(KERNELS)
    assert_snapshot(KERNELS.with_suffix(".report"), str(scene.rt.findings[0]))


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
    time.sleep(0.2)
    scene.rt.aclrtFree(scene.data)
    assert scene.kinds() == ["use-after-free"] and "is freed while" in scene.rt.findings[0].message


def test_a_kernel_that_is_given_freed_memory(scene, ops):
    scene.rt.aclrtFree(scene.data)
    ops.produce[1, 16](scene.data)
    assert scene.kinds() == ["use-after-free"] and "which has been freed" in scene.rt.findings[0].message


def test_python_code_that_changes_a_pending_source(scene):
    for first_changed, kinds in ((32, []), (31, ["stream-race"])):
        scene.rt.aclrtMemcpyAsync(scene.data, scene.pinned[:32])
        scene.pinned[first_changed:] += 1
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


@pytest.mark.full
def test_host_code_on_pinned_memory_and_gm_that_is_never_freed(tmp_path, assert_snapshot):
    assert run_files(tmp_path, HOST_CODE, "-DFIXED=1", command="check").stderr == ""
    result = run_files(tmp_path, HOST_CODE, "-DFIXED=0", command="check")
    assert [finding["kind"] for finding in result.report["findings"]].count("leftover-state") == 1
    assert marked_lines(HOST_CODE) <= result.lines_of("stream-race") and result.status == 66
    assert "bytes 124:128 of" in result.stderr and "without freeing 256 bytes of GM" in result.stderr
    assert_snapshot(HOST_CODE.with_suffix(".report"), result.stderr)


def test_every_snapshot_has_its_program():
    assert snapshots.orphans(FOLDER, [KERNELS, HOST_CODE]) == []

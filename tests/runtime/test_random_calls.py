"""Threads that make random calls, most of them wrong or at a bad time. Nothing may break, hang or leak a core."""

import contextlib
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

SOURCE = """
__global__ void touch(int* data) { asc_atomic_add(data, 1); }
__global__ void poll(volatile int* flag) {
    while (*flag != 12345) {}
}
__schedmode__(1) __global__ __mix__(0, 1) void meet() { SyncAll(); }
"""


def random_calls(rt, ops, seed, made):
    dice = random.Random(seed)

    def some(kind):
        return dice.choice(made[kind][-5:])

    def make(kind, call, *arguments):
        return lambda: made[kind].append(call(*arguments))

    calls = [
        make("stream", rt.aclrtCreateStream),
        make("event", rt.aclrtCreateEvent),
        make("event", rt.aclrtCreateEventWithFlag, 9),
        make("notify", rt.aclrtCreateNotify),
        make("gm", rt.aclrtMalloc, 64),
        make("pinned", rt.aclrtMallocHost, 64),
        lambda: dice.choice([rt.aclrtDestroyStreamForce, rt.aclrtStreamAbort, rt.aclrtStreamQuery])(some("stream")),
        lambda: dice.choice([rt.aclrtDestroyEvent, rt.aclrtQueryEventStatus])(some("event")),
        lambda: dice.choice([rt.aclrtRecordEvent, rt.aclrtRecordEvent, rt.aclrtResetEvent])(
            some("event"), some("stream")
        ),
        lambda: rt.aclrtStreamWaitEvent(some("stream"), some("event")),
        lambda: rt.aclrtEventElapsedTime(some("event"), some("event")),
        lambda: rt.aclrtSynchronizeEventWithTimeout(some("event"), 1),
        lambda: dice.choice([rt.aclrtRecordNotify, rt.aclrtWaitAndResetNotify])(some("notify"), some("stream")),
        lambda: dice.choice([rt.aclrtValueWrite, rt.aclrtValueWait])(some("gm"), 1, 0, some("stream")),
        lambda: rt.aclrtFree(some("gm")) if dice.random() < 0.5 else rt.aclrtFreeHost(some("pinned")),
        lambda: rt.aclrtMemcpyAsync(*dice.sample([some("gm"), some("pinned")], 2), stream=some("stream")),
        lambda: rt.aclrtMemcpy(some("gm"), np.ones(8, np.int64)),
        lambda: rt.aclrtMemsetAsync(some("gm"), 1, stream=some("stream")),
        lambda: rt.aclrtLaunchHostFunc(some("stream"), list),
        lambda: ops.touch[dice.choice([1, 100]), 8, 0, some("stream")](some("gm")),
        lambda: ops.poll[dice.choice([1, 40]), 1, 0, some("stream")](some("gm")),
        lambda: ops.meet[dice.choice([3, 64]), 0, some("stream")](),
        lambda: rt.aclrtSynchronizeStreamWithTimeout(some("stream"), 2),
        lambda: rt.aclrtSetDevice(dice.choice([0, 0, 0, 1])),
    ]
    for call in [*calls[:6], *dice.choices(calls, k=500)]:
        with contextlib.suppress(spmd_ascend.AclError):
            call()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("options", [{}, {"seed": 2}, {"check": True}], ids=str)
def test_the_runtime_survives(options):
    ops, made = kernels(SOURCE), {kind: [] for kind in ("stream", "event", "notify", "gm", "pinned")}
    with contextlib.suppress(spmd_ascend.AclError), spmd_ascend.Runtime(backend="local", workers=2, **options) as rt:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda seed: random_calls(rt, ops, seed, made), range(3)))
        for device, stream in itertools.product((1, 0), made["stream"]):
            rt.aclrtSetDevice(device)
            with contextlib.suppress(spmd_ascend.AclError):
                rt.aclrtDestroyStreamForce(stream)
        with contextlib.suppress(spmd_ascend.AclError):
            rt.aclrtSynchronizeDevice()
        total = np.zeros(1, np.int32)
        ops.meet[64]()
        ops.touch[100, 8](total)
    assert total[0] == 800

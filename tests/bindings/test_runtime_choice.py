"""Which Runtime, and which chip, a launch with arrays runs on."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

SOURCE = "__global__ __vector__ void chip(__gm__ int* out) { *out = __NPU_ARCH__; }"


def new_runtime(**options):
    return spmd_ascend.Runtime(backend="local", workers=1, **options)


@pytest.fixture(scope="module")
def launch():
    ops = kernels(SOURCE)
    return lambda: ops.chip[1](np.zeros(1, np.int32))


def test_each_thread_has_its_own_and_a_thread_with_none_does_not_guess(launch):
    opened, done = threading.Event(), threading.Event()

    def other():
        with new_runtime() as theirs:
            opened.set()
            done.wait()
            launch()
            return len(theirs.launches)

    with new_runtime() as mine, ThreadPoolExecutor(2) as pool:
        theirs = pool.submit(other)
        opened.wait()
        launch()
        refusal = pool.submit(launch).exception()
        done.set()
        assert (len(mine.launches), theirs.result()) == (1, 1)
    assert "give the launch a stream" in str(refusal)


def test_a_thread_with_none_borrows_the_innermost_of_one_owner(launch):
    with new_runtime() as outer, new_runtime() as inner, ThreadPoolExecutor(1) as pool:
        pool.submit(launch).result()
        assert (len(outer.launches), len(inner.launches)) == (0, 1)


def test_each_asyncio_task_has_its_own(launch):
    async def task(both_are_open, count):
        with new_runtime() as own:
            await both_are_open.wait()
            for _ in range(count):
                await asyncio.to_thread(launch)
                launch()
            return len(own.launches)

    async def main():
        barrier = asyncio.Barrier(2)
        return await asyncio.gather(task(barrier, 1), task(barrier, 2))

    assert asyncio.run(main()) == [2, 4]


def test_the_block_around_a_launch_comes_before_a_newer_runtime(launch):
    first, second = new_runtime(), new_runtime()
    with first:
        third = new_runtime()
        launch()
    launch()
    assert [len(runtime.launches) for runtime in (first, second, third)] == [1, 0, 1]
    second.close()
    third.close()


def test_kernels_for_one_chip_do_not_run_on_another_by_default():
    ops, out = kernels(SOURCE, device="ascend910b"), np.zeros(1, np.int32)
    with new_runtime() as rt, pytest.raises(ValueError, match="for ascend910b, and the Runtime names no device"):
        rt.aclrtGetSocName()
        ops.chip[1](out)
    assert out[0] == 0
    with new_runtime():  # nothing has relied on its chip, so it becomes the kernel's
        ops.chip[1](out)
    assert out[0] == 2201
    out[0] = 0
    (outcome,) = spmd_ascend.stress(lambda rt: ops.chip[1](out), 1, backend="local")
    assert outcome.error is None and out[0] == 2201

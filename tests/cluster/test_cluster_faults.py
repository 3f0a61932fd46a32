"""Losing an actor or a node costs no data. `--node-kills 20` is the long form."""

import contextlib
import os
import random
import signal
import threading
import time

import numpy as np
import pytest
from chain import Chain
from processes import descendants, eventually, named
from programs import kernels

import spmd_ascend

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:.*node-lost:RuntimeWarning")]

KERNELS = r"""
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void number(int* x) { x[I] += I; }
__global__ void take_100_ms(int* done) {
    for (uint64_t start = clock(); clock() - start < 100'000'000;) {}
    done[blockIdx.x] = 1;
}
__global__ void ask_then_work(volatile int* words) {
    words[0] = 1;
    while (!words[1]) {}
    for (;;) words[0] += 1;  // A second wait would be a deadlock, which might be reported before a loss is noticed.
}
"""
COUNT = 6 << 20


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        kills = range(metafunc.config.getoption("node_kills"))
        metafunc.parametrize("seeds", [kills[start : start + 2] for start in kills[::2]], ids=str)


def raylet(node):
    (found,) = named(os.getpid(), f"--node-name={node:02}")
    return found


def actors(node):
    return named(raylet(node), "ray::NodeWorker")


def workers(node):
    return named(raylet(node), "workers.cluster.member")


def send(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def all_of(node):
    return [raylet(node), *descendants(raylet(node))]


@pytest.fixture(scope="module")
def chain():
    return Chain()


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


def numbered(rt, ops, size=4 * COUNT):
    """An allocation whose bytes are spread over the nodes."""
    x = rt.aclrtMalloc(size)
    rt.aclrtMemset(x, 0)
    ops.number[COUNT // 1024, 1024](x)
    rt.aclrtSynchronizeDevice()
    return x


def read(rt, pointer, count=COUNT):
    values = np.empty(count, np.int32)
    rt.aclrtMemcpy(values, pointer)
    return values


def test_a_node_is_killed_at_a_seeded_moment(chain, ops, seeds):
    """The second loss finds that the copies which the first took have been made again."""
    with spmd_ascend.Runtime(nodes=3, workers=1, timeout=120) as rt:
        chain.run(rt)
        bystander, alive = numbered(rt, ops, 1 << 30), [0, 1, 2]  # so large that it is copied by loans
        for seed in seeds:
            began = time.monotonic()
            assert chain.run(rt) == 0
            choose = random.Random(seed)
            victims = all_of(alive.pop(choose.randrange(len(alive))))
            killer = threading.Timer(choose.random() * (time.monotonic() - began), send, [victims, signal.SIGKILL])
            killer.start()
            chain.run(rt)
            killer.join()
            chain.run(rt)
            assert chain.nodes_used(rt) == alive
        assert np.array_equal(read(rt, bystander), np.arange(COUNT))


def device_is_still(rt):
    with rt._call() as host:
        return host.scheduler.is_still


def test_an_idle_node_takes_blocks_from_a_slow_one(ops):
    """Node 0 stands still until node 1 has run its half. On any machine, that is ten waves and several slices."""
    with spmd_ascend.Runtime(nodes=2, workers=1, timeout=120) as rt:
        done, slow = rt.aclrtMalloc(4 * 640), actors(0)
        rt.aclrtMemset(done, 0)
        send(slow, signal.SIGSTOP)
        try:
            ops.take_100_ms[640, 1](done)
            assert eventually(lambda: read(rt, done, 640).sum() == 320)
        finally:
            send(slow, signal.SIGCONT)
        rt.aclrtSynchronizeDevice()
        on_slow_node, on_other_node = rt.launches[-1]["blocks_per_node"]
        assert read(rt, done, 640).all() and on_slow_node < on_other_node


def test_lost_actors_and_then_no_node(chain, ops):
    with spmd_ascend.Runtime(nodes=2, workers=1, timeout=120) as rt:
        # The host answers this kernel while it polls, so it cannot start again.
        words = rt.aclrtMalloc(8)
        rt.aclrtMemset(words, 0)
        ops.ask_then_work[1, 1](words)
        assert eventually(lambda: device_is_still(rt)) and read(rt, words, 1) == 1
        rt.aclrtMemset(words + 4, 1, 4)
        send(actors(0) + actors(1), signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError, match=r"ask_then_work was undone.*other work may have used its"):
            rt.aclrtSynchronizeDevice()

        chain.run(rt)
        for victims in (actors, workers):
            send(victims(1)[:1], signal.SIGKILL)
            chain.run(rt)
            assert chain.nodes_used(rt) == [0, 1]

        send(all_of(0) + all_of(1), signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError, match="no node is left"):
            ops.number[2, 1](np.zeros(2, np.int32))


def test_without_copies_the_error_names_what_was_lost(ops):
    with spmd_ascend.Runtime(nodes=2, workers=1, copies=False, timeout=120) as rt:
        x, safe = numbered(rt, ops), rt.aclrtMalloc(4 * COUNT)
        rt.aclrtMemcpy(safe, np.arange(COUNT, dtype=np.int32))
        assert rt.launches[-1]["copied_bytes_per_node"] == [0, 0]
        send(all_of(1), signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError, match=r"data-lost.* 1 of the allocations") as caught:
            read(rt, x)
        assert "x = rt.aclrtMalloc(size)" in str(caught.value) and "node 1 (127.0.0.1)" in str(caught.value)
        assert np.array_equal(read(rt, x, 1000), np.arange(1000))
        ops.number[COUNT // 1024, 1024](x)
        with pytest.raises(spmd_ascend.AclError, match="data-lost"):
            rt.aclrtSynchronizeDevice()

        rt.aclrtMemcpy(x, safe)
        ops.number[COUNT // 1024, 1024](x)
        rt.aclrtSynchronizeDevice()
        assert np.array_equal(read(rt, x), 2 * np.arange(COUNT))

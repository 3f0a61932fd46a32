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
from processes import descendants, named
from programs import kernels

import spmd_ascend

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:.*node-lost:RuntimeWarning")]

KERNELS = r"""
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void number(int* x) { x[I] += I; }
__global__ void crunch(uint32_t* x) {
    for (int i = 0; i < 4000; ++i) x[I] = x[I] * 1664525 + 1;
}
__global__ void talk(volatile int* words) {
    words[0] = 1;
    while (!words[1]) {}
    words[0] = 2;
    while (!words[2]) {}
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


def numbered(rt, ops):
    """An allocation whose bytes are spread over the nodes."""
    x = rt.aclrtMalloc(4 * COUNT)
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
        bystander, alive = numbered(rt, ops), [0, 1, 2]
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


def test_a_slow_node_a_lost_actor_and_then_no_node(chain, ops):
    with spmd_ascend.Runtime(nodes=2, workers=1, timeout=120) as rt:
        x, slow, done = numbered(rt, ops), actors(0), threading.Event()
        ops.crunch[2, 1](x)

        def hold_back():
            while not done.wait(0.02):
                send(slow, signal.SIGSTOP)
                time.sleep(0.2)
                send(slow, signal.SIGCONT)

        holder = threading.Thread(target=hold_back)
        holder.start()
        try:
            ops.crunch[1000, 256](np.zeros(256_000, np.uint32))
        finally:
            done.set()
            holder.join()
        assert rt.launches[-1]["blocks_per_node"][0] < rt.launches[-1]["blocks_per_node"][1]

        # The host has answered this kernel, which therefore cannot start again.
        words = rt.aclrtMalloc(12)
        rt.aclrtMemset(words, 0)
        ops.talk[1, 1](words)
        for step in (1, 2):
            while read(rt, words, 1) != step:
                pass
            rt.aclrtMemset(words + 4, 1, 4)
        send(actors(0) + actors(1), signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError, match=r"talk was undone.*other work may have used its writes"):
            rt.aclrtSynchronizeDevice()

        chain.run(rt)
        send(actors(1), signal.SIGKILL)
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
        assert "x = rt.aclrtMalloc(4 * COUNT)" in str(caught.value) and "node 1 (127.0.0.1)" in str(caught.value)
        assert np.array_equal(read(rt, x, 1000), np.arange(1000))
        ops.number[COUNT // 1024, 1024](x)
        with pytest.raises(spmd_ascend.AclError, match="data-lost"):
            rt.aclrtSynchronizeDevice()

        rt.aclrtMemcpy(x, safe)
        ops.number[COUNT // 1024, 1024](x)
        rt.aclrtSynchronizeDevice()
        assert np.array_equal(read(rt, x), 2 * np.arange(COUNT))

"""A chain of launches whose result changes if any block, atomic, ticket or print counts twice or not at all."""

import contextlib
import io
import re

import numpy as np
from programs import kernels

BLOCKS, THREADS, STEPS, BINS = 4096, 1024, 4, 1024
COUNT = BLOCKS * THREADS
TICKETS = 16
"""In each step. That is too few for the launch ever to be moved to one node."""

LAUNCHES = 3 * STEPS

SOURCE = r"""
__global__ void step(uint32_t* x, uint32_t* bins, uint32_t number) {
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = x[i] * 1664525 + i + number;
    asc_atomic_add(bins + (x[i] >> 22), 1);
    if (i % (1 << 20) == 0) printf("step %u, part %u\n", number, i >> 20);
}
// The ticket decides which part of x a block changes.
__global__ void draw(uint32_t* x, uint32_t* next, uint32_t first, uint32_t length) {
    __ubuf__ uint32_t ticket;
    if (threadIdx.x == 0) ticket = asc_atomic_add(next, 1u) - first;
    asc_syncthreads();
    for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) x[ticket * length + i] += ticket + 1;
}
__global__ __mix__(0, 1) void rotate(__gm__ uint32_t* x, int stride) {
    for (int round = 0; round < 3; ++round) {
        DataCopy(Ub<uint32_t>(0), Gm(x + (GetBlockIdx() + 1) % GetBlockNum() * stride), 1024);
        SyncAll();
        DataCopy(Gm(x + GetBlockIdx() * stride), Ub<uint32_t>(0), 1024);
        SyncAll();
    }
}"""


class Chain:
    def __init__(self):
        self._ops = kernels(SOURCE)
        self._x = np.zeros(COUNT, np.uint32)
        self._bins = np.zeros(BINS, np.int64)
        for number in range(STEPS):
            self._x = self._x * np.uint32(1664525) + np.arange(number, COUNT + number, dtype=np.uint32)
            self._bins += np.bincount(self._x >> 22, minlength=BINS)
            self._x += np.arange(1, TICKETS + 1, dtype=np.uint32).repeat(COUNT // TICKETS)
            rows = self._x.reshape(32, -1)
            rows[:, :1024] = np.roll(rows[:, :1024], -3, axis=0)

    def run(self, rt, halfway=None):
        """Returns how many launches were replayed. `halfway` is called while half of them are still to come."""
        x, bins = np.empty(COUNT, np.uint32), np.empty(BINS, np.uint32)
        dx, dbins = rt.aclrtMalloc(x.nbytes), rt.aclrtMalloc(bins.nbytes)
        next_ticket = rt.aclrtMalloc(4)
        for pointer in (dx, dbins, next_ticket):
            rt.aclrtMemset(pointer, 0)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            for number in range(STEPS):
                if halfway and number == STEPS // 2:
                    rt.aclrtLaunchHostFunc(None, halfway)
                self._ops.step[BLOCKS, THREADS](dx, dbins, number)
                self._ops.draw[TICKETS, 256](dx, next_ticket, number * TICKETS, COUNT // TICKETS)
                self._ops.rotate[32](dx, COUNT // 32)
            rt.aclrtSynchronizeDevice()
        rt.aclrtFree(next_ticket)
        for array, pointer in ((x, dx), (bins, dbins)):
            rt.aclrtMemcpy(array, pointer)
            rt.aclrtFree(pointer)
        assert np.array_equal(x, self._x) and np.array_equal(bins, self._bins)
        # In a program that has joined a cluster itself, Ray prints there too, whenever it notices a lost node.
        lines = re.findall(r"step \d+, part \d+", printed.getvalue())
        assert lines == [f"step {number}, part {part}" for number in range(STEPS) for part in range(4)]
        return sum(launch["replays"] for launch in rt.launches[-LAUNCHES:])

    @staticmethod
    def nodes_used(rt):
        """By the last run. Its first launch gives each node blocks; a later one may pass over a node that was slow."""
        return np.flatnonzero(np.sum([launch["blocks_per_node"] for launch in rt.launches[-LAUNCHES:]], 0)).tolist()

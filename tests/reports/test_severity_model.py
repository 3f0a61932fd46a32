"""Severities against a model that compares all pairs of accesses."""

import contextlib
import itertools
from collections import Counter

import numpy as np
import pytest
from programs import kernels

import spmd_ascend
from spmd_ascend.bindings.shared_machine import SharedMachine

pytestmark = pytest.mark.full

BLOCKS, THREADS, STEPS, CELLS = 2, 4, 3, 3
NOTHING, READ, STORE = range(3)

# Each step has a line of its own. A plan has an action, a cell and a value for each step of each thread.
KERNELS = f"""
#define STEP(n) \\
    if (const int* own = plan + 3 * (thread * {STEPS} + n); own[0] == {STORE}) cells[own[1]] = own[2]; \\
    else if (own[0] == {READ}) seen[thread] = cells[own[1]]; \\
    if (barriers >> n & 1) asc_syncthreads();
#define START const int thread = blockIdx.x * {THREADS} + threadIdx.x;

__global__ void in_gm(const int* plan, int barriers, int* seen, int* cells) {{
    START
    STEP(0)
    STEP(1)
    STEP(2)
}}
__global__ void in_ub(const int* plan, int barriers, int* seen, int*) {{
    __ubuf__ int cells[{CELLS}];
    if (threadIdx.x < {CELLS}) cells[threadIdx.x] = 0;
    asc_syncthreads();
    START
    STEP(0)
    STEP(1)
    STEP(2)
}}"""


def random_plan(random):
    """Most stores give a cell its usual value, so that many races are harmless and the others are easily missed."""
    shape = BLOCKS, THREADS, STEPS
    actions = random.choice([NOTHING, READ, STORE], shape, p=[0.66, 0.02, 0.32])
    actions[1:] *= random.integers(2)
    cells = random.integers(CELLS, size=shape)
    values = cells * random.integers(2) + (random.random(shape) < 0.08)
    return np.stack([actions, cells, values], axis=-1).astype(np.int32)


def worst_race(plan, barriers, is_in_gm):
    severities = set()
    accesses = [(place, *plan[place]) for place in np.ndindex(plan.shape[:3]) if plan[place][0] != NOTHING]
    for one, other in itertools.combinations(accesses, 2):
        ((block, thread, step), action, cell, value), (rival, its_action, its_cell, its_value) = one, other
        if block == rival[0]:
            first, last = sorted((step, rival[2]))
            is_unordered = thread != rival[1] and not any(barriers >> between & 1 for between in range(first, last))
        else:
            is_unordered = is_in_gm
        if is_unordered and cell == its_cell and STORE in (action, its_action):
            severities.add("low" if action == its_action and value == its_value else "high")
    return min(severities, default=None)


@pytest.mark.parametrize("kernel", ["in_gm", "in_ub"])
def test_no_harmful_race_is_low_and_most_harmless_ones_are(kernel):
    ops, random, verdicts = kernels(KERNELS), np.random.default_rng(1), Counter()
    with contextlib.closing(SharedMachine(None, "local", 2)) as machine:
        for _ in range(300):
            plan, barriers = random_plan(random), int(random.integers(4))
            with machine.runtime(seed=None) as rt:
                with contextlib.suppress(spmd_ascend.AclError):
                    seen, cells = np.zeros(BLOCKS * THREADS, np.int32), np.zeros(CELLS, np.int32)
                    ops[kernel][BLOCKS, THREADS](plan, barriers, seen, cells)
                found = min((finding.severity for finding in rt.findings), default=None)
            verdicts[worst_race(plan, barriers, kernel == "in_gm"), found] += 1
    assert verdicts.keys() <= {(None, None), ("low", "low"), ("low", "high"), ("high", "high")}
    assert verdicts["high", "high"] > 30 and verdicts["low", "low"] > max(30, 2 * verdicts["low", "high"])

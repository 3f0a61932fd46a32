"""Measures the figures for `check` in docs/performance.md, and checks every result.

python benchmarks/checks.py [KERNEL...]
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import spmd_ascend

KERNELS = ("add", "swapped_add", "racy_add", "tiled_add", "gather", "fenced_add", "ticketed_add", "product")
COUNTS = {"1M elements": 1 << 20, "10M elements": 10 << 20}
SIDES = {"512 x 512": 512, "768 x 768": 768}


class Case(NamedTuple):
    """`touched` is how many bytes of GM the kernel touches. A racy kernel has no `wanted` result."""

    launch: tuple[int, ...]
    inputs: tuple[NDArray[Any], NDArray[Any]]
    wanted: NDArray[Any] | None
    touched: float


def case_of(name: str, size: int) -> Case:
    random = np.random.default_rng(0)
    if name == "product":
        a, b = random.integers(0, 8, (2, size, size)).astype(np.float32)
        return Case((size, size), (a, b), a @ b, 3 * a.nbytes)
    launch = (64,) if name == "tiled_add" else (size // 1024, 1024)
    x, index = np.arange(size, dtype=np.int32), random.integers(0, size, size, np.int32)
    if name == "gather":
        return Case(launch, (x, index), x[index], 2.63 * x.nbytes)
    index[0] = 0  # the ticket of ticketed_add
    if name == "racy_add":
        return Case(launch, (x, index), None, 1.25 * x.nbytes)
    return Case(launch, (x, index), x + 1, 2 * x.nbytes)


def _peak() -> int:
    """In bytes, of this process and its worker. Memory that both map, such as GM, counts in each."""
    own = os.getpid()
    processes = [str(own), *Path(f"/proc/{own}/task/{own}/children").read_text().split()]
    lines = [line for pid in processes for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024


def measure(name: str, size: int, check: bool) -> tuple[float, int]:
    """The best seconds of three launches, and the peak of memory."""
    kernel, case = spmd_ascend.compile(Path(__file__).with_name("checked.asc"))[name], case_of(name, size)
    found, times = np.zeros_like(case.inputs[0]), []
    with spmd_ascend.Runtime(backend="local", workers=1, check=check) as rt:
        first, second, result = (rt.aclrtMalloc(found.nbytes) for _ in range(3))
        rt.aclrtMemcpy(first, case.inputs[0])
        rt.aclrtMemcpy(second, case.inputs[1])
        for _ in range(4):
            start = time.perf_counter()
            kernel[case.launch](first, second, result, size)
            with contextlib.suppress(spmd_ascend.AclError):
                rt.aclrtSynchronizeStream()
            times.append(time.perf_counter() - start)
        peak = _peak()
        rt.aclrtMemcpy(found, result)
        expected = ["gm-race"] if check and case.wanted is None else []
        assert [finding.kind for finding in rt.findings] == expected
    assert case.wanted is None or np.array_equal(found, case.wanted)
    return min(times[1:]), peak


def main(names: list[str]) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for check in (False, True):  # builds both variants, so that no peak is the compiler's
            fresh.submit(measure, "add", 4096, check).result()
        for name in names or KERNELS:
            figures = []
            for label, size in (SIDES if name == "product" else COUNTS).items():
                (plain, base), (checked, peak) = (
                    fresh.submit(measure, name, size, on).result() for on in (False, True)
                )
                memory = (peak - base) / case_of(name, size).touched
                figures.append(f"{label} {checked * 1e3:.0f} ms, {checked / plain:.0f}x run, {memory:.1f} B/B")
            print(f"{name}: {'; '.join(figures)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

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

import numpy as np

import spmd_ascend

KERNELS = ("add", "swapped_add", "racy_add", "tiled_add", "gather", "fenced_add")
SIZES = (1 << 20, 10 << 20)


def _peak() -> int:
    """In bytes, of this process and its worker. Memory that both map, such as GM, counts in each."""
    own = os.getpid()
    processes = [str(own), *Path(f"/proc/{own}/task/{own}/children").read_text().split()]
    lines = [line for pid in processes for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024


def measure(name: str, count: int, check: bool) -> tuple[float, int]:
    """The best seconds of three launches, and the peak of memory."""
    ops = spmd_ascend.compile(Path(__file__).with_name("checked.asc"))
    x, z = np.arange(count, dtype=np.int32), np.zeros(count, np.int32)
    index = np.random.default_rng(0).integers(0, count, count, np.int32)
    times = []
    with spmd_ascend.Runtime(backend="local", workers=1, check=check) as rt:
        dx, di, dz = (rt.aclrtMalloc(x.nbytes) for _ in range(3))
        rt.aclrtMemcpy(dx, x)
        rt.aclrtMemcpy(di, index)
        for _ in range(4):
            start = time.perf_counter()
            ops[name][(64,) if name == "tiled_add" else (count // 1024, 1024)](dx, di, dz, count)
            with contextlib.suppress(spmd_ascend.AclError):
                rt.aclrtSynchronizeStream()
            times.append(time.perf_counter() - start)
        peak = _peak()
        rt.aclrtMemcpy(z, dz)
        expected = ["gm-race"] if check and name == "racy_add" else []
        assert [finding.kind for finding in rt.findings] == expected
    assert name == "racy_add" or np.array_equal(z, x[index] if name == "gather" else x + 1)
    return min(times[1:]), peak


def main(names: list[str]) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for check in (False, True):  # builds both variants, so that no peak is the compiler's
            fresh.submit(measure, "add", 4096, check).result()
        for name in names or KERNELS:
            figures = []
            for count in SIZES:
                (plain, base), (checked, peak) = (
                    fresh.submit(measure, name, count, on).result() for on in (False, True)
                )
                touched = 4 * count * (2.63 if name == "gather" else 1.25 if name == "racy_add" else 2)
                figures.append(f"{checked * 1e3:.0f} ms, {checked / plain:.0f}x run, {(peak - base) / touched:.1f} B/B")
            print(f"{name}: 1M elements {figures[0]}; 10M elements {figures[1]}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Times kernels in Python against their twins in C++, checks every result, and prints figures for docs/performance.md.

python benchmarks/lang.py
"""

from __future__ import annotations

import functools
import operator
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from python_kernels import KERNELS
from workloads import workload

import spmd_ascend

HERE = Path(__file__).resolve().parent
COUNT, TURNS = 1 << 24, 40
SMALL_COUNT, SMALL_TURNS = 1 << 13, 1000


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(rt: spmd_ascend.Runtime, name: str, twins: Sequence[Any], count: int, turns: int) -> list[list[float]]:
    """The seconds of each twin's launches, with the wait. The twins work on the same memory."""
    work = workload(name, count)
    found = np.zeros_like(work.wanted)
    pointers = [rt.aclrtMalloc(array.nbytes) for array in (*work.inputs, found)]
    for pointer, array in zip(pointers, work.inputs, strict=False):
        rt.aclrtMemcpy(pointer, array)

    def launch(kernel: Any) -> None:
        kernel[work.parts](*pointers, count)
        rt.aclrtSynchronizeStream()

    for kernel in twins:
        rt.aclrtMemset(pointers[-1], 0)
        launch(kernel)
        rt.aclrtMemcpy(found, pointers[-1])
        work.verify(found)
    rows = [[seconds_of(functools.partial(launch, kernel)) for kernel in twins] for _ in range(turns)]
    for pointer in pointers:
        rt.aclrtFree(pointer)
    return [list(column) for column in zip(*rows, strict=True)]


def compare_with_twins() -> None:
    with spmd_ascend.Runtime(backend="local", workers=1) as rt:
        compiled = spmd_ascend.compile(HERE / "speed.asc")
        print("| kernel | Python | C++ | Python to C++ |\n|---|---|---|---|")
        for name, count, turns in [*((name, COUNT, TURNS) for name in KERNELS), ("add", SMALL_COUNT, SMALL_TURNS)]:
            python, cpp = in_turns(rt, name, [KERNELS[name], compiled[name]], count, turns)
            ratio = median(map(operator.truediv, python, cpp))
            times = f"{median(python) * 1e3:.2f} ms | {median(cpp) * 1e3:.2f} ms"
            print(f"| `{name}` over {count:,} elements | {times} | {ratio:.2f}x |")


def time_a_script() -> None:
    """It has a cache of its own, so its first run also builds the emulator."""
    with tempfile.TemporaryDirectory() as folder:
        script, cache = Path(folder, "script.py"), Path(folder, "cache")
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        environment["PYTHONPATH"] = os.pathsep.join([str(HERE), *sys.path])
        run = functools.partial(subprocess.run, [sys.executable, script], env=environment, check=True)
        text = (HERE / "python_kernels.py").read_text()
        script.write_text(text)
        print(f"a script's first run, with an empty cache: {seconds_of(run):.1f} s")
        files = set(cache.rglob("*"))
        second = median(seconds_of(run) for _ in range(5))
        print(f"a later run: {second:.2f} s, with {len(set(cache.rglob('*')) - files)} new files in the cache")
        script.write_text(text.replace("x[i] + y[i]", "y[i] + x[i]"))
        print(f"a run after an edit of one kernel: {seconds_of(run):.1f} s")


if __name__ == "__main__":
    compare_with_twins()
    time_a_script()

"""Times a call of an operator against a plain launch of its kernel, and prints figures for docs/performance.md.

python benchmarks/operators.py
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import spmd_ascend

LERP = Path(__file__).resolve().parents[1] / "examples/Lerp"
TILING = np.dtype([("total", "u8"), ("per_block", "u8"), ("tile", "u4"), ("weight", "f4")])
TILE, BLOCKS, TURNS = 1024, 8, 500


def milliseconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def main() -> None:
    start = np.arange(TILE * BLOCKS, dtype=np.float32)
    end, out = 3 * start, np.zeros_like(start)
    lerp = spmd_ascend.load_operator(LERP)
    kernel = spmd_ascend.compile(LERP / "op_kernel/lerp.cpp", defines={"DTYPE_START": "float"}).lerp
    tiling = np.array((start.size, TILE, TILE, 0.5), TILING)
    weights = (number / TURNS for number in itertools.count())
    ways: dict[str, Callable[[], object]] = {
        "the kernel's launch on arrays": lambda: kernel[BLOCKS](start, end, out, None, tiling),
        "a call that was made before": lambda: lerp(start, end),
        "a call with a new attribute, which is tiled anew": lambda: lerp(start, end, weight=next(weights)),
    }
    with spmd_ascend.Runtime(backend="local", workers=1):
        kernel[BLOCKS](start, end, out, None, tiling)
        assert np.array_equal(lerp(start, end), out) and np.array_equal(out, 2 * start)
        rows = [list(map(milliseconds_of, ways.values())) for _ in range(TURNS)]
    times = [median(column) for column in zip(*rows, strict=True)]
    for name, taken in zip(ways, times, strict=True):
        print(f"{name}: {taken:.2f} ms, which is {taken / times[0]:.2f} times, and {taken - times[0]:.2f} ms more")


if __name__ == "__main__":
    main()

"""The data of each kernel in speed.asc, and what it must give."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NAMES = ("add", "gather", "tree", "shuffle", "histogram", "tiled", "registers", "softmax", "rms_norm", "spmv")
THREADS, COLUMNS, TABLE, ROW_LENGTH = 1024, 4096, 65536, 16


class Workload(NamedTuple):
    """`threads` is 0 for a kernel that is not SIMT."""

    inputs: list[NDArray[Any]]
    wanted: NDArray[Any]
    blocks: int
    threads: int = THREADS
    tolerance: float = 0

    @property
    def parts(self) -> tuple[int, ...]:
        """Those of its launch."""
        return (self.blocks, self.threads) if self.threads else (self.blocks,)

    def verify(self, found: NDArray[Any]) -> None:
        np.testing.assert_allclose(found, self.wanted, rtol=self.tolerance)


def workload(name: str, count: int) -> Workload:
    random = np.random.default_rng(0)
    x, keys = random.integers(0, 8, count).astype(np.float32), random.integers(0, min(count, TABLE), count, np.uint32)
    rows, blocks = x.reshape(-1, COLUMNS), count // THREADS
    if name in ("add", "tiled", "registers"):
        return Workload([x, np.ones_like(x)], x + 1, *((blocks, THREADS) if name == "add" else (64, 0)))
    if name == "gather":
        return Workload([x, keys], x[keys], blocks)
    if name in ("tree", "shuffle"):
        return Workload([x], x.reshape(-1, THREADS if name == "tree" else 32).sum(1), blocks)
    if name == "histogram":
        return Workload([keys], np.bincount(keys % 256).astype(np.uint32), blocks)
    if name == "softmax":
        return Workload([x], (np.exp(rows) / np.exp(rows).sum(1, keepdims=True)).ravel(), len(rows), 256, 1e-5)
    if name == "rms_norm":
        wanted = rows / np.sqrt((rows**2).mean(1, keepdims=True))
        return Workload([x.astype(np.float16)], wanted.astype(np.float16).ravel(), 64, 0, 2e-3)
    starts = np.sort(np.append(random.integers(0, count, count // ROW_LENGTH - 1), [0, count])).astype(np.uint32)
    sums = np.append(0, np.cumsum(x * x[keys], dtype=np.float64))
    return Workload([starts, keys, x, x[:TABLE].copy()], np.diff(sums[starts]).astype(np.float32), blocks // ROW_LENGTH)

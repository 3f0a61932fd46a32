"""Measures the cluster figures of docs/performance.md on throw-away clusters, and checks every result.

python benchmarks/cluster.py [large] [cached] [scaling] [parts]
"""

from __future__ import annotations

import functools
import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from run import timings

import spmd_ascend

if TYPE_CHECKING:
    from spmd_ascend.bindings.handles import DevicePointer

MIB = 1 << 20
THREADS, EACH = 256, 64
BLOCKS = 21_888
"""Of `add`. Its three arrays then take just over 4 GiB."""

_CHUNK = 16 * MIB

ops = spmd_ascend.compile(Path(__file__).resolve().with_suffix(".asc"))


def _chunks(count: int) -> Iterator[tuple[int, NDArray[np.uint32]]]:
    for start in range(0, count, _CHUNK):
        yield 4 * start, np.arange(start, min(start + _CHUNK, count), dtype=np.uint32) * np.uint32(2654435761)


def _operands(rt: spmd_ascend.Runtime, blocks: int) -> list[DevicePointer]:
    count = blocks * THREADS * EACH
    x, y, z = (rt.aclrtMalloc(4 * count) for _ in range(3))
    for offset, values in _chunks(count):
        rt.aclrtMemcpy(x + offset, values)
        rt.aclrtMemcpy(y + offset, values >> 3)
    return [x, y, z]


def _add(rt: spmd_ascend.Runtime, operands: list[DevicePointer], blocks: int) -> float:
    began = time.perf_counter()
    ops.add[blocks, THREADS](*operands, EACH)
    rt.aclrtSynchronizeStream()
    return time.perf_counter() - began


def _verify(rt: spmd_ascend.Runtime, z: DevicePointer, blocks: int) -> None:
    for offset, values in _chunks(blocks * THREADS * EACH):
        sums = np.empty_like(values)
        rt.aclrtMemcpy(sums, z + offset)
        assert np.array_equal(sums, values + (values >> 3))


def _memory_of_nodes(root: int) -> Iterator[float]:
    """In MiB: each actor's own memory and its cache. The object store is left out."""
    for children in Path(f"/proc/{root}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield from _memory_of_nodes(child)
    if Path(f"/proc/{root}/cmdline").read_bytes().startswith(b"ray::NodeWorker"):
        status = Path(f"/proc/{root}/status").read_text().splitlines()
        own = next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024
        caches = [file for file in Path(f"/proc/{root}/fd").iterdir() if "spmd-ascend-cache" in str(file.resolve())]
        yield (own + sum(cache.stat().st_blocks * 512 for cache in caches)) / MIB


def _driver_seconds() -> float:
    """The CPU time of Ray's driver, which is the child of this process's one child."""
    process = os.getpid()
    for _ in range(2):
        process = int(Path(f"/proc/{process}/task/{process}/children").read_text().split()[0])
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _moved_gib(rt: spmd_ascend.Runtime) -> float:
    """What the nodes fetched and copied in the last launch."""
    launch = rt.launches[-1]
    return float(sum(launch["fetched_bytes_per_node"]) + sum(launch["copied_bytes_per_node"])) / 2**30


def large() -> None:
    for blocks in (BLOCKS // 10, BLOCKS):
        with spmd_ascend.Runtime(nodes=3, workers=1, node_cache="512M") as rt:
            _add(rt, _operands(rt, 3), 3)  # builds the kernels, and sends them to the nodes
            operands, before = _operands(rt, blocks), _driver_seconds()
            took = _add(rt, operands, blocks)
            driver, held = (_driver_seconds() - before) / _moved_gib(rt), max(_memory_of_nodes(os.getpid()))
            _verify(rt, operands[2], blocks)
        total = 12 * blocks * THREADS * EACH / 2**30
        print(
            f"add over {total:.2f} GiB, 3 nodes with caches of 512 MiB: exact, {took:.1f} s, a node holds "
            f"{held:.0f} MiB, and the driver's CPU takes {driver:.3f} s for each GiB moved"
        )


def cached() -> None:
    with spmd_ascend.Runtime(nodes=3, workers=1, node_cache="3G") as rt:
        operands = _operands(rt, BLOCKS)
        seconds = [_add(rt, operands, BLOCKS) for _ in range(2)]
        _verify(rt, operands[2], BLOCKS)
        first, second = (launch["fetched_bytes_per_node"] for launch in rt.launches)
        copied = sum(rt.launches[0]["copied_bytes_per_node"])
    share = 8 * BLOCKS * THREADS * EACH / 3
    print(
        f"the same with room to cache: {seconds[0]:.1f} s, a node fetches at most {max(first) / share:.3f}x its share, "
        f"and {copied / MIB:.0f} MiB are copied; again: {seconds[1]:.1f} s, and a node fetches at most "
        f"{max(again / before for before, again in zip(first, second, strict=True)):.1%} of that"
    )


def scaling() -> None:
    x, rounds, seconds = np.zeros(1024 * THREADS, np.uint32), 12_000, []
    expected = np.arange(len(x), dtype=np.uint32)
    for _ in range(rounds):
        expected = (expected ^ expected >> 7) * np.uint32(1664525) + np.uint32(1)
    for nodes in (1, 2):
        x.fill(0)
        with spmd_ascend.Runtime(nodes=nodes, workers=1):
            seconds.append(min(timings(functools.partial(ops.iterate[1024, THREADS], x, rounds), 2)))
        assert np.array_equal(x, expected)
    print(f"compute-heavy kernel: {seconds[0]:.2f} s on one node, {seconds[1] / seconds[0]:.2f}x that on two")


def parts() -> None:
    blocks = 8192
    gib = 4 * blocks * THREADS * EACH / 2**30
    with spmd_ascend.Runtime(nodes=2, workers=1) as rt:

        def meet(rounds: int) -> None:
            ops.meet[2](rounds)
            rt.aclrtSynchronizeStream()

        meet(0)
        before = _driver_seconds()
        launch = statistics.median(timings(functools.partial(meet, 0), 499))
        driver = (_driver_seconds() - before) / 500 / 2
        barrier = min(timings(functools.partial(meet, 100), 3)) / 100
        print(f"empty launch: {launch * 1e3:.1f} ms, and {driver * 1e3:.2f} ms of the driver's CPU for each slice")
        print(f"SyncAll: {barrier * 1e3:.1f} ms")
        counter = rt.aclrtMalloc(8)
        draw = min(timings(functools.partial(ops.draw[2, 1], counter, np.zeros(2, np.uint32), 100), 3)) / 100
        print(f"the result of an atomic: {draw * 1e3:.1f} ms")

        for _ in range(3):  # the last finds the object stores' memory already faulted in
            operands, spent, seconds = _operands(rt, blocks), [_driver_seconds()], []
            for _ in range(2):
                seconds.append(_add(rt, operands, blocks))
                spent.append(_driver_seconds())
            _verify(rt, operands[2], blocks)
            for operand in operands:
                rt.aclrtFree(operand)
    write, write_driver = seconds[1] / gib, (spent[2] - spent[1]) / gib
    fetch, fetch_driver = (seconds[0] - seconds[1]) / gib / 2, (2 * spent[1] - spent[0] - spent[2]) / gib / 2
    print(f"a GiB computed, committed and copied: {write:.2f} s, and {write_driver:.3f} s of the driver's CPU")
    print(f"a GiB fetched: {fetch:.2f} s, and {fetch_driver:.3f} s of the driver's CPU")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (large, cached, scaling, parts)}
    if unknown := set(sys.argv[1:]) - measures.keys():
        sys.exit(f"unknown measure {unknown.pop()!r}: use {', '.join(measures)}")
    for name in sys.argv[1:] or measures:
        measures[name]()

"""Measures the figures of docs/performance.md, and checks every result.

python benchmarks/run.py [launch] [start] [memory] [queue]
"""

from __future__ import annotations

import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import spmd_ascend

HERE = Path(__file__).resolve().parent
KERNELS = HERE / "kernels.asc"
EXAMPLE = HERE.parent / "examples/vector_add.asc"

BARE_RAY = """
import pathlib, sys
from host_runtime.pools import private_ray
private_ray.start_ray(pathlib.Path(sys.argv[1]), cpus=2)
import ray
ray.shutdown()
"""


def timings(work: Callable[[], object], repeats: int) -> list[float]:
    """In seconds, after one run to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def launch() -> None:
    ops = spmd_ascend.compile(KERNELS)
    x = np.arange(8 * 256, dtype=np.float32)
    for backend in ("ray", "local"):
        z = np.zeros_like(x)
        with spmd_ascend.Runtime(backend=backend, workers=2):
            took = statistics.median(timings(functools.partial(ops.add[8, 256], x, x, z, len(x)), 500))
        np.testing.assert_array_equal(z, 2 * x)
        print(f"launch of 8 blocks from Python, arrays in and out, {backend}: {took * 1e3:.2f} ms")


def start() -> None:
    def run(*command: str | Path) -> float:
        return statistics.median(timings(lambda: subprocess.run(command, check=True, capture_output=True), 5))

    example = (sys.executable, "-m", "spmd_ascend", "run", EXAMPLE, "--workers", "2", "--backend")
    print(f"cached program, local: {run(*example, 'local'):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(EXAMPLE.parent, Path(folder, "examples")), EXAMPLE.name)

        def edit_and_run() -> None:
            copy.write_text(f"{EXAMPLE.read_text()}\nlong edited = {time.time_ns()};\n")
            words = (sys.executable, "-m", "spmd_ascend", "run", copy, "--workers", "2", "--backend", "local")
            subprocess.run(words, check=True, capture_output=True)

        print(f"program after an edit, local: {statistics.median(timings(edit_and_run, 5)):.2f} s")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        bare = run(sys.executable, "-c", BARE_RAY, folder)
    whole = run(*example, "ray")
    print(f"cached program, ray: {whole:.2f} s, {whole / bare:.2f}x the {bare:.2f} s of Ray's own start and stop")


def _peak_of_workers() -> float:
    """In MiB, summed over this process's children."""
    children = Path(f"/proc/{os.getpid()}/task/{os.getpid()}/children").read_text().split()
    lines = [line for child in children for line in Path(f"/proc/{child}/status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def memory() -> None:
    ops = spmd_ascend.compile(KERNELS)
    for blocks in (64, 65535):
        with spmd_ascend.Runtime(backend="local", workers=2):
            counts, arrived = np.zeros(blocks, np.uint32), np.zeros(1, np.uint32)
            ops.count_threads[1, 2048](np.zeros(1, np.uint32))  # the first launch may finish the build
            before = time.perf_counter()
            ops.count_threads[blocks, 2048](counts)
            per_thread, alone = (time.perf_counter() - before) / (blocks * 2048), _peak_of_workers()
            ops.fill_cores[blocks, 2048](arrived, 64)
            assert (counts == 2048).all() and arrived[0] == blocks
            print(
                f"{blocks} blocks of 2048 threads with barriers, two workers: {per_thread * 1e9:.0f} ns a thread, "
                f"peak {alone:.0f} MiB; {_peak_of_workers():.0f} MiB with all 64 cores occupied"
            )


def queue() -> None:
    """Each run is a process of its own, so that its peak is its own. The program holds every stream until the end."""
    for options in ((), ("--seed", "1")):
        figures = []
        for count in (0, 0, 10_000, 100_000):  # the first only fills the cache
            command = [sys.executable, "-m", "spmd_ascend", "run", str(HERE / "queue.asc"), "--backend", "local"]
            done = subprocess.run([*command, *options, "--", str(count)], check=True, capture_output=True, text=True)
            figures.append(tuple(map(float, done.stdout.split())))
        _, (_, base), (few_s, few_kib), (many_s, many_kib) = figures
        few, many = (few_kib - base) / 1024, (many_kib - base) / 1024
        print(
            f"on 100 streams, {' '.join(options) or 'no seed'}: 10,000 operations take {few_s:.2f} s and "
            f"{few:.1f} MiB, 100,000 take {many_s:.1f} s and {many:.0f} MiB: "
            f"{many_s / few_s:.1f}x and {many / few:.1f}x"
        )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (launch, start, memory, queue)}
    if unknown := set(sys.argv[1:]) - measures.keys():
        sys.exit(f"unknown measure {unknown.pop()!r}: use {', '.join(measures)}")
    for name in sys.argv[1:] or measures:
        measures[name]()

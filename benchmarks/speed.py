"""Runs the emulator and its peers side by side, checks every result, and prints the ratios of docs/performance.md.

python benchmarks/speed.py [KERNEL...]

Needs gcc, pyopencl with PoCL, and Oclgrind.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
from peers import REPEATS, best
from workloads import NAMES, workload

import spmd_ascend

HERE = Path(__file__).resolve().parent
COUNT, SMALL_COUNT, OCLGRIND_COUNT = 1 << 24, 100 << 14, 1 << 14
ROUNDS, CHECKED_REPEATS, PAIRS = 4, 3, 7
PEERS = {name: name for name in NAMES} | {"shuffle": "tree", "tiled": "c", "registers": "c", "rms_norm": "c"}


def peers(names: Sequence[str], count: int, *under: str) -> dict[str, float]:
    command = [*under, sys.executable, str(HERE / "peers.py"), str(count), *names]
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": "1"}
    times: dict[str, float] = json.loads(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )
    return times


def _private_bytes() -> int:
    """Of the emulator's workers on this machine, which leaves out GM."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if "/spmd-ascend/builds/" in (process / "maps").read_text():
                total += int((process / "status").read_text().partition("RssAnon:")[2].split()[0]) * 1024
        except OSError:
            continue
    return total


def emulated(rt: spmd_ascend.Runtime, name: str, count: int, repeats: int) -> float:
    """The best nanoseconds per element, with the launch and the wait."""
    work, kernel = workload(name, count), spmd_ascend.compile(HERE / "speed.asc")[name]
    found = np.zeros_like(work.wanted)
    pointers = [rt.aclrtMalloc(array.nbytes) for array in (*work.inputs, found)]
    for pointer, array in zip(pointers, (*work.inputs, found), strict=True):
        rt.aclrtMemcpy(pointer, array)

    def launch() -> None:
        kernel[work.parts](*pointers, count)
        rt.aclrtSynchronizeStream()

    took = best(launch, lambda: rt.aclrtMemcpy(pointers[-1], found[:256]), repeats)
    rt.aclrtMemcpy(found, pointers[-1])
    work.verify(found)
    for pointer in pointers:
        rt.aclrtFree(pointer)
    return took / count


def _tree_on(actors: int) -> float:
    """Not the best of many: where cores slow down by turns, that would favour one actor."""
    with spmd_ascend.Runtime(workers=actors) as rt:
        return median(emulated(rt, "tree", COUNT, 2) for _ in range(3))


def main(names: Sequence[str]) -> None:
    others = list(dict.fromkeys(PEERS[name] for name in names))
    oclgrind = peers([peer for peer in others if peer != "c"], OCLGRIND_COUNT, "oclgrind", "--data-races")
    peer, run, small, checked = (dict.fromkeys([*names, *others], math.inf) for _ in range(4))
    turns = [name for _ in range(ROUNDS) for name in names]  # as a shared machine's speed drifts
    with spmd_ascend.Runtime(workers=1) as rt:
        for name in names:
            emulated(rt, name, SMALL_COUNT, 1)
        before = _private_bytes()
        for name in turns:
            peer[PEERS[name]] = min(peer[PEERS[name]], *peers([PEERS[name]], COUNT).values())
            run[name] = min(run[name], emulated(rt, name, COUNT, REPEATS))
            small[name] = min(small[name], emulated(rt, name, SMALL_COUNT, REPEATS))
        after = _private_bytes()
    with spmd_ascend.Runtime(workers=1, check=True) as rt:
        for name in turns:
            checked[name] = min(checked[name], emulated(rt, name, COUNT, CHECKED_REPEATS))
    print("| kernel | ns an element | against its peer | 16M to 1.6M | `check` to `run` | Oclgrind to `check` |")
    print("|---|---|---|---|---|---|")
    for name in names:
        other = PEERS[name]
        label = "the C add" if other == "c" else "PoCL" if other == name else f"PoCL's `{other}`"
        cells = [
            f"`{name}`",
            f"{run[name]:.2f}",
            f"{run[name] / peer[other]:.2f}x {label}",
            f"{run[name] * COUNT / (small[name] * SMALL_COUNT):.1f}x",
            f"{checked[name] / run[name]:.0f}x",
            f"{oclgrind[name] / checked[name]:.0f}x" if name in oclgrind else "",
        ]
        print(f"| {' | '.join(cells)} |")
    print(f"the actor's own memory: {before >> 20} MiB after 1.6M elements, {after >> 20} MiB after 16M")
    if "tree" in names:
        gains = sorted(_tree_on(1) / _tree_on(2) for _ in range(PAIRS))
        print(f"`tree` on two actors: {median(gains):.2f}x as fast as on one ({gains[0]:.2f}x to {gains[-1]:.2f}x)")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)

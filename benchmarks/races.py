"""Prints the share of seeds under which each race of races.asc strikes, and the first seed that does.

python benchmarks/races.py [SEEDS]

It also makes sure that no seed breaks a mended kernel.
"""

from __future__ import annotations

import functools
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import spmd_ascend

SOURCE = Path(__file__).with_name("races.asc")
NAMES = re.findall(r"__global__ (?:__vector__ )?void (\w+)", SOURCE.read_text())
BLOCKS, THREADS, WORK = (4, 1000), 128, 4


@functools.cache
def _kernels(mended: bool) -> Any:
    return spmd_ascend.compile(SOURCE, defines={"MENDED": int(mended)})


def strikes(rt: spmd_ascend.Runtime, name: str, blocks: int, mended: bool = False) -> bool:
    kernel = _kernels(mended)[name]
    wrong = np.zeros(1, np.int32)
    inputs, data, flags = (np.zeros(count, np.int32) for count in (blocks * THREADS * WORK, blocks * THREADS, 2048))
    kernel[(blocks,) if name.startswith("simd") else (blocks, THREADS)](inputs, data, flags, wrong)
    rt.aclrtSynchronizeDevice()
    return bool(wrong[0])


def main(seeds: int) -> None:
    striking: dict[tuple[str, int], list[int]] = defaultdict(list)
    for seed in range(1, seeds + 1):
        with spmd_ascend.Runtime(backend="local", seed=seed) as rt:
            for name in NAMES:
                for blocks in BLOCKS:
                    if strikes(rt, name, blocks):
                        striking[name, blocks].append(seed)
                    assert not strikes(rt, name, blocks, mended=True), f"seed {seed} breaks the mended {name}"
    print(f"| race | {' | '.join(f'{blocks:,} blocks' for blocks in BLOCKS)} |\n|---|---|---|")
    for name in NAMES:
        found = [striking[name, blocks] for blocks in BLOCKS]
        cells = [f"{len(its) / seeds:.0%}, from seed {its[0]}" if its else "never" for its in found]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)

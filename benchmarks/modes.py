"""Prints what a seed and `profile` cost against a plain run, and checks that all give the same results.

python benchmarks/modes.py [KERNEL...]
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

NAMES = ("add", "gather", "tree", "shuffle", "histogram", "tiled", "registers", "softmax")
SEEDS = (1, 2, 3)


class Timed(NamedTuple):
    nanoseconds: float
    digest: str


def measure(names: Sequence[str], *mode: str) -> dict[str, Timed]:
    program = Path(__file__).with_suffix(".asc")
    command = [sys.executable, "-m", "spmd_ascend", *mode, str(program), "--backend", "local", "--workers", "1"]
    output = subprocess.run([*command, "--", *names], check=True, capture_output=True, text=True).stdout
    rows = (line.split()[1:] for line in output.splitlines() if line.startswith("timed "))
    return {name: Timed(float(time), digest) for name, time, digest in rows}


def main(names: Sequence[str]) -> None:
    plain, seeded = [], []
    for seed in SEEDS:  # in turns, as a shared machine's speed drifts
        plain.append(measure(names, "run"))
        seeded.append(measure(names, "run", "--seed", str(seed)))
    profiled = measure(names, "profile")
    print("| kernel | ns an element | a seed | `profile` |\n|---|---|---|---|")
    for name in names:
        assert len({run[name].digest for run in (*plain, *seeded, profiled)}) == 1, f"the results of {name} differ"
        base = min(run[name].nanoseconds for run in plain)
        fastest, *_, slowest = sorted(run[name].nanoseconds / base for run in seeded)
        print(
            f"| `{name}` | {base:.2f} | {fastest:.0f}x to {slowest:.0f}x | {profiled[name].nanoseconds / base:.0f}x |"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)

"""Measures what `check` costs for work that is queued on streams, for docs/performance.md.

python benchmarks/streams.py [WAY...]
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

PROGRAM = str(Path(__file__).with_suffix(".asc"))
STREAMS_OF_WAYS = {"slices": (2, 100), "relay": (2, 100), "threads": (2,)}
FEW, MANY = 10_000, 100_000


def measure(command: str, way: str, copies: int, streams: int) -> tuple[float, float]:
    """The seconds from the first copy to the end of the wait, and the runtime's peak in MiB. A finding is a failure."""
    words = [sys.executable, "-m", "spmd_ascend", command, "--backend", "local", PROGRAM]
    seconds, kibibytes = subprocess.check_output([*words, "--", way, str(copies), str(streams)], text=True).split()
    return float(seconds), int(kibibytes) / 1024


def main(ways: list[str]) -> None:
    for command in ("run", "check"):  # builds both variants, so that no peak is the compiler's
        measure(command, "slices", 1, 1)
    for way in ways or STREAMS_OF_WAYS:
        for streams in STREAMS_OF_WAYS[way]:
            few, _ = measure("check", way, FEW, streams)
            (many, peak), (plain, plain_peak) = (measure(command, way, MANY, streams) for command in ("check", "run"))
            ratios = f"{many / few:.1f}x {FEW} copies, {many / plain:.1f}x run"
            print(
                f"{way} on {streams} streams: {many:.1f} s, {ratios}; {peak:.0f} MiB, run {plain_peak:.0f}", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])

"""Follows the memory of a loop that allocates a tensor and launches an extension's kernel, for docs/performance.md.

eval "$(spmd-ascend env)"
python benchmarks/tensors.py
"""

from __future__ import annotations

import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from host_runtime.user_process import process_tree

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/torch_extension"
TURNS, STRETCHES, TURNS_PER_SAMPLE = 20_000, 4, 100
ELEMENTS = 16_384


def own_mebibytes(process: int) -> float:
    """Its resident memory that no file backs, and its page tables."""
    status = Path(f"/proc/{process}/status").read_text()
    return sum(map(int, re.findall(r"(?:RssAnon|VmPTE):\s+(\d+)", status))) / 1024


def gm_mebibytes() -> float:
    """The pages that GM's file holds, with the checker's states."""
    files = {link.stat().st_ino: link for link in Path("/proc/self/fd").iterdir() if "ascend-gm" in str(link.resolve())}
    return sum(link.stat().st_blocks for link in files.values()) * 512 / 2**20


def loop(library: str) -> None:
    """It never waits, so the host runs as far ahead as it can."""
    torch = importlib.import_module("torch")
    torch.ops.load_library(library)
    x, total = torch.ones(ELEMENTS).npu(), torch.zeros(ELEMENTS).npu()
    torch.ops.example.axpy(1.0, x, x).cpu()
    start, figures = time.perf_counter(), []
    for turn in range(1, TURNS + 1):
        total = torch.ops.example.axpy(1.0, x, total)
        if turn % TURNS_PER_SAMPLE == 0:
            others = sum(map(own_mebibytes, process_tree.descendants(os.getpid())))
            figures.append((gm_mebibytes(), own_mebibytes(os.getpid()), others))
    assert total.cpu().eq(TURNS).all()
    peaks = np.reshape(figures, (STRETCHES, -1, 3)).max(axis=1)
    for name, sizes in zip(("GM", "the script", "its other processes"), peaks.T, strict=True):
        print(f"  {name}: {', '.join(f'{size:.1f}' for size in sizes)} MiB; last to first {sizes[-1] / sizes[0]:.2f}")
    print(f"  {(time.perf_counter() - start) / TURNS * 1000:.2f} ms a turn")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        build = [sys.executable, "setup.py", "-q", "build_ext", "--build-lib", folder, "--build-temp", folder]
        subprocess.run(build, cwd=EXAMPLE, check=True)
        for command in ("run", "check"):
            print(f"{command}, with the peak of each {TURNS // STRETCHES} turns:", flush=True)
            variables = {**os.environ, "SPMD_ASCEND": f"{command} --backend local --workers 1"}
            subprocess.run([sys.executable, __file__, f"{folder}/libaxpy.so"], env=variables, check=True)


if __name__ == "__main__":
    loop(sys.argv[1]) if sys.argv[1:] else main()

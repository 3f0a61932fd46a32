"""What torch's own operators cost on the npu device, as ratios to the same calls on the CPU.

python benchmarks/torch_operators.py
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import torch

import spmd_ascend
from spmd_ascend.torch_device import installation, operators

LARGE = 1 << 22
SECONDS = 0.3


def cases(device: str) -> dict[str, Callable[[], Any]]:
    small, large = torch.ones(64, device=device), torch.ones(LARGE, device=device)
    matrix, rows = large.view(-1, 1024), torch.arange(0, 4096, 256, device=device)
    partly_written = torch.empty(LARGE, device=device)
    partly_written[:-1] = 1
    return {
        "add, 64 elements": lambda: small + small,
        "add_, 64 elements": lambda: small.add_(1),
        "item": lambda: small[0].item(),
        "add, 16 MiB": lambda: large + large,
        "add_, 16 MiB": lambda: large.add_(1),
        "add_, every other element of 16 MiB": lambda: large[::2].add_(1),
        "16 rows of 16 MiB, by index": lambda: matrix[rows],
        "add, 16 MiB that is partly written": lambda: partly_written + 1,
    }


def seconds_of(case: Callable[[], Any]) -> float:
    """The process's own time, so that a busy machine changes it little."""
    case()
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < SECONDS:
        case()
        calls += 1
    return spent / calls


def seconds_on(device: str) -> dict[str, float]:
    return {name: seconds_of(case) for name, case in cases(device).items()}


def main() -> None:
    torch.set_num_threads(1)
    register, start = operators.register, time.process_time()

    def timed_register() -> Any:
        start = time.process_time()
        library = register()
        print(f"registering the operators: {(time.process_time() - start) / imported:.1%} of the imports' time")
        return library

    imported, operators.register = start, timed_register  # type: ignore[assignment]
    installation.install()
    on_cpu, on_npu = seconds_on("cpu"), []
    for check in (False, True):
        with spmd_ascend.Runtime(backend="local", workers=1, check=check):
            on_npu.append(seconds_on("npu"))
    print(f"{'':38}{'CPU, µs':>10}{'run, µs':>10}{'ratio':>8}{'check, µs':>11}{'ratio':>8}")
    for name, cpu in on_cpu.items():
        plain, checked = (times[name] for times in on_npu)
        print(
            f"{name:38}{cpu * 1e6:10.1f}{plain * 1e6:10.0f}{plain / cpu:8.1f}{checked * 1e6:11.0f}{checked / cpu:8.1f}"
        )


if __name__ == "__main__":
    main()

"""Finds the files of an operator project. Its own build files are read where they help, and are never run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.project import Project


def find(folder: Path, device: Device, include_dirs: Sequence[Path] = ()) -> Project:
    """`include_dirs` are the user's. Raises ValueError if the folder is no operator project."""
    host, kernel = folder / "op_host", folder / "op_kernel"
    for part in (host, kernel):
        if not part.is_dir():
            raise ValueError(f"{folder} is no operator project: it has no folder {part.name}")
    return Project(
        folder,
        host_files=tuple(sorted(host.rglob("*.cpp"))),
        host_include_dirs=(host, kernel, *include_dirs),
        kernel_files=tuple(sorted(kernel.rglob("*.cpp"))),
        kernel_include_dirs=(kernel, *include_dirs),
    )

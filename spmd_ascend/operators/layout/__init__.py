"""Finds the files of an operator project. Its own build files are read where they help, and are never run.

`plain.py` is for a project that stands alone, and `library.py` for an operator inside one of the vendor's libraries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import atvoss, library, plain, sources
from spmd_ascend.operators.layout.library_tree import Library
from spmd_ascend.operators.project import Project


def find(folder: Path, device: Device, include_dirs: Sequence[Path] = ()) -> Project:
    """`include_dirs` are the user's. Raises ValueError if the folder is no operator project, or needs atvoss."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise ValueError(
            f"{folder} is a file: give the operator's folder" if folder.exists() else f"{folder} does not exist"
        )
    for inner in (folder, *folder.parents):
        if inner.name in (sources.HOST, sources.KERNEL) and not (folder / sources.HOST).is_dir():
            raise ValueError(f"{folder} is only a part of an operator project: give {inner.parent}")
    tree = None if plain.is_package(folder) else Library.around(folder)
    project = library.find(folder, tree, device) if tree else plain.find(folder, device)
    users = [directory.resolve() for directory in include_dirs]
    project = replace(
        project,
        host_include_dirs=(*project.host_include_dirs, *users),
        kernel_include_dirs=(*project.kernel_include_dirs, *users),
    )
    return atvoss.added_to(project, device, users)

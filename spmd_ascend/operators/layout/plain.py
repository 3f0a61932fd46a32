"""A project that stands alone, as those of courses, contests and the manual do. It may hold several operators."""

from __future__ import annotations

import re
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import chips, cmake_lists, options, sources
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.project import Project

_REGISTERS = re.compile(r"\b(OP_ADD|IMPL_OP\w*)\s*\(")


def find(folder: Path, device: Device) -> Project:
    top = _project_in(folder)
    host_files, kernel_files = _sides(top)
    if not host_files or not kernel_files:
        part, mark = (sources.KERNEL, "a __global__ function") if host_files else (sources.HOST, "OP_ADD")
        lack = (
            f"there is no C++ file in {part}"
            if (top / part).is_dir()
            else f"it has no folder {part}, and no file with {mark}"
        )
        raise ValueError(f"{top} is no operator project: {lack}")
    own_names = chips.folder_names(device)
    host_files = [file for file in host_files if not chips.is_for_another(file, top, own_names)] or host_files
    kernel_dirs = sources.existing([top / sources.KERNEL, *(file.parent for file in kernel_files)])
    host_dirs = sources.existing([top / sources.HOST, *(file.parent for file in host_files), *kernel_dirs, top])
    included = Includes(host_dirs).follow(host_files).headers
    return Project(
        top,
        host_files=tuple(file for file in host_files if file not in included),
        host_include_dirs=(*host_dirs, *sources.HOST_STAND_INS),
        kernel_files=tuple(chips.likeliest_first(kernel_files, top, device)),
        kernel_include_dirs=(*kernel_dirs, sources.KERNEL_STAND_INS),
        kernel_options=tuple(options.in_commands(cmake_lists.commands(sources.folders(top)), device)),
    )


def is_package(folder: Path) -> bool:
    """Whether its CMake files build it by itself, wherever it lies."""
    commands = cmake_lists.commands([folder])
    if commands:
        commands += cmake_lists.commands(folder.glob("*/"))
    return any(command.name == "npu_op_package" for command in commands)


def _project_in(folder: Path) -> Path:
    """The folder, or the one project below it. Several make one project only if they are packaged."""
    if (folder / sources.HOST).is_dir() or is_package(folder):
        return folder
    below = [inner.parent for inner in sources.folders(folder) if inner.name == sources.HOST]
    if len(below) > 1:
        raise ValueError(
            f"{folder} holds several operator projects. Give one of them: {sources.some_names(below, folder)}"
        )
    return below[0] if below else folder


def _sides(top: Path) -> tuple[list[Path], list[Path]]:
    """The host's files and the kernel's. Where no folder's name says which a file is, its text does."""
    has_both_folders = (top / sources.HOST).is_dir() and (top / sources.KERNEL).is_dir()
    host_files, kernel_files = [], []
    for file in sources.under(top):
        parts = file.relative_to(top).parts
        if has_both_folders and parts[0] not in (sources.HOST, sources.KERNEL):
            continue
        if sources.KERNEL in parts:
            kernel_files.append(file)
        elif sources.HOST in parts or _REGISTERS.search(sources.code(file)):
            host_files.append(file)
        elif "__global__" in sources.code(file):
            kernel_files.append(file)
    return [file for file in host_files if not sources.is_aclnn_layer(file)], kernel_files

"""An operator inside a library, such as ops-math. Its files include those of the library and of other operators."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout import chips, library_host, library_tree, options, sources, staging
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.layout.library_tree import Library
from spmd_ascend.operators.project import Project

_COMMON_SUBFOLDERS = ("op_host", "op_api", "common")


def find(folder: Path, library: Library, device: Device) -> Project:
    host, kernel, common = folder / sources.HOST, folder / sources.KERNEL, library.common_headers
    kernel_files = _kernels_for(folder, device)
    if not kernel_files or not host.is_dir():
        raise ValueError(_why_not_an_operator(folder))
    host_dirs = (
        *(host, kernel, library.root, *common, *sources.HOST_STAND_INS),
        *sources.existing(headers / name for headers in common for name in _COMMON_SUBFOLDERS),
    )
    kernel_dirs = (kernel, *common, sources.KERNEL_STAND_INS)
    staged = Includes(kernel_dirs, functools.partial(_staged_header, library)).follow(kernel_files).elsewhere
    own_options = tuple(options.in_commands(library_tree.commands_of(folder), device))
    tabled_options = options.in_library_table(library.root, library_host.types_defined_by(folder), device)
    return Project(
        folder,
        host_files=library_host.files_of(folder, library, device, host_dirs),
        host_include_dirs=host_dirs,
        kernel_files=kernel_files,
        kernel_include_dirs=(*kernel_dirs, *staging.folders_for(staged)),
        kernel_options=own_options or tuple(tabled_options),
    )


def _why_not_an_operator(folder: Path) -> str:
    below = [inner.parent for inner in sources.folders(folder) if inner.name == sources.KERNEL]
    if below and folder not in below:
        return f"{folder} holds a library's operators. Give one of them: {sources.some_names(below, folder)}"
    if (folder / "op_kernel_aicpu").is_dir():
        return f"{folder} has only a kernel for the AI CPU, which is not emulated"
    if (folder / sources.HOST).is_dir():
        return f"{folder} has no kernel of its own: there is no C++ file in {sources.KERNEL}"
    return f"{folder} is no operator project: it has no folder {sources.HOST}"


def _kernels_for(operator: Path, device: Device) -> tuple[Path, ...]:
    kernel = operator / sources.KERNEL
    named = [
        kernel / name
        for command in library_tree.commands_of(operator)
        if any(chips.is_unit_of(unit, device) for unit in command.after("COMPUTE_UNITS"))
        for name in command.after("KERNEL_SRC")
    ]
    files = chips.likeliest_first(sources.under(kernel), kernel, device)
    return tuple(sorted(files, key=lambda file: file not in named))


def _staged_header(library: Library, file: Path, name: str) -> Path | None:
    """The library's build copies each op_kernel to a folder with its operator's name, all side by side.

    The shared headers of kernels are then in `inc` and `common`, beside those. So are some of CANN's.
    """
    other, _, rest = re.sub(r"^(\.\./)+", "", name).partition("/")
    if not name.startswith("../") or not rest:
        return None
    if other in ("inc", "common"):
        folders = sorted(sources.folders(library.root / "common"), key=lambda folder: "kernel" not in folder.name)
        folders.append(sources.KERNEL_STAND_INS / sources.KERNEL)
    else:
        operator = library.operator_named(other, file)
        folders = [operator / sources.KERNEL, operator] if operator else []
    return next((Path(os.path.normpath(folder / rest)) for folder in folders if (folder / rest).is_file()), None)

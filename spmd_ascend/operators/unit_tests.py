"""What `cc --operator` gives to a kernel's unit test in CPU mode, as a library's own CMake tree would.

Such a test includes headers of both sides, and names the tiling structs that the vendor's build generates from the host
side's classes. None is generated if the test has a header of its own for them, which `-include` gives, or if the kernel
registers a plain struct.
"""

from __future__ import annotations

from pathlib import Path

from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.operators import layout, loading
from spmd_ascend.operators.host_side import headers
from spmd_ascend.operators.layout import sources
from spmd_ascend.operators.project import Project
from spmd_ascend.toolkit.flags import Flags

_HEADER = "<tiling structs>"


def add_to(flags: Flags) -> None:
    """Turns the `--operator` of `cc` into its other flags. Raises ValueError or CompileError."""
    device = device_profiles.load(device_profiles.of_architecture(flags.for_the_device.arch))
    has_own_structs, own_folders = "-include" in flags.include_flags, tuple(flags.include_dirs)
    for folder in flags.operators:
        project = layout.find(folder.absolute(), device, [path.absolute() for path in own_folders])
        flags.include_dirs[:0] = _include_dirs(project)
        flags.include_flags += project.kernel_flags
        if not has_own_structs and not _registers_own_struct(project):
            flags.include_flags += ["-include", str(_tiling_structs(folder, own_folders, device))]


def _include_dirs(project: Project) -> list[Path]:
    """A name that both sides have means the kernel's file. Our stand-ins for CANN's headers come before the user's."""
    of_kernel = [folder for folder in project.kernel_include_dirs if folder.is_relative_to(project.folder)]
    return [*of_kernel, *headers.search_folders(project.host_include_dirs), *project.kernel_include_dirs]


def _registers_own_struct(project: Project) -> bool:
    return any("REGISTER_TILING_DEFAULT" in sources.code(file) for file in project.kernel_files[:1])


def _tiling_structs(folder: Path, include_dirs: tuple[Path, ...], device: Device) -> Path:
    operator = loading.load(folder, loading.BuildOptions(include_dirs), device)[0]
    text = f'#include "kernel_operator.h"\n{operator.tiling_structs}'

    def write(entry: Path) -> None:
        (entry / _HEADER).write_text(text)

    return cache.entry(cache.digest([_HEADER, text]), write) / _HEADER

"""atvoss is the vendor's library of templates for elementwise, broadcast and reduce operators. The user supplies it.

It is part of the repository opbase, which has its headers in pkg_inc/op_common/atvoss, and the sources of its tiling,
under the same names, in src/op_common/atvoss.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.project import Project

_HEADERS = "pkg_inc/op_common/atvoss"
_SOURCES = "src/op_common/atvoss"
_HOW = "Clone https://gitcode.com/cann/opbase, and name its folder with -I, or in include_dirs"


def added_to(project: Project, device: Device, users_dirs: Sequence[Path]) -> Project:
    """`users_dirs` may name any folder of a checkout of opbase. Raises ValueError if it is needed, and none does."""
    checkouts = (top for folder in users_dirs for top in (folder, *folder.parents) if (top / _HEADERS).is_dir())
    checkout = next(checkouts, None)
    if checkout is None:
        _refuse_if_needed(project, device)
        return project
    headers = checkout / _HEADERS
    folders = (headers.parent, headers.parent.parent)
    host_dirs = tuple(dict.fromkeys(project.host_include_dirs + folders))
    includes = Includes(host_dirs).follow(project.host_files)
    tilings = []
    for header in includes.headers:  # the list grows
        if not header.is_relative_to(headers):
            continue
        source = checkout / _SOURCES / header.relative_to(headers).with_suffix(".cpp")
        if source.is_file():
            tilings.append(source)
            includes.follow([source])
        elif header.stem.endswith("_tiling") and not (checkout / _SOURCES).is_dir():
            raise ValueError(f"{checkout} has the headers of atvoss, but not its sources in {_SOURCES}. {_HOW}")
    return replace(
        project,
        host_files=(*project.host_files, *tilings),
        host_include_dirs=host_dirs,
        kernel_include_dirs=tuple(dict.fromkeys(project.kernel_include_dirs + folders)),
    )


def _refuse_if_needed(project: Project, device: Device) -> None:
    missing = Includes(project.host_include_dirs).follow(project.host_files).missing
    if device.arch == 3510:  # its kernels are for no other, and a kernel for several chips includes them under an #if
        missing |= Includes(project.kernel_include_dirs).follow(project.kernel_files[:1]).missing
    for name, file in missing.items():
        if "atvoss" in Path(name).parts:
            raise ValueError(
                f"{project.folder.name} needs atvoss, a library of the vendor's: {file} includes {name}. {_HOW}"
            )

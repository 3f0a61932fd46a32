"""atvoss is the vendor's library of templates for elementwise, broadcast and reduce operators. The user supplies it.

It is part of the repository opbase, which has its headers in pkg_inc/op_common/atvoss, and the sources of its tiling,
under the same names, in src/op_common/atvoss.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend.compiler.dialects import specialisations
from spmd_ascend.compiler.toolchain import cache
from spmd_ascend.operators.layout import sources, staging
from spmd_ascend.operators.layout.includes import Includes
from spmd_ascend.operators.project import Project

_HEADERS = "pkg_inc/op_common/atvoss"
_SOURCES = "src/op_common/atvoss"
_ITS_NAMES = re.compile(
    r"\b((Ele|Elewise|Broadcast)(Base)?(Tiling|CompileInfo)|(Tiling4)?ReduceOp|ReduceTiling|DAGSch)"
)
_HOW = "Clone https://gitcode.com/cann/opbase, and name its folder with -I, or in include_dirs"


def added_to(project: Project, device: Device, users_dirs: Sequence[Path]) -> Project:
    """`users_dirs` may name any folder of a checkout of opbase. Raises ValueError if it is needed, and none does."""
    checkouts = (top for folder in users_dirs for top in (folder, *folder.parents) if (top / _HEADERS).is_dir())
    checkout = next(checkouts, None)
    if checkout is None:
        return _without_it(project, device)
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
    own_headers = [header for header in includes.headers if header.is_relative_to(headers)]
    return replace(
        project,
        host_files=(*project.host_files, *tilings),
        host_include_dirs=host_dirs,
        host_flags=(*project.host_flags, *_repair_flags(own_headers)),
        kernel_include_dirs=tuple(dict.fromkeys(project.kernel_include_dirs + folders)),
    )


def _repair_flags(headers: Iterable[Path]) -> Iterator[str]:
    """atvoss has specialisations that only our clang finds ambiguous, on the host as in kernels.

    Clang is told to read an edited copy in place of such a header, and keeps the header's name for its messages.
    """
    for header in headers:
        text = header.read_text("utf-8", "surrogateescape")
        edited = specialisations.without_packs(text, re.findall(r"\bstruct\s+(\w+)", text))
        if edited != text:
            yield from ("-Xclang", "-remap-file", "-Xclang", f"{header};{_in_cache(edited)}")


def _in_cache(text: str) -> Path:
    def write(entry: Path) -> None:
        (entry / "edited.h").write_text(text, "utf-8", "surrogateescape")

    return cache.entry(cache.digest(["edited header", text]), write).absolute() / "edited.h"


def _without_it(project: Project, device: Device) -> Project:
    """Some tilings that operators share include atvoss, and use only what it includes in turn, which we have."""
    host = Includes(project.host_include_dirs).follow(project.host_files)
    wanted = _of_atvoss(host.missing)
    is_used = any(_ITS_NAMES.search(sources.code(file)) for file in (*project.host_files, *host.headers))
    needed = dict(wanted) if is_used else {}
    if device.arch == 3510:  # its kernels are for no other, and a kernel for several chips includes them under an #if
        needed |= _of_atvoss(Includes(project.kernel_include_dirs).follow(project.kernel_files[:1]).missing)
    for name, file in needed.items():
        raise ValueError(
            f"{project.folder.name} needs atvoss, a library of the vendor's: {file} includes {name}. {_HOW}"
        )
    stand_ins = staging.folders_for(dict.fromkeys(wanted, sources.HOST_STAND_INS[0] / "ops_base/tiling_class.h"))
    return replace(project, host_include_dirs=project.host_include_dirs + stand_ins)


def _of_atvoss(missing: dict[str, Path]) -> dict[str, Path]:
    return {name: file for name, file in missing.items() if "atvoss" in Path(name).parts}

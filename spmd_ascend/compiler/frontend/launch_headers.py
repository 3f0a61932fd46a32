"""Makes the headers aclrtlaunch_<kernel>.h that some files include, for builds that do not use CMake.

Method: it searches the text of the given files for those names, and writes one header for each from a template.

What it can miss: an #include of one that is in a header, and not in a given file. Clang then says that it is not found.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from spmd_ascend.compiler.toolchain import cache, clang

_INCLUDE = re.compile(rb'["<]aclrtlaunch_(\w+)\.h[">]')


def folders_for(contents: Iterable[bytes]) -> list[Path]:
    kernels = sorted({name.decode() for content in contents for name in _INCLUDE.findall(content)})
    if not kernels:
        return []
    template = (clang.HOST_HEADERS / "aclrtlaunch.h.in").read_text()

    def write(folder: Path) -> None:
        for kernel in kernels:
            (folder / f"aclrtlaunch_{kernel}.h").write_text(template.replace("@KERNEL@", kernel))

    return [cache.entry(cache.digest([template, kernels]), write)]

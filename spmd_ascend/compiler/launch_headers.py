"""Makes the headers aclrtlaunch_<kernel>.h that some files include, for builds that do not use CMake."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from spmd_ascend.compiler import cache, frontend, toolchain

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]aclrtlaunch_(\w+)\.h[">]', re.MULTILINE)


def folders_for(files: Sequence[Path]) -> list[Path]:
    kernels = sorted({name.decode() for text in frontend.read(files).values() for name in _INCLUDE.findall(text)})
    if not kernels:
        return []
    template = (toolchain.HOST_HEADERS / "aclrtlaunch.h.in").read_text()

    def write(folder: Path) -> None:
        for kernel in kernels:
            (folder / f"aclrtlaunch_{kernel}.h").write_text(template.replace("@KERNEL@", kernel))

    return [cache.entry(cache.digest([template, kernels]), write)]

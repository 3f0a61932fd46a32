"""The files of an operator project, and how each side is to be compiled."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Project:
    """It is for one chip, because a library keeps a tiling for each. Its paths are absolute.

    - `host_files` are the C++ files of the host side, with those of the operators and libraries that it depends on.
    - `kernel_files` are the files that may hold a kernel, with the likeliest for this chip first.
    - `*_flags` are words for clang that define macros or include a file.
    """

    folder: Path
    host_files: tuple[Path, ...]
    host_include_dirs: tuple[Path, ...]
    kernel_files: tuple[Path, ...]
    kernel_include_dirs: tuple[Path, ...]
    host_flags: tuple[str, ...] = ()
    kernel_flags: tuple[str, ...] = ()

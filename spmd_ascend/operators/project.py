"""The files of an operator project, and how each side is to be compiled."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

EVERY_OPERATOR = "ALL"


class KernelOption(NamedTuple):
    """A word for the vendor's compiler, and the type of the operator that it is for, or EVERY_OPERATOR."""

    operator: str
    word: str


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
    kernel_options: tuple[KernelOption, ...] = ()

    def options_of(self, operator: str) -> list[str]:
        """What the project's own build tells the vendor's compiler, for the kernel of the operator of that type."""
        return [option.word for option in self.kernel_options if option.operator in (operator, EVERY_OPERATOR)]

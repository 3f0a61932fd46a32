"""Lists and reads a project's C++ files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

HOST = "op_host"
KERNEL = "op_kernel"

_STAND_INS = Path(__file__).parent.parent / "native" / "library"
KERNEL_STAND_INS = _STAND_INS / "kernel"
HOST_STAND_INS = (_STAND_INS / "include", KERNEL_STAND_INS)
"""Our headers for those that come with CANN. They are searched after a project's folders, and before the user's."""

_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_OTHER_FOLDERS = ("build", "build_out", "CMakeFiles", "__MACOSX", "config", "framework", "op_api", "test", "tests")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ACLNN_HEADER = re.compile(r'#\s*include\s*["<](opdev/op_executor|opdev/make_op_executor|aclnn/aclnn_base)\.h')


def code(file: Path) -> str:
    """Its text without comments."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", file.read_text("utf-8-sig", "surrogateescape"))


def folders(top: Path) -> Iterator[Path]:
    """It and those below it, but for hidden ones, those of builds and tests, and the layers that are left out."""
    for parent, children, _ in os.walk(top):
        children[:] = sorted(
            name
            for name in children
            if not name.startswith(".")
            and name not in _OTHER_FOLDERS
            and not Path(parent, name, "CMakeCache.txt").exists()
        )
        yield Path(parent)


def directly_in(folder: Path) -> list[Path]:
    """Editors and archivers leave hidden files with the suffix of a source, which are none."""
    return sorted(
        file
        for file in folder.glob("*")
        if file.suffix in _SUFFIXES and not file.name.startswith(".") and file.is_file()
    )


def under(top: Path) -> list[Path]:
    return [file for folder in folders(top) for file in directly_in(folder)]


def is_aclnn_layer(file: Path) -> bool:
    """A hand-written aclnn layer chains other operators. Calls go by the definition instead."""
    return bool(_ACLNN_HEADER.search(code(file)))


def existing(candidates: Iterable[Path]) -> tuple[Path, ...]:
    """The folders among them, each once."""
    return tuple(folder for folder in dict.fromkeys(candidates) if folder.is_dir())


def some_names(paths: Iterable[Path], top: Path) -> str:
    names = [str(path.relative_to(top)) for path in paths]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

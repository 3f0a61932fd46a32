"""Follows #include lines without a preprocessor, so it also follows those that a condition turns off."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from spmd_ascend.operators.layout import sources

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)

Fallback = Callable[[Path, str], Path | None]
"""Is given a file, and a name that it includes and that no folder has. It may know where that header is."""


class Includes:
    """The headers that some files reach. `elsewhere` has those that only `fallback` found, by their spelling."""

    def __init__(self, folders: Sequence[Path], fallback: Fallback | None = None) -> None:
        self._folders = folders
        self._fallback = fallback
        self._read: set[Path] = set()
        self.headers: list[Path] = []
        self.elsewhere: dict[str, Path] = {}
        self.missing: dict[str, Path] = {}
        """Names that were not found, such as those of the system's headers, each with a file that includes it."""

    def follow(self, files: Iterable[Path]) -> Includes:
        waiting = list(files)
        while waiting:
            file = waiting.pop(0)
            if file in self._read:
                continue
            self._read.add(file)
            for name in _INCLUDE.findall(sources.code(file)):
                header = self._find(file, name)
                if header is None:
                    self.missing.setdefault(name, file)
                elif header not in self.headers:
                    self.headers.append(header)
                    waiting.append(header)
        return self

    def _find(self, file: Path, name: str) -> Path | None:
        for folder in (file.parent, *self._folders):
            if (folder / name).is_file():
                return Path(os.path.normpath(folder / name))
        header = self._fallback(file, name) if self._fallback else None
        if header:
            self.elsewhere[name] = header
        return header

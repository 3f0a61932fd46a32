"""The headers that a host side is compiled against, and which files a source may read."""

from __future__ import annotations

import functools
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from spmd_ascend.compiler.frontend import header_aliases
from spmd_ascend.compiler.toolchain import cache, native_libraries
from spmd_ascend.compiler.toolchain.clang import OPERATOR_NATIVE

OWN_FOLDERS = (OPERATOR_NATIVE / "library/include", OPERATOR_NATIVE / "include")
_ALIASES = OPERATOR_NATIVE / "aliases.toml"
_INCLUDE = re.compile(rb'\b(?:include|include_next|import|embed|__has_include(?:_next)?\s*\()\s*["<]([^">\n]+)[">]')
_COMPUTED_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include\b[ \t]*[^ \t"<]', re.MULTILINE)


@functools.cache
def identity() -> str:
    """Changes with the toolchain, with our native code, and with its place, which line tables name."""
    folders = [OPERATOR_NATIVE / name for name in ("include", "library", "host_side")]
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.is_file())
    files += [_ALIASES, Path(__file__), Path(__file__).with_name("building.py")]
    contents = (part for file in files for part in (file, file.read_bytes()))
    return cache.digest([native_libraries.identity(), header_aliases.texts("host"), *contents])


def search_folders(project_folders: Iterable[Path] = ()) -> list[Path]:
    """Ours come first, as they stand in for headers that a library's folders may have too."""
    aliases = cache.entry(cache.digest(["host side aliases", identity()]), _write_aliases).absolute()
    return [*OWN_FOLDERS, aliases, *project_folders]


def search_flags(project_folders: Iterable[Path] = ()) -> list[str]:
    return [f"-I{folder}" for folder in (*search_folders(project_folders), header_aliases.host_folder())]


def _write_aliases(root: Path) -> None:
    for path, text in header_aliases.texts_of(tomllib.loads(_ALIASES.read_text())).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


class Reach:
    """Finds all the user's files that a source could include, with no preprocessor, which would take far longer.

    It ignores conditions, and takes a name in every folder that has it. So it finds too many, and a new header that
    hides an old one is noticed.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(map(str, folders))
        self.content = functools.cache(_content)
        self._on_path = functools.cache(self._find_on_path)
        self._included_by = functools.cache(self._find_included_by)

    def of(self, names: Iterable[str]) -> list[str] | None:
        """With those files themselves. None if a macro names a header, which only the preprocessor can follow."""
        found = {file for name in names for file in self._on_path(name)}
        waiting = list(found)
        while waiting:
            included = self._included_by(waiting.pop())
            if included is None:
                return None
            waiting += included - found
            found |= included
        return sorted(found)

    def has_changed(self, file: str) -> bool:
        """Since it was first read."""
        return self.content(file) != _content(file)

    def _find_on_path(self, name: str) -> set[str]:
        return _existing(name, self._folders)

    def _find_included_by(self, file: str) -> set[str] | None:
        content = self.content(file)
        if _COMPUTED_INCLUDE.search(content):
            return None
        names = map(os.fsdecode, _INCLUDE.findall(content))
        beside = [str(Path(file).parent)]
        return {header for name in names for header in self._on_path(name) | _existing(name, beside)}


def _content(file: str) -> bytes:
    """The compiler will name a file that cannot be read, if it is needed."""
    try:
        return Path(file).read_bytes()
    except OSError:
        return b""


def _existing(name: str, folders: Iterable[str]) -> set[str]:
    """A library has thousands of paths to try, so they stay strings, which are much quicker than Path."""
    paths = (os.path.join(folder, name) for folder in folders)  # noqa: PTH118
    return {str(Path(path).parent.resolve() / Path(path).name) for path in paths if os.path.isfile(path)}  # noqa: PTH113

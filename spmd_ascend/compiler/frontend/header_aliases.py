"""Writes out the headers that only include one of ours, from the table in header_aliases.toml.

Method: each is a file in the cache, which only the reading of a source searches. `users_part` keeps its #include and
forgets the file. So no later step, object, report or dependency file names an alias, and all the aliases of one header
share its precompiled form.
"""

from __future__ import annotations

import functools
import itertools
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from spmd_ascend.compiler.toolchain import cache

Side = Literal["host", "device"]

_TABLE = Path(__file__).with_suffix(".toml")
_SIDES: tuple[Side, ...] = ("host", "device")
_SEARCHED = ("host", "device", "device/basic_api")


def texts(side: Side) -> dict[str, str]:
    """The text of each alias, by its path."""
    return texts_of(tomllib.loads(_TABLE.read_text())[side])


def texts_of(table: dict[str, list[str]]) -> dict[str, str]:
    """Likewise for any table, which has the patterns of paths for each of our headers."""
    return {
        path: f'#pragma once\n#include "{target}"\n'
        for target, patterns in table.items()
        for pattern in patterns
        for path in _paths(pattern)
    }


def _paths(pattern: str) -> Iterator[str]:
    """Braces hold alternatives, with white space between them. A lone `-` stands for nothing."""
    parts = re.split(r"[{}]", pattern)
    choices = [part.split() if index % 2 else [part] for index, part in enumerate(parts)]
    return ("".join(word for word in chosen if word != "-") for chosen in itertools.product(*choices))


def folders() -> list[Path]:
    """Those to search for Ascend C. They are written anew if the cache has lost them."""
    root = _root()
    return [root / name for name in _SEARCHED]


def host_folder() -> Path:
    """The one to search for plain C++."""
    return _root() / "host"


def _root() -> Path:
    return cache.entry(_key(), _write).absolute()


@functools.cache
def _key() -> str:
    return cache.digest([_TABLE.read_bytes(), Path(__file__).read_bytes()])


def _write(root: Path) -> None:
    for side in _SIDES:
        for path, text in texts(side).items():
            file = root / side / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

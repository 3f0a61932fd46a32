"""The device names that a kernel in Python can use. A path is what follows `ac.`, such as ("Reg", "LoadAlign").

Names are the manual's, `::` is a dot, and the leading `AscendC::` is dropped. A name that is a Python keyword has a
trailing underscore. `python -m spmd_ascend.generate` writes the table, api_names.txt, from the device headers.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Literal, NamedTuple, cast

from spmd_ascend.compiler.frontend import api_list

_Kind = Literal["namespace", "function", "macro", "type", "enum", "value"]


class Entry(NamedTuple):
    spelling: str
    """The C++ name in full."""

    kind: _Kind
    """A macro is one that takes arguments. Any other macro is a value, as are variables and enumerators."""

    header: str = ""
    """The one that a program includes for it. It is empty if the language has the name with no include."""

    second_header: str = ""
    """To be included too. It is for the rare name whose overloads are in two APIs, such as asc_reduce_max."""


@functools.cache
def _table() -> dict[tuple[str, ...], Entry]:
    table = {}
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if not line.startswith("#"):
            path, spelling, kind, *headers = line.split()
            table[tuple(path.split("."))] = Entry(spelling, cast(_Kind, kind), *headers)
    return table


def find(path: tuple[str, ...]) -> Entry | None:
    """Of the members of classes, only the static ones have a path, and only if the class is not a template."""
    return _table().get(path)


def names_in(path: tuple[str, ...]) -> list[str]:
    """The members of a namespace or an enum. The empty path is the top level."""
    return [member[-1] for member in _table() if member[:-1] == path]


def refusal(path: tuple[str, ...]) -> str | None:
    """Why the first unknown name on the path is not emulated, if the API list says so."""
    for length, name in enumerate(path, start=1):
        if find(path[:length]) is None:
            is_of_registers = path[0] in ("Reg", "MicroAPI")
            for family in api_list.with_name(name):
                if name in family.refused and (family.key == "reg") == is_of_registers:
                    return f"{'.'.join(path[:length])}, of the {family.part}, is not emulated: {family.refused[name]}"
            break
    return None

"""Reads the names that acl/acl_types.h declares, so that no list of them is kept in Python."""

from __future__ import annotations

import re
from pathlib import Path

_HEADER = Path(__file__).parents[1] / "native/include/acl/acl_types.h"

IDLE_HEADERS = ("acl_prof.h", "acl_dump.h")
"""Those whose calls do nothing."""

_CONSTANT = re.compile(
    r"""
      (?:\#define|static\ const\ int)\ (?P<name>ACL_\w+)\ (?:=\ )?(?P<value>\w+)
    | enum\ \w+\ \{(?P<enumerators>[^}]*)\}
    """,
    re.VERBOSE,
)


def _code() -> str:
    return re.sub(r"/\*.*?\*/", "", _HEADER.read_text(), flags=re.DOTALL)


def _number(literal: str) -> int:
    return int(literal.rstrip("UL"), 0)


def constants() -> dict[str, int]:
    """The error codes, flags and enumerators, in the header's order. Each value there must be a plain number."""
    values = {}
    for match in _CONSTANT.finditer(_code()):
        if match["name"]:
            values[match["name"]] = _number(match["value"])
            continue
        value = -1
        for name, literal in re.findall(r"(\w+)(?: = ([^,}\n]+))?", match["enumerators"]):
            value = _number(literal.strip()) if literal else value + 1
            values[name] = value
    return values


def type_names() -> set[str]:
    return set(re.findall(r"\bacl\w+", _code()))


def idle_calls(header: str) -> list[str]:
    return re.findall(r"static inline \S+ (acl\w+)\(", _HEADER.with_name(header).read_text())

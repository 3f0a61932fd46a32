"""Reads the names that acl/acl_types.h declares, so that no list of them is kept in Python."""

from __future__ import annotations

import re
from pathlib import Path

_HEADER = Path(__file__).parents[1] / "native/include/acl/acl_types.h"

IDLE_HEADERS = ("acl_prof.h", "acl_dump.h")
"""Those whose calls do nothing."""

OPERATOR_HEADERS = {"aclnn/acl_meta.h": "Arguments of aclnn functions", "acl/acl_op.h": "Operators by name"}
"""Those whose calls are for operators, with a title for each. They are not in the table, as only C++ has them."""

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


def calls_in(header: str) -> list[str]:
    """For one of OPERATOR_HEADERS."""
    return re.findall(r"^\S+ (acl\w+)\(", (_HEADER.parents[1] / header).read_text(), re.MULTILINE)


def names_in(header: str) -> list[str]:
    """The calls, types and constants of one of OPERATOR_HEADERS."""
    text = (_HEADER.parents[1] / header).read_text()
    types = re.findall(r"^typedef .* (acl\w+);", text, re.MULTILINE)
    return [*calls_in(header), *types, *re.findall(r"^#define (ACLNN_\w+)", text, re.MULTILINE)]

"""Writes the table that `spmd_ascend.lang.api_names` reads."""

from __future__ import annotations

from collections.abc import Iterator

from spmd_ascend.lang_generator.declarations import Declaration


def _members_with_a_path(declaration: Declaration) -> list[Declaration]:
    """A class has only its static members, as in `Mutex::Lock`. A template needs arguments first, so it has none."""
    members = declaration.public_members()
    if declaration.original.kind != "type":
        return members
    if any(node["kind"] == "ClassTemplateDecl" for node in declaration.original.nodes):
        return []
    return [member for member in members if member.is_static]


def _rows(declaration: Declaration, path: str, spelling: str, includes: list[str]) -> Iterator[str]:
    yield " ".join([path, spelling, declaration.original.kind, *includes])
    for member in _members_with_a_path(declaration):
        yield from _rows(member, f"{path}.{member.python_name}", f"{spelling}::{member.name}", includes)


def text(top: Declaration, notice: str) -> str:
    lines = [f"# {notice}", "# What follows `ac.`, the C++ name, its kind, and the headers that it needs."]
    for member in top.public_members():
        lines += _rows(member, member.python_name, member.spelling, member.includes())
    return "\n".join(lines) + "\n"

"""Writes a C++ header from the declarations of a Python module, with their docstrings as comments.

It walks the module's source for the order and the docstrings, and takes the values from the imported module.

| Python | C++ |
|---|---|
| a constant whose annotation is `Annotated[int, "the C++ type"]` | a `constexpr` variable |
| a constant whose annotation is a tuple of an enum's members | a `constexpr` array |
| an IntEnum | an `enum class` of one byte |
| an IntFlag | a plain `enum` of 32 bits |
| a ctypes Structure | a `struct` with the same layout |

The text is laid out as clang-format would leave it.
"""

from __future__ import annotations

import ast
import ctypes
import inspect
import itertools
import textwrap
import typing
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum, IntFlag
from types import ModuleType
from typing import Any

_COLUMNS = 120
_INDENT = "    "
_SCALARS: dict[type, str] = {
    ctypes.c_bool: "bool",
    ctypes.c_int32: "int32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint16: "uint16_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_void_p: "void*",
}


def header(module: ModuleType, keeping_names: Collection[type[IntEnum]] = ()) -> str:
    """The members of the enums in `keeping_names` are not put into CamelCase."""
    assert module.__spec__ is not None
    opening = [
        f"// Written by `python -m {module.__spec__.name}`. Do not edit it: change that module, and run it again.",
        "#pragma once",
        "#include <stdint.h>",
    ]
    declarations = _Writer(module, keeping_names).declarations()
    paragraphs = [opening, ["namespace spmd {"], *declarations, ["}  // namespace spmd"]]
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


class _Writer:
    def __init__(self, module: ModuleType, keeping_names: Collection[type[IntEnum]]) -> None:
        self._module = module
        self._keeping_names = keeping_names

    def declarations(self) -> Iterator[list[str]]:
        """The lines of each, in the order of the source."""
        for name, statement, docstring in _definitions(ast.parse(inspect.getsource(self._module)).body):
            if lines := self._declare(name, statement):
                yield _comment(docstring) + lines

    def _declare(self, name: str, statement: ast.stmt) -> list[str]:
        value = getattr(self._module, name)
        if not isinstance(statement, ast.ClassDef):
            return self._constant(name, value, inspect.get_annotations(self._module).get(name))
        if issubclass(value, IntFlag):
            return _flags(value, statement)
        if issubclass(value, IntEnum):
            members = [f"{_INDENT}{self._member(member)} = {member.value}," for member in value]
            return [f"enum class {name} : uint8_t {{", *members, "};"]
        if issubclass(value, ctypes.Structure):
            return _structure(value)
        raise TypeError(f"C++ has no form for the class {name}")

    def _constant(self, name: str, value: Any, annotation: object) -> list[str]:
        """No lines for one that is only for Python."""
        if typing.get_origin(annotation) is typing.Annotated:
            return [f"constexpr {typing.get_args(annotation)[1]} {name} = {_number(value)};"]
        if typing.get_origin(annotation) is tuple:
            enum = typing.get_args(annotation)[0].__name__
            members = ", ".join(f"{enum}::{self._member(member)}" for member in value)
            return [f"constexpr {enum} {name}[] = {{{members}}};"]
        return []

    def _member(self, member: IntEnum) -> str:
        return member.name if type(member) in self._keeping_names else member.name.title().replace("_", "")


def _flags(flags: type[IntFlag], statement: ast.ClassDef) -> list[str]:
    lines = [f"enum {flags.__name__} : uint32_t {{"]
    for name, _, docstring in _definitions(statement.body):
        lines += [*_comment(docstring, _INDENT), f"{_INDENT}{name} = {flags[name].value:#x},"]
    return [*lines, "};"]


def _structure(structure: type[ctypes.Structure]) -> list[str]:
    lines = [f"struct {structure.__name__} {{"]
    for name, kind, *_ in structure._fields_:
        if issubclass(kind, ctypes.Array):
            array: Any = kind
            lines.append(f"{_INDENT}{_SCALARS[array._type_]} {name}[{array._length_}];")
        else:
            lines.append(f"{_INDENT}{_SCALARS[kind]} {name};")
    return [*lines, "};"]


def _definitions(body: Sequence[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """The classes and the variables that these statements define, each with its docstring or an empty string."""
    for statement, following in itertools.pairwise([*body, ast.Pass()]):
        match statement:
            case ast.ClassDef(name=name):
                yield name, statement, ast.get_docstring(statement) or ""
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield name, statement, ast.get_docstring(ast.Module([following], [])) or ""


def _comment(docstring: str, indent: str = "") -> list[str]:
    start = f"{indent}// "
    return textwrap.wrap(" ".join(docstring.split()), _COLUMNS, initial_indent=start, subsequent_indent=start)


def _number(value: int) -> str:
    return str(value) if value < 0x1000 else f"0x{value:X}"

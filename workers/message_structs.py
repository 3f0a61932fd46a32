"""Writes the C++ structs of the messages that the engine reads or writes, from their NamedTuples.

After a change to one of those, write the header again with `python -m spmd_ascend.generate`.

Each struct gets a function that goes through its fields in order. native/engine/message_fields.h has the functions for
single fields.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Sequence
from typing import Any

from workers import cpp_declarations, protocol
from workers.cpp_declarations import INDENT

READ_BY_ENGINE: tuple[type, ...] = (protocol.ProfileSpec, protocol.LaunchSpec, protocol.Slice)
WRITTEN_BY_ENGINE: tuple[type, ...] = (protocol.Record, protocol.SliceResult)
"""In both, a message comes after those that it holds."""

_SIMPLE_TYPES = {bool: "bool", int: "int64_t", str: "std::string", bytes: "Bytes"}


def header() -> str:
    paragraphs = []
    for message in READ_BY_ENGINE:
        paragraphs += [_struct(message), _reader(message)]
    for message in WRITTEN_BY_ENGINE:
        paragraphs += [_struct(message), _writer(message)]
    return cpp_declarations.frame("workers.message_structs", '"message_fields.h"', "spmd::message", paragraphs)


def _struct(message: type) -> list[str]:
    comment = cpp_declarations.comment(inspect.getdoc(message) or "")
    members = [f"{INDENT}{cpp_type} {name};" for name, cpp_type in _fields(message).items()]
    return [*comment, f"struct {message.__name__} {{", *members, "};"]


def _reader(message: type) -> list[str]:
    steps = ["in.array();", *(f"unpack(in, message.{name});" for name in _fields(message))]
    return _function(f"unpack(Unpacker& in, {message.__name__}& message)", steps)


def _writer(message: type) -> list[str]:
    fields = _fields(message)
    steps = [f"out.array({len(fields)});", *(f"pack(out, message.{name});" for name in fields)]
    return _function(f"pack(Packer& out, const {message.__name__}& message)", steps)


def _function(signature: str, steps: Sequence[str]) -> list[str]:
    return [f"inline void {signature}", "{", *(INDENT + step for step in steps), "}"]


def _fields(message: type) -> dict[str, str]:
    """The C++ type of each field that C++ has."""
    types = {name: _cpp_type(hint) for name, hint in typing.get_type_hints(message, include_extras=True).items()}
    return {name: cpp_type for name, cpp_type in types.items() if cpp_type != protocol.ONLY_IN_PYTHON}


def _cpp_type(hint: Any) -> str:
    if hint in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[hint]
    if hint in READ_BY_ENGINE or hint in WRITTEN_BY_ENGINE:
        return str(hint.__name__)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return str(arguments[1])
    if origin is Sequence:
        return f"std::vector<{_cpp_type(arguments[0])}>"
    if origin is tuple and len(arguments) == 2:
        return f"std::pair<{_cpp_type(arguments[0])}, {_cpp_type(arguments[1])}>"
    if arguments[1:] == (type(None),):
        return f"std::optional<{_cpp_type(arguments[0])}>"
    raise TypeError(f"C++ has no type for a field of type {hint}")


if __name__ == "__main__":
    print(header(), end="")

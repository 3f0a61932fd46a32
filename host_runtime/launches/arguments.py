"""Finds the pointers among a launch's packed arguments, so that reports can call memory by a parameter's name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from host_runtime.program import Field, Type


class PointerArgument(NamedTuple):
    """`number` counts the kernel's parameters from 1. A member of a struct has the number of that struct."""

    address: int
    name: str
    number: int
    element: Type | None

    @property
    def is_const(self) -> bool:
        return self.element is not None and self.element.const


def find_pointers(
    fields: Sequence[Field], packed: bytes, prefix: str = "", struct_number: int = 0
) -> Iterator[PointerArgument]:
    for position, field in enumerate(fields, 1):
        name, number = prefix + field.name, struct_number or position
        value = packed[field.offset : field.offset + field.type.size]
        if field.type.kind == "pointer":
            yield PointerArgument(int.from_bytes(value, "little"), name, number, field.type.element)
        yield from find_pointers(field.type.fields, value, f"{name}.", number)

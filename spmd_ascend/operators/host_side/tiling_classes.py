"""Writes the kernel's plain structs for the classes that a host side declares with BEGIN_TILING_DATA_DEF."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable
from typing import Any, NamedTuple


class _Field(NamedTuple):
    """`nested` is the id of its class, or 0. `length` is -1 unless it is an array."""

    name: str
    type: str
    nested: int
    length: int

    def __str__(self) -> str:
        brackets = f"[{self.length}]" if self.length >= 0 else ""
        return f"    {self.type} {self.name}{brackets} = {{}};"


class _Class(NamedTuple):
    name: str
    fields: tuple[_Field, ...]


class TilingClasses:
    """It is made from what native/host_side/registry.cpp describes. The API's own classes are left to the kernel."""

    def __init__(self, classes: Iterable[Any], ties: Iterable[tuple[str, int]], user_files: Container[str]) -> None:
        self._classes: dict[int, _Class] = {}
        self._own_names: dict[int, str] = {}
        for identity, name, file, fields in classes:
            self._own_names[identity] = name
            if os.path.normpath(file) in user_files:
                self._classes[identity] = _Class(name, tuple(map(_Field._make, fields)))
        self._ties: dict[str, int] = {}
        for operator, identity in ties:
            self._ties.setdefault(operator, identity)

    def for_kernel(self, operator: str, key: int) -> str:
        """Classes in different namespaces may share a name. Then the one that is tied to this operator wins."""
        tied = self._ties.get(f"{operator}_{key}") or self._ties.get(operator)
        structs: dict[str, str] = {}
        for identity in (tied, *self._classes):
            self._add(identity, structs)
        text = "".join(structs.values())
        if tied:
            text += f"using compile_with_tiling_or_REGISTER_TILING_DEFAULT = {self._own_names[tied]};\n"
        return text

    def _add(self, identity: int | None, structs: dict[str, str]) -> None:
        if identity not in self._classes or self._classes[identity].name in structs:
            return
        name, fields = self._classes[identity]
        for field in fields:
            self._add(field.nested, structs)
        structs[name] = "\n".join([f"struct {name} {{", *map(str, fields), "};\n"])

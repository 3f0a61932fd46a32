"""The types of values on the device. Each has its spelling in Ascend C as `cpp`, and Python's as its str()."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from spmd_ascend.bindings import dtypes
from spmd_ascend.lang.translation.cpp_file import SYMBOL
from spmd_ascend.lang.translation.wording import python_words

Memory = Literal["gm", "ubuf", "local", "constant"]
"""Where an element lies. A local one is on the stack, and a constant one in a table."""

QUALIFIER_OF: dict[Memory, str] = {"gm": "__gm__ ", "ubuf": "__ubuf__ ", "local": "", "constant": ""}

_SHORT_VECTOR = re.compile(r"(u?(char|short|int|long|longlong)|float)[234]|half2|dim3|\S*(_t|omplex\S*)")
_TENSOR = re.compile(r"AscendC::(Local|Global)Tensor<(.*)>")


@dataclass(frozen=True)
class Scalar:
    """A weak one is Python's own bool, int or float. In arithmetic it takes the type of the other operand."""

    dtype: np.dtype[Any]
    weak: bool = False

    @property
    def cpp(self) -> str:
        return dtypes.number_in_cpp(self.dtype)

    @property
    def is_bool(self) -> bool:
        return self.dtype.kind == "b"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def is_unsigned(self) -> bool:
        return self.dtype.kind == "u"

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    def holds(self, number: int) -> bool:
        limits = np.iinfo(self.dtype)
        return limits.min <= number <= limits.max

    def __str__(self) -> str:
        return self.dtype.name.removesuffix("64") if self.weak else self.dtype.name


BOOL, INT8, INT32, UINT32, INT64, UINT64, FLOAT32, FLOAT64 = (
    Scalar(np.dtype(code)) for code in ("?", "i1", "i4", "u4", "i8", "u8", "f4", "f8")
)
PYTHON_BOOL, PYTHON_INT, PYTHON_FLOAT = (Scalar(type_.dtype, weak=True) for type_ in (BOOL, INT64, FLOAT64))


@dataclass(frozen=True)
class Void:
    cpp = "void"

    def __str__(self) -> str:
        return "None"


@dataclass(frozen=True)
class Pointer:
    element: Type
    memory: Memory
    is_const: bool = False
    is_volatile: bool = False

    @property
    def cpp(self) -> str:
        qualifiers = f"{'const ' if self.is_const else ''}{'volatile ' if self.is_volatile else ''}"
        qualifiers = QUALIFIER_OF[self.memory] + qualifiers
        if isinstance(self.element, Pointer):
            return f"{self.element.cpp} {qualifiers.strip()}*"
        return f"{qualifiers}{self.element.cpp}*"

    def __str__(self) -> str:
        name = f"{self.memory}[{self.element}]" if QUALIFIER_OF[self.memory] else f"pointer to {self.element}"
        return f"{'read-only ' if self.is_const else ''}{'volatile ' if self.is_volatile else ''}{name}"


@dataclass(frozen=True)
class Array:
    """One of several dimensions is an array of arrays."""

    element: Type
    length: int
    memory: Memory

    @property
    def cpp(self) -> str:
        return declaration(self, "").replace(" [", "[")

    @property
    def pointer(self) -> Pointer:
        return Pointer(self.element, self.memory, is_const=self.memory == "constant")

    def __str__(self) -> str:
        return f"array of {self.length} {self.element}"


class Field(NamedTuple):
    cpp: str
    type: Type


@dataclass(frozen=True)
class Record:
    """A struct that is made from a structured dtype."""

    dtype: np.dtype[Any]
    cpp: str = field(compare=False)
    fields: Mapping[str, Field] = field(compare=False)

    def __str__(self) -> str:
        return f"record of ({', '.join(self.fields)})"


@dataclass(frozen=True)
class TupleType:
    """A struct whose fields are item0, item1 and so on."""

    items: tuple[Type, ...]
    cpp: str = field(compare=False)

    def __str__(self) -> str:
        return f"tuple[{', '.join(map(str, self.items))}]"


@dataclass(frozen=True)
class ApiType:
    """A class or an enum of the API. `name` is clang's for it, and `cpp` the user's, if the user has named it."""

    name: str
    is_enum: bool = field(compare=False)
    cpp: str = field(compare=False)

    @property
    def is_like_a_number(self) -> bool:
        """Such a value is copied freely. Any other has an identity, as Python's objects do."""
        return self.is_enum or _SHORT_VECTOR.fullmatch(self.name) is not None

    @property
    def tensor_memory(self) -> Memory | None:
        """None if it is no tensor."""
        tensor = _TENSOR.fullmatch(self.name)
        return None if tensor is None else "ubuf" if tensor[1] == "Local" else "gm"

    def __str__(self) -> str:
        name = python_words(re.sub(f"&?{SYMBOL}", "...", self.name)).replace("<", "[").replace(">", "]")
        return re.sub(r"\bfloat\b", "float32", name).replace("ac.", "")


Type = Scalar | Void | Pointer | Array | Record | TupleType | ApiType


def has_identity(type_: Type) -> bool:
    return isinstance(type_, Record) or (isinstance(type_, ApiType) and not type_.is_like_a_number)


def is_tensor(type_: Type) -> bool:
    return isinstance(type_, ApiType) and type_.tensor_memory is not None


def declaration(type_: Type, name: str) -> str:
    while isinstance(type_, Array):
        name += f"[{type_.length}]"
        type_ = type_.element
    return f"{type_.cpp} {name}"

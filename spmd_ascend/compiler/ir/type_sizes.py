"""The sizes of IR types."""

from __future__ import annotations

import math
import re

from spmd_ascend.compiler import ir

_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8, "void": 0}
_OTHER_BYTES = 16
_INTEGER = re.compile(r"i(\d+)")
_ARRAY_OR_VECTOR = re.compile(r"[\[<](\d+) x (.*)[\]>]")
_VALUE_TYPE = re.compile(r"<\d+ x \w+>|\{[^}]*\}|\b(?:i\d+|half|bfloat|float|double|ptr|void)\b(?![.\w])")


def integer_bits(type_: str) -> int | None:
    match = _INTEGER.fullmatch(type_)
    return int(match[1]) if match else None


def bits_of(type_: str) -> int | None:
    """For a number, or a vector of numbers."""
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", type_):
        of_element = bits_of(vector[2])
        return of_element and int(vector[1]) * of_element
    return 8 * _BYTES[type_] if type_ in _BYTES and type_ != "ptr" else integer_bits(type_)


def is_aggregate(type_: str) -> bool:
    """Whether it is an array or a struct."""
    return type_.startswith(("[", "{", "%", "<{"))


def is_scalar(type_: str) -> bool:
    return not is_aggregate(type_) and not type_.startswith("<")


def stored_bytes(type_: str) -> int | str:
    """What a store writes. For an odd integer, or a vector of three, that is less than the type takes in an array."""
    if bits := integer_bits(type_):
        return math.ceil(bits / 8)
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", type_):
        return ir.size_of(f"[{vector[1]} x {vector[2]}]")
    return ir.size_of(type_)


def guess_result_type(instruction: str) -> str:
    """The first type that stands where the result's usually does. Unlike `ir.result_type`, it always answers."""
    operation = re.sub(r"\w+\([^()]*\)", "", ir.operation(instruction))  # attributes, such as range(i32 0, 8)
    typed = ir.split(operation)[1] if ir.opcode(instruction) == "select" else operation.rpartition(" to ")[2]
    match = _VALUE_TYPE.search(re.sub(rf"[%@]{ir.NAME}", "", typed))
    return match[0] if match else "i32"


class TypeSizes:
    """Sizes as numbers, for estimates. Generated code uses `ir.size_of`, which leaves the layout to LLVM."""

    def __init__(self, module_text: str) -> None:
        self.structs = dict(re.findall(rf"^(%{ir.NAME}) = type (.*)$", module_text, re.MULTILINE))

    def size(self, type_: str) -> int:
        return self._size_and_alignment(type_)[0]

    def has_pointer(self, type_: str) -> bool:
        parts = re.findall(rf"%{ir.NAME}|\bptr\b", type_)
        return any(part == "ptr" or self.has_pointer(self.structs.get(part, "")) for part in parts)

    def _size_and_alignment(self, type_: str) -> tuple[int, int]:
        type_ = self.structs.get(type_, type_)
        if repeated := _ARRAY_OR_VECTOR.fullmatch(type_):
            size, alignment = self._size_and_alignment(repeated[2])
            return int(repeated[1]) * size, alignment
        if "{" not in type_:
            bits = integer_bits(type_)
            size = math.ceil(bits / 8) if bits else _BYTES.get(type_, _OTHER_BYTES)
            return size, max(size, 1)
        is_packed = type_.startswith("<")
        end, widest = 0, 1
        for field in ir.split(type_.partition("{")[2]):
            size, alignment = self._size_and_alignment(field)
            if not is_packed:
                end += -end % alignment
                widest = max(widest, alignment)
            end += size
        return end + -end % widest, widest

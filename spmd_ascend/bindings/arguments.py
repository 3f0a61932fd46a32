"""Checks Python values against a kernel's signature, and packs them as the kernel expects."""

from __future__ import annotations

import ctypes
import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from host_runtime.program import Field, Kernel, Type
from spmd_ascend.bindings import dtypes
from spmd_ascend.bindings.arrays import as_array
from spmd_ascend.bindings.handles import DevicePointer, Stream
from spmd_ascend.bindings.npu_tensors import TensorPointer

_DTYPE_KINDS = {"int": "i", "uint": "u", "float": "f", "bool": "b"}
_BYTE_FLOATS = {
    **{cpp: name for name, cpp in dtypes.BYTE_FLOATS.items()},
    "float8_e4m3_t": "float8_e4m3fn",
    "float8_e5m2_t": "float8_e5m2",
    "hifloat8_t": "hifloat8",
}


@dataclass(frozen=True)
class ArrayArgument:
    """An array in place of a pointer. Its address in GM is yet to be written at `offset`."""

    name: str
    offset: int
    array: NDArray[Any]
    const: bool


class Arguments:
    def __init__(self, kernel: Kernel, values: Sequence[object]) -> None:
        self._kernel = kernel
        self.packed = bytearray(kernel.argument_bytes)
        self.arrays: list[ArrayArgument] = []
        self.pointers: list[tuple[str, DevicePointer]] = []
        self.stream: Stream | None = None
        """If there are npu tensors: the stream for a launch that names none."""
        names = [parameter.name for parameter in kernel.parameters]
        if len(values) != len(names):
            missing = f": {', '.join(names[len(values) :])} is missing" if len(values) < len(names) else ""
            raise TypeError(
                f"{kernel.name}({', '.join(names)}) takes {len(names)} arguments, not {len(values)}{missing}"
            )
        for parameter, value in zip(kernel.parameters, values, strict=True):
            self._pack(parameter, value)

    def set_address(self, offset: int, address: int) -> None:
        self.packed[offset : offset + 8] = address.to_bytes(8, "little")

    def _mismatch(self, field: Field, problem: str) -> str:
        return f"{self._kernel.name}: parameter '{field.name}' ({field.type.name}) {problem}"

    def _wrong_type(self, field: Field, wanted: str, value: object) -> TypeError:
        return TypeError(self._mismatch(field, f"takes {wanted}, not {type(value).__name__}"))

    def _pack(self, field: Field, value: object) -> None:
        kind = field.type.kind
        if kind == "pointer":
            self._pack_pointer(field, value)
        elif name := _byte_float(field.type):
            if not isinstance(value, np.generic) or value.dtype.name != name:
                raise self._wrong_type(field, f"a scalar of {name}", value)
            self.packed[field.offset] = value.tobytes()[0]
        elif kind in ("struct", "array") and not isinstance(value, bytes | bytearray):
            for member, part in self._members(field, value):
                self._pack(member, part)
        else:
            packed = self._raw(field, value) if kind in ("struct", "array", "opaque") else self._number(field, value)
            self.packed[field.offset : field.offset + field.type.size] = packed

    def _raw(self, field: Field, value: object) -> bytes:
        if not isinstance(value, bytes | bytearray | np.void | ctypes.Structure | ctypes.Union):
            raise self._wrong_type(field, "bytes, as its layout has unions or bit-fields", value)
        if len(packed := value.tobytes() if isinstance(value, np.void) else bytes(value)) != field.type.size:
            raise ValueError(self._mismatch(field, f"takes {field.type.size} bytes, not {len(packed)}"))
        return packed

    def _number(self, field: Field, value: Any) -> bytes:
        kind, size = field.type.kind, field.type.size
        value = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
        if kind in ("float", "bfloat"):
            if not isinstance(value, numbers.Real) and not (
                isinstance(value, np.generic) and "float" in value.dtype.name
            ):
                raise self._wrong_type(field, "a number", value)
            if isinstance(value, int) and value.bit_length() > 1023:
                raise ValueError(self._mismatch(field, "takes a number, and this integer is too large for a double"))
            with np.errstate(over="ignore"):
                return _bfloat_bytes(float(value)) if kind == "bfloat" else np.dtype(f"f{size}").type(value).tobytes()
        if not isinstance(value, numbers.Integral | np.bool_):
            raise self._wrong_type(field, "an integer", value)
        bits = 1 if kind == "bool" else 8 * size
        least = -(1 << (bits - 1)) if kind == "int" else 0
        if not least <= int(value) < least + (1 << bits):
            raise ValueError(self._mismatch(field, f"takes {least} to {least + (1 << bits) - 1}, not {value}"))
        return int(value).to_bytes(size, "little", signed=kind == "int")

    def _members(self, field: Field, value: Any) -> list[tuple[Field, object]]:
        """Each field of a struct, or element of an array, with its value."""
        type_, element = field.type, field.type.element
        if element:
            count = type_.size // max(element.size, 1)
            members = [Field(f"[{index}]", index * element.size, element) for index in range(count)]
        else:
            members = list(type_.fields)
            if (named := _by_name(value)) is not None:
                names = [member.name for member in members]
                if set(named) != set(names):
                    raise TypeError(self._mismatch(field, f"has the fields {names}, not {list(named)}"))
                value = [named[name] for name in names]
        if not isinstance(value, tuple | list | ctypes.Array) and not (isinstance(value, np.ndarray) and value.ndim):
            raise self._wrong_type(field, "a sequence" if element else "a dict, a tuple or a record", value)
        if len(value) != len(members):
            raise TypeError(self._mismatch(field, f"takes {len(members)} values, not {len(value)}"))
        joint = "" if element else "."
        return [
            (Field(f"{field.name}{joint}{member.name}", field.offset + member.offset, member.type), part)
            for member, part in zip(members, value, strict=True)
        ]

    def _pack_pointer(self, field: Field, given: object) -> None:
        value = as_array(given)
        if isinstance(value, TensorPointer):
            self._check_dtype(field, value.dtype, "a tensor")
            self.stream = value.stream
        if isinstance(value, DevicePointer):
            self.pointers.append((field.name, value))
            self.set_address(field.offset, value.address % (1 << 64))
        elif isinstance(value, np.ndarray):
            target = field.type.element
            assert target is not None
            is_its_struct = isinstance(given, ctypes.Structure | ctypes.Union) and value.nbytes == target.size
            if not is_its_struct:
                self._check_dtype(field, value.dtype, "an array")
            if not value.flags.c_contiguous:
                raise ValueError(self._mismatch(field, "takes a C-contiguous array: see numpy.ascontiguousarray"))
            self.arrays.append(ArrayArgument(field.name, field.offset, value, target.const))
        elif value is not None:
            raise self._wrong_type(field, "an array, a pointer from aclrtMalloc, or None", value)

    def _check_dtype(self, field: Field, dtype: np.dtype[Any], noun: str) -> None:
        target = field.type.element
        assert target is not None
        if dtype.hasobject or not _holds(dtype, target):
            wanted = target.name if (plain := _dtype(target)) is None else plain
            raise TypeError(self._mismatch(field, f"takes {noun} of {wanted}, not of {dtype}"))


def _by_name(value: Any) -> Mapping[str, object] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.void | np.ndarray) and value.dtype.names and value.size == 1:
        return {name: np.asarray(value).reshape(())[name] for name in value.dtype.names}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif isinstance(value, ctypes.Structure):
        names = [name for name, *_ in value._fields_]
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        names = value._fields
    else:
        return None
    return {name: getattr(value, name) for name in names}


def _byte_float(type_: Type) -> str | None:
    """For an 8-bit float, the name of its dtype."""
    return _BYTE_FLOATS.get(type_.name) if [field.name for field in type_.fields] == ["spmd_bits"] else None


def _is_bfloat(dtype: np.dtype[Any]) -> bool:
    """NumPy has no such type of its own; this is ml_dtypes' name for it."""
    return dtype.name == "bfloat16"


def _bfloat_bytes(value: float) -> bytes:
    """Rounds once, to the nearest multiple of the spacing of bfloat16 at that size.

    A cast by ml_dtypes would round twice, through float, before its release 0.7, and that release needs NumPy 2.
    """
    spacing = 2.0 ** max(int(np.frexp(value)[1]) - 8, -133)
    return np.float32(np.rint(value / spacing) * spacing).tobytes()[2:]


def _dtype(type_: Type) -> np.dtype[Any] | None:
    known = type_.kind in _DTYPE_KINDS and type_.size <= 8
    return np.dtype(f"{_DTYPE_KINDS[type_.kind]}{type_.size}") if known else None


def _holds(dtype: np.dtype[Any], target: Type) -> bool:
    """Whether an array of `dtype` can stand behind a pointer to `target`."""
    if target.kind == "void" or (target.size == 1 and (target.kind == "uint" or target.name == "char")):
        return True
    return _lays_out(dtype, target)


def _lays_out(dtype: np.dtype[Any], type_: Type) -> bool:
    if name := _byte_float(type_):
        return dtype.name in (name, "uint8")
    if type_.kind == "bfloat":
        return _is_bfloat(dtype)
    if type_.kind == "pointer":
        return dtype in (np.uint64, np.int64)
    if type_.kind == "array" and type_.element:
        return _lays_out(dtype.base, type_.element)
    if type_.kind == "struct" and dtype.fields:
        own = [(member, offset) for member, offset, *_ in dtype.fields.values()]
        return (dtype.itemsize, len(own)) == (type_.size, len(type_.fields)) and all(
            offset == field.offset and member.itemsize == field.type.size and _lays_out(member, field.type)
            for (member, offset), field in zip(own, type_.fields, strict=True)
        )
    if type_.kind == "struct":  # such as half2, over an array of half
        return bool(type_.fields) and all(_lays_out(dtype, field.type) for field in type_.fields)
    if (plain := _dtype(type_)) is not None:
        return dtype == plain
    return type_.size in (0, dtype.itemsize)

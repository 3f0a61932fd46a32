"""NumPy's arrays as an operator's tensors."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from spmd_ascend.operators import element_types
from spmd_ascend.operators.calls import Tensor
from spmd_ascend.operators.definition import Parameter
from spmd_ascend.operators.element_types import ElementType

_RECORDS: dict[str, np.dtype[Any]] = {
    "complex32": np.dtype([("real", "f2"), ("imag", "f2")]),
    **{name: np.dtype([(name, "u1")]) for name in ("hifloat8", "float4_e1m2", "uint1")},
}
"""For the types that neither NumPy nor ml_dtypes has. The last three hold an element's bits."""


@functools.cache
def dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if not element_type.bits:
        raise ValueError(f"tensors of {element_type} are not emulated")
    name = element_type.name
    return _RECORDS[name] if name in _RECORDS else np.dtype(getattr(ml_dtypes, name, name))


@functools.cache
def _by_dtype() -> dict[np.dtype[Any], ElementType]:
    return {dtype_of(element_type): element_type for element_type in element_types.ALL}


def type_of(dtype: np.dtype[Any]) -> ElementType:
    """Raises TypeError."""
    found = _by_dtype().get(dtype) or element_types.BY_NAME.get(dtype.name)
    if found is None:
        raise TypeError(f"a tensor cannot hold {dtype}")
    return found


def tensor_of(array: NDArray[Any], parameter: Parameter) -> Tensor:
    values = packed(array).tobytes() if parameter.is_value_dependent else None
    return Tensor(array.shape, type_of(array.dtype), values=values)


def packed(array: NDArray[Any]) -> NDArray[Any]:
    """Its elements as they lie in GM: in order, and with those of under a byte packed from the low bits up."""
    bits = type_of(array.dtype).bits
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1)
    if bits >= 8:
        return flat
    each_bit = np.unpackbits(flat.view(np.uint8)[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(each_bit, bitorder="little")


def room_for(tensor: Tensor) -> NDArray[Any]:
    """An array to copy the tensor's bytes into, for `unpacked`."""
    return np.empty(tensor.size, dtype_of(tensor.type)) if tensor.type.bits >= 8 else np.empty(tensor.nbytes, np.uint8)


def unpacked(flat: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    bits = tensor.type.bits
    if bits < 8:
        each_bit = np.unpackbits(flat, count=tensor.size * bits, bitorder="little").reshape(-1, bits)
        flat = np.packbits(each_bit, axis=1, bitorder="little").view(dtype_of(tensor.type))
    return flat.reshape(tensor.shape)

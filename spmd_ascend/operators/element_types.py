"""The types that a tensor's elements may have, as the host side, the kernel and NumPy each name them."""

from __future__ import annotations

from typing import NamedTuple


class ElementType(NamedTuple):
    """`number` is that of ge::DataType and aclDataType. `name` is NumPy's or ml_dtypes', where those have the type."""

    enumerator: str
    number: int
    name: str
    in_kernel: str
    bits: int

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


ALL = (
    ElementType("DT_FLOAT", 0, "float32", "float", 32),
    ElementType("DT_FLOAT16", 1, "float16", "half", 16),
    ElementType("DT_INT8", 2, "int8", "int8_t", 8),
    ElementType("DT_INT32", 3, "int32", "int32_t", 32),
    ElementType("DT_UINT8", 4, "uint8", "uint8_t", 8),
    ElementType("DT_INT16", 6, "int16", "int16_t", 16),
    ElementType("DT_UINT16", 7, "uint16", "uint16_t", 16),
    ElementType("DT_UINT32", 8, "uint32", "uint32_t", 32),
    ElementType("DT_INT64", 9, "int64", "int64_t", 64),
    ElementType("DT_UINT64", 10, "uint64", "uint64_t", 64),
    ElementType("DT_DOUBLE", 11, "float64", "double", 64),
    ElementType("DT_BOOL", 12, "bool", "bool", 8),
    ElementType("DT_COMPLEX64", 16, "complex64", "complex64", 64),
    ElementType("DT_COMPLEX128", 17, "complex128", "", 128),
    ElementType("DT_BF16", 27, "bfloat16", "bfloat16_t", 16),
    ElementType("DT_INT4", 29, "int4", "int4b_t", 4),
    ElementType("DT_UINT1", 30, "uint1", "uint8_t", 1),
    ElementType("DT_COMPLEX32", 33, "complex32", "complex32", 32),
    ElementType("DT_HIFLOAT8", 34, "hifloat8", "hifloat8_t", 8),
    ElementType("DT_FLOAT8_E5M2", 35, "float8_e5m2", "fp8_e5m2_t", 8),
    ElementType("DT_FLOAT8_E4M3FN", 36, "float8_e4m3fn", "fp8_e4m3fn_t", 8),
    ElementType("DT_FLOAT8_E8M0", 37, "float8_e8m0fnu", "fp8_e8m0_t", 8),
    ElementType("DT_FLOAT4_E2M1", 40, "float4_e2m1fn", "fp4x2_e2m1_t", 4),
    ElementType("DT_FLOAT4_E1M2", 41, "float4_e1m2", "fp4x2_e1m2_t", 4),
)
"""A type whose `in_kernel` is empty has no counterpart on the device."""

BY_NAME = {element_type.name: element_type for element_type in ALL}
_BY_NUMBER = {element_type.number: element_type for element_type in ALL}


def numbered(number: int) -> ElementType:
    """A definition may list a type that no array can have, such as strings. Such a type has no bits."""
    return _BY_NUMBER.get(number) or ElementType(str(number), number, f"type {number}", "", 0)

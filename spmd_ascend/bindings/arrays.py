"""Views other libraries' arrays as NumPy's, through DLPack or the buffer protocol."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spmd_ascend.bindings import npu_tensors

_DLPACK_CPU, _DLPACK_PINNED = 1, 3
_DLPACK_UNSIGNED = 1

# The types that DLPack has and NumPy lacks, by code, with their names in ml_dtypes.
_NARROW_FLOATS = {4: "bfloat16", 10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu"}

_TYPE_CODE_OFFSET = 20
"""In a DLTensor: after its data, its device and its number of dimensions."""

_VERSIONED_HEADER_BYTES = 32
"""Before the DLTensor of DLPack 1.0: its version, its owner, its deleter and its flags."""

_READS_VERSIONED = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

_capsule_is_named = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Exported:
    """Hands NumPy a capsule that has already been exported."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0


class _Writable:
    """A writable view of an array. The older DLPack has no read-only flag, so NumPy makes all such arrays read-only."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}


def _from_dlpack(value: Any) -> NDArray[Any]:
    name = type(value).__name__
    if value.__dlpack_device__()[0] not in (_DLPACK_CPU, _DLPACK_PINNED):
        raise TypeError(f"the {name} is not in the CPU's memory: move it there")
    try:
        capsule = _export(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"the {name} cannot be used as an array: {error}") from None
    is_versioned = _capsule_is_named(capsule, b"dltensor_versioned")
    tensor = _capsule_pointer(capsule, b"dltensor_versioned" if is_versioned else b"dltensor")
    code = ctypes.c_uint8.from_address(tensor + _TYPE_CODE_OFFSET + (_VERSIONED_HEADER_BYTES if is_versioned else 0))
    if narrow_float := _NARROW_FLOATS.get(code.value):
        code.value = _DLPACK_UNSIGNED
    exported: Any = _Exported(capsule)
    try:
        array: NDArray[Any] = np.from_dlpack(exported)
    except (BufferError, RuntimeError):
        raise TypeError(f"the {name} has a type that is not emulated (DLPack's code {code.value})") from None
    if not is_versioned:
        array = np.asarray(_Writable(array))
    if narrow_float:
        import ml_dtypes

        array = array.view(getattr(ml_dtypes, narrow_float))
    return array


def _export(value: Any) -> object:
    """The value's capsule: a versioned one if both sides know that form, which alone has a read-only flag."""
    if _READS_VERSIONED:
        with contextlib.suppress(TypeError):
            return value.__dlpack__(max_version=(1, 0))
    return value.__dlpack__()


def as_array(value: Any) -> Any:
    """An array that shares the memory of `value`, a pointer if that memory is GM, or else `value` itself."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value) if isinstance(value, np.void) else value
    if hasattr(value, "__dlpack__") and not isinstance(value, type):
        return npu_tensors.converters.pointer(value) or _from_dlpack(value)
    if isinstance(value, ctypes.Structure | ctypes.Union):
        return np.frombuffer(memoryview(value), np.uint8)  # its format string leaves out the padding
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return value

"""The tensors, scalars, arrays and lists that aclnn functions take, and the calls that make, read and destroy them."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from host_runtime.errors import CallError, Code, refusal
from spmd_ascend.operators import element_types
from spmd_ascend.operators.aclnn.handles import Handles, Held
from spmd_ascend.operators.element_types import ElementType


def invalid(message: str) -> CallError:
    return refusal(Code.ACLNN_ERR_PARAM_INVALID, message)


class View(NamedTuple):
    """What aclCreateTensor is told. `strides` and `offset` count elements."""

    shape: tuple[int, ...]
    type: ElementType
    strides: tuple[int, ...]
    offset: int
    format: int
    storage_shape: tuple[int, ...]
    storage: int


@dataclass(eq=False)
class AclTensor(Held):
    c_name = "aclTensor"
    view: View


@dataclass(eq=False)
class HostValues(Held):
    """Numbers that the program holds itself, and not in GM."""

    type: ElementType
    content: bytes

    def __len__(self) -> int:
        return len(self.content) * 8 // self.type.bits

    def __bool__(self) -> bool:
        return True


class AclScalar(HostValues):
    c_name = "aclScalar"


class AclIntArray(HostValues):
    c_name = "aclIntArray"


class AclFloatArray(HostValues):
    c_name = "aclFloatArray"


class AclBoolArray(HostValues):
    c_name = "aclBoolArray"


@dataclass(eq=False)
class HandleList(Held):
    member_type: ClassVar[type[Held]]
    members: tuple[int, ...]


class AclTensorList(HandleList):
    c_name, member_type = "aclTensorList", AclTensor


class AclScalarList(HandleList):
    c_name, member_type = "aclScalarList", AclScalar


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= max(size, 1)
    return tuple(reversed(strides))


def _view(fields: Sequence[Any]) -> View:
    shape, rank, type_number, strides, offset, tensor_format, storage_shape, storage = fields
    if len(shape) != rank:
        raise refusal(Code.ACLNN_ERR_PARAM_NULLPTR, f"viewDims is null, and viewDimsNum is {rank}")
    strides = strides or contiguous_strides(shape)
    element_type = element_types.numbered(type_number)
    return View(shape, element_type, strides, offset, tensor_format, storage_shape or shape, storage)


def _packed(sizes: Sequence[int]) -> bytes:
    return struct.pack(f"{len(sizes)}q", *sizes)


class ArgumentCalls:
    """A method with a C function's name is that function."""

    def __init__(self, handles: Handles) -> None:
        self._handles = handles

    def aclnnInit(self) -> None:
        """It is optional, and nothing here needs setting up."""

    def aclnnFinalize(self) -> None:
        """It frees nothing."""

    def null_aclnn_result(self) -> None:
        raise refusal(Code.ACLNN_ERR_PARAM_NULLPTR, "the pointer for a result is null")

    # Tensors

    def _tensor(self, handle: int) -> AclTensor:
        return self._handles.get(handle, AclTensor, "the tensor")

    def aclCreateTensor(self, fields: Sequence[Any]) -> int:
        return self._handles.add(AclTensor(_view(fields)))

    def aclInitTensor(self, tensor: int, fields: Sequence[Any]) -> None:
        self._tensor(tensor).view = _view(fields)

    def aclSetRawTensorAddr(self, handle: int, address: int) -> None:
        tensor = self._tensor(handle)
        tensor.view = tensor.view._replace(storage=address)

    def aclDestroyTensor(self, tensor: int) -> None:
        self._handles.destroy(tensor, AclTensor, "the tensor")

    def aclGetViewShape(self, tensor: int) -> bytes:
        return _packed(self._tensor(tensor).view.shape)

    def aclGetStorageShape(self, tensor: int) -> bytes:
        return _packed(self._tensor(tensor).view.storage_shape)

    def aclGetViewStrides(self, tensor: int) -> bytes:
        return _packed(self._tensor(tensor).view.strides)

    def aclGetViewOffset(self, tensor: int) -> int:
        return self._tensor(tensor).view.offset

    def aclGetFormat(self, tensor: int) -> int:
        return self._tensor(tensor).view.format

    def aclGetDataType(self, tensor: int) -> int:
        return self._tensor(tensor).view.type.number

    def aclGetRawTensorAddr(self, tensor: int) -> int:
        return self._tensor(tensor).view.storage

    # Scalars and arrays

    def aclCreateScalar(self, content: bytes, type_number: int) -> int:
        element_type = element_types.numbered(type_number)
        if element_type.bits < 8:
            raise invalid(f"a scalar of {element_type} is not emulated")
        return self._new_values(AclScalar(element_type, content), 1)

    def aclCreateIntArray(self, content: bytes, size: int) -> int:
        return self._new_values(AclIntArray(element_types.BY_NAME["int64"], content), size)

    def aclCreateFloatArray(self, content: bytes, size: int) -> int:
        return self._new_values(AclFloatArray(element_types.BY_NAME["float32"], content), size)

    def aclCreateBoolArray(self, content: bytes, size: int) -> int:
        return self._new_values(AclBoolArray(element_types.BY_NAME["bool"], content), size)

    def _new_values(self, values: HostValues, size: int) -> int:
        if len(values) != size:
            raise refusal(Code.ACLNN_ERR_PARAM_NULLPTR, "value is null")
        return self._handles.add(values)

    def aclGetIntArraySize(self, array: int) -> int:
        return len(self._handles.get(array, AclIntArray, "the array"))

    def aclGetFloatArraySize(self, array: int) -> int:
        return len(self._handles.get(array, AclFloatArray, "the array"))

    def aclGetBoolArraySize(self, array: int) -> int:
        return len(self._handles.get(array, AclBoolArray, "the array"))

    def aclDestroyScalar(self, scalar: int) -> None:
        self._handles.destroy(scalar, AclScalar, "the scalar")

    def aclDestroyIntArray(self, array: int) -> None:
        self._handles.destroy(array, AclIntArray, "the array")

    def aclDestroyFloatArray(self, array: int) -> None:
        self._handles.destroy(array, AclFloatArray, "the array")

    def aclDestroyBoolArray(self, array: int) -> None:
        self._handles.destroy(array, AclBoolArray, "the array")

    # Lists

    def aclCreateTensorList(self, members: tuple[int, ...], size: int) -> int:
        return self._new_list(AclTensorList(members), size)

    def aclCreateScalarList(self, members: tuple[int, ...], size: int) -> int:
        return self._new_list(AclScalarList(members), size)

    def _new_list(self, handles: HandleList, size: int) -> int:
        if len(handles.members) != size:
            raise refusal(Code.ACLNN_ERR_PARAM_NULLPTR, "value is null")
        return self._handles.add(handles)

    def aclGetTensorListSize(self, handle: int) -> int:
        return len(self._handles.get(handle, AclTensorList, "the list").members)

    def aclGetScalarListSize(self, handle: int) -> int:
        return len(self._handles.get(handle, AclScalarList, "the list").members)

    def aclDestroyTensorList(self, handle: int) -> None:
        self._destroy_list(handle, AclTensorList)

    def aclDestroyScalarList(self, handle: int) -> None:
        self._destroy_list(handle, AclScalarList)

    def _destroy_list(self, handle: int, kind: type[HandleList]) -> None:
        if handle:
            members = self._handles.get(handle, kind, "the list").members
            self._handles.end(handle)
            for index, member in enumerate(members):
                self._handles.destroy(member, kind.member_type, f"member {index}, which goes with its list,")

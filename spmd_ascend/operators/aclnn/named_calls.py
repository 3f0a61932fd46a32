"""The calls of acl/acl_op.h: descriptions of tensors, buffers and attributes, and running an operator by its name."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import count
from host_runtime.user_process.clients import Caller
from spmd_ascend.operators import element_types
from spmd_ascend.operators.aclnn.handles import Handles, Held
from spmd_ascend.operators.aclnn.launches import Launches, failing_with
from spmd_ascend.operators.aclnn.operands import Operand, Operands, tensor_for
from spmd_ascend.operators.calls import Tensor
from spmd_ascend.operators.definition import AttributeKind, AttributeValue, Definition, Parameter, Presence

_UNDEFINED_TYPE = -1


def _invalid(message: str) -> CallError:
    return refusal(Code.ACL_ERROR_INVALID_PARAM, message)


@dataclass(eq=False)
class _Description(Held):
    c_name = "aclTensorDesc"
    tensor: Tensor


@dataclass(eq=False)
class _Buffer(Held):
    c_name = "aclDataBuffer"
    address: int
    size: int


@dataclass(eq=False)
class _Attributes(Held):
    c_name = "aclopAttr"
    values: dict[str, tuple[AttributeKind, AttributeValue]] = field(default_factory=dict)


def _numbers(code: str, content: bytes) -> tuple[Any, ...]:
    return tuple(number for (number,) in struct.iter_unpack(code, content))


class NamedCalls:
    """A method with a C function's name is that function."""

    def __init__(self, caller: Caller, launches: Launches) -> None:
        self._state, self._launches = caller.host.contexts, launches
        self._handles = Handles(self._state, Code.ACL_ERROR_INVALID_PARAM, Code.ACL_ERROR_INVALID_PARAM)

    # Descriptions

    def _described(self, handle: int) -> Tensor:
        return self._handles.get(handle, _Description, "the description").tensor

    def aclCreateTensorDesc(self, type_number: int, shape: tuple[int, ...], rank: int, tensor_format: int) -> int:
        if len(shape) != rank:
            raise _invalid(f"numDims is {rank}, and dims has no such number of sizes")
        return self._handles.add(_Description(Tensor(shape, element_types.numbered(type_number), tensor_format)))

    def aclDestroyTensorDesc(self, description: int) -> None:
        self._handles.destroy(description, _Description, "the description")

    def aclGetTensorDescType(self, description: int) -> int:
        return self._described(description).type.number

    def aclGetTensorDescFormat(self, description: int) -> int:
        return self._described(description).format

    def aclGetTensorDescSize(self, description: int) -> int:
        return self._described(description).nbytes

    def aclGetTensorDescElementCount(self, description: int) -> int:
        return self._described(description).size

    def aclGetTensorDescNumDims(self, description: int) -> int:
        return len(self._described(description).shape)

    def aclGetTensorDescDimV2(self, description: int, index: int) -> int:
        shape = self._described(description).shape
        if index >= len(shape):
            raise _invalid(f"the index is {index}, and the shape has {count(len(shape), 'dimension')}")
        return shape[index]

    aclGetTensorDescDim = aclGetTensorDescDimV2

    # Buffers

    def _buffer(self, handle: int) -> _Buffer:
        return self._handles.get(handle, _Buffer, "the buffer")

    def aclCreateDataBuffer(self, address: int, size: int) -> int:
        return self._handles.add(_Buffer(address, size))

    def aclUpdateDataBuffer(self, handle: int, address: int, size: int) -> None:
        buffer = self._buffer(handle)
        buffer.address, buffer.size = address, size

    def aclDestroyDataBuffer(self, buffer: int) -> None:
        self._handles.destroy(buffer, _Buffer, "the buffer")

    def aclGetDataBufferAddr(self, buffer: int) -> int:
        return self._buffer(buffer).address

    def aclGetDataBufferSizeV2(self, buffer: int) -> int:
        return self._buffer(buffer).size

    # Attributes

    def aclopCreateAttr(self) -> int:
        return self._handles.add(_Attributes())

    def aclopDestroyAttr(self, attributes: int) -> None:
        self._handles.destroy(attributes, _Attributes, "attr")

    def _set(self, attributes: int, name: bytes, kind: AttributeKind, value: AttributeValue) -> None:
        self._handles.get(attributes, _Attributes, "attr").values[name.decode(errors="replace")] = kind, value

    def aclopSetAttrBool(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "bool", *_numbers("?", content))

    def aclopSetAttrInt(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "int", *_numbers("q", content))

    def aclopSetAttrFloat(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "float", *_numbers("f", content))

    def aclopSetAttrString(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "string", content.decode(errors="surrogateescape"))

    def aclopSetAttrListBool(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "list_bool", _numbers("?", content))

    def aclopSetAttrListInt(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "list_int", _numbers("q", content))

    def aclopSetAttrListFloat(self, attributes: int, name: bytes, content: bytes) -> None:
        self._set(attributes, name, "list_float", _numbers("f", content))

    # Running

    def aclopSetModelDir(self, folder: bytes) -> None:
        if not folder:
            raise _invalid("modelDir is null or empty")

    def run_named_operator(
        self, name: bytes, inputs: Sequence[Any], outputs: Sequence[Any], attributes: int, stream: int
    ) -> None:
        """`inputs` and `outputs` each have a count, the descriptions and the buffers."""
        self._state.stream(stream)
        wanted = name.decode(errors="replace")
        with failing_with(Code.ACL_ERROR_OP_NOT_FOUND):
            operator = self._launches.find(wanted)
        if operator is None:
            advice = "give its folder with --operator, or install its package. The vendor's own are not emulated"
            raise refusal(Code.ACL_ERROR_OP_NOT_FOUND, f"there is no operator {wanted}: {advice}")
        definition = operator.definition
        with failing_with(Code.ACL_ERROR_INVALID_PARAM):
            given = Operands(
                self._operands("input", definition.inputs, *inputs),
                self._operands("output", definition.outputs, *outputs),
                self._attribute_values(definition, attributes),
            )
            if prepared := self._launches.prepare(operator, given):
                self._launches.launch(prepared, given, None, stream)

    def _operands(
        self,
        noun: str,
        parameters: Sequence[Parameter],
        total: int,
        descriptions: Sequence[int],
        buffers: Sequence[int],
    ) -> tuple[tuple[Operand, ...], ...]:
        if not len(descriptions) == len(buffers) == total:
            raise _invalid(f"the descriptions or the buffers of {count(total, noun)} are null")
        pairs = iter(zip(descriptions, buffers, strict=True))
        groups = []
        for parameter, size in zip(parameters, _group_sizes(noun, parameters, total), strict=True):
            found = [self._operand(parameter, *next(pairs)) for _ in range(size)]
            groups.append(tuple(filter(None, found)))
        return tuple(groups)

    def _operand(self, parameter: Parameter, description: int, handle: int) -> Operand | None:
        described, name = self._described(description), parameter.name
        if described.type.number == _UNDEFINED_TYPE and parameter.presence is Presence.OPTIONAL:
            return None
        if parameter.shape_is_computed:
            raise _invalid(f"the kernel computes the shape of {name}, which is emulated only for the aclnn function")
        tensor = tensor_for(parameter, name, described.shape, described.type, described.format)
        buffer = self._buffer(handle)
        if buffer.size < tensor.nbytes:
            raise _invalid(f"{name} is {tensor}, and its buffer has only {count(buffer.size, 'byte')}")
        return Operand(name, tensor, buffer.address, is_read_on_host=parameter.is_value_dependent)

    def _attribute_values(self, definition: Definition, handle: int) -> tuple[AttributeValue, ...]:
        """Those that the definition does not know are passed over, as the vendor's framework has some of its own."""
        given = self._handles.get(handle, _Attributes, "attr").values if handle else {}
        values = []
        for attribute in definition.attributes:
            kind, value = given.get(attribute.name, (attribute.kind, attribute.default))
            if value is None:
                raise _invalid(f"the attribute {attribute.name} is not set, and has no default")
            if kind != attribute.kind:
                raise _invalid(f"the attribute {attribute.name} is set as {kind}, and is defined as {attribute.kind}")
            values.append(value)
        return tuple(values)


def _group_sizes(noun: str, parameters: Sequence[Parameter], total: int) -> list[int]:
    """How many of the tensors go to each parameter. A list takes the surplus, and optional ones may be left off."""
    lists = [index for index, parameter in enumerate(parameters) if parameter.presence is Presence.DYNAMIC]
    if len(lists) > 1:
        raise _invalid(f"an operator with several dynamic {noun}s is emulated only through its aclnn function")
    sizes = [1] * len(parameters)
    if lists and total >= len(parameters) - 1:
        sizes[lists[0]] += total - len(parameters)
    elif total <= len(parameters) and all(last.presence is Presence.OPTIONAL for last in parameters[total:]):
        sizes[total:] = [0] * (len(parameters) - total)
    else:
        raise _invalid(f"it is given {count(total, noun)}, and the operator has {len(parameters)}")
    return sizes

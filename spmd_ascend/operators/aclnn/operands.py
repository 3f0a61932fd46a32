"""Turns the arguments of an aclnn function's first phase into a call of the operator, and into where its data is."""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from host_runtime.errors import CallError, Code, refusal
from spmd_ascend.operators import arrays, variants
from spmd_ascend.operators.aclnn import argument_calls as acl
from spmd_ascend.operators.aclnn.argument_calls import AclTensor, HostValues, View, invalid
from spmd_ascend.operators.aclnn.gathering import MAX_COPIES, Gathering
from spmd_ascend.operators.aclnn.handles import Handles
from spmd_ascend.operators.aclnn.signatures import Argument, FirstPhase
from spmd_ascend.operators.calls import Call, Tensor, Tensors
from spmd_ascend.operators.definition import FORMAT_ND, Attribute, AttributeValue, Definition, Parameter, Presence
from spmd_ascend.operators.element_types import ElementType

_HOST_VALUES = {kind.c_name: kind for kind in (acl.AclScalar, acl.AclIntArray, acl.AclFloatArray, acl.AclBoolArray)}
_NUMBER_CODES = {"bool": "?", "int": "q", "float": "d"}
_PLAIN_FORMATS = (0, 1, FORMAT_ND, 16, 27, 30, 31, 35, 47)
"""NCHW, NHWC and their kin only name the dimensions. Other formats rearrange the elements."""


@dataclass(eq=False)
class Operand:
    """One tensor of a call. It lies `skipped` bytes after `storage`, unless the runtime is to put `content` in GM.

    `source` is the object that described it, and `role` is what a message calls it. If it `is_read_on_host`,
    the tiling gets the values that are in GM when it runs. With a `gathering`, the kernel gets a contiguous copy.
    """

    role: str
    tensor: Tensor
    storage: int = 0
    skipped: int = 0
    content: bytes | None = None
    source: AclTensor | None = None
    is_read_on_host: bool = False
    gathering: Gathering | None = None

    @property
    def address(self) -> int:
        return self.storage + self.skipped

    @property
    def extent(self) -> int:
        """How many bytes it spans from its address."""
        return self.gathering.extent if self.gathering else self.tensor.nbytes

    def in_gm(self) -> int | bytes:
        """An empty array still gets a pointer, as a null one would say that it is absent."""
        return self.address if self.content is None else self.content or bytes(1)


class Operands(NamedTuple):
    """Nested as the tensors of a Call. An input and an output of one name share theirs."""

    inputs: tuple[tuple[Operand, ...], ...]
    outputs: tuple[tuple[Operand, ...], ...]
    attributes: tuple[AttributeValue, ...]

    def call(self) -> Call:
        def tensors(of_parameters: Sequence[Sequence[Operand]]) -> Tensors:
            return tuple(tuple(operand.tensor for operand in operands) for operands in of_parameters)

        return Call(tensors(self.inputs), tensors(self.outputs), self.attributes)


def read(definition: Definition, phase: FirstPhase, values: Sequence[bytes], handles: Handles) -> Operands:
    """`values` has the bytes of each argument. Raises CallError."""
    inputs: list[tuple[Operand, ...]] = [()] * len(definition.inputs)
    outputs: list[tuple[Operand, ...]] = [()] * len(definition.outputs)
    attributes = [attribute.default for attribute in definition.attributes]
    on_host: dict[int, list[HostValues]] = {}
    for argument, value in zip(phase.arguments, values, strict=True):
        position, handle = argument.position, int.from_bytes(value, "little")
        if argument.role == "attribute":
            attributes[position] = _attribute(definition.attributes[position], argument, value, handles)
        elif argument.role == "output":
            outputs[position] = _in_gm(definition.outputs[position], argument, handle, handles)
        elif argument.handle_type in (AclTensor.c_name, acl.AclTensorList.c_name):
            inputs[position] = _in_gm(definition.inputs[position], argument, handle, handles)
        elif handle or definition.inputs[position].presence is not Presence.OPTIONAL:
            on_host[position] = _host_values(argument, handle, handles)
    by_name = {parameter.name: operands for parameter, operands in zip(definition.inputs, inputs, strict=True)}
    outputs = [by_name.get(parameter.name, own) for parameter, own in zip(definition.outputs, outputs, strict=True)]
    for operand in (operand for group in outputs for operand in group):
        if operand.gathering and operand.source:
            raise _refused_view(operand, operand.source.view, "for an input that is also an output")
    variant = _variant_for(definition, Operands(tuple(inputs), tuple(outputs), ()).call(), on_host)
    for position, parts in on_host.items():
        inputs[position] = (_converted(definition.inputs[position], variant, parts),)
    return Operands(tuple(inputs), tuple(outputs), _complete(definition, attributes))


def _complete(definition: Definition, values: Sequence[AttributeValue | None]) -> tuple[AttributeValue, ...]:
    """An earlier version of the function leaves later attributes to their defaults."""
    for attribute, value in zip(definition.attributes, values, strict=True):
        if value is None:
            raise invalid(f"the attribute {attribute.name} is of a later version of the function, and has no default")
    return tuple(value for value in values if value is not None)


def _attribute(attribute: Attribute, argument: Argument, value: bytes, handles: Handles) -> AttributeValue:
    """A text or a list that is null takes its default."""
    if attribute.kind in _NUMBER_CODES:
        number: AttributeValue = struct.unpack(_NUMBER_CODES[attribute.kind], value)[0]
        return number
    if attribute.kind == "string" and value:
        return value[:-1].decode(errors="surrogateescape")
    if handle := int.from_bytes(value, "little"):
        array = handles.get(handle, _HOST_VALUES[argument.handle_type], argument.name)
        return tuple(np.frombuffer(array.content, array.type.name).tolist())
    if attribute.default is None:
        raise refusal(Code.ACLNN_ERR_PARAM_NULLPTR, f"{argument.name} is null, and has no default")
    return attribute.default


def _in_gm(parameter: Parameter, argument: Argument, handle: int, handles: Handles) -> tuple[Operand, ...]:
    if not handle and parameter.presence is Presence.OPTIONAL:
        return ()
    if argument.handle_type == AclTensor.c_name:
        named = {argument.name: handle}
    else:
        members = handles.get(handle, acl.AclTensorList, argument.name).members
        named = {f"{argument.name}[{index}]": member for index, member in enumerate(members)}
    return tuple(_described(parameter, role, handles.get(member, AclTensor, role)) for role, member in named.items())


def _described(parameter: Parameter, role: str, source: AclTensor) -> Operand:
    view = source.view
    tensor = tensor_for(parameter, role, view.shape, view.type, view.format)
    skipped, odd_bits = divmod(view.offset * view.type.bits, 8)
    if odd_bits:
        raise invalid(f"{role} starts inside a byte, which is not emulated: its offset is {view.offset}")
    if view.format not in _PLAIN_FORMATS and view.storage_shape != view.shape:
        raise invalid(f"{role} has format {view.format} and a storage shape of its own, which is not emulated")
    reads = parameter.is_value_dependent and not parameter.is_array_in_aclnn
    operand = Operand(role, tensor, view.storage, skipped, source=source, is_read_on_host=reads)
    if tensor.size and not _is_contiguous(view):
        operand.gathering = _gathering(parameter, operand, view)
    return operand


def _gathering(parameter: Parameter, operand: Operand, view: View) -> Gathering:
    if not parameter.is_made_contiguous:
        raise _refused_view(operand, view, "unless it is an input that is AutoContiguous")
    if operand.is_read_on_host:
        raise _refused_view(operand, view, "for an input whose values the tiling reads")
    if view.type.bits < 8 or min(view.strides) < 0:
        raise _refused_view(operand, view, "with a negative stride, or with elements of less than a byte")
    gathering = Gathering(view.shape, view.strides, view.type.bits // 8)
    if gathering.copies > MAX_COPIES:
        raise _refused_view(operand, view, f"if it takes more than {MAX_COPIES} 2-D copies: make it contiguous first")
    return gathering


def _refused_view(operand: Operand, view: View, condition: str) -> CallError:
    described = f"{operand.role} is {operand.tensor} with the strides {list(view.strides)}"
    return invalid(f"{described}, and a view that is not contiguous is not emulated {condition}")


def tensor_for(parameter: Parameter, role: str, shape: tuple[int, ...], type_: ElementType, format_: int) -> Tensor:
    """A format that only names the dimensions becomes ND, unless the definition asks for it. Raises CallError."""
    if not type_.bits:
        raise invalid(f"{role} has the aclDataType {type_.number}, which is not emulated")
    if any(size < 0 for size in shape):
        raise invalid(f"{role} has the shape {list(shape)}, and no size may be negative")
    is_as_nd = format_ in _PLAIN_FORMATS and format_ not in parameter.formats
    return Tensor(shape, type_, FORMAT_ND if is_as_nd else format_)


def _is_contiguous(view: View) -> bool:
    steps = zip(view.shape, view.strides, acl.contiguous_strides(view.shape), strict=True)
    return all(size == 1 or stride == needed for size, stride, needed in steps)


def _host_values(argument: Argument, handle: int, handles: Handles) -> list[HostValues]:
    if argument.handle_type in _HOST_VALUES:
        return [handles.get(handle, _HOST_VALUES[argument.handle_type], argument.name)]
    members = handles.get(handle, acl.AclScalarList, argument.name).members
    return [handles.get(member, acl.AclScalar, f"{argument.name}[{index}]") for index, member in enumerate(members)]


def _variant_for(definition: Definition, in_gm: Call, on_host: dict[int, list[HostValues]]) -> int:
    """The tensors in GM decide. Among the variants that take those, it is one that converts the fewest values."""

    def conversions(variant: int) -> int:
        wanted = {position: definition.inputs[position].types[variant] for position in on_host}
        return sum(part.type != wanted[position] for position, parts in on_host.items() for part in parts)

    return min(variants.matching(definition, in_gm), key=conversions)


def _converted(parameter: Parameter, variant: int, parts: Sequence[HostValues]) -> Operand:
    """As one tensor of one dimension."""
    wanted = parameter.types[variant]
    others = [part.type for part in parts if part.type != wanted]
    if others and not (parameter.is_converted or parameter.is_array_in_aclnn):
        raise invalid(f"{parameter.name} is {others[0]} and must be {wanted}, as the definition has no To() for it")
    if wanted.bits < 8:
        raise invalid(f"{parameter.name} is of {wanted}, and a scalar of that type is not emulated")
    with np.errstate(all="ignore"):
        pieces = [np.frombuffer(part.content, arrays.dtype_of(part.type)) for part in parts]
        content = b"".join(piece.astype(arrays.dtype_of(wanted)).tobytes() for piece in pieces)
    tensor = Tensor((sum(map(len, parts)),), wanted)
    if parameter.is_value_dependent:
        tensor = dataclasses.replace(tensor, values=content)
    return Operand(parameter.name, tensor, content=content)

"""The aclnn functions that a definition gives, by the rules of the vendor's manual.

The first phase takes the inputs, the attributes and the outputs, in the definition's order. An output that has an
input's name is left out, as that input's tensor serves for both. Each Version() adds a pair of functions.
"""

from __future__ import annotations

import functools
import re
from typing import Literal, NamedTuple

from spmd_ascend.operators.definition import Attribute, Definition, Parameter, Presence

_ATTRIBUTE_TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "string": "const char*",
    "list_bool": "const aclBoolArray*",
    "list_int": "const aclIntArray*",
    "list_float": "const aclFloatArray*",
}
_ARRAYS = {"bool": "aclBoolArray", "float32": "aclFloatArray"}
_SCALARS = {"scalar": "aclScalar", "scalar_list": "aclScalarList"}


class Argument(NamedTuple):
    """`position` is its index among the definition's inputs, attributes or outputs."""

    role: Literal["input", "attribute", "output"]
    position: int
    c_type: str
    name: str

    @property
    def handle_type(self) -> str:
        """Such as aclTensor. It is empty for a number or a text."""
        return "".join(re.findall(r"acl\w+", self.c_type))


class FirstPhase(NamedTuple):
    """`second` is the name of the function that launches what this one has prepared."""

    name: str
    second: str
    arguments: tuple[Argument, ...]

    @property
    def declaration(self) -> str:
        """What a caller depends on, which leaves out the names of the arguments."""
        return f"{self.name}({', '.join(argument.c_type for argument in self.arguments)})"


@functools.lru_cache(256)
def first_phases(definition: Definition) -> tuple[FirstPhase, ...]:
    """Raises ValueError if aclnn cannot express the definition."""
    phases = []
    versions = {0, *(given.version for given in definition.inputs), *(given.version for given in definition.attributes)}
    for version in sorted(versions):
        name = f"aclnn{definition.name}V{version}" if version else f"aclnn{definition.name}"
        with_arrays, with_tensors = _arguments(definition, version, True), _arguments(definition, version, False)
        phases.append(FirstPhase(f"{name}GetWorkspaceSize", name, with_arrays))
        if with_tensors != with_arrays:
            phases.append(FirstPhase(f"{name}TensorGetWorkspaceSize", name, with_tensors))
    return tuple(phases)


def _arguments(definition: Definition, version: int, has_arrays: bool) -> tuple[Argument, ...]:
    inputs = {parameter.name for parameter in definition.inputs}
    outputs = {parameter.name for parameter in definition.outputs}
    arguments = []
    for position, parameter in enumerate(definition.inputs):
        if parameter.version > version:
            continue
        handle, name = _handle_of_input(parameter, has_arrays), _camel_case(parameter.name)
        if parameter.name in outputs:
            arguments.append(Argument("input", position, f"{handle}*", f"{name}Ref"))
        else:
            arguments.append(Argument("input", position, f"const {handle}*", name + _if_optional(parameter)))
    for position, attribute in enumerate(definition.attributes):
        if attribute.version <= version:
            c_type = _type_of(definition, attribute)
            arguments.append(Argument("attribute", position, c_type, _camel_case(attribute.name)))
    for position, parameter in enumerate(definition.outputs):
        if parameter.name not in inputs:
            name = "out" if len(outputs) == 1 else f"{_camel_case(parameter.name)}Out"
            c_type = f"const {_tensor_handle(parameter)}*"
            arguments.append(Argument("output", position, c_type, name + _if_optional(parameter)))
    return tuple(arguments)


def _handle_of_input(parameter: Parameter, has_arrays: bool) -> str:
    if parameter.is_array_in_aclnn and has_arrays:
        return _ARRAYS.get(parameter.types[0].name, "aclIntArray")
    return _SCALARS.get(parameter.form) or _tensor_handle(parameter)


def _tensor_handle(parameter: Parameter) -> str:
    return "aclTensorList" if parameter.presence is Presence.DYNAMIC else "aclTensor"


def _type_of(definition: Definition, attribute: Attribute) -> str:
    if attribute.kind not in _ATTRIBUTE_TYPES:
        raise ValueError(f"{definition.name} has no aclnn function: its attribute {attribute.name} is a list of lists")
    return _ATTRIBUTE_TYPES[attribute.kind]


def _if_optional(parameter: Parameter) -> str:
    return "Optional" if parameter.presence is Presence.OPTIONAL else ""


def _camel_case(name: str) -> str:
    first, *others = re.split(r"[^A-Za-z0-9]+", name)
    return first + "".join(word[:1].upper() + word[1:] for word in others)

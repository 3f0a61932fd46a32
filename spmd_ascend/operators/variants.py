"""Chooses among an operator's variants. The n-th entries of all its lists of types and formats are one variant."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from host_runtime.findings import Detail, Finding
from spmd_ascend.operators.calls import Call, Refused, Tensor, Tensors
from spmd_ascend.operators.definition import FORMAT_ND, Definition, Parameter

_MOST_LISTED = 12


def matching(definition: Definition, call: Call) -> list[int]:
    """Those that take the call's tensors, with the best first. A parameter with no tensor fits any. Raises Refused.

    ND goes with any format, as arrays have no other and a kernel for ND does not care.
    """
    given = [
        (parameter, tensor)
        for parameter, tensors in zip(definition.parameters, call.inputs + call.outputs, strict=False)
        for tensor in tensors
    ]
    found = [
        variant
        for variant in range(definition.variant_count)
        if all(_takes(parameter, variant, tensor) for parameter, tensor in given)
    ]
    if not found:
        raise Refused.by(_mismatch(definition, given))
    return sorted(found, key=lambda variant: sum(part.formats[variant] != tensor.format for part, tensor in given))


def _takes(parameter: Parameter, variant: int, tensor: Tensor) -> bool:
    formats = {parameter.formats[variant], tensor.format}
    return parameter.types[variant] == tensor.type and (len(formats) == 1 or FORMAT_ND in formats)


def _mismatch(definition: Definition, given: Sequence[tuple[Parameter, Tensor]]) -> Finding:
    described = dict.fromkeys(_described(parameter, str(tensor.type), tensor.format) for parameter, tensor in given)
    parameters = dict.fromkeys(parameter for parameter, _ in given)
    taken = dict.fromkeys(
        ", ".join(_described(part, str(part.types[variant]), part.formats[variant]) for part in parameters)
        for variant in range(definition.variant_count)
    )
    details = [Detail(f"it takes {types}") for types in list(taken)[:_MOST_LISTED]]
    if len(taken) > _MOST_LISTED:
        details.append(Detail(f"and {len(taken) - _MOST_LISTED} more"))
    details.append(Detail("it is registered at", [definition.location]))
    return Finding("tiling", f"{definition.name} has no variant for {', '.join(described)}", details)


def _described(parameter: Parameter, element_type: str, tensor_format: int) -> str:
    return f"{parameter.name}: {element_type}" + ("" if tensor_format == FORMAT_ND else f" in format {tensor_format}")


def in_formats_of(definition: Definition, variant: int, call: Call) -> Call:
    """The call, with the variant's format for each tensor that is ND."""

    def converted(parameters: Sequence[Parameter], all_tensors: Tensors) -> Tensors:
        return tuple(
            tuple(
                dataclasses.replace(tensor, format=parameter.formats[variant]) if tensor.format == FORMAT_ND else tensor
                for tensor in tensors
            )
            for parameter, tensors in zip(parameters, all_tensors, strict=False)
        )

    return Call(converted(definition.inputs, call.inputs), converted(definition.outputs, call.outputs), call.attributes)

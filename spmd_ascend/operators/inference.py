"""Works out the outputs that a caller has not described, by the operator's own inference where it has one."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from spmd_ascend.operators import variants
from spmd_ascend.operators.calls import Call, Tensor, Tensors
from spmd_ascend.operators.definition import Definition, Parameter, Presence
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.host_side.process import HostSide, Shape


def completed(
    host_side: HostSide, definition: Definition, call: Call, counts: Mapping[str, int], types: Mapping[str, ElementType]
) -> Call:
    """Fills each output that has no tensor. Raises ValueError if the operator does not say enough for that.

    `counts` and `types` go by the outputs' names. A count of 0 leaves an optional output out.
    """
    given = call.outputs or ((),) * len(definition.outputs)
    wanted = [
        0 if tensors else _count(definition, output, call, counts)
        for output, tensors in zip(definition.outputs, given, strict=True)
    ]
    call = dataclasses.replace(call, outputs=given)
    if not any(wanted):
        return call
    variant = _variant(host_side, definition, call, wanted, types)
    call = variants.in_formats_of(definition, variant, _with_placeholders(definition, call, wanted, variant))
    inferred = _inferred_shapes(host_side, definition, call)
    outputs = list(call.outputs)
    for index, output in enumerate(definition.outputs):
        if wanted[index]:
            shapes = inferred[index]
            outputs[index] = tuple(
                dataclasses.replace(tensor, shape=_shape(definition, output, number, shapes[number], call.inputs))
                for number, tensor in enumerate(outputs[index])
            )
    return dataclasses.replace(call, outputs=tuple(outputs))


def _inferred_shapes(host_side: HostSide, definition: Definition, call: Call) -> list[Sequence[Shape | None]]:
    """For an output whose shape the kernel computes, it is the largest that InferShapeRange allows."""
    shapes: list[Sequence[Shape | None]] = [(None,) * len(tensors) for tensors in call.outputs]
    if definition.infers_shapes:
        shapes = list(host_side.infer_shapes(definition.name, call))
    if computed := [index for index, output in enumerate(definition.outputs) if output.shape_is_computed]:
        largest = host_side.infer_largest_shapes(definition.name, call)
        for index in computed:
            if None not in largest[index]:
                shapes[index] = largest[index]
    return shapes


def _count(definition: Definition, output: Parameter, call: Call, counts: Mapping[str, int]) -> int:
    """A list is by default as long as the operator's lists of inputs."""
    if output.name in counts:
        return counts[output.name]
    if output.presence is not Presence.DYNAMIC:
        return 1
    lengths = {
        len(tensors)
        for parameter, tensors in zip(definition.inputs, call.inputs, strict=True)
        if parameter.presence is Presence.DYNAMIC
    }
    if len(lengths) != 1:
        raise ValueError(
            f"the output {output.name} of {definition.name} is a list: give its length, as {output.name}=2"
        )
    return lengths.pop()


def _with_placeholders(definition: Definition, call: Call, wanted: Sequence[int], variant: int) -> Call:
    outputs = tuple(
        tensors or (Tensor((), output.types[variant]),) * count
        for output, tensors, count in zip(definition.outputs, call.outputs, wanted, strict=True)
    )
    return dataclasses.replace(call, outputs=outputs)


def _variant(
    host_side: HostSide, definition: Definition, call: Call, wanted: Sequence[int], types: Mapping[str, ElementType]
) -> int:
    """The inference of types is asked only if the variants leave a choice, as it is often a template's placeholder."""
    named = tuple(
        tensors or ((Tensor((), types[output.name]),) if output.name in types else ())
        for output, tensors in zip(definition.outputs, call.outputs, strict=True)
    )
    candidates = variants.matching(definition, dataclasses.replace(call, outputs=named))
    open_outputs = [(index, output) for index, output in enumerate(definition.outputs) if wanted[index]]

    def undecided() -> list[Parameter]:
        return [output for _, output in open_outputs if len({output.types[variant] for variant in candidates}) > 1]

    if undecided() and definition.infers_types:
        inferred = host_side.infer_types(definition.name, _with_placeholders(definition, call, wanted, candidates[0]))
        for index, output in open_outputs:
            candidates = [
                variant for variant in candidates if output.types[variant] == inferred[index][0]
            ] or candidates
    for output in undecided():
        choices = list(dict.fromkeys(str(output.types[variant]) for variant in candidates))
        message = f"{definition.name} does not infer whether {output.name} is {' or '.join(choices)}"
        raise ValueError(f"{message}: give its type, as {output.name}={choices[0]!r}")
    return candidates[0]


def _shape(definition: Definition, output: Parameter, number: int, inferred: Shape | None, inputs: Tensors) -> Shape:
    if inferred is not None and min(inferred, default=0) >= 0:
        return inferred
    for parameter, tensors in zip(definition.inputs, inputs, strict=True):
        if parameter.name in (output.shape_follows, output.name) and number < len(tensors):
            return tensors[number].shape
    raise ValueError(
        f"{definition.name} does not infer the shape of {output.name}: give an array, as {output.name}=..."
    )

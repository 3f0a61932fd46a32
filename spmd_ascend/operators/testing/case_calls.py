"""Turns a case into a call, which needs the shapes of its outputs.

A shape that the case states comes first. Then comes the operator's own inference, unless the reference gives another
number of elements: many projects still have a template's inference, which copies the first input's shape.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from host_runtime.errors import CallError
from spmd_ascend.operators import arrays
from spmd_ascend.operators.calls import Call, Tensor, Tensors
from spmd_ascend.operators.definition import Presence
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.testing import input_data
from spmd_ascend.operators.testing.cases import Case, Operand, Shape, all_attributes
from spmd_ascend.operators.testing.input_data import Array, Arrays
from spmd_ascend.operators.testing.references import Expected


class UnknownShape(Exception):
    """Nothing says what shape an output has."""


def call_of(operator: Operator, case: Case, inputs: Arrays | None = None, expected: Expected | None = None) -> Call:
    """Without `inputs`, it makes only those that the host side reads. Raises UnknownShape, or as `complete` does."""
    attributes = all_attributes(operator.definition, case.attributes)
    call = Call(_input_tensors(operator, case, inputs), (), tuple(attributes.values()))
    if all(operand.shape is not None for operand in case.all_outputs):
        return replace(call, outputs=tuple(tuple(map(_tensor_of, operands)) for operands in case.outputs))
    references = expected or [[] for _ in case.outputs]
    try:
        inferred = _inferred(operator, case, call, references)
    except CallError:
        if not expected:
            raise
        inferred = None  # aclnn never runs the inference, so the tiling alone decides
    outputs = []
    for index, (output, operands) in enumerate(zip(operator.definition.outputs, case.outputs, strict=True)):
        if all(operand.shape is not None for operand in operands):
            outputs.append(tuple(map(_tensor_of, operands)))
            continue
        own = inferred[index] if inferred else ()
        tensors = []
        for position in range(len(references[index]) or len(own) or 1):
            reference = references[index][position] if references[index] else None
            shape = _chosen(own[position].shape if own else None, reference, output.shape_is_computed)
            if shape is None:
                raise UnknownShape(f"nothing gives the shape of {output.name}: state it, or give a reference")
            tensors.append(Tensor(shape, operands[0].type, operands[0].format))
        outputs.append(tuple(tensors))
    return replace(call, outputs=tuple(outputs))


def _input_tensors(operator: Operator, case: Case, inputs: Arrays | None) -> Tensors:
    all_tensors = []
    for index, (parameter, operands) in enumerate(zip(operator.definition.inputs, case.inputs, strict=True)):
        if inputs is None and not parameter.is_value_dependent:
            all_tensors.append(tuple(map(_tensor_of, operands)))
        else:
            given = input_data.arrays_for(index, operands) if inputs is None else inputs[index]
            tensors = (arrays.tensor_of(array, parameter) for array in given)
            all_tensors.append(tuple(replace(tensor, format=operands[0].format) for tensor in tensors))
    return tuple(all_tensors)


def _tensor_of(operand: Operand) -> Tensor:
    assert operand.shape is not None
    return Tensor(operand.shape, operand.type, operand.format)


def _inferred(operator: Operator, case: Case, call: Call, references: Sequence[Sequence[object]]) -> Tensors | None:
    counts, types = {}, {}
    for output, operands, reference in zip(operator.definition.outputs, case.outputs, references, strict=True):
        if operands:
            types[output.name] = operands[0].type
        if reference or output.presence is not Presence.DYNAMIC or len(operands) != 1:
            counts[output.name] = len(reference or operands)
    with contextlib.suppress(ValueError):
        return operator.complete(call, counts, types).outputs
    return None


def _chosen(inferred: Shape | None, reference: Array | None, is_only_a_bound: bool) -> Shape | None:
    if reference is None:
        return inferred
    if inferred is not None:
        size = math.prod(inferred)
        if size == reference.size or (is_only_a_bound and size > reference.size):
            return inferred
    return reference.shape

"""Matches the arguments of a call from Python with an operator's definition."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spmd_ascend.bindings.arrays import as_array
from spmd_ascend.bindings.handles import DevicePointer
from spmd_ascend.operators import arrays, element_types
from spmd_ascend.operators.calls import Call, Tensor
from spmd_ascend.operators.definition import Attribute, AttributeValue, Definition, Parameter, Presence
from spmd_ascend.operators.element_types import ElementType

_KINDS_OF_PYTHON = {"b": "b", "i": "iuf", "u": "iuf", "f": "f", "c": "c"}
"""The kinds of dtype that a plain number or list may be given as, by its own kind."""


class Arguments:
    """Making it raises TypeError or ValueError. `call` has only those outputs that were given as arrays.

    `counts` and `types` have what else was said of the outputs, by their names.
    """

    def __init__(self, definition: Definition, in_order: Sequence[object], by_name: Mapping[str, object]) -> None:
        self._definition = definition
        given = self._all_by_name(in_order, by_name)
        self.inputs = self._inputs(given)
        self.counts: dict[str, int] = {}
        self.types: dict[str, ElementType] = {}
        input_names = {parameter.name for parameter in definition.inputs}
        self.outputs = [
            self._output(output, given[output.name]) if output.name in given.keys() - input_names else []
            for output in definition.outputs
        ]
        self.call = Call(
            tuple(map(_tensors, definition.inputs, self.inputs)),
            tuple(map(_tensors, definition.outputs, self.outputs)),
            tuple(self._attribute(attribute, given.get(attribute.name)) for attribute in definition.attributes),
        )

    def _all_by_name(self, in_order: Sequence[object], by_name: Mapping[str, object]) -> dict[str, object]:
        definition = self._definition
        inputs = [parameter.name for parameter in definition.inputs]
        if len(in_order) > len(inputs):
            listed = ", ".join(inputs) or "none"
            raise TypeError(f"{definition.name} takes only its inputs in order ({listed}), and all else by name")
        given = dict(zip(inputs, in_order, strict=False))
        known = [*inputs, *(attribute.name for attribute in definition.attributes)]
        known += [output.name for output in definition.outputs if output.name not in inputs]
        for name in by_name:
            if name in given:
                raise TypeError(f"{definition.name} is given {name} twice")
            if name not in known:
                raise TypeError(f"{definition.name} has no parameter {name} (there are: {', '.join(known)})")
        return given | dict(by_name)

    def _inputs(self, given: Mapping[str, object]) -> list[list[NDArray[Any]]]:
        """A plain number or list gets its type from the first variant that suits the arrays."""
        definition = self._definition
        values = [self._listed(parameter, given.get(parameter.name)) for parameter in definition.inputs]
        candidates: Sequence[int] = range(definition.variant_count)
        for parameter, listed in zip(definition.inputs, values, strict=True):
            for array in (value for value in listed if isinstance(value, np.ndarray | np.generic)):
                element_type = self._type_of(parameter, array.dtype)
                candidates = [each for each in candidates if parameter.types[each] == element_type] or candidates
        inputs = []
        for parameter, listed in zip(definition.inputs, values, strict=True):
            choices = [parameter.types[variant] for variant in candidates]
            inputs.append([self._as_input(parameter, value, choices) for value in listed])
            for array in inputs[-1][:1]:
                chosen = arrays.type_of(array.dtype)
                candidates = [each for each in candidates if parameter.types[each] == chosen] or candidates
        return inputs

    def _listed(self, parameter: Parameter, value: object) -> list[Any]:
        if value is None:
            if parameter.presence is not Presence.OPTIONAL:
                raise TypeError(f"{self._definition.name} needs its input {parameter.name}")
            return []
        if parameter.presence is not Presence.DYNAMIC:
            return [as_array(value)]
        if not isinstance(value, list | tuple):
            raise TypeError(f"{parameter.name} of {self._definition.name} is dynamic, and must be a list of arrays")
        return list(map(as_array, value))

    def _type_of(self, parameter: Parameter, dtype: np.dtype[Any]) -> ElementType:
        try:
            return arrays.type_of(dtype)
        except TypeError as error:
            raise TypeError(f"{parameter.name} of {self._definition.name}: {error}") from None

    def _as_input(self, parameter: Parameter, value: object, choices: Iterable[ElementType]) -> NDArray[Any]:
        if isinstance(value, DevicePointer):
            raise TypeError(f"{parameter.name} of {self._definition.name} is in GM, and must be in the CPU's memory")
        array = np.asarray(value)
        if isinstance(value, np.ndarray | np.generic):
            return array
        if array.dtype.kind not in _KINDS_OF_PYTHON:
            raise TypeError(f"{parameter.name} of {self._definition.name} must be an array, and is {value!r:.80}")
        kinds = _KINDS_OF_PYTHON[array.dtype.kind] if array.size else "biufc"
        for choice in choices:
            kind = "f" if "float" in choice.name else arrays.dtype_of(choice).kind if choice.bits else ""
            if kind and kind in kinds:
                converted = array.astype(arrays.dtype_of(choice))
                if kind in "fc" or np.array_equal(converted, array):
                    return converted
        return array

    def _output(self, output: Parameter, value: Any) -> list[NDArray[Any]]:
        subject = f"the output {output.name} of {self._definition.name}"
        if value is None and output.presence is Presence.OPTIONAL:
            self.counts[output.name] = 0
        elif isinstance(value, numbers.Integral) and output.presence is Presence.DYNAMIC and int(value) >= 0:
            self.counts[output.name] = int(value)
        elif isinstance(value, str) and value in element_types.BY_NAME:
            self.types[output.name] = element_types.BY_NAME[value]
        elif isinstance(value, str | type | np.dtype):
            self.types[output.name] = self._type_of(output, np.dtype(value))
        elif value is not None:
            given = self._listed(output, value)
            if not all(isinstance(array, np.ndarray) and array.flags.writeable for array in given):
                raise TypeError(f"{subject} must be a writable array, or a dtype")
            return given
        return []

    def _attribute(self, attribute: Attribute, value: object) -> AttributeValue:
        if value is None:
            if attribute.default is None:
                raise TypeError(f"{self._definition.name} needs its attribute {attribute.name}")
            return attribute.default
        try:
            return attribute_value(attribute.kind, value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"the attribute {attribute.name} of {self._definition.name} {error}") from None


def attribute_value(kind: str, value: object) -> AttributeValue:
    """Raises TypeError or ValueError, with a message that lacks its subject."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if kind.startswith("list_") and isinstance(value, list | tuple | range):
        return tuple(attribute_value(kind.removeprefix("list_"), item) for item in value)
    if kind == "int" and isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 63:
            raise ValueError(f"has {value}, which does not fit 64 bits")
        return int(value)
    if kind == "bool" and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if kind == "float" and isinstance(value, int | float):
        return float(value)
    if kind == "string" and isinstance(value, str):
        return value
    raise TypeError(f"has {value!r:.80}, where it needs a value of the kind {kind.replace('_', ' of ')}")


def _tensors(parameter: Parameter, given: Sequence[NDArray[Any]]) -> tuple[Tensor, ...]:
    return tuple(arrays.tensor_of(array, parameter) for array in given)

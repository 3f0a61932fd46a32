"""Works out what an OpDef means for one chip, from what native/host_side/registry.cpp says was called on it."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from host_runtime.device import Device
from host_runtime.findings import Location
from spmd_ascend.compiler.errors import CompileError, broken_rule
from spmd_ascend.operators import element_types
from spmd_ascend.operators.definition import (
    FORMAT_ND,
    Attribute,
    AttributeKind,
    AttributeValue,
    Definition,
    Parameter,
    Presence,
)
from spmd_ascend.operators.layout import chips

MAX_VARIANTS = 100_000

_Said = dict[str, Any]
"""A field that the definition has not set is None."""

_PRESENCES = {1: Presence.OPTIONAL, 3: Presence.DYNAMIC}
_KINDS: tuple[AttributeKind, ...] = typing.get_args(AttributeKind)
_SCALAR_TYPES = ("u8", "i8", "u4", "i4", "u2", "i2", "u1", "i1", "f4", "f2")
_FOLLOWS = {"types": "type_follows", "formats": "format_follows"}


def location_of(said: _Said) -> Location:
    return Location(os.path.normpath(said["file"]), said["line"])


def for_chip(said: _Said, device: Device) -> Definition:
    """Raises CompileError if the definition contradicts itself."""
    try:
        return _definition(said, device)
    except ValueError as error:
        raise CompileError([broken_rule(f"in the definition of {said['name']}, {error}", location_of(said))]) from None


def reading_all_inputs(definition: Definition) -> Definition:
    inputs = tuple(dataclasses.replace(given, is_value_dependent=True) for given in definition.inputs)
    return dataclasses.replace(definition, inputs=inputs)


def _definition(said: _Said, device: Device) -> Definition:
    configs = {config["chip"].lower(): config for config in said["configs"]}
    names = sorted(chips.units(device), key=lambda name: not device.soc.lower().startswith(name))
    config: _Said = next((configs[name] for name in names if name in configs), {})
    inputs = _overridden(said["inputs"], config.get("inputs", ()))
    outputs = _overridden(said["outputs"], config.get("outputs", ()))
    variants = _Variants(inputs, outputs)
    if any(given["is_made_contiguous"] for given in inputs):  # it then holds for all but those that say otherwise
        inputs = [{**given, "is_made_contiguous": given["is_made_contiguous"] is not False} for given in inputs]
    return Definition(
        said["name"],
        tuple(
            _parameter(given, variants, reads_values=index in said["value_dependent_inputs"])
            for index, given in enumerate(inputs)
        ),
        tuple(
            _parameter(given, variants, is_output=True, computes_shape=index in said["outputs_of_computed_shape"])
            for index, given in enumerate(outputs)
        ),
        tuple(map(_attribute, said["attributes"])),
        chips=tuple(dict.fromkeys(config["chip"] for config in said["configs"])),
        location=location_of(said),
        settings=dict(config.get("settings", ())),
        infers_shapes=said["infers_shapes"],
        infers_types=said["infers_types"],
        launches_when_empty=said["launches_when_empty"],
    )


def _overridden(parameters: Sequence[_Said], changes: Sequence[_Said]) -> list[_Said]:
    merged = {parameter["name"]: dict(parameter) for parameter in parameters}
    for change in changes:
        parameter = merged.setdefault(change["name"], dict(change))
        for values, follows in _FOLLOWS.items():
            if change[values]:
                parameter[follows] = None
        parameter.update({key: value for key, value in change.items() if value is not None})
    return list(merged.values())


class _Variants:
    """The n-th entries of all DataType and Format lists go together.

    Each DataTypeList and FormatList is an axis of its own, which combines with every entry of the others.
    """

    def __init__(self, inputs: Sequence[_Said], outputs: Sequence[_Said]) -> None:
        self._inputs = {parameter["name"]: parameter for parameter in inputs}
        own = [(said, field) for said in (*inputs, *outputs) for field in _FOLLOWS if self._has_own(said, field)]
        in_step = [(said, field) for said, field in own if not said[f"{field}_combine"]]
        combining = [(said, field) for said, field in own if said[f"{field}_combine"]]
        lengths = [self._common_length(in_step), *(len(said[field]) for said, field in combining)]
        if math.prod(lengths) > MAX_VARIANTS:
            raise ValueError(f"the lists combine into {math.prod(lengths)} variants, and the most is {MAX_VARIANTS}")
        self._axes = {(id(said), field): axis for axis, (said, field) in enumerate(combining, 1)}
        self._rows = list(itertools.product(*map(range, lengths)))

    @staticmethod
    def _has_own(said: _Said, field: str) -> bool:
        return bool(said[field]) and not said[_FOLLOWS[field]]

    @staticmethod
    def _common_length(in_step: Sequence[tuple[_Said, str]]) -> int:
        """The lists of types decide. A list of one format may be of any length, as nothing is left in doubt."""
        deciding = [(said, field) for said, field in in_step if field == "types" or len(set(said[field])) > 1]
        if not deciding:
            return 1
        first, first_field = deciding[0]
        for said, field in deciding:
            if len(said[field]) != len(first[first_field]):
                raise ValueError(
                    f"{first['name']} has {len(first[first_field])} {first_field} and {said['name']} has "
                    f"{len(said[field])} {field}: each list needs an entry for every variant"
                )
        return len(first[first_field])

    def source(self, said: _Said, follows: str) -> _Said:
        """The parameter at the end of its chain of Follow."""
        for _ in range(len(self._inputs) + 1):
            if not said[follows]:
                return said
            said = self._input(said[follows], said)
        raise ValueError(f"{said['name']} follows itself")

    def _input(self, name: str, asker: _Said) -> _Said:
        if name not in self._inputs:
            raise ValueError(f"{asker['name']} refers to {name}, which is no input")
        return self._inputs[name]

    def column(self, said: _Said, field: str, values: Sequence[Any]) -> list[Any]:
        """For each variant, the one of `values` that goes with its entry in that list."""
        axis = self._axes.get((id(said), field), 0)
        return [values[min(row[axis], len(values) - 1)] for row in self._rows]

    def types(self, said: _Said) -> list[int]:
        if said["converts_to"] is not None:
            return [said["converts_to"]] * len(self._rows)
        if said["converts_like"]:
            said = self._input(said["converts_like"], said)
        source = self.source(said, "type_follows")
        return self.column(source, "types", source["types"]) if source["types"] else []

    def formats(self, said: _Said) -> list[int]:
        source = self.source(said, "format_follows")
        return self.column(source, "formats", source["formats"] or [FORMAT_ND])


def _parameter(
    said: _Said, variants: _Variants, is_output: bool = False, reads_values: bool = False, computes_shape: bool = False
) -> Parameter:
    types = tuple(map(element_types.numbered, variants.types(said)))
    initial_values = variants.column(said, "types", said["initial_values"]) if said["initial_values"] else []
    return Parameter(
        said["name"],
        _PRESENCES.get(said["presence"], Presence.REQUIRED),
        types,
        tuple(variants.formats(said)),
        is_value_dependent=reads_values or bool(said["is_value_dependent"]),
        is_array_in_aclnn=bool(said["is_value_dependent"]),
        form=said["form"] or "tensor",
        shape_follows=variants.source(said, "shape_follows")["name"] if is_output and said["shape_follows"] else None,
        shape_is_computed=computes_shape or bool(said["shape_is_computed"]),
        initial_values=tuple(map(_initial_bytes, initial_values, types)),
        is_converted=said["converts_to"] is not None or bool(said["converts_like"]),
        version=said["version"] or 0,
        is_made_contiguous=not is_output and bool(said["is_made_contiguous"]),
    )


def _initial_bytes(scalar: tuple[int, int, float], element: element_types.ElementType) -> bytes:
    """The memory is filled with the scalar in its own type. One that is narrower than the element is repeated."""
    scalar_type, integer, real = scalar
    dtype = np.dtype(_SCALAR_TYPES[scalar_type])
    pattern = np.array(real if dtype.kind == "f" else integer).astype(dtype).tobytes()
    size = (element.bits + 7) // 8
    return (pattern * size)[:size]


def _attribute(said: _Said) -> Attribute:
    if said["kind"] is None:
        raise ValueError(f"the attribute {said['name']} has no type, such as Int()")
    has_default = said["has_default"] or not said["is_required"]
    default = _as_written(said["value"]) if has_default else None
    return Attribute(said["name"], _KINDS[said["kind"]], default, said["version"])


def _as_written(value: AttributeValue) -> AttributeValue:
    """A float has 32 bits in C++, so 0.1f would otherwise read 0.10000000149."""
    if isinstance(value, tuple):
        return tuple(map(_as_written, value))
    return float(str(np.float32(value))) if isinstance(value, float) else value

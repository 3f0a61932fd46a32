"""Makes cases from an operator's definition and its tiling.

Method. Each variant gets each of the shapes that find bugs. The definition does not say how the inputs' shapes go
together, nor which values make sense, so there are a few ways to fill the others in around the first input. The first
way that the operator's inference and tiling accept is used.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from host_runtime.errors import CallError
from spmd_ascend.operators.calls import Refused, Tiling
from spmd_ascend.operators.definition import Attribute, AttributeValue, Definition, Parameter, Presence
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.testing import case_calls, input_data, tile_sizes
from spmd_ascend.operators.testing.cases import DEFAULT_RANGE, Case, LeftOut, Number, Operand, Shape, Verdict

_LARGE = 300_007
_RANKS = {"two dimensions": (5, 37), "three dimensions": (3, 7, 19), "four dimensions": (2, 3, 16, 32)}
_ODD_SIZE = 1031
_MOST_RANK_NEEDED = 5
_LIST_LENGTH = 3

_INDEX_NAME = re.compile(r"ind(ex|ices)|idx|(^|_)ids?$|label|target|position|offset", re.IGNORECASE)
_AXIS_NAME = re.compile(r"axis|axes|dim", re.IGNORECASE)


class _Form(NamedTuple):
    """Which tensors a call has. `label` goes into the names of its cases."""

    label: str = ""
    absent: frozenset[Parameter] = frozenset()
    list_length: int = _LIST_LENGTH


def of(operator: Operator, attributes: Mapping[str, AttributeValue], most_bytes: int) -> Iterator[Case | LeftOut]:
    """`attributes` replace the defaults and the guesses. The large case keeps within `most_bytes`."""
    definition = operator.definition
    for variant, label in _variants(definition).items():
        required = [parameter for parameter in definition.parameters if parameter.presence is not Presence.OPTIONAL]
        types = [parameter.types[variant] for parameter in required]
        if unmade := next(itertools.filterfalse(input_data.can_be_made, types), None):
            yield LeftOut(label, Verdict.SKIPPED, f"no values of {unmade} can be made")
            continue
        maker = _Maker(operator, variant, label, attributes)
        for form in _forms(definition):
            shapes = maker.few_shapes() if form.label else maker.shapes(most_bytes)
            yield from (maker.case(purpose, shape, form) for purpose, shape in shapes)


def _variants(definition: Definition) -> dict[int, str]:
    """The first for each list of types, with a name for that list."""
    firsts: dict[tuple[str, ...], int] = {}
    for variant in range(definition.variant_count):
        firsts.setdefault(tuple(parameter.types[variant].name for parameter in definition.parameters), variant)
    short = ["-".join(dict.fromkeys(types)) for types in firsts]
    return {
        variant: name if short.count(name) == 1 else "-".join(types)
        for (types, variant), name in zip(firsts.items(), short, strict=True)
    }


def _forms(definition: Definition) -> Iterator[_Form]:
    yield _Form()
    optional = [parameter for parameter in definition.parameters if parameter.presence is Presence.OPTIONAL]
    for parameter in optional:
        yield _Form(f"no {parameter.name}", frozenset([parameter]))
    if len(optional) > 1:
        yield _Form("nothing optional", frozenset(optional))
    if any(parameter.presence is Presence.DYNAMIC for parameter in definition.inputs):
        yield _Form("lists of one", list_length=1)


class _Maker:
    """Makes the cases of one variant."""

    def __init__(self, operator: Operator, variant: int, label: str, attributes: Mapping[str, AttributeValue]) -> None:
        self._operator, self._definition, self._variant, self._label = operator, operator.definition, variant, label
        lacking = [one for one in self._definition.attributes if one.default is None and one.name not in attributes]
        guessed = {attribute.name: _guess(attribute) for attribute in lacking}
        self._attributes = {**attributes, **guessed}
        self._guesses = tuple(guessed)
        inputs = self._definition.inputs
        self._main = next(itertools.filterfalse(self._is_setting, inputs), None)
        starts = ((1,) * ones for ones in range(_MOST_RANK_NEEDED))
        self._leading_ones = next((start for start in starts if not self._refuses((*start, 64))), ())

    def _refuses(self, shape: Shape) -> bool:
        return self._is_refused(self.case("", shape, _Form()))

    def _is_refused(self, case: Case) -> bool:
        try:
            self._planned(case)
        except Refused:
            return True
        except (CallError, case_calls.UnknownShape):
            pass  # running the case will say so
        return False

    def _flat(self, size: int) -> Shape:
        """With the least rank that the operator takes."""
        return *self._leading_ones, size

    def few_shapes(self) -> list[tuple[str, Shape]]:
        return [("one element", self._flat(1)), ("odd size", self._flat(_ODD_SIZE)), next(iter(_RANKS.items()))]

    def _is_setting(self, parameter: Parameter) -> bool:
        """Whether it holds something like an axis or a shape, and not data."""
        is_integer = all(element_type.name.startswith(("int", "uint")) for element_type in parameter.types)
        is_read_by_host = parameter.is_value_dependent and not _INDEX_NAME.search(parameter.name)
        return parameter.form != "tensor" or (is_read_by_host and is_integer)

    def shapes(self, most_bytes: int) -> list[tuple[str, Shape]]:
        device = self._operator.device
        bits = self._main.types[self._variant].bits if self._main else 32
        in_32_bytes = 256 // bits
        each_element = max(self.case("", (8,), _Form()).nbytes // 8, 1)
        sizes = [
            ("empty", 0),
            ("one element", 1),
            *([("fewer elements than cores", min(device.cores - 1, 7))] if device.cores > 2 else []),
            ("off 32 bytes", 2 * in_32_bytes + 1),
            ("even among cores", device.cores * 16 * in_32_bytes),
            ("odd size", _ODD_SIZE),
            *tile_sizes.edges(functools.cache(self._tiling_of), device.ub_bytes * 8 // bits),
            ("large", min(_LARGE, most_bytes // each_element)),
        ]
        by_size: dict[int, str] = {}
        for purpose, size in sizes:
            if size * each_element <= most_bytes:
                by_size.setdefault(size, f"{purpose} {size}" if purpose in by_size.values() else purpose)
        return [*((purpose, self._flat(size)) for size, purpose in by_size.items()), *_RANKS.items()]

    def _tiling_of(self, size: int) -> Tiling | None:
        try:
            return self._planned(self.case("", self._flat(size), _Form()))
        except (CallError, case_calls.UnknownShape):
            return None

    def _planned(self, case: Case) -> Tiling:
        return self._operator.plan(case_calls.call_of(self._operator, case)).tiling

    def case(self, purpose: str, shape: Shape, form: _Form) -> Case:
        """If the operator refuses every way to fill it in, it is the first."""
        name = ".".join(filter(None, [self._label, form.label, purpose])).replace(" ", "-")
        ways = itertools.product(_other_shapes(shape), _settings(shape))
        candidates = list(dict.fromkeys(self._filled(name, shape, form, *way) for way in ways))
        if len(candidates) == 1:
            return candidates[0]
        return next(itertools.filterfalse(self._is_refused, candidates), candidates[0])

    def _filled(self, name: str, shape: Shape, form: _Form, other_shape: Shape, setting: tuple[int, ...]) -> Case:
        inputs: list[tuple[Operand, ...]] = []
        guesses = list(self._guesses)
        for parameter in self._definition.inputs:
            element_type, tensor_format = parameter.types[self._variant], parameter.formats[self._variant]
            if parameter in form.absent or not input_data.can_be_made(element_type):
                inputs.append(())
                continue
            if self._is_setting(parameter):
                values = (1,) if parameter.form != "tensor" else setting
                operand = Operand(element_type, (len(values),), tensor_format, values=values)
            else:
                own_shape = shape if parameter is self._main else other_shape
                operand = Operand(element_type, own_shape, tensor_format, self._range_for(parameter, shape))
            if self._is_setting(parameter) or self._is_index(parameter):
                guesses.append(parameter.name)
            inputs.append((operand,) * (form.list_length if parameter.presence is Presence.DYNAMIC else 1))
        outputs = tuple(
            (Operand(output.types[self._variant], None, output.formats[self._variant]),)
            if output not in form.absent and input_data.can_be_made(output.types[self._variant])
            else ()
            for output in self._definition.outputs
        )
        return Case(name, tuple(inputs), outputs, self._attributes, is_made_up=True, guesses=tuple(guesses))

    def _is_index(self, parameter: Parameter) -> bool:
        """By its name, or because it is a wide integer whatever the type of the other inputs."""
        if parameter.types[self._variant].name not in ("int32", "int64", "uint32", "uint64"):
            return False
        is_always_wide = all(element_type.name in ("int32", "int64") for element_type in parameter.types)
        others_vary = any(not input_data.is_whole(kind) for one in self._definition.inputs for kind in one.types)
        return bool(_INDEX_NAME.search(parameter.name)) or (is_always_wide and others_vary)

    def _range_for(self, parameter: Parameter, shape: Shape) -> tuple[Number, ...]:
        """An index fits every dimension. Integers after the first input may be divisors or shifts, so are small."""
        element_type = parameter.types[self._variant]
        if self._is_index(parameter):
            return 0, max(min(shape) - 1, 0)
        if element_type.name == "bool" or not input_data.is_whole(element_type):
            return DEFAULT_RANGE
        return (-9, 9) if parameter is self._main else (1, 7)


def _other_shapes(shape: Shape) -> list[Shape]:
    """For the inputs after the first: its own, that of one row, that of one column, and one element."""
    return [shape, shape[-1:], shape[:1], (1,)] if math.prod(shape) else [shape]


def _settings(shape: Shape) -> list[tuple[int, ...]]:
    """As for an axis, a count, a count for each dimension, an order of the dimensions, a shape, and paddings."""
    rank = len(shape)
    return [(0,), (1,), (1,) * rank, tuple(reversed(range(rank))), shape, (1, 1) * rank]


def _guess(attribute: Attribute) -> AttributeValue:
    number = 0 if _AXIS_NAME.search(attribute.name) else 1
    guesses: dict[str, AttributeValue] = {
        "bool": False,
        "int": number,
        "float": 1.0,
        "string": "",
        "list_bool": (False,),
        "list_int": (number,),
        "list_float": (1.0,),
        "list_list_int": ((number, number),),
    }
    return guesses[attribute.kind]

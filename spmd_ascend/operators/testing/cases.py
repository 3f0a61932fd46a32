"""One case of `spmd-ascend test`, and what can come of it."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spmd_ascend.operators.definition import FORMAT_ND, AttributeValue, Definition
from spmd_ascend.operators.element_types import ElementType

Shape = tuple[int, ...]
Number = int | float

DEFAULT_RANGE: tuple[Number, ...] = (-2, 2)

FORMATS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": FORMAT_ND,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "NCL": 47,
}
"""The numbers of ge::Format."""


@dataclass(frozen=True)
class Operand:
    """A tensor of a case. An output's shape is None if the reference or the operator is to give it.

    An input has the given `values`, in a flat list, or else random ones. Those lie between the first two numbers of
    its `range`, and any further numbers occur among them.
    """

    type: ElementType
    shape: Shape | None
    format: int = FORMAT_ND
    range: tuple[Number, ...] = DEFAULT_RANGE
    values: tuple[Number, ...] | None = None

    @property
    def size(self) -> int:
        return 0 if self.shape is None else math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return (self.size * self.type.bits + 7) // 8

    @property
    def format_name(self) -> str:
        return next((name for name, number in FORMATS.items() if number == self.format), str(self.format))

    def __str__(self) -> str:
        return self.type.name if self.shape is None else f"{self.type}{list(self.shape)}"


Operands = tuple[tuple[Operand, ...], ...]
"""For each parameter, in the definition's order: none if it is absent, and many if it is dynamic."""


@dataclass(frozen=True)
class Case:
    """`attributes` are those that are given or guessed. A dynamic output with one shapeless operand has any length.

    A case that `is_made_up` comes from the definition alone. Its `guesses` name the values that it had to invent.
    """

    name: str
    inputs: Operands
    outputs: Operands
    attributes: Mapping[str, AttributeValue] = field(hash=False)
    is_made_up: bool = False
    guesses: tuple[str, ...] = ()

    @property
    def all_inputs(self) -> list[Operand]:
        return [operand for operands in self.inputs for operand in operands]

    @property
    def all_outputs(self) -> list[Operand]:
        return [operand for operands in self.outputs for operand in operands]

    @property
    def nbytes(self) -> int:
        """An output of no known shape counts as many elements as the largest input has."""
        largest = max((operand.size for operand in self.all_inputs), default=0)
        unknown = sum(largest * operand.type.bits // 8 for operand in self.all_outputs if operand.shape is None)
        return sum(operand.nbytes for operand in (*self.all_inputs, *self.all_outputs)) + unknown

    @property
    def types(self) -> tuple[ElementType | None, ...]:
        """Of each parameter. They choose the variant."""
        return tuple(operands[0].type if operands else None for operands in (*self.inputs, *self.outputs))

    def summary(self, definition: Definition) -> str:
        """Its inputs, as in "x=float16[3, 5] y=float16[5]"."""
        parts = []
        for parameter, operands in zip(definition.inputs, self.inputs, strict=True):
            if operands:
                more = f" and {len(operands) - 1} more" if len(operands) > 1 else ""
                parts.append(f"{parameter.name}={operands[0]}{more}")
        return " ".join(parts)


def first_variant_with(definition: Definition, types: Sequence[ElementType | None]) -> int | None:
    """The first variant whose parameters have those types. None stands for any type."""
    for variant in range(definition.variant_count):
        pairs = zip(definition.parameters, types, strict=True)
        if all(wanted in (None, parameter.types[variant]) for parameter, wanted in pairs):
            return variant
    return None


def all_attributes(definition: Definition, given: Mapping[str, AttributeValue]) -> dict[str, AttributeValue]:
    """In their order, with the defaults. Raises ValueError if one that has no default is not given."""
    attributes = {}
    for attribute in definition.attributes:
        if (value := given.get(attribute.name, attribute.default)) is None:
            raise ValueError(f"{definition.name} needs a value for its attribute {attribute.name}")
        attributes[attribute.name] = value
    return attributes


class Verdict(enum.Enum):
    """SUSPECT is a failure on made-up inputs that may break a rule of the operator. An ERROR could not be judged."""

    PASSED = "passed"
    FAILED = "failed"
    SUSPECT = "suspect"
    ERROR = "error"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class LeftOut:
    """A case that is not to run, or a row that cannot be read."""

    name: str
    verdict: Verdict
    reason: str

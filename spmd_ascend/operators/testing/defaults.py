"""Fills in what a row or a command leaves unsaid, from the definition's variants and defaults."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from spmd_ascend.operators.definition import AttributeValue, Definition
from spmd_ascend.operators.element_types import ElementType


def first_variant_with(definition: Definition, types: Sequence[ElementType | None]) -> int | None:
    """The first variant whose parameters have those types. None stands for any type."""
    for variant in range(definition.variant_count):
        pairs = zip(definition.parameters, types, strict=True)
        if all(wanted in (None, parameter.types[variant]) for parameter, wanted in pairs):
            return variant
    return None


def all_attributes(definition: Definition, given: Mapping[str, AttributeValue]) -> dict[str, AttributeValue]:
    """All the attributes, in their order. Raises ValueError if one that has no default is not given."""
    attributes = {}
    for attribute in definition.attributes:
        if (value := given.get(attribute.name, attribute.default)) is None:
            raise ValueError(f"{definition.name} needs a value for its attribute {attribute.name}")
        attributes[attribute.name] = value
    return attributes

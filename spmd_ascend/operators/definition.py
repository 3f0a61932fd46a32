"""What an operator's OpDef says, for one chip."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from host_runtime.findings import Location
from spmd_ascend.operators.element_types import ElementType

FORMAT_ND = 2

AttributeKind = Literal["bool", "int", "float", "string", "list_bool", "list_int", "list_float", "list_list_int"]
AttributeValue = bool | int | float | str | tuple["AttributeValue", ...]


class Presence(enum.Enum):
    """How many tensors a call gives for a parameter: one, at most one, or a list."""

    REQUIRED = enum.auto()
    OPTIONAL = enum.auto()
    DYNAMIC = enum.auto()


@dataclass(frozen=True)
class Parameter:
    """An input or an output. `types` and `formats` have an entry for each of the operator's variants.

    - `is_value_dependent`: shape inference or tiling reads its values. `is_array_in_aclnn` is the definition's own
      ValueDepend, which also makes it an aclIntArray or the like.
    - `form` says whether aclnn takes an aclScalar or an aclScalarList for it. If it `is_converted`, by To(), those
      may be of any type. Its `version` is the first of the aclnn function that has it.
    - `shape_follows` names the input whose shape an output has.
    - `shape_is_computed`: the kernel reports an output's shape, of which inference gives only a bound.
    - `initial_values` has, for each variant, the bytes of the element that an output is filled with before the launch,
      or nothing.
    - `is_made_contiguous`: aclnn copies a view of this input that is not contiguous.
    """

    name: str
    presence: Presence
    types: tuple[ElementType, ...]
    formats: tuple[int, ...]
    is_value_dependent: bool = False
    is_array_in_aclnn: bool = False
    form: Literal["tensor", "scalar", "scalar_list"] = "tensor"
    shape_follows: str | None = None
    shape_is_computed: bool = False
    initial_values: tuple[bytes, ...] = ()
    is_converted: bool = False
    version: int = 0
    is_made_contiguous: bool = False


@dataclass(frozen=True)
class Attribute:
    """`default` is None if a call must give it."""

    name: str
    kind: AttributeKind
    default: AttributeValue | None = None
    version: int = 0


@dataclass(frozen=True)
class Definition:
    """`chips` are all that AddConfig names, `settings` are this chip's ExtendCfgInfo, and `location` is OP_ADD's.

    Unless it `launches_when_empty`, a call whose outputs are all empty runs no kernel.
    """

    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...]
    chips: tuple[str, ...]
    location: Location
    settings: Mapping[str, str] = field(default_factory=dict, hash=False)
    infers_shapes: bool = False
    infers_types: bool = False
    launches_when_empty: bool = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.inputs + self.outputs

    @property
    def variant_count(self) -> int:
        return min((len(parameter.types) for parameter in self.parameters), default=1)

    @property
    def snake_name(self) -> str:
        return snake_case(self.name)


def snake_case(name: str) -> str:
    """An underscore goes before a capital that follows a non-capital, or that a small letter follows."""
    return re.sub(r"(?<=[^A-Z_])(?=[A-Z])|(?<=[^_])(?=[A-Z][a-z])", "_", name).lower()

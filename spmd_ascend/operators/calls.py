"""One call of an operator as its host side sees it, and what the host side makes of it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from host_runtime.errors import CallError, Code
from host_runtime.findings import Finding
from spmd_ascend.operators.definition import FORMAT_ND, AttributeValue, Definition
from spmd_ascend.operators.element_types import ElementType


@dataclass(frozen=True)
class Tensor:
    """It is contiguous. `values` has the bytes of an input that is value-dependent, and is None for any other."""

    shape: tuple[int, ...]
    type: ElementType
    format: int = FORMAT_ND
    values: bytes | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return (self.size * self.type.bits + 7) // 8

    def __str__(self) -> str:
        return f"{self.type}{list(self.shape)}"


Tensors = tuple[tuple[Tensor, ...], ...]
"""For each parameter, in the definition's order, its tensors: none if it is absent, and many if it is dynamic."""


@dataclass(frozen=True)
class Call:
    """`attributes` has a value for each of the definition's, in its order."""

    inputs: Tensors
    outputs: Tensors
    attributes: tuple[AttributeValue, ...]


def needs_launch(definition: Definition, call: Call) -> bool:
    """The framework launches nothing if all the outputs are empty, unless the definition asks for it."""
    sizes = [tensor.size for tensors in call.outputs for tensor in tensors]
    return definition.launches_when_empty or not sizes or any(sizes)


@dataclass(frozen=True)
class Tiling:
    """What the tiling function has set. `ub_bytes` is that of SetLocalMemorySize, or None.

    `blocks` is 0 only if all the outputs are empty.
    """

    blocks: int
    key: int
    data: bytes
    workspace_bytes: int
    ub_bytes: int | None = None
    schedule_mode: int = 0


class Refused(CallError):
    """The operator does not take this call: no variant has its types, or its inference or its tiling has said no.

    That is no bug of the operator's. A bug, such as a crash in tiling, is a plain CallError.
    """

    @classmethod
    def by(cls, finding: Finding) -> Refused:
        return cls(Code.ACL_ERROR_INVALID_PARAM, [finding])

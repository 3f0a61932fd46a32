"""What a Runtime hands out."""

from __future__ import annotations

import operator
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, SupportsIndex

from host_runtime.findings import Location
from host_runtime.memory import Site

if TYPE_CHECKING:
    from spmd_ascend.runtime import Runtime


@dataclass(frozen=True)
class DevicePointer:
    """An address in GM. Adding a number moves it by that many bytes, and int() gives the address."""

    address: int
    runtime: Runtime = field(repr=False)

    def __add__(self, offset: SupportsIndex) -> DevicePointer:
        return DevicePointer(self.address + operator.index(offset), self.runtime)

    def __int__(self) -> int:
        return self.address

    def __repr__(self) -> str:
        return f"DevicePointer({self.address:#x})"


@dataclass(frozen=True)
class Stream:
    handle: int
    runtime: Runtime = field(repr=False)


def callers_site() -> Site:
    """The line that called the function which calls this."""
    frame = sys._getframe(2)
    location = Location(frame.f_code.co_filename, frame.f_lineno)
    return lambda: [location]

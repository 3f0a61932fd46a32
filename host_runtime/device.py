"""The description of an emulated chip."""

from __future__ import annotations

from dataclasses import dataclass, replace

MAX_BLOCKS = 65535
MAX_THREADS = 2048
DEFAULT_LAUNCH_BOUND = 1024
MAX_STREAMS = 1984
MAX_EVENTS = 65536


@dataclass(frozen=True)
class Device:
    name: str
    soc: str
    arch: int
    cores: int
    gm_bytes: int
    malloc_padding_bytes: int
    ub_bytes: int
    ub_reserved_bytes: int
    simt: bool
    min_dcache_bytes: int
    devices: int
    saturates: bool

    def releasing(self, ub_bytes: int) -> Device:
        """With that much less of UB reserved."""
        return replace(self, ub_reserved_bytes=max(self.ub_reserved_bytes - ub_bytes, 0)) if ub_bytes else self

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

    @property
    def ub_bytes_for_tiling(self) -> int:
        """As PlatformAscendC has it. On architecture 2201, the 8 KiB of some calls count until they are reserved."""
        device = self.releasing(8192) if self.arch == 2201 else self
        return device.ub_bytes - device.ub_reserved_bytes

    def releasing(self, ub_bytes: int) -> Device:
        """With that much less of UB reserved."""
        return replace(self, ub_reserved_bytes=max(self.ub_reserved_bytes - ub_bytes, 0)) if ub_bytes else self

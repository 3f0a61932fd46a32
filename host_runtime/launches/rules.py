"""Reads the parts of `<<<...>>>`, and refuses a launch that the device would."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from host_runtime.device import MAX_BLOCKS, Device
from host_runtime.errors import CallError, Code, refusal
from host_runtime.findings import Detail, Finding, numbered
from host_runtime.program import Entry, Kernel
from workers.protocol import Dim3

_BLOCK_FORM = "<<<numBlocks, dynUBufSize, stream>>>"
_THREAD_FORM = "<<<blocks, threads, dynUBufSize, stream>>>"


@dataclass(frozen=True)
class LaunchConfig:
    entry: Entry
    grid: Dim3
    threads: Dim3
    dynamic_bytes: int
    stream: int
    tiling_key: int
    declares_ub: bool = True
    user_workspace: int = 0

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    def without_ub_size(self) -> LaunchConfig:
        """For a form of launch that has no dynUBufSize. The kernel may take all the UB that one could give it."""
        return replace(self, declares_ub=False)


def configure(
    kernel: Kernel, parts: Sequence[Dim3], third_is_stream: bool, device: Device, tiling_key: int = 0
) -> LaunchConfig:
    """A stream is given as its handle, and a plain number n as (n, 1, 1)."""
    entry = _choose_entry(kernel, parts, third_is_stream)
    rest = [*parts[1:], (0, 1, 1), (0, 1, 1), (0, 1, 1)]
    threads = rest.pop(0) if entry.per_thread else (1, 1, 1)
    if rest[0][1:] != (1, 1):
        raise refused(kernel, f"dynUBufSize must be a number of bytes, not dim3{rest[0]}")
    config = LaunchConfig(entry, parts[0], threads, rest[0][0], rest[1][0], tiling_key)
    _check_grid(kernel, config)
    if entry.per_thread:
        _check_threads(kernel, threads)
    _check_ub(kernel, config, device.releasing(kernel.released_ub_bytes))
    return config


def ub_ends(config: LaunchConfig, device: Device) -> tuple[int, int]:
    """The declared end of dynamic UB, and the end of usable UB. dynUBufSize sets the first only if SIMT is used."""
    usable = device.ub_bytes - device.ub_reserved_bytes
    if config.entry.uses_simt:
        usable -= device.min_dcache_bytes
        if config.declares_ub:
            return config.entry.static_bytes + config.dynamic_bytes, usable
    return usable, usable


def warnings(kernel: Kernel, tiling_key: int, launched_at: Callable[[], list[Detail]]) -> list[Finding]:
    """Warns of a tiling key that the kernel never tests. The vendor's CPU mode runs that, but a device cannot.

    A template has a kernel for each of its instances, whichever keys it tests.
    """
    tested = dict(kernel.tiling_keys)
    if not tested or tiling_key in tested or kernel.name.endswith(">"):
        return []
    message = f"{kernel.name} is launched with the tiling key {tiling_key}, which none of its TILING_KEY_IS tests"
    details = [
        Detail(f"it tests {numbered('key', tested)}, from", [min(tested.values())]),
        *launched_at(),
        Detail(
            "help: give the key as tiling_key= or by ICPU_SET_TILING_KEY; a device has no kernel for an else branch"
        ),
    ]
    return [Finding("launch", message, details, "warning")]


def refused(kernel: Kernel, why: str, *details: Detail) -> CallError:
    definition = Detail(f"{kernel.name} is defined at", [kernel.location])
    message = f"the launch of {kernel.name} is refused: {why}"
    return refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, *details, definition, kind="launch")


def _choose_entry(kernel: Kernel, parts: Sequence[Dim3], third_is_stream: bool) -> Entry:
    count = len(parts)
    fits = {False: count <= 3, True: count in (2, 4) or (count == 3 and not third_is_stream)}
    if possible := [entry for entry in kernel.entries if fits[entry.per_thread]]:
        # Where both fit, a second part of 0 can only be dynUBufSize.
        return min(possible, key=lambda entry: entry.per_thread and parts[1] == (0, 1, 1))
    if kernel.entries[0].per_thread:
        raise refused(kernel, f"it is pure SIMT, so it needs a thread count, as in {_THREAD_FORM}")
    raise refused(kernel, f"it runs once for each block, so it takes {_BLOCK_FORM} and not {count} parts")


def _shape(size: Dim3) -> str:
    return str(size[0]) if size[1:] == (1, 1) else f"{size[0]} x {size[1]} x {size[2]} = {math.prod(size)}"


def _check_grid(kernel: Kernel, config: LaunchConfig) -> None:
    if min(config.grid) < 1 or config.blocks > MAX_BLOCKS:
        raise refused(kernel, f"it asks for {_shape(config.grid)} blocks, and a launch has 1 to {MAX_BLOCKS}")
    if not config.entry.per_thread and config.grid[1:] != (1, 1):
        raise refused(kernel, f"its grid is {_shape(config.grid)}, and only pure SIMT has more than one dimension")


def _check_threads(kernel: Kernel, threads: Dim3) -> None:
    if min(threads) < 1:
        raise refused(kernel, f"it asks for {_shape(threads)} threads in a block, and needs at least 1")
    if math.prod(threads) > kernel.thread_bound:
        allowed = f"{kernel.bound_reason} allows {kernel.thread_bound}"
        raise refused(kernel, f"it asks for {_shape(threads)} threads in a block, and {allowed}")


def _check_ub(kernel: Kernel, config: LaunchConfig, device: Device) -> None:
    static, dynamic, reserved = config.entry.static_bytes, config.dynamic_bytes, device.ub_reserved_bytes
    if dynamic < 0:
        raise refused(kernel, f"dynUBufSize is {dynamic}")
    left = device.ub_bytes - static - dynamic - reserved
    needed = device.min_dcache_bytes if config.entry.uses_simt else 0
    if left >= needed:
        return
    use = f"{static} static + {dynamic} dynamic + {reserved} reserved bytes of UB"
    if needed:
        why = f"{use} leave {max(left, 0)} of {device.ub_bytes} for the DCache, and SIMT needs {needed}"
        why += f" ({needed // 1024} KB)"
    else:
        why = f"{use} are more than the {device.ub_bytes} that a core has"
    arrays = [
        Detail(f"{array.name} takes {array.size} static bytes", [array.location]) for array in kernel.static_arrays
    ]
    room = dynamic + left - needed
    advice = f"dynUBufSize can be at most {room}" if room >= 0 else f"static arrays must shrink by {-room} bytes"
    raise refused(kernel, why, *arrays, Detail(f"help: {advice}"))

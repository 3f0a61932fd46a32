"""Maps the pinned memory of each Runtime at the addresses that its calls give out.

All Runtimes have the same range of pinned addresses, in files of their own. So each one that serves libraries keeps to
a slot of that range. A slot outlives its Runtime for as long as tensors lie in it, because those are the CPU's.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Collection
from dataclasses import dataclass

from host_runtime.errors import SetupError
from host_runtime.gm.memory import Memory
from workers import gm_view
from workers.abi import GM_BASE, PINNED_BASE, PINNED_SPAN
from workers.gm_view import READ_WRITE

_OTHER_SLOTS = 32
_MAP_NORESERVE = 0x4000

_HALF = PINNED_SPAN // 2
_SLOTS = [
    range(PINNED_BASE, PINNED_BASE + _HALF),
    *(
        range(start, start + _HALF // _OTHER_SLOTS)
        for start in range(PINNED_BASE + _HALF, PINNED_BASE + PINNED_SPAN, _HALF // _OTHER_SLOTS)
    ),
]
"""The first is the largest, as most processes need only one."""


def map_in_place(addresses: range, descriptor: int, is_shared: bool) -> None:
    """Shows that part of a memory file at the runtime's own addresses. Unless it is shared, stores stay here."""
    flags, offset = (mmap.MAP_SHARED if is_shared else mmap.MAP_PRIVATE) | _MAP_NORESERVE, addresses.start - GM_BASE
    try:
        gm_view.map_at(addresses.start, len(addresses), READ_WRITE, flags, descriptor, replaces=True, offset=offset)
    except OSError as error:
        raise SetupError(f"cannot map pinned memory ({os.strerror(error.errno or 0)}); lift any `ulimit -v`") from None


def unmap(addresses: range) -> None:
    gm_view.libc.munmap(addresses.start, len(addresses))


@dataclass
class Slot:
    """`tensors` has the addresses of those that lie in it, and is kept up to date."""

    addresses: range
    descriptor: int
    tensors: Collection[int]
    is_open: bool = True

    def close(self) -> None:
        self.is_open = False
        _give_up_unused()


_taken: dict[range, Slot] = {}


def take(memory: Memory, tensors: Collection[int]) -> Slot:
    _give_up_unused()
    addresses = next((slot for slot in _SLOTS if slot not in _taken), None)
    if addresses is None:
        raise SetupError(f"at most {len(_SLOTS)} Runtimes can serve libraries, or keep pinned tensors, at one time")
    map_in_place(addresses, memory.descriptor, is_shared=True)
    memory.pinned.keep_within(addresses)
    slot = _taken[addresses] = Slot(addresses, os.dup(memory.descriptor), tensors)
    return slot


def _give_up_unused() -> None:
    for slot in list(_taken.values()):
        if not slot.is_open and not slot.tensors:
            unmap(slot.addresses)
            os.close(slot.descriptor)
            del _taken[slot.addresses]


def _make_private() -> None:
    """A forked child's stores must not reach its parent."""
    for slot in _taken.values():
        map_in_place(slot.addresses, slot.descriptor, is_shared=False)
        slot.is_open = False


os.register_at_fork(after_in_child=_make_private)

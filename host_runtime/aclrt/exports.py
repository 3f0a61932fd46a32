"""What the processes of a run have offered to each other: memory, events and notifies, each under a number."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Allocation, Heap
from host_runtime.streams.callers import Call, HostProcess
from host_runtime.streams.tasks import Stream

_KEY_PREFIX = b"spmd-ascend-"

T = TypeVar("T")


@dataclass(eq=False)
class Export(Generic[T]):
    """`allowed` has the ids of the processes that may import it, and is None if any may."""

    number: int
    item: T
    call: Call
    allowed: set[int] | None
    importers: set[HostProcess] = field(default_factory=set)

    @property
    def key(self) -> str:
        return f"{_KEY_PREFIX.decode()}{self.number}"

    @property
    def owner(self) -> HostProcess:
        return self.call.thread.process

    def allow(self, process: HostProcess, ids: Sequence[int]) -> None:
        if process is not self.owner:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "only the process that exported it says who may import it")
        if not ids:
            raise refusal(Code.ACL_ERROR_INVALID_PARAM, "the list of processes is null or empty")
        if self.allowed is not None:
            self.allowed.update(ids)

    def admit(self, process: HostProcess) -> None:
        exported = self.call.detail("it was exported at")
        if process is self.owner:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "a process cannot import what it has exported", exported)
        if self.allowed is not None and process.id not in self.allowed:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the exporter has not allowed this process's id", exported)
        self.importers.add(process)


def number_in(key: bytes) -> int:
    """That of the export with this key, or 0."""
    digits = key.removeprefix(_KEY_PREFIX)
    return int(digits) if digits.isdigit() and len(digits) < 20 else 0


class Exports:
    def __init__(self) -> None:
        self._by_number: dict[int, Export[object]] = {}
        self._new_number = itertools.count(1).__next__
        self._importers: dict[Allocation, set[HostProcess]] = {}
        self._last_uses: dict[Allocation, list[tuple[Stream, int]]] = {}
        """The tasks that were queued when importers closed each allocation."""
        self._held: dict[Allocation, Heap] = {}

    def add(self, item: T, call: Call, checks_ids: bool) -> Export[T]:
        number = self._new_number()
        export = Export(number, item, call, set() if checks_ids else None)
        self._by_number[number] = export  # type: ignore[assignment]
        return export

    def withdraw(self, export: Export[T]) -> None:
        self._by_number.pop(export.number, None)

    def find(self, number: int, kind: type[T]) -> Export[T]:
        export = self._by_number.get(number)
        if export is None or not isinstance(export.item, kind):
            message = "no process of this run offers that: it was withdrawn, or its exporter is in another run"
            hint = "programs share devices when one `spmd-ascend run SCRIPT` starts them all"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{message}; {hint}")
        return export  # type: ignore[return-value]

    # How long the pages of imported memory stay

    def note_import(self, allocation: Allocation, process: HostProcess) -> None:
        self._importers.setdefault(allocation, set()).add(process)

    def note_close(self, allocation: Allocation, process: HostProcess, busy: Sequence[Stream]) -> None:
        self._importers[allocation].discard(process)
        self._last_uses.setdefault(allocation, []).extend((stream, stream.submitted) for stream in busy)
        self._release_unused()

    def is_imported(self, allocation: Allocation) -> bool:
        """Whether another process has it open, or has closed it with work still queued."""
        last_uses = self._last_uses.get(allocation, ())
        is_in_use = not all(stream.has_passed(number) for stream, number in last_uses)
        return is_in_use or bool(self._importers.get(allocation))

    def hold_pages(self, heap: Heap, allocation: Allocation) -> bool:
        """For an allocation that is being freed. Returns True if its pages are to stay, and releases them later."""
        self._release_unused()
        if self.is_imported(allocation):
            self._held[allocation] = heap
        return allocation in self._held

    def _release_unused(self) -> None:
        for allocation in [allocation for allocation in self._held if not self.is_imported(allocation)]:
            self._held.pop(allocation).release(allocation)

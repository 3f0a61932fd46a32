"""The calls by which processes share memory, events and notifies. `virtual_memory` shares physical memory."""

from __future__ import annotations

from collections.abc import Sequence

from host_runtime.aclrt.event_tasks import IPC, Event
from host_runtime.aclrt.events import Events
from host_runtime.aclrt.exports import Export, Exports, number_in
from host_runtime.aclrt.notifies import Notifies, Notify
from host_runtime.aclrt.operands import find_operand
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.gm.memory import Operand

_KEY_BYTES = 65
_MEMORY_FLAG, _NOTIFY_FLAG = 0x1, 0x2
"""Each kind's one flag: an export's lets any process import it, and an import's enables peer access."""


def _has_flag(flags: int, flag: int) -> bool:
    if flags & ~flag:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"flags is {flags:#x}, and must be 0 or {flag:#x}")
    return bool(flags)


def _check_key_room(length: int) -> None:
    if length < _KEY_BYTES:
        raise refusal(Code.ACL_ERROR_INVALID_PARAM, f"len is {length}, and a key needs {_KEY_BYTES} bytes")


class Sharing:
    """An importer gets the address that the exporter has."""

    def __init__(self, state: RuntimeState, exports: Exports, events: Events, notifies: Notifies) -> None:
        self._state, self._exports, self._events, self._notifies = state, exports, events, notifies
        self._open_memory: dict[int, Export[Operand]] = {}
        """What this process has exported or imported, and has not closed."""
        self._exported_notifies: dict[Notify, Export[Notify]] = {}
        self._exported_events: dict[Event, Export[Event]] = {}

    def close(self) -> None:
        """For a process that has ended."""
        for export in list(self._open_memory.values()):
            self._close_memory(export)

    # Memory

    def aclrtIpcMemGetExportKey(self, address: int, size: int, length: int, flags: int) -> str:
        self._state.current()
        _check_key_room(length)
        memory = find_operand(self._state, "pointer", address, size)
        is_own = memory is not None and memory.allocation.owner is self._state.process
        if memory is None or not is_own or memory.heap.device is None or memory.allocation.is_reservation or size < 1:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "it takes some bytes from this process's aclrtMalloc")
        export = self._exports.add(memory, self._state.thread.call, checks_ids=not _has_flag(flags, _MEMORY_FLAG))
        self._open_memory[export.number] = export
        for tool in self._state.scheduler.tools:
            tool.exported(memory.allocation)
        return export.key

    def aclrtIpcMemSetImportPid(self, key: bytes, ids: Sequence[int]) -> None:
        self._exports.find(number_in(key), Operand).allow(self._state.process, ids)

    def aclrtIpcMemImportByKey(self, key: bytes, flags: int) -> int:
        device, export = self._state.current().device, self._exports.find(number_in(key), Operand)
        _, address, gm, allocation = export.item
        enables_peer = _has_flag(flags, _MEMORY_FLAG)
        if gm.holding(address) is not allocation:
            message = "the exporter has freed the memory, or has ended"
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message, export.call.detail("it was exported at"))
        export.admit(self._state.process)
        self._open_memory[export.number] = export
        self._exports.note_import(allocation, self._state.process)
        self._state.imports.add(allocation)
        if enables_peer:
            self._state.let_reach(device, gm)
        for tool in self._state.scheduler.tools:
            tool.imported(allocation, self._state.thread.call)
        return address

    def aclrtIpcMemClose(self, key: bytes) -> None:
        self._state.check_caller()
        export = self._open_memory.get(number_in(key))
        if export is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "this process has no memory open under that key")
        if export.owner is self._state.process and export.importers:
            self._state.warn("another process still has the memory open, and the manual has importers close first")
        self._close_memory(export)

    def _close_memory(self, export: Export[Operand]) -> None:
        state, allocation = self._state, export.item.allocation
        del self._open_memory[export.number]
        if export.owner is state.process:
            self._exports.withdraw(export)
            return
        export.importers.discard(state.process)
        if not any(other.item.allocation is allocation for other in self._open_memory.values()):
            state.imports.discard(allocation)
            self._exports.note_close(allocation, state.process, state.own_busy_streams())
            for tool in state.scheduler.tools:
                tool.import_closed(allocation, state.thread.call)

    # Events

    def aclrtIpcGetEventHandle(self, handle: int) -> int:
        event = self._events.event(handle)
        if not event.flags & IPC:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "the event was created without ACL_EVENT_IPC")
        if event not in self._exported_events:
            self._exported_events[event] = self._exports.add(event, self._state.thread.call, checks_ids=False)
        return self._exported_events[event].number

    def aclrtIpcOpenEventHandle(self, number: int) -> int:
        self._state.current()
        export = self._exports.find(number, Event)
        export.admit(self._state.process)
        return self._events.add(export.item)

    # Notifies

    def aclrtNotifyGetExportKey(self, handle: int, length: int, flags: int) -> str:
        notify, is_for_any = self._notifies.notify(handle), _has_flag(flags, _NOTIFY_FLAG)
        _check_key_room(length)
        if notify not in self._exported_notifies:
            self._exported_notifies[notify] = self._exports.add(notify, self._state.thread.call, not is_for_any)
        return self._exported_notifies[notify].key

    def aclrtNotifySetImportPid(self, handle: int, ids: Sequence[int]) -> None:
        export = self._exported_notifies.get(self._notifies.notify(handle))
        if export is None:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "call aclrtNotifyGetExportKey for the notify first")
        export.allow(self._state.process, ids)

    def aclrtNotifyImportByKey(self, key: bytes, flags: int) -> int:
        """A notify works across devices here with no peer access."""
        self._state.current()
        _has_flag(flags, _NOTIFY_FLAG)
        export = self._exports.find(number_in(key), Notify)
        export.admit(self._state.process)
        return self._notifies.add(export.item)

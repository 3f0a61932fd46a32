"""The waits that may be queued before what they wait for: on notifies, and on words of GM."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from host_runtime.aclrt.operands import MemoryTask, find_in_gm
from host_runtime.aclrt.state import RuntimeState, look_up
from host_runtime.errors import AclError, Code, refusal
from host_runtime.findings import Detail
from host_runtime.gm.memory import Memory, Operand
from host_runtime.streams.tasks import Context, Step, Stream, Task, TaskRunner, Touch
from workers.abi import Access

_WORD = (1 << 64) - 1
_MAX_NOTIFIES = {3510: 65535, 2201: 8192, 3002: 2048}
_NOTIFY_DEVICE_USE_ONLY = 1

# By flag: its name, and whether the word satisfies a wait for the value.
_COMPARISONS: dict[int, tuple[str, Callable[[int, int], bool]]] = {
    0: ("GEQ", lambda word, value: (word - value) & _WORD < 1 << 63),
    1: ("EQ", lambda word, value: word == value),
    2: ("AND", lambda word, value: word & value != 0),
    3: ("NOR", lambda word, value: word | value != _WORD),
}


@dataclass(eq=False)
class Notify:
    """One bit. A second record is lost only if no wait is queued to take the first, as with the flags of pipes."""

    records: deque[Task] = field(default_factory=deque)
    queued_waits: int = 0
    lost: Task | None = None
    queued_records: dict[Task, None] = field(default_factory=dict)
    blocked: dict[Task, None] = field(default_factory=dict)


class _RecordNotify(Task):
    awaited_with = "aclrtWaitAndResetNotify"

    def __init__(self, notify: Notify) -> None:
        self._notify = notify

    def bind(self) -> None:
        self._notify.queued_records[self] = None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        notify = self._notify
        if len(notify.records) > notify.queued_waits:
            notify.lost = self
        else:
            notify.records.append(self)
        for wait in notify.blocked:
            scheduler.wake(wait.stream)
        notify.blocked.clear()
        return Step.DONE

    def leave(self, finished: bool) -> None:
        del self._notify.queued_records[self]


class _WaitNotify(Task):
    def __init__(self, notify: Notify, timeout_ns: int | None) -> None:
        self._notify, self.timeout_ns = notify, timeout_ns
        self._taken: list[Task] = []

    def bind(self) -> None:
        self._notify.queued_waits += 1

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        if self._notify.records:
            self._taken = [self._notify.records.popleft()]
            return Step.DONE
        self._notify.blocked[self] = None
        return Step.BLOCKED

    def leave(self, finished: bool) -> None:
        self._notify.queued_waits -= 1
        self._notify.blocked.pop(self, None)

    def waited_for(self) -> Iterable[Task]:
        return self._taken

    def needs(self) -> Iterable[Stream]:
        return (record.stream for record in self._notify.queued_records)

    def explain(self) -> list[Detail]:
        if record := next(iter(self._notify.queued_records), None):
            return [*super().explain(), record.call.detail(f"a record of the notify is queued on {record.stream}")]
        details = [*super().explain(), Detail("no record of the notify is queued")]
        if lost := self._notify.lost:
            details.append(lost.call.detail("a notify is one bit, and this record was lost as it found that set"))
        return details


class _WriteValue(MemoryTask):
    def __init__(self, word: Operand, value: int, queued: dict[int, dict[Task, None]]) -> None:
        super().__init__(Touch(word, Access.ATOMIC, 8))  # it is a signal, as an atomic's store is
        self._address, self._value, self._queued = word.address, value, queued

    def bind(self) -> None:
        self._queued.setdefault(self._address, {})[self] = None

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(scheduler.memory)
        scheduler.memory.write_word(self._address, self._value)
        scheduler.gm_written()
        return Step.DONE

    def leave(self, finished: bool) -> None:
        del self._queued[self._address][self]
        if not self._queued[self._address]:
            del self._queued[self._address]


class _WaitValue(MemoryTask):
    def __init__(
        self, word: Operand, value: int, flag: int, memory: Memory, queued: dict[int, dict[Task, None]]
    ) -> None:
        super().__init__(Touch(word, Access.VOLATILE_READ, 8))
        self._address = word.address
        self._value, self._flag, self._memory, self._queued = value, flag, memory, queued
        self._satisfied = False

    def _read(self) -> int:
        return self._memory.read(self._address, 8).cast("Q")[0]

    def _may_end(self) -> bool:
        """It remembers a value that satisfied it, which the next write may replace before its stream goes on."""
        if self.lost_touch(self._memory):
            return True
        self._satisfied = self._satisfied or _COMPARISONS[self._flag][1](self._read(), self._value)
        return self._satisfied

    def _should_wake(self) -> bool:
        try:
            return self._may_end()
        except AclError:  # the word is lost, which `advance` reports
            return True

    def advance(self, scheduler: TaskRunner, size: int) -> Step:
        self.check_operands(self._memory)
        if self._may_end():
            return Step.DONE
        scheduler.watch_gm(self, self._should_wake)
        return Step.BLOCKED

    def _writes(self) -> Iterable[Task]:
        return self._queued.get(self._address, {})

    def needs(self) -> Iterable[Stream]:
        return (write.stream for write in self._writes())

    def explain(self) -> list[Detail]:
        test = f"{_COMPARISONS[self._flag][0]} {self._value}"
        details = [
            self.call.detail(f"waiting: {self.stream} in {self.call.name}, for {test} of a word that is {self._read()}")
        ]
        if write := next(iter(self._writes()), None):
            details.append(write.call.detail(f"a write of that word is queued on {write.stream}"))
        return details


class Notifies:
    """The calls on notifies, and aclrtValueWrite and aclrtValueWait."""

    def __init__(self, state: RuntimeState) -> None:
        self._state = state
        self._notifies: dict[int, Notify] = {}
        self._contexts: dict[int, Context] = {}
        """The context that owns each handle."""
        self._queued_writes: dict[int, dict[Task, None]] = {}
        state.context_ended.append(self._destroy_notifies_of)

    def aclrtCreateNotify(self, flags: int) -> int:
        self._state.current()
        if flags == _NOTIFY_DEVICE_USE_ONLY:
            raise refusal(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "ACL_NOTIFY_DEVICE_USE_ONLY is not emulated")
        if flags:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{flags:#x} is not an ACL_NOTIFY_ flag")
        return self.add(Notify())

    def add(self, notify: Notify) -> int:
        """Gives it a handle in the current context."""
        context, limit = self._state.current(), _MAX_NOTIFIES[self._state.device.arch]
        if context.chip.in_use["notifies"] >= limit:
            raise refusal(Code.ACL_ERROR_RT_NO_NOTIFY_RESOURCE, f"a device has at most {limit} notifies")
        context.chip.in_use["notifies"] += 1
        handle = self._state.new_handle()
        self._notifies[handle], self._contexts[handle] = notify, context
        return handle

    def notify(self, handle: int) -> Notify:
        self._state.check_caller()
        return look_up(self._notifies, handle, "notify")

    def aclrtDestroyNotify(self, handle: int) -> None:
        self.notify(handle)
        del self._notifies[handle]
        self._contexts.pop(handle).chip.in_use["notifies"] -= 1

    def _destroy_notifies_of(self, context: Context) -> None:
        for handle in [handle for handle, owner in self._contexts.items() if owner is context]:
            self.aclrtDestroyNotify(handle)

    def aclrtRecordNotify(self, handle: int, stream_handle: int) -> None:
        stream, notify = self._state.stream(stream_handle), self.notify(handle)
        self._state.submit(stream, functools.partial(_RecordNotify, notify))

    def aclrtWaitAndResetNotify(self, handle: int, stream_handle: int, seconds: int) -> None:
        stream, notify = self._state.stream(stream_handle), self.notify(handle)
        if seconds < 0:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"the timeout is {seconds} s, and must be at least 0")
        self._state.submit(stream, functools.partial(_WaitNotify, notify, seconds * 1_000_000_000 or None))

    def aclrtValueWrite(self, address: int, value: int, flag: int, stream_handle: int) -> None:
        stream, word = self._word(address, stream_handle)
        if flag:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"flag is {flag}, and must be 0")
        self._state.submit(stream, functools.partial(_WriteValue, word, value & _WORD, self._queued_writes))

    def aclrtValueWait(self, address: int, value: int, flag: int, stream_handle: int) -> None:
        stream, word = self._word(address, stream_handle)
        if flag not in _COMPARISONS:
            raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, f"{flag} is not an ACL_STREAM_WAIT_VALUE_ flag")
        wait = functools.partial(_WaitValue, word, value & _WORD, flag, self._state.memory, self._queued_writes)
        self._state.submit(stream, wait)

    def _word(self, address: int, stream_handle: int) -> tuple[Stream, Operand]:
        stream = self._state.stream(stream_handle)
        word = find_in_gm(self._state, stream, "word", address, 8)
        if address % 8:
            message = f"the word is {address % 8} bytes past a multiple of 8"
            raise refusal(Code.ACL_ERROR_RT_ADDR_UNALIGNED, message, kind="misaligned")
        return stream, word

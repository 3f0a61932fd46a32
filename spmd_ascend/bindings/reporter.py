"""Tells the command that runs the script what happens in one Runtime."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from dataclasses import replace

from host_runtime.errors import AclError, CallError
from host_runtime.findings import Finding
from host_runtime.gm.memory import CallSite
from host_runtime.host import Devices
from host_runtime.launches.launch import Launch
from host_runtime.profiling.timeline import Timeline
from host_runtime.program import Program
from host_runtime.streams.callers import Call, HostThread
from host_runtime.streams.tasks import Task
from host_runtime.streams.tools import Tool
from spmd_ascend.bindings import tracebacks
from spmd_ascend.bindings.command import Command
from spmd_ascend.script_messages import Closed, News, Opened, Outlook
from spmd_ascend.seed_sweep.downloads import KEPT_BYTES, Download, Downloads
from spmd_ascend.seed_sweep.lineage import History, Lineage


class Reporter(Tool):
    """It gathers `news`, and sends that whenever a task is queued or ends, and when a call returns.

    So it must be the last of the tools. Every method needs the scheduler's lock, until the devices are closed.
    """

    def __init__(self, command: Command, is_seeded: bool) -> None:
        self.command, orders = command, command.orders
        self._number = next(command.runtime_numbers)
        self.news, self._outlook = News(self._number), Outlook(self._number)
        self.timeline = Timeline.for_run(orders.profiles, is_seeded) if orders.traces else None
        self.tools: list[Tool] = []
        if orders.wants_downloads:
            self.tools.append(_ForwardedDownloads(self))
        if orders.wants_lineage:
            self.tools.append(_ForwardedLineage(self))
        self._devices: Devices | None = None
        self._left_out = self._bars_left_out = 0

    def open(self, devices: Devices, stop: Callable[[], None]) -> None:
        self._devices, self._stop = devices, stop
        self.command.stoppers[stop] = None
        self.command.tell(Opened(self._number, threading.current_thread() is threading.main_thread()))

    def close(self) -> None:
        if self._devices:
            self.send()
            self._devices = None
            del self.command.stoppers[self._stop]
            self.command.tell(Closed(self._number))

    def report(self, finding: Finding) -> None:
        tracebacks.note_reported(finding)
        self.news.findings.append(finding)

    def call_failed(self, call: Call, error: AclError) -> None:
        """A script may catch the error, as a C++ program may ignore the code. A task that failed was reported then."""
        first, checker = error.findings[0], self._devices.checker if self._devices else None
        if isinstance(error, CallError):
            finding = call.refused(error, is_launch=first.kind == "launch")
            if checker is None or checker.log.allows(finding):
                tracebacks.note_reported(first)
                self.report(finding)
        elif first.is_emulator_failure:
            self.report(first)

    def uses(self, program: Program) -> None:
        self.news.kernels += [kernel.name for kernel in program.kernels]
        self.news.findings += program.warnings
        self.command.tell_sources()

    def queued(self, task: Task) -> None:
        self.send()

    def finished(self, task: Task, succeeded: bool) -> None:
        self.send(ended=task)

    def send(self, ended: Task | None = None) -> None:
        """A task that has just `ended` is still on its stream."""
        if self._devices is None:
            return
        news, self.news = self.news, News(self._number)
        if not self.command.orders.wants_launches:
            news.launches.clear()
        if timeline := self.timeline:
            news.bars = timeline.take_bars() or ()
            news.left_out, self._left_out = timeline.left_out - self._left_out, timeline.left_out
            news.bars_left_out, self._bars_left_out = (
                timeline.bars_left_out - self._bars_left_out,
                timeline.bars_left_out,
            )
        if news != self.news:
            self.command.tell(news)
        checker = self._devices.checker
        outlook = Outlook(self._number, checker.peek_findings() if checker else [], self._unfinished(ended))
        if outlook != self._outlook:
            self._outlook = outlook
            self.command.tell(outlook)
        if news.findings:
            self.command.wait_until_heard()

    def _unfinished(self, ended: Task | None) -> Finding | None:
        """Under the command's check it is an error, because what the task does is known only once it has run."""
        assert self._devices
        streams = self._devices.scheduler.active
        task = next((task for stream in streams for task in stream.tasks if task is not ended), None)
        if task is None:
            return None
        name = task.kernel.name if isinstance(task, Launch) else task.call.name
        finding = Finding(
            "unfinished", f"a Runtime ended before {name} did", [task.call.detail("queued at")], "warning"
        )
        if self.command.orders.check:
            return replace(finding, message=f"{finding.message}, so that was not checked", level="error")
        return finding


def _looked_up(site: CallSite) -> CallSite:
    """One that can be pickled."""
    return functools.partial(tuple, site())


class _ForwardedDownloads(Downloads):
    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter

    def add(self, owner: str, tasks_before: int, copy: Download) -> None:
        assert copy.data is not None and isinstance(copy.thread, HostThread)
        data = bytes(copy.data) if copy.size <= KEPT_BYTES else None
        plain = copy._replace(site=_looked_up(copy.site), thread=copy.thread.number, data=data)
        self._reporter.news.downloads.append((tasks_before, plain))


class _ForwardedLineage(Lineage):
    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter

    def add(self, site: CallSite, name: str, history: History) -> None:
        history.stores = {stored: functools.partial(str, stored) for stored in history.stored_types()}
        self._reporter.news.histories.append((_looked_up(site), name, history))

"""The command's side of the Runtimes that a script opens: it joins their news into one record."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from host_runtime.errors import SetupError
from host_runtime.findings import Finding, keep_source
from host_runtime.user_process.process import RunRecord
from host_runtime.user_process.python_reception import Visit
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.script_messages import Closed, GaveUp, Message, News, Opened, Orders, Outlook, Sources, Verdict

if TYPE_CHECKING:
    from host_runtime.profiling.drawing import Drawing
    from spmd_ascend.cli.observations import Observations
    from spmd_ascend.seed_sweep.downloads import Downloads
    from spmd_ascend.seed_sweep.lineage import Lineage

STANDARD_INPUT = 0


@dataclass
class _OpenRuntime:
    """`number` counts those of the whole run. Runtimes with the same `caller` are used in the script's own order."""

    number: int
    caller: Hashable
    outlook: Outlook
    drawing: Drawing | None


class ScriptRuntimes:
    """`kernels` has the names of all in the modules that they have used.

    `gave_up` has the errors that have ended a process, and for which a C++ program would not have been run.
    `shown_by_pytest` has the identities of the errors that have failed its tests.
    """

    def __init__(
        self,
        orders: Orders,
        record: RunRecord,
        observations: Observations | None = None,
        downloads: Downloads | None = None,
        lineage: Lineage | None = None,
    ) -> None:
        self.orders = replace(orders, wants_downloads=downloads is not None, wants_lineage=lineage is not None)
        self.gdb_input = STANDARD_INPUT if orders.debugs else None
        self.kernels: dict[str, None] = {}
        self.gave_up: list[CompileError | SetupError] = []
        self._record, self._observations, self._downloads, self._lineage = record, observations, downloads, lineage
        self._open: dict[tuple[Visit, int], _OpenRuntime] = {}
        self.shown_by_pytest: set[Hashable] = set()
        self._held: dict[Visit, dict[Hashable, tuple[_OpenRuntime, Finding]]] = {}
        self._numbers = itertools.count(1)
        self._callers: set[Hashable] = set()
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        return len(self._callers)

    def hear(self, process: Visit, message: Message) -> None:
        with self._lock:
            match message:
                case Opened():
                    self._begin(process, message)
                case News():
                    self._take(process, self._open[process, message.runtime], message)
                case Verdict():
                    self._judge(process, message)
                case Outlook():
                    self._open[process, message.runtime].outlook = message
                case Closed():
                    self._end(process, message.runtime)
                case Sources():
                    for file, text in message.texts.items():
                        keep_source(file, text)
                case GaveUp():
                    self.gave_up.append(message.error)
                case Finding():
                    self._record.report(message)

    def process_ended(self, process: Visit) -> None:
        with self._lock:
            for held in self._held.pop(process, {}).values():
                self._report(*held)
            for runtime in [runtime for owner, runtime in self._open if owner is process]:
                self._end(process, runtime)

    def _begin(self, process: Visit, opened: Opened) -> None:
        """A pool gives its jobs to threads or processes by chance, so only the script's main thread is one caller."""
        number = next(self._numbers)
        caller = process if process.is_script and opened.on_main_thread else number
        self._callers.add(caller)
        drawing = self._observations.begin_drawing(f"Runtime {number}") if self._observations else None
        self._open[process, opened.runtime] = _OpenRuntime(number, caller, Outlook(opened.runtime), drawing)

    def _judge(self, process: Visit, verdict: Verdict) -> None:
        held = self._held.pop(process, {})
        if verdict.has_failed:
            for runtime, finding in held.values():
                self._report(runtime, finding, is_shown=True)
            if verdict.is_of_pytest:
                self.shown_by_pytest.update(held)
        if verdict.is_testing:
            self._held[process] = {}

    def _take(self, process: Visit, runtime: _OpenRuntime, news: News) -> None:
        self._record.launches += news.launches
        self.kernels.update(dict.fromkeys(news.kernels))
        for finding in news.findings:
            if process in self._held and self.orders.gate.fails(finding) and not finding.is_emulator_failure:
                self._held[process].setdefault(finding.identity, (runtime, finding))
            else:
                self._report(runtime, finding, is_shown=finding.level == "warning")  # as a RuntimeWarning
        if self._observations:
            self._observations.add(runtime.number, runtime.drawing, news)
        for tasks_before, copy in news.downloads:
            assert self._downloads
            owner = f"Runtime {runtime.number:012}"  # the downloads are sorted by this
            self._downloads.add(owner, tasks_before, copy._replace(thread=(runtime.caller, copy.thread)))
        for site, name, history in news.histories:
            assert self._lineage
            self._lineage.add(site, name, history)

    def _end(self, process: Visit, number: int) -> None:
        runtime = self._open.pop((process, number))
        for finding in runtime.outlook.findings:
            self._report(runtime, finding)
        if runtime.outlook.unfinished and not process.was_stopped:
            self._report(runtime, runtime.outlook.unfinished)
        if self._observations and runtime.drawing:
            self._observations.end_drawing(runtime.drawing)

    def _report(self, runtime: _OpenRuntime, finding: Finding, is_shown: bool = False) -> None:
        """The numbers of its calls mean something only in the Runtime's own drawing."""
        if self._record.report(replace(finding, calls=()), is_shown) and runtime.drawing:
            runtime.drawing.findings.append(finding)

"""Gathers what all the Runtimes of a test find, for pytest's report options and for `spmd-ascend test`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from host_runtime.findings import Finding
from host_runtime.profiling.drawing import Drawing
from host_runtime.profiling.timeline import Timeline
from spmd_ascend.reports.gate import Gate


@dataclass
class WatchedRuntime:
    """`lock` is its scheduler's."""

    watcher: Watcher
    timeline: Timeline | None
    lock: contextlib.AbstractContextManager[object] = field(default_factory=contextlib.nullcontext)
    findings: list[Finding] = field(default_factory=list)

    def report(self, finding: Finding) -> None:
        if self.timeline:
            self.findings.append(finding)
        self.watcher.findings.append(finding)


@dataclass
class Watcher:
    """It has what has happened since the last `take`."""

    gate: Gate
    draws: bool
    findings: list[Finding] = field(default_factory=list)
    has_checked: bool = False
    _opened: list[WatchedRuntime] = field(default_factory=list)

    def watch(self, is_checked: bool, outlasts_tests: bool) -> WatchedRuntime:
        """No test has a drawing of a runtime that `outlasts_tests`."""
        self.has_checked |= is_checked
        draws = self.draws and not outlasts_tests
        self._opened.append(runtime := WatchedRuntime(self, Timeline.as_it_ran() if draws else None))
        return runtime

    def take(self, name: str) -> tuple[list[Finding], list[Drawing]]:
        """The drawings get that name. They are of the Runtimes that were opened meanwhile, and have findings."""
        findings, opened, self.findings, self._opened = self.findings, self._opened, [], []
        drawings = []
        for runtime in opened:
            if runtime.timeline and runtime.findings:
                with runtime.lock:
                    drawings.append(runtime.timeline.drawing(name, runtime.findings))
        return findings, drawings


watcher: Watcher | None = None
"""The pytest plugin sets this."""


@contextlib.contextmanager
def watched_by(own: Watcher) -> Iterator[None]:
    """For the Runtimes that are opened in this block."""
    global watcher
    earlier, watcher = watcher, own
    try:
        yield
    finally:
        watcher = earlier

"""Who calls the runtime: the processes of a run, their threads, and each call that those make."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from host_runtime.errors import CallError, Code
from host_runtime.findings import Detail, Finding, Location, Place, PythonLocation
from host_runtime.gm.memory import CallSite


@dataclass(eq=False)
class HostProcess:
    """A run's only program has no `name`.

    With `follows_threads`, the process reports how its threads order each other. Otherwise they count as one.
    """

    id: int
    name: str = ""
    follows_threads: bool = False
    threads_seen: int = 0
    submissions: int = 0

    def qualified(self, name: str) -> str:
        return f"{name} of {self.name}" if self.name else name


@dataclass(eq=False)
class HostThread:
    process: HostProcess
    number: int
    is_only_thread: bool = False
    """Whether its process had no other at its last call. The runtime's own threads are left out."""

    def __str__(self) -> str:
        return self.process.qualified(f"thread {self.number}")


@dataclass(eq=False, slots=True)
class Call:
    """A call that the user's program made. Each replay of a graph has a copy of the calls that were captured."""

    name: str
    site: CallSite
    thread: HostThread
    replayed_by: Call | None = None
    number: int = field(default_factory=itertools.count(1).__next__)

    def own_lines(self) -> Sequence[Location]:
        """The line that made it, without its callers in C++. Those in Python stay, as they choose the streams."""
        stack = self.site()
        return [*stack[:1], *(line for line in stack[1:] if isinstance(line, PythonLocation))]

    def detail(self, text: str) -> Detail:
        return Detail(text, self.site())

    def refused(self, error: CallError, is_launch: bool) -> Finding:
        """The error, as a report shows it. The message for a launch already names the kernel."""
        finding, here = error.findings[0], self.detail(f"{Code(error.code).name} ({error.code}) at")
        message = finding.message if is_launch else f"{self.name}: {finding.message}"
        places = frozenset([Place(tuple(here.stack))] if here.stack and not finding.is_emulator_failure else [])
        return replace(finding, message=message, details=[here, *finding.details], calls=[self.number], places=places)

    def replay_details(self) -> list[Detail]:
        return [Detail("in a graph that is replayed at", self.replayed_by.own_lines())] if self.replayed_by else []

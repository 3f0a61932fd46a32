"""What a command orders of the Runtimes of its script, and what they tell it.

A Runtime lives in the script's process, which may end at any moment. So it tells the command each thing as it happens,
as plain data with all source lines looked up.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.errors import SetupError
from host_runtime.findings import Finding
from host_runtime.gm.memory import CallSite
from host_runtime.launches.launch import LaunchSummary
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.machine import Placement
from spmd_ascend.reports.gate import Gate

if TYPE_CHECKING:
    from host_runtime.profiling.drawing import Bar
    from host_runtime.profiling.kernels import KernelProfile
    from spmd_ascend.seed_sweep.downloads import Download
    from spmd_ascend.seed_sweep.lineage import History

COMMAND_VARIABLE = "SPMD_ASCEND"

is_command_line = False
"""Whether this is the command line's own process, whose Runtimes take nothing from that variable."""

STARTED_AS = "--started-as"
"""What an executable from cc that is run by itself passes to the command line, before its path and its own argv."""

BESIDE = "--beside"
"""What a Python process passes for a companion, before a socket's descriptor, its first folder and its own argv."""


class Accepted(NamedTuple):
    """A companion's answer. The process is to load the `library`, and to join the run at the `address`."""

    address: str
    library: Path


class Refused(NamedTuple):
    reason: str


class Restart:
    """A companion's answer for `stress`, which has to start the script itself."""


@dataclass(frozen=True)
class Orders:
    """The defaults leave everything to the script. The last two fields are for `stress`."""

    device: Device | None = None
    placement: Placement = Placement()  # noqa: RUF009 (it is a tuple)
    flags: VendorFlags = field(default_factory=VendorFlags)
    seed: int | None = None
    check: CheckOptions | None = None
    profiles: bool = False
    traces: bool = False
    debugs: bool = False
    gate: Gate = field(default_factory=Gate)
    is_companion: bool = False
    wants_launches: bool = True
    wants_downloads: bool = False
    wants_lineage: bool = False


class Opened(NamedTuple):
    """The first message about a Runtime. `runtime` is its number within its process."""

    runtime: int
    on_main_thread: bool


@dataclass
class News:
    """What has happened in a Runtime since its last news. `bars` replace those with the same numbers.

    `kernels` are the names of all in the modules that it has newly used. Each of `downloads` comes with the number of
    tasks before it.
    """

    runtime: int
    findings: list[Finding] = field(default_factory=list)
    launches: list[LaunchSummary] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    profiles: list[KernelProfile] = field(default_factory=list)
    bars: Sequence[Bar] = ()
    left_out: int = 0
    bars_left_out: int = 0
    downloads: list[tuple[int, Download]] = field(default_factory=list)
    histories: list[tuple[CallSite, str, History]] = field(default_factory=list)


class Outlook(NamedTuple):
    """What is to be reported if the Runtime ends now. It replaces the last outlook.

    The checker's `findings` wait for the next synchronisation, and `unfinished` is about work that is still queued.
    """

    runtime: int
    findings: Sequence[Finding] = ()
    unfinished: Finding | None = None


class Closed(NamedTuple):
    runtime: int


class Sources(NamedTuple):
    """The text that was compiled, by file, for reports to quote."""

    texts: Mapping[str, bytes]


class GaveUp(NamedTuple):
    """The process is ending because nothing has caught this error. Its traceback has shown it."""

    error: CompileError | SetupError


class Verdict(NamedTuple):
    """For a companion, from a process that runs tests. It holds the errors that come while that `is_testing`.

    Those that it has held have either failed a test, whose report has shown them, or were expected by one.
    """

    has_failed: bool
    is_testing: bool
    is_of_pytest: bool


Message = Verdict | Opened | News | Outlook | Closed | Sources | GaveUp | Finding
"""A finding by itself is a warning about the orders."""

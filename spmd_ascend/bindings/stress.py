"""stress(), for Python functions."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
import numbers
import os
import pickle
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from host_runtime.checks.options import CheckOptions
from host_runtime.errors import AclError, CallError, SetupError
from host_runtime.findings import Detail, Finding
from host_runtime.profiling.timeline import Timeline
from host_runtime.streams.tools import Tool
from spmd_ascend.bindings import command, settings
from spmd_ascend.bindings.runtime import Runtime, check_timeout
from spmd_ascend.bindings.settings import Mode
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.machine import Placement, check_seed
from spmd_ascend.reports import notebook
from spmd_ascend.seed_sweep import summary
from spmd_ascend.seed_sweep.downloads import Downloads, digest
from spmd_ascend.seed_sweep.groups import Grouping
from spmd_ascend.seed_sweep.lineage import Lineage
from spmd_ascend.seed_sweep.overview import Overview
from spmd_ascend.seed_sweep.sweep import MAX_PARALLEL, THREAD_NAME, Worker
from spmd_ascend.seed_sweep.tally import LEAST_CHECK_S, Result, Tally

if TYPE_CHECKING:
    from spmd_ascend.seed_sweep.differences import Difference

_MAX_SEEDS = 1_000_000

_WITH_LOCALS = 8
"""How many errors keep the local variables of their tracebacks, for a debugger. Those may be large arrays."""


@dataclass(frozen=True)
class SeedGroup:
    """Seeds that had the same outcome, and what the function returned or raised under them.

    `difference` says where the values that they copied back from GM first differ from those of the first outcome.
    Outcomes that one bug explains have the same `group`, `cause`, `explanation` and `findings`.
    """

    seeds: list[int]
    result: object
    error: Exception | None
    difference: str = ""
    group: int = 1
    cause: str = "none"
    explanation: str = ""
    findings: list[Finding] = field(default_factory=list)


class _Outcomes(list[SeedGroup]):
    """A list that a notebook shows as a report."""

    overview: Overview
    findings: list[Finding]

    def _repr_html_(self) -> str:
        return notebook.html_of(self.findings, sweep=self.overview)


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, numbers.Integral) and not isinstance(seeds, bool):
        seeds = range(1, int(seeds) + 1)
    if not isinstance(seeds, Iterable) or isinstance(seeds, str | bytes):
        raise TypeError(f"seeds is {seeds!r}, and must be a count or a list of seeds")
    listed = list(itertools.islice(seeds, _MAX_SEEDS + 1))
    if not 1 <= len(listed) <= _MAX_SEEDS:
        raise ValueError(f"seeds gives {'too many' if listed else 'none'}, and must give 1 to {_MAX_SEEDS}")
    if None in listed:
        raise ValueError("seeds has None, and each must be a whole number")
    return sorted(check_seed(seed) or 0 for seed in listed)


def stress(
    function: Callable[[Runtime], object],
    seeds: int | Iterable[int] = 32,
    *,
    device: str | os.PathLike[str] | None = None,
    backend: str = "ray",
    workers: int | None = None,
    timeout: float | None = None,
    strict: bool = False,
    address: str | None = None,
    nodes: int | None = None,
) -> list[SeedGroup]:
    """Calls `function` with a Runtime of each seed, from 1 on, groups the seeds by outcome, and names the bugs.

    Two outcomes are the same if the function returns or raises the same, and copies the same bytes back from GM. It
    runs on several threads at once, unless there is one worker. `Runtime(seed=...)` repeats a run.

    If a seed raises or differs from another, up to 8 seeds are checked, and `function` is called once more for each.
    A failure of the emulator itself, such as a lost worker, is no outcome: it is raised. A KeyboardInterrupt is raised
    too, and has the `outcomes` of the seeds that had finished.
    """
    if not callable(function):
        raise TypeError(f"function is {function!r}, and must be callable with a Runtime")
    chosen, mode = _seeds(seeds), replace(Mode.on(device), timeout=timeout, strict=bool(strict))
    check_timeout(timeout)
    placement = Placement(backend, workers, address, nodes)
    deployment = settings.deployment_for(mode, placement, at_most=min(len(chosen), MAX_PARALLEL))
    tally = Tally(_Function(function, mode))
    try:
        with settings.machine_for(mode.device, deployment) as machine:
            tally.run(chosen, machine)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["outcomes"] = []
        if tally.outcomes:
            grouping = Grouping(tally)
            vars(interrupt)["outcomes"] = _outcomes(grouping, len(chosen))
            report = summary.describe(grouping, _replay, len(chosen))
            interrupt.add_note("\n".join(map(str, report)))
        raise
    return _outcomes(Grouping(tally), len(chosen))


def _replay(seed: int) -> str:
    return f"Runtime(seed={seed})"


def _outcomes(grouping: Grouping[SeedGroup, SeedGroup], planned: int) -> list[SeedGroup]:
    numbers, outcomes = grouping.numbers(), _Outcomes()
    outcomes.overview = Overview.of(grouping, _replay, planned)
    errors = [error for group in grouping.groups for error in group.errors]
    outcomes.findings = list({finding.identity: finding for finding in (*grouping.findings, *errors)}.values())
    explanations = ["; ".join(map(_in_one_line, group.diagnosis.explanation)) for group in grouping.groups]
    unblamed = grouping.unblamed()
    for outcome in grouping.tally.outcomes:
        number = numbers[outcome]
        group = grouping.groups[number - 1]
        causes = group.causes
        outcomes.append(
            replace(
                outcome.kept,
                seeds=outcome.seeds.tolist(),
                group=number,
                cause=group.diagnosis.cause.value,
                explanation=explanations[number - 1],
                findings=notebook.Findings([*causes, *unblamed] if causes else []),
            )
        )
    return outcomes


def _in_one_line(detail: Detail) -> str:
    return f"{detail.text}, at {detail.stack[0].file}:{detail.stack[0].line}" if detail.stack else detail.text


def _fingerprint(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return ascii(value).encode()


class _Function:
    """Calls a function under a seed, each time with a Runtime of its own."""

    def __init__(self, function: Callable[[Runtime], object], mode: Mode) -> None:
        self._function, self._mode = function, mode
        self._callers_context = contextvars.copy_context()
        self._running: set[Runtime] = set()
        self._errors_kept = 0

    def stop(self) -> None:
        for runtime in list(self._running):
            runtime._host.scheduler.end_waits()

    def run(self, seed: int, worker: Worker, downloads: Downloads) -> Result[SeedGroup]:
        return self._callers_context.copy().run(self._run, seed, worker, downloads)

    def check(self, seed: int, worker: Worker, lineage: Lineage, seconds: float) -> list[Finding]:
        return self._callers_context.copy().run(self._check, seed, worker, lineage, seconds)

    def keep(self, result: Result[SeedGroup], differences: Sequence[Difference]) -> SeedGroup:
        if error := result.value.error:
            self._errors_kept += 1
            if self._errors_kept > _WITH_LOCALS:
                traceback.clear_frames(error.__traceback__)
        return replace(result.value, difference=_in_one_line(differences[0].detail) if differences else "")

    @contextlib.contextmanager
    def _runtime(self, mode: Mode, worker: Worker, *tools: Tool) -> Iterator[Runtime]:
        with contextlib.ExitStack() as stack:
            with settings.starting_workers():
                memory, pool = stack.enter_context(worker())
            runtime = Runtime._on(mode, memory, pool, tools)
            self._running.add(runtime)
            stack.callback(self._running.remove, runtime)
            yield runtime

    def _run(self, seed: int, worker: Worker, downloads: Downloads) -> Result[SeedGroup]:
        mode, result, error = replace(self._mode.as_ordered(), seed=seed), None, None
        timeline = Timeline.as_it_ran()
        with self._runtime(mode, worker, downloads, timeline) as runtime:
            try:
                with runtime:
                    result = self._function(runtime)
            except SetupError:
                raise
            except Exception as raised:
                error = raised
        if failure := runtime._observer.own_failure:
            raise failure
        errors = error.findings if isinstance(error, AclError) else []
        raised_key = (error.code, *(finding.kind for finding in errors)) if isinstance(error, AclError) else error
        identity = digest([_fingerprint(result), ascii(raised_key).encode()])
        ending = "no error" if error is None else type(error).__name__
        drawings = functools.cache(lambda: [timeline.drawing(_replay(seed), [])])
        return Result(ending, error is not None, errors, identity, SeedGroup([], result, error), drawings=drawings)

    def _check(self, seed: int, worker: Worker, lineage: Lineage, seconds: float) -> list[Finding]:
        """`seconds` limits each launch. The whole call also builds kernels, so its limit is never a short one.

        No finding is raised, so the function goes on as it did unchecked, and no warning comes twice.
        """
        check = command.orders().check or CheckOptions()
        mode, refusals = replace(self._mode, seed=seed, timeout=seconds, check=check, warns=False, strict=False), []
        with (
            self._runtime(mode, worker, lineage) as runtime,
            _limited(runtime, max(seconds, LEAST_CHECK_S)),
            contextlib.suppress(AclError),  # the observer has heard of any task that failed
            runtime,
        ):
            # No error leaves this block, so the work that is still queued is run and checked too.
            try:
                self._function(runtime)
            except CallError as error:
                refusals = error.findings
            except (SetupError, CompileError):
                raise
            except Exception:
                pass
        return [*runtime._observer.findings, *refusals]


@contextlib.contextmanager
def _limited(runtime: Runtime, seconds: float) -> Iterator[None]:
    """After that time, the runtime's kernels are stopped and all its calls fail. Python's own code goes on."""

    def expire() -> None:
        runtime._observer.findings.append(Finding("timeout", f"the function was still running after {seconds:g} s"))
        with contextlib.suppress(AclError, SetupError), runtime._call("stress") as host:
            while host.launcher.unfinished_launches() and not host.closed:
                runtime._stop_launches()
            host.contexts.report_checks()
        runtime._host.scheduler.end_waits()

    timer = threading.Timer(seconds, expire)
    timer.name, timer.daemon = THREAD_NAME, True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()

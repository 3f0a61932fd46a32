"""Counts the outcomes of the seeds as they come, keeps a few whole runs, and chooses the seeds to check.

Each outcome keeps only digests, from which its symptom follows: how it ends, and which downloads differ from those of
another outcome. A run is kept whole if its symptom is new. A seed is checked at once if its symptom has a trait that no
checked seed had, so a sweep that is cut short has named its bugs too.
"""

from __future__ import annotations

import functools
import time
from array import array
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

from host_runtime import limits
from host_runtime.checks.options import KINDS
from host_runtime.errors import AclError
from host_runtime.findings import Finding, Location, count
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.machine import Machine
from spmd_ascend.seed_sweep.downloads import Buffer, Downloads, digest
from spmd_ascend.seed_sweep.lineage import History, Lineage
from spmd_ascend.seed_sweep.sweep import Sweep, Worker

if TYPE_CHECKING:
    from host_runtime.profiling.drawing import Drawing
    from spmd_ascend.seed_sweep.differences import Difference

MAX_CHECKS = 8
_MAX_EXAMPLES = 10

LEAST_CHECK_S = 60.0
"""A check's time limit starts from this, because it may have to build kernels while it runs."""

_CHECK_SLOWDOWN = 50
_TIMED_OUT_SLOWDOWN = 3
"""A seed that has timed out would probably never end, so its check gets little more time than it had."""

Value = TypeVar("Value")
Kept = TypeVar("Kept")
Kept_co = TypeVar("Kept_co", covariant=True)


@dataclass
class Result(Generic[Value]):
    """How one run ended. Seeds have one outcome if their `identity` and their downloads are the same.

    `ending` is like "exit status 1". `value` is whatever else the subject wants back in `keep`.
    """

    ending: str
    fails: bool
    errors: Sequence[Finding]
    identity: bytes
    value: Value
    stdout: bytes = b""
    stderr: bytes = b""
    drawings: Callable[[], Sequence[Drawing]] = list
    """Gives the order that ran, if that was recorded. It may be slow."""


@dataclass
class SeedRun(Generic[Value]):
    seed: int
    result: Result[Value]
    downloads: Downloads
    seconds: float
    digest: bytes


class Subject(Protocol[Value, Kept_co]):
    """What is stressed: a program, or a Python function."""

    def run(self, seed: int, worker: Worker, downloads: Downloads) -> Result[Value]: ...

    def check(self, seed: int, worker: Worker, lineage: Lineage, seconds: float) -> Sequence[Finding]:
        """Runs the seed under the checker, and returns the errors. After `seconds`, it ends with a timeout."""

    def keep(self, result: Result[Value], differences: Sequence[Difference]) -> Kept_co:
        """What is to stay of an outcome. The differences are from the first seed's."""

    def stop(self) -> None:
        """Ends all runs. It is called until they have ended."""


class Ending(NamedTuple):
    """`errors` has the kind and the first line of each."""

    text: str
    fails: bool
    errors: frozenset[tuple[str, Location | None]]


def place_of(error: Finding) -> tuple[str, Location | None]:
    """Where a timeout strikes is a matter of chance."""
    return error.kind, None if error.kind == "timeout" else next(iter(error.locations), None)


@dataclass(eq=False, slots=True)
class Outcome(Generic[Kept]):
    """`digests` has one for each of the tally's buffers, or 0 if it has no copy of that.

    `far` has the buffers that differ from the first seed's by more than rounding could.
    """

    seeds: array[int]
    ending: Ending
    kept: Kept
    digests: array[int]
    far: frozenset[Buffer]


class Symptom(NamedTuple):
    """How an outcome differs from another. `buffers` are copied back in both, and differ."""

    ending: Ending
    buffers: frozenset[Buffer]
    far: frozenset[Buffer]

    def traits(self) -> set[Hashable]:
        return {self.ending, *((self.ending.fails, buffer, buffer in self.far) for buffer in self.buffers)}


@dataclass(eq=False)
class Check:
    """What the checked run of a seed found. `shortfall` says why it did not get to its end, if it did not."""

    seed: int
    findings: list[Finding] = field(default_factory=list)
    histories: dict[Buffer, History] = field(default_factory=dict)
    shortfall: str = ""


class Tally(Generic[Value, Kept]):
    """`outcomes` are in the order of their first seeds. `examples` has the whole first run of a few of them."""

    def __init__(self, subject: Subject[Value, Kept]) -> None:
        self._subject = subject
        self._outcomes: dict[bytes, Outcome[Kept]] = {}
        self.examples: dict[Outcome[Kept], SeedRun[Value]] = {}
        self.checks: dict[Outcome[Kept], Check] = {}
        self.errors: dict[Ending, Sequence[Finding]] = {}
        """Those of the first run with each ending."""
        self.unfinished: list[int] = []
        """The seeds that were running when the sweep was cut short."""
        self._buffers: dict[Buffer, int] = {}
        self._symptoms: set[Symptom] = set()
        self._checked_traits: set[Hashable] = set()
        self._reference: Outcome[Kept] | None = None
        """The first outcome that passes, or until then the first of all."""
        self._shared = functools.cache(lambda value: value)
        """Gives the first object that was equal, so that outcomes have no copies of their own."""
        self._is_stopping = False

    @property
    def outcomes(self) -> list[Outcome[Kept]]:
        return list(self._outcomes.values())

    def run(self, seeds: Sequence[int], machine: Machine) -> None:
        """If this raises, the tally has the seeds that had finished."""
        sweep = Sweep(machine, self._run_seed, self._take, self._stop)
        try:
            sweep.over(seeds)
        finally:
            self.unfinished = list(sweep.running.values())
        # The others were compared with it, but it may have turned out to be the odd one.
        odd = self._reference
        if odd and odd is not self.commonest() and odd not in self.checks and len(self.checks) < MAX_CHECKS:
            self.checks[odd] = self._check(self.examples[odd], functools.partial(machine.one_worker, 0))

    def commonest(self) -> Outcome[Kept]:
        """Of the examples that pass, or else of all."""
        return min(self.examples, key=lambda outcome: (outcome.ending.fails, -len(outcome.seeds)))

    def _stop(self) -> None:
        self._is_stopping = True
        self._subject.stop()

    def _run_seed(self, seed: int, worker: Worker) -> SeedRun[Value]:
        downloads, began = Downloads(), time.monotonic()
        result = self._subject.run(seed, worker, downloads)
        seconds = time.monotonic() - began
        return SeedRun(seed, result, downloads, seconds, digest([result.identity, downloads.digest_of()]))

    def _take(self, run: SeedRun[Value], worker: Worker | None) -> str:
        if known := self._outcomes.get(run.digest):
            known.seeds.append(run.seed)
        else:
            self._add_outcome(run, worker)
        if not any(run is example for example in self.examples.values()):
            run.downloads.forget()
        return count(len(self._outcomes), "outcome")

    def _add_outcome(self, run: SeedRun[Value], worker: Worker | None) -> None:
        result = run.result
        ending = self._shared(Ending(result.ending, result.fails, frozenset(map(place_of, result.errors))))
        self.errors.setdefault(ending, result.errors)
        is_reference = self._reference is None or (self._reference.ending.fails and not result.fails)
        is_suspect = result.fails or not is_reference
        # The first check comes before any comparison, because it may tell the types of the buffers.
        check = self._check(run, worker) if worker and is_suspect and not self.checks else None
        outcome = self._outcomes[run.digest] = self._compare_with_first(run, ending, [check] if check else [])
        if is_reference or self._reference is None:
            self._reference = outcome
        symptom = self.symptom(outcome, self._reference)
        if len(self.examples) < _MAX_EXAMPLES and symptom not in self._symptoms:
            self._symptoms.add(symptom)
            self.examples[outcome] = run
        elif is_reference:
            self.examples[outcome] = run
        is_new = is_suspect and not symptom.traits() <= self._checked_traits
        if worker and is_new and len(self.checks) < MAX_CHECKS:
            self.checks[outcome] = check or self._check(run, worker)
            self._checked_traits |= symptom.traits()

    def _compare_with_first(self, run: SeedRun[Value], ending: Ending, newest: Sequence[Check]) -> Outcome[Kept]:
        """The first outcome's buffers are looked up only when there is a second, so one outcome costs nothing."""
        digests, differences = array("Q"), []
        if self.examples:
            first_outcome, first_run = next(iter(self.examples.items()))
            if len(self._outcomes) == 1:
                first_outcome.digests = self._digests_of(first_run.downloads)
            digests, differences = self._digests_of(run.downloads), self.differences(run, first_run, newest)
        far = self._shared(frozenset(difference.buffer for difference in differences if not difference.is_close))
        return Outcome(array("Q", [run.seed]), ending, self._subject.keep(run.result, differences), digests, far)

    def _digests_of(self, downloads: Downloads) -> array[int]:
        by_buffer = downloads.by_buffer()
        for buffer in by_buffer:
            self._buffers.setdefault(buffer, len(self._buffers))
        digests = array("Q", [0] * len(self._buffers))
        for buffer, copies in by_buffer.items():
            digests[self._buffers[buffer]] = int.from_bytes(downloads.digest_of(copies)[:8]) | 1
        return digests

    def differences(self, run: SeedRun[Value], other: SeedRun[Value], newest: Sequence[Check] = ()) -> list[Difference]:
        from spmd_ascend.seed_sweep import differences  # it needs NumPy, which is slow to import

        def stored_types(buffer: Buffer) -> set[str]:
            histories = (check.histories.get(buffer) for check in (*self.checks.values(), *newest))
            return {name for history in histories if history for name in history.stored_types()}

        return differences.between(run.downloads, other.downloads, stored_types)

    def symptom(self, outcome: Outcome[Kept], reference: Outcome[Kept]) -> Symptom:
        both = zip(self._buffers, outcome.digests, reference.digests, strict=False)
        buffers = frozenset(buffer for buffer, own, other in both if own and other and own != other)
        return Symptom(outcome.ending, buffers, buffers & (outcome.far | reference.far))

    def _check(self, run: SeedRun[Value], worker: Worker) -> Check:
        """Whatever happens to a check, the seeds' outcomes stand."""
        has_timed_out = any(error.kind == "timeout" for error in run.result.errors)
        seconds = _TIMED_OUT_SLOWDOWN * run.seconds if has_timed_out else LEAST_CHECK_S + _CHECK_SLOWDOWN * run.seconds
        check = Check(run.seed)
        try:
            lineage = Lineage()
            errors = self._subject.check(run.seed, worker, lineage, seconds)
            check.findings, check.histories = [error for error in errors if error.kind in KINDS], lineage.by_buffer()
            check.shortfall = _shortfall(errors, run.result.errors)
        except (AclError, CompileError) as error:
            check.shortfall = f"could not be run: {error.findings[0].message}"
        except Exception as error:
            check.shortfall = f"could not be run: {limits.explain(error)}"
        if self._is_stopping:
            check.shortfall = "was interrupted"
        return check


def _shortfall(errors: Sequence[Finding], errors_of_seed: Sequence[Finding]) -> str:
    if any(error.kind == "timeout" for error in errors):
        return "was stopped at its time limit"
    expected = {*KINDS, *(error.kind for error in errors_of_seed)}
    others = [error for error in errors if error.is_emulator_failure or error.kind not in expected]
    return f"ended in an error of its own: {others[0].message}" if others else ""

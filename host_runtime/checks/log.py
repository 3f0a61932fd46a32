"""Turns the checks' candidates into findings: one for each bug, and only those that the user wants.

Method. A candidate is dropped if `--kinds`, `--kernel` or an `ignore` comment leaves it out. Two that remain are one
bug if they have the same kind and the same lines, or are about the same memory and share a line. Overruns and uses
after a free need only be about the same memory. The one of lowest rank is shown, with the others' lines as "also at".
A warning never hides an error, nor a low finding a high one. A bug is low only if all its candidates are.

Source. These rules are our own.

What it can miss. A second bug is not shown if a finding of its kind has already cited all its lines. Nor is an
undefined value in memory that a race or an overrun is about, or a cache-line finding at the lines of a race. Those
appear once the first bug is mended, or at once where there is a baseline.
"""

from __future__ import annotations

import copy
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from host_runtime.checks.options import KINDS, CheckOptions, matches
from host_runtime.findings import Culprits, Detail, Finding, Location, Place, source_line
from host_runtime.gm.memory import Allocation

_IGNORE = re.compile(rb"(?://|/\*|#).*?spmd-ascend: *ignore\b(?: *\[([^]]*)\])?")
_CAUSES = (
    "gm-race",
    "ub-race",
    "pipe-race",
    "stream-race",
    "cache-line",
    "out-of-bounds",
    "use-after-free",
    "truncated-copy",
)
_MAX_ALSO = 6
_MAX_CORRUPTED = 1024
"""How many of the latest allocations with a bug are remembered, since a loop may make any number."""
_HARMLESS = Detail("severity: low, as both sides have stored the same bytes")


@dataclass(frozen=True)
class Candidate:
    """A finding that may yet be left out, or merged with others.

    `stacks` are where the mistake is made, and `subjects` the memory that it is about, the chief one first. Of several
    candidates that are one bug, the one of lowest `rank` is shown. Ranks do not depend on timing.
    """

    finding: Finding
    stacks: Sequence[Sequence[Location]]
    subjects: Sequence[Hashable] = (None,)
    kernels: Sequence[str] = ()
    rank: tuple[int, ...] = ()
    accesses: Hashable = None
    """The kinds of the accesses. One line may make several kinds, and each pair of them may give another hint."""
    remedy: str = ""
    """Set it where a bug of the same kind, at the same lines, could need another mend."""
    callers: Sequence[Sequence[Location]] = ()
    """The host's calls that are as guilty as the `stacks`, as a launch is that lacks a wait."""
    is_harmless: Callable[[], bool] = lambda: False
    """Whether it is a race of two stores of the same bytes. That may be slow to tell, so it is asked late."""

    @property
    def sort(self) -> tuple[str, str, str]:
        """Only candidates of one sort can be one bug."""
        return self.finding.kind, self.finding.level, self.remedy

    @property
    def lines(self) -> frozenset[Location]:
        return frozenset(stack[0] for stack in self.stacks if stack)

    @property
    def places(self) -> frozenset[Place]:
        kernels = tuple(sorted({kernel.partition("<")[0] for kernel in self.kernels}))
        return frozenset(Place(tuple(stack), kernels) for stack in (*self.stacks, *self.callers) if stack)


class _Shown(NamedTuple):
    lines: frozenset[Location]
    places: frozenset[Place]
    is_harmless: bool


def is_silenced(kind: str, locations: Iterable[Location]) -> bool:
    """Whether one of those lines has an `ignore` comment for that kind."""
    comments = filter(None, (_IGNORE.search(source_line(location)) for location in locations))
    return any(comment[1] is None or kind.encode() in re.split(rb"[\s,]+", comment[1]) for comment in comments)


class FindingLog:
    def __init__(self, options: CheckOptions) -> None:
        self._options = options
        self._pending: dict[Hashable, Candidate] = {}
        self._shown: dict[tuple[str, str, str], list[_Shown]] = defaultdict(list)
        self._corrupted: dict[Hashable, None] = {}
        """Memory that a wanted finding is about. Undefined values in it are put down to that bug."""
        self._is_silenced = functools.cache(is_silenced)

    def add(self, candidate: Candidate) -> None:
        """A candidate that the user does not want is forgotten at once, so that it cannot hide another."""
        if not self._is_wanted(candidate):
            return
        stacks = tuple(map(tuple, (*candidate.stacks, *candidate.callers)))
        key = candidate.sort, candidate.subjects[0], stacks, candidate.accesses
        known = self._pending.get(key)
        may_be_harmless = (known is None or known.finding.is_harmless) and not self._is_shown(candidate)
        is_harmless = may_be_harmless and candidate.is_harmless()
        if candidate.finding.kind in _CAUSES and candidate.finding.level == "error" and not is_harmless:
            self._note_corrupted(candidate.subjects)
        best = known if known and known.rank <= candidate.rank else candidate
        if best.finding.is_harmless != is_harmless:
            best = replace(best, finding=replace(best.finding, is_harmless=is_harmless))
        self._pending[key] = best

    def _note_corrupted(self, subjects: Sequence[Hashable]) -> None:
        for subject in subjects:
            self._corrupted.pop(subject, None)
            self._corrupted[subject] = None

    def _is_shown(self, candidate: Candidate) -> bool:
        rivals = [one for one in self._shown[candidate.sort] if candidate.finding.is_harmless or not one.is_harmless]
        if self._options.keeps_all:
            places = candidate.places
            return any(places <= rival.places for rival in rivals)
        lines = candidate.lines
        return any(lines <= rival.lines for rival in rivals)

    def allows(self, finding: Finding) -> bool:
        """Whether to show why a call was refused. What stops a kernel or a stream is always shown, without asking."""
        guilty = finding.details[0].stack if finding.details else ()
        return finding.kind not in KINDS or (self._wants(finding.kind) and not is_silenced(finding.kind, guilty))

    def _wants(self, kind: str) -> bool:
        return not self._options.kinds or kind in self._options.kinds

    def _is_wanted(self, candidate: Candidate) -> bool:
        kind, patterns = candidate.finding.kind, self._options.kernels
        if patterns and not any(matches(name, pattern) for name in candidate.kernels for pattern in patterns):
            return False
        return self._wants(kind) and not self._is_silenced(kind, frozenset().union(*candidate.stacks))

    def _is_consequence(self, candidate: Candidate, races: Sequence[frozenset[Location]]) -> bool:
        if self._options.keeps_all:
            return False
        if candidate.finding.kind == "uninitialized":
            return not self._corrupted.keys().isdisjoint(filter(None, candidate.subjects))
        return candidate.finding.kind == "cache-line" and candidate.lines in races

    def forget_shown(self) -> None:
        """So that another test which hits a bug gets its finding too."""
        self._shown.clear()

    def peek(self, more: Sequence[Candidate]) -> list[Finding]:
        """What `take` would give after those candidates. The log stays as it is."""
        if not self._pending and not more:
            return []
        trial = copy.copy(self)
        trial._pending, trial._corrupted = dict(self._pending), dict(self._corrupted)
        trial._shown = defaultdict(list, {sort: list(shown) for sort, shown in self._shown.items()})
        for candidate in more:
            trial.add(candidate)
        return trial.take()

    def take(self) -> list[Finding]:
        """The findings since the last call."""
        if not self._pending:
            return []
        pending = sorted(self._pending.values(), key=_order_of_report)
        self._pending = {}
        races = [one.lines for one in pending if one.finding.kind.endswith("race") and not one.finding.is_harmless]
        bugs: list[list[Candidate]] = []
        for candidate in pending:
            if self._is_shown(candidate) or self._is_consequence(candidate, races):
                continue
            same = [bug for bug in bugs if any(_is_same_bug(candidate, other) for other in bug)]
            for other in same[1:]:
                same[0] += other
                bugs.remove(other)
            if same:
                same[0].append(candidate)
            else:
                bugs.append([candidate])
        for subject in list(itertools.islice(self._corrupted, max(len(self._corrupted) - _MAX_CORRUPTED, 0))):
            del self._corrupted[subject]
        return [self._merged(bug) for bug in bugs]

    def _merged(self, bug: Sequence[Candidate]) -> Finding:
        finding, lines = bug[0].finding, set(bug[0].lines)
        stacks = [stack for candidate in bug for stack in candidate.stacks]
        others = {stack[0]: stack for stack in stacks if stack and stack[0] not in lines}
        places = frozenset(place for candidate in bug for place in candidate.places)
        is_harmless = all(candidate.finding.is_harmless for candidate in bug)
        self._shown[bug[0].sort].append(_Shown(frozenset(lines | others.keys()), places, is_harmless))
        also = [Detail("also at", others[line][:1]) for line in sorted(others)[:_MAX_ALSO]]
        hints = [detail for candidate in bug for detail in candidate.finding.details if detail.text.startswith("help:")]
        facts = [detail for detail in finding.details if detail not in hints and (detail.text or detail.stack)]
        kernels = frozenset(kernel for candidate in bug for kernel in candidate.kernels)
        culprits = Culprits(frozenset(lines | others.keys()), kernels, _start_of(bug[0].subjects[0]))
        details = [*facts, *also, *([_HARMLESS] if is_harmless else []), *hints[:1]]
        return replace(finding, details=details, culprits=culprits, is_harmless=is_harmless, places=places)


def _start_of(subject: Hashable) -> int | None:
    return subject.start if isinstance(subject, Allocation) else None


def _order_of_report(candidate: Candidate) -> tuple[tuple[int, ...], list[Location], str]:
    return candidate.rank, sorted(candidate.lines), candidate.finding.message


def _is_same_bug(one: Candidate, other: Candidate) -> bool:
    kind = one.finding.kind
    if one.sort != other.sort:
        return False
    if one.subjects[0] is None or one.subjects[0] != other.subjects[0]:
        return one.lines == other.lines and (kind != "leftover-state" or one.stacks == other.stacks)
    return kind in ("out-of-bounds", "use-after-free") or not one.lines.isdisjoint(other.lines)

"""Chooses the cases to run, by name, by size and by number."""

from __future__ import annotations

import fnmatch
import glob
from collections.abc import Iterable, Sequence

from host_runtime.findings import size_text
from spmd_ascend.operators.testing.cases import Case, LeftOut, Verdict


def choose(
    cases: Iterable[Case | LeftOut], patterns: Sequence[str], first: int | None, most_bytes: int
) -> list[Case | LeftOut]:
    """A case that is too large stays in the list, as left out. Raises ValueError for a pattern that matches none."""
    named = [case for case in cases if not patterns or any(_matches(case.name, pattern) for pattern in patterns)]
    for pattern in patterns:
        if not any(_matches(case.name, pattern) for case in named):
            raise ValueError(f"no case has the name {pattern!r}, which --only gives")
    chosen: list[Case | LeftOut] = []
    to_run = 0
    for case in named:
        if to_run == first:
            break
        if isinstance(case, Case) and case.nbytes > most_bytes:
            case = LeftOut(case.name, Verdict.SKIPPED, f"it has {size_text(case.nbytes)}, which is over --max-size")
        to_run += isinstance(case, Case)
        chosen.append(case)
    return chosen


def pattern_for(name: str) -> str:
    """One that matches no other name."""
    return glob.escape(name)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)

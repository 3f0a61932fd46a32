"""The report of a sweep, for a terminal."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from host_runtime.findings import Detail, Finding, count, numbered, printable
from spmd_ascend.seed_sweep.groups import Group, Grouping
from spmd_ascend.seed_sweep.tally import Kept, SeedRun, Value

_MAX_GROUPS = 8
_MAX_BUFFERS = 3
_MAX_ENDINGS = 3
_MAX_LINE = 200


def describe(grouping: Grouping[Value, Kept], replay: Callable[[int], str], planned: int) -> Iterator[str | Finding]:
    """`planned` is the number of seeds that were to be run."""
    groups = grouping.groups
    yield f"spmd-ascend: {headline(grouping, planned)}"
    if unfinished := grouping.tally.unfinished:
        yield f"  {numbered('seed', unfinished)} had started and not finished"
    if len(groups) == 1 and not groups[0].fails:
        return
    shown: list[Finding] = []
    for number, group in enumerate(groups[:_MAX_GROUPS], 1):
        yield f"\ngroup {number}: {heading(group)}"
        replay_line = Detail(f"replay: {replay(group.example_seed)}")
        details = [*evidence(grouping, group), replay_line, *group.diagnosis.explanation]
        details += [Detail(f"as above: {_first_line(known)}") for known in group.diagnosis.findings if known in shown]
        yield "\n".join(Finding("", "", details).lines())
        new = [finding for finding in group.diagnosis.findings if finding not in shown]
        yield from (*new, *group.errors)
        shown += new
    if len(groups) > _MAX_GROUPS:
        yield f"\nand {count(len(groups) - _MAX_GROUPS, 'more group')}, which --json lists"
    of_hidden_groups = [finding for group in groups[_MAX_GROUPS:] for finding in group.diagnosis.findings]
    if (
        others := [one for one in grouping.findings if one in of_hidden_groups and one not in shown]
        + grouping.unblamed()
    ):
        yield "\nthe checks also found:"
        yield from others


def headline(grouping: Grouping[Value, Kept], planned: int) -> str:
    outcomes = grouping.tally.outcomes
    total = sum(len(outcome.seeds) for outcome in outcomes)
    failing = sum(len(outcome.seeds) for outcome in outcomes if outcome.ending.fails)
    seeds = count(total, "seed") if total == planned else f"only {total} of {planned} seeds finished, and"
    verdict = f"{failing} fail" if failing else "none fails"
    return f"{seeds} give {count(len(outcomes), 'outcome')}; {verdict}"


def heading(group: Group[Value, Kept]) -> str:
    endings = list(dict.fromkeys(outcome.ending.text for outcome in group.outcomes))
    if len(endings) > _MAX_ENDINGS:
        endings[_MAX_ENDINGS:] = ["others"]
    text = f"{' or '.join(endings)} under {numbered('seed', group.seeds)}"
    return f"{text}, with {len(group.outcomes)} outcomes" if len(group.outcomes) > 1 else text


def _first_line(finding: Finding) -> str:
    return str(finding).partition("\n")[0]


def evidence(grouping: Grouping[Value, Kept], group: Group[Value, Kept]) -> Iterator[Detail]:
    run, reference = group.example, grouping.reference
    if run is None:
        return
    if run is not reference:
        against = f"seed {run.seed} against {'the failing ' if reference.result.fails else ''}seed {reference.seed}"
        differences = grouping.tally.differences(run, reference)
        # A program that gives up at a wrong value makes none of its later copies, which says nothing more.
        for difference in [one for one in differences if not one.is_missing][:_MAX_BUFFERS] or differences[:1]:
            yield difference.detail._replace(text=f"{against}: {difference.detail.text}")
        yield from _output_difference(run, reference, against)
    if group.fails:
        for name, text in (("output", run.result.stdout), ("standard error", run.result.stderr)):
            if line := _shown(text.splitlines()[-1:]):
                yield Detail(f"{name} ends: {line}")


def _output_difference(run: SeedRun[Value], reference: SeedRun[Value], against: str) -> Iterator[Detail]:
    lines = (one.result.stdout.splitlines(keepends=True) for one in (run, reference))
    for number, (own, other) in enumerate(itertools.zip_longest(*lines, fillvalue=b""), 1):
        if own != other:
            start = max(_first_difference(own, other) - _MAX_LINE // 2, 0)
            yield Detail(f"{against}: the output first differs in line {number}")
            yield Detail(f"    here:  {_shown([own[start:].rstrip()])}")
            yield Detail(f"    there: {_shown([other[start:].rstrip()])}")
            return


def _shown(lines: Sequence[bytes]) -> str:
    return "".join(printable(line)[:_MAX_LINE] for line in lines)


def _first_difference(one: bytes, other: bytes) -> int:
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)

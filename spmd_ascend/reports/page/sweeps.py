"""The outcomes of many seeds, each beside the run that it is compared with."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from host_runtime.findings import Finding, printable
from host_runtime.profiling.drawing import Drawing
from spmd_ascend.reports.page import orders
from spmd_ascend.reports.page.findings import Card, FindingsView
from spmd_ascend.reports.page.limits import Limits
from spmd_ascend.seed_sweep.overview import Example, GroupOverview, Overview


class SeedView(NamedTuple):
    example: Example
    output: str
    order: orders.OrderView | None


class GroupView(NamedTuple):
    """`seeds` has the reference and then the group's example, or only one if they are the same."""

    number: int
    group: GroupOverview
    share: float
    cards: list[Card]
    seeds: list[SeedView]
    orders_differ: bool


class SweepView(NamedTuple):
    headline: str
    groups: list[GroupView]
    left_out: int


def view_of(overview: Overview, cards: FindingsView, limits: Limits) -> SweepView:
    total, reference = sum(group.seed_count for group in overview.groups), overview.reference
    views = []
    for number, group in enumerate(overview.groups[: limits.groups], 1):
        examples = []
        if group.example and group.example.seed != reference.seed:
            examples = [reference, group.example]
        elif group.example and len(overview.groups) == 1:
            examples = [reference]
        drawings, odd_bars = _compared(examples)
        seeds = []
        for index, (example, drawing) in enumerate(zip(examples, drawings, strict=True)):
            order = None
            if drawing and number <= limits.orders // 2 + 1:
                marked = replace(drawing, findings=list(map(_with_no_calls, group.causes)))
                order = orders.view_of(marked, cards, limits.bars, odd_bars[index] if odd_bars else None)
            seeds.append(SeedView(example, "\n".join(map(printable, example.output.splitlines())), order))
        causes = list(filter(None, map(cards.card_of, group.causes)))
        views.append(GroupView(number, group, 100 * group.seed_count / total, causes, seeds, bool(odd_bars)))
    return SweepView(overview.headline, views, len(overview.groups) - len(views))


def _compared(examples: list[Example]) -> tuple[list[Drawing | None], Sequence[int | None] | None]:
    """Of a script's several Runtimes, it takes the first whose orders differ. It also gives where they do."""
    of_runtimes = list(itertools.zip_longest(*(example.drawings for example in examples)))
    for drawings in of_runtimes:
        if len(drawings) == 2 and all(drawings) and (odd_bars := orders.first_difference(drawings)):
            return list(drawings), odd_bars
    return list(of_runtimes[0]) if of_runtimes else [None] * len(examples), None


def _with_no_calls(finding: Finding) -> Finding:
    """Their numbers are those of another run."""
    return replace(finding, calls=())

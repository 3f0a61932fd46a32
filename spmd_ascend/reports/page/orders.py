"""Lays out the order in which work ran: a lane for each host thread and stream, with time going down.

Only the order of the times counts, and not their distances. If there are too many bars, it shows those around each
finding, the first and the last.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from host_runtime.findings import Finding, visible
from host_runtime.profiling.drawing import Bar, Drawing
from spmd_ascend.reports.page.findings import Card, FindingsView

BOX_WIDTH = 168
_LANE_GAP, _MARGIN, _HEADER = 36, 10, 34
_BOX_HEIGHT, _LINE_HEIGHT, _STEP, _GAP_HEIGHT = 34, 16, 8, 56
_NAME_LENGTH = 23
_AROUND, _AT_EACH_END = 8, 25
_MAX_MARKS = 3


class Lane(NamedTuple):
    name: str
    x: int


class Box(NamedTuple):
    """`marks` are the findings about it. One that `differs` is where this order leaves another."""

    name: str
    place: str
    title: str
    is_task: bool
    x: int
    y: int
    height: int
    marks: Sequence[Card]
    differs: bool


class Arrow(NamedTuple):
    path: str
    is_wait: bool


class Gap(NamedTuple):
    y: int
    bars: int


class OrderView(NamedTuple):
    """Of the run's `total` calls and tasks, `unrecorded` came after the timeline was full."""

    name: str
    width: int
    height: int
    lanes: list[Lane]
    boxes: list[Box]
    arrows: list[Arrow]
    gaps: list[Gap]
    total: int
    unrecorded: int
    unmarked: list[Card]


def _in_order(drawing: Drawing) -> list[Bar]:
    return sorted(drawing.bars.values(), key=lambda bar: (bar.start, bar.number))


def first_difference(drawings: Sequence[Drawing]) -> Sequence[int | None] | None:
    """For two drawings, the number of the bar at which each leaves the other, unless it has ended by then.

    A difference in the order of the tasks says more than one in how far the host had run ahead. None if they are alike.
    """
    both = list(map(_in_order, drawings))
    for lists in ([[bar for bar in bars if bar.is_task] for bars in both], both):
        for pair in itertools.zip_longest(*lists):
            if len({bar and (bar.track, bar.name, tuple(bar.stack)) for bar in pair}) > 1:
                return [bar.number if bar else None for bar in pair]
    return None


def view_of(drawing: Drawing, cards: FindingsView, most_bars: int, odd_bar: int | None = None) -> OrderView:
    """`odd_bar` is the number of the one at which it leaves another order."""
    bars = _in_order(drawing)
    differs_at = next((index for index, bar in enumerate(bars) if bar.number == odd_bar), None)
    marks, unmarked = _marks_of(bars, drawing.findings, cards)
    of_interest = [*([] if differs_at is None else [differs_at]), *marks]
    chosen = _choose(len(bars), of_interest, most_bars)
    skipped = {index: index - before - 1 for before, index in itertools.pairwise([-1, *chosen]) if index - before > 1}
    heights = {
        index: _BOX_HEIGHT + _LINE_HEIGHT * (len(marks.get(index, ())) + (index == differs_at)) for index in chosen
    }
    ys = _heights_of_times(bars, heights, skipped)
    xs = _lanes_of(bars[index] for index in chosen)
    boxes: dict[int, Box] = {}
    for index in chosen:
        bar = bars[index]
        name, place = visible(bar.name), "".join(visible(f"{Path(at.file).name}:{at.line}") for at in bar.stack[:1])
        top, bottom = ys[bar.start], ys[bar.end] - _STEP // 2
        if after_gap := [other for other in skipped if bars[other].start == bar.end]:
            bottom -= _GAP_HEIGHT * len(after_gap)
        boxes[bar.number] = Box(
            name=_cut(name),
            place=_cut(place[::-1])[::-1],
            title=f"{name} on {bar.track} {place}",
            is_task=bar.is_task,
            x=xs[bar.track],
            y=top,
            height=max(bottom - top, heights[index]),
            marks=marks.get(index, ()),
            differs=index == differs_at,
        )
    arrows = [
        _arrow(boxes[other], boxes[bars[index].number])
        for index in chosen
        for other in bars[index].after
        if other in boxes
    ]
    return OrderView(
        name=drawing.name,
        width=max(max(xs.values(), default=0) + BOX_WIDTH + _MARGIN, 2 * BOX_WIDTH),
        height=max(ys.values(), default=0) + _MARGIN,
        lanes=[Lane(_cut(f"host {track}" if track.startswith("thread") else track), x) for track, x in xs.items()],
        boxes=list(boxes.values()),
        arrows=arrows,
        gaps=[Gap(ys[bars[index].start] - _GAP_HEIGHT, number) for index, number in skipped.items()],
        total=len(bars) + drawing.bars_left_out,
        unrecorded=drawing.bars_left_out,
        unmarked=unmarked,
    )


def first_marks(views: Sequence[OrderView]) -> dict[str, str]:
    """For the id of each finding that is marked, the id that the template gives its first box."""
    ids: dict[str, str] = {}
    for number, view in enumerate(views, 1):
        for box_number, box in enumerate(view.boxes, 1):
            for card in box.marks:
                ids.setdefault(card.id, f"order{number}-{box_number}")
    return ids


def _marks_of(
    bars: Sequence[Bar], findings: Iterable[Finding], cards: FindingsView
) -> tuple[dict[int, list[Card]], list[Card]]:
    """By the indices of the bars, and then those whose calls were not recorded.

    A finding is marked on the task of each of its calls, or on the call if it has none. One that names no calls goes
    to the first task that was queued at each of its lines, or is of its kernel.
    """
    by_call = {bar.call_number: index for index, bar in sorted(enumerate(bars), key=lambda pair: pair[1].is_task)}
    first_at: dict[object, int] = {}
    for index, bar in reversed(list(enumerate(bars))):
        if bar.is_task:
            first_at.update(dict.fromkeys([*bar.stack[:1], bar.name], index))
    marks: dict[int, list[Card]] = defaultdict(list)
    unmarked = []
    for finding in findings:
        if (card := cards.card_of(finding)) is None:
            continue
        if finding.calls:
            indices = {by_call.get(call) for call in finding.calls}
            if None in indices:
                unmarked.append(card)
        else:
            indices = set(map(first_at.get, finding.locations)) - {None}
            indices = indices or set(map(first_at.get, finding.culprits.kernels))
        for index in (index for index in indices if index is not None):
            if len(marks[index]) < _MAX_MARKS and card not in marks[index]:
                marks[index].append(card)
    return marks, unmarked


def _choose(total: int, of_interest: Sequence[int], most: int) -> list[int]:
    """The indices of the bars to show."""
    if total <= most:
        return list(range(total))
    around = (index + step for step in sorted(range(-_AROUND, _AROUND + 1), key=abs) for index in of_interest)
    from_both_ends = (index for step in range(_AT_EACH_END) for index in (step, total - 1 - step))
    wanted = dict.fromkeys(index for index in (0, total - 1, *around, *from_both_ends) if 0 <= index < total)
    return sorted(itertools.islice(wanted, most))


def _heights_of_times(bars: Sequence[Bar], heights: Mapping[int, int], skipped: Mapping[int, int]) -> dict[int, int]:
    """Each time lies below the one before it, and low enough for each bar that ends then to hold its text."""
    ending: dict[int, list[int]] = defaultdict(list)
    for index in heights:
        ending[bars[index].end].append(index)
    after_gap = {bars[index].start for index in skipped}
    ys: dict[int, int] = {}
    y = _HEADER
    for time in sorted({time for index in heights for time in (bars[index].start, bars[index].end)}):
        y = max([y + _STEP, *(ys[bars[index].start] + heights[index] + _STEP // 2 for index in ending[time])])
        y = ys[time] = y + (_GAP_HEIGHT if time in after_gap else 0)
    return ys


def _lanes_of(bars: Iterable[Bar]) -> dict[str, int]:
    """The left edge of each: the host's threads first, and then by their numbers."""

    def place(lane: tuple[bool, str]) -> tuple[bool, list[int], str]:
        return lane[0], [int(number) for number in re.findall(r"\d+", lane[1])], lane[1]

    lanes = sorted({(bar.is_task, bar.track) for bar in bars}, key=place)
    return {track: _MARGIN + number * (BOX_WIDTH + _LANE_GAP) for number, (_, track) in enumerate(lanes)}


def _arrow(source: Box, target: Box) -> Arrow:
    """From the end of what came first: to the start of a task that it queued, or to the end of a wait for it."""
    is_wait, goes_right = source.is_task, source.x < target.x
    x1, x2 = (source.x + BOX_WIDTH, target.x) if goes_right else (source.x, target.x + BOX_WIDTH)
    y1 = source.y + source.height - _STEP
    y2 = target.y + target.height - _STEP if is_wait else target.y + _STEP
    # It goes down in the gap beside its target, so that it crosses other lanes only at one height.
    turn = x2 + (-1 if goes_right else 1) * (_LANE_GAP // 2 + (4 if is_wait else -4))
    return Arrow(f"M{x1} {y1}H{turn}V{y2}H{x2}", is_wait)


def _cut(text: str) -> str:
    return text if len(text) <= _NAME_LENGTH else f"{text[: _NAME_LENGTH - 1]}…"

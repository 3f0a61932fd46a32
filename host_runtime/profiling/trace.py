"""Writes a timeline in the Trace Event format, which Perfetto opens. It shows a tick as a microsecond.

The host is a process with a track for each thread, and the streams are another. Each core is a process, once for each
stream that uses it, with tracks for its blocks, its pipes and the program's marks. Each of several runtimes has all
those of its own.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Sequence

from host_runtime.findings import Location, short_name
from host_runtime.profiling.drawing import Bar, CoreEvents, Drawing
from host_runtime.profiling.records import Event
from workers.abi import PIPE_NAMES, EventKind, Pipe

Track = tuple[int, int]
Slice = tuple[Track, int, int]

_OPENS = {EventKind.TRACE_START: EventKind.TRACE_STOP, EventKind.PROF_START: EventKind.PROF_STOP}
_CATEGORIES = {EventKind.WORK: "instruction", EventKind.SET: "set", EventKind.WAIT: "wait", EventKind.VF: "vf"}


@functools.cache
def _line(location: Location) -> str:
    return f"{short_name(location.file)}:{location.line}"


def _at(stack: Sequence[Location]) -> dict[str, object]:
    return {"line": _line(stack[0])} if stack else {}


class _Trace:
    def __init__(self) -> None:
        self.events: list[dict[str, object]] = []
        self._processes: dict[str, int] = {}
        self._tracks: dict[tuple[str, str], Track] = {}
        self._arrows = itertools.count(1)

    def track(self, process: str, name: str) -> Track:
        """Tracks are shown in the order in which they are first asked for."""
        if process not in self._processes:
            pid = self._processes[process] = len(self._processes) + 1
            self._describe("process", (pid, 0), process, pid)
        if (process, name) not in self._tracks:
            # Perfetto takes a thread with its process's number for the main one, and ids must not repeat.
            track = self._tracks[process, name] = self._processes[process], 1_000_000 + len(self._tracks)
            self._describe("thread", track, name, len(self._tracks))
        return self._tracks[process, name]

    def _describe(self, kind: str, track: Track, name: str, rank: int) -> None:
        self._add("M", f"{kind}_name", track, args={"name": name})
        self._add("M", f"{kind}_sort_index", track, args={"sort_index": rank})

    def _add(self, phase: str, name: str, track: Track, **fields: object) -> None:
        self.events.append({"ph": phase, "name": name, "pid": track[0], "tid": track[1], **fields})

    def slice(self, where: Slice, category: str, name: str, details: dict[str, object]) -> None:
        track, start, end = where
        self._add("X", name, track, cat=category, ts=start, dur=end - start, args=details)

    def instant(self, track: Track, time: int, name: str, details: dict[str, object], category: str = "mark") -> None:
        self._add("i", name, track, cat=category, ts=time, s="t", args=details)

    def arrow(self, name: str, source: Slice, target: Slice, to_start: bool = False) -> None:
        """Perfetto ties each end of an arrow to the slice around it, so the ends lie half a tick inside the slices."""
        common = {"cat": name, "id": next(self._arrows)}
        self._add("s", name, source[0], ts=min(source[2], target[2] - 1) - 0.5, **common)
        self._add("f", name, target[0], ts=target[1] + 0.5 if to_start else target[2] - 0.5, bp="e", **common)


class _Bars:
    """Adds the calls and the tasks of one runtime. `suffix` tells its processes from those of other runtimes."""

    def __init__(self, trace: _Trace, drawing: Drawing, suffix: str) -> None:
        self._trace, self._drawing, self._suffix = trace, drawing, suffix

    def add(self) -> None:
        bars = [self._drawing.bars[number] for number in sorted(self._drawing.bars)]
        for bar in bars:
            self._add_bar(bar)
        self._mark_findings(bars)
        for bar in bars:
            if bar.on_cores:
                origin, stream = self._drawing.origin + bar.start, bar.track + self._suffix
                _LaunchEvents(self._trace, origin, bar.name, stream, bar.on_cores).add()

    def _slice_of(self, bar: Bar) -> Slice:
        track = self._trace.track(("streams" if bar.is_task else "host") + self._suffix, bar.track)
        return track, self._drawing.origin + bar.start, self._drawing.origin + bar.end

    def _add_bar(self, bar: Bar) -> None:
        details = _at(bar.stack) | ({"bytes": bar.size} if bar.size else {})
        details |= {"blocks": bar.blocks} if bar.blocks else {}
        self._trace.slice(self._slice_of(bar), "task" if bar.is_task else "call", bar.name, details)
        for other in filter(None, map(self._drawing.bars.get, bar.after)):
            if not other.is_task:
                kind = "queue"
            elif bar.is_task:
                kind = "event"
            else:
                kind = "synchronise"
            self._trace.arrow(kind, self._slice_of(other), self._slice_of(bar), to_start=not other.is_task)

    def _mark_findings(self, bars: Sequence[Bar]) -> None:
        """On the task of each call that a finding is about, or on the call itself if it has none that ran."""
        by_call = {bar.call_number: bar for bar in bars}
        for finding in self._drawing.findings:
            for bar in filter(None, map(by_call.get, finding.calls)):
                track, start, _ = self._slice_of(bar)
                name = f"{finding.level}[{finding.kind}]"
                self._trace.instant(track, start, name, {"message": finding.message}, "finding")


class _LaunchEvents:
    """Adds the events of one launch to the tracks of its cores."""

    def __init__(self, trace: _Trace, origin: int, kernel: str, stream: str, on_cores: CoreEvents) -> None:
        self._trace, self._origin, self._kernel, self._stream = trace, origin, kernel, stream
        self._cores, self._events, self._lines, self._functions = on_cores

    def _track(self, block: int, name: str) -> Track:
        return self._trace.track(f"core {block % self._cores} for {self._stream}", name)

    def _slice_of(self, event: Event, track: str = "") -> Slice:
        return (
            self._track(event.block, track or PIPE_NAMES[event.pipe]),
            self._origin + event.start,
            self._origin + event.end,
        )

    def add(self) -> None:
        events = self._events
        tracks = {(event.block, -1 if event.kind == EventKind.BLOCK else event.pipe) for event in events}
        for block, pipe in sorted(tracks):
            self._track(block, PIPE_NAMES[pipe] if pipe >= 0 else "blocks")
        on_pipes = {(event.end, event.block, event.pipe): event for event in events if event.kind in _CATEGORIES}
        for event in events:
            if event.kind == EventKind.BLOCK:
                details: dict[str, object] = {"kernel": self._kernel}
                self._trace.slice(self._slice_of(event, "blocks"), "block", f"block {event.block}", details)
            elif event.kind in _CATEGORIES:
                self._add_to_pipe(event, on_pipes.get((event.after_time, event.after_block, event.after_pipe)))
        self._add_marks([event for event in events if event.kind >= EventKind.TRACE_START])

    def _add_to_pipe(self, event: Event, cause: Event | None) -> None:
        location, _, name = self._lines[event.site]
        details = _at([location])
        if event.kind == EventKind.VF:
            name = self._functions.get(event.value, "VF")
        elif event.kind == EventKind.WORK:
            details["bytes"] = event.value
            if event.pipe == Pipe.S:
                name = "scalar accesses"
        category = _CATEGORIES[EventKind(event.kind)]
        self._trace.slice(self._slice_of(event), category, name or category, details)
        if cause:
            self._trace.arrow("flag", self._slice_of(cause), self._slice_of(event))

    def _add_marks(self, marks: Sequence[Event]) -> None:
        """Ranges may cross, so each id of each pipe has a track. One that has no other end is an instant."""
        opened: dict[tuple[int, ...], list[Event]] = {}

        def add_instant(mark: Event, name: str, track: str) -> None:
            where, time, _ = self._slice_of(mark, track)
            self._trace.instant(where, time, name, _at([self._lines[mark.site].location]))

        for mark in marks:
            key = mark.block, mark.pipe, mark.value
            if mark.kind == EventKind.STAMP:
                add_instant(mark, f"stamp {mark.value}", f"stamps on {PIPE_NAMES[mark.pipe]}")
            elif mark.kind in _OPENS:
                opened.setdefault((_OPENS[EventKind(mark.kind)], *key), []).append(mark)
            elif starts := opened.get((mark.kind, *key)):
                start, name = starts.pop(), _range_name(mark)
                details = _at([self._lines[start.site].location])
                self._trace.slice(self._slice_of(start._replace(end=mark.end), name), "mark", name, details)
            else:
                add_instant(mark, "stop, with no start", _range_name(mark))
        for mark in itertools.chain(*opened.values()):
            add_instant(mark, "start, with no stop", _range_name(mark))


def _range_name(mark: Event) -> str:
    return "asc_prof" if mark.kind >= EventKind.PROF_START else f"trace {mark.value} on {PIPE_NAMES[mark.pipe]}"


def as_json(drawings: Sequence[Drawing]) -> str:
    trace, left_out = _Trace(), sum(drawing.left_out for drawing in drawings)
    shown = [drawing for drawing in drawings if drawing.bars]
    for drawing in shown:
        _Bars(trace, drawing, f" of {drawing.name}" if len(shown) > 1 else "").add()
    about = {"time": "logical: a microsecond stands for a tick, and is no hardware time", "left_out": left_out}
    events = ",\n".join(json.dumps(event, separators=(",", ":")) for event in trace.events)
    return f'{{"otherData":{json.dumps(about)},"traceEvents":[\n{events}\n]}}\n'

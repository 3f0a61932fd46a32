"""Counts the calls from each line of the program, so that a report can say which turn of a loop it is about."""

from __future__ import annotations

import array
import bisect
from collections import defaultdict

from host_runtime.gm.memory import CallSite
from host_runtime.streams.callers import Call


class CallCounts:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[CallSite, array.array[int]]] = defaultdict(dict)

    def add(self, call: Call) -> None:
        by_site = self._numbers[call.name]
        numbers = by_site.get(call.site) or by_site.setdefault(call.site, array.array("q"))
        if not numbers or numbers[-1] < call.number:
            numbers.append(call.number)

    def turn_of(self, call: Call) -> str:
        """Such as "3rd", or nothing if it is the only call from there. An unrolled loop has several sites."""
        stack = call.site()
        same = [numbers for site, numbers in self._numbers[call.name].items() if site() == stack]
        if sum(map(len, same)) < 2:
            return ""
        turn = sum(bisect.bisect_right(numbers, call.number) for numbers in same)
        ending = "th" if turn % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(turn % 10, "th")
        return f"{turn}{ending}"

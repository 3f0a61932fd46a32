"""Where the time of a run on a cluster went, and which allocations its nodes moved. The run ends with that table."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import dataclass, field

from host_runtime.cluster.progress import say
from host_runtime.findings import count, visible
from workers.protocol import Seconds

_MOST_ROWS = 5

_ADVICE_S, _ADVICE_SHARE = 2.0, 0.5
"""Advice needs launches that took this long in all, and a cause with this share of the workers' time."""


@dataclass
class Account:
    """Of one launch or of many. `available_s` is their time, multiplied by the number of workers.

    `on_one_node_s` is the time of launches that could not be spread. The counters have bytes by allocation.
    """

    launches: int = 0
    total_s: float = 0.0
    available_s: float = 0.0
    on_one_node_s: float = 0.0
    seconds: Seconds = field(default_factory=Seconds)
    fetched: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)
    copied_bytes: int = 0

    @property
    def idle_s(self) -> float:
        return max(self.available_s - sum(self.seconds), 0.0)


def _size(size: int) -> str:
    unit, shift = ("GiB", 30) if size >= 1 << 30 else ("MiB", 20) if size >= 1 << 20 else ("KiB", 10)
    return f"{size / (1 << shift):.1f} {unit}" if size else "-"


class Ledger:
    """Runs on several threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sum = Account()
        self._copying_s = 0.0

    def add_launch(self, launch: Account) -> None:
        with self._lock:
            total = self._sum
            total.launches += launch.launches
            total.total_s += launch.total_s
            total.available_s += launch.available_s
            total.on_one_node_s += launch.on_one_node_s
            total.seconds = total.seconds.plus(launch.seconds)
            total.fetched.update(launch.fetched)
            total.written.update(launch.written)
            total.copied_bytes += launch.copied_bytes

    def add_copying(self, seconds: float) -> None:
        with self._lock:
            self._copying_s += seconds

    def print_once(self) -> None:
        if self._sum.launches:
            say("\n".join(self.lines()))
        self._sum = Account()

    def lines(self) -> list[str]:
        launches = "1 launch" if self._sum.launches == 1 else f"{self._sum.launches} launches"
        title = f"{launches} took {self._sum.total_s:.2f} s, and the host's copies {self._copying_s:.2f} s"
        return [title, *self._time_rows(), *self._byte_rows(), *self._advice()]

    def _time_rows(self) -> list[str]:
        seconds = self._sum.seconds
        causes = {"computing": seconds.computing, "fetching": seconds.fetching, "committing": seconds.committing}
        if seconds.atomics:
            causes["waiting for atomics"] = seconds.atomics
        causes["idle"] = self._sum.idle_s
        whole = sum(causes.values()) or 1
        rows = [f"    {cause:<26}{spent:>10.2f}{spent / whole:>12.0%}" for cause, spent in causes.items()]
        return [f"  {'time of all workers':<28}{'seconds':>10}{'share':>12}", *rows]

    def _byte_rows(self) -> list[str]:
        fetched, written = self._sum.fetched, self._sum.written
        names = [name for name, _ in (fetched + written).most_common()]
        groups = {visible(name): [name] for name in names[:_MOST_ROWS]}
        if others := names[_MOST_ROWS:]:
            groups[count(len(others), "other")] = others
        rows = [f"  {'allocation':<28}{'fetched':>10}{'written':>12}"] if groups else []
        for label, group in groups.items():
            sizes = [_size(sum(counter[name] for name in group)) for counter in (fetched, written)]
            rows.append(f"    {label:<25} {sizes[0]:>10}{sizes[1]:>12}")
        return rows

    def _advice(self) -> list[str]:
        total = self._sum
        if total.total_s < _ADVICE_S:
            return []
        much = _ADVICE_SHARE * total.available_s
        if total.on_one_node_s > _ADVICE_SHARE * total.total_s:
            advice = "most of the time went to launches that ran on one node, so more nodes would not help"
        elif total.seconds.committing > much and total.copied_bytes > total.written.total() / 2 > 0:
            advice = "most of the time went to results and their second copies, which --no-copies leaves out"
        elif total.seconds.fetching + total.seconds.committing > much:
            advice = "moving GM took longer than all else, so one machine that can hold the data may well be faster"
        else:
            return []
        return [f"  help: {advice}"]

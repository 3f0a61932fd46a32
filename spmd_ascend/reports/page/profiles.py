"""A kernel's profile for a page: the cost of each source line, and the map of UB."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from host_runtime.findings import Location
from host_runtime.profiling import report
from host_runtime.profiling.kernels import KernelProfile
from spmd_ascend.reports.page.limits import Limits

_MAX_LINES = 150
_MAX_ARRAYS = 12


class Part(NamedTuple):
    """A part of a whole, such as of UB. `share` is a percentage, and `style` its class in the style sheet."""

    label: str
    amount: float
    share: float
    style: str


class KernelView(NamedTuple):
    """`ticks` has the work of the costliest lines, by their files and numbers."""

    profile: KernelProfile
    shape: str
    facts: list[tuple[str, str]]
    ub: list[Part]
    ticks: Mapping[str, Mapping[int, int]]
    total_ticks: int
    most_ticks: int
    lines_left_out: int
    tables: list[report.Table]


def parts_of(amounts: Sequence[tuple[str, float, str]]) -> list[Part]:
    """From each one's label, amount and style."""
    whole = sum(amount for _, amount, _ in amounts) or 1
    return [Part(label, amount, 100 * amount / whole, style) for label, amount, style in amounts]


def views_of(profiles: Sequence[KernelProfile], limits: Limits) -> list[KernelView]:
    """The longest first."""
    return [_view_of(profile) for profile in sorted(profiles, key=lambda profile: -profile.ticks)[: limits.kernels]]


def _view_of(profile: KernelProfile) -> KernelView:
    of_lines = Counter[Location]()
    for line, counts in profile.lines.items():
        of_lines[line.location] += counts.ticks
    costliest = of_lines.most_common(_MAX_LINES)
    by_file: dict[str, dict[int, int]] = {}
    for (file, number), ticks in costliest:
        by_file.setdefault(file, {})[number] = ticks
    return KernelView(
        profile=profile,
        shape=report.shape_of(profile),
        facts=[fact for fact in report.facts(profile) if fact[0] != "UB"],
        ub=_map_of_ub(profile),
        ticks=by_file,
        total_ticks=of_lines.total() or 1,
        most_ticks=max(of_lines.values(), default=0) or 1,
        lines_left_out=len(of_lines) - len(costliest),
        tables=list(report.tables(profile)),
    )


def _map_of_ub(profile: KernelProfile) -> list[Part]:
    ub = profile.ub
    placed = sorted(
        zip(profile.entry.static_arrays, profile.kernel.static_arrays, strict=True), key=lambda pair: pair[0]
    )
    arrays = [(f"the static array {array.name}", array.size, "first") for _, array in placed[:_MAX_ARRAYS]]
    rest = "other static arrays" if len(placed) > _MAX_ARRAYS else "padding after static arrays"
    amounts = [
        *arrays,
        (rest, ub.static - sum(size for _, size, _ in arrays), "first"),
        ("dynamic UB, which holds tensors", ub.dynamic, "second"),
        ("unused", ub.unused, "empty"),
        ("the DCache of SIMT threads", ub.dcache, "third"),
        ("reserved", ub.reserved, "fourth"),
    ]
    return parts_of([part for part in amounts if part[1] > 0])

"""The facts and tables of a kernel's profile, and their text for a terminal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from host_runtime.findings import Location, count, quote, short_name
from host_runtime.profiling.kernels import STACK_BYTES, KernelProfile, Line, registers_for
from host_runtime.profiling.records import Counts
from workers.abi import DCACHE_LINE_BYTES, PIPE_NAMES, WARP_SIZE, Use

MAX_KERNELS = 12
MAX_LINES = 8
_QUOTE_WIDTH = 72

Column = Callable[[Counts], int | str]


def percentage(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    if not whole:
        return "-"
    lowest, highest = (1 if part > 0 else 0), (100 if part >= whole else 99)
    return f"{min(max(round(100 * part / whole), lowest), highest)}%"


def _moved(counts: Counts) -> int:
    return counts.bytes_read + counts.bytes_written


class Table(NamedTuple):
    """Each row has its cells, and its source line unless it is the sum of all."""

    header: list[str]
    rows: list[tuple[list[str], Location | None]]
    left_out: int


class _Subject(NamedTuple):
    """`uses` has the label of each one's rows, for lines that call no API function."""

    title: str
    uses: dict[Use, str]
    columns: dict[str, Column]


_BYTES: dict[str, Column] = {"bytes read": lambda c: c.bytes_read, "written": lambda c: c.bytes_written}
_LANES: dict[str, Column] = {
    "lanes used": lambda c: percentage(c.lanes, c.lane_slots),
    "bank conflicts": lambda c: c.excess if c.steps and c.lane_slots else "-",
}
_SUBJECTS = (
    _Subject("MTE2, GM to UB", {Use.COPY_IN: "copy"}, {"copies": lambda c: c.times, "bytes": lambda c: c.bytes_read}),
    _Subject(
        "MTE3, UB to GM", {Use.COPY_OUT: "copy"}, {"copies": lambda c: c.times, "bytes": lambda c: c.bytes_written}
    ),
    _Subject("V, tensors", {Use.VECTOR: "vector"}, {"instructions": lambda c: c.times, **_BYTES, **_LANES}),
    _Subject(
        "V, registers",
        {Use.REGISTER_LOAD: "load", Use.REGISTER_STORE: "store", Use.REGISTER_INDEXED: "indexed"},
        {"transfers": lambda c: c.times, **_BYTES, **_LANES},
    ),
    _Subject("S", {Use.SCALAR_GM: "GM", Use.SCALAR_UB: "UB"}, {"accesses": lambda c: c.times, **_BYTES}),
    _Subject(
        "warps, GM",
        {Use.GM_LOAD: "load", Use.GM_STORE: "store"},
        {
            "requests": lambda c: c.times,
            "bytes": _moved,
            "lines": lambda c: c.steps,
            "coalesced": lambda c: percentage(_moved(c), c.steps * DCACHE_LINE_BYTES),
            "DCache hits (est.)": lambda c: percentage(c.hits, c.hits + c.misses),
        },
    ),
    _Subject(
        "warps, UB",
        {Use.UB_LOAD: "load", Use.UB_STORE: "store"},
        {
            "requests": lambda c: c.times,
            "bytes": _moved,
            "passes": lambda c: c.steps,
            "bank conflicts": lambda c: c.excess,
        },
    ),
    _Subject(
        "warps, branches",
        {Use.BRANCH: "branch"},
        {
            "executions": lambda c: c.times,
            "divergent": lambda c: c.excess,
            "lanes active": lambda c: percentage(c.lanes, WARP_SIZE * c.times),
        },
    ),
    _Subject(
        "atomics",
        {Use.GM_ATOMIC: "GM", Use.UB_ATOMIC: "UB"},
        {"requests": lambda c: c.times, "updates": lambda c: c.lanes, "turns": lambda c: c.steps},
    ),
)


def _cost(counts: Counts) -> tuple[int, int, int]:
    return counts.excess, counts.steps, counts.times


def _label(subject: _Subject, line: Line) -> str:
    names_space = line.use in (Use.GM_ATOMIC, Use.UB_ATOMIC, Use.SCALAR_GM, Use.SCALAR_UB)
    return subject.uses[line.use] if names_space or not line.api else line.api


def tables(profile: KernelProfile) -> Iterator[Table]:
    """One for each kind of access that the kernel makes, with its costliest lines in the order of the source."""
    for subject in _SUBJECTS:
        lines = sorted((line, counts) for line, counts in profile.lines.items() if line.use in subject.uses)
        shown = sorted(sorted(lines, key=lambda entry: _cost(entry[1]), reverse=True)[:MAX_LINES])
        rows: list[tuple[list[str], Location | None]] = [
            (_cells(subject, _label(subject, line), counts), line.location) for line, counts in shown
        ]
        if len(lines) > 1:
            rows.append((_cells(subject, "all", profile.total(*subject.uses)), None))
        if rows:
            yield Table([subject.title, *subject.columns], rows, len(lines) - len(shown))


def _cells(subject: _Subject, label: str, counts: Counts) -> list[str]:
    values = (column(counts) for column in subject.columns.values())
    return [label, *(value if isinstance(value, str) else f"{value:,}" for value in values)]


def _lines_of(table: Table) -> Iterator[str]:
    of_sum = f"with {table.left_out} more, which --json lists" if table.left_out else ""
    rows = [table.header, *([f"  {label}", *cells] for (label, *cells), _ in table.rows)]
    notes = ["", *(_cut(quote(at), len(short_name(at.file))) if at else of_sum for _, at in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for (label, *cells), note in zip(rows, notes, strict=True):
        numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join(["", label.ljust(max(widths[0], 15)), *numbers, note]).rstrip()


def _cut(text: str, name_length: int) -> str:
    most = name_length + _QUOTE_WIDTH
    return text if len(text) <= most else f"{text[: most - 3]}..."


def facts(profile: KernelProfile) -> Iterator[tuple[str, str]]:
    ub, work, cores = profile.ub, profile.work_per_core, len(profile.busy)
    parts = [f"{ub.static:,} static", f"{ub.dynamic:,} dynamic", f"{ub.reserved:,} reserved"]
    if ub.dcache:
        parts.append(f"{ub.dcache:,} DCache")
    parts.append(f"{ub.unused:,} unused")
    yield "UB", f"{' + '.join(parts)} = {sum(ub):,} bytes"
    last = profile.blocks - (profile.waves - 1) * cores
    yield (
        "cores",
        f"{count(profile.waves, 'wave')}; {'the last' if profile.waves > 1 else 'it'} uses {last} of {cores} cores",
    )
    if any(work):
        balance = percentage(sum(work), cores * max(work))
        least = f"{min(work):,} to " if min(work) < max(work) else ""
        yield "balance", f"{balance}: each core that has blocks works for {least}{max(work):,} ticks"
    pipes = zip(PIPE_NAMES, map(sum, zip(*profile.busy, strict=True)), strict=True)
    of_pipes = ", ".join(f"{name} {ticks:,}" for name, ticks in pipes if ticks) or "none"
    yield "logical ticks", f"{profile.ticks:,} from start to end; work on all cores: {of_pipes}"
    for function, needs in profile.threads:
        text = f"an estimated {needs.registers} of the {registers_for(needs.bound)} that {needs.bound_reason} allows"
        if needs.stack_bytes:
            text += f"; stack: an estimated {needs.stack_bytes:,} of {STACK_BYTES:,} bytes"
        yield "registers", text if profile.entry.per_thread else f"{function.name}: {text}"
    updates, at = profile.hottest
    if updates > 1:
        yield (
            "contention",
            f"{updates:,} atomic updates of one 128-byte sector of GM, at {short_name(at.file)}:{at.line}",
        )


def shape_of(profile: KernelProfile) -> str:
    launches = "1 launch" if profile.launches == 1 else f"the sum of {profile.launches} launches"
    shape, threads = f"{launches} of {count(profile.blocks, 'block')}", profile.shape.threads
    return f"{shape} of {count(math.prod(threads), 'thread')}" if threads else shape


def _describe(profile: KernelProfile) -> Iterator[str]:
    at = profile.kernel.location
    yield f"profile of {profile.kernel.name} ({short_name(at.file)}:{at.line}): {shape_of(profile)}"
    if profile.failed:
        yield f"  {profile.failed} did not finish, so these counts are only of what ran"
    yield from (f"  {label:<15}  {text}" for label, text in facts(profile))
    for table in tables(profile):
        yield from ["", *_lines_of(table)]


def describe(profiles: Sequence[KernelProfile]) -> str:
    """The longest kernels, in the order of their launches."""
    if not profiles:
        return "spmd-ascend: no kernel ran, so there is nothing to profile"
    longest = sorted(profiles, key=lambda profile: -profile.ticks)[:MAX_KERNELS]
    parts = ["\n".join(_describe(profile)) for profile in profiles if profile in longest]
    if len(profiles) > len(longest):
        parts.append(f"--json lists {len(profiles) - len(longest)} more, which took fewer ticks")
    return "\n\n".join([*parts, "Ticks are logical, and say nothing of a device's cycles."])

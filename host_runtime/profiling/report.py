"""A kernel's profile, as text for a terminal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from host_runtime.findings import count, quote, short_name
from host_runtime.profiling.kernels import STACK_BYTES, KernelProfile, Line, registers_for
from host_runtime.profiling.records import Counts
from workers.abi import DCACHE_LINE_BYTES, PIPE_NAMES, WARP_SIZE, Use

MAX_KERNELS = 12
MAX_LINES = 8
_QUOTE_WIDTH = 72

Column = Callable[[Counts], int | str]


def _percentage(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    if not whole:
        return "-"
    lowest, highest = (1 if part > 0 else 0), (100 if part >= whole else 99)
    return f"{min(max(round(100 * part / whole), lowest), highest)}%"


def _moved(counts: Counts) -> int:
    return counts.bytes_read + counts.bytes_written


class _Table(NamedTuple):
    """`uses` has the label of each one's rows, for lines that call no API function."""

    title: str
    uses: dict[Use, str]
    columns: dict[str, Column]


_BYTES: dict[str, Column] = {"bytes read": lambda c: c.bytes_read, "written": lambda c: c.bytes_written}
_LANES: dict[str, Column] = {
    "lanes used": lambda c: _percentage(c.lanes, c.lane_slots),
    "bank conflicts": lambda c: c.excess if c.steps and c.lane_slots else "-",
}
_TABLES = (
    _Table("MTE2, GM to UB", {Use.COPY_IN: "copy"}, {"copies": lambda c: c.times, "bytes": lambda c: c.bytes_read}),
    _Table("MTE3, UB to GM", {Use.COPY_OUT: "copy"}, {"copies": lambda c: c.times, "bytes": lambda c: c.bytes_written}),
    _Table("V, tensors", {Use.VECTOR: "vector"}, {"instructions": lambda c: c.times, **_BYTES, **_LANES}),
    _Table(
        "V, registers",
        {Use.REGISTER_LOAD: "load", Use.REGISTER_STORE: "store", Use.REGISTER_INDEXED: "indexed"},
        {"transfers": lambda c: c.times, **_BYTES, **_LANES},
    ),
    _Table("S", {Use.SCALAR_GM: "GM", Use.SCALAR_UB: "UB"}, {"accesses": lambda c: c.times, **_BYTES}),
    _Table(
        "warps, GM",
        {Use.GM_LOAD: "load", Use.GM_STORE: "store"},
        {
            "requests": lambda c: c.times,
            "bytes": _moved,
            "lines": lambda c: c.steps,
            "coalesced": lambda c: _percentage(_moved(c), c.steps * DCACHE_LINE_BYTES),
            "DCache hits (est.)": lambda c: _percentage(c.hits, c.hits + c.misses),
        },
    ),
    _Table(
        "warps, UB",
        {Use.UB_LOAD: "load", Use.UB_STORE: "store"},
        {
            "requests": lambda c: c.times,
            "bytes": _moved,
            "passes": lambda c: c.steps,
            "bank conflicts": lambda c: c.excess,
        },
    ),
    _Table(
        "warps, branches",
        {Use.BRANCH: "branch"},
        {
            "executions": lambda c: c.times,
            "divergent": lambda c: c.excess,
            "lanes active": lambda c: _percentage(c.lanes, WARP_SIZE * c.times),
        },
    ),
    _Table(
        "atomics",
        {Use.GM_ATOMIC: "GM", Use.UB_ATOMIC: "UB"},
        {"requests": lambda c: c.times, "updates": lambda c: c.lanes, "turns": lambda c: c.steps},
    ),
)


def _cost(counts: Counts) -> tuple[int, int, int]:
    return counts.excess, counts.steps, counts.times


def _label(table: _Table, line: Line) -> str:
    names_space = line.use in (Use.GM_ATOMIC, Use.UB_ATOMIC, Use.SCALAR_GM, Use.SCALAR_UB)
    return table.uses[line.use] if names_space or not line.api else line.api


def _table(profile: KernelProfile, table: _Table) -> Iterator[str]:
    """The costliest lines, in the order of the source."""
    lines = sorted((line, counts) for line, counts in profile.lines.items() if line.use in table.uses)
    if not lines:
        return
    shown = sorted(sorted(lines, key=lambda entry: _cost(entry[1]), reverse=True)[:MAX_LINES])

    def row(label: str, counts: Counts) -> list[str]:
        values = (column(counts) for column in table.columns.values())
        return [f"  {label}", *(value if isinstance(value, str) else f"{value:,}" for value in values)]

    rows = [[table.title, *table.columns], *(row(_label(table, line), counts) for line, counts in shown)]
    notes = ["", *(_cut(quote(line.location), len(short_name(line.location.file))) for line, _ in shown)]
    if len(lines) > 1:
        rows.append(row("all", profile.total(*table.uses)))
        hidden = len(lines) - len(shown)
        notes.append(f"with {hidden} more, which --json lists" if hidden else "")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for (label, *cells), note in zip(rows, notes, strict=True):
        numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join(["", label.ljust(max(widths[0], 15)), *numbers, note]).rstrip()


def _cut(text: str, name_length: int) -> str:
    most = name_length + _QUOTE_WIDTH
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _summary(profile: KernelProfile) -> Iterator[tuple[str, str]]:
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
        balance = _percentage(sum(work), cores * max(work))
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


def _describe(profile: KernelProfile) -> Iterator[str]:
    threads, at = profile.shape.threads, profile.kernel.location
    shape = count(profile.blocks, "block")
    if threads:
        shape += f" of {count(math.prod(threads), 'thread')}"
    launches = "1 launch" if profile.launches == 1 else f"the sum of {profile.launches} launches"
    yield f"profile of {profile.kernel.name} ({short_name(at.file)}:{at.line}): {launches} of {shape}"
    if profile.failed:
        yield f"  {profile.failed} did not finish, so these counts are only of what ran"
    yield from (f"  {label:<15}  {text}" for label, text in _summary(profile))
    for table in _TABLES:
        if lines := list(_table(profile, table)):
            yield from ["", *lines]


def describe(profiles: Sequence[KernelProfile]) -> str:
    """The longest kernels, in the order of their launches."""
    if not profiles:
        return "spmd-ascend: no kernel ran, so there is nothing to profile"
    longest = sorted(profiles, key=lambda profile: -profile.ticks)[:MAX_KERNELS]
    parts = ["\n".join(_describe(profile)) for profile in profiles if profile in longest]
    if len(profiles) > len(longest):
        parts.append(f"--json lists {len(profiles) - len(longest)} more, which took fewer ticks")
    return "\n\n".join([*parts, "Ticks are logical, and say nothing of a device's cycles."])

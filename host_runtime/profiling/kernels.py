"""The counts of a kernel, summed over its launches of one shape."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from host_runtime.findings import Detail, Finding, Location, count
from host_runtime.launches.launch import Launch
from host_runtime.profiling.records import Counts, Report, StackCounts
from host_runtime.program import Entry, Kernel, ThreadNeeds, VectorFunction
from workers.abi import MAX_DCACHE_BYTES, PIPE_NAMES, Use
from workers.protocol import Dim3

STACK_BYTES = 1152
"""The size of a thread's stack, unless the file that aclInit is given says otherwise."""

REGISTERS = {256: 127, 512: 64, 1024: 32, 2048: 16}
"""The registers of a thread, for launch bounds up to each of these."""

_SIMD = {"bytes_read": "bytes_read", "bytes_written": "bytes_written", "lanes": "lanes", "lane_slots": "lane_slots"}
_WARP = {"requests": "times", "lanes": "lanes"}
_LINES = {"lines": "steps", "extra_lines": "excess"}
_PASSES = {"passes": "steps", "bank_conflicts": "excess"}
_ATOMIC = {"requests": "times", "updates": "lanes", "turns": "steps"}
_SCALAR = {"accesses": "times", "bytes_read": "bytes_read", "bytes_written": "bytes_written"}

FIELDS = {
    Use.VECTOR: {"instructions": "times", **_SIMD, "bank_conflicts": "excess"},
    Use.COPY_IN: {"instructions": "times", "bytes": "bytes_read"},
    Use.COPY_OUT: {"instructions": "times", "bytes": "bytes_written"},
    Use.BRANCH: {"executions": "times", "lanes": "lanes", "divergent": "excess"},
    Use.GM_LOAD: {**_WARP, "bytes": "bytes_read", **_LINES, "dcache_hits": "hits", "dcache_misses": "misses"},
    Use.GM_STORE: {**_WARP, "bytes": "bytes_written", **_LINES},
    Use.GM_ATOMIC: _ATOMIC,
    Use.UB_LOAD: {**_WARP, "bytes": "bytes_read", **_PASSES},
    Use.UB_STORE: {**_WARP, "bytes": "bytes_written", **_PASSES},
    Use.UB_ATOMIC: _ATOMIC,
    Use.REGISTER_LOAD: {"transfers": "times", "bytes": "bytes_read"},
    Use.REGISTER_STORE: {"transfers": "times", "bytes": "bytes_written", "lanes": "lanes", "lane_slots": "lane_slots"},
    Use.REGISTER_INDEXED: {"transfers": "times", **_SIMD, "bank_conflicts": "excess"},
    Use.SCALAR_GM: _SCALAR,
    Use.SCALAR_UB: _SCALAR,
}
"""For each use, the names that reports give to the counts which mean something for it."""


class UbMap(NamedTuple):
    """In bytes. `dynamic` is dynUBufSize, or without SIMT the reach of the tensors' buffers if that is more."""

    static: int
    dynamic: int
    reserved: int
    dcache: int
    unused: int


def ub_map(launch: Launch, buffers_end: int = 0) -> UbMap:
    device, static = launch.device.releasing(launch.kernel.released_ub_bytes), launch.entry.static_bytes
    dynamic = max(launch.dynamic_bytes, 0 if launch.entry.uses_simt else buffers_end - static)
    left = device.ub_bytes - static - dynamic - device.ub_reserved_bytes
    dcache = min(left, MAX_DCACHE_BYTES) if launch.entry.uses_simt else 0
    return UbMap(static, dynamic, device.ub_reserved_bytes, dcache, left - dcache)


def registers_for(bound: int) -> int:
    return next(registers for most, registers in REGISTERS.items() if bound <= most)


class Line(NamedTuple):
    """`api` is the function that the line calls, if that does the work."""

    location: Location
    use: Use
    api: str


def line_of(launch: Launch, site: StackCounts) -> Line:
    locations, api, _ = launch.stack(site.frames)
    return Line(locations[0] if locations else launch.kernel.location, site.use, api)


def _named(use: Use, counts: Counts) -> dict[str, int]:
    return {name: getattr(counts, field) for name, field in FIELDS[use].items()}


def _key(use: Use) -> str:
    return use.name.lower()


class Shape(NamedTuple):
    """Launches that are equal in all these are summed. `threads` is None unless the kernel is pure SIMT."""

    library: bytes
    symbol: str
    grid: Dim3
    threads: Dim3 | None
    dynamic_bytes: int


@dataclass(frozen=True)
class KernelProfile:
    """`busy` has the ticks of work of each core's pipes. `hottest` is the most atomics on one sector in one launch.

    `turn` orders it by its first launch: the number of the runtime, and that of the call.
    """

    shape: Shape
    kernel: Kernel
    entry: Entry
    blocks: int
    turn: tuple[int, int]
    launches: int
    failed: int
    ticks: int
    ub: UbMap
    busy: Sequence[Sequence[int]]
    lines: Mapping[Line, Counts]
    hottest: tuple[int, Location]

    @classmethod
    def of(cls, launch: Launch, report: Report) -> KernelProfile:
        lines, spec = defaultdict[Line, Counts](Counts), launch.spec
        for site in report.sites:
            if any(site.counts):
                line = line_of(launch, site)
                lines[line] = lines[line].plus(site.counts)
        hottest = 0, launch.kernel.location
        if report.most_updates:
            hottest = report.most_updates, line_of(launch, report.sites[report.most_updated_at]).location
        threads = spec.threads if spec.per_thread else None
        return cls(
            shape=Shape(spec.library, spec.entry, spec.grid, threads, launch.dynamic_bytes),
            kernel=launch.kernel,
            entry=launch.entry,
            blocks=launch.blocks,
            turn=(0, launch.call.number),
            launches=1,
            failed=int(launch.failed),
            ticks=report.ticks,
            ub=ub_map(launch, report.buffers_end),
            busy=[core.busy for core in report.cores],
            lines=dict(lines),
            hottest=hottest,
        )

    def plus(self, other: KernelProfile) -> KernelProfile:
        """For another of the same shape."""
        lines = dict(self.lines)
        for line, counts in other.lines.items():
            lines[line] = lines.get(line, Counts()).plus(counts)
        return replace(
            self,
            turn=min(self.turn, other.turn),
            launches=self.launches + other.launches,
            failed=self.failed + other.failed,
            ticks=self.ticks + other.ticks,
            ub=max(self.ub, other.ub, key=lambda ub: ub.dynamic),
            busy=[list(map(operator.add, *pipes)) for pipes in zip(self.busy, other.busy, strict=True)],
            lines=lines,
            hottest=max(self.hottest, other.hottest),
        )

    @property
    def waves(self) -> int:
        return -(-self.blocks // len(self.busy))

    @property
    def work_per_core(self) -> list[int]:
        """The ticks of work of each core that gets a block."""
        return [sum(pipes) for pipes in self.busy[: self.blocks]]

    @property
    def threads(self) -> list[tuple[VectorFunction, ThreadNeeds]]:
        """A pure SIMT kernel, or else the kernel's SIMT VFs."""
        entry = self.entry
        if not entry.uses_simt:
            return []
        return [
            (function, function.needs)
            for function in self.kernel.vector_functions
            if function.needs and (function.symbol == entry.symbol) == entry.per_thread
        ]

    def total(self, *uses: Use) -> Counts:
        total = Counts()
        for line, counts in self.lines.items():
            if line.use in uses:
                total = total.plus(counts)
        return total

    def warnings(self) -> Iterator[Finding]:
        for function, needs in self.threads:
            defined = Detail("defined at", [function.location])
            if needs.registers > (allowed := registers_for(needs.bound)):
                message = f"{function.name} is likely to spill: it needs an estimated {needs.registers} registers"
                message += f", and {needs.bound_reason} allows {allowed}"
                peak = Detail("the most values are live at", [needs.peak])
                yield Finding("register-spill", message, [peak, defined, _advice(needs.registers)], "warning")
            if needs.stack_bytes > STACK_BYTES:
                message = f"the local arrays of {function.name} take an estimated {count(needs.stack_bytes, 'byte')}"
                message += f", and a thread's stack has {STACK_BYTES} by default"
                advice = Detail("help: shrink them, keep them in UB, or raise the stack size in aclInit's file")
                yield Finding("simt-stack", message, [defined, advice], "warning")

    def to_json(self) -> dict[str, Any]:
        uses = sorted({line.use for line in self.lines})
        return {
            "kernel": self.kernel.name,
            "location": self.kernel.location._asdict(),
            "launches": self.launches,
            "failed_launches": self.failed,
            "blocks": self.blocks,
            "threads": list(self.shape.threads) if self.shape.threads else None,
            "cores": len(self.busy),
            "waves": self.waves,
            "ub": self.ub._asdict(),
            "ticks": self.ticks,
            "work_per_core": self.work_per_core,
            "work_per_pipe": dict(zip(PIPE_NAMES, map(sum, zip(*self.busy, strict=True)), strict=True)),
            "hottest_sector_updates": self.hottest[0],
            "registers": [
                {
                    "function": function.name,
                    "launch_bound": needs.bound,
                    "allowed": registers_for(needs.bound),
                    "estimated": needs.registers,
                    "estimated_stack_bytes": needs.stack_bytes,
                }
                for function, needs in self.threads
            ],
            "totals": {_key(use): _named(use, self.total(use)) for use in uses},
            "lines": [
                {**line.location._asdict(), "kind": _key(line.use), "api": line.api, **_named(line.use, counts)}
                for line, counts in sorted(self.lines.items())
            ],
        }


class Profiles:
    """Sums the profiles of launches by their shapes."""

    def __init__(self) -> None:
        self._sums: dict[Shape, KernelProfile] = {}

    def add(self, profile: KernelProfile) -> None:
        known = self._sums.get(profile.shape)
        self._sums[profile.shape] = known.plus(profile) if known else profile

    @property
    def kernels(self) -> list[KernelProfile]:
        """In the order of their first launches."""
        return sorted(self._sums.values(), key=lambda profile: profile.turn)


def _advice(needed: int) -> Detail:
    bound = max((most for most, registers in REGISTERS.items() if registers >= needed), default=None)
    if bound is None:
        return Detail("help: no launch bound allows that many, so keep fewer values at once")
    return Detail(f"help: __launch_bounds__({bound}) allows {REGISTERS[bound]}, for blocks of up to {bound} threads")

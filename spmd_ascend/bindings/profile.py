"""The figures of Runtime(profile=True). They have the names that the JSON report gives them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import MappingProxyType

from host_runtime.checks.options import matches
from host_runtime.findings import Finding, Location, short_name
from host_runtime.profiling import report
from host_runtime.profiling.kernels import KernelProfile, UbMap
from spmd_ascend.reports import notebook


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures:
    """The counts of one kind of access. Those that do not apply to that kind are 0."""

    accesses: int = 0
    bank_conflicts: int = 0
    bytes: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    dcache_hits: int = 0
    dcache_misses: int = 0
    divergent: int = 0
    executions: int = 0
    extra_lines: int = 0
    instructions: int = 0
    lane_slots: int = 0
    lanes: int = 0
    lines: int = 0
    passes: int = 0
    requests: int = 0
    transfers: int = 0
    turns: int = 0
    updates: int = 0

    def _counts(self) -> str:
        return " ".join(f"{count.name}={value}" for count in fields(Figures) if (value := getattr(self, count.name)))

    def __repr__(self) -> str:
        return f"<{self._counts()}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class LineFigures(Figures):
    """`kind` is the kind of access, such as "gm_load". `api` is the function that the line calls, or is empty."""

    file: str
    line: int
    kind: str
    api: str

    def __repr__(self) -> str:
        return f"<{self.kind} at {short_name(self.file)}:{self.line}: {self._counts()}>"


@dataclass(frozen=True)
class Registers:
    """For a pure SIMT kernel, or for one SIMT VF."""

    function: str
    launch_bound: int
    allowed: int
    estimated: int
    estimated_stack_bytes: int


@dataclass(frozen=True)
class KernelFigures:
    """The sum of a kernel's launches of one shape. `totals` has the kinds of access that it made."""

    kernel: str
    location: Location
    launches: int
    failed_launches: int
    blocks: int
    threads: tuple[int, int, int] | None
    cores: int
    waves: int
    ub: UbMap
    ticks: int
    work_per_core: tuple[int, ...] = field(repr=False)
    work_per_pipe: Mapping[str, int]
    hottest_sector_updates: int
    registers: tuple[Registers, ...]
    totals: Mapping[str, Figures]
    lines: tuple[LineFigures, ...] = field(repr=False)


def _figures_of(profile: KernelProfile) -> KernelFigures:
    plain = profile.to_json()
    plain.update(
        location=profile.kernel.location,
        threads=tuple(plain["threads"]) if plain["threads"] else None,
        ub=profile.ub,
        work_per_core=tuple(plain["work_per_core"]),
        work_per_pipe=MappingProxyType(plain["work_per_pipe"]),
        registers=tuple(Registers(**function) for function in plain["registers"]),
        totals=MappingProxyType({kind: Figures(**counts) for kind, counts in plain["totals"].items()}),
        lines=tuple(LineFigures(**line) for line in plain["lines"]),
    )
    return KernelFigures(**plain)


class Profile:
    """The launches that had ended when it was taken. Its str() is the table that `spmd-ascend profile` prints."""

    def __init__(self, profiles: Sequence[KernelProfile]) -> None:
        self._profiles, self._kernels = profiles, tuple(map(_figures_of, profiles))

    @property
    def kernels(self) -> tuple[KernelFigures, ...]:
        """One for each kernel and shape, in the order of their first launches."""
        return self._kernels

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """Of the kinds register-spill and simt-stack."""
        found = {repr(warning): warning for profile in self._profiles for warning in profile.warnings()}
        return tuple(found.values())

    def __len__(self) -> int:
        return len(self._kernels)

    def __iter__(self) -> Iterator[KernelFigures]:
        return iter(self._kernels)

    def __getitem__(self, key: int | str) -> KernelFigures:
        """By position, or by the name of a kernel that was launched in only one shape."""
        if not isinstance(key, str):
            return self._kernels[key]
        found = [figures for figures in self if figures.kernel == key or matches(figures.kernel, key)]
        if len(found) > 1:
            raise KeyError(f"{key} has {len(found)} entries, one for each shape or instance: choose from .kernels")
        if not found:
            names = ", ".join(dict.fromkeys(figures.kernel for figures in self)) or "none"
            raise KeyError(f"no kernel named {key} has run (there are: {names})")
        return found[0]

    def __str__(self) -> str:
        return report.describe(self._profiles)

    def _repr_html_(self) -> str:
        return notebook.html_of(self.warnings, profiles=self._profiles)

    def __repr__(self) -> str:
        return f"<Profile of {', '.join(figures.kernel for figures in self) or 'no kernel'}>"

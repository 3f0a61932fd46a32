"""What the compiler tells the runtime about a built program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from host_runtime.findings import Finding, Location

Kind = Literal["int", "uint", "float", "bfloat", "bool", "void", "pointer", "array", "struct", "opaque"]


@dataclass(frozen=True)
class Type:
    """`element` is what a pointer points to, or an array holds."""

    kind: Kind
    name: str
    size: int
    const: bool = False
    element: Type | None = None
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Field:
    """A member of a struct, or a kernel's parameter within its packed arguments."""

    name: str
    offset: int
    type: Type


@dataclass(frozen=True)
class StaticArray:
    name: str
    size: int
    location: Location


@dataclass(frozen=True)
class Variable:
    name: str
    location: Location


@dataclass(frozen=True)
class ThreadNeeds:
    """`registers`, `peak` and `stack_bytes` are estimates. `peak` is the line where the most registers are live."""

    bound: int
    bound_reason: str
    registers: int
    peak: Location
    stack_bytes: int


@dataclass(frozen=True)
class VectorFunction:
    """A VF or a pure SIMT kernel. Only SIMT code has `needs`."""

    name: str
    symbol: str
    location: Location
    needs: ThreadNeeds | None


@dataclass(frozen=True)
class Entry:
    """One way to run a kernel: once for each block, or once for each thread (pure SIMT).

    With `may_wait`, it has code in which one block could wait for another. With `orders_blocks`, it has a fence
    or a call that could order one block's accesses after another's. With `meets`, it has cross-core calls.
    With `has_barrier_workspace`, it is checked and calls the software SyncAll.
    `static_arrays` has the offset and the size in UB of each of the kernel's static arrays.
    """

    symbol: str
    per_thread: bool
    lockstep: bool
    uses_simt: bool
    static_offsets: tuple[int, ...]
    may_wait: bool
    orders_blocks: bool
    meets: bool
    has_barrier_workspace: bool
    has_atomics: bool
    static_arrays: tuple[tuple[int, int], ...]

    @property
    def static_bytes(self) -> int:
        """The last offset is where dynamic UB starts."""
        return self.static_offsets[-1]


class Point(NamedTuple):
    """Where an expression stands in the source."""

    location: Location
    column: int


@dataclass(frozen=True)
class Poll:
    """A loop that may wait for a flag (spmd_ascend/compiler/polls/flag_reads.py).

    `reads` are the loads and calls in the loop that decide when it ends, and `other_reads` those in its callees that
    do not. `copies` are the calls that may fetch the same GM in each round. With `only_polls` it has no other copies,
    so one before the loop may be its first try. With `flushes`, its loads through the scalar cache can see a new value.
    """

    reads: frozenset[Point]
    other_reads: frozenset[Point]
    copies: frozenset[Point]
    only_polls: bool
    flushes: bool

    def is_decided_by(self, stack: Sequence[Point]) -> bool:
        """For the call stack of a read, innermost first."""
        for point in stack:
            if point in self.reads:
                return True
            if point in self.other_reads:
                break
        return False


@dataclass(frozen=True)
class Kernel:
    """`entries` starts with the one that a launch with two parts means.

    With `batch`, which is `__schedmode__(1)`, it starts only once all the cores that it needs are free.
    Three fields are for a checked build: `polls`; `local_origins`, with the variables that start with no value; and
    `quantities`, with the call and the role of each argument that a note may name by its number.
    """

    key: str
    name: str
    unit: int
    location: Location
    parameters: tuple[Field, ...]
    argument_bytes: int
    entries: tuple[Entry, ...]
    thread_bound: int
    bound_reason: str
    static_arrays: tuple[StaticArray, ...]
    batch: bool
    released_ub_bytes: int
    polls: tuple[Poll, ...]
    local_origins: tuple[tuple[Variable, int], ...]
    quantities: tuple[tuple[str, str], ...]
    tiling_keys: tuple[tuple[int, Location], ...]
    """The tiling keys that it tests for. It is empty if the kernel may accept any key."""
    atomic_lines: tuple[Location, ...]
    float_sum_lines: tuple[Location, ...]
    """Those of its atomics that add floats. Both lists have the first line that uses each kind of atomic."""
    vector_functions: tuple[VectorFunction, ...] = ()
    """Only a profiled build has them."""


@dataclass(frozen=True)
class Program:
    """`executable` is None without a main(), and `library` is None without kernels or before they are linked.

    A `prebuilt` executable comes from `cc`. Its host code is not instrumented, and may come from other files too.
    Under `check`, the `watcher` is loaded into it to see that code's accesses to pinned memory. With
    `follows_threads`, all its host code reports how its threads order each other.
    """

    kernels: tuple[Kernel, ...]
    library: Path | None
    executable: Path | None
    user_files: frozenset[str]
    warnings: tuple[Finding, ...]
    checked: bool
    prebuilt: bool = False
    watcher: Path | None = None
    follows_threads: bool = False

"""What lowering.py finds out about a unit's kernels, and the descriptions that the runtime gets of them."""

from __future__ import annotations

import functools
from dataclasses import replace

from host_runtime.program import Entry, Kernel, Poll, VectorFunction
from spmd_ascend.compiler.instrument import register_estimate
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import entries, tiling_keys
from spmd_ascend.compiler.passes.entries import SimtVf
from spmd_ascend.compiler.passes.ub_layout import UbLayout
from spmd_ascend.compiler.polls.flag_reads import CACHE_FLUSHES, ISSUE, FlagReads
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.rules.declarations import thread_bound
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace, spaces_of
from workers.abi import VfKind

_CROSS_CORE_CALLS = (
    "@spmd_sync_all",
    "@spmd_cross_core_set",
    "@spmd_cross_core_wait",
    "@spmd_ib_exchange",
    "@spmd_await_count",
)


class Analysis:
    """The first group of facts is read from the code before any pass. The passes fill in the second."""

    def __init__(self, unit: Unit, request: Request) -> None:
        self._unit, self._request = unit, request
        self.layout = UbLayout(unit)
        self.reached = {kernel: unit.first_uses(kernel) for kernel in unit.kernels}
        """All that each kernel reaches, with the user's line that first leads to it."""
        self.spaces = {kernel: spaces_of(unit, kernel, request.chip) for kernel in unit.kernels}
        self.parameters = {
            kernel: entries.kernel_parameters(unit.debug, unit.module.functions[kernel]) for kernel in unit.kernels
        }
        all_reached = dict.fromkeys(symbol for reached in self.reached.values() for symbol in reached)
        self.vfs = [symbol for symbol in all_reached if unit.is_vf(symbol)]
        self.keys = {symbol: f"{unit.index}_{index}" for index, symbol in enumerate(sorted(unit.kernels) + self.vfs)}
        """For each kernel and VF, a name that no other in the program has."""

        self.on_fibers: dict[str, bool] = {}
        """For each SIMT kernel and VF, whether its threads are fibers, which run in lockstep, or loops."""
        self.shadows: Plan | None = None
        """For a checked build."""
        self._waiting = set(_CROSS_CORE_CALLS)

    def kernels_in(self, space: ExecutionSpace) -> list[str]:
        return [kernel for kernel, spaces in self.spaces.items() if space in spaces]

    def simt_roots(self) -> list[str]:
        """The kernels and VFs that run as threads."""
        simt_vfs = [vf for vf in self.vfs if "__simt_vf__" in self._unit.tags[vf]]
        return self.kernels_in(ExecutionSpace.THREAD) + simt_vfs

    def _entry_name(self, function: str, module: str) -> str:
        return entries.symbol(module, self.keys[function]).removeprefix("@")

    def note_polls(self, functions: list[str]) -> None:
        """Those are the functions that have polling loops."""
        self._waiting.update(functions)

    @functools.cached_property
    def _flag_reads(self) -> FlagReads:
        return FlagReads(self._unit)

    def _polls_of(self, kernel: str) -> tuple[Poll, ...]:
        waiting = [symbol for symbol in self.reached[kernel] if symbol in self._waiting]
        return tuple(self._flag_reads.polls_in(waiting)) if waiting and self._request.checked else ()

    def simt_vfs(self) -> dict[str, SimtVf]:
        """How each is to be issued. The vector module must have been made."""
        found = {}
        for vf in self.vfs:
            if vf not in self.on_fibers:
                continue
            if not self.on_fibers[vf]:
                kind = VfKind.THREAD_LOOP
            elif self._waiting.isdisjoint(self._unit.module.reachable([vf])):
                kind = VfKind.LOCKSTEP
            else:
                kind = VfKind.POLLING
            found[vf] = SimtVf(thread_bound(self._unit.tags[vf])[0], kind)
        return found

    def describe_kernels(self) -> list[Kernel]:
        """Both device modules must have been made."""
        kernels = [self._describe(kernel) for kernel in self._unit.kernels]
        if not self._request.profiled:
            return kernels
        functions = self._vector_functions()
        return [
            replace(kernel, vector_functions=tuple(functions[symbol] for symbol in reached if symbol in functions))
            for kernel, reached in zip(kernels, self.reached.values(), strict=True)
        ]

    def _vector_functions(self) -> dict[str, VectorFunction]:
        """For the profiler: each VF and SIMT kernel, with what its threads need."""
        unit = self._unit
        needs = register_estimate.estimate(unit, list(self.on_fibers))
        return {
            symbol: VectorFunction(
                unit.debug.name(symbol), self._entry_name(symbol, "vector"), unit.location(symbol), needs.get(symbol)
            )
            for symbol in [*needs, *self.vfs]
        }

    def _describe(self, kernel: str) -> Kernel:
        unit, reached = self._unit, self.reached[kernel]
        bound, reason = thread_bound(unit.tags[kernel])
        return Kernel(
            key=self.keys[kernel],
            name=unit.debug.qualified_name(kernel),
            unit=unit.index,
            location=unit.location(kernel),
            parameters=tuple(parameter.field for parameter in self.parameters[kernel]),
            argument_bytes=entries.packed_size(self.parameters[kernel]),
            entries=tuple(self._entry(kernel, space is ExecutionSpace.THREAD) for space in self.spaces[kernel]),
            thread_bound=bound,
            bound_reason=reason,
            static_arrays=self.layout.arrays(reached),
            batch=unit.tags[kernel].get("__schedmode__") == (1,),
            released_ub_bytes=self._request.released_ub_bytes,
            polls=self._polls_of(kernel),
            local_origins=self.shadows.unset.origins_in(reached) if self.shadows else (),
            quantities=tuple(self.shadows.quantities) if self.shadows else (),
            tiling_keys=tuple(tiling_keys.tested_in(unit, reached).items()),
            atomic_lines=tuple(line for symbol, line in reached.items() if "atomic" in unit.tags[symbol]),
            float_sum_lines=tuple(line for symbol, line in reached.items() if unit.tags[symbol].get("rounds") == (1,)),
        )

    def _entry(self, kernel: str, per_thread: bool) -> Entry:
        reached = self.reached[kernel]
        tags = {tag for symbol in reached for tag in self._unit.tags[symbol]}
        may_wait = not self._waiting.isdisjoint(reached)
        meets = any(call in reached for call in _CROSS_CORE_CALLS)
        flushes = any(call in reached for call in CACHE_FLUSHES)  # with a polling loop, these can pass a flag
        may_signal_by_copy = ISSUE in reached and bool(self._polls_of(kernel))
        return Entry(
            symbol=self._entry_name(kernel, "vector" if per_thread else "scalar"),
            per_thread=per_thread,
            lockstep=per_thread and self.on_fibers[kernel],
            uses_simt=per_thread or "__simt_vf__" in tags,
            static_offsets=self.layout.offsets(reached, per_thread),
            may_wait=may_wait,
            orders_blocks=meets or "orders-blocks" in tags or (may_wait and flushes) or may_signal_by_copy,
            meets=meets,
            has_barrier_workspace="@spmd_check_workspace" in reached,
            has_atomics="atomic" in tags,
            static_arrays=self.layout.ranges(reached, per_thread),
        )

"""Turns one translation unit into three modules, each compiled for where it runs.

- host: main(), with a stub in place of each kernel.
- scalar: what a core's scalar unit runs. Its loads and stores of GM go through the cache.
- vector: SIMT threads and SIMD vector functions.

A function that runs in several places is in each of those modules, instrumented for that place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from host_runtime.findings import Detail, Finding, Location
from host_runtime.program import Entry, Kernel, VectorFunction
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.errors import CompileError, broken_rule
from spmd_ascend.compiler.instrument import (
    access_checks,
    pinned_checks,
    profile_hooks,
    register_estimate,
    store_marks,
    switch_points,
)
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import (
    arithmetic,
    bfloat,
    device_library,
    entries,
    hidden_accesses,
    loop_indices,
    polling,
    scalar_cache,
    tiling_keys,
    ub_layout,
)
from spmd_ascend.compiler.passes.ub_layout import UbLayout
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.rules import calls, declarations, shared_names
from spmd_ascend.compiler.rules.calls import Space
from spmd_ascend.compiler.simt import fission, reconvergence

_REFERENCE = "SPMD_REFERENCE_ENGINE"
_FLUSHES = ("@spmd_cache_clean_line", "@spmd_cache_clean_all")  # with a polling loop, these can pass a flag
_MEETINGS = (
    "@spmd_sync_all",
    "@spmd_cross_core_set",
    "@spmd_cross_core_wait",
    "@spmd_ib_exchange",
    "@spmd_await_count",
)


class DeviceModule(NamedTuple):
    text: str
    may_be_masked: bool = False
    """Whether the optimiser may vectorise a loop over threads in it."""


@dataclass
class Lowered:
    kernels: list[Kernel] = field(default_factory=list)
    device_modules: list[DeviceModule] = field(default_factory=list)
    host_module: str = ""
    has_main: bool = False
    warnings: list[Finding] = field(default_factory=list)


def lower(unit: Unit, request: Request, host: Unit | None, with_device: bool = True) -> Lowered:
    """`host` has the file's host code, and is mostly `unit` itself.

    Without the device's modules, it may call device functions that other files define.
    """
    return _Lowering(unit, request, host, with_device).run()


def _places(parameters: Sequence[entries.Parameter]) -> list[tuple[int, int]]:
    return [(each.field.offset, each.field.type.size) for each in parameters]


class _Lowering:
    def __init__(self, unit: Unit, request: Request, host: Unit | None, with_device: bool) -> None:
        shared_names.resolve(unit, request.chip)
        self._request, self._host, self._with_device = request, host, with_device
        self._unit, self._device, self._seeded = unit, request.chip, request.seeded
        self._locals = access_checks.Locals() if request.checked else None
        self._poll_lines: set[Location] = set()
        self._layout = UbLayout(unit)
        self._reached = {kernel: unit.first_uses(kernel) for kernel in unit.kernels}
        self._spaces = {kernel: calls.spaces_of(unit, kernel, self._device) for kernel in unit.kernels}
        self._check()
        self._parameters = {
            kernel: entries.kernel_parameters(unit.debug, unit.module.functions[kernel]) for kernel in unit.kernels
        }
        self._vfs = list(
            dict.fromkeys(symbol for each in self._reached.values() for symbol in each if unit.is_vf(symbol))
        )
        self._names = {symbol: f"{unit.index}_{index}" for index, symbol in enumerate(sorted(unit.kernels) + self._vfs)}
        self._lockstep: dict[str, bool] = {}  # for each SIMT kernel and VF, whether its threads are fibers
        self._waiting = set(_MEETINGS)

    def _check(self) -> None:
        findings = list(declarations.check(self._unit, self._device))
        if not findings:
            findings += calls.check(self._unit, self._device, self._with_device)
            findings += calls.check_host(self._host) if self._host else ()
        for kernel, reached in self._reached.items():
            findings += self._layout.check(kernel, reached, per_thread=self._spaces[kernel][0] is Space.THREAD)
        if findings:
            # What one line does wrong inside a library is one mistake.
            raise CompileError(list({each.locations[0]: each for each in reversed(findings)}.values())[::-1])

    def run(self) -> Lowered:
        unit = self._unit
        lowered = Lowered()
        if self._host and self._request.with_main:
            lowered.host_module = self._host_module(self._host)
            lowered.has_main = bool(self._host.original.definitions(["@main"]))
        for kernel, reached in self._reached.items():
            lowered.warnings += declarations.advise(unit, kernel, reached)
        if not self._with_device:
            return lowered
        functions = unit.module.definitions(unit.device_code)
        dump = [each.partition("=")[2].strip() for each in self._request.defines if each.startswith("ASCENDC_DUMP=")]
        device_library.redirect(unit.module, functions, prints=dump[-1:] != ["0"])
        for function in functions:
            self._layout.apply(function)
            if not unit.is_left_alone(function.name):
                arithmetic.saturate_casts(unit.module, function)
        hidden_accesses.expose(unit.module, functions, unit.is_left_alone)
        for kernel in unit.kernels:
            entries.take_packed_arguments(unit.module, unit.module.functions[kernel], self._parameters[kernel])
        vector, request = self._vector_module(), self._request
        has_loops = not all(self._lockstep.values()) and not request.checked and not request.debug
        modules = DeviceModule(vector, has_loops), DeviceModule(self._scalar_module())
        lowered.device_modules = [each for each in modules if each.text]
        lowered.kernels = [self._describe(kernel) for kernel in unit.kernels]
        if self._request.profiled:
            lowered.kernels = self._with_vector_functions(lowered.kernels)
        return lowered

    def _with_vector_functions(self, described: list[Kernel]) -> list[Kernel]:
        unit, needs = self._unit, register_estimate.estimate(self._unit, list(self._lockstep))
        functions = {
            each: VectorFunction(
                unit.debug.name(each), self._symbol(each, "vector"), unit.location(each), needs.get(each)
            )
            for each in [*needs, *self._vfs]
        }
        return [
            replace(kernel, vector_functions=tuple(functions[each] for each in reached if each in functions))
            for kernel, reached in zip(described, self._reached.values(), strict=True)
        ]

    def _kernels_in(self, space: Space) -> list[str]:
        return [kernel for kernel, spaces in self._spaces.items() if space in spaces]

    def _symbol(self, function: str, module: str) -> str:
        """With its dots, no name in a program can be the same."""
        return f"spmd.{module}.{self._names[function]}"

    def _editable(self, module: ir.Module, roots: list[str]) -> list[ir.Function]:
        reached = module.reachable(roots, self._unit.is_vf)
        return [
            function
            for function in module.definitions(reached)
            if not self._unit.is_left_alone(function.name)
            and (function.name in roots or not self._unit.is_vf(function.name))
        ]

    def _instrument_polls(self, module: ir.Module, functions: list[ir.Function]) -> None:
        debug, polls = self._unit.debug, polling.instrument(module, functions)
        self._waiting.update(polls)
        self._poll_lines.update(debug.location(debug.attached(read)) for reads in polls.values() for read in reads)

    def _instrument_accesses(self, module: ir.Module, functions: list[ir.Function], roots: list[str]) -> None:
        """It comes after the passes that add switches, so that none is between a hook and its access."""
        if self._locals:
            access_checks.instrument(self._unit, module, functions, roots, self._locals)
        for function in functions if self._seeded or self._locals else ():
            switch_points.poison_locals(module, function)

    def _mark_stores(self, module: ir.Module, roots: list[str], plain_stores: bool) -> None:
        """The API's functions may store through their arguments too. What is in spmd:: marks its own stores."""
        for function in module.definitions(module.reachable(roots)) if self._request.on_cluster else ():
            if not module.is_internal(function.name) or not self._unit.is_left_alone(function.name):
                store_marks.instrument(function, plain_stores)

    def _host_module(self, unit: Unit) -> str:
        module = unit.original
        for kernel in unit.kernels:
            parameters = entries.kernel_parameters(unit.debug, unit.module.functions[kernel])
            if _places(parameters) != _places(self._parameters[kernel]):
                message = f"the parameters of {unit.debug.name(kernel)} have other sizes on the host than on the device"
                hint = Detail("help: their types must not depend on __NPU_ARCH__ or its kin")
                raise CompileError([broken_rule(message, unit.location(kernel), hint)])
            entries.make_host_stub(module, unit.module.functions[kernel], parameters, self._names[kernel])

        for function in module.functions.values():
            if not function.defined and (function.name.startswith("@acl") or module.is_hook(function.name)):
                function.header += " nomerge"  # or equal calls in two branches would become one, with one line

        def is_root(symbol: str) -> bool:
            tags = unit.tags[symbol].keys()
            device_only = tags & DEVICE_SPACES and not tags & {"__host__", "__global__"}
            exported = module.linkage(symbol) in ("", "weak", "weak_odr", "appending")
            return exported and not device_only and symbol not in ("@llvm.used", "@llvm.compiler.used")

        roots = list(filter(is_root, [*module.variables, *module.functions]))
        for function in module.definitions(module.reachable(roots)) if self._locals else ():
            has_source = unit.location(function.name).line and not unit.is_emulators(function.name)
            if has_source and function.name not in unit.kernels:
                pinned_checks.instrument(module, function)
        return module.text(roots, self._request.debug)

    def _vector_module(self) -> str:
        unit, module = self._unit, self._unit.module.copy()
        threads = self._kernels_in(Space.THREAD) + [each for each in self._vfs if "__simt_vf__" in unit.tags[each]]
        functions = self._editable(module, threads)
        for function in functions:
            arithmetic.as_a_thread_does(function)
            polling.refresh_reads(function, lambda callee: "refreshes-cache" in unit.tags[callee])
        self._instrument_polls(module, functions)
        for function in functions:
            if not unit.is_emulators(function.name):
                reconvergence.converge_at_volatiles(module, function)
        in_simd_vfs = [each for each in self._editable(module, self._vfs) if each not in functions]
        if self._request.profiled:
            profile_hooks.instrument(unit, module, functions + in_simd_vfs, threads)
        if self._seeded:
            switch_points.instrument(module, functions)
        self._instrument_accesses(module, functions + in_simd_vfs, threads + self._vfs)
        if self._locals:
            access_checks.inline_atomics(unit, module, threads)
        loop_indices.instrument(module, self._vfs)
        self._mark_stores(module, threads, plain_stores=True)
        exported = [
            self._add_vector_entry(module, root, root in threads) for root in dict.fromkeys(threads + self._vfs)
        ]
        reconvergence.instrument(module, [root for root in threads if self._lockstep[root]], unit.is_left_alone)
        if not any(self._lockstep.values()):
            reconvergence.drop_atomic_turns(module, exported)
        return self._finish(module, "vector", exported)

    def _add_vector_entry(self, module: ir.Module, root: str, has_threads: bool) -> str:
        """The engine calls it for each thread if they are fibers, and otherwise once."""
        size: int | str
        name, request = f"@{self._symbol(root, 'vector')}", self._request
        if self._unit.is_vf(root):
            body = f"@{self._symbol(root, 'body')}"
            size = entries.add_vf_body(module, body, module.functions[root])
        else:
            body, size = root, entries.packed_size(self._parameters[root])
        if has_threads:
            in_step = reconvergence.needs_lockstep(module, root)
            as_reference = (
                self._seeded
                or request.profiled
                or any(each.partition("=")[0] == _REFERENCE for each in request.defines)
            )
            is_split = (
                not as_reference
                and not request.debug
                and fission.add_entry(module, name, body, size, in_step, request.checked)
            )
            self._lockstep[root] = as_reference or (in_step and not is_split)
            if is_split:
                return name
        is_loop = has_threads and not self._lockstep[root]
        if is_loop and "@spmd_threadIdx" not in module.reachable([root]):
            # Its stores are the same in every thread. Moved out of the loop, they would lose their lines.
            body = entries.add_barrier_to_inlining(module, f"@{self._symbol(root, 'thread')}", body)
        entries.add_entry(module, name, body, loop_over=size if is_loop else None)
        return name

    def _scalar_module(self) -> str:
        unit, module = self._unit, self._unit.module.copy()
        for vf in self._vfs:
            bound, _ = declarations.thread_bound(unit.tags[vf])
            polls = not self._waiting.isdisjoint(module.reachable([vf]))
            simt = (bound, self._lockstep[vf] + polls) if vf in self._lockstep else None
            entries.replace_vf_by_issue(module, module.functions[vf], f"@{self._symbol(vf, 'vector')}", simt)
        kernels = self._kernels_in(Space.SCALAR)
        functions = self._editable(module, kernels)
        self._instrument_polls(module, functions)
        if self._seeded:
            switch_points.instrument(module, functions, is_api=unit.is_emulators)
        self._instrument_accesses(module, functions, kernels)
        if self._request.profiled:
            profile_hooks.instrument(unit, module, functions, threads=())
        for function in functions:
            scalar_cache.instrument(function)
        self._mark_stores(module, kernels, plain_stores=False)
        exported = [f"@{self._symbol(kernel, 'scalar')}" for kernel in kernels]
        for name, kernel in zip(exported, kernels, strict=True):
            entries.add_entry(module, name, kernel)
        return self._finish(module, "scalar", exported)

    def _finish(self, module: ir.Module, name: str, exported: list[str]) -> str:
        if not exported:
            return ""
        exported.append(f"@spmd.enter.{name}.{self._unit.index}")
        entries.add_enter_hook(module, exported[-1])
        ub_layout.mark_offsets_constant(module)
        reached = module.reachable(exported)
        module.internalize(symbol for symbol in reached if symbol not in exported)
        engine_calls = [name for name, each in module.functions.items() if not each.defined and module.is_hook(name)]
        for function in module.definitions(module.leading_to(engine_calls, reached)):
            function.add_attribute("nomerge")  # or equal calls in two branches would become one, with one line
        request = self._request
        text = profile_hooks.text(module, exported) if request.profiled else module.text(exported, request.debug)
        return bfloat.as_integers(text)

    def _describe(self, kernel: str) -> Kernel:
        unit, reached = self._unit, self._reached[kernel]
        bound, reason = declarations.thread_bound(unit.tags[kernel])
        return Kernel(
            key=self._names[kernel],
            name=unit.debug.qualified_name(kernel),
            unit=unit.index,
            location=unit.location(kernel),
            parameters=tuple(parameter.field for parameter in self._parameters[kernel]),
            argument_bytes=entries.packed_size(self._parameters[kernel]),
            entries=tuple(self._entry(kernel, reached, space is Space.THREAD) for space in self._spaces[kernel]),
            thread_bound=bound,
            bound_reason=reason,
            static_arrays=self._layout.arrays(reached),
            batch=unit.tags[kernel].get("__schedmode__", (0,))[0] == 1,
            released_ub_bytes=self._request.released_ub_bytes,
            poll_lines=frozenset(self._poll_lines),
            local_origins=tuple(self._locals.variables.items()) if self._locals else (),
            tiling_keys=tuple(tiling_keys.tested_in(unit, reached).items()),
        )

    def _entry(self, kernel: str, reached: dict[str, Location], per_thread: bool) -> Entry:
        return Entry(
            symbol=self._symbol(kernel, "vector" if per_thread else "scalar"),
            per_thread=per_thread,
            lockstep=per_thread and self._lockstep[kernel],
            uses_simt=per_thread or any("__simt_vf__" in self._unit.tags[symbol] for symbol in reached),
            static_offsets=self._layout.offsets(reached, per_thread),
            may_wait=not reached.keys().isdisjoint(self._waiting),
            orders_blocks=any(each in _MEETINGS or "orders-blocks" in self._unit.tags[each] for each in reached)
            or not (reached.keys().isdisjoint(self._waiting) or reached.keys().isdisjoint(_FLUSHES)),
            meets=not reached.keys().isdisjoint(_MEETINGS),
            has_atomics=any("atomic" in self._unit.tags[each] for each in reached),
            static_arrays=self._layout.ranges(reached, per_thread),
        )

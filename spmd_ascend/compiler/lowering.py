"""Turns one translation unit into three modules, each compiled for where it runs.

- host: main(), with a stub in place of each kernel.
- vector: SIMT threads and SIMD vector functions.
- scalar: what a core's scalar unit runs. Its loads and stores of GM go through the cache.

A function that runs on several of those is in each of their modules, instrumented for that one. This file is the order
of the passes. To see the IR after each of them, run `python -m spmd_ascend.cli.show_passes`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from host_runtime.findings import Finding
from host_runtime.program import Kernel
from spmd_ascend.compiler import ir
from spmd_ascend.compiler.analysis import Analysis
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.instrument import (
    access_checks,
    pinned_checks,
    pipe_order,
    profile_hooks,
    store_marks,
    switch_points,
    thread_edges,
)
from spmd_ascend.compiler.instrument.shadows.plan import Plan
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import (
    arithmetic,
    bfloat,
    device_library,
    dynamic_ub_ways,
    entries,
    finishing,
    hidden_accesses,
    ignored_results,
    loop_indices,
    polling,
    punned_constants,
    scalar_cache,
    ub_layout,
    vector_maths,
)
from spmd_ascend.compiler.passes.runner import Observer, PassRunner
from spmd_ascend.compiler.portability import rules as portability
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.rules import calls, declarations, shared_names
from spmd_ascend.compiler.rules.execution_spaces import ExecutionSpace
from spmd_ascend.compiler.simt import reconvergence, vector_entries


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


def lower(
    unit: Unit,
    request: Request,
    host: Unit | None,
    with_device: bool = True,
    observer: Observer | None = None,
    is_object: bool = False,
    text: str = "",
) -> Lowered:
    """`host` has the file's host code, and is mostly `unit` itself. `text` is the user's part of its source.

    Without the device's modules, the unit may call device functions that other files define. The host code of an
    object is built once for all commands.
    """
    run = PassRunner("device", unit.module, observer)
    run.show_input()
    run(punned_constants.fold, unit.module)
    run(shared_names.resolve, unit, request.chip)
    analysis = Analysis(unit, request)
    lowered = Lowered(warnings=_check_rules(unit, request, analysis, host, is_whole=with_device))
    if text:
        lowered.warnings += portability.warnings(unit, request, text)
    for kernel, reached in analysis.reached.items():
        lowered.warnings += declarations.advise(unit, kernel, reached)
    if host and request.with_main:
        lowered.host_module = _host_module(host, request, analysis, observer, is_object)
        lowered.has_main = bool(host.original.definitions(["@main"]))
    if not with_device:
        return lowered

    # The vector and the scalar module each start as a copy of what these passes leave.
    functions = unit.module.definitions(unit.device_code)
    editable = [function for function in functions if not unit.is_left_alone(function.name)]
    run(device_library.redirect, unit.module, functions, request.defines)
    run(ignored_results.instrument, unit, editable)
    run(dynamic_ub_ways.instrument, unit, analysis.reached)
    run(analysis.layout.apply, functions)
    run(arithmetic.saturate_casts, unit.module, editable)
    run(hidden_accesses.expose, unit.module, functions, unit.is_left_alone)
    run(entries.take_packed_arguments, unit.module, analysis.parameters)
    if request.checked:
        analysis.shadows = Plan(unit, analysis.vfs)
        run(analysis.shadows.extend_signatures)

    if vector := _vector_module(unit, request, analysis, observer):
        has_thread_loops = not all(analysis.on_fibers.values())
        may_be_masked = has_thread_loops and not (request.checked or request.seeded or request.debug)
        lowered.device_modules.append(DeviceModule(vector, may_be_masked))
    if scalar := _scalar_module(unit, request, analysis, observer):
        lowered.device_modules.append(DeviceModule(scalar))
    lowered.kernels = analysis.describe_kernels()
    return lowered


def _check_rules(unit: Unit, request: Request, analysis: Analysis, host: Unit | None, is_whole: bool) -> list[Finding]:
    """Raises CompileError for the errors, and returns the warnings."""
    findings = list(declarations.check(unit, request.chip))
    if not findings:
        findings += calls.check(unit, request, is_whole)
        if host:
            findings += calls.check_host(host, request.is_cpu_mode)
    for kernel, reached in analysis.reached.items():
        per_thread = analysis.spaces[kernel][0] is ExecutionSpace.THREAD
        findings += analysis.layout.check(kernel, reached, per_thread)
        findings += dynamic_ub_ways.check(unit, kernel, reached)
    if request.profiled:
        findings += profile_hooks.check_names(unit)
    if errors := [finding for finding in findings if finding.level == "error"]:
        # What one line does wrong inside a library is one mistake, so each line keeps its first finding.
        by_line = {finding.locations[0]: finding for finding in reversed(errors)}
        raise CompileError(list(reversed(by_line.values())))
    return list({finding.locations[0]: finding for finding in findings}.values())


def _host_module(unit: Unit, request: Request, analysis: Analysis, observer: Observer | None, is_object: bool) -> str:
    module = unit.original
    run = PassRunner("host", module, observer)
    run.show_input()
    run(entries.make_host_stubs, unit, analysis.parameters, analysis.keys)
    run(finishing.keep_runtime_calls_apart, module)
    roots = finishing.host_roots(unit)
    if request.checked:
        run(pinned_checks.instrument, unit, module, roots)
    if request.checked or is_object:
        run(thread_edges.instrument, unit, module, roots)
    return run(finishing.keep_reached, module, roots, for_debugger=request.debug)


def _vector_module(unit: Unit, request: Request, analysis: Analysis, observer: Observer | None) -> str:
    simt_roots = analysis.simt_roots()
    roots = list(dict.fromkeys(simt_roots + analysis.vfs))
    if not roots:
        return ""
    module = unit.module.copy()
    simt_code = _editable(unit, module, simt_roots)
    simt_code_of_users = [function for function in simt_code if not unit.is_emulators(function.name)]
    all_code = simt_code + [function for function in _editable(unit, module, analysis.vfs) if function not in simt_code]
    simd_code = _editable(unit, module, [vf for vf in analysis.vfs if vf not in simt_roots])
    keys = {root: analysis.keys[root] for root in roots}
    exported = [entries.symbol("vector", key) for key in keys.values()]

    run = PassRunner("vector", module, observer)
    run(entries.drop_scope_waits, unit, module)
    run(arithmetic.apply_thread_rules, simt_code)
    run(polling.refresh_reads, simt_code, refreshes=lambda callee: "refreshes-cache" in unit.tags[callee])
    analysis.note_polls(run(polling.instrument, module, simt_code))
    run(reconvergence.converge_at_volatiles, module, simt_code_of_users)
    if request.profiled:
        run(profile_hooks.instrument, unit, module, all_code, simt_roots)
    if request.seeded:
        run(switch_points.instrument, unit, module, simt_code, is_scalar=False)
    if analysis.shadows:
        # This comes after the passes that add switches, so that none is between a hook and its access.
        run(access_checks.instrument, unit, module, roots, analysis.shadows)
    if request.seeded or request.checked:
        run(switch_points.poison_locals, module, all_code)
    if request.checked:
        run(pipe_order.note_loops, module, simd_code)
    if request.seeded:
        run(switch_points.make_stores_late, simt_code_of_users)
    if request.seeded and not request.profiled:
        run(pipe_order.allow_reordering, unit, module, simt_roots, simd_code)
    if request.checked:
        run(pipe_order.follow_registers, unit, module, simd_code)
        run(access_checks.inline_into_thread_loops, unit, module, simt_roots)
    run(loop_indices.instrument, module, analysis.vfs)
    if request.on_cluster:
        run(store_marks.instrument, unit, module, simt_roots, plain_stores=True)
    analysis.on_fibers = run(vector_entries.add, module, keys, simt_roots, analysis.parameters, request)
    fiber_roots = [root for root in simt_roots if analysis.on_fibers[root]]
    run(reconvergence.instrument, module, fiber_roots, is_exempt=unit.is_left_alone)
    if not fiber_roots:
        run(reconvergence.drop_atomic_turns, module, exported)
    run(finishing.mark_position_constant, module, exported)
    return _finish(run, unit, request, exported)


def _scalar_module(unit: Unit, request: Request, analysis: Analysis, observer: Observer | None) -> str:
    kernels = analysis.kernels_in(ExecutionSpace.SCALAR)
    if not kernels:
        return ""
    module = unit.module.copy()
    exported = {kernel: entries.symbol("scalar", analysis.keys[kernel]) for kernel in kernels}

    run = PassRunner("scalar", module, observer)
    run(entries.replace_vfs_by_issue, module, {vf: analysis.keys[vf] for vf in analysis.vfs}, analysis.simt_vfs())
    code = _editable(unit, module, kernels)
    analysis.note_polls(run(polling.instrument, module, code))
    if request.seeded:
        run(switch_points.instrument, unit, module, code, is_scalar=True)
    if analysis.shadows:
        run(access_checks.instrument, unit, module, kernels, analysis.shadows)
    if request.seeded or request.checked:
        run(switch_points.poison_locals, module, code)
        run(pipe_order.mark_vector_calls, unit, module, code, request.chip)
    if request.profiled:
        run(profile_hooks.instrument, unit, module, code, threads=())
    run(scalar_cache.instrument, code)
    if request.on_cluster:
        run(store_marks.instrument, unit, module, kernels, plain_stores=False)
    run(entries.add_scalar_entries, module, exported)
    return _finish(run, unit, request, list(exported.values()))


def _finish(run: PassRunner, unit: Unit, request: Request, entry_symbols: Sequence[str]) -> str:
    """The last passes of both device modules."""
    module, enter_hook = run.module, f"@spmd.enter.{run.name}.{unit.index}"
    exported = [*entry_symbols, enter_hook]
    run(entries.add_enter_hook, module, enter_hook)
    run(ub_layout.mark_offsets_constant, module)
    exported += run(vector_maths.name_variants, module, exported)
    run(finishing.internalize, module, exported)
    run(finishing.keep_engine_calls_apart, module, exported)
    if request.profiled:
        text = run(profile_hooks.redirected_text, module, exported)
    else:
        text = run(finishing.keep_reached, module, exported, for_debugger=request.debug)
    return run(bfloat.as_integers, text)


def _editable(unit: Unit, module: ir.Module, roots: list[str]) -> list[ir.Function]:
    """The functions that the roots run themselves, and not through a VF, except those that passes leave alone."""
    return [
        function
        for function in module.definitions(module.reachable(roots, stop=unit.is_vf))
        if not unit.is_left_alone(function.name) and (function.name in roots or not unit.is_vf(function.name))
    ]

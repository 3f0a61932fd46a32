"""Compiles a source for the device, and again for the host if its host code is different there."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler.dialects.repairs import Repairs
from spmd_ascend.compiler.errors import CompileError, broken_rule
from spmd_ascend.compiler.frontend import compile_to_ir, diagnostics, host_text, instances
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.sources import Sources
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_library
from spmd_ascend.compiler.rules import calls, cpu_mode


class Compiled(NamedTuple):
    """`host` is None if the host's side was not read. `source` gives all the kernels that the host launches.

    `device_text` is what `device` was compiled from.
    """

    source: Source
    device_text: str
    device_ir: str
    device: Unit
    host: Unit | None
    warnings: list[Finding]


def compile_both(source: Source) -> Compiled:
    """It tries again for as long as `Repairs` finds something to mend."""
    text, request = source.reading.device.text, source.request
    repairs = Repairs.for_library_names(text, request, device_library.has)
    while True:
        try:
            compiled = _compile_both(source, repairs)
        except CompileError as error:
            more = repairs.after_errors(error.findings, text, request)
            if more is repairs and source.reading.host:
                more = repairs.after_errors(error.findings, source.reading.host.text, request)
            if more is repairs:
                raise CompileError(repairs.as_written(error.findings)) from None
        else:
            if request.is_cpu_mode:
                more = repairs.with_runs_on_cores(cpu_mode.runs_without_a_kernel(compiled.device))
            else:
                more = repairs.after_crossings(calls.called_from_the_wrong_side(compiled.device), text, request)
            if more is repairs:
                return compiled
        repairs = more


def _compile_both(source: Source, repairs: Repairs) -> Compiled:
    reading = source.reading
    text, device, warnings = _compile(source, reading.device, repairs, for_device=True)
    host = device if reading.host or reading.is_hosts_too else None
    if part := host_text.host_part(source, DEVICE_SPACES, repairs.needs_both_sides):
        for_the_host = source._replace(request=source.request.for_the_host)
        try:
            _, own_unit, host_warnings = _compile(for_the_host, part, repairs, for_device=False)
        except CompileError as error:
            raise CompileError(
                diagnostics.on_the_host_side(error.findings) if reading.host else error.findings
            ) from None
        host = host and own_unit
        warnings += host_warnings
        if missing := [kernel for kernel in own_unit.kernels if kernel not in device.kernels]:
            source, text, device = _with_instances(source, own_unit, missing, repairs)
    warnings = [*reading.warnings, *warnings, *repairs.warnings(source.request)]
    distinct = {(warning.message, *warning.locations): warning for warning in warnings}
    device_text = repairs.applied(source.reading.device.text, source.request, for_device=True)
    return Compiled(source, device_text, text, device, host, list(distinct.values()))


def _compile(source: Source, part: UsersPart, repairs: Repairs, for_device: bool) -> tuple[str, Unit, list[Finding]]:
    """Returns the IR as clang wrote it, its unit, and the warnings."""
    part = dataclasses.replace(part, text=repairs.applied(part.text, source.request, for_device))
    text, warnings = compile_to_ir.to_ir(source.request, part)
    files = {file for file, is_library in part.named.items() if not is_library}
    sources = Sources(files, lambda: compile_to_ir.expanded(source.request, part))
    unit = Unit(source.number, text, sources)
    if source.request.is_cpu_mode:
        cpu_mode.mark_device_functions(unit)
    return text, unit, warnings


def _with_instances(source: Source, host: Unit, kernels: list[str], repairs: Repairs) -> tuple[Source, str, Unit]:
    """Compiles the device's side again, with the instances of kernel templates that only the host's side launches."""
    uses = instances.text_that_uses(*map(host.debug.qualified_name, kernels))
    part = dataclasses.replace(source.reading.device, text=source.reading.device.text + uses)
    hint = Detail("help: define and launch it outside any test of __NPU_ARCH__ or its kin")

    def refusal(kernel: str) -> CompileError:
        message = f"the kernel {host.debug.name(kernel)} exists only where the host reads this file"
        return CompileError([broken_rule(message, host.location(kernel), hint)])

    try:
        text, device, _ = _compile(source, part, repairs, for_device=True)
    except CompileError:
        raise refusal(kernels[0]) from None
    for kernel in kernels:
        if kernel not in device.kernels:
            raise refusal(kernel)
    return source._replace(reading=dataclasses.replace(source.reading, device=part)), text, device

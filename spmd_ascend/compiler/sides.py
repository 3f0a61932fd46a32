"""Compiles a source for the device, and again for the host if its host code is different there."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler.errors import CompileError, broken_rule
from spmd_ascend.compiler.frontend import compile_to_ir, diagnostics, host_text, instances
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.sources import Sources
from spmd_ascend.compiler.frontend.users_part import UsersPart
from spmd_ascend.compiler.ir.qualifiers import DEVICE_SPACES
from spmd_ascend.compiler.ir.unit import Unit


class Compiled(NamedTuple):
    """`host` is None if the host's side was not read. `source` gives all the kernels that the host launches."""

    source: Source
    device_ir: str
    device: Unit
    host: Unit | None
    warnings: list[Finding]


def compile_both(source: Source) -> Compiled:
    reading = source.reading
    text, device, warnings = _compile(source, reading.device)
    host = device if reading.host or reading.is_hosts_too else None
    if part := host_text.host_part(source, DEVICE_SPACES):
        try:
            _, host, host_warnings = _compile(source._replace(request=source.request.for_the_host), part)
        except CompileError as error:
            raise CompileError(diagnostics.on_the_host_side(error.findings)) from None
        warnings += host_warnings
        if missing := [kernel for kernel in host.kernels if kernel not in device.kernels]:
            source, text, device = _with_instances(source, host, missing)
    distinct = {(warning.message, *warning.locations): warning for warning in [*reading.warnings, *warnings]}
    return Compiled(source, text, device, host, list(distinct.values()))


def _compile(source: Source, part: UsersPart) -> tuple[str, Unit, list[Finding]]:
    """Returns the IR as clang wrote it, its unit, and the warnings."""
    text, warnings = compile_to_ir.to_ir(source.request, part)
    files = {file for file, is_library in part.named.items() if not is_library}
    sources = Sources(files, lambda: compile_to_ir.expanded(source.request, part))
    return text, Unit(source.number, text, sources), warnings


def _with_instances(source: Source, host: Unit, kernels: list[str]) -> tuple[Source, str, Unit]:
    """Compiles the device's side again, with the instances of kernel templates that only the host's side launches."""
    uses = instances.text_that_uses(*map(host.debug.qualified_name, kernels))
    part = dataclasses.replace(source.reading.device, text=source.reading.device.text + uses)
    hint = Detail("help: define and launch it outside any test of __NPU_ARCH__ or its kin")

    def refusal(kernel: str) -> CompileError:
        message = f"the kernel {host.debug.name(kernel)} exists only where the host reads this file"
        return CompileError([broken_rule(message, host.location(kernel), hint)])

    try:
        text, device, _ = _compile(source, part)
    except CompileError:
        raise refusal(kernels[0]) from None
    for kernel in kernels:
        if kernel not in device.kernels:
            raise refusal(kernel)
    return source._replace(reading=dataclasses.replace(source.reading, device=part)), text, device

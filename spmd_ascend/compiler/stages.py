"""Takes sources through the front end, the passes, the optimiser and the linker.

`lower_program` does the first two. That finds the user's mistakes and describes the kernels. `make_program` does all
four, or goes on from what `lower_program` has made.
"""

from __future__ import annotations

import dataclasses
import re
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from host_runtime.background import Background
from host_runtime.findings import Finding
from host_runtime.program import Program
from spmd_ascend.compiler import kernels_alone, lowering, sides
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import diagnostics
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.sources import Sources
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.instrument import atomic_results
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_links, hoisted_lines, ragged_rows
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.simt import full_masks
from spmd_ascend.compiler.toolchain import clang, native_libraries

_LIBRARY, _EXECUTABLE = "kernels.so", "main"

# A shared library may leave symbols undefined, and ours export only names that the passes make up. So the assembler or
# the linker can refuse one only for these things in its IR. They are rare, and a false match costs only time.
# Each pattern starts with plain text, which makes the search quick.
_CHECKED_ONLY_BY_LINKING = (
    r'asm [a-z ]*"[^"]',  # assembly that is not empty
    r"\ndeclare .* (?:hidden|protected) ",  # a function that no other library may define
    r" = extern\w* (?:dso_local )?(?:hidden|protected) ",  # likewise a variable
    r"\n@\S+ = (?:\w+ )*(?:thread_local|alias|ifunc)",
    r' section "',
    r'@"[^"\n]*@',  # a symbol with a version
    r'"dontcall-error"',
    r"\[\d{8,} x ",  # an array that may lie beyond the reach of a 32-bit offset
)


class _Module(NamedTuple):
    """IR that is ready for the optimiser, and lines of `assembly` to go into its object."""

    text: str
    request: Request
    assembly: Sequence[str] = ()
    may_be_masked: bool = False


class LoweredProgram(NamedTuple):
    """`outline` is the program without its binaries. There are `host_modules` only if there is a main()."""

    outline: Program
    host_modules: list[_Module]
    device_modules: list[_Module]

    @property
    def may_fail_to_link(self) -> bool:
        """Whether the sources may have a mistake that only the remaining stages can find."""
        if self.host_modules:
            return True
        without_metadata = [module.text.partition("\n!")[0] for module in self.device_modules]
        return any(re.search(pattern, code) for code in without_metadata for pattern in _CHECKED_ONLY_BY_LINKING)


def lower_program(sources: Sequence[Source], folder: Path) -> LoweredProgram:
    """Temporary files go into `folder`."""
    with Background() as pool:
        compiled_units = {compiled.device: compiled for compiled in pool.map(sides.compile_both, sources)}
    units = list(compiled_units)
    # Lowering edits a unit, so what they offer each other is read first.
    providers = {unit: [compiled_units[other] for other in device_links.providers(unit, units)] for unit in units}
    assembly = {unit: device_links.assembly(unit) for unit in units}
    parts = [_lower(compiled_units[unit], providers[unit], folder) for unit in units]

    has_main = any(part.has_main for part in parts)
    host_modules, device_modules, warnings = [], [], []
    for unit, source, part in zip(units, sources, parts, strict=True):
        if has_main:
            host_modules.append(_Module(part.host_module, source.request, assembly[unit]))
        for text, may_be_masked in part.device_modules:
            device_modules.append(_Module(text, source.request, may_be_masked=may_be_masked))
        warnings += compiled_units[unit].warnings + part.warnings
    is_checked = any(source.request.checked for source in sources)
    outline = Program(
        kernels=tuple(kernel for part in parts for kernel in part.kernels),
        library=None,
        executable=None,
        user_files=frozenset(file for source in sources for file in source.reading.files),
        warnings=tuple(warnings),
        checked=is_checked,
        follows_threads=is_checked and not clang.find().bundled,  # zig's C++ library hides its locks from the passes
    )
    return LoweredProgram(outline, host_modules, device_modules)


def make_program(sources: Sequence[Source], folder: Path, lowered: LoweredProgram | None = None) -> Program:
    """Its binaries go into `folder`, and its paths are relative to that."""
    with tempfile.TemporaryDirectory(dir=folder) as name, Background() as pool:
        scratch = Path(name)
        with_main = any(source.request.with_main for source in sources)
        shim = pool.submit(native_libraries.shim) if with_main else None
        lowered = lowered or lower_program(sources, scratch)
        host = [pool.submit(_optimise, module, scratch) for module in lowered.host_modules]
        device = [pool.submit(_optimise, module, scratch) for module in lowered.device_modules]
        given = dict.fromkeys(file for source in sources for file in source.request.objects)
        return dataclasses.replace(
            lowered.outline,
            library=_link(folder / _LIBRARY, device, "-shared") if device else None,
            executable=_link(folder / _EXECUTABLE, [*host, shim], "-pie", *given) if host and shim else None,
        )


def make_host_object(
    source: Source, assembly_holding: Callable[[Source], Sequence[str]], scratch: Path
) -> tuple[Path, list[Finding]]:
    """Returns an object with the source's host code, and the warnings. `assembly_holding` puts the source into it."""
    compiled = sides.compile_both(source)
    assembly = [*assembly_holding(kernels_alone.source_of(compiled)), *device_links.assembly(compiled.device)]
    lowered = lowering.lower(
        compiled.device, source.request, compiled.host, with_device=False, is_object=True, text=compiled.device_text
    )
    made = _optimise(_Module(lowered.host_module, source.request, assembly), scratch)
    return made, compiled.warnings + lowered.warnings


def _lower(compiled: sides.Compiled, providers: Sequence[sides.Compiled], folder: Path) -> lowering.Lowered:
    """`providers` define device functions that it needs."""
    unit, request = compiled.device, compiled.source.request
    lowered = lowering.lower(unit, request, compiled.host, with_device=not providers, text=compiled.device_text)
    if providers and unit.kernels:
        group = [compiled, *providers]
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            text = device_links.link([member.device_ir for member in group], Path(scratch))
        sources = Sources.joined([member.device.sources for member in group])
        whole = lowering.lower(Unit(unit.index, text, sources, unit.kernels), request, host=None)
        lowered.kernels, lowered.device_modules = whole.kernels, whole.device_modules
    return lowered


def _optimise(module: _Module, scratch: Path) -> Path:
    """Returns its object."""
    request, file = module.request, Path(tempfile.mkdtemp(dir=scratch), "module.ll")
    escaped_lines = (line.replace('"', "\\22") for line in module.assembly)
    text = hoisted_lines.note(module.text) if module.may_be_masked else module.text
    file.write_bytes(encode(text + "".join(f'module asm "{line}"\n' for line in escaped_lines)))
    flags = [*clang.CODE_FLAGS, request.cpu_flag, "-gdwarf-4", "-w", "-mllvm", "-trap-unreachable"]
    flags += ["-mllvm", "-enable-tail-merge=false"]  # which can merge equal calls of two lines in spite of `nomerge`
    if request.seeded:  # its loops have so many blocks that this pass must not start again after each change
        flags += ["-mllvm", "-cgpp-huge-func=200"]
    if request.debug:
        flags.append("-O0")

    def run_clang(*options: str | Path) -> bytes:
        done = clang.find().clang(*flags, file, *options)
        clang.must(done, f"compile the code that was generated for {request.files[0].name}")
        return done.stdout

    late_passes: list[Callable[[str], str]] = []
    if module.may_be_masked:
        late_passes += [hoisted_lines.restore, ragged_rows.add_prefetches, full_masks.add_fast_paths]
    if request.on_cluster and atomic_results.has_atomics(module.text):
        late_passes.append(atomic_results.mark_unused)
    if late_passes:
        optimised = decode(run_clang("-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-"))
        for late_pass in late_passes:
            optimised = late_pass(optimised)
        file.write_bytes(encode(optimised))
        flags += ["-Xclang", "-disable-llvm-passes"]
    run_clang("-c", "-o", file.with_suffix(".o"))
    return file.with_suffix(".o")


def _link(output: Path, objects: Sequence[Future[Path]], kind: str, *given: Path) -> Path:
    """Returns the output's name, without its folder."""
    made = (future.result() for future in objects)
    done = clang.find().link(output, kind, *made, *given, native_libraries.narrow_floats())
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    return Path(output.name)

"""Takes sources through the front end, the passes, the optimiser and the linker."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from host_runtime.findings import Finding
from host_runtime.program import Program
from spmd_ascend.compiler import lowering, sides
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import diagnostics
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.sources import Sources
from spmd_ascend.compiler.frontend.tokens import decode, encode
from spmd_ascend.compiler.ir.unit import Unit
from spmd_ascend.compiler.passes import device_links
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.simt import full_masks
from spmd_ascend.compiler.toolchain import clang, native_libraries

_LIBRARY, _EXECUTABLE = "kernels.so", "main"


def _optimise(
    text: str, request: Request, scratch: Path, assembly: Sequence[str] = (), may_be_masked: bool = False
) -> Path:
    file = Path(tempfile.mkdtemp(dir=scratch), "module.ll")
    file.write_bytes(encode(text + "".join('module asm "{}"\n'.format(each.replace('"', "\\22")) for each in assembly)))
    flags = [
        *clang.CODE_FLAGS,
        request.cpu_flag,
        "-gdwarf-4",
        "-w",
        "-mllvm",
        "-trap-unreachable",
        *["-O0"] * request.debug,
    ]

    def run_clang(*options: str | Path) -> bytes:
        done = clang.find().clang(*flags, file, *options)
        clang.must(done, f"compile the code that was generated for {request.files[0].name}")
        return done.stdout

    if may_be_masked:
        optimised = decode(run_clang("-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-"))
        file.write_bytes(encode(full_masks.add_plain_twins(optimised)))
        flags += ["-Xclang", "-disable-llvm-passes"]
    run_clang("-c", "-o", file.with_suffix(".o"))
    return file.with_suffix(".o")


def _link(output: Path, objects: Sequence[Future[Path]], kind: str) -> Path | None:
    if not objects:
        return None
    done = clang.find().link(output, kind, *(each.result() for each in objects), native_libraries.narrow_floats())
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    return Path(output.name)


def make_host_object(
    source: Source, carry: Callable[[Source], Sequence[str]], scratch: Path
) -> tuple[Path, list[Finding]]:
    """`carry` gives the assembly that holds a source in the object."""
    compiled = sides.compile_both(source)
    assembly = [*carry(compiled.source), *device_links.assembly(compiled.device)]
    lowered = lowering.lower(compiled.device, source.request, compiled.host, with_device=False)
    return _optimise(lowered.host_module, source.request, scratch, assembly), compiled.warnings + lowered.warnings


def _lower(compiled: sides.Compiled, providers: Sequence[sides.Compiled], scratch: Path) -> lowering.Lowered:
    """`providers` define device functions that it needs."""
    unit, request = compiled.device, compiled.source.request
    lowered = lowering.lower(unit, request, compiled.host, with_device=not providers)
    if providers and unit.kernels:
        group = [compiled, *providers]
        text = device_links.link([each.device_ir for each in group], Path(tempfile.mkdtemp(dir=scratch)))
        sources = Sources.joined([each.device.sources for each in group])
        whole = lowering.lower(Unit(unit.index, text, sources, unit.kernels), request, host=None)
        lowered.kernels, lowered.device_modules = whole.kernels, whole.device_modules
    return lowered


def make_program(sources: Sequence[Source], folder: Path) -> Program:
    """Its paths are relative to `folder`."""
    with tempfile.TemporaryDirectory(dir=folder) as name, ThreadPoolExecutor() as pool:
        scratch = Path(name)
        shim = pool.submit(native_libraries.shim) if any(each.request.with_main for each in sources) else None
        units = {each.device: each for each in pool.map(sides.compile_both, sources)}
        # Lowering edits a unit, so what they offer each other is read first.
        needed = {unit: [units[each] for each in device_links.providers(unit, list(units))] for unit in units}
        assembly = {unit: device_links.assembly(unit) for unit in units}
        parts = [_lower(compiled, needed[unit], scratch) for unit, compiled in units.items()]

        host, device = [], []
        for unit, source, part in zip(units, sources, parts, strict=True):
            if any(each.has_main for each in parts):
                host.append(pool.submit(_optimise, part.host_module, source.request, scratch, assembly[unit]))
            device += [
                pool.submit(_optimise, text, source.request, scratch, (), may_be_masked)
                for text, may_be_masked in part.device_modules
            ]
        return Program(
            kernels=tuple(kernel for part in parts for kernel in part.kernels),
            library=_link(folder / _LIBRARY, device, "-shared"),
            executable=_link(folder / _EXECUTABLE, [*host, shim], "-pie") if host and shim else None,
            user_files=frozenset(file for each in sources for file in each.reading.files),
            warnings=tuple(
                warning
                for compiled, part in zip(units.values(), parts, strict=True)
                for warning in compiled.warnings + part.warnings
            ),
            checked=any(each.request.checked for each in sources),
        )

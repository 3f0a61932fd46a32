"""Takes sources through the front end, the passes, the optimiser and the linker."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from host_runtime.findings import Finding
from host_runtime.program import Program
from spmd_ascend.compiler import device_links, diagnostics, frontend, full_masks, lowering, support, toolchain
from spmd_ascend.compiler.build import Source
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import Request
from spmd_ascend.compiler.sources import Sources
from spmd_ascend.compiler.tokens import decode, encode
from spmd_ascend.compiler.unit import Unit

_LIBRARY, _EXECUTABLE = "kernels.so", "main"


def _to_ir(source: Source, scratch: Path) -> tuple[str, list[Finding]]:
    return frontend.to_ir(source.request, source.request.files[0], source.contents, Path(tempfile.mkdtemp(dir=scratch)))


def _optimise(
    text: str, request: Request, scratch: Path, assembly: Sequence[str] = (), may_be_masked: bool = False
) -> Path:
    file = Path(tempfile.mkdtemp(dir=scratch), "module.ll")
    file.write_bytes(encode(text + "".join('module asm "{}"\n'.format(each.replace('"', "\\22")) for each in assembly)))
    flags = [
        *toolchain.CODE_FLAGS,
        request.cpu_flag,
        "-gdwarf-4",
        "-w",
        "-mllvm",
        "-trap-unreachable",
        *["-O0"] * request.debug,
    ]

    def clang(*options: str | Path) -> bytes:
        done = toolchain.find().clang(*flags, file, *options)
        toolchain.must(done, f"compile the code that was generated for {request.files[0].name}")
        return done.stdout

    if may_be_masked:
        optimised = decode(clang("-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-"))
        file.write_bytes(encode(full_masks.add_plain_twins(optimised)))
        flags += ["-Xclang", "-disable-llvm-passes"]
    clang("-c", "-o", file.with_suffix(".o"))
    return file.with_suffix(".o")


def _link(output: Path, objects: Sequence[Future[Path]], kind: str) -> Path | None:
    if not objects:
        return None
    done = toolchain.find().link(output, kind, *(each.result() for each in objects), support.narrow_floats())
    if done.returncode != 0:
        raise CompileError(diagnostics.link_errors(done.stderr))
    return Path(output.name)


def make_host_object(source: Source, assembly: Sequence[str], scratch: Path) -> tuple[Path, list[Finding]]:
    text, warnings = _to_ir(source, scratch)
    unit = Unit(source.number, text, Sources(source.contents))
    assembly = [*assembly, *device_links.assembly(unit)]
    lowered = lowering.lower(unit, source.request, with_device=False)
    return _optimise(lowered.host_module, source.request, scratch, assembly), warnings + lowered.warnings


def make_program(sources: Sequence[Source], folder: Path) -> Program:
    """Its paths are relative to `folder`."""
    with tempfile.TemporaryDirectory(dir=folder) as name, ThreadPoolExecutor() as pool:
        scratch = Path(name)
        shim = pool.submit(support.shim) if any(each.request.with_main for each in sources) else None
        compiled = list(pool.map(lambda each: _to_ir(each, scratch), sources))
        units = {
            Unit(each.number, text, Sources(each.contents)): each
            for each, (text, _) in zip(sources, compiled, strict=True)
        }
        texts = {unit: text for unit, (text, _) in zip(units, compiled, strict=True)}
        # Lowering edits a unit, so what they offer each other is read first.
        needed = {unit: device_links.providers(unit, list(units)) for unit in units}
        assembly = {unit: device_links.assembly(unit) for unit in units}
        parts: list[lowering.Lowered] = []
        for unit, source in units.items():
            parts.append(lowering.lower(unit, source.request, with_device=not needed[unit]))
            if needed[unit] and unit.kernels:
                group = [unit, *needed[unit]]
                text = device_links.link([texts[each] for each in group], Path(tempfile.mkdtemp(dir=scratch)))
                files = Sources({file: content for each in group for file, content in units[each].contents.items()})
                whole = lowering.lower(Unit(source.number, text, files, unit.kernels), source.request, with_host=False)
                parts[-1].kernels, parts[-1].device_modules = whole.kernels, whole.device_modules

        host, device = [], []
        for (unit, source), part in zip(units.items(), parts, strict=True):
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
            user_files=frozenset(file for each in sources for file in each.contents),
            warnings=tuple(
                each for (_, clangs), part in zip(compiled, parts, strict=True) for each in clangs + part.warnings
            ),
            checked=any(each.request.checked for each in sources),
        )

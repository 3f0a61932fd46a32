"""Builds a program, or finds it in the cache."""

from __future__ import annotations

import dataclasses
import functools
import pickle
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import host_runtime
from host_runtime.program import Program
from spmd_ascend.compiler import cache, diagnostics, frontend, support, toolchain
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.frontend import Request
from spmd_ascend.compiler.tokens import encode

_LIBRARY, _EXECUTABLE, _DESCRIPTION = "kernels.so", "main", "program.pickle"


@functools.cache
def _compiler_identity() -> str:
    files = [*sorted(Path(__file__).parent.glob("*.py")), *sorted(Path(host_runtime.__file__).parent.glob("*.py"))]
    return cache.digest([support.identity(), *(file.read_bytes() for file in files)])


def build(request: Request) -> Program:
    """The preprocessor runs every time. It is quick, and nothing less notices a new header that hides an old one."""
    contents = [frontend.user_files(request, file) for file in request.files]
    key = cache.digest(
        [_compiler_identity(), request, *(part for unit in contents for item in unit.items() for part in item)]
    )
    folder = cache.entry(key, lambda into: _Build(request, into).run(contents))
    program: Program = pickle.loads((folder / _DESCRIPTION).read_bytes())
    return dataclasses.replace(
        program,
        library=program.library and folder / program.library,
        executable=program.executable and folder / program.executable,
    )


class _Build:
    def __init__(self, request: Request, folder: Path) -> None:
        self._request, self._folder = request, folder
        self._tools = toolchain.find()

    def run(self, contents: Sequence[dict[str, bytes]]) -> None:
        # A cached run has no use for the passes, so it does not import them.
        from spmd_ascend.compiler.lowering import lower
        from spmd_ascend.compiler.sources import Sources
        from spmd_ascend.compiler.unit import Unit

        request = self._request
        with tempfile.TemporaryDirectory(dir=self._folder) as name, ThreadPoolExecutor() as pool:
            scratch = Path(name)
            shim = pool.submit(support.shim) if request.with_main else None
            texts = [
                pool.submit(frontend.to_ir, request, file, own, Path(tempfile.mkdtemp(dir=scratch)))
                for file, own in zip(request.files, contents, strict=True)
            ]
            units, warnings = [], []
            for index, (compiled, own) in enumerate(zip(texts, contents, strict=True)):
                text, clangs = compiled.result()
                units.append(lower(Unit(index, text, Sources(own)), request))
                warnings += clangs + units[-1].warnings

            def start(kind: str, modules: list[str]) -> list[Future[Path]]:
                return [pool.submit(self._optimise, text, scratch / f"{kind}{i}.ll") for i, text in enumerate(modules)]

            has_main = any(unit.has_main for unit in units)
            host = start("host", [unit.host_module for unit in units] if has_main else [])
            device = start("device", [text for unit in units for text in unit.device_modules])
            program = Program(
                kernels=tuple(kernel for unit in units for kernel in unit.kernels),
                library=self._link(_LIBRARY, device, "-shared"),
                executable=self._link(_EXECUTABLE, [*host, shim], "-pie") if host and shim else None,
                user_files=frozenset(name for own in contents for name in own),
                warnings=tuple(warnings),
                checked=request.checked,
            )
        (self._folder / _DESCRIPTION).write_bytes(pickle.dumps(program))

    def _optimise(self, text: str, file: Path) -> Path:
        file.write_bytes(encode(text))
        flags = (*toolchain.CODE_FLAGS, self._request.cpu_flag, "-gdwarf-4", "-w", "-mllvm", "-trap-unreachable")
        done = self._tools.clang(*flags, "-c", file, "-o", file.with_suffix(".o"))
        toolchain.must(done, f"compile the code that was generated for {self._request.files[0].name}")
        return file.with_suffix(".o")

    def _link(self, name: str, objects: Sequence[Future[Path]], kind: str) -> Path | None:
        if not objects:
            return None
        files = [each.result() for each in objects]
        done = self._tools.link(self._folder / name, kind, *files, support.narrow_floats())
        if done.returncode != 0:
            raise CompileError(diagnostics.link_errors(done.stderr))
        return Path(name)

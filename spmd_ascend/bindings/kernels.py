"""compile(), and the kernels that it returns."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import os
import re
import warnings
import weakref
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path

from host_runtime import program
from host_runtime.device import Device
from host_runtime.host import Host
from spmd_ascend import device_profiles
from spmd_ascend.bindings import runtime
from spmd_ascend.bindings.arguments import Arguments
from spmd_ascend.bindings.tiling import header_for
from spmd_ascend.compiler import build, objects
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.toolchain import cache

PathLike = str | os.PathLike[str]

_INSTANCE = re.compile(r"[\w:]+ *<[\w:<>,*&+\-() ]*>")


def compile(
    *files: PathLike,
    source: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[PathLike] = (),
    device: PathLike | None = None,
    tiling: object = None,
) -> Module:
    """Compiles Ascend C files, or `source`, and returns their kernels. A main() is not needed, and is not run.

    A define whose value is None has no value. Errors for `device` are raised now; a Runtime of another device,
    or with a seed, checks or a cluster, compiles the kernels again for its own use. The files may
    instead be shared libraries from `spmd-ascend cc`. `tiling` is the dtype of the record that GET_TILING_DATA reads,
    or a dict from the names of structs to their dtypes, of which it reads the first.
    """
    if bool(files) == (source is not None):
        raise TypeError("compile() takes either files or source=")
    _check_arguments(files, source, defines, include_dirs)
    paths = [Path(file).absolute() for file in files]
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    folders = [Path(folder).absolute() for folder in include_dirs]
    if source is not None:
        paths.append(_saved(source.encode(errors="surrogateescape")))
        folders.append(Path.cwd())
    macros = tuple(_macro(name, value) for name, value in (defines or {}).items())
    linked = objects.Linked(paths) if all(map(objects.is_binary, paths)) else None
    if linked and (macros or folders or tiling is not None):
        raise TypeError(f"{paths[0].name} is already built, so it takes no defines, include_dirs or tiling")
    description = runtime.load_device(
        device_profiles.of_architecture(linked.arch) if linked and device is None else device
    )
    flags = () if tiling is None else ("-include", str(header_for(tiling)))
    request = Request(tuple(paths), macros, tuple(folders), description, with_main=False, include_flags=flags)
    return Module(request, (linked or build.SourceFiles()).program, device_is_chosen=device is not None)


def _check_arguments(files: Iterable[object], source: object, defines: object, include_dirs: object) -> None:
    for file in files:
        if not isinstance(file, str | os.PathLike):
            raise TypeError(f"compile() takes each file as an argument of its own, and {file!r} is no path")
        if isinstance(file, str) and "\n" in file and "__global__" in file:
            raise ValueError("compile() takes the paths of files: give a program's text as source=")
    if not isinstance(source, str | None):
        raise TypeError(f"source must be the program's text as a str, not {type(source).__name__}")
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines is {defines!r}, and must be a dict from the names of macros to their values")
    if not isinstance(include_dirs, Iterable | os.PathLike):
        raise TypeError(f"include_dirs is {include_dirs!r}, and must be a list of folders")


def _saved(text: bytes) -> Path:
    """Reports quote the source, so it needs a file that lasts."""

    def write(folder: Path) -> None:
        (folder / "<source>").write_bytes(text)

    return cache.entry(cache.digest(["source", text]), write) / "<source>"


def _macro(name: str, value: object) -> str:
    if not isinstance(name, str) or not name.partition("(")[0].isidentifier() or re.search("[\n\0]", f"{name}{value}"):
        raise ValueError(f"defines: {name!r} must be a macro's name, and its value one line")
    return name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"


def _squeezed(name: str) -> str:
    """Also without the suffixes of integers, which a template's arguments have."""
    return re.sub(r"\b(\d+)[UL]+\b", r"\1", "".join(name.split()))


class Module:
    """Kernels by name: `module.add`, or `module["axpy<float>"]` where that alone tells them apart."""

    def __init__(
        self,
        request: Request,
        make: Callable[[Request], program.Program],
        warned: Container[str] = (),
        *,
        device_is_chosen: bool,
    ) -> None:
        self._device_is_chosen = device_is_chosen
        self._make = make
        self._instances: dict[str, Kernel] = {}
        self._request = request
        self._programs = {(request.device, False, False, False): make(request)}
        for warning in self._warnings():
            if warning not in warned:
                warnings.warn(warning, RuntimeWarning, stacklevel=3)

    def _program(self, device: Device, host: Host | None = None, seeded: bool = False) -> program.Program:
        checked, on_cluster = (host.checker is not None, not host.memory.gm_is_here) if host else (False, False)
        key = device, seeded, checked, on_cluster
        if key not in self._programs or not _is_on_disk(self._programs[key]):
            request = dataclasses.replace(
                self._request, device=device, seeded=seeded, checked=checked, on_cluster=on_cluster
            )
            self._programs[key] = self._make(request)
        return self._programs[key]

    def _find(self, name: str, built: program.Program) -> program.Kernel:
        found = _named(name, built)
        # Several files may each hold the same instance of a template.
        if len({(_signature(kernel), kernel.location) for kernel in found}) == 1:
            return found[0]
        if found:
            raise KeyError(f"{name} could be any of {[_signature(each) for each in found]}: index by one of those")
        listed = ", ".join(kernel.name for kernel in built.kernels) or "none"
        raise KeyError(f"no kernel is named {name} (there are: {listed}); a template needs all its arguments in <>")

    def __getitem__(self, name: str) -> Kernel:
        if not isinstance(name, str):
            raise TypeError(f"a module is indexed by a kernel's name, as in ops.add[blocks](...), not by {name!r}")
        has_source = not self._program(self._request.device).prebuilt
        if not (has_source and _INSTANCE.fullmatch(name)) or _named(name, self._program(self._request.device)):
            return Kernel(self, name)
        if name not in self._instances:
            request = dataclasses.replace(self._request, instance=name)
            module = Module(request, self._make, self._warnings(), device_is_chosen=self._device_is_chosen)
            new = module._signatures() - self._signatures()  # none if the files have it under another spelling
            self._instances[name] = Kernel(module, new.pop()) if new else Kernel(self, name)
        return self._instances[name]

    def _signatures(self) -> set[str]:
        return set(map(_signature, self._program(self._request.device).kernels))

    def _warnings(self) -> list[str]:
        return list(map(str, self._program(self._request.device).warnings))

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or name in ("_request", "_programs", "_make", "_instances"):
            raise AttributeError(name)
        try:
            kernel = self.__dict__[name] = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        return kernel

    def __dir__(self) -> list[str]:
        return sorted(set(map(_unqualified, self._program(self._request.device).kernels)))

    def __repr__(self) -> str:
        return f"<kernels {', '.join(kernel.name for kernel in self._program(self._request.device).kernels)}>"


def _is_on_disk(built: program.Program) -> bool:
    """The cache may be deleted at any time."""
    return built.library is None or built.library.exists()


def _named(name: str, built: program.Program) -> list[program.Kernel]:
    for spell in (_signature, lambda each: each.name, _unqualified):
        if found := [kernel for kernel in built.kernels if _squeezed(spell(kernel)) == _squeezed(name)]:
            return found
    return []


def _same_chip(one: Device, other: Device) -> bool:
    return dataclasses.replace(one, name=other.name) == other


def _signature(kernel: program.Kernel) -> str:
    return f"{kernel.name}({', '.join(parameter.type.name for parameter in kernel.parameters)})"


def _unqualified(kernel: program.Kernel) -> str:
    return kernel.name.partition("<")[0].rpartition("::")[2]


class Kernel:
    """Index it with the parts of `<<<...>>>`, and call that with the arguments."""

    def __init__(self, module: Module, name: str) -> None:
        self._module, self._name = module, name
        self._first = module._find(name, module._program(module._request.device))
        self._found: dict[Path | None, program.Kernel] = {}
        self._runtimes: weakref.WeakSet[runtime.Runtime] = weakref.WeakSet()

    def __getitem__(self, parts: object) -> Callable[..., None]:
        def launch(*values: object, tiling_key: int = 0) -> None:
            if not 0 <= operator.index(tiling_key) < 1 << 64:
                raise ValueError(f"tiling_key is {tiling_key}, and must be 0 to {(1 << 64) - 1}")
            listed = parts if isinstance(parts, tuple) else (parts,)
            target = runtime.runtime_for([*listed, *values])
            built = self._program_for(target)
            if built.library not in self._found:
                self._found[built.library] = self._module._find(self._name, built)
            kernel = self._found[built.library]
            target._launch(built, kernel, listed, Arguments(kernel, values), int(tiling_key))

        return launch

    def _program_for(self, target: runtime.Runtime) -> program.Program:
        module, device = self._module, target._host.device
        own = module._request.device
        if module._device_is_chosen and not target._device_is_chosen and not _same_chip(own, device):
            raise ValueError(
                f"{self._first.name} was compiled for {own.name}, and the Runtime names no device, so is "
                f"{device.name}: give it the same device= as compile(), or --ascend-device under pytest"
            )
        is_first = target not in self._runtimes
        with target._time_stopped() if is_first else contextlib.nullcontext():  # it may have to be built
            built = module._program(device, target._host, target._seed is not None)
        self._runtimes.add(target)
        return built

    def __call__(self, *values: object) -> None:
        raise TypeError(f"a kernel needs its launch configuration, as in {_unqualified(self._first)}[blocks](...)")

    def __repr__(self) -> str:
        return f"<kernel {_signature(self._first)}>"

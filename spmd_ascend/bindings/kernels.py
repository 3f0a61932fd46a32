"""compile(), and the kernels that it returns."""

from __future__ import annotations

import dataclasses
import operator
import os
import re
import warnings
import weakref
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from host_runtime import program
from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.bindings import command, npu_tensors, process_runtime, runtime, settings
from spmd_ascend.bindings.arguments import Arguments
from spmd_ascend.bindings.calls import Variant
from spmd_ascend.bindings.tiling import header_for
from spmd_ascend.compiler import build, objects, vendor_flags
from spmd_ascend.compiler.frontend.reading import Source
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
    flags: str | Iterable[str] = (),
    strict: bool = False,
) -> Module:
    """Compiles Ascend C files, or `source`, and returns their kernels. A main() is not needed, and is not run.

    Errors for `device` are raised now. Another device, a seed, checks and a cluster each need their own variant of the
    kernels. The one for the open Runtime is built now, and any other at its first launch.

    The files may instead be shared libraries from `spmd-ascend cc`. A define whose value is None has no value. `tiling`
    is the dtype of the record that GET_TILING_DATA reads, or a dict from the names of structs to their dtypes, of which
    it reads the first. `flags` are those of the vendor's compiler that change behaviour, such as --cce-auto-sync=off.
    With `strict`, the compiler's warnings about portability are errors.
    """
    if bool(files) == (source is not None):
        raise TypeError("compile() takes either files or source=")
    _check_arguments(files, source)
    paths = [Path(file).absolute() for file in files]
    folders = folders_in(include_dirs)
    if source is not None:
        paths.append(saved_source(source))
        folders.append(Path.cwd())
    macros = macros_in(defines)
    own_flags = vendor_flags_in(flags)
    all_flags = own_flags.followed_by(command.orders().flags)
    linked = objects.Linked(paths, all_flags) if all(map(objects.is_binary, paths)) else None
    if linked and (macros or folders or tiling is not None):
        raise TypeError(f"{paths[0].name} is already built, so it takes no defines, include_dirs or tiling")
    if linked and own_flags.language:
        raise TypeError(f"{paths[0].name} is already built, so {own_flags.language[0]} comes too late: give it to cc")
    if device is None and own_flags.arch:
        device = device_profiles.of_architecture(own_flags.arch)
    description = settings.load_device(
        device_profiles.of_architecture(linked.arch) if linked and device is None else device
    )
    own_flags.check_chip(description)
    included = () if tiling is None else ("-include", str(header_for(tiling)))
    request = Request(tuple(paths), macros, tuple(folders), description, with_main=False, include_flags=included)
    request = dataclasses.replace(all_flags.applied_to(request), strict=bool(strict) or settings.is_strict_ordered())
    sources_for = (linked or build.SourceFiles()).sources
    return Module(request, sources_for, is_prebuilt=linked is not None, device_is_chosen=device is not None)


def _check_arguments(files: Iterable[object], source: object) -> None:
    for file in files:
        if not isinstance(file, str | os.PathLike):
            raise TypeError(f"compile() takes each file as an argument of its own, and {file!r} is no path")
        if isinstance(file, str) and "\n" in file and "__global__" in file:
            raise ValueError("compile() takes the paths of files: give a program's text as source=")
    if not isinstance(source, str | None):
        raise TypeError(f"source must be the program's text as a str, not {type(source).__name__}")


def macros_in(defines: Mapping[str, object] | None) -> tuple[str, ...]:
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines is {defines!r}, and must be a dict from the names of macros to their values")
    return tuple(_macro(name, value) for name, value in (defines or {}).items())


def folders_in(include_dirs: Iterable[PathLike] | PathLike) -> list[Path]:
    if isinstance(include_dirs, str | os.PathLike):
        return [Path(include_dirs).absolute()]
    if not isinstance(include_dirs, Iterable):
        raise TypeError(f"include_dirs is {include_dirs!r}, and must be a list of folders")
    return [Path(folder).absolute() for folder in include_dirs]


def vendor_flags_in(flags: str | Iterable[str]) -> vendor_flags.VendorFlags:
    words = list(flags) if isinstance(flags, Iterable) and not isinstance(flags, str) else [flags]
    if not all(isinstance(word, str) for word in words):
        raise TypeError(f"flags is {flags!r}, and must be a str or a list of them")
    taken, others = vendor_flags.VendorFlags.taken_from(" ".join(words).split())
    if others:
        raise ValueError(f"flags: compile() does not take {others[0]}, but only {vendor_flags.SUMMARY}")
    return taken


def saved_source(source: str) -> Path:
    """Reports quote the source, so it needs a file that lasts."""
    text = source.encode(errors="surrogateescape")

    def write(folder: Path) -> None:
        (folder / "<source>").write_bytes(text)

    return cache.entry(cache.digest(["source", text]), write) / "<source>"


def _macro(name: str, value: object) -> str:
    if not isinstance(name, str) or not name.partition("(")[0].isidentifier() or re.search("[\n\0]", f"{name}{value}"):
        raise ValueError(f"defines: {name!r} must be a macro's name, and its value one line")
    return name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"


def _squeezed(name: str) -> str:
    """The name without spaces, and without the suffixes that integers have among a template's arguments."""
    return re.sub(r"\b(\d+)[UL]+\b", r"\1", "".join(name.split()))


def open_runtime() -> runtime.Runtime | None:
    """The one that a launch from here would go to."""
    try:
        return runtime.runtime_for(())
    except RuntimeError:
        return None


class Module:
    """Kernels by name: `module.add`, or `module["axpy<float>"]` where that alone tells them apart.

    `edit` is applied to the description of each variant.
    """

    def __init__(
        self,
        request: Request,
        sources_for: Callable[[Request], Sequence[Source]],
        already_warned: Container[str] = (),
        *,
        is_prebuilt: bool,
        device_is_chosen: bool,
        edit: Callable[[program.Program], program.Program] = lambda built: built,
    ) -> None:
        self._request, self._sources_for, self._edit = request, sources_for, edit
        self._is_prebuilt, self._device_is_chosen = is_prebuilt, device_is_chosen
        self._instances: dict[str, Kernel] = {}
        self._programs: dict[Variant, program.Program] = {}
        self._plain_build = build.Build(sources_for(request))  # this reads the files, for all variants
        described = self._describe()
        self._kernels = described.kernels
        self._warnings = [] if is_prebuilt else list(map(str, described.warnings))
        for warning in self._warnings:
            if warning not in already_warned:
                warnings.warn(warning, RuntimeWarning, stacklevel=3)

    def _describe(self) -> program.Program:
        """All variants for one device have the same errors, warnings and signatures, so any of them will do.

        The open Runtime's is the likeliest to be launched. Without one, it builds as little as it can.
        """
        target = open_runtime()
        if target and target._host.device == self._request.device:
            return self._program(self._request.device, target)
        outline = self._edit(self._plain_build.outline())
        if outline.library:  # the cache had the whole program
            self._programs[Variant(self._request.device)] = outline
        return outline

    def _program(self, device: Device, target: runtime.Runtime | None = None) -> program.Program:
        """The variant for a Runtime of that device, or else the plain one."""
        variant = target._variant if target else Variant(device)
        built = self._programs.get(variant)
        if built is None or not is_on_disk(built):
            built = self._programs[variant] = self._edit(self._build_for(variant).program())
        return built

    def _build_for(self, variant: Variant) -> build.Build:
        request = request_for(variant, self._request)
        return self._plain_build if request == self._request else build.Build(self._sources_for(request))

    def __getitem__(self, name: str) -> Kernel:
        if not isinstance(name, str):
            raise TypeError(f"a module is indexed by a kernel's name, as in ops.add[blocks](...), not by {name!r}")
        if self._is_prebuilt or not _INSTANCE.fullmatch(name) or _named(name, self._kernels):
            return Kernel(self, name)
        if name not in self._instances:
            self._instances[name] = self._instantiate(name)
        return self._instances[name]

    def _instantiate(self, name: str) -> Kernel:
        """An instance of a template that the files do not use gets a module of its own."""
        request = dataclasses.replace(self._request, instance=name)
        module = Module(
            request, self._sources_for, self._warnings, is_prebuilt=False, device_is_chosen=self._device_is_chosen
        )
        added = set(map(_signature, module._kernels)) - set(map(_signature, self._kernels))
        if not added:  # the files do use it, under another spelling
            return Kernel(self, name)
        return Kernel(module, added.pop())

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or "_kernels" not in self.__dict__:  # copy() asks before there are any fields
            raise AttributeError(name)
        try:
            kernel = self.__dict__[name] = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        return kernel

    def __dir__(self) -> list[str]:
        return sorted(set(map(unqualified, self._kernels)))

    def __repr__(self) -> str:
        return f"<kernels {', '.join(kernel.name for kernel in self._kernels)}>"


def request_for(variant: Variant, request: Request) -> Request:
    """It is strict if either is."""
    return dataclasses.replace(request, **variant._replace(strict=variant.strict or request.strict)._asdict())


def is_on_disk(built: program.Program) -> bool:
    """The cache may be deleted at any time."""
    return built.library is None or built.library.exists()


def _named(name: str, kernels: Sequence[program.Kernel]) -> list[program.Kernel]:
    """Those that match by the fullest spelling that matches any."""
    for spell in (_signature, operator.attrgetter("name"), unqualified):
        if found := [kernel for kernel in kernels if _squeezed(spell(kernel)) == _squeezed(name)]:
            return found
    return []


def _only_one_named(name: str, kernels: Sequence[program.Kernel]) -> program.Kernel:
    found = _named(name, kernels)
    # Several files may each hold the same instance of a template.
    if len({(_signature(kernel), kernel.location) for kernel in found}) == 1:
        return found[0]
    if found:
        raise KeyError(f"{name} could be any of {list(map(_signature, found))}: index by one of those")
    listed = ", ".join(kernel.name for kernel in kernels) or "none"
    raise KeyError(f"no kernel is named {name} (there are: {listed}); a template needs all its arguments in <>")


def _same_chip(one: Device, other: Device) -> bool:
    return dataclasses.replace(one, name=other.name) == other


def _signature(kernel: program.Kernel) -> str:
    return f"{kernel.name}({', '.join(parameter.type.name for parameter in kernel.parameters)})"


def unqualified(kernel: program.Kernel) -> str:
    return kernel.name.partition("<")[0].rpartition("::")[2]


class _Launchable(NamedTuple):
    built: program.Program
    kernel: program.Kernel


class Kernel:
    """Index it with the parts of `<<<...>>>`, and call that with the arguments."""

    def __init__(self, module: Module, name: str) -> None:
        self._module, self._name = module, name
        self._described = _only_one_named(name, module._kernels)
        self._by_runtime: weakref.WeakKeyDictionary[runtime.Runtime, _Launchable] = weakref.WeakKeyDictionary()

    def __getitem__(self, parts: object) -> Callable[..., None]:
        def launch(*values: object, tiling_key: int = 0) -> None:
            if not 0 <= operator.index(tiling_key) < 1 << 64:
                raise ValueError(f"tiling_key is {tiling_key}, and must be 0 to {(1 << 64) - 1}")
            given = parts if isinstance(parts, tuple) else (parts,)
            listed = [npu_tensors.converters.stream(part) or part for part in given]
            target = runtime.runtime_for([*listed, *values])
            known = self._by_runtime.get(target)
            built, kernel = known if known and is_on_disk(known.built) else self._prepare_for(target)
            target._launch(built, kernel, listed, Arguments(kernel, values), int(tiling_key))

        return launch

    def _prepare_for(self, target: runtime.Runtime) -> _Launchable:
        module, own = self._module, self._module._request.device
        if module._device_is_chosen or module._is_prebuilt:
            process_runtime.fit(target, own)
        device = target._host.device
        if module._device_is_chosen and not target._mode.device_is_chosen and not _same_chip(own, device):
            raise ValueError(
                f"{self._described.name} was compiled for {own.name}, and the Runtime names no device, so is "
                f"{device.name}: give it the same device= as compile(), or --ascend-device under pytest"
            )
        with target._time_stopped():  # it may have to be built, and no timeout may count that
            built = module._program(device, target)
        launchable = self._by_runtime[target] = _Launchable(built, _only_one_named(self._name, built.kernels))
        return launchable

    def __call__(self, *values: object) -> None:
        name = unqualified(self._described)
        raise TypeError(f"a kernel needs its launch configuration, as in {name}[blocks](...)")

    def __repr__(self) -> str:
        return f"<kernel {_signature(self._described)}>"

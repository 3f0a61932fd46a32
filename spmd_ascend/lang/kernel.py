"""A kernel in Python. Once it is translated, it is built and launched as any Ascend C source is."""

from __future__ import annotations

import dataclasses
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

from host_runtime import program
from host_runtime.device import Device
from spmd_ascend.bindings import command, kernels, runtime, settings
from spmd_ascend.compiler import build
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.lang.functions import DeviceFunction
from spmd_ascend.lang.translation import clang_questions, wording
from spmd_ascend.lang.translation.translate import Translation, translate


class _Built(NamedTuple):
    translation: Translation
    kernel: kernels.Kernel


class Kernel:
    """Index it with the parts of `<<<...>>>`, and call that with the arguments.

    It is translated at its first launch, and again if a global or a closure's variable that it reads has changed.
    """

    def __init__(self, function: DeviceFunction) -> None:
        self._function = function
        self._signature = function.signature
        self._built: dict[Device, _Built] = {}
        self._lock = threading.Lock()
        functools.update_wrapper(self, function.function, updated=())

    @property
    def source(self) -> str:
        """The kernel and all that it calls, as one file of Ascend C. It is for the open Runtime's device."""
        target = kernels.open_runtime()
        return translate(self._function, target._host.device if target else settings.load_device(None)).exported

    def __getitem__(self, parts: object) -> Callable[..., None]:
        def launch(*values: object, **keywords: Any) -> None:
            options = {}
            if "tiling_key" in keywords and "tiling_key" not in self._signature.parameters:
                options["tiling_key"] = keywords.pop("tiling_key")
            if keywords or len(values) != len(self._signature.parameters):
                values = self._in_order(values, keywords)
            target = runtime.runtime_for([*(parts if isinstance(parts, tuple) else (parts,)), *values])
            self._compiled_for(target)[parts](*values, **options)

        return launch

    def _in_order(self, values: tuple[object, ...], keywords: Mapping[str, object]) -> tuple[object, ...]:
        try:
            bound = self._signature.bind(*values, **keywords)
        except TypeError as error:
            raise TypeError(f"{self._function.name}({', '.join(self._signature.parameters)}): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _prepare_for(self, target: runtime.Runtime) -> tuple[program.Program, program.Kernel]:
        return self._compiled_for(target)._prepare_for(target)

    def _compiled_for(self, target: runtime.Runtime) -> kernels.Kernel:
        device = target._host.device
        built = self._built.get(device)
        if built is None or not built.translation.is_current():
            with target._time_stopped(), self._lock:  # no timeout may count the build
                if self._built.get(device) is built:
                    translation = translate(self._function, device)
                    if built and built.translation.compiled == translation.compiled:
                        kernel = built.kernel
                    else:
                        kernel = _build(self._function, translation, device)
                    self._built[device] = _Built(translation, kernel)
                built = self._built[device]
        return built.kernel

    def __call__(self, *values: object, **keywords: object) -> NoReturn:
        raise TypeError(f"a kernel needs its launch configuration, as in {self._function.name}[blocks](...)")

    def __repr__(self) -> str:
        return repr(self._function)


def _build(function: DeviceFunction, translation: Translation, device: Device) -> kernels.Kernel:
    request = clang_questions.request_for(device, kernels.saved_source(translation.compiled))
    request = command.orders().flags.for_kernels_alone.applied_to(request)
    request = dataclasses.replace(request, is_translated=True)

    def in_python_terms(built: program.Program) -> program.Program:
        """Without the generated file among the user's, reports pass over the lines of its support functions."""
        described = _renamed(built.kernels, translation.python_names)
        warnings = tuple(wording.in_python_terms(warning, translation.python_files) for warning in built.warnings)
        return dataclasses.replace(built, kernels=described, user_files=translation.python_files, warnings=warnings)

    try:
        module = kernels.Module(
            request, build.SourceFiles().sources, is_prebuilt=False, device_is_chosen=False, edit=in_python_terms
        )
    except CompileError as error:
        findings = [wording.in_python_terms(finding, translation.python_files) for finding in error.findings]
        raise CompileError(findings) from None
    return kernels.Kernel(module, function.name)


def _renamed(described: Any, names: Mapping[str, str]) -> Any:
    """Gives kernels, parameters, fields and variables the names that they have in Python."""
    if type(described) is tuple:
        return tuple(_renamed(part, names) for part in described)
    if not dataclasses.is_dataclass(described) or isinstance(described, type):
        return described
    fields = {name: _renamed(value, names) for name, value in vars(described).items()}
    if "name" in fields:
        fields["name"] = names.get(fields["name"], fields["name"])
    return dataclasses.replace(described, **fields)

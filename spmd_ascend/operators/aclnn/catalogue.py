"""The operators of one command. Each is loaded from its origin when it is first needed."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Sequence
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators import loading
from spmd_ascend.operators.aclnn import origins
from spmd_ascend.operators.aclnn.origins import KernelSetting, Origin
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.project import Project
from spmd_ascend.toolkit import flags as compiler_flags

_Key = tuple[Origin, tuple[KernelSetting, ...], Device | None]


class Catalogue:
    """`given` are the origins of `--operator`. `flags` are the command's, and win over those of an origin.

    Its methods raise ValueError or CompileError, and any thread may call them.
    """

    def __init__(self, given: Sequence[Origin], flags: VendorFlags, strict: bool = False) -> None:
        self.given, self._flags, self._strict = given, flags, strict
        self._loaded: dict[_Key, list[Operator]] = {}
        self._lock = threading.Lock()

    @property
    def user_files(self) -> list[Path]:
        """Those that are known so far."""
        operators = [operator for loaded in list(self._loaded.values()) for operator in loaded]
        return [Path(file) for operator in operators for file in operator.user_files]

    def best_device(self, wanted: Sequence[Origin]) -> Device:
        """The best that all their operators are meant for, or else the best for the first."""
        shared: list[str] | None = None
        for origin in wanted:
            for operator in self._load(origin, None):
                own = loading.profiles_for(operator.definition.chips)
                packaged = loading.profiles_for(origin.chips)
                fitting = [name for name in own if name in packaged] or own or packaged
                if fitting:
                    shared = fitting if shared is None else [name for name in shared if name in fitting] or shared
        first = self._load(wanted[0], None)[0].device
        return device_profiles.load(shared[0]) if shared and not self._names_chip(wanted[0]) else first

    def device_of_installed(self) -> Device | None:
        """A program may have no use for those packages, so one that cannot be loaded is no error yet."""
        with contextlib.suppress(ValueError, CompileError):
            if found := origins.installed():
                return self.best_device(found[:1])
        return None

    def operators_of(self, origin: Origin, device: Device) -> list[Operator]:
        return [self._with_settings(origin, found.definition.name, device) for found in self._load(origin, device)]

    def find(self, name: str, carried: Origin | None, device: Device) -> Operator | None:
        """One of `--operator` comes first. Then comes the library's own origin, or with none, what is installed."""
        for origin in [*self.given, *([carried] if carried else origins.installed())]:
            if any(operator.definition.name == name for operator in self._load(origin, device)):
                return self._with_settings(origin, name, device)
        return None

    def _names_chip(self, origin: Origin) -> bool:
        return VendorFlags(origin.flags).followed_by(self._flags).arch is not None

    def _with_settings(self, origin: Origin, name: str, device: Device) -> Operator:
        profile = device_profiles.of_architecture(device.arch)
        settings = tuple(
            setting
            for setting in origin.kernel_settings
            if setting.operator in ("", name) and (not setting.chips or profile in loading.profiles_for(setting.chips))
        )
        return loading.one_of(self._load(origin, device, settings), name)

    def _load(self, origin: Origin, device: Device | None, settings: tuple[KernelSetting, ...] = ()) -> list[Operator]:
        with self._lock:
            if (origin, settings, device) not in self._loaded:
                operators = self._load_anew(origin, device, settings)
                self._loaded[origin, settings, device] = operators
                self._loaded.setdefault((origin, settings, operators[0].device), operators)
            return self._loaded[origin, settings, device]

    def _load_anew(self, origin: Origin, device: Device | None, settings: Sequence[KernelSetting]) -> list[Operator]:
        for_kernels = compiler_flags.parse([word for setting in settings for word in setting.options])
        flags = VendorFlags(origin.flags).followed_by(for_kernels.for_the_device).followed_by(self._flags)
        options = loading.BuildOptions(tuple(map(Path, origin.include_dirs)), origin.defines, flags, self._strict)

        def as_cmake_says(project: Project) -> Project:
            kernel_files = tuple(Path(setting.file) for setting in settings if setting.file)
            macros = (f"-D{define}" for define in for_kernels.defines)
            return dataclasses.replace(
                project,
                host_files=tuple(map(Path, origin.host_files)) or project.host_files,
                kernel_files=kernel_files or project.kernel_files,
                kernel_include_dirs=(*project.kernel_include_dirs, *for_kernels.include_dirs),
                kernel_flags=(*project.kernel_flags, *macros, *for_kernels.include_flags),
            )

        return loading.load(Path(origin.folder), options, device, as_cmake_says)

"""The operators of one command. Each is loaded from its origin when it is first needed."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Sequence
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators import loading
from spmd_ascend.operators.aclnn import origins
from spmd_ascend.operators.aclnn.origins import Origin
from spmd_ascend.operators.layout import chips
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.project import KernelOption, Project
from spmd_ascend.toolkit import flags as compiler_flags


class Catalogue:
    """`given` are the origins of `--operator`. `flags` are the command's, and win over those of an origin.

    Its methods raise ValueError or CompileError, and any thread may call them.
    """

    def __init__(self, given: Sequence[Origin], flags: VendorFlags, strict: bool = False) -> None:
        self.given, self._flags, self._strict = given, flags, strict
        self._loaded: dict[tuple[Origin, Device | None], list[Operator]] = {}
        self._lock = threading.Lock()

    @property
    def user_files(self) -> list[Path]:
        """Those that are known so far."""
        operators = [operator for loaded in list(self._loaded.values()) for operator in loaded]
        return [Path(file) for operator in operators for file in operator.user_files]

    def best_device(self, wanted: Sequence[Origin]) -> Device:
        """The best that all their operators are meant and packaged for. Where those disagree, the first decides."""
        first = self.operators_of(wanted[0], None)[0].device
        if VendorFlags(wanted[0].flags).followed_by(self._flags).arch:
            return first
        fitting = list(map(device_profiles.load, loading.PROFILES))
        for origin in wanted:
            for operator in self.operators_of(origin, None):
                fitting = [device for device in fitting if chips.is_meant_for(operator.definition, device)] or fitting
            fitting = [device for device in fitting if _is_among(origin.chips, device)] or fitting
        return fitting[0]

    def device_of_installed(self) -> Device | None:
        """A program may have no use for those packages, so one that cannot be loaded is no error yet."""
        with contextlib.suppress(ValueError, CompileError):
            if found := origins.installed():
                return self.best_device(found[:1])
        return None

    def find(self, name: str, carried: Origin | None, device: Device) -> Operator | None:
        """One of `--operator` comes first. Then comes the library's own origin, or with none, what is installed."""
        for origin in [*self.given, *([carried] if carried else origins.installed())]:
            for operator in self.operators_of(origin, device):
                if operator.definition.name == name:
                    return operator
        return None

    def operators_of(self, origin: Origin, device: Device | None) -> list[Operator]:
        with self._lock:
            if (origin, device) not in self._loaded:
                flags = VendorFlags(origin.flags).followed_by(self._flags)
                folders = tuple(map(Path, origin.include_dirs))
                correct = functools.partial(_as_cmake_says, origin) if origin.host_files else None
                options = loading.BuildOptions(folders, origin.defines, flags, self._strict, correct)
                operators = self._loaded[origin, device] = loading.load(Path(origin.folder), options, device)
                self._loaded.setdefault((origin, operators[0].device), operators)
            return self._loaded[origin, device]


def _is_among(names: Sequence[str], device: Device) -> bool:
    """With no names, any chip is."""
    return not names or any(chips.is_unit_of(name, device) for name in names)


def _as_cmake_says(origin: Origin, project: Project, device: Device) -> Project:
    settings = [setting for setting in origin.kernel_settings if _is_among(setting.chips, device)]
    named_files = [Path(setting.file) for setting in settings if setting.file]
    options = [KernelOption(setting.operator, word) for setting in settings for word in setting.options]
    for_all = compiler_flags.parse([option.word for option in options])
    return dataclasses.replace(
        project,
        host_files=tuple(map(Path, origin.host_files)),
        kernel_files=tuple(dict.fromkeys([*named_files, *project.kernel_files])),
        kernel_include_dirs=(*project.kernel_include_dirs, *for_all.include_dirs),
        kernel_flags=(*project.kernel_flags, *for_all.include_flags),
        kernel_options=tuple(options),
    )

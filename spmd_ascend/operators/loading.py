"""Loads the operators of a project, for a device that they are meant for."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators import layout
from spmd_ascend.operators.definition import Definition
from spmd_ascend.operators.host_side.process import HostSide
from spmd_ascend.operators.operator import Operator

_PROFILE_OF_CHIP = {
    "ascend950": "ascend950",
    "ascend910_95": "ascend950",
    "ascend910b": "ascend910b",
    "ascend910_93": "ascend910b",
    "ascend310b": "ascend310b",
}
"""By the name that AddConfig gives a chip, with the best first."""


@dataclass(frozen=True)
class BuildOptions:
    """The folders and the macros are for both sides."""

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    flags: VendorFlags = field(default_factory=VendorFlags)
    strict: bool = False


def load(folder: Path, options: BuildOptions, device: Device | None) -> list[Operator]:
    """With no device, it takes the best that the first operator names. Raises ValueError or CompileError."""
    if device is None and options.flags.arch:
        device = device_profiles.load(device_profiles.of_architecture(options.flags.arch))
    if device:
        options.flags.check_chip(device)
        return _load_for(folder, options, device)
    operators = _load_for(folder, options, device_profiles.load(device_profiles.DEFAULT))
    definition = operators[0].definition
    if is_meant_for(definition, operators[0].device):
        return operators
    if not (profiles := profiles_for(definition)):
        raise ValueError(
            f"{definition.name} is for {', '.join(definition.chips)}, which is not emulated: "
            f"choose a device to try it on, such as ascend910b"
        )
    return _load_for(folder, options, device_profiles.load(profiles[0]))


def profiles_for(definition: Definition) -> list[str]:
    chips = {chip.lower() for chip in definition.chips}
    return list(dict.fromkeys(profile for chip, profile in _PROFILE_OF_CHIP.items() if chip in chips))


def is_meant_for(definition: Definition, device: Device) -> bool:
    return not definition.chips or device_profiles.of_architecture(device.arch) in profiles_for(definition)


def _load_for(folder: Path, options: BuildOptions, device: Device) -> list[Operator]:
    project = layout.find(folder.absolute(), device, [path.absolute() for path in options.include_dirs])
    host_side = HostSide(project, device, options.defines)
    request = Request((), options.defines, project.kernel_include_dirs, device, with_main=False)
    request = dataclasses.replace(request, include_flags=project.kernel_flags)
    request = dataclasses.replace(options.flags.applied_to(request), strict=options.strict)
    own = [found for found in host_side.definitions if Path(found.location.file).is_relative_to(project.folder)]
    if not (definitions := own or host_side.definitions):
        raise ValueError(f"{folder} defines no operator: no file of its host side has an OP_ADD")
    return [Operator(project, host_side, definition, request) for definition in definitions]


def one_of(operators: Sequence[Operator], name: str | None) -> Operator:
    """`name` is an operator's type, or that in snake case."""
    found = [each for each in operators if name in (None, each.definition.name, each.definition.snake_name)]
    if len(found) == 1:
        return found[0]
    names = ", ".join(operator.definition.name for operator in operators)
    problem = "has several operators, so one must be named" if name is None else f"has no operator named {name}"
    raise ValueError(f"{operators[0].folder} {problem} (there are: {names})")

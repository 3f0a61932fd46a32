"""Loads the operators of a project, for a device that they are meant for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from host_runtime.device import Device
from spmd_ascend import device_profiles
from spmd_ascend.compiler.request import Request
from spmd_ascend.compiler.vendor_flags import VendorFlags
from spmd_ascend.operators import layout
from spmd_ascend.operators.definition import Definition
from spmd_ascend.operators.host_side.process import HostSide
from spmd_ascend.operators.layout import chips
from spmd_ascend.operators.operator import Operator
from spmd_ascend.operators.project import Project

PROFILES = ("ascend950", "ascend910b", "ascend310b")
"""With the best first."""


@dataclass(frozen=True)
class BuildOptions:
    """The folders and the macros are for both sides.

    `correct` is for a caller that knows the project's own build, and so better than the search of its folder.
    """

    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    flags: VendorFlags = field(default_factory=VendorFlags)
    strict: bool = False
    correct: Callable[[Project, Device], Project] | None = None


def load(folder: Path, options: BuildOptions, device: Device | None, name: str | None = None) -> list[Operator]:
    """Raises ValueError or CompileError.

    With no device, it takes the best that the operator of that `name` is meant for, or else the first operator.
    """
    if device is None and options.flags.arch:
        device = device_profiles.load(device_profiles.of_architecture(options.flags.arch))
    if device:
        options.flags.check_chip(device)
        return _load_for(folder, options, device)
    devices = list(map(device_profiles.load, PROFILES))
    operators = _load_for(folder, options, devices[0])
    definition = (one_of(operators, name) if name else operators[0]).definition
    for candidate in devices:
        if chips.is_meant_for(definition, candidate):
            return operators if candidate is devices[0] else _load_for(folder, options, candidate)
    raise ValueError(
        f"{definition.name} is for {', '.join(definition.chips)}, which is not emulated: "
        f"choose a device to try it on, such as ascend910b"
    )


def _load_for(folder: Path, options: BuildOptions, device: Device) -> list[Operator]:
    project = layout.find(folder.absolute(), device, [path.absolute() for path in options.include_dirs])
    if options.correct:
        project = options.correct(project, device)
    host_side = HostSide(project, device, options.defines)
    own = [found for found in host_side.definitions if Path(found.location.file).is_relative_to(project.folder)]
    if not (definitions := own or host_side.definitions):
        raise ValueError(f"{folder} defines no operator: no file of its host side has an OP_ADD")
    return [
        Operator(project, host_side, definition, _kernel_request(project, definition, options, device))
        for definition in definitions
    ]


def _kernel_request(project: Project, definition: Definition, options: BuildOptions, device: Device) -> Request:
    """The user's flags and macros win over those of the project's own build."""
    flags, others = VendorFlags.taken_from(project.options_of(definition.name))
    defines = [word.removeprefix("-D") for word in others if word.startswith("-D") and word != "-D"]
    by_name = {define.partition("=")[0]: define for define in (*defines, *options.defines)}
    request = Request((), tuple(by_name.values()), project.kernel_include_dirs, device, with_main=False)
    request = dataclasses.replace(request, include_flags=project.kernel_flags, strict=options.strict)
    return flags.followed_by(options.flags).applied_to(request)


def one_of(operators: Sequence[Operator], name: str | None) -> Operator:
    """`name` is an operator's type, or that in snake case."""
    found = [each for each in operators if name in (None, each.definition.name, each.definition.snake_name)]
    if len(found) == 1:
        return found[0]
    names = ", ".join(operator.definition.name for operator in operators)
    problem = "has several operators, so one must be named" if name is None else f"has no operator named {name}"
    raise ValueError(f"{operators[0].folder} {problem} (there are: {names})")

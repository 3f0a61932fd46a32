"""Settles what a Runtime is to be like, from its own arguments and the orders of a command that runs the script.

What the command was told wins, and what it left at its default stays the script's choice.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from host_runtime.checks.options import CheckOptions
from host_runtime.device import Device
from host_runtime.findings import Detail, Finding
from spmd_ascend import device_profiles
from spmd_ascend.bindings import command, suite
from spmd_ascend.bindings.handles import callers_site
from spmd_ascend.machine import Deployment, Machine, Placement
from spmd_ascend.reports.gate import Gate

DeviceName = str | os.PathLike[str] | None


def load_device(device: DeviceName) -> Device:
    """With none named, it is the command's, or else the default."""
    if not isinstance(device, str | os.PathLike | None):
        raise TypeError(f"device is {device!r}, and must be the name of a chip or the path of a TOML file")
    ordered = command.orders().device
    if device is None:
        return ordered or device_profiles.load(device_profiles.DEFAULT)
    return device_profiles.load(device)


def is_strict_ordered() -> bool:
    """Whether pytest, or a command that runs the script, was told to be strict."""
    return bool(suite.watcher and suite.watcher.gate.strict) or command.orders().gate.strict


@dataclass(frozen=True)
class Mode:
    """`timeout` is for each launch. A Runtime `raises_findings` of its check only if the script has asked for one.

    With `gives_profile`, the script may read the profile, although a command may have kept it from being counted.
    With `strict`, the script or pytest has asked for a strict gate, and so its errors are raised. One that
    `is_of_process` is the process's own runtime. With `fails_tests`, an error that no call raises goes to `blame`.
    """

    device: Device
    device_is_chosen: bool
    seed: int | None = None
    timeout: float | None = None
    check: CheckOptions | None = None
    raises_findings: bool = False
    warns: bool = True
    profiles: bool = False
    gives_profile: bool = False
    debugs: bool = False
    strict: bool = False
    gate: Gate = field(default_factory=Gate)
    is_of_process: bool = False
    fails_tests: bool = False

    @classmethod
    def on(cls, device: DeviceName) -> Mode:
        own, ordered = load_device(device), command.orders().device
        return cls(ordered or own, device is not None or ordered is not None)

    def as_ordered(self) -> Mode:
        """A check, a profile and gdb each need a build of their own, so the command's displaces the script's."""
        orders, mode = command.orders(), self
        if orders.seed is not None:
            mode = replace(mode, seed=orders.seed)
        if mode.check and (orders.profiles or orders.debugs):
            _warn_of_displaced("check", "a profile" if orders.profiles else "--gdb")
            mode = replace(mode, check=None, raises_findings=False)
        if mode.profiles and (orders.check or orders.debugs):
            _warn_of_displaced("profile", "a check" if orders.check else "--gdb")
            mode = replace(mode, profiles=False)
        if orders.check:
            own = mode.check or CheckOptions()
            mode = replace(
                mode, check=CheckOptions(orders.check.kinds or own.kinds, orders.check.kernels or own.kernels)
            )
        strict = mode.strict or bool(suite.watcher and suite.watcher.gate.strict)
        gate = suite.watcher.gate.over(orders.gate) if suite.watcher else orders.gate
        gate = replace(gate, strict=strict or orders.gate.strict)
        mode = replace(mode, strict=strict, gate=gate, check=gate.widened(mode.check) if mode.check else None)
        mode = replace(mode, fails_tests=mode.is_of_process or orders.check is not None)
        if orders.profiles:
            mode = replace(mode, profiles=True, gives_profile=True)
        if orders.debugs:
            mode = replace(mode, debugs=True, timeout=None)  # a kernel may stand at a breakpoint for any time
        return mode


def _warn_of_displaced(option: str, rival: str) -> None:
    message = f"this Runtime runs without its {option}=True, which does not combine with {rival}"
    if running := command.current():
        running.tell(Finding("usage", message, [Detail("opened at", callers_site()())], "warning"))


def deployment_for(mode: Mode, own: Placement, at_most: int | None = None) -> Deployment:
    running = command.current()
    if running and running.gdb_input is not None:
        return Deployment.under_gdb(running.gdb_input)
    return Deployment.choose(mode.device, command.orders().placement.over(own), at_most)


def starting_workers() -> contextlib.AbstractContextManager[None]:
    running = command.current()
    return running.starting_workers() if running else contextlib.nullcontext()


@contextlib.contextmanager
def machine_for(device: Device, deployment: Deployment) -> Iterator[Machine]:
    """A command learns of its processes, so that it can let them tidy up if the script is killed."""
    with contextlib.ExitStack() as outer, contextlib.closing(Machine(device, deployment)) as machine:
        if running := command.current():
            outer.enter_context(running.helped_by(machine.process_ids))
        yield machine

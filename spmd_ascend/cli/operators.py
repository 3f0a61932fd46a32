"""The operators that a command's program may call. Most call none, so what that needs is imported on first use."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from host_runtime.device import Device
from host_runtime.program import Program
from host_runtime.user_process.clients import Caller
from spmd_ascend.compiler import objects
from spmd_ascend.compiler.request import Request
from spmd_ascend.operators.aclnn import origins

if TYPE_CHECKING:
    from spmd_ascend.operators.aclnn.catalogue import Catalogue
    from spmd_ascend.operators.aclnn.environment import GivenOperators


class Operators:
    """Those of `--operator`, and those that a built program links. Loading one raises ValueError or CompileError."""

    def __init__(self, options: argparse.Namespace, linked: objects.Linked | None = None) -> None:
        self.flags, self._strict = options.flags, options.strict
        self._given = origins.given(options.operators, options.include_dirs, options.defines, options.flags.words)
        self._carried = origins.carried_by(linked.files) if linked else []

    @property
    def are_named(self) -> bool:
        return bool(self._given or self._carried)

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        from spmd_ascend.operators.aclnn.catalogue import Catalogue

        return Catalogue(self._given, self.flags, self._strict)

    @property
    def user_files(self) -> list[Path]:
        return self.catalogue.user_files if "catalogue" in vars(self) else []

    def best_device(self, considers_installed: bool) -> Device | None:
        if wanted := self._given or self._carried:
            return self.catalogue.best_device(wanted)
        return self.catalogue.device_of_installed() if considers_installed and origins.installed() else None

    def given_on(self, device: Device | None) -> GivenOperators | None:
        if not self._given:
            return None
        from spmd_ascend.operators.aclnn.environment import GivenOperators

        return GivenOperators(self.catalogue, device)


class RunBuilder(objects.BinaryBuilder):
    """Builds all that turns up during a run. `programs` has the operators' kernels too."""

    def __init__(self, how: Request, operators: Operators) -> None:
        super().__init__(how, operators.flags)
        self._operators = operators

    def operator_calls(self, caller: Caller) -> Sequence[object]:
        from spmd_ascend.operators.aclnn.answers import Answers

        return Answers(self._operators.catalogue, self._how, self._note).for_process(caller)

    def _note(self, program: Program) -> None:
        if not any(known is program for known in self.programs):
            self.programs.append(program)

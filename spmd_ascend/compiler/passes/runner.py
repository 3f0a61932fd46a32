"""Runs passes, and shows each one's result to whoever asks (spmd_ascend/cli/show_passes.py)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from spmd_ascend.compiler import ir

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

Observer = Callable[[str, str, str], None]
"""It gets the name of a module, the name of a step, and the module's IR after that step."""


@dataclass(frozen=True)
class PassRunner:
    """For the passes of one module. With no observer, it only calls them."""

    name: str
    module: ir.Module
    observer: Observer | None

    def __call__(
        self, pass_: Callable[_Arguments, _Result], *arguments: _Arguments.args, **options: _Arguments.kwargs
    ) -> _Result:
        """A pass edits the module in place, or returns the text that takes its place."""
        result = pass_(*arguments, **options)
        if self.observer:
            step = f"{pass_.__module__.rpartition('.')[2]}.{pass_.__name__}"
            self.observer(self.name, step, result if isinstance(result, str) else self._whole_text())
        return result

    def show_input(self) -> None:
        if self.observer:
            self.observer(self.name, "input", self._whole_text())

    def _whole_text(self) -> str:
        return self.module.text([*self.module.variables, *self.module.functions], for_debugger=True)

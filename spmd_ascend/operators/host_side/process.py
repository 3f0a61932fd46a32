"""A project's host side on one device: its definitions, and its functions, which run in a process of their own."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from host_runtime import symbols
from host_runtime.device import Device
from host_runtime.errors import CallError, Code
from host_runtime.findings import Detail, Finding, Location
from spmd_ascend.compiler.errors import CompileError
from spmd_ascend.operators import element_types
from spmd_ascend.operators.calls import Call, Refused, Tiling, needs_launch
from spmd_ascend.operators.definition import Definition
from spmd_ascend.operators.element_types import ElementType
from spmd_ascend.operators.host_side import building, definitions, requests, wording
from spmd_ascend.operators.host_side.connection import Connection, Ending
from spmd_ascend.operators.host_side.requests import Task
from spmd_ascend.operators.host_side.tiling_classes import TilingClasses
from spmd_ascend.operators.project import Project

Shape = tuple[int, ...]

_Result = TypeVar("_Result")
_DT_UNDEFINED = 28

_ARCH_OF_SHARED_MEMORY = 3002
"""A 310B's own CPU is its host, and can read GM. Operators for it read inputs in their tiling with no ValueDepend."""


class HostSide:
    """Any thread may call it. After a crash, the next call starts the process again.

    Making one raises CompileError, also if the host side crashes while it registers. The calls raise Refused if the
    function says no, and a plain CallError for a bug in it. `user_files` are all those that the build has read.
    """

    def __init__(self, project: Project, device: Device, defines: Sequence[str] = ()) -> None:
        self._device = device
        self._executable = building.build(project, defines)
        self.user_files = self._executable.user_files
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._tiling_buffer = 0
        try:
            registered = self._start()
        except CallError as error:
            raise CompileError(error.findings) from None
        finally:
            self.close()  # many host sides are loaded only for their definitions
        self._classes = TilingClasses(registered["tiling_classes"], registered["ties"], self.user_files)
        self._by_name = _definitions_by_name(registered["definitions"], project, device)
        if device.arch == _ARCH_OF_SHARED_MEMORY and self._executable.asks_for_tensor_data:
            self._by_name = {name: definitions.reading_all_inputs(found) for name, found in self._by_name.items()}
        self.definitions = tuple(self._by_name.values())

    def close(self) -> None:
        """Ends the process. A later call starts another."""
        with self._lock:
            if self._connection:
                self._connection.close()

    def kernel_structs(self, name: str, key: int) -> str:
        """C++ that declares the tiling classes for the kernel, and names the one for that operator and key."""
        return self._classes.for_kernel(name, key)

    def infer_types(self, name: str, call: Call) -> tuple[tuple[ElementType | None, ...], ...]:
        """None stands for what the function has not set."""
        numbers = self._run(Task.INFER_TYPES, name, call).get("result", ())
        return _by_output((None if n == _DT_UNDEFINED else element_types.numbered(n) for n in numbers), call)

    def infer_shapes(self, name: str, call: Call) -> tuple[tuple[Shape | None, ...], ...]:
        """None stands for what the function has not set. A negative length is one that it does not know."""
        return self._shapes(Task.INFER_SHAPES, name, call)

    def infer_largest_shapes(self, name: str, call: Call) -> tuple[tuple[Shape | None, ...], ...]:
        """The bounds that InferShapeRange gives, which are for outputs whose shapes the kernel computes."""
        return self._shapes(Task.INFER_LARGEST_SHAPES, name, call)

    def tile(self, name: str, call: Call) -> Tiling:
        definition, reply = self._by_name[name], self._run(Task.TILE, name, call)
        if not reply["function"]:
            hint = Detail("help: AICore().SetTiling() or IMPL_OP_OPTILING registers one")
            message = f"{name} has no tiling function for {self._device.name}"
            raise _bug(Finding("tiling", message, [Detail("", [definition.location]), hint]))
        result = reply["result"]
        if problem := wording.problem_of_tiling(result, needs_launch(definition, call)):
            raise _bug(Finding("tiling", f"the tiling of {name} {problem}", [self._function_in(reply)]))
        return Tiling(
            result["blocks"] or 0,
            result["key"],
            result["data"],
            sum(result["workspaces"]),
            result["ub_bytes"],
            result["schedule_mode"],
        )

    def _shapes(self, task: Task, name: str, call: Call) -> tuple[tuple[Shape | None, ...], ...]:
        reply = self._run(task, name, call)
        shapes = reply.get("result", ())
        if any(len(shape or ()) > requests.MAX_RANK for shape in shapes):
            message = f"{wording.function_of(task, name)} has given an output more than {requests.MAX_RANK} dimensions"
            raise _bug(Finding("tiling", message, [self._function_in(reply)]))
        return _by_output(shapes, call)

    def _run(self, task: Task, name: str, call: Call) -> dict[str, Any]:
        """The reply's `function` is None if the operator has none for that task."""
        definition = self._by_name[name]
        reply = self._ask(requests.for_call(task, definition, call), wording.function_of(task, name), definition)
        if not reply["function"]:
            return reply
        who = f"the {reply['function']} of {name}"
        if reply["status"] != 0:
            reasons = wording.reasons(reply, self.user_files) or [self._function_in(reply, "it logged no error")]
            raise Refused.by(Finding("tiling", f"{who} has refused the call", reasons))
        if reply["key_mistake"]:
            raise _bug(wording.key_mistake(who, *reply["key_mistake"]))
        return reply

    def _ask(self, request: bytes, who: str, definition: Definition | None = None) -> dict[str, Any]:
        with self._lock:
            if not self._connection or not self._connection.is_usable:
                self._start()
            assert self._connection
            reply = self._connection.ask(request)
            if isinstance(reply, Ending):
                raise _bug(self._finding_for(reply, who, definition))
            return reply

    def _start(self) -> dict[str, Any]:
        """Returns what the host side has registered."""
        self.close()
        self._connection = Connection(self._executable.path(), self._device)
        greeting = self._connection.ask(b"")
        if isinstance(greeting, Ending):
            raise _bug(self._finding_for(greeting, "the host side, as it started,", None))
        self._tiling_buffer = greeting["tiling_buffer"]
        registered: dict[str, Any] = greeting["registered"]
        return registered

    def _finding_for(self, end: Ending, who: str, definition: Definition | None) -> Finding:
        stack = self._stack(end.frames)
        if symbol := self._executable.undefined_symbol_at(end.address):
            if definition:  # or else no process can start, to be asked
                symbol = self._ask(requests.to_demangle(symbol), who)["name"]
            return Finding("link", f"{who} uses {symbol}, but none of the files defines it", [Detail("", stack)])
        parameter = requests.parameter_at(end.address, definition) if definition else None
        return wording.ending(who, end, stack, self._tiling_buffer, parameter)

    def _function_in(self, reply: dict[str, Any], text: str = "") -> Detail:
        return Detail(text, self._stack([reply["address"]]))

    def _stack(self, addresses: Iterable[int]) -> tuple[Location, ...]:
        return symbols.user_stack(self._executable.path(), addresses, self.user_files).locations


def _definitions_by_name(described: Iterable[Any], project: Project, device: Device) -> dict[str, Definition]:
    """The project's own come first. Another operator's is left out if it has a mistake."""

    def is_own(said: Any) -> bool:
        return Path(definitions.location_of(said).file).is_relative_to(project.folder)

    found: dict[str, Definition] = {}
    for said in filter(is_own, described):
        found.setdefault(said["name"], definitions.for_chip(said, device))
    for said in itertools.filterfalse(is_own, described):
        with contextlib.suppress(CompileError):
            found.setdefault(said["name"], definitions.for_chip(said, device))
    return found


def _by_output(results: Iterable[_Result | None], call: Call) -> tuple[tuple[_Result | None, ...], ...]:
    remaining = iter(results)
    return tuple(tuple(next(remaining, None) for _ in tensors) for tensors in call.outputs)


def _bug(finding: Finding) -> CallError:
    return CallError(Code.ACL_ERROR_INVALID_PARAM, [finding])

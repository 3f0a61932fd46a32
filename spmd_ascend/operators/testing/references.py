"""A reference: the user's own code, which computes what the operator should. It runs in a process of its own."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from host_runtime.device import Device
from host_runtime.findings import Detail, Finding, Location, count, printable, short_name
from spmd_ascend.operators.definition import Definition, Parameter, Presence
from spmd_ascend.operators.testing.cases import Case, Operand, Operands, all_attributes
from spmd_ascend.operators.testing.input_data import Array, Arrays, as_plain, from_plain

KIND = "reference"

_SCRIPT = Path(__file__).with_name("reference_process.py")
_LAST_OUTPUT_BYTES, _LAST_OUTPUT_LINES = 2000, 5
_LEAST_SECONDS_TO_LOAD = 120

Expected = list[list[Array | None]]
"""For each output, its tensors. None stands for one that is not to be compared."""


class Declined(Exception):
    """The reference cannot judge this case, for a reason that is no mistake."""


class Failure(Exception):
    def __init__(self, finding: Finding, timed_out: bool = False) -> None:
        super().__init__(finding.message)
        self.finding, self.timed_out = finding, timed_out


def find(folder: Path) -> Path | None:
    """A library's own."""
    file = folder / "tests" / "assets" / "golden.py"
    return file if file.is_file() else None


class Reference:
    """One process serves all cases, and another replaces it if it dies or hangs. `seconds` limits each call.

    Its methods raise Declined and Failure.
    """

    def __init__(self, file: Path, definition: Definition, device: Device, seconds: float) -> None:
        self._file, self._definition, self._device, self._seconds = file.absolute(), definition, device, seconds
        self._running = contextlib.ExitStack()
        self._connection: Connection | None = None
        self._load_error: Declined | Failure | None = None
        self._is_librarys = self._adjusts = False
        self.exact_types: Sequence[str] = ()

    def close(self) -> None:
        self._connection = None
        self._running.close()

    def load(self) -> None:
        """Runs the file, unless it is running."""
        if self._load_error:
            raise self._load_error
        if self._connection is None:
            self._start()
            try:
                arguments = str(self._file), self._definition.snake_name
                loaded = self._ask("load", arguments, max(self._seconds, _LEAST_SECONDS_TO_LOAD))
            except (Declined, Failure) as error:
                self._load_error = error
                raise
            self._is_librarys, self._adjusts, self.exact_types = loaded

    def _start(self) -> None:
        self._output = self._running.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        ours, theirs = multiprocessing.Pipe()
        self._running.enter_context(ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-B", "-u", _SCRIPT, str(theirs.fileno()), self._file],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._running.callback(self._end_process)
        self._connection = ours

    def _end_process(self) -> None:
        """With all that it has started."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _ask(self, method: str, arguments: tuple[object, ...], seconds: float) -> Any:
        assert self._connection
        self._output.seek(0)  # the process shares this position
        self._output.truncate()
        try:
            self._connection.send((method, arguments))
            answer = self._connection.recv() if self._connection.poll(min(seconds, 1e6)) else None
        except (EOFError, OSError):
            self._end_process()
            status = self._process.returncode
            ending = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            failure = self._failure(f"its process {ending}")
            self.close()
            raise failure from None
        if answer is None:
            failure = self._failure(f"it was still running after {seconds:g} s, which --timeout sets", timed_out=True)
            self.close()
            raise failure
        if answer[0] == "declined":
            raise Declined(answer[1])
        if answer[0] == "failed":
            raise self._failure(*answer[1:])
        return answer[1]

    def _failure(self, cause: str, line: int | None = None, timed_out: bool = False) -> Failure:
        details = [Detail("at", [Location(str(self._file), line)])] if line else []
        self._output.seek(max(self._output.seek(0, os.SEEK_END) - _LAST_OUTPUT_BYTES, 0))
        printed = self._output.read().splitlines()[-_LAST_OUTPUT_LINES:]
        details += [Detail(f"it has printed: {printable(text)}") for text in printed]
        message = f"the reference {short_name(str(self._file))} has failed: {' '.join(cause.split())}"
        return Failure(Finding(KIND, message, details), timed_out)

    def adjusted(self, case: Case, inputs: Arrays) -> Arrays:
        """The inputs as a library's `__input__` wants them."""
        self.load()
        if not self._adjusts:
            return inputs
        returned = self._ask("adjust", self._arguments(case, inputs), self._seconds)
        present = [index for index, arrays in enumerate(inputs) if arrays]
        if len(returned) == len(inputs):
            returned = [returned[index] for index in present]
        adjusted = list(inputs)
        for index, arrays in zip(present, self._grouped(returned, present, "input"), strict=True):
            given = [array for array in arrays if array is not None]
            if len(given) < len(arrays):
                raise self._failure("its __input__ has returned None for an input that the case has")
            adjusted[index] = tuple(self._converted(array, case.inputs[index][0]) for array in given)
        return tuple(adjusted)

    def expected(self, case: Case, inputs: Arrays) -> Expected:
        """In the types of the case's outputs."""
        self.load()
        returned = self._ask("compute", self._arguments(case, inputs), self._seconds)
        present = [index for index, operands in enumerate(case.outputs) if operands]
        if len(returned) == len(case.outputs):
            returned = [returned[index] for index in present]
        expected: Expected = [[] for _ in case.outputs]
        for index, arrays in zip(present, self._grouped(returned, present, "output"), strict=True):
            operand = case.outputs[index][0]
            expected[index] = [None if array is None else self._converted(array, operand) for array in arrays]
        if all(array is None for arrays in expected for array in arrays):
            raise self._failure("it has returned nothing")
        self._check_sizes(case, expected)
        return expected

    def _check_sizes(self, case: Case, expected: Expected) -> None:
        """If the case and the reference disagree, the kernel is not to blame for what follows."""
        for output, operands, arrays in zip(self._definition.outputs, case.outputs, expected, strict=True):
            if output.shape_is_computed or any(operand.shape is None for operand in operands):
                continue
            if len(arrays) != len(operands):
                returned = count(len(arrays), "array")
                raise self._failure(f"it has returned {returned} for {output.name}, and the case has {len(operands)}")
            for operand, array in zip(operands, arrays, strict=True):
                if array is not None and array.size != operand.size:
                    shapes = f"{list(array.shape)}, and the case gives it {operand}"
                    raise self._failure(f"its {output.name} has the shape {shapes}")

    def _grouped(self, returned: list[Any], present: Sequence[int], noun: str) -> list[list[Array | None]]:
        """By parameter. The tensors of one dynamic list may stand among the others, with no list around them."""
        parameters = self._definition.inputs if noun == "input" else self._definition.outputs
        lists = [place for place, index in enumerate(present) if parameters[index].presence is Presence.DYNAMIC]
        if len(lists) == 1 and not any(isinstance(part, list) for part in returned):
            start, end = lists[0], len(returned) - (len(present) - 1 - lists[0])
            returned = [*returned[:start], returned[start:end], *returned[end:]]
        if len(returned) != len(present):
            raise self._failure(f"it has returned {count(len(returned), 'array')} for {count(len(present), noun)}")
        grouped = [part if isinstance(part, list) else [part] for part in returned]
        for place, arrays in enumerate(grouped):
            if (len(arrays) != 1 and place not in lists) or any(isinstance(array, list) for array in arrays):
                name = parameters[present[place]].name
                raise self._failure(f"it has returned a list for the {noun} {name}, and must return an array")
        return grouped

    def _converted(self, array: Array, operand: Operand) -> Array:
        try:
            return from_plain(array, operand.type)
        except (ValueError, TypeError) as error:
            raise self._failure(f"what it has returned cannot be taken as {operand.type}: {error}") from None

    def _arguments(self, case: Case, inputs: Arrays) -> tuple[object, ...]:
        definition = self._definition
        by_name: dict[str, object] = {}
        for parameter, arrays in zip(definition.inputs, inputs, strict=True):
            plain = list(map(as_plain, arrays))
            by_name[parameter.name] = plain if parameter.presence is Presence.DYNAMIC else next(iter(plain), None)
        attributes = {name: _with_lists(value) for name, value in all_attributes(definition, case.attributes).items()}
        context: dict[str, object] = {
            "testcase_name": case.name,
            "short_soc_version": self._device.name.capitalize().replace("b", "B"),
            "full_soc_version": self._device.soc,
            "input_ranges": _of_each(definition.inputs, case.inputs, lambda operand: operand.range),
        }
        for side, both in (("input", (definition.inputs, case.inputs)), ("output", (definition.outputs, case.outputs))):
            context[f"{side}_dtypes"] = _of_each(*both, lambda operand: operand.type.name)
            context[f"{side}_shapes"] = context[f"{side}_ori_shapes"] = _of_each(*both, lambda operand: operand.shape)
            formats = _of_each(*both, lambda operand: operand.format_name)
            context[f"{side}_formats"] = context[f"{side}_ori_formats"] = formats
        return by_name, attributes, list(case.attributes), context


def _with_lists(value: object) -> object:
    return list(map(_with_lists, value)) if isinstance(value, tuple) else value


def _of_each(
    parameters: Sequence[Parameter], operands: Operands, fact: Callable[[Operand], object]
) -> tuple[object, ...]:
    facts = [tuple(map(fact, own)) for own in operands]
    return tuple(
        own if parameter.presence is Presence.DYNAMIC else next(iter(own), None)
        for parameter, own in zip(parameters, facts, strict=True)
    )

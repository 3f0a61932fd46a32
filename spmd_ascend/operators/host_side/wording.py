"""Words what went wrong in a host side."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Iterable, Sequence
from typing import Any

from host_runtime.findings import Detail, Finding, Location, source_line
from host_runtime.user_process import crashes
from spmd_ascend.operators.host_side import connection, requests
from spmd_ascend.operators.host_side.connection import TILING_CAPACITY, Ending

_NULL_REACH = 1 << 16
_STACK_REACH = range(-(1 << 16), 1 << 12)
"""Around the stack pointer. A fault further up is from an array that was overrun to the top of the stack."""

_MOST_MESSAGES = 8
_COMPARISON = re.compile(rb"[=!]=\s*(\w*::)*GRAPH_FAILED|GRAPH_FAILED\s*[=!]=")
_RETURN = re.compile(rb"\breturn\s*\(?\s*(\w*::)*GRAPH_FAILED")
_FUNCTIONS = {
    requests.Task.INFER_TYPES: "type inference",
    requests.Task.INFER_SHAPES: "shape inference",
    requests.Task.INFER_LARGEST_SHAPES: "inference of shape ranges",
    requests.Task.TILE: "tiling",
}


def function_of(task: requests.Task, operator: str) -> str:
    return f"the {_FUNCTIONS[task]} of {operator}"


def _location(file: str, line: int) -> Location:
    return Location(os.path.normpath(file), line)


def reasons(reply: dict[str, Any], user_files: Sequence[str]) -> list[Detail]:
    """What a function that failed has logged, or else where it has returned GRAPH_FAILED. It may be neither."""
    logged = [(text.strip(), _location(file, line)) for text, file, line in dict.fromkeys(reply["errors"])]
    if logged:
        return [Detail(text, [at] if at.file in user_files else []) for text, at in logged[:_MOST_MESSAGES]]
    evaluated = (_location(file, line) for file, line in reply["failures"])
    returns = [at for at in evaluated if at.file in user_files and not _only_compares(source_line(at))]
    return [Detail("it logged no error, and returned GRAPH_FAILED at", returns)] if returns else []


def _only_compares(line: bytes) -> bool:
    return _COMPARISON.search(line) is not None and _RETURN.search(line) is None


def key_mistake(who: str, file: str, line: int, reason: str, facts: Sequence[Any]) -> Finding:
    """The reasons are those of native/host_side/template_keys.cpp."""
    if reason == "count":
        problem = "it gives {} template arguments, and ASCENDC_TPL_ARGS_DECL has {}".format(*facts)
    elif reason == "undeclared":
        name, value, runs = facts
        problem = f"it gives {name} the value {value}, and ASCENDC_TPL_ARGS_DECL has only {_runs(runs)}"
    elif reason == "too narrow":
        problem = "the value {1} of {0} needs more than the {2} bits that it is declared with".format(*facts)
    else:
        problem = "the parameters up to {} take {} bits, and a key has 64".format(*facts)
    return Finding("tiling", f"{who} cannot make its key: {problem}", [Detail("", [_location(file, line)])])


def _runs(runs: Iterable[tuple[int, int]]) -> str:
    return ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in runs)


def problem_of_tiling(result: dict[str, Any], launches: bool) -> str | None:
    """Why no kernel could run with it. A call that launches nothing needs no blocks."""
    if result["size"] > TILING_CAPACITY:
        return f"has {result['size']} bytes of data, and the most is {TILING_CAPACITY}"
    if result["size"] == 0 and result["is_written"]:
        return "has written its data and has not called SetDataSize, so the kernel would get none of it"
    if launches and result["blocks"] is None:
        return "has not set the number of blocks: it must call SetBlockDim or SetSimdNumBlocks"
    if launches and result["blocks"] == 0:
        return "has set the number of blocks to 0"
    return None


def ending(who: str, end: Ending, stack: Sequence[Location], tiling_buffer: int, parameter: str | None) -> Finding:
    """`parameter` is the one whose tensor has the address that could not be reached."""
    details = [Detail("at", stack)] if stack else []
    if end.cause == "timeout":
        return Finding("timeout", f"{who} has not returned in {connection.TIME_LIMIT_S:g} s", details)
    if end.cause == "not emulated":
        return Finding("unsupported", f"{who} needs {end.text}, which is not emulated", details)
    if end.cause == "exception":
        if end.text.startswith("std::bad_alloc"):
            details.append(Detail(f"note: a host side may have {connection.MEMORY_LIMIT >> 30} GiB of memory"))
        return Finding("crash", f"{who} threw {end.text}", details)
    if end.cause == "exit":
        return Finding("crash", f"{who} has ended its process, as exit() does", details)
    if tiling_buffer and 0 <= end.address - (tiling_buffer + TILING_CAPACITY) < TILING_CAPACITY:
        return Finding("tiling", f"{who} went beyond the {TILING_CAPACITY} bytes that its data may have", details)
    message = crashes.describe(who, crashes.SignalReport(end.signal), None).message
    if parameter:
        message += f": it touched the data of {parameter}, which is on the device"
        details.append(Detail("help: a host side can read only an input that has ValueDepend or InputsDataDependency"))
    elif end.signal == signal.SIGFPE:
        message += ": it divided an integer by zero, or the lowest by -1"
    elif end.signal == signal.SIGSEGV and 0 <= end.address < _NULL_REACH:
        message += ": it used a null pointer"
    elif end.signal == signal.SIGSEGV and end.stack_pointer and end.address - end.stack_pointer in _STACK_REACH:
        message += ": its stack overflowed"
    return Finding("crash", message, details)

"""The process that runs a reference. It is started as a script, and imports nothing of ours.

It answers each request, a method of `_Reference` with its arguments, by ("done", result), ("declined", reason) or
("failed", message, file and line). Only arrays and plain values go back.
"""

from __future__ import annotations

import ctypes
import importlib.machinery
import importlib.util
import inspect
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

_PR_SET_PDEATHSIG = 1
_ESCAPE = "_in__"
"""Libraries put it after a name such as nan or lambda."""

_Named = dict[str, object]
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class _Unusable(Exception):
    """The file does not keep to the form of a reference."""


class _Reference:
    _function: Callable[..., object]
    _adjust: Callable[..., object] | None = None
    _is_librarys = False

    def load(self, file: str, operator: str) -> tuple[bool, bool, list[str]]:
        """Returns whether it is a library's, whether it adjusts inputs, and the types that must be exact."""
        sys.argv = [file]
        sys.path.insert(0, str(Path(file).parent))
        names = _run(file)
        specs = names["__spec__"] if isinstance(names["__spec__"], dict) else None  # every module has one
        if callable(names.get("reference")) and not specs and "__golden__" not in names:
            self._function = names["reference"]
            return False, False, []
        spec = _entry(names, specs, operator)
        function = getattr(spec, "golden", None) or _kernel_entry(names, "__golden__", operator)
        if not callable(function):
            raise _Unusable(f"it has no function named reference, and no __golden__ or __spec__ for {operator}")
        self._function, self._is_librarys = function, True
        if "__input__" not in names and (beside := Path(file).with_name("input.py")).is_file():
            names = _run(str(beside))
        self._adjust = _kernel_entry(names, "__input__", operator)
        rules = getattr(spec, "tolerance", {})
        exact = [name for name, rule in rules.items() if "binary_equal" in str(rule)]
        return True, self._adjust is not None, exact

    def adjust(self, inputs: _Named, attributes: _Named, given: list[str], context: _Named) -> object:
        assert self._adjust
        inputs = _with_hifloat8(inputs, context)
        returned = _call_librarys(self._adjust, inputs, attributes, given, context)
        return _plain(list(inputs.values()) if returned is None else returned, is_list=True)

    def compute(self, inputs: _Named, attributes: _Named, given: list[str], context: _Named) -> object:
        if self._is_librarys:
            inputs = _with_hifloat8(inputs, context)
            return _plain(_call_librarys(self._function, inputs, attributes, given, context), is_list=True)
        return _plain(_call_by_name(self._function, inputs, attributes), is_list=True)


def _run(file: str) -> dict[str, Any]:
    loader = importlib.machinery.SourceFileLoader(f"_reference_{Path(file).stem}", file)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return vars(module)


def _kernel_entry(names: dict[str, Any], table: str, operator: str) -> Any:
    return _entry(names, names.get(table, {}).get("kernel"), operator)


def _entry(names: dict[str, Any], table: dict[str, Any] | None, operator: str) -> Any:
    """What a library's table names for the operator. Its keys do not always have their underscores where we do."""
    for key, entry in (table or {}).items():
        if key.replace("_", "").lower() == operator.replace("_", ""):
            if isinstance(entry, str) and entry not in names:
                raise _Unusable(f"it names {entry} for {operator}, and does not define that")
            return names[entry] if isinstance(entry, str) else entry
    return None


def _taken(function: Callable[..., object], keywords: _Named) -> _Named:
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in parameters.values()):
        return keywords
    return {name: value for name, value in keywords.items() if name in parameters}


def _call_in_order(function: Callable[..., object], inputs: _Named, keywords: _Named) -> object:
    """Absent inputs at the end are left out if the function has no place for them."""
    parameters = inspect.signature(function).parameters.values()
    places = [one for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD and one.name not in keywords]
    arguments = list(inputs.values())
    while len(arguments) > len(places) and arguments[-1] is None:
        arguments.pop()
    return function(*arguments, **_taken(function, keywords))


def _call_librarys(
    function: Callable[..., object], inputs: _Named, attributes: _Named, given: list[str], context: _Named
) -> object:
    """An attribute that the case has not given is left out if the function would then work it out for itself."""
    parameters = inspect.signature(function).parameters
    keywords = dict(context)
    for name, value in attributes.items():
        own_name = name + _ESCAPE if name + _ESCAPE in parameters else name
        if name in given or own_name not in parameters or parameters[own_name].default is not None:
            keywords[own_name] = value
    return _call_in_order(function, inputs, keywords)


def _with_hifloat8(inputs: _Named, context: dict[str, Any]) -> _Named:
    """It arrives as its bits, and a library's reference expects the dtype of the package en_dtypes."""

    def typed(value: Any, type_name: Any) -> object:
        if isinstance(value, list):
            return list(map(typed, value, type_name or ()))
        return value.view(importlib.import_module("en_dtypes").hifloat8) if type_name == "hifloat8" else value

    return dict(zip(inputs, map(typed, inputs.values(), context["input_dtypes"]), strict=True))


def _call_by_name(function: Callable[..., object], inputs: _Named, attributes: _Named) -> object:
    """A function that has other names for the inputs gets them in their order."""
    named = {one.name for one in inspect.signature(function).parameters.values() if one.kind in _BY_NAME}
    if all(name in named for name, value in inputs.items() if value is not None):
        return function(**_taken(function, {**inputs, **attributes}))
    return _call_in_order(function, inputs, attributes)


def _plain(value: Any, is_list: bool = False) -> object:
    """Tensors of other libraries become NumPy's. With `is_list`, a single one becomes a list."""
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if is_list:
        return [_plain(value)]
    if value is None:
        return None
    if type(value).__module__.startswith("torch"):
        tensor = value.detach().resolve_conj()
        is_bfloat16 = str(tensor.dtype) == "torch.bfloat16"
        value = tensor.float().numpy().astype(ml_dtypes.bfloat16) if is_bfloat16 else tensor.numpy()
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise _Unusable(f"it has returned a {type(value).__name__}, and must return arrays of numbers")
    return array.view(np.uint8) if array.dtype.name == "hifloat8" else array


def _answer(reference: _Reference, method: str, arguments: tuple[object, ...], file: str) -> tuple[object, ...]:
    try:
        with np.errstate(all="ignore"):
            return "done", getattr(reference, method)(*arguments)
    except ModuleNotFoundError as error:
        return "declined", f"the reference needs the module {error.name or error}, which is not installed"
    except _Unusable as error:
        return "failed", str(error), None
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        if isinstance(error, NotImplementedError) and frames and (frames[-1].line or "").startswith("raise"):
            return "declined", f"the reference declines it: {error}".removesuffix(": ")
        line = frames[-1].lineno if frames else error.lineno if isinstance(error, SyntaxError) else None
        return "failed", f"{type(error).__name__}: {error}".removesuffix(": "), line


def _serve(connection: Connection, file: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # a reference may never return
    reference = _Reference()
    while True:
        method, arguments = connection.recv()
        connection.send(_answer(reference, method, arguments, file))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), sys.argv[2])

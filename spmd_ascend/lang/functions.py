"""A Python function that runs on the device: its syntax tree, and what the names in it stand for."""

from __future__ import annotations

import ast
import builtins
import enum
import functools
import inspect
import os
import re
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from host_runtime.findings import Location, keep_source
from spmd_ascend.compiler.errors import CompileError, broken_rule


class Role(enum.Enum):
    """Each value is the name of its decorator."""

    SIMT_KERNEL = "simt_kernel"
    VECTOR_KERNEL = "vector_kernel"
    SIMT_VF = "simt_vf"
    SIMD_VF = "simd_vf"
    HELPER = "aicore"
    SIMT_CALLEE = "simt_callee"
    SIMD_CALLEE = "simd_callee"

    @property
    def is_kernel(self) -> bool:
        return self in (Role.SIMT_KERNEL, Role.VECTOR_KERNEL)

    @property
    def is_vf(self) -> bool:
        return self in (Role.SIMT_VF, Role.SIMD_VF)

    def __str__(self) -> str:
        return f"@{self.value}"


class DeviceFunction:
    """`qualifiers` are Ascend C's, with their arguments, such as {"__launch_bounds__": "256"}.

    The source is read now, while the file still says what Python ran. Names are looked up when a kernel is translated.
    """

    def __init__(self, function: Any, role: Role, qualifiers: Mapping[str, str]) -> None:
        if not isinstance(function, types.FunctionType) or function.__code__.co_name == "<lambda>":
            raise TypeError(f"{role} decorates a function from `def`, not {function!r}")
        if hasattr(function, "__wrapped__"):
            raise TypeError(f"{role} must be the decorator nearest to `def`, as no other can run on the device")
        self.function, self.role, self.qualifiers = function, role, dict(qualifiers)
        self.name, self.signature = function.__name__, inspect.signature(function)
        self.file = _path_in_reports(function.__code__.co_filename)
        self.lines, self.tree = self._read()
        self._cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._annotation_names = _locals_for_annotations(function.__code__, self.tree)
        try:
            self.annotations = inspect.get_annotations(function, locals=self._annotation_names, eval_str=True)
        except Exception as error:
            message = f"an annotation of {self.name} cannot be evaluated: {error}"
            raise CompileError([broken_rule(message, self.at(self.tree))]) from None
        functools.update_wrapper(self, function, updated=())

    def _read(self) -> tuple[list[str], ast.FunctionDef]:
        code = self.function.__code__
        start = Location(self.file, code.co_firstlineno)
        try:
            lines, first = inspect.findsource(code)
            block = "".join(inspect.getblock(lines[first:]))
            # `if` lets the text keep its indentation, which cannot be taken from the lines of a long string.
            is_indented = block[:1].isspace()
            tree = ast.parse(f"if 1:\n{block}" if is_indented else block).body[0]
        except (OSError, SyntaxError, IndexError):
            advice = "define it in a file, or in a notebook's cell that does not start with %%"
            message = f"Python has not kept the source of {self.name}: {advice}"
            raise CompileError([broken_rule(message, start)]) from None
        tree = tree.body[0] if isinstance(tree, ast.If) else tree
        if isinstance(tree, ast.AsyncFunctionDef):
            raise CompileError([broken_rule("a function on the device cannot be async", start)])
        if not isinstance(tree, ast.FunctionDef) or tree.name != code.co_name:
            raise CompileError([broken_rule(f"the file has changed since Python read {self.name} from it", start)])
        keep_source(self.file, "".join(lines).encode(errors="surrogateescape"))
        return lines, ast.increment_lineno(tree, first - is_indented)

    def at(self, node: ast.expr | ast.stmt | ast.arg) -> Location:
        return Location(self.file, node.lineno)

    def look_up(self, name: str) -> object:
        """What a name that is not local stands for now. Raises NameError if it is not defined."""
        if name in self._cells:
            try:
                return self._cells[name].cell_contents
            except ValueError:
                raise NameError(f"the name '{name}' has no value yet in the function around {self.name}") from None
        for names in (self._annotation_names, self.function.__globals__, vars(builtins)):
            if name in names:
                return names[name]
        raise NameError(f"the name '{name}' is not defined")

    @functools.cached_property
    def names_of_results(self) -> dict[ast.expr, str]:
        """For each expression that is assigned to a variable, its name. A new array is called after that."""
        pairs = [(node.targets[0], node.value) for node in ast.walk(self.tree) if isinstance(node, ast.Assign)]
        pairs += [
            (node.target, node.value) for node in ast.walk(self.tree) if isinstance(node, ast.AnnAssign) and node.value
        ]
        for target, value in pairs:
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs.extend(zip(target.elts, value.elts, strict=False))
        return {value: target.id for target, value in pairs if isinstance(target, ast.Name)}

    def visible_names(self) -> list[str]:
        return [*self._cells, *self._annotation_names, *self.function.__globals__]

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(f"{self.name} is {self.role}, so it runs only on the device: call it from a kernel")

    def __repr__(self) -> str:
        return f"<{self.role.value} {self.name}>"


def _path_in_reports(name: str) -> str:
    """As the compiler spells it. A name like <cell 3> stands for text with no file."""
    return os.path.normpath(os.sep + name if name.startswith("<") else Path(name).absolute())


def _locals_for_annotations(code: types.CodeType, tree: ast.FunctionDef) -> dict[str, object]:
    """Under `from __future__ import annotations`, a closure lacks the variables that only annotations use."""
    annotations = [getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns")]
    words = set(re.findall(r"\w+", " ".join(ast.unparse(annotation) for annotation in annotations if annotation)))
    frame = inspect.currentframe()
    while frame and not any(constant is code for constant in frame.f_code.co_consts):
        frame = frame.f_back
    if frame is None or frame.f_locals is frame.f_globals:
        return {}
    return {name: value for name, value in frame.f_locals.items() if name in words}

"""Writes the stub of the device names for editors and type checkers. lang/stub_bases.pyi says how it is typed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from spmd_ascend import lang
from spmd_ascend.lang_generator import docstrings
from spmd_ascend.lang_generator.declarations import Declaration, template_parameters, without_template

_OPENING = '''\
# {notice}
"""Kernels in Python. Names are the manual's, `::` is a dot, and template arguments go in `[]`."""

from typing import Any, Generic, Protocol, TypeAlias

from typing_extensions import TypeVar

from spmd_ascend import lang as _lang
from spmd_ascend.lang import stub_bases as _bases
{exports}

_T = TypeVar("_T", default=Any)
_U = TypeVar("_U", default=Any)
_V = TypeVar("_V", default=Any)
'''

_TYPE_VARIABLES = ("_T", "_U", "_V")

_PROTOCOLS = ("thread_group",)
"""C++ converts other classes to these, so a function that takes one must accept the others."""


def _is_class(declaration: Declaration) -> bool:
    """Whether it has a `class` of its own. An alias does if what it names is internal, as half2's pair is."""
    if declaration.target:
        return declaration.target.is_in_internal_namespace
    kinds = {without_template(node)["kind"] for node in declaration.nodes}
    return not kinds.isdisjoint(["CXXRecordDecl", "EnumDecl", "NamespaceDecl"])


def _template_base(declaration: Declaration) -> list[str]:
    """What lets a class take `[]`. Only `Generic` works in annotations too, but it takes nothing but types."""
    parameters = template_parameters(declaration.nodes[-1])
    if not parameters:
        return []
    values = [parameter for parameter in parameters if parameter["kind"] == "NonTypeTemplateParmDecl"]
    if parameters[0] in values or any("defaultArg" not in value for value in values):
        return ["metaclass=_bases.TakesValues"]
    return [f"Generic[{', '.join(_TYPE_VARIABLES[: len(parameters)])}]"]


class _Writer:
    def __init__(self, top: Declaration) -> None:
        self._paths: dict[Declaration, str] = {}
        """Of those that have a `class`."""
        self._types: dict[str, Declaration] = {}
        self._collect(top, "")

    def _collect(self, scope: Declaration, prefix: str) -> None:
        for member in scope.public_members():
            if member.kind == "type":
                self._types.setdefault(member.name, member)
            if _is_class(member):
                self._paths[member] = prefix + member.python_name
                if member.kind == "namespace":
                    self._collect(member, f"{self._paths[member]}.")

    def _path(self, named: Declaration | None) -> str:
        """Of the class that is named, perhaps through aliases. Any other type is `Any`."""
        while named and named not in self._paths:
            named = named.target
        return self._paths[named] if named else "Any"

    def _annotation(self, cpp_type: str) -> str:
        return "None" if cpp_type == "void" else self._path(self._types.get(re.split("[<&*]", cpp_type)[0]))

    def members(self, scope: Declaration) -> Iterator[str]:
        for member in scope.public_members():
            docstring = f'"""{docstrings.text(member, scope)}"""'
            if member.original.kind in ("function", "macro"):
                yield from self._function(member, scope)
                yield from _indented([docstring])
            elif _is_class(member):
                yield f"class {member.python_name}({', '.join(self._bases(member))}):"
                yield from _indented([docstring, *self.members(member)])
            else:
                yield self._value(member) if member.kind == "value" else self._alias(member)
                yield docstring

    def _function(self, function: Declaration, scope: Declaration) -> Iterator[str]:
        """With nothing before `*arguments`, a function in a class can be called on the class or on an object."""
        forms = function.original.nodes
        results = {self._annotation(docstrings.result_of(form)) for form in forms}
        if len(results) > 1:
            results.discard("None")
        is_of_the_cpp_library = not forms and not function.form
        if is_of_the_cpp_library or any(map(template_parameters, forms)):
            yield "@_bases.template"
        parameters = "self, *arguments: Any" if scope.kind == "type" and not function.is_static else "*arguments: Any"
        yield f"def {function.python_name}({parameters}) -> {results.pop() if len(results) == 1 else 'Any'}:"

    def _bases(self, declaration: Declaration) -> list[str]:
        if declaration.kind == "namespace":
            return []
        if declaration.name in _PROTOCOLS:
            return ["Protocol"]
        bases = [self._paths[base] for base in declaration.bases if base in self._paths]
        has_a_base_in_the_library = "bases" in without_template(declaration.nodes[-1]) and not declaration.bases
        default = "_bases.TypeTrait" if has_a_base_in_the_library else "_bases.DeviceObject"
        return [*(bases or [default]), *_template_base(declaration)]

    def _value(self, value: Declaration) -> str:
        """Only references, such as threadIdx, have a type. Mypy accepts the rest in `RegTensor[T, RegTraitNumTwo]`."""
        cpp_type = value.nodes[0].get("type", {}).get("qualType", "") if value.nodes else ""
        annotation = self._annotation(docstrings.readable_type(cpp_type)) if cpp_type.endswith("&") else "Any"
        return f"{value.python_name}: {annotation}"

    def _alias(self, alias: Declaration) -> str:
        """Through the module, because the alias may have the name of its class, as Reg::RoundMode has."""
        path = self._path(alias)
        return f"{alias.python_name}: Any" if path == "Any" else f"{alias.python_name}: TypeAlias = _lang.{path}"


def _indented(texts: list[str]) -> list[str]:
    return [f"    {line}".rstrip() for text in texts for line in text.split("\n")]


def text(top: Declaration, notice: str) -> str:
    module_names = vars(lang)  # mypy knows the module by this very stub, which has no __all__
    written_by_hand = sorted((module_names[name].__module__, name) for name in module_names["__all__"])
    exports = [f"from {module} import {name} as {name}" for module, name in written_by_hand]
    return "\n".join([_OPENING.format(notice=notice, exports="\n".join(exports)), *_Writer(top).members(top), ""])

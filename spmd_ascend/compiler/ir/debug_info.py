"""Reads source lines, names and types from the debug metadata of a module, and adds lines for generated code."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from host_runtime.findings import Location
from host_runtime.program import Field, Kind, Type
from spmd_ascend.compiler import ir

Node = dict[str, str]
"""The fields of a metadata node, with its class under "kind"."""

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_DECLARE = re.compile(rf"#dbg_declare\(ptr (%{ir.NAME}), (!\d+)")
_TRANSPARENT = {"DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type"}
REFERENCES = {"DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"}
_ENCODINGS: dict[str, Kind] = {
    "DW_ATE_signed": "int",
    "DW_ATE_signed_char": "int",
    "DW_ATE_unsigned": "uint",
    "DW_ATE_unsigned_char": "uint",
    "DW_ATE_UTF": "uint",
    "DW_ATE_boolean": "bool",
    "DW_ATE_float": "float",
}
_VOID = Type("void", "void", 0)
_POINTER_BYTES = 8

GLUE_NAME = "spmd.glue"
"""The name that each generated function has in the debug information. Reports skip such frames."""


def text_of(node: Node, field: str) -> str:
    return os.fsdecode(ir.unquote(node.get(field, '""')))


def add_glue_scope(module: ir.Module) -> tuple[str, str]:
    """Adds the nodes for a generated function, and returns those of the function and of its one line."""
    unit = ir.split(module.metadata["!llvm.dbg.cu"][2:])[0]
    file = re.findall(r"file: (!\d+)", module.metadata[unit])[0]
    type_ = module.add_metadata("!DISubroutineType(types: !{})")
    scope = module.add_metadata(
        f'distinct !DISubprogram(name: "{GLUE_NAME}", scope: {file}, file: {file}, line: 1, type: {type_}, '
        f"spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
    )
    return scope, module.add_metadata(f"!DILocation(line: 1, scope: {scope})")


class _CopiedLines:
    """Gives instructions and debug records copies of their lines."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._copies: dict[str, str] = {}

    def apply(self, instruction: str) -> str:
        line = r"!\d+(?=\)$)" if ir.is_debug_record(instruction) else r"(?<=, !dbg )!\d+"
        return re.sub(line, lambda match: self._copy_of(match[0]), instruction)

    def _copy_of(self, node: str) -> str:
        if node not in self._copies:
            self._copies[node] = self._module.add_metadata(self._changed(self._module.metadata[node]))
        return self._copies[node]

    def _changed(self, location: str) -> str:
        raise NotImplementedError


class InlinedLines(_CopiedLines):
    """Marks the lines of one inlined copy of a function as inlined at its call, which keeps call stacks whole."""

    def __init__(self, module: ir.Module, call: str) -> None:
        super().__init__(module)
        call_line = module.metadata[ir.debug_suffix(call).split()[-1]]
        self._call_line = module.add_metadata("distinct " + call_line.removeprefix("distinct "))

    def _changed(self, location: str) -> str:
        return f"{location.removesuffix(')')}, inlinedAt: {self._call_line})"


class RepeatedLines(_CopiedLines):
    """Marks the lines of code that has been inlined as inlined once more, through calls with the same lines."""

    def _changed(self, location: str) -> str:
        return re.sub(r"(?<=inlinedAt: )!\d+", lambda match: self._copy_of(match[0]), location)


def declared_address(instruction: str) -> str | None:
    """That of the variable which it declares, if it is such a record."""
    match = _DECLARE.match(instruction)
    return match[1] if match else None


def declared_through(record: str, slot: str) -> str:
    """The same declaration, for a variable whose address is kept in `slot`."""
    moved = record.replace(f"ptr {declared_address(record)},", f"ptr {slot},")
    return moved.replace("!DIExpression()", "!DIExpression(DW_OP_deref)")


@functools.lru_cache(maxsize=1 << 10)
def _path(folder: str, file: str) -> str:
    return os.path.normpath(Path(folder, file))


class DebugInfo:
    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._nodes: dict[str, Node] = {}

    def node(self, reference: str | None) -> Node:
        """It is empty if there is no such node."""
        if reference not in self._module.metadata:
            return {}
        if reference not in self._nodes:
            kind, _, fields = self._module.metadata[reference].removeprefix("distinct ").partition("(")
            self._nodes[reference] = {"kind": kind, **dict(_FIELD.findall(fields))}
        return self._nodes[reference]

    def nodes(self, reference: str | None) -> list[Node]:
        """The members of a list."""
        return [self.node(item) for item in ir.split(self._module.metadata.get(reference or "", "!{}")[2:])]

    def attached(self, text: str) -> Node:
        """The node that is attached to an instruction, a variable, or a function's header."""
        references = re.findall(r"!dbg (!\d+)", text)
        node = self.node(references[-1] if references else None)
        return self.node(node["var"]) if "var" in node else node

    def of(self, symbol: str) -> Node:
        module = self._module
        return self.attached(
            module.functions[symbol].header if symbol in module.functions else module.variables[symbol]
        )

    def name(self, symbol: str) -> str:
        name = text_of(self.of(symbol), "name") or symbol[1:].strip('"')
        return re.sub(r"\b__bf16\b", "bfloat16_t", re.sub(r"\b_Float16\b", "half", name))

    def plain_name(self, symbol: str) -> str:
        """Without any arguments of a template."""
        name = self.name(symbol)
        return name if name.startswith("operator") else name.partition("<")[0]

    def is_lambda(self, function: str) -> bool:
        owner = self.node(self.of(function).get("scope"))
        return owner.get("tag") == "DW_TAG_class_type" and not text_of(owner, "name")

    def qualified_name(self, symbol: str) -> str:
        names, scope = [self.name(symbol)], self.node(self.of(symbol).get("scope"))
        while scope.get("kind") == "!DINamespace":
            names.insert(0, text_of(scope, "name"))
            scope = self.node(scope.get("scope"))
        return "::".join(filter(None, names))

    def location(self, node: Node) -> Location:
        file = self.node(node.get("file") or self.node(node.get("scope")).get("file"))
        path = _path(text_of(file, "directory"), text_of(file, "filename")) if file else ""
        return Location(path, int(node.get("line", 0)))

    def line_of(self, instruction: str) -> Location:
        return self.location(self.attached(instruction))

    def variables(self, function: ir.Function) -> Iterator[tuple[str, Node, str]]:
        """The address, the description and the declaring record of each parameter and local."""
        for instruction in function.instructions():
            if match := _DECLARE.match(instruction):
                yield match[1], self.node(match[2]), instruction

    def signature(self, symbol: str) -> list[Node]:
        """The return type, which is empty for void, and then the parameters' types."""
        return self.nodes(self.node(self.of(symbol).get("type")).get("types"))

    def layers(self, type_: Node) -> Iterator[Node]:
        """A type, and what is left as each typedef, qualifier and array bound is taken off."""
        while type_:
            yield type_
            if type_.get("tag") not in (*_TRANSPARENT, "DW_TAG_array_type"):
                return
            type_ = self.node(type_.get("baseType"))

    def plain(self, type_: Node) -> Node:
        return next((layer for layer in self.layers(type_) if layer.get("tag") not in _TRANSPARENT), {})

    def members(self, record: Node) -> list[tuple[Node, int, Node]]:
        """The fields and the base classes of a struct or a union, each with its offset and its plain type."""
        return [
            (member, int(member.get("offset", 0)) // 8, self.plain(self.node(member["baseType"])))
            for member in self.nodes(record.get("elements"))
            if member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance") and "Static" not in member.get("flags", "")
        ]

    def describe(self, node: Node, within_pointer: bool = False) -> Type:
        """What pointers within a pointee lead to is left out, as it may be that type again."""
        if not node:
            return _VOID
        tag, name, size = node.get("tag", ""), text_of(node, "name"), int(node.get("size", 0)) // 8
        if tag == "DW_TAG_pointer_type":
            target = _VOID if within_pointer else self.describe(self.node(node.get("baseType")), True)
            name = f"const {target.name}*" if target.const else f"{target.name}*"
            return Type("pointer", name, _POINTER_BYTES, element=target)
        if node["kind"] == "!DIBasicType":
            kind = "bfloat" if name == "__bf16" else _ENCODINGS.get(node.get("encoding", ""), "opaque")
            return Type(kind, name, size)
        if tag in ("DW_TAG_structure_type", "DW_TAG_class_type"):
            return self._describe_struct(node, within_pointer)
        if tag not in (*_TRANSPARENT, "DW_TAG_enumeration_type", "DW_TAG_array_type"):
            if size == 0 and tag != "DW_TAG_union_type":
                size = _POINTER_BYTES  # clang states none for some types that are like pointers, such as nullptr_t
            return Type("opaque", name, size)
        base = self.describe(self.node(node.get("baseType")), within_pointer)
        if tag == "DW_TAG_array_type":
            for bound in reversed(self.nodes(node.get("elements"))):
                length = max(ir.integer(bound.get("count", "")) or 0, 0)
                base = Type("array", f"{base.name}[{length}]", base.size * length, element=base)
            return base
        return dataclasses.replace(base, name=name or base.name, const=base.const or tag == "DW_TAG_const_type")

    def _describe_struct(self, node: Node, within_pointer: bool) -> Type:
        name, size = text_of(node, "name"), int(node.get("size", 0)) // 8
        fields: list[Field] = []
        for member in self.nodes(node.get("elements")):
            if member.get("tag") not in ("DW_TAG_member", "DW_TAG_inheritance") or "Static" in member.get("flags", ""):
                continue
            if "BitField" in member.get("flags", ""):
                return Type("opaque", name, size)
            offset = int(member.get("offset", 0)) // 8
            type_ = self.describe(self.node(member["baseType"]), within_pointer)
            if member["tag"] == "DW_TAG_inheritance" and type_.kind == "struct":
                fields += [dataclasses.replace(field, offset=offset + field.offset) for field in type_.fields]
            elif "name" in member:
                fields.append(Field(text_of(member, "name"), offset, type_))
            else:
                return Type("opaque", name, size)
        return Type("struct" if "elements" in node else "opaque", name, size, fields=tuple(fields))

"""The public names of the device headers, as the tree that is found under `ac.`.

Names are the manual's, `::` is a dot, and the leading `AscendC::` is dropped. So the members of AscendC share the top
level with the global names, the macros, and the functions that the API takes from the C library.
"""

from __future__ import annotations

import keyword
import re
from dataclasses import dataclass, field
from pathlib import Path

from spmd_ascend.compiler.frontend import api_list
from spmd_ascend.compiler.toolchain.clang import DEVICE_HEADERS
from spmd_ascend.lang_generator import c_library, headers
from spmd_ascend.lang_generator.headers import Node

_KINDS = {
    "NamespaceDecl": "namespace",
    "EnumDecl": "enum",
    **dict.fromkeys(["FunctionDecl", "FunctionTemplateDecl"], "function"),
    **dict.fromkeys(["CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"], "function"),
    **dict.fromkeys(["CXXRecordDecl", "ClassTemplateDecl"], "type"),
    **dict.fromkeys(["TypeAliasDecl", "TypeAliasTemplateDecl", "TypedefDecl"], "type"),
    **dict.fromkeys(["VarDecl", "VarTemplateDecl", "EnumConstantDecl", "FieldDecl"], "value"),
}

_INTERNAL = re.compile(
    r"(.*::)?(spmd_.*|SPMD.*|__\w+__|__builtin_.*)|spmd"
    r"|.*Tensor::(data|operand|view|moved_to|LANES|RegType)|.*::(AddrReg|UnalignReg)::.*|.*Params::(Gap|Wide|Widest)"
)
"""Matches the spellings of what only the emulator uses. Classes have a few such members in public."""

_NOT_EXPRESSIONS = re.compile(
    r"ASSERT|ASCENDC_ASSERT|KERNEL_LOG|ASC(END)?_IS_AI[CV]|EXTERN_IMPL_BUFPOOL|GM_ADDR|LAUNCH_BOUND"
    r"|(COPY|GET|REGISTER|REGISTER_NONE)_TILING.*"
)
"""Macros that stand for a declaration, a statement or a part of one."""

_FAMILY_OF_NAMESPACE = {
    "Reg": "reg",
    "MicroAPI": "reg",
    "Simt": "simt_older",
    "Std": "utils.std",
    "cooperative_groups": "simt_coop_groups",
}


@dataclass(eq=False)
class Declaration:
    """A name in a scope, with all its overloads. An alias or a using-declaration has the `target` that it names."""

    name: str
    kind: str
    parent: Declaration | None = None
    nodes: list[Node] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    members: dict[str, Declaration] = field(default_factory=dict)
    target: Declaration | None = None
    bases: list[Declaration] = field(default_factory=list)
    constructors: list[Node] = field(default_factory=list)
    form: str = ""
    """How it is called, if it is a macro or a function of the C library. Those have no nodes."""

    @property
    def python_name(self) -> str:
        return f"{self.name}_" if keyword.iskeyword(self.name) else self.name

    @property
    def spelling(self) -> str:
        return f"{self.parent.spelling}::{self.name}" if self.parent and self.parent.name else self.name

    @property
    def original(self) -> Declaration:
        return self.target.original if self.target else self

    @property
    def is_public(self) -> bool:
        """The headers declare some of the cube core's names, but only for C++ that is shared with its kernels."""
        is_of_cube = self.kind == "value" and any(family.key == "cube" for family in api_list.with_name(self.name))
        return self.name.isidentifier() and not _INTERNAL.fullmatch(self.spelling) and not is_of_cube

    @property
    def is_in_internal_namespace(self) -> bool:
        return self.spelling.startswith("spmd::")

    @property
    def is_static(self) -> bool:
        return any(without_template(node).get("storageClass") == "static" for node in self.nodes)

    def public_members(self) -> list[Declaration]:
        """Those of a class include what it inherits from an internal base."""
        bases = [base for base in self.original.bases if base.is_in_internal_namespace]
        members = {member.name: member for base in bases for member in base.public_members()}
        members |= self.original.members
        return [members[name] for name in sorted(members) if members[name].is_public]

    def families(self) -> list[api_list.Family]:
        """Those that list this name in this namespace."""
        namespaces = [_FAMILY_OF_NAMESPACE[name] for name in self.spelling.split("::") if name in _FAMILY_OF_NAMESPACE]
        listing = [family for family in api_list.with_name(self.name) if self.name in family.supported]
        if namespaces:
            return [family for family in listing if family.key in namespaces]
        return [family for family in listing if family.key not in _FAMILY_OF_NAMESPACE.values()]

    def includes(self) -> list[str]:
        """The headers that bring all its overloads: the manual's, unless none is needed. Few names need two."""
        listed = [family.header for family in self.families() if family.header in headers.HEADERS]
        for header in ("", *listed, *headers.HEADERS):
            if self.files <= headers.files_of(header):
                return [header] if header else []
        return list(dict.fromkeys(listed))

    def declare(self, name: str, kind: str) -> Declaration:
        return self.members.setdefault(name, Declaration(name, kind, self))


def children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.get("inner", ()) if child.get("kind") in kinds]


def without_template(node: Node) -> Node:
    """The class, function, alias or variable that a template declares. Any other node is returned as it is."""
    return children(node, *_KINDS)[0] if node["kind"].endswith("TemplateDecl") else node


def template_parameters(node: Node) -> list[Node]:
    """Those that a program may give. The others only decide between overloads, or put off a compilation."""
    return [
        parameter
        for parameter in children(node, "TemplateTypeParmDecl", "NonTypeTemplateParmDecl")
        if ("name" in parameter or "type" in parameter)
        and not re.search("spmd|enable_if", str(parameter.get("type")) + str(parameter.get("defaultArg")))
    ]


def _file_of(node: Node) -> Path:
    """Where its name is written, or the macro that declares it is used."""
    return Path(node["loc"].get("expansionLoc", node["loc"])["file"])


class _Reader:
    def __init__(self) -> None:
        self._by_id: dict[str, Declaration] = {}
        self._types: dict[str, Declaration] = {}
        """The latest of each name. The tree only spells what an alias names or a class derives from."""

    def read(self, scope: Declaration, node: Node) -> None:
        """Adds to the scope what the node declares in public."""
        is_public = node.get("tagUsed") != "class"
        for child in node.get("inner", ()):
            kind = child.get("kind")
            if kind == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif kind == "LinkageSpecDecl" or (kind == "CXXRecordDecl" and is_public and "name" not in child):
                self.read(scope, child)
            elif kind == "UsingDirectiveDecl":
                scope.target = self._by_id[child["nominatedNamespace"]["id"]]
            elif kind == "UsingShadowDecl" and scope.kind == "namespace":
                self._read_using(scope, child)
            elif kind in _KINDS and is_public and "name" in child and not _is_left_out(child):
                self._read_declaration(scope, child)

    def _read_using(self, scope: Declaration, node: Node) -> None:
        declaration = scope.declare(node["target"]["name"], _KINDS[node["target"]["kind"]])
        declaration.files.add(_file_of(node))
        declaration.target = self._by_id.get(node["target"]["id"])
        self._by_id[node["id"]] = declaration

    def _read_declaration(self, scope: Declaration, node: Node) -> None:
        body = without_template(node)
        if body["kind"] == "CXXConstructorDecl":
            if not body.get("explicitlyDeleted"):
                scope.constructors.append(node)
            return
        declaration = scope.declare(node["name"], _KINDS[node["kind"]])
        declaration.nodes.append(node)
        declaration.files.add(_file_of(node))
        self._by_id[node["id"]] = self._by_id[body["id"]] = declaration
        if body["kind"] == "TypeAliasDecl":
            declaration.target = self._types.get(_name_of(body["type"]))
        elif declaration.kind in ("namespace", "type", "enum"):
            self.read(declaration, body)
            names = [_name_of(base["type"]) for base in body.get("bases", ())]
            declaration.bases += [self._types[name] for name in names if name in self._types]
        if declaration.kind in ("type", "enum") and scope.kind == "namespace":
            self._types[declaration.name] = declaration
        if declaration.kind == "enum" and "scopedEnumTag" not in node:
            self.read(scope, node)


def _name_of(spelt_type: Node) -> str:
    """Without its namespace and its template arguments. It is empty for a type of the C++ library."""
    match = re.fullmatch(r"(?![Ss]td::)(?:\w+::)*(\w+)(?:<.*>)?", spelt_type["qualType"])
    return match[1] if match else ""


def _is_left_out(node: Node) -> bool:
    """Whether the compiler made it up, it only defines a method from outside its class, or it is the system's."""
    is_out_of_line = without_template(node)["kind"] == "CXXMethodDecl" and "parentDeclContextId" in node
    return "isImplicit" in node or is_out_of_line or not _file_of(node).is_relative_to(DEVICE_HEADERS)


def _add_macros(scope: Declaration) -> None:
    for name, (file, parameters) in headers.macros().items():
        if not _NOT_EXPRESSIONS.fullmatch(name):
            macro = scope.declare(name, "macro" if parameters else "value")
            macro.files.add(file)
            macro.form = f"#define {name}{parameters.replace(',', ', ')}"


def _add_c_library(scope: Declaration) -> None:
    for form, names in c_library.FORMS.items():
        for name in names.split():
            function = scope.members[name] = Declaration(name, "function", scope, form=form.format(name))
            if name not in c_library.BUILT_IN:
                function.files.add(DEVICE_HEADERS / "simt_api/asc_simt.h")


def top_level() -> Declaration:
    """A name that both scopes have is spelt as in the scope that declares it: the other only has a `using`."""
    top = Declaration("", "namespace")
    _Reader().read(top, headers.syntax_tree())
    _add_macros(top)
    _add_c_library(top)
    for name, member in top.members.pop("AscendC").members.items():
        if name not in top.members or top.members[name].original is member.original is member:
            top.members[name] = member
        elif member.nodes:
            raise ValueError(f"{name} and AscendC::{name} differ, and only one of them can be ac.{name}")
    return top

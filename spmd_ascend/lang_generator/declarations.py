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
from spmd_ascend.lang_generator import headers
from spmd_ascend.lang_generator.headers import Node

_KINDS = {
    "NamespaceDecl": "namespace",
    "EnumDecl": "enum",
    **dict.fromkeys(["FunctionDecl", "FunctionTemplateDecl"], "function"),
    **dict.fromkeys(["CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"], "function"),
    **dict.fromkeys(["CXXRecordDecl", "ClassTemplateDecl"], "type"),
    **dict.fromkeys(["TypeAliasDecl", "TypeAliasTemplateDecl", "TypedefDecl"], "type"),
    **dict.fromkeys(["VarDecl", "VarTemplateDecl", "EnumConstantDecl", "FieldDecl", "IndirectFieldDecl"], "value"),
}

_INTERNAL = re.compile(r"spmd.*|__\w+__|__builtin_.*", re.IGNORECASE)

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

    @property
    def python_name(self) -> str:
        return f"{self.name}_" if keyword.iskeyword(self.name) else self.name

    @property
    def spelling(self) -> str:
        return f"{self.parent.spelling}::{self.name}" if self.parent and self.parent.name else self.name

    @property
    def original(self) -> Declaration:
        return self.target.original if self.target else self

    def public_members(self) -> list[Declaration]:
        """Those of a class include what it inherits."""
        members = {member.name: member for base in self.original.bases for member in base.public_members()}
        members |= self.original.members
        return [members[name] for name in sorted(members) if name.isidentifier() and not _INTERNAL.fullmatch(name)]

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


def place_of(node: Node) -> Node:
    """Where its name is written, or the macro that declares it is used."""
    place: Node = node["loc"].get("expansionLoc", node["loc"])
    return place


class _Reader:
    def __init__(self) -> None:
        self._by_id: dict[str, Declaration] = {}
        self._classes: dict[str, Declaration] = {}

    def read(self, scope: Declaration, node: Node) -> None:
        """Adds to the scope what the node declares in public."""
        is_public = node.get("tagUsed") != "class"
        for child in node.get("inner", ()):
            kind = child.get("kind")
            if kind == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif kind == "LinkageSpecDecl":
                self.read(scope, child)
            elif kind == "UsingDirectiveDecl":
                scope.target = self._by_id[child["nominatedNamespace"]["id"]]
            elif kind == "UsingShadowDecl" and is_public:
                self._read_using(scope, child)
            elif kind in _KINDS and is_public and "name" in child and not _is_secondary(child):
                self._read_declaration(scope, child)

    def _read_using(self, scope: Declaration, node: Node) -> None:
        declaration = scope.declare(node["target"]["name"], _KINDS[node["target"]["kind"]])
        declaration.files.add(Path(place_of(node)["file"]))
        declaration.target = self._by_id.get(node["target"]["id"])
        self._by_id[node["id"]] = declaration

    def _read_declaration(self, scope: Declaration, node: Node) -> None:
        declaration = scope.declare(node["name"], _KINDS[node["kind"]])
        declaration.nodes.append(node)
        declaration.files.add(Path(place_of(node)["file"]))
        body = without_template(node)
        self._by_id[node["id"]] = self._by_id[body["id"]] = declaration
        if body["kind"] == "TypeAliasDecl":
            declaration.target = self._by_id.get(body["inner"][0].get("decl", {}).get("id"))
        elif declaration.kind in ("namespace", "type", "enum"):
            self.read(declaration, body)
            self._read_bases(declaration, body)
        if declaration.kind == "enum" and "scopedEnumTag" not in node:
            self.read(scope, node)

    def _read_bases(self, declaration: Declaration, body: Node) -> None:
        """The tree only spells a base. It is the latest class of that name, unless it is a library's."""
        names = [base["type"]["qualType"].partition("<")[0].rpartition("::")[2] for base in body.get("bases", ())]
        declaration.bases += [self._classes[name] for name in names if name in self._classes]
        self._classes[declaration.name] = declaration


def _is_secondary(node: Node) -> bool:
    """Whether the compiler made it up, or it only defines a member of a class from outside."""
    return (node.get("isImplicit", False) and node["kind"] != "IndirectFieldDecl") or (
        node["kind"] in ("CXXMethodDecl", "FunctionTemplateDecl") and "parentDeclContextId" in node
    )


def _add_macros(scope: Declaration) -> None:
    for name, (file, parameters) in headers.macros().items():
        if not _NOT_EXPRESSIONS.fullmatch(name):
            scope.declare(name, "macro" if parameters else "value").files.add(file)


def _add_c_library(scope: Declaration) -> None:
    """The API list says which functions these are, so the system's own headers do not matter."""
    for name in ("clock", "printf"):
        scope.declare(name, "function")
    for family in api_list.families():
        if family.key in ("simt_math.float", "simt_math.int"):
            for name in family.supported:
                scope.declare(name, "function").files.add(DEVICE_HEADERS / family.header)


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

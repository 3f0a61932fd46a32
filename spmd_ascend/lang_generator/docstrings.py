"""What an editor shows for a device name: its families, and its C++ forms with the headers' comments on them."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

from spmd_ascend.lang_generator.declarations import Declaration, children, template_parameters, without_template
from spmd_ascend.lang_generator.headers import Node

_WIDTH = 100

_READABLE_TYPES = {
    r"spmd::Pair<half>": "half2",
    r"spmd::Pair<bfloat16_t>": "bfloat16x2_t",
    r"spmd::(?:Element|Promoted)<(\w+)>": r"\1",
    r"spmd::(?:reg|tensor)::(RegTensor|Mask)\b": r"\1",
    r"AscendC::": "",
    r".*(?:spmd|std::|decltype).*": "auto",
    r"^const (.*) &$": r"\1",
    r" ([&*])": r"\1",
}
"""These replacements are made in turn. They hide the emulator's own types, and what Python does not write."""

_FOR_MAINTAINERS = re.compile(r"^(These|Both|Templates|Programs|Older)\b|clang-format|spmd|\.h\b|\borigin\b|compiler's")
"""The marks of a comment that is about how the header is written, or about several names."""


def readable_type(spelling: str) -> str:
    for pattern, replacement in _READABLE_TYPES.items():
        spelling = re.sub(pattern, replacement, spelling)
    return spelling


def result_of(function: Node) -> str:
    return readable_type(without_template(function)["type"]["qualType"].partition("(")[0].strip())


def _value(expression: Node) -> str:
    """A literal or a name is shown, through any conversions. Anything else is `...`."""
    if expression["kind"] in ("IntegerLiteral", "CXXBoolLiteralExpr"):
        return str(expression["value"]).lower()
    if (named := expression.get("referencedDecl")) and not named["name"].startswith("spmd"):
        enum = f"{readable_type(named['type']['qualType'])}::" if named["kind"] == "EnumConstantDecl" else ""
        return f"{enum}{named['name']}"
    if expression["kind"] in ("ImplicitCastExpr", "ConstantExpr", "TemplateArgument"):
        return _value(expression["inner"][0])
    return "..."


def _variable(node: Node) -> str:
    """A parameter, a field or a constant, with its value if it has one."""
    pack = "..." if node.get("isParameterPack") and "..." not in node.get("type", {}).get("qualType", "") else ""
    if node["kind"] == "TemplateTypeParmDecl":
        return f"{node['name']}{pack}"
    text = f"{readable_type(node['type']['qualType'])}{pack} {node.get('name', '')}".strip()
    if node.keys() & {"init", "defaultArg", "hasInClassInitializer"}:
        (value, *_) = (child for child in node["inner"] if not child["kind"].endswith(("Attr", "Comment")))
        return f"{text} = {_value(value)}"
    return text


def _form(name: str, node: Node) -> str:
    """Template parameters follow the name, as they do in a call."""
    body = without_template(node)
    if parameters := template_parameters(node):
        name += f"<{', '.join(map(_variable, parameters))}>"
    if body["kind"] in ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl"):
        result = "" if body["kind"] == "CXXConstructorDecl" else f"{result_of(body)} "
        return f"{result}{name}({', '.join(map(_variable, children(body, 'ParmVarDecl')))})"
    if body["kind"] == "CXXRecordDecl":
        return f"{body['tagUsed']} {name}"
    if body["kind"] == "TypeAliasDecl":
        named = readable_type(body["type"]["qualType"])
        return f"using {name}" if named in ("auto", name) else f"using {name} = {named}"
    if body["kind"] in ("VarDecl", "FieldDecl"):
        return _variable(body | {"name": name}).removesuffix(" = ...")
    if body["kind"] == "EnumDecl":
        return f"enum {name} {{{', '.join(child['name'] for child in children(body, 'EnumConstantDecl'))}}}"
    return f"{readable_type(body['type']['qualType'])}::{name}"


def _comment_above(node: Node) -> str:
    start = node["range"]["begin"].get("expansionLoc", node["range"]["begin"])
    before = Path(start["file"]).read_bytes()[: start["offset"]].decode().split("\n")[:-1]
    lines: list[str] = []
    while before[-1].lstrip().startswith("//"):
        lines.insert(0, before.pop().lstrip("/ "))
    comment = " ".join(lines)
    return "" if _FOR_MAINTAINERS.search(comment) else comment


def _constructors(name: str, of_class: Declaration) -> list[str]:
    """A struct with none takes its fields in their order."""
    if of_class.constructors:
        return [form for node in of_class.constructors if "auto" not in (form := _form(name, node))]
    members = [node for member in of_class.members.values() if member.is_public for node in member.nodes]
    fields = [_variable(node) for node in members if node["kind"] == "FieldDecl"]
    is_union = any(node.get("tagUsed") == "union" for node in of_class.nodes)
    return [f"{name}({', '.join(fields)})"] if len(fields) > 1 and not is_union else []


def _forms(declaration: Declaration) -> dict[str, str]:
    """Each has the comment above it, or none. A class is followed by its constructors."""
    if declaration.kind == "namespace":
        return {f"namespace {declaration.original.spelling}": ""}
    if not declaration.nodes:
        return {declaration.form or declaration.spelling: ""}
    forms: dict[str, str] = {}
    for node in declaration.nodes:
        comment = _comment_above(node)
        forms.setdefault(_form(declaration.name, node), "" if comment in forms.values() else comment)
    return forms | dict.fromkeys(_constructors(declaration.name, declaration.original), "")


def text(declaration: Declaration, scope: Declaration) -> str:
    """A member of a class or an enum is of the families of that."""
    listed = declaration if scope.kind == "namespace" else scope
    heading = "; ".join(f"{family.title} ({family.part})" for family in listed.families()) or "Ascend C"
    forms = _forms(declaration if declaration.nodes else declaration.original)
    code = []
    for form, comment in forms.items():
        code += [f"// {line}" for line in textwrap.wrap(comment, _WIDTH)]
        code += _wrapped(form)
    if len(code) == 1 and len(heading + code[0]) <= _WIDTH:
        return f"{heading}: `{code[0]}`"
    return "\n".join([*textwrap.wrap(f"{heading}.", _WIDTH), "", "```cpp", *code, "```", ""])


def _wrapped(form: str) -> list[str]:
    """Lines are broken only after commas."""
    unbreakable = re.sub(r"(?<!,) ", "\N{NO-BREAK SPACE}", form)
    wrapped = textwrap.wrap(unbreakable, _WIDTH, subsequent_indent="    ", break_long_words=False)
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in wrapped]

"""One case in the words of the command line: --input, --output and --attribute.

A tensor is `float16[3, 5]`, which may be followed by `(range=(-1, 1))`, `(values=[0, 2])` or `(format='NHWC')`. A
scalar is `float16[()]`, an output of any shape is `float16`, and a dynamic parameter is a list of tensors.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from spmd_ascend.operators.definition import FORMAT_ND, AttributeValue, Definition, Parameter, Presence
from spmd_ascend.operators.testing import cases, literals
from spmd_ascend.operators.testing.cases import DEFAULT_RANGE, Case, Operand

NAME = "stated"


def attributes_in(definition: Definition, words: Sequence[str]) -> dict[str, AttributeValue]:
    """A string is taken as it stands, with no quotes."""
    known = {attribute.name: attribute for attribute in definition.attributes}
    attributes = {}
    for name, text in _assignments("attribute", words, list(known)):
        value = text if known[name].kind == "string" else literals.parse(text)
        attributes[name] = literals.as_attribute(known[name], value)
    return attributes


def case_of(
    definition: Definition, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, AttributeValue]
) -> Case:
    """An output that is not named has the type of the first variant that fits the others."""
    given_inputs = _operands("input", inputs, definition.inputs)
    given_outputs = _operands("output", outputs, definition.outputs)
    for parameter, operands in zip(definition.inputs, given_inputs, strict=True):
        if not operands and parameter.presence is Presence.REQUIRED:
            raise ValueError(f"the case needs --input for {parameter.name} too")
        if any(operand.shape is None for operand in operands or ()):
            raise ValueError(f"--input {parameter.name} needs a shape, as in {parameter.name}=float16[3, 5]")
    types = [operands[0].type if operands else None for operands in (*given_inputs, *given_outputs)]
    variant = cases.first_variant_with(definition, types) or 0
    all_outputs = tuple(
        (Operand(parameter.types[variant], None),) if operands is None else operands
        for parameter, operands in zip(definition.outputs, given_outputs, strict=True)
    )
    all_inputs = tuple(operands or () for operands in given_inputs)
    cases.all_attributes(definition, attributes)  # none may be lacking
    return Case(NAME, all_inputs, all_outputs, attributes)


def _assignments(noun: str, words: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise ValueError(f"--{noun} is {literals.quoted(word)}, and must be NAME=VALUE")
        if name.strip() not in names:
            raise ValueError(f"the operator has no {noun} {name!r}: it has {', '.join(names) or 'none'}")
        yield name.strip(), text


def _operands(noun: str, words: Sequence[str], parameters: Sequence[Parameter]) -> list[tuple[Operand, ...] | None]:
    by_name = {parameter.name: parameter for parameter in parameters}
    given = {}
    for name, text in _assignments(noun, words, list(by_name)):
        try:
            tree = literals.tree_of(text)
            given[name] = tuple(map(_operand, tree.elts if isinstance(tree, ast.List) else [tree]))
            if len(given[name]) > 1 and by_name[name].presence is not Presence.DYNAMIC:
                raise ValueError("it is a list, and the parameter is not dynamic")
        except ValueError as error:
            raise ValueError(f"--{noun} {name}: {error}") from None
    return [given.get(parameter.name) for parameter in parameters]


def _operand(node: ast.expr) -> Operand:
    match node:
        case ast.Name(id=name):
            return Operand(literals.as_type(name), None)
        case ast.Subscript(value=ast.Name(id=name), slice=sizes):
            shape = literals.value_of(sizes)
            return Operand(literals.as_type(name), literals.as_shape(shape if isinstance(shape, tuple) else (shape,)))
        case ast.Call(func=ast.Name() | ast.Subscript(), args=[], keywords=keywords):
            operand = _operand(node.func)
            for keyword in keywords:
                operand = _with_setting(operand, keyword.arg, literals.value_of(keyword.value))
            return operand
    raise ValueError("a tensor is written as float16[3, 5], or as float16[3, 5](range=(-1, 1))")


def _with_setting(operand: Operand, name: str | None, value: object) -> Operand:
    if name == "range":
        return replace(operand, range=literals.as_range(value))
    if name == "format":
        return replace(operand, format=literals.as_format(value))
    if name != "values":
        raise ValueError(f"a tensor has a range, values and a format, and no {name}")
    values = literals.as_numbers(value)
    if len(values) not in (1, operand.size):
        raise ValueError(f"{operand} needs one value or {operand.size}, and is given {len(values)}")
    return replace(operand, values=values)


def words_of(definition: Definition, case: Case) -> list[str]:
    """The options that `case_of` turns into this case again."""
    words = []
    for parameter, operands in zip(definition.inputs, case.inputs, strict=True):
        if operands:
            words += ["--input", f"{parameter.name}={_text_of_all(operands)}"]
    unstated = case_of(definition, words[1::2], [], case.attributes).outputs
    for parameter, operands, default in zip(definition.outputs, case.outputs, unstated, strict=True):
        if operands != default:
            words += ["--output", f"{parameter.name}={_text_of_all(operands)}"]
    for name, value in case.attributes.items():
        words += ["--attribute", f"{name}={value}"]
    return words


def _text_of_all(operands: Sequence[Operand]) -> str:
    texts = ", ".join(map(_text_of, operands))
    return texts if len(operands) == 1 else f"[{texts}]"


def _text_of(operand: Operand) -> str:
    settings = []
    if operand.values is not None:
        settings.append(f"values={list(operand.values)}")
    elif operand.range != DEFAULT_RANGE:
        settings.append(f"range={operand.range}")
    if operand.format != FORMAT_ND:
        settings.append(f"format={operand.format_name}")
    tensor = f"{operand.type}[()]" if operand.shape == () else str(operand)
    return f"{tensor}({', '.join(settings)})" if settings else tensor

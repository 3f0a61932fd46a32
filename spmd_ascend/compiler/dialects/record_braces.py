"""Lets a record of the API be initialised in round brackets, as the manual's examples do.

Method: the brackets become braces. A constructor would do the same, but would stop programs that name the fields.

What it can miss: a record that is named through an alias, or made in a macro or in a constructor's initialisers.
"""

from __future__ import annotations

from collections.abc import Collection

from host_runtime.findings import Location
from spmd_ascend.compiler.frontend.tokens import closing, replaced, tokenize
from spmd_ascend.compiler.frontend.users_part import Lines


def with_braces(text: str, records: Collection[tuple[str, Location]]) -> str:
    """Each of `records` is the name of a type, and the line on which one is made."""
    names, edits = {name for name, _ in records}, []
    tokens, lines = tokenize(text), Lines(text)
    for index, token in enumerate(tokens[:-2]):
        if token.text in names and (token.text, lines.at(token.start)) in records:
            opening = index + (2 if tokens[index + 1].text.isidentifier() else 1)
            if tokens[opening].text == "(" and (last := closing(tokens, opening)):
                edits += [
                    (tokens[opening].start, tokens[opening].end, "{"),
                    (tokens[last].start, tokens[last].end, "}"),
                ]
    return replaced(text, edits)

"""Names the Cube call that a refused type was meant for.

A call's parameters come before it in real code, and clang says nothing of a call whose arguments are already in error.

Method: after a refusal of anything of the Cube's, or an unknown name, the rest of that file's text is searched for the
first use of one of the Cube's calls.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from host_runtime.findings import Detail, Finding
from spmd_ascend.compiler.frontend import api_list
from spmd_ascend.compiler.frontend.tokens import tokenize
from spmd_ascend.compiler.frontend.users_part import Lines

_ABOUT_A_NAME = re.compile("Cube|is not a name in Ascend C|unknown type name")


def named_first(errors: Sequence[Finding], text: str) -> list[Finding]:
    """The errors, after the refusal of the call that they lead up to, if there is one."""
    (calls,) = (family for family in api_list.families() if family.key == "cube.calls")
    first = errors[0]
    is_of_a_call = not calls.refused.keys().isdisjoint(re.findall(r"\w+", first.message.partition(" ")[0]))
    if is_of_a_call or not first.locations or not _ABOUT_A_NAME.search(first.message):
        return list(errors)
    tokens, lines, start = tokenize(text, whole_directives=True), Lines(text), first.locations[0]
    own = set()
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.text not in calls.refused or after.text not in ("(", "<", "{", ":"):
            continue
        if before.text in ("void", "class", "struct"):
            own.add(token.text)
        location = lines.at(token.start)
        is_later = location.file == start.file and location.line >= start.line
        if is_later and token.text not in own and before.text not in (".", "->"):
            message = f"{token.text}, of the {calls.part}, is not emulated: {calls.refused[token.text]}"
            others = [error for error in errors if error.locations != [location] or token.text not in error.message]
            return [Finding("unsupported", message, [Detail("", [location])]), *others]
    return list(errors)

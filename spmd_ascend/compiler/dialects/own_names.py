"""Lets a program have a type or a variable of a name that our headers declare too.

The vendor's headers differ by release and by chip, so code that builds with some of them may use any such name.

Method: while each of the toolchain's headers is included, a macro gives ours another name. A line marker follows each
of those includes, so the user's lines stay where they are.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from host_runtime.findings import Finding
from spmd_ascend.compiler.frontend.users_part import Lines

_NAMED = re.compile(r"(?:redefinition of(?: enumerator)?|reference to|definition of type) '(\w+)'")
_DECLARED = re.compile(r"\b(?:struct|class|union|using|enum(?: class)?) +(\w+)|(\w+) *(?:;|=|\[)")


def name_in(error: Finding, text: str) -> str:
    """The name that clashes, or "". Where clang's message has none, it is the first that the line declares."""
    if named := _NAMED.match(error.message):
        return named[1]
    lines = Lines(text)
    on_line = (match for match in _DECLARED.finditer(text) if lines.at(match.start()) == error.locations[0])
    return next((match[1] or match[2] for match in on_line), "")


def with_ours_hidden(text: str, names: Collection[str]) -> str:
    hide = "".join(f"#define {name} spmd_hidden_{name}\n" for name in sorted(names))
    restore = "".join(f"\n#undef {name}" for name in sorted(names))
    return re.sub(r"^#include <.*>$", lambda include: f"{hide}{include[0]}{restore}", text, flags=re.MULTILINE)

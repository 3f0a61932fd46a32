"""Lets a specialisation for one named template beat one for any template whose last parameters are numbers.

The vendor's compiler, an older clang, and g++ prefer `Is<Named<T>>` to `template <typename, int...> class Any` in
`Is<Any<T>>`. Our clang finds the two ambiguous.

Method: the pack of numbers is taken out of the second. `Any<T>` gives it none, so it still matches the same types.
"""

from __future__ import annotations

import re
from collections.abc import Collection

_WITH_PACK = re.compile(
    r"(,[ \t]*\w+[ \t]*\.\.\.[ \t]*\w*)[ \t]*>\s*(?:typename|class)\s+(?P<any>\w+)[^{};]*?"
    r"\b(?:struct|class)\s+(?P<name>\w+)\s*<\s*(?P=any)\s*<\s*\w+\s*>\s*>"
)


def without_packs(text: str, templates: Collection[str]) -> str:
    """`templates` are the names of those whose specialisations are ambiguous."""
    return _WITH_PACK.sub(lambda match: match[0][len(match[1]) if match["name"] in templates else 0 :], text)

"""Has clang build instances of kernel templates that the source itself does not use.

Method: a line that takes the address of each instance is added to the end of the source.

What it can miss: among several files, the one that declares the kernel is found by the words `void name(`. If a macro
makes that name, the first file is tried, and clang refuses a name that it does not have.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from spmd_ascend.compiler.toolchain import cache


def text_that_uses(*instances: str) -> str:
    lines = (
        f"__attribute__((used)) static auto* const {_variable_for(instance)} = &{instance};\n" for instance in instances
    )
    return f'\n\n#line 1 "<instance>"\n{"".join(lines)}'


def _variable_for(instance: str) -> str:
    return f"spmd_instance_{cache.digest([instance])[:12]}"


def index_of_declaring(texts: Sequence[str], instance: str) -> int:
    """The index of the first text that declares the instance's template."""
    name = re.escape(instance.partition("<")[0].rpartition("::")[2].strip())
    declaration = re.compile(rf"\bvoid\s+{name}\s*\(")
    return next((index for index, text in enumerate(texts) if declaration.search(text)), 0)

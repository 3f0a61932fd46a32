"""Lets the compiler find headers by spellings that are right only in a library's build tree, such as "../pad/pad.h".

Method: for each spelling, the cache has a file that only includes the real header. It lies where that spelling leads
from one deep folder. Nothing is copied, so reports name the user's own files, and an edit of them is seen.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from spmd_ascend.compiler.toolchain import cache


def folders_for(headers: Mapping[str, Path]) -> tuple[Path, ...]:
    """What to search, so that each spelling leads to its header."""
    if not headers:
        return ()
    deep = Path(*["_"] * max(Path(spelling).parts.count("..") for spelling in headers))

    def write(entry: Path) -> None:
        (entry / deep).mkdir(parents=True, exist_ok=True)
        for spelling, header in headers.items():
            file = (entry / deep / spelling).resolve()
            file.parent.mkdir(parents=True, exist_ok=True)
            opening, closing = "<>" if '"' in str(header) else '""'
            file.write_text(f"#include {opening}{header}{closing}\n", "utf-8", "surrogateescape")

    key = cache.digest([Path(__file__).read_bytes(), sorted(headers.items())])
    return (cache.entry(key, write).absolute() / deep,)

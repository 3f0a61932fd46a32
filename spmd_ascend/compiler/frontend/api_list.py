"""Which names of Ascend C are supported, and why each other is refused.

Each file in families/ is one family of the manual (version 9.1.0). The compiler's refusals, `spmd-ascend api` and the
docs' API page all come from them.
"""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

# By the start of a family's key, in the order in which they are shown.
PARTS = {
    "simt": "SIMT API",
    "basic": "basic API",
    "reg": "register API",
    "capi": "C API",
    "adv": "high-level API",
    "utils": "utility API",
    "cube": "Cube API",
}


@dataclass(frozen=True)
class Family:
    """`refused` has the reason for each name."""

    key: str
    part: str
    title: str
    header: str
    notes: str
    supported: tuple[str, ...]
    refused: dict[str, str]


@functools.cache
def families() -> list[Family]:
    found = []
    for start, part in PARTS.items():
        for file in sorted(Path(__file__).with_name("families").glob(f"{start}/*.toml")):
            table = tomllib.loads(file.read_text())
            refused = {name: group["reason"] for group in table.get("refused", ()) for name in group["names"].split()}
            notes, supported = table.get("notes", "").strip(), tuple(table["supported"].split())
            found.append(Family(file.stem, part, table["title"], table["header"], notes, supported, refused))
    return found


def with_name(name: str) -> list[Family]:
    return [family for family in families() if name in family.supported or name in family.refused]

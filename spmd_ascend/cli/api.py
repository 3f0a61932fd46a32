"""`spmd-ascend api`. Run as a module, it prints the docs' API page."""

from __future__ import annotations

import difflib
import itertools
import json
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from host_runtime.findings import visible
from spmd_ascend import outputs
from spmd_ascend.compiler.frontend import api_list
from spmd_ascend.compiler.frontend.api_list import Family

_INTRODUCTION = """\
# API

<!-- Written by `python -m spmd_ascend.cli.api`, from spmd_ascend/compiler/frontend/families. -->

A name is listed once a test runs it and compares its values. Any other name, form or header is a compile error that
says so. `spmd-ascend api NAME` looks one up. See also [numerics](numerics.md), the
[host's calls](host-runtime.md#calls), and the results on [the vendor's examples](vendor-examples.md)."""


def _fill(words: Iterable[str], indent: str = "") -> str:
    return textwrap.fill(" ".join(words), 120, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def _refusals(family: Family) -> Iterator[tuple[str, list[str]]]:
    for reason, names in itertools.groupby(family.refused, family.refused.__getitem__):
        yield reason, list(names)


def _count(family: Family) -> str:
    return f"{len(family.supported)} of {len(family.supported) + len(family.refused)}"


def _listing() -> Iterator[str]:
    for family in api_list.families():
        yield f"{family.part}, {family.title.replace('`', '')}: {_count(family)}"
        if family.supported:
            yield _fill(family.supported, "    ")


def _answers(name: str) -> Iterator[str]:
    for family in api_list.with_name(name):
        where = f"{name} ({family.part}, {family.title.replace('`', '')})"
        reason = family.refused.get(name)
        yield f"{where} is not emulated: {reason}" if reason else f"{where} is supported, in {family.header}"


def run(name: str | None, report: Path | None) -> bool:
    """Whether the name is supported."""
    name = name.rpartition("::")[2] if name else None
    families = api_list.families()
    supported = {each for family in families for each in family.supported}
    refused = {each: why for family in families for each, why in family.refused.items() if each not in supported}
    if report:
        outputs.check_json_output(report, (), "--json")
        content = {
            "format": 1,
            "supported": sorted(each for each in supported if name in (None, each)),
            "refused": {each: refused[each] for each in sorted(refused) if name in (None, each)},
            "families": {f.key: [each for each in f.supported if name in (None, each)] for f in families},
        }
        outputs.write(report, json.dumps(content, indent=1) + "\n", "--json")
    if name is None or name in supported or name in refused:
        print(*_answers(name) if name else _listing(), sep="\n")
    else:
        close = difflib.get_close_matches(name, sorted({*supported, *refused}))
        advice = f": did you mean {' or '.join(close)}?" if close else ""
        print(f"{visible(name)} is not a known name of Ascend C{advice}")
    return name is None or name in supported


def page() -> str:
    paragraphs = [_INTRODUCTION]
    for part, families in itertools.groupby(api_list.families(), lambda family: family.part):
        paragraphs.append(f"## The {part}")
        for family in families:
            paragraphs.append(f"### {family.title}")
            if family.supported:
                paragraphs.append(
                    _fill([f"{_count(family)}, in `{family.header}`:", *map("`{}`".format, family.supported)])
                )
            paragraphs += [family.notes] * bool(family.notes)
            for reason, names in _refusals(family):
                paragraphs.append(_fill([f"Refused ({reason}):", *map("`{}`".format, names)]))
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    print(page())

"""A page that many runs write in turn, as ctest's tests do. Each has a part of its own, which it replaces.

The parts lie between comments. All other text on the page is escaped, so nothing else can look like one.
"""

from __future__ import annotations

import hashlib
import re

from markupsafe import Markup

from spmd_ascend.reports.page import rendering
from spmd_ascend.reports.page.limits import Limits
from spmd_ascend.reports.page.whole_page import MAX_BYTES
from spmd_ascend.reports.results import Results

_PART = re.compile(r"<!--run 1 (\w+) (?:fails|passes)-->.*?<!--/run-->", re.DOTALL)
"""The number is that of this format. Parts of another are dropped."""

_ROOM_FOR_PASSING = MAX_BYTES // 3
_ROOM_FOR_FAILING = MAX_BYTES * 8 // 9
"""What is left holds the first lines of some thousands of runs more."""

_PART_BYTES = MAX_BYTES // 10


def with_run(results: Results, earlier: bytes) -> str:
    name = hashlib.sha256(ascii(results.title).encode()).hexdigest()[:12]
    parts = {part[1]: part[0] for part in _PART.finditer(earlier.decode(errors="replace")) if part[1] != name}
    room = (_ROOM_FOR_FAILING if results.has_failed else _ROOM_FOR_PASSING) - len("".join(parts.values()).encode())
    body = rendering.within(
        _PART_BYTES, lambda limits: rendering.body_of(results, f"r{name}-", limits, False), Limits()
    )
    template = rendering.templates().get_template
    parts[name] = template("run.html").render(
        name=name, results=results, body=body if len(body.encode()) <= room else ""
    )
    failing = [part for name, part in parts.items() if part.startswith(f"<!--run 1 {name} fails")]
    passing = [part for name, part in parts.items() if part.startswith(f"<!--run 1 {name} passes")]
    runs = template("runs.html").render(failing=list(map(Markup, failing)), passing=list(map(Markup, passing)))
    return template("page.html").render(title=f"{len(failing)} of {len(parts)} runs fail", body=Markup(runs))

"""Takes the macros that nothing expands out of a source, so that an object does not carry them.

Method: clang's -Wunused-macros says which they are. It does so only for its main file, so it is given a text with the
line markers blanked and the command line's macros at its top.

What it can miss: a macro that push_macro saves is always kept, and so is one from the command line that a pass reads.
"""

from __future__ import annotations

import dataclasses
import re

from spmd_ascend.compiler.frontend import compile_to_ir
from spmd_ascend.compiler.frontend.reading import Source
from spmd_ascend.compiler.frontend.tokens import MARKER

_UNUSED = re.compile(rb"^<stdin>:(\d+):\d+: warning: macro is not used", re.MULTILINE)
_PUSHED = re.compile(r'push_macro\(\\?"(\w+)')
_NAME = re.compile(r"#(?:define|undef) ([^\s(]+)")
_READ_BY_THE_PASSES = ("SPMD_", "ASCENDC_DUMP")


def remove(source: Source) -> Source:
    request, part = source.request, source.reading.device
    given = list(map(_as_directive, request.defines))
    lines = part.text.split("\n")
    probe = re.sub(MARKER, "", "\n".join(given + lines), flags=re.MULTILINE)
    # A profile expands all that another build does, and the arguments of trace marks too.
    widest = dataclasses.replace(request, defines=(), profiled=True, on_cluster=True)
    action = ["-E", "-Wunused-macros", "-fms-extensions"]  # with the last, it expands the macros in a pragma too
    warnings = compile_to_ir.run(widest, part, probe, action, precompile=False).stderr
    # Clang also lists one that is undefined unused, and then comes back through pop_macro.
    restored = set(_PUSHED.findall(probe))
    names = dict(enumerate(map(_name, given + lines), 1))
    unused = {int(number) - 1 for number in _UNUSED.findall(warnings) if names[int(number)] not in restored}

    defines = [
        define
        for index, define in enumerate(request.defines)
        if index not in unused or define.startswith(_READ_BY_THE_PASSES)
    ]
    kept = ["" if index in unused else line for index, line in enumerate(lines, len(given))]
    text = _without_idle_undefs(kept, {names[index + 1] for index in unused})
    reading = dataclasses.replace(source.reading, device=dataclasses.replace(part, text=text))
    return Source(dataclasses.replace(request, defines=tuple(defines)), reading, source.number)


def _as_directive(define: str) -> str:
    name, equals, value = define.partition("=")
    return f"#define {name} {value if equals else 1}"


def _name(directive: str) -> str:
    match = _NAME.match(directive)
    return match[1] if match else ""


def _without_idle_undefs(lines: list[str], removed: set[str]) -> str:
    """Blanks each #undef of a removed macro whose name is now nowhere else."""
    words = set(re.findall(r"[\w$]+", "\n".join(line for line in lines if not line.startswith("#undef "))))
    idle = {f"#undef {name}" for name in removed - words}
    return "\n".join("" if line in idle else line for line in lines)

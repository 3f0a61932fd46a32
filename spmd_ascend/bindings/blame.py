"""Keeps each error that no call has raised, until a test runner takes it for the test that caused it.

It covers the process's own runtime, and under a command's check every other Runtime too. While a runner takes the
errors, a companion only holds them, so that they are shown once, and one that a test has expected is dropped.
"""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Hashable, Iterable
from types import FrameType
from typing import Protocol

from host_runtime.findings import Finding
from spmd_ascend import running_pytest
from spmd_ascend.bindings import command, open_runtimes
from spmd_ascend.script_messages import Verdict

_EXPECTATIONS = ("raises", "assertRaises", "assertRaisesRegex")


class Covered(Protocol):
    def _settle(self, is_end_of_test: bool, has_failed: bool) -> None: ...


_untaken: dict[Hashable, Finding] = {}
_runtimes: list[Covered] = []
_is_testing = False
_has_error_outside_tests = False


def cover(runtime: Covered) -> None:
    _runtimes[:] = [*filter(open_runtimes.is_open, _runtimes), runtime]
    if running_pytest.session and not _is_testing:
        running_pytest.session.has_runtime = True
        judge(has_failed=False, is_testing=True)


def is_testing() -> bool:
    """Whether a test runner is to show what is found now."""
    return _is_testing


def note(finding: Finding) -> None:
    _untaken.setdefault(finding.identity, finding)


def note_raised(findings: Iterable[Finding]) -> None:
    """An exception either fails the test or was expected, except that another thread's may be lost."""
    if threading.current_thread() is threading.main_thread():
        _drop(findings)
    else:
        note_returned(findings)


def note_returned(findings: Iterable[Finding]) -> None:
    """A library has got their code, which it may ignore. So only a test that says so has expected them."""
    if _is_testing and any(map(_is_expecting, sys._current_frames().values())):
        _drop(findings)


def _drop(findings: Iterable[Finding]) -> None:
    raised = {(finding.kind, finding.message) for finding in findings}
    for identity, finding in list(_untaken.items()):
        if (finding.kind, finding.message) in raised:
            _untaken.pop(identity, None)


def _is_expecting(innermost: FrameType) -> bool:
    return any(
        frame.f_code.co_name in _EXPECTATIONS
        or any(line in block for block in _expecting_blocks(frame.f_code.co_filename))
        for frame, line in traceback.walk_stack(innermost)
    )


@functools.lru_cache(maxsize=256)
def _expecting_blocks(file: str) -> list[range]:
    """The lines of each statement like `with pytest.raises(...)`."""
    text = "".join(linecache.getlines(file))
    if not any(f"{name}(" in text for name in _EXPECTATIONS):
        return []
    try:
        statements = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.With)]
    except (SyntaxError, ValueError):  # it has been edited since it was imported
        return []
    return [
        range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
        for statement in statements
        for item in statement.items
        if isinstance(call := item.context_expr, ast.Call)
        and ast.unparse(call.func).rpartition(".")[2] in _EXPECTATIONS
    ]


def take(is_end_of_test: bool, has_failed: bool = False) -> list[Finding]:
    """Waits for the queued work, and returns the errors since the last call. The same bugs may then be found again.

    Only the end of a test orders that work before what follows: a test may well race with its fixture.
    """
    for runtime in list(filter(open_runtimes.is_open, _runtimes)):
        runtime._settle(is_end_of_test, has_failed)
    return [_untaken.pop(identity) for identity in list(_untaken)]


def pass_over() -> None:
    """For what has been found outside any test, and so has been printed."""
    global _has_error_outside_tests
    _has_error_outside_tests |= bool(take(is_end_of_test=False))


def fails_script(is_checked: bool) -> bool:
    """Without checks, a script may make what it likes of a code that its library got."""
    return _has_error_outside_tests or (is_checked and bool(_untaken))


def judge(has_failed: bool, is_testing: bool) -> None:
    """Says whether the errors since the last call have failed a test, and whether a runner takes the next ones."""
    global _is_testing
    _is_testing = is_testing
    running = command.current()
    if running and running.orders.is_companion:
        running.tell(Verdict(has_failed, is_testing, is_of_pytest=running_pytest.session is not None))


def _forget() -> None:
    global _is_testing, _has_error_outside_tests
    _is_testing = _has_error_outside_tests = False
    _untaken.clear()
    _runtimes.clear()


os.register_at_fork(after_in_child=_forget)

"""Makes findings fail the test that caused them, where unittest runs the tests. Under pytest, the plugin does that."""

from __future__ import annotations

import functools
import sys
import unittest
from types import FrameType
from typing import Any

from spmd_ascend import running_pytest
from spmd_ascend.bindings import blame

__unittest = True
"""So unittest leaves this module's frames out of a failure."""

_run, _do_cleanups = unittest.TestCase.run, unittest.TestCase.doCleanups


@functools.cache
def watch() -> None:
    """A test may be running already, whose end is then the first that this sees."""
    unittest.TestCase.run = _run_watched  # type: ignore[method-assign, assignment]
    unittest.TestCase.doCleanups = _do_cleanups_watched  # type: ignore[method-assign, assignment]
    if any(map(_is_in_test, sys._current_frames().values())):
        blame.judge(has_failed=False, is_testing=True)


def _runs_test(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "TestCase.run" and frame.f_globals.get("__name__") == "unittest.case"


def _is_in_test(frame: FrameType | None) -> bool:
    while frame and not _runs_test(frame):
        frame = frame.f_back
    return frame is not None


def _run_watched(case: unittest.TestCase, result: Any = None) -> Any:
    if not running_pytest.session and not blame.is_testing():
        blame.pass_over()
        blame.judge(has_failed=False, is_testing=True)
    result = _run(case, result)
    if not running_pytest.session and blame.is_testing():  # it was skipped
        blame.judge(has_failed=False, is_testing=False)
    return result


def _do_cleanups_watched(case: unittest.TestCase) -> Any:
    """A test may also call this itself, before its end."""
    has_passed = _do_cleanups(case)
    if running_pytest.session or not _runs_test(sys._getframe(1)):
        return has_passed
    case.addCleanup(_fail_for_findings, case, has_failed=not has_passed)
    return _do_cleanups(case)


def _fail_for_findings(case: unittest.TestCase, has_failed: bool) -> None:
    findings = blame.take(is_end_of_test=True, has_failed=has_failed)
    blame.judge(has_failed=has_failed or bool(findings), is_testing=False)
    if findings:
        raise case.failureException("\n".join(map(str, findings)))

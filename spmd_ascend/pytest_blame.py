"""The part of the pytest plugin that fails a test for what no call has raised. It is idle until a runtime needs it.

A finding belongs to the phase at whose end it is there: a fixture's is an error of the setup or the teardown. One from
collection belongs to no test, and gives the whole run the status 66.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from spmd_ascend.running_pytest import Session

if TYPE_CHECKING:
    from host_runtime.findings import Finding

_FOUND = 66
_OUTPUT_KEY = "spmd_ascend_outside_tests"


class Blame:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._of_phase: list[Finding] | None = None
        """None until the running phase's findings have been taken."""
        self._outside_tests: dict[str, None] = {}

    def _take(self, is_end_of_test: bool, has_failed: bool = False) -> list[Finding]:
        if not self._session.has_runtime:
            return []
        from spmd_ascend.bindings import blame

        return blame.take(is_end_of_test, has_failed)

    def _judge(self, has_failed: bool, is_testing: bool = True) -> None:
        if self._session.has_runtime:
            from spmd_ascend.bindings import blame

            blame.judge(has_failed, is_testing)

    def _end_phase(self, is_end_of_test: bool) -> None:
        __tracebackhide__ = True
        self._of_phase = self._take(is_end_of_test)
        if self._of_phase:
            from host_runtime.errors import AclError, Code

            raise AclError(Code.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, self._of_phase)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self) -> None:
        __tracebackhide__ = True
        self._end_phase(is_end_of_test=False)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        __tracebackhide__ = True
        self._end_phase(is_end_of_test=True)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self) -> None:
        __tracebackhide__ = True
        self._end_phase(is_end_of_test=True)

    def findings_of_phase(self) -> list[Finding]:
        """If the phase has ended with an exception, nothing has waited for its work yet."""
        if self._of_phase is None:
            self._of_phase = []
            with contextlib.suppress(Warning):  # where warnings are errors
                self._of_phase = self._take(is_end_of_test=True, has_failed=True)
        return self._of_phase

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        self._of_phase = None
        self._judge(report.failed)
        if self._session.was_refused and self._session.refusal:
            item.session.shouldstop = self._session.refusal

    def _end_time_outside_tests(self, is_testing: bool) -> None:
        findings = self._take(is_end_of_test=False)
        self._outside_tests.update(dict.fromkeys(map(str, findings)))
        self._judge(bool(findings), is_testing)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        self._end_time_outside_tests(is_testing=True)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Of pytest-xdist."""
        self._outside_tests.update(dict.fromkeys(getattr(node, "workeroutput", {}).get(_OUTPUT_KEY, ())))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._end_time_outside_tests(is_testing=False)
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput[_OUTPUT_KEY] = list(self._outside_tests)
        elif self._outside_tests:
            session.exitstatus = _FOUND

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._outside_tests:
            terminalreporter.section("findings outside any test", red=True)
        for text in self._outside_tests:
            terminalreporter.write_line(text)

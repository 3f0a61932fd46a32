"""What a Runtime does between two tests, so that each gets its own findings and no other's."""

from __future__ import annotations

import contextlib

from host_runtime.errors import AclError
from host_runtime.findings import Finding
from host_runtime.streams import tasks
from host_runtime.user_process.clients import LAST_WAIT_MS
from spmd_ascend import running_pytest
from spmd_ascend.bindings import blame
from spmd_ascend.bindings.calls import Calls

BRIEF_WAIT_MS = 1000
"""For work that need not end. It is the device's time, in which emulation counts for little."""


class BetweenTests(Calls):
    _ended_streams: list[tasks.Stream]

    def _let_tests_judge(self) -> None:
        blame.cover(self)
        if not running_pytest.session:
            from spmd_ascend.bindings import unittest_cases  # unittest is slow to import

            unittest_cases.watch()

    def _settle(self, is_end_of_test: bool, has_failed: bool) -> None:
        """Lets the queued work run, and leaves all its errors to `blame`, so that no later test gets them."""
        with self._call("the end of a test" if is_end_of_test else "the start of a test") as host:
            with contextlib.suppress(AclError):  # a deadlock, which has been reported
                self._wait_between_tests(is_end_of_test, has_failed)
            if is_end_of_test and host.contexts.own_busy_streams():
                self._stop_launches()
            for finding in self._take_unraised():
                blame.note(self._mode.gate.ranked(finding))
            for stream in host.contexts.all_streams():
                stream.error = None
            self._ended_streams.clear()
            if self._mode.is_of_process:
                self._observer.findings.clear()
            if host.checker:
                host.checker.log.forget_shown()

    def _wait_between_tests(self, is_end_of_test: bool, has_failed: bool) -> None:
        contexts, streams = self._host.contexts, self._host.contexts.all_streams()
        milliseconds = LAST_WAIT_MS if is_end_of_test and not has_failed else BRIEF_WAIT_MS
        in_time = contexts.wait_for(contexts.waiter_for(streams), streams, milliseconds)
        if in_time and is_end_of_test:
            contexts.host_learned(streams)
        elif is_end_of_test and not has_failed:
            queued = [stream.tasks[0].call.detail("queued at") for stream in streams if stream.tasks]
            message = f"the work that the test left queued was not complete after {milliseconds / 1000:g} s"
            self._observer.report(Finding("timeout", message, queued))

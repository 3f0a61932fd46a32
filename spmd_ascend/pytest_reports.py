"""The part of the pytest plugin that is loaded only for a report option.

Each test's findings travel with its last report, so under pytest-xdist they reach the process that writes the files.
"""

from __future__ import annotations

import argparse
import base64
import functools
import pickle
from collections.abc import Generator, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from host_runtime import findings
from host_runtime.findings import Finding, count
from host_runtime.profiling.drawing import Drawing
from spmd_ascend import outputs
from spmd_ascend.bindings import suite
from spmd_ascend.reports.baseline import Baseline, Missed, Run, RunName
from spmd_ascend.reports.files import ReportFiles
from spmd_ascend.reports.results import Judged, Results

_ATTRIBUTE = "spmd_ascend_test"
_MAX_DRAWINGS = 100
_COLLECTION = "collection"


@dataclass
class _Test:
    """`name` is its id within its `file`, and `sources` has the text that its findings cite."""

    id: str
    file: Path
    name: str
    has_passed: bool = True
    has_checked: bool = False
    findings: list[Finding] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    sources: dict[str, bytes] = field(default_factory=dict)


class Reports:
    def __init__(self, config: pytest.Config, options: argparse.Namespace) -> None:
        """Raises UsageError for a baseline that cannot be read."""
        given = (getattr(options, f"ascend_{name}") for name in ("html", "sarif", "baseline", "write_baseline"))
        html, sarif, baseline, new_baseline = (config.invocation_params.dir / name if name else None for name in given)
        self._files = ReportFiles(html, sarif, baseline, new_baseline, prefix="--ascend-")
        self._is_worker = False
        try:
            self._gate = self._files.gate(options.ascend_fail_on, options.ascend_strict)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        chosen = {name: getattr(options, f"ascend_{name}") for name in ("device", "seed")}
        self._options = " ".join(f"--ascend-{name}={value}" for name, value in chosen.items() if value is not None)
        self._watcher = suite.watcher = suite.Watcher(self._gate, draws=html is not None)
        config.add_cleanup(functools.partial(setattr, suite, "watcher", None))
        self._running: dict[pytest.Item, _Test] = {}
        self._unsent: list[_Test] = []
        self._tests: list[_Test] = []
        self._drawings: list[Drawing] = []
        self._news: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        self._is_worker = hasattr(config, "workerinput")
        try:
            if not self._is_worker:
                outputs.refuse_shared_names(self._files.outputs())
                self._files.check(inputs=())
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """What has been found so far is no test's. It travels with the first test's report."""
        has_passed = not any(map(self._gate.fails, self._watcher.findings))
        collection = self._ended(_Test(_COLLECTION, session.config.rootpath, _COLLECTION, has_passed))
        if collection.findings and self._is_worker:
            self._unsent.append(collection)
        elif collection.findings:
            self._add(collection)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        test = self._running.setdefault(item, _Test(item.nodeid, item.path, item.nodeid.partition("::")[2]))
        test.has_passed &= report.passed
        if report.failed and call.excinfo and isinstance(raised := getattr(call.excinfo.value, "findings", 0), list):
            test.findings += [finding for finding in raised if isinstance(finding, Finding)]
        if call.when == "teardown":
            tests, self._unsent = [*self._unsent, self._ended(self._running.pop(item))], []
            setattr(report, _ATTRIBUTE, base64.b64encode(pickle.dumps(tests)).decode())

    def _ended(self, test: _Test) -> _Test:
        """An error that has not failed its test was caught by it, and so is expected."""
        heard, drawings = self._watcher.take(test.id)
        unique = {finding.identity: finding for finding in (*test.findings, *heard)}.values()
        test.findings = [finding for finding in unique if not (test.has_passed and self._gate.fails(finding))]
        test.drawings = drawings if test.findings else []
        test.has_checked = self._watcher.has_checked
        cited = {at.file for finding in test.findings for place in finding.places for at in place.stack}
        cited |= {at.file for finding in test.findings for at in finding.locations}
        test.sources = {file: text for file, text in findings.kept_sources().items() if file in cited}
        return test

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._is_worker and (packed := vars(report).pop(_ATTRIBUTE, None)):
            for test in pickle.loads(base64.b64decode(packed)):
                self._add(test)

    def _add(self, test: _Test) -> None:
        if test.id == _COLLECTION and any(other.id == _COLLECTION for other in self._tests):
            return  # each worker collects
        for file, text in test.sources.items():
            findings.keep_source(file, text)
        self._drawings += test.drawings[: _MAX_DRAWINGS - len(self._drawings)]
        test.drawings, test.sources = [], {}
        self._tests.append(test)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or session.config.getoption("collectonly"):
            return
        files, baseline = self._files, self._gate.baseline
        results = self._results(session, baseline.missed_by(self._runs(baseline)) if baseline else [])
        if known := sum(judged.is_known for judged in results.findings):
            self._news.append(f"the baseline hides {count(known, 'finding')}")
        self._news += [f"an entry of the baseline {missed}" for missed in results.missed]
        for write in (self._write_baseline, lambda: files.write_sarif(results), lambda: files.write_page(results)):
            try:
                write()
            except ValueError as error:
                self._news.append(str(error))
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._news:
            terminalreporter.write_line(f"spmd-ascend: {findings.visible(line)}")

    def _runs(self, baseline: Baseline) -> list[Run]:
        return [
            Run(
                RunName(f"{baseline.name_of(str(test.file))}::{test.name}", self._options),
                test.findings,
                test.has_passed,
            )
            for test in self._tests
        ]

    def _write_baseline(self) -> None:
        """A test that fails may have been waiting for its finding to be raised."""
        if file := self._files.new_baseline:
            self._files.write_baseline([run for run in self._runs(Baseline(file)) if run.is_whole])
            self._news.append(f"the baseline {file} has the findings of the tests that passed")

    def _results(self, session: pytest.Session, missed: list[Missed]) -> Results:
        by_identity: dict[Hashable, tuple[Finding, list[str]]] = {}
        for test in sorted(self._tests, key=lambda test: test.id):
            for finding in test.findings:
                by_identity.setdefault(finding.identity, (finding, []))[1].append(test.id)
        judged = [Judged.by(self._gate, finding, ids) for finding, ids in by_identity.values()]
        errors = sum(one.finding.level == "error" and not one.is_known for one in judged)
        tests, failures = (
            count(sum(test.id != _COLLECTION for test in self._tests), "test"),
            count(session.testsfailed, "failure"),
        )
        return Results(
            title="pytest",
            verdict=f"{tests} ran, with {failures} and {count(errors, 'finding')}.",
            has_failed=session.exitstatus != pytest.ExitCode.OK,
            was_checked=any(test.has_checked for test in self._tests),
            has_ended=session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED),
            findings=judged,
            missed=missed,
            drawings=self._drawings,
        )

"""The pytest plugin. It imports the emulator only for a report option, SPMD_ASCEND, or a test's `ascend` fixture.

It is loaded into every pytest beside it, however old, so its hooks use nothing that pluggy 1.0 lacks.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from spmd_ascend import running_pytest
from spmd_ascend.pytest_blame import Blame

if TYPE_CHECKING:
    import argparse

    from host_runtime.findings import Finding
    from spmd_ascend import Runtime
    from spmd_ascend.bindings.shared_machine import SharedMachine

_DEFAULTS = {"backend": "ray", "device": None, "workers": None, "seed": None, "fail_on": "low", "baseline": None}
"""Of the options that the command which repeats a test needs too."""

_BLAME = "spmd-ascend-blame"

_machines: dict[pytest.Config, SharedMachine] = {}
"""A test's own list of fixtures lacks those that it asks for as it runs, so the hooks look here."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("spmd-ascend").addoption
    add(
        "--ascend-backend",
        choices=["ray", "local"],
        default=_DEFAULTS["backend"],
        help="where the kernels run",
    )
    add("--ascend-device", metavar="NAME", help="ascend950 (the default), ascend910b, ascend310b or a TOML file")
    add("--ascend-workers", metavar="N", type=int, help="by default one for each CPU")
    add("--ascend-seed", metavar="N", type=int, help="run the tests under this seed alone")
    add("--ascend-strict", action="store_true", help="warnings about portability are errors")
    add("--ascend-html", metavar="OUT", help="write one page with the findings of all tests")
    add("--ascend-sarif", metavar="OUT", help="write them for a code-review tool")
    add("--ascend-fail-on", choices=["low", "high"], default="low", help="the least severity that fails a test")
    add("--ascend-baseline", metavar="FILE", help="hide the findings that FILE has")
    add("--ascend-write-baseline", metavar="FILE", help="accept the findings of the tests, and put them into FILE")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """A conftest.py may use the runtime as it is imported. And output is not yet captured, which a companion needs."""
    _begin(early_config, early_config.known_args_namespace)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ascend_seeds(seeds=8): repeat under seeds 1 to N, or under each of those given")
    if not config.pluginmanager.has_plugin(_BLAME):  # a conftest.py has loaded this plugin
        _begin(config, config.option)


def _begin(config: pytest.Config, options: argparse.Namespace) -> None:
    """As on the command line, the options that choose which findings fail turn the checks on."""
    gates = options.ascend_baseline or options.ascend_write_baseline or options.ascend_fail_on != _DEFAULTS["fail_on"]
    session = running_pytest.Session(
        options.ascend_device, options.ascend_backend, options.ascend_workers, options.ascend_seed, bool(gates)
    )
    if blame := sys.modules.get("spmd_ascend.bindings.blame"):  # a script has used the runtime, and calls pytest.main
        blame.pass_over()
        session.has_runtime = True
    config.add_cleanup(functools.partial(setattr, running_pytest, "session", running_pytest.session))
    running_pytest.session = session
    config.pluginmanager.register(Blame(session), _BLAME)
    if gates or options.ascend_html or options.ascend_sarif or options.ascend_strict:
        from spmd_ascend import shadowing

        shadowing.check()
        from spmd_ascend.pytest_reports import Reports

        config.pluginmanager.register(Reports(config, options))
    if os.environ.get("SPMD_ASCEND"):
        _start_companion()
    if blame:
        blame.judge(has_failed=False, is_testing=True)


def _start_companion() -> None:
    """Now, so that the workers of pytest-xdist share one. The variable may be meant only for the tests' programs."""
    from spmd_ascend import shadowing

    with contextlib.suppress(ImportError, RuntimeError):  # whatever needs a runtime gets this error again
        shadowing.check()
        from spmd_ascend.bindings import command

        command.current()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("ascend_seeds"):
        if "ascend" not in metafunc.fixturenames:
            pytest.fail(f"{metafunc.definition.name} is marked ascend_seeds, and needs the `ascend` fixture", False)
        given = marker.args[0] if marker.args else marker.kwargs.get("seeds", 8)
        chosen = metafunc.config.getoption("ascend_seed")
        seeds = [chosen] if chosen is not None else range(1, given + 1) if isinstance(given, int) else given
        metafunc.parametrize("ascend_seed", seeds, ids="seed{}".format)


@pytest.fixture
def ascend_seed(pytestconfig: pytest.Config) -> int | None:
    """The seed of this test's `ascend`, if it has one."""
    seed: int | None = pytestconfig.getoption("ascend_seed")
    return seed


@pytest.fixture(scope="session")
def _ascend_machine(pytestconfig: pytest.Config) -> Iterator[SharedMachine]:
    from spmd_ascend import shadowing

    shadowing.check()
    from spmd_ascend.bindings.shared_machine import SharedMachine

    machine = SharedMachine(*(pytestconfig.getoption(f"ascend_{name}") for name in ("device", "backend", "workers")))
    _machines[pytestconfig] = machine
    yield machine
    _machines.pop(pytestconfig).close()


@pytest.fixture
def ascend(_ascend_machine: SharedMachine, ascend_seed: int | None) -> Iterator[Runtime]:
    """A fresh spmd_ascend.Runtime with check=True, on workers that all tests share."""
    with _ascend_machine.runtime(ascend_seed) as runtime:
        yield runtime


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Once the test has passed, this waits for what it left running, so that findings fail it and not its teardown."""
    __tracebackhide__ = True
    if machine := _machines.get(item.config):
        machine.finish_test()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    machine = _machines.get(item.config)
    uses_ascend = "ascend" in getattr(item, "fixturenames", ()) or (machine and machine.is_in_use)
    blame = item.config.pluginmanager.get_plugin(_BLAME)
    untaken: list[Finding] = blame.findings_of_phase() if blame else []
    if untaken and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", "\n".join(map(str, untaken))
        return
    if not report.failed or not call.excinfo:
        return
    error = call.excinfo.value
    is_ours = type(error).__module__.startswith(("host_runtime", "spmd_ascend"))
    raised: list[Finding] = getattr(error, "findings", []) if is_ours else []
    unraised = [
        finding for finding in (*untaken, *(machine.take_unraised() if machine else ())) if finding not in raised
    ]
    crash = getattr(report.longrepr, "reprcrash", None)
    if raised and (uses_ascend or (running_pytest.session and running_pytest.session.has_runtime)):
        report.longrepr = shortened = call.excinfo.getrepr(style="value", chain=False)
        if lines := [entry for entry in call.excinfo.traceback if entry.path == item.path]:
            shortened.addsection("in the test", str(lines[0]))
        shortened.reprcrash = crash
    if unraised:
        report.sections.append(("findings that may be the cause", "\n".join(map(str, unraised))))
    if crash and (raised or unraised):  # summary lines and JUnit files take their messages from this
        from host_runtime.findings import worst

        headline = worst([*raised, *unraised]).headline
        crash.message = headline if raised else f"{headline}\n{crash.message}"
    if uses_ascend:
        report.sections.append(("replay", _replay_command(item)))


def _replay_command(item: pytest.Item) -> str:
    options = {name: item.config.getoption(f"ascend_{name}") for name in _DEFAULTS}
    words = [
        f"--ascend-{name.replace('_', '-')}={value}" for name, value in options.items() if value != _DEFAULTS[name]
    ]
    if item.config.getoption("ascend_strict"):
        words.append("--ascend-strict")
    test = f"{os.path.relpath(item.path, item.config.invocation_params.dir)}::{item.nodeid.partition('::')[2]}"
    return shlex.join(["pytest", test, *words])

"""The two tiers of tests, as a plugin that conftest.py loads.

Plain `pytest` runs the quick tier: it leaves out the tests marked `full`, unless the command line names their file or
their id. `pytest --all` runs everything. Root can install and do all that the tests need, so for root `--all` also
turns each skip into a failure: a run that passes has then left nothing out. `--no-skips` does that alone.
"""

import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked full; as root, fail on any skip")
    parser.addoption("--no-skips", action="store_true", help="as root, fail on any skip")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only with --all, or if the command line names its file or its id")


def is_named(item, argument):
    """Whether an argument of pytest is the test's file or id. A folder names no test."""
    file, _, wanted = argument.partition("::")
    if (item.config.invocation_params.dir / file).resolve() != item.path.resolve():
        return False
    name = item.nodeid.partition("::")[2]
    return wanted in ("", name) or name.startswith((f"{wanted}[", f"{wanted}::"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    kept, left_out = [], []
    for item in items:
        if item.get_closest_marker("full") and not any(is_named(item, argument) for argument in config.args):
            left_out.append(item)
        else:
            kept.append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


def forbid_skip(config, report):
    """This edits the report where it is made, so it works in xdist's workers too."""
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and (config.getoption("--all") or config.getoption("--no-skips")) and os.geteuid() == 0:
        file, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{file}:{line}: in this run, root may skip nothing. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return forbid_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return forbid_skip(collector.config, (yield))

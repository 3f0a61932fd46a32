"""The options of pytest, and the fixtures that all tests share."""

import compileall
import functools
import os
import signal

import hypothesis
import pytest
import snapshots

import host_runtime
import spmd_ascend
import workers
from spmd_ascend.bindings import open_runtimes

pytest_plugins = ["tiers"]
pytest.register_assert_rewrite("case_files", "manual", "programs")

hypothesis.settings.register_profile(
    "untimed", derandomize=True, database=None, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("untimed")


def pytest_addoption(parser):
    parser.addoption("--node-kills", type=int, default=2, help="seeded moments at which a node of a cluster is killed")
    parser.addoption("--generated-kernels", type=int, default=6, help="how many to compare with the reference engine")
    parser.addoption("--modelled-kernels", type=int, default=24, help="how many to compare with the model of races")
    parser.addoption("--python-programs", type=int, default=8, help="how many to compare with NumPy, in each way")
    parser.addoption("--bless", action="store_true", help="save the reports of this run as the .report snapshots")
    parser.addoption("--build-cache", metavar="DIR", help="keep builds between runs; write it as --build-cache=DIR")


def pytest_configure(config):
    # pytest looks for its settings before it knows our options, so it takes a lone DIR that exists for a folder of
    # tests. If no tests are named beside it, pytest never finds this file. The first run would work, and no later one.
    if "--build-cache" in config.invocation_params.args and config.args_source != pytest.Config.ArgsSource.ARGS:
        folder = config.getoption("--build-cache")
        raise pytest.UsageError(f"write --build-cache={folder}: once that folder exists, pytest takes it for tests")


@pytest.fixture(scope="session", autouse=True)
def quick_processes():
    """Tests start Python thousands of times. Under PYTHONDONTWRITEBYTECODE each would compile the packages again."""
    for package in (host_runtime, spmd_ascend, workers):
        compileall.compile_dir(package.__path__[0], quiet=2)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin for a while after each import of NumPy


@pytest.fixture(scope="session", autouse=True)
def own_options():
    """Some tests start pytest elsewhere, where this suite's options are unknown."""
    os.environ.pop("PYTEST_ADDOPTS", None)


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job starts with SIGINT ignored, and would pass that on to the programs under test."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, pytestconfig):
    """The tests leave the user's folders alone. Without --build-cache, every run builds from nothing."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    kept = pytestconfig.getoption("--build-cache")
    os.environ["XDG_CACHE_HOME"] = str(pytestconfig.invocation_params.dir / kept if kept else shared / "cache")
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def assert_snapshot(pytestconfig):
    """Call it with a .report file, and the report that the file should hold."""
    return functools.partial(snapshots.compare, bless=pytestconfig.getoption("--bless"))


@pytest.fixture(scope="session")
def shared_runtime(private_cache):
    with spmd_ascend.Runtime(backend="local", workers=2, timeout=60) as runtime:
        yield runtime


@pytest.fixture
def rt(shared_runtime):
    yield shared_runtime
    shared_runtime.aclrtSynchronizeDevice()


@pytest.fixture(scope="module", params=[1, 2, 8], ids=lambda count: f"{count}-workers")
def any_workers(request):
    with spmd_ascend.Runtime(backend="local", workers=request.param, timeout=60) as runtime:
        yield runtime


@pytest.fixture(scope="module", params=[None, 1], ids=["free", "seeded"])
def each_runtime(request):
    """Shared by a module's tests, which ask for it through `each_rt`."""
    with spmd_ascend.Runtime(backend="local", workers=2, timeout=60, seed=request.param) as runtime:
        yield runtime


@pytest.fixture
def each_rt(each_runtime):
    """A runtime with no seed, and one with a seed. Launches that name no stream or pointer go to it."""
    before = open_runtimes._own.get()
    open_runtimes.enter(each_runtime, None)
    yield each_runtime
    open_runtimes._own.set(before)
    each_runtime.aclrtSynchronizeDevice()


@pytest.fixture
def checked_rt():
    """A launch on it raises if the checker finds anything."""
    with spmd_ascend.Runtime(backend="local", workers=2, timeout=60, check=True) as runtime:
        yield runtime
        assert not runtime.findings

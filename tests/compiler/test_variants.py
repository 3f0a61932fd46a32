"""Only the variant of a kernel that is launched is built whole. These tests count the runs of the compiler."""

import contextlib
import shutil
import uuid

import numpy as np
import pytest

import spmd_ascend
from host_runtime.errors import SetupError
from spmd_ascend.bindings import kernels
from spmd_ascend.compiler.toolchain import clang

pytestmark = pytest.mark.full

WHOLE_BUILD = ["front end", "optimiser", "linker"]
MODES = {"plain": {}, "checked": {"check": True}, "seeded": {"seed": 1}}


@pytest.fixture
def source():
    """One that no cache has seen."""
    return f"__global__ __vector__ void put(int* out) {{ *out = 7; }}\nusing unique_{uuid.uuid4().hex} = int;"


@pytest.fixture
def runs(monkeypatch):
    """The stages that have run on kernels. The emulator's own libraries and headers do not count."""
    stages, run = [], clang._run

    def counting(command, *arguments, **variables):
        words = " ".join(map(str, command))
        for sign, stage in (("-main-file-name", "front end"), ("module.ll", "optimiser"), ("kernels.so", "linker")):
            if sign in words:
                stages.append(stage)
        return run(command, *arguments, **variables)

    monkeypatch.setattr(clang, "_run", counting)
    return stages


@pytest.fixture
def no_runtime(monkeypatch):
    """compile() sees none, even if earlier tests have left a shared one open."""
    monkeypatch.setattr(kernels, "open_runtime", lambda: None)


def runtime(**options):
    return spmd_ascend.Runtime(backend="local", workers=1, **options)


def stored(ops):
    out = np.zeros(1, np.int32)
    ops.put[1](out)
    return out[0]


@pytest.mark.parametrize("mode", MODES)
def test_compile_builds_for_the_open_runtime_alone(source, runs, mode):
    with runtime(**MODES[mode]):
        ops = spmd_ascend.compile(source=source)
        assert runs == WHOLE_BUILD
        assert stored(ops) == 7
    assert runs == WHOLE_BUILD


def test_a_plain_launch_goes_on_from_where_compile_stopped(source, runs, no_runtime):
    ops = spmd_ascend.compile(source=source)
    assert (dir(ops), repr(ops.put)) == (["put"], "<kernel put(int*)>")
    assert runs == ["front end"]
    with runtime():
        assert stored(ops) == 7
    assert runs == WHOLE_BUILD


@pytest.mark.parametrize("options", [{"check": True}, {"seed": 1}, {"device": "ascend910b"}], ids=str)
def test_a_plain_variant_that_is_never_launched_is_never_linked(source, runs, no_runtime, options):
    ops = spmd_ascend.compile(source=source)
    with runtime(**options):
        assert stored(ops) == 7
    assert runs == ["front end", *WHOLE_BUILD]


@pytest.mark.parametrize("mode", MODES)
def test_a_cached_run_compiles_nothing(source, runs, no_runtime, mode):
    with runtime(**MODES[mode]):
        stored(spmd_ascend.compile(source=source))
        runs.clear()
        assert stored(spmd_ascend.compile(source=source)) == 7
    assert runs == []


def test_a_late_build_needs_none_of_the_files(source, tmp_path, no_runtime):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/op.asc").write_text(source)
    first, second = (spmd_ascend.compile(tmp_path / "project/op.asc") for _ in range(2))
    shutil.rmtree(tmp_path / "project")
    with runtime():
        assert stored(second) == stored(first) == 7


def test_the_runtimes_clock_stands_still_during_every_late_build(source, runs, no_runtime, monkeypatch):
    @contextlib.contextmanager
    def noting():
        runs.append("stopped")
        yield
        runs.append("going")

    ops, out = spmd_ascend.compile(source=source), np.zeros(1, np.int32)
    with runtime() as rt:
        monkeypatch.setattr(rt._host.scheduler, "time_stopped", noting)
        ops.put[1](out)
        assert runs == ["front end", "stopped", "optimiser", "linker", "going"]
        runs.clear()
        shutil.rmtree(ops._program(rt._host.device).library.parent)
        ops.put[1](out)
        assert runs == ["stopped", *WHOLE_BUILD, "going"]


@pytest.fixture(params=["none", "checked", "another device"])
def any_runtime(request):
    if request.param == "none":
        request.getfixturevalue("no_runtime")
        yield
    else:
        with runtime(check=True) if request.param == "checked" else runtime(device="ascend910b"):
            yield


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__global__ void k(int* out) { *out = missing; }", "undeclared identifier 'missing'"),
        ("int host() { return 1; }\n__global__ void k(int* out) { *out = host(); }", "calls the host function host"),
        ("__aicore__ int missing();\n__global__ __vector__ void k(int* out) { *out = missing(); }", "missing"),
        (
            'extern "C" __attribute__((visibility("hidden"))) float cbrtf(float);\n'
            "__global__ void k(float* out) { *out = cbrtf(*out); }",
            "cbrtf is used, but none of the files defines it",
        ),
        (
            '__global__ __vector__ void k() { asm volatile(".hidden missing\\ncall missing"); }',
            "missing is used, but none of the files defines it",
        ),
    ],
    ids=["syntax", "rule", "undefined-function", "linker", "linker-through-assembly"],
)
def test_every_error_comes_from_compile(any_runtime, text, message):
    for _ in range(2):  # the cache must not hide it
        with pytest.raises(spmd_ascend.CompileError, match=message):
            spmd_ascend.compile(source=text)


def test_assembly_that_cannot_be_assembled_fails_in_compile(no_runtime):
    with pytest.raises(SetupError, match="frolic"):
        spmd_ascend.compile(source='__global__ __vector__ void k() { asm volatile("frolic"); }')


def test_warnings_come_from_compile(any_runtime):
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="division by zero"):
            spmd_ascend.compile(source="__global__ void k(int* out) { *out = *out / 0; }")

"""The aclrt calls of a library that Python has loaded reach the Runtime that is open."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from programs import COMMAND

import spmd_ascend
from spmd_ascend.bindings.shared_machine import SharedMachine

SOURCE = Path(__file__).with_name("calls.asc")


def line_of(mark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(mark))


def cited(finding):
    return {(Path(at.file).name, at.line) for at in finding.locations}


def next_line():
    return Path(__file__).name, sys._getframe(1).f_lineno + 1


def at(pointer):
    return ctypes.c_void_p(pointer.ctypes.data if isinstance(pointer, np.ndarray) else int(pointer))


@pytest.fixture(scope="module")
def library_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("library") / "libcalls.so"
    subprocess.run([*COMMAND, "cc", "-shared", SOURCE, "-o", file], check=True)
    return file


@pytest.fixture(scope="module")
def library(library_file):
    return ctypes.CDLL(str(library_file))


@pytest.fixture(scope="module")
def machine():
    with contextlib.closing(SharedMachine(None, "local", 1)) as machine:
        yield machine


@pytest.fixture
def rt(machine):
    """A fresh one that checks."""
    with machine.runtime(None) as runtime:
        yield runtime
        machine.finish_test()


def upload(rt, values):
    x = rt.aclrtMalloc(values.nbytes)
    rt.aclrtMemcpy(x, values)
    return x


def finding_of(rt):
    with pytest.raises(spmd_ascend.AclError) as raised:
        rt.aclrtSynchronizeDevice()
    (finding,) = raised.value.findings
    return finding


def test_it_launches_on_the_runtimes_memory(library, rt):
    values = np.arange(32, dtype=np.int32)
    x = upload(rt, values)
    assert library.launch_and_wait(at(x), 32) == 0
    rt.aclrtMemcpy(values, x)
    assert values.tolist() == [-n for n in range(32)]
    assert [launch["kernel"] for launch in rt.launches] == ["negate"]


def test_it_copies_pageable_memory_while_it_holds_pythons_lock(library_file, rt):
    values = np.arange(8, dtype=np.int32)
    assert ctypes.PyDLL(str(library_file)).round_trip(at(values), 8) == 0
    assert values.tolist() == [-n for n in range(8)]


def test_a_library_whose_file_has_gone_still_launches(library_file, tmp_path, rt):
    copy = Path(shutil.copy(library_file, tmp_path / "libgone.so"))
    gone, values = ctypes.CDLL(str(copy)), np.ones(4, np.int32)
    copy.unlink()
    assert gone.round_trip(at(values), 4) == 0
    assert values.tolist() == [-1] * 4


def test_a_race_of_two_streams_cites_the_kernel_the_launch_and_python(library, rt):
    x, streams = upload(rt, np.ones(4, np.int32)), [ctypes.c_void_p(rt.aclrtCreateStream().handle) for _ in "ab"]
    first = next_line()
    library.launch(at(x), 4, streams[0])
    second = next_line()
    library.launch(at(x), 4, streams[1])
    finding = finding_of(rt)
    assert finding.kind == "stream-race"
    assert cited(finding) >= {("calls.asc", line_of("NEGATES")), ("calls.asc", line_of("LAUNCHES")), first, second}


@pytest.mark.parametrize("replaces_handler", [False, True])
def test_reading_a_download_too_early_is_a_race(library, rt, replaces_handler):
    x = upload(rt, np.array([7], np.int32))
    assert library.read_download(at(x), True) == 7
    rt.aclrtSynchronizeDevice()
    if replaces_handler:
        faulthandler.disable()
        faulthandler.enable(sys.__stderr__)
    call = next_line()
    library.read_download(at(x), False)
    finding = finding_of(rt)
    assert finding.kind == "stream-race"
    assert cited(finding) >= {("calls.asc", line_of("READS")), call}


def test_an_array_of_pinned_memory_is_pinned_for_the_library_too(library, rt):
    x, host, stream = upload(rt, np.ones(1, np.int32)), rt.aclrtMallocHost(4), rt.aclrtCreateStream()
    assert library.queue_download(at(host), at(x)) == 0
    rt.aclrtMemsetAsync(x, 0, stream=stream)
    assert finding_of(rt).kind == "stream-race"


def test_host_code_that_reads_gm_is_reported_each_time(library, rt):
    x = upload(rt, np.array([3, 4], np.int32))
    library.current_device()
    for _ in range(2):
        call = next_line()
        library.dereference(at(x))
        finding = finding_of(rt)
        assert finding.message.startswith("host code touches device memory")
        assert cited(finding) >= {("calls.asc", line_of("DEREFERENCES")), call}


def test_host_functions_and_the_librarys_own_threads(library, rt):
    assert library.count_in_host_function() + 1 == library.count_in_host_function()
    assert library.device_of_own_thread(1) == 1
    assert library.current_device() == 0
    rt.aclrtSetDevice(1)
    assert library.current_device() == 1


def test_memory_of_another_runtime_is_refused(library, rt):
    library.current_device()
    x = upload(rt, np.ones(4, np.int32))
    with spmd_ascend.Runtime(backend="local", workers=1), pytest.warns(RuntimeWarning, match="under another Runtime"):
        assert library.launch_and_wait(at(x), 4) == 107000
    assert library.launch_and_wait(at(x), 4) == 0


@pytest.mark.full
def test_pythons_wait_raises_a_refused_launch_that_the_library_has_not_seen(library):
    with spmd_ascend.Runtime(backend="local", workers=1) as rt:
        with pytest.warns(RuntimeWarning, match="negate"):
            library.launch(None, 5000, None)
        assert finding_of(rt).kind == "launch"
        assert library.launch_and_wait(at(upload(rt, np.ones(1, np.int32))), 1) == 0


def test_a_destructor_that_the_collector_runs_within_the_runtime_frees_later(library, rt):
    class Owner:
        def __del__(self):
            codes.append(library.release(self.address))

    library.current_device()
    codes, owner, x = [], Owner(), rt.aclrtMalloc(64)
    owner.address, owner.itself = at(x), owner
    del owner
    with rt._locked():
        gc.collect()
    assert codes == [0]
    library.current_device()
    assert "in no allocation" in repr(x)


@pytest.mark.full
def test_ctrl_c_ends_a_librarys_wait_and_reaches_python(library, rt):
    flag, scheduler = upload(rt, np.zeros(1, np.int32)), rt._host.scheduler

    def interrupt_the_wait():
        while not scheduler.waiters:
            threading.Event().wait(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt_the_wait).start()
    with pytest.raises(KeyboardInterrupt):
        library.wait_for_ever(at(flag))
    assert library.launch_and_wait(at(flag), 1) == 0


def python(script, *arguments, executable=(sys.executable,), **variables):
    words = [*executable, "-c", script, *arguments]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, env=os.environ | variables)


ROUND_TRIP = """
import ctypes, sys
library, values = ctypes.CDLL(sys.argv[1]), (ctypes.c_int * 3)(1, 2, 3)
library.aclrtSetDevice(0)
print(library.round_trip(values, 3), list(values), flush=True)
library.keep_until_exit()
"""


@pytest.mark.full
def test_a_script_that_knows_nothing_of_the_emulator(library_file):
    done = python(ROUND_TRIP, library_file, SPMD_ASCEND="run --backend local")
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 [-1, -2, -3]\nfreed with 0\n", "")


@pytest.mark.full
def test_a_python_without_the_emulator_needs_a_command(library_file):
    bare = (sys.executable, "-I", "-S")
    done = python(ROUND_TRIP, library_file, executable=bare)
    assert done.returncode == 2
    assert "spmd-ascend, which is not installed for the Python" in done.stderr
    words = [*COMMAND, "run", "--backend", "local", sys.executable, library_file, "--", *bare[1:]]
    assert python(ROUND_TRIP, library_file, executable=words).stdout == "0 [-1, -2, -3]\nfreed with 0\n"

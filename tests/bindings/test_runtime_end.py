"""However a Runtime ends, what it found is heard of, and it holds on to nothing. A forked child cannot end it."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

RACY = "__global__ void count(int* total) { *total += 1; }"
START = f"""
import os, sys, numpy as np, spmd_ascend
ops = spmd_ascend.compile(source={RACY!r})
def race(rt):
    total = rt.aclrtMalloc(4)
    rt.aclrtMemset(total, 0)
    ops.count[8, 1](total)
def new_runtime(**options):
    return spmd_ascend.Runtime(backend="local", workers=1, **options)
"""


def script(folder, text):
    return subprocess.run([sys.executable, "-c", START + text], cwd=folder, capture_output=True, text=True, timeout=300)


def new_runtime(**options):
    return spmd_ascend.Runtime(backend="local", workers=1, **options)


def test_a_script_that_never_closes_it_fails_with_the_finding_and_keeps_its_files(tmp_path):
    done = script(tmp_path, "log = open('log', 'w'); log.write('kept'); race(new_runtime(check=True)); print('end')")
    assert (done.returncode, done.stdout, Path(tmp_path, "log").read_text()) == (66, "end\n", "kept")
    assert "error[gm-race]" in done.stderr and "Traceback" not in done.stderr


def test_so_does_one_whose_kernel_faulted_unseen(tmp_path):
    done = script(tmp_path, "rt = new_runtime(); ops.count[1, 1](None)")
    assert done.returncode == 66 and "null" in done.stderr


def test_a_sound_script_ends_in_silence_even_with_work_that_cannot_finish(tmp_path):
    done = script(tmp_path, "rt = new_runtime(); race(rt); rt.aclrtWaitAndResetNotify(rt.aclrtCreateNotify())")
    assert (done.returncode, done.stderr) == (0, "")


def queue_race(rt, stream=None):
    total = rt.aclrtMalloc(4)
    rt.aclrtMemset(total, 0)
    kernels(RACY).count[8, 1, 0, stream](total)


def test_an_exit_from_inside_the_block_is_no_way_around_a_finding():
    with pytest.raises(spmd_ascend.AclError, match="gm-race"), new_runtime(check=True) as rt:
        queue_race(rt)
        sys.exit(0)


def test_another_exception_carries_what_had_been_found():
    with pytest.raises(KeyError) as caught, new_runtime(check=True) as rt:
        queue_race(rt)
        rt.aclrtMemcpyAsync(rt.aclrtMalloc(4), np.zeros(1, np.int32))
        raise KeyError
    assert "gm-race" in caught.value.__notes__[0]


def test_the_error_of_a_destroyed_stream_is_raised_on_closing():
    with pytest.raises(spmd_ascend.AclError, match="null"), new_runtime() as rt:
        stream = rt.aclrtCreateStream()
        kernels(RACY).count[1, 1, 0, stream](None)
        rt.aclrtDestroyStream(stream)


def test_a_pattern_that_matches_no_kernel_is_no_all_clear():
    with pytest.raises(ValueError, match="no kernel matches 'cuont'"), new_runtime(check=True, kernels="cuont") as rt:
        queue_race(rt)


def test_stress_waits_for_queued_work():
    ops = kernels(RACY)
    (outcome,) = spmd_ascend.stress(lambda rt: ops.count[1, 1](None), 3, backend="local")
    assert outcome.error.code == 507035


def test_stress_raises_the_emulators_own_failure_even_if_the_function_hides_it():
    ops = kernels(RACY)

    def hides_it(rt):
        os.kill(rt._host.scheduler.dispatcher._workers[0].link._hello.process_id, signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError):
            ops.count[1, 1](np.zeros(1, np.int32))

    with pytest.raises(spmd_ascend.AclError, match="worker-lost"):
        spmd_ascend.stress(hides_it, 2, backend="local")


@pytest.mark.parametrize("check", [False, True])
def test_what_outlives_it_keeps_its_values_and_little_else(check):
    def in_use():
        addresses = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        files = [link for link in Path("/proc/self/fd").iterdir() if "spmd-ascend" in os.path.realpath(link)]
        return addresses >> 39, len(files)

    before = in_use()
    with new_runtime(check=check) as rt:
        small, large = rt.aclrtMallocHost(64)[8:], rt.aclrtMallocHost(5 << 20)
        rt.aclrtMallocHost(64)
        rt.aclrtMemset(small, 3)
        rt.aclrtMemset(large, 4)
    assert (small == 3).all() and (large == 4).all()
    assert all(now <= then for now, then in zip(in_use(), before, strict=True))


FORK = """
with new_runtime() as rt:
    data, pinned, got = rt.aclrtMalloc(4), rt.aclrtMallocHost(4), np.zeros(1, np.int32)
    rt.aclrtMemcpy(data, np.array([41], np.int32))
    pinned[:] = 1
    if os.fork() == 0:
        for call in (lambda: rt.aclrtFree(data), lambda: ops.count[1, 1](data), lambda: ops.count[1, 1](got),
                     lambda: rt.findings):
            try:
                call()
            except (spmd_ascend.AclError, RuntimeError) as error:
                print("a forked child cannot use its parent's" in str(error))
        pinned[:] = 2
        with new_runtime():
            ops.count[1, 1](got)
        print(got[0])
        sys.exit()
    os.wait()
    ops.count[1, 1](data)
    rt.aclrtSynchronizeDevice()
    rt.aclrtMemcpy(got, data)
    print(got[0], pinned[0])
"""


def test_a_forked_child_is_refused_may_open_its_own_and_ends_without_harm(tmp_path):
    done = script(tmp_path, FORK)
    assert done.stdout.split() == ["True"] * 4 + ["1", "42", "1"], done.stderr

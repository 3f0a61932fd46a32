"""Ctrl-C at any moment raises KeyboardInterrupt, and leaves the runtime usable."""

import contextlib
import signal
import sys
import threading

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

SOURCE = """
__global__ void add(const int* x, int* z) { z[threadIdx.x] = x[threadIdx.x] + 1; }
__global__ __vector__ void endless(__gm__ int* data) { for (;;) {} }
"""


@contextlib.contextmanager
def interrupt_at(line):
    """Sends SIGINT before that many lines of Python have run. It gives a list, which is empty if there were fewer."""
    left, sent = [line], []

    def trace(frame, event, argument):
        left[0] -= event == "line"
        if left[0] == 0 and not sent:
            sent.append(True)
            signal.raise_signal(signal.SIGINT)
        return trace

    sys.settrace(trace)
    try:
        yield sent
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("options", [{"check": True}, {"seed": 3}], ids=["checked", "seeded"])
def test_at_lines_all_through_a_launch(options):
    launch, x, z = kernels(SOURCE).add[1, 8], np.arange(8, dtype=np.int32), np.zeros(8, np.int32)
    with spmd_ascend.Runtime(backend="local", workers=1, **options) as rt:
        launch(x, z)
        free = rt.aclrtGetMemInfo()
        for line in range(1, 100_000, 5):
            try:
                with interrupt_at(line) as sent:
                    launch(x, z)
            except KeyboardInterrupt:
                z[:] = 0
                launch(x, z)
                assert (z == x + 1).all()
            else:
                break
        assert line > 500 and not sent
        assert (rt.aclrtGetMemInfo(), rt.findings) == (free, [])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_handler_of_the_programs_own_runs_during_a_wait_and_may_call_the_runtime(rt):
    word = rt.aclrtMalloc(8)
    rt.aclrtMemset(word, 0)
    rt.aclrtValueWait(word, 1, rt.ACL_STREAM_WAIT_VALUE_AND)
    before = signal.signal(signal.SIGINT, lambda *_: rt.aclrtMemset(word, 1))
    try:
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        assert rt.aclrtSynchronizeStream() is None
    finally:
        signal.signal(signal.SIGINT, before)


def test_whatever_a_handler_raises_ends_a_launch_with_arrays():
    ops, z = kernels(SOURCE), np.zeros(1, np.int32)
    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as rt:
        ops.add[1, 1](z, z)
        before = signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        try:
            with pytest.raises(ZeroDivisionError):
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                ops.endless[1](z)
        finally:
            signal.signal(signal.SIGALRM, before)
        ops.add[1, 1](z, z)
        assert (z[0], rt.findings) == (2, [])

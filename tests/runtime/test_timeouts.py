"""The timeouts of a program's waits count the device's time, however slowly it is emulated."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from programs import cited, code_of, kernels, marked, read

import spmd_ascend
from host_runtime.scheduling import device_clock, scheduler

pytestmark = pytest.mark.full

SOURCE = """
__global__ void total(const int* x, int* sums, int n) {
    int sum = 0;
    for (int i = 0; i < n; ++i) sum += x[(i + threadIdx.x) % 256];
    sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
__global__ __vector__ void endless() { for (;;) {} }  // HERE
__global__ void endless_threads(volatile int* count) {
    for (;;) *count += 1;
}
"""
MODES = {"plain": {}, "checked": {"check": True}, "seeded": {"seed": 1}}


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


@pytest.fixture(params=MODES)
def own_rt(request):
    with spmd_ascend.Runtime(backend="local", workers=1, **MODES[request.param]) as runtime:
        yield runtime


@pytest.fixture
def impatient(monkeypatch):
    for name in ("PLAIN", "OBSERVED"):
        monkeypatch.setattr(device_clock, name, getattr(device_clock, name)._replace(patience=100_000_000))
    monkeypatch.setattr(device_clock, "SEEDED", device_clock.SEEDED._replace(patience=1_000_000))


def ones(rt):
    pointer = rt.aclrtMalloc(1024)
    rt.aclrtMemcpy(pointer, np.ones(256, np.int32))
    return pointer


def test_a_worker_that_gets_no_processor_runs_into_no_timeout(own_rt, ops):
    rt, x, sums = own_rt, ones(own_rt), own_rt.aclrtMalloc(4 * 256)
    first, second, event = rt.aclrtCreateStream(), rt.aclrtCreateStream(), rt.aclrtCreateEvent()
    notify, ran = rt.aclrtCreateNotify(), []
    ops.total[1, 256](x, sums, 1)
    rt.aclrtSynchronizeDevice()
    rt.aclrtSubscribeReport(threading.get_ident(), first)
    rt.aclrtSetOpExecuteTimeOut(1)
    worker = rt._host.scheduler.dispatcher._workers[0].link._hello.process_id
    os.kill(worker, signal.SIGSTOP)
    threading.Timer(1.3, os.kill, (worker, signal.SIGCONT)).start()

    ops.total[1, 256, 0, first](x, sums, 10)
    rt.aclrtRecordEvent(event, first)
    rt.aclrtRecordNotify(notify, first)
    rt.aclrtLaunchCallback(lambda: ran.append(1), rt.ACL_CALLBACK_NO_BLOCK, first)
    rt.aclrtStreamWaitEventWithTimeout(second, event, 1)
    rt.aclrtWaitAndResetNotify(notify, None, 1)
    rt.aclrtProcessReport(100)
    rt.aclrtSynchronizeEventWithTimeout(event, 100)
    rt.aclrtSynchronizeStreamWithTimeout(second, 100)
    rt.aclrtSynchronizeDeviceWithTimeout(100)
    assert (read(rt, sums, 1), ran) == ([10], [1])


def test_work_that_hardware_does_side_by_side_counts_once(own_rt, ops):
    """About 50 us on an NPU. The emulator takes far longer than the timeout, in each mode."""
    rt, sums = own_rt, own_rt.aclrtMalloc(4 * 64 * 256)
    steps = 200 if rt._seed else 4000
    ops.total[64, 256](ones(rt), sums, steps)
    rt.aclrtSynchronizeStreamWithTimeout(None, 3)
    assert read(rt, sums, 64 * 256) == [steps] * (64 * 256)


def test_an_endless_kernel_times_out_however_wide_it_is(own_rt, ops, impatient):
    rt, stream = own_rt, own_rt.aclrtCreateStream()
    ops.endless[64, 0, stream]()
    assert code_of(rt.aclrtSynchronizeStreamWithTimeout, stream, 20) == 507046
    rt.aclrtDestroyStreamForce(stream)


def test_so_does_one_whose_threads_keep_storing(rt, ops, impatient):
    stream = rt.aclrtCreateStream()
    ops.endless_threads[64, 1024, 0, stream](ones(rt))
    assert code_of(rt.aclrtSynchronizeDeviceWithTimeout, 100) == 507046
    rt.aclrtDestroyStreamForce(stream)


def test_the_programs_own_limit_for_kernels_stops_an_endless_one(own_rt, ops, impatient, monkeypatch):
    monkeypatch.setattr(scheduler, "TICK_S", 0.5)  # its line is found even if every slice is shorter than a tick
    own_rt.aclrtSetOpExecuteTimeOutV2(20_000)
    ops.endless[1]()
    with pytest.raises(spmd_ascend.AclError, match=r"after the 0\.02 s that aclrtSetOpExecuteTimeOut allows") as caught:
        own_rt.aclrtSynchronizeDevice()
    assert caught.value.code == 507034 and marked(SOURCE) <= cited(caught.value.findings)


def test_the_time_to_build_a_kernel_is_not_counted(rt, monkeypatch):
    ops, notify, stream = kernels(SOURCE), rt.aclrtCreateNotify(), rt.aclrtCreateStream()
    launch, x, sums, build = ops.total[1, 1], ones(rt), rt.aclrtMalloc(4), ops._program

    def build_slowly(*how):
        time.sleep(3.2)
        return build(*how)

    monkeypatch.setattr(ops, "_program", build_slowly)
    rt.aclrtWaitAndResetNotify(notify, stream, 3)
    launch(x, sums, 1)
    rt.aclrtRecordNotify(notify)
    assert code_of(rt.aclrtSynchronizeStream, stream) == 0


def test_negative_limits_are_refused(rt):
    assert [code_of(call, -1) for call in (rt.aclrtSetOpExecuteTimeOut, rt.aclrtSetOpWaitTimeout)] == [107000] * 2

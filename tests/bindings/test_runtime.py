import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from programs import cited, kernels, marked, read

import spmd_ascend
from spmd_ascend.compiler.toolchain import native_libraries

SOURCE = """
__global__ void increment(int* data) { data[threadIdx.x] += 1; }
__global__ void wait(volatile int* flag) { while (*flag == 0) {} }
__global__ __vector__ void endless(__gm__ int* data) {
    for (;;) {}  // HERE
}
__global__ __vector__ void chip(__gm__ int* out) { *out = __NPU_ARCH__; }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(SOURCE)


def test_copies_take_size_and_direction_from_their_arguments(rt):
    first, second = rt.aclrtMalloc(16), rt.aclrtMalloc(16)
    rt.aclrtMemcpy(first, np.arange(4, dtype=np.int32).reshape(2, 2))
    rt.aclrtMemset(second, 0xFF)
    rt.aclrtMemcpy(second, first + 8)
    rt.aclrtMemcpy(second + 8, first + 4, 4)
    assert read(rt, second, 4) == [2, 3, 1, -1]


def test_bad_copies_change_nothing(rt):
    pointer, values = rt.aclrtMalloc(64), np.ones(32, np.int32)
    rt.aclrtMemset(pointer, 0)
    for target, source in ((pointer, values), (values, pointer)):
        with pytest.raises(spmd_ascend.AclError, match=r"count is 128, and the \w+ has 64 bytes left") as caught:
            rt.aclrtMemcpy(target, source)
        assert caught.value.code == 107000
    with pytest.raises(ValueError, match="count is 8, and src has 4 bytes"):
        rt.aclrtMemcpy(pointer, values[:1], 8)
    with pytest.raises(spmd_ascend.AclError, match="count is -4"):
        rt.aclrtMemcpy(pointer, values, -4)
    with pytest.raises(ValueError, match="src must be C-contiguous"):
        rt.aclrtMemcpy(pointer, values[::4])
    with pytest.raises(ValueError, match="dst has been moved out of GM"):
        rt.aclrtMemcpy(pointer + -(1 << 40), values)
    with pytest.raises(TypeError, match="src must be a NumPy array"):
        rt.aclrtMemcpy(pointer, [1])
    assert read(rt, pointer, 16) == [0] * 16 and values.all()


@pytest.mark.parametrize(
    ("call", "values", "error", "message"),
    [
        ("aclrtMalloc", (1024 / 2,), TypeError, "size is 512.0, and must be an integer"),
        ("aclrtMallocHost", (1 << 70,), ValueError, "size has 71 bits, and must fit in 64"),
        ("aclrtSetDevice", ("npu:0",), TypeError, "device is 'npu:0', and must be an integer"),
        ("aclrtCreateEventWithFlag", (None,), TypeError, "flags is None, and must be an integer"),
    ],
)
def test_a_wrong_number_names_its_parameter(rt, call, values, error, message):
    with pytest.raises(error, match=message):
        getattr(rt, call)(*values)


def test_launches_and_pinned_copies_are_asynchronous(rt, ops):
    stream, flag, data = rt.aclrtCreateStream(), rt.aclrtMalloc(4), rt.aclrtMalloc(8)
    pinned = rt.aclrtMallocHost(8).view(np.int32)
    rt.aclrtMemset(flag, 0)
    ops.wait[1, 1, 0, stream](flag)
    rt.aclrtMemcpyAsync(data, pinned, stream=stream)
    ops.increment[1, 2, 0, stream](data)
    rt.aclrtMemcpyAsync(pinned, data, stream=stream)
    pinned[:] = [10, 20]
    rt.aclrtMemsetAsync(flag, 1)
    rt.aclrtDestroyStream(stream)
    assert pinned.tolist() == [11, 21]
    rt.aclrtFreeHost(pinned)


@pytest.mark.parametrize(
    "parts", [(1, "stream"), (1, 1, "stream", 0), (1.5,), ((1, 1, 1, 1), 1), (1, 1, 0, None, None)]
)
def test_parts_that_make_no_launch(rt, ops, parts):
    with pytest.raises(TypeError, match="launch"):
        ops.increment[tuple(rt.aclrtCreateStream() if part == "stream" else part for part in parts)](None)


def test_several_threads_launch_at_once(rt, ops):
    def work(start):
        stream, data = rt.aclrtCreateStream(), np.array([start], np.int32)
        for _ in range(50):
            ops.increment[1, 1, 0, stream](data)
        return data[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [50, 51, 52, 53]


@pytest.mark.full
def test_a_launch_that_outlasts_the_timeout_says_where_it_was(ops):
    with spmd_ascend.Runtime(backend="local", workers=1, timeout=3):
        data = np.zeros(1, np.int32)
        with pytest.raises(spmd_ascend.AclError) as caught:
            ops.endless[3](data)
        ops.increment[1, 1](data)
    assert (caught.value.code, cited(caught.value.findings), data[0]) == (507034, marked(SOURCE), 1)


def test_an_interrupt_stops_the_kernel_and_the_runtime_goes_on(rt, ops):
    data = np.zeros(1, np.int32)
    threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        ops.endless[3](data)
    ops.increment[1, 1](data)
    assert data[0] == 1


def test_kernels_are_compiled_again_for_the_runtimes_device():
    ops, out = (
        kernels("__global__ __vector__ void chip(__gm__ int* out) { *out = __NPU_ARCH__; }"),
        np.zeros(1, np.int32),
    )
    for device, arch in (("ascend910b", 2201), ("ascend950", 3510)):
        with spmd_ascend.Runtime(backend="local", workers=1, device=device):
            ops.chip[1](out)
        assert out[0] == arch


def test_handles_belong_to_their_runtime_and_end_with_it(rt, ops):
    with spmd_ascend.Runtime(backend="local", workers=1) as other:
        pointer, pinned = other.aclrtMalloc(4), other.aclrtMallocHost(4)
        pinned[:] = 7
        with pytest.raises(ValueError, match="'data' comes from another Runtime"):
            ops.increment[1, 1, 0, rt.aclrtCreateStream()](pointer)
    other.close()
    assert pinned.tolist() == [7] * 4
    with pytest.raises(spmd_ascend.AclError, match="has been closed"):
        ops.increment[1, 1](pointer)


def test_an_error_that_nobody_waited_for_is_raised_on_closing(ops):
    with pytest.raises(spmd_ascend.AclError, match="null"), spmd_ascend.Runtime(backend="local", workers=1):
        ops.increment[1, 1](None)


@pytest.mark.full
@pytest.mark.parametrize("backend", ["local", "ray"])
def test_a_worker_that_dies_is_reported_and_replaced(ops, backend):
    with spmd_ascend.Runtime(backend=backend, workers=1) as runtime:
        data = runtime.aclrtMalloc(4)
        runtime.aclrtMemcpy(data, np.array([41], np.int32))
        os.kill(runtime._host.scheduler.dispatcher._workers[0].link._hello.process_id, signal.SIGKILL)
        ops.increment[1, 1](data)
        with pytest.raises(spmd_ascend.AclError, match="a worker died while it ran increment"):
            runtime.aclrtSynchronizeDevice()
        ops.increment[1, 1](data)
        runtime.aclrtSynchronizeDevice()
        assert read(runtime, data, 1) == [42]


def test_a_worker_is_replaced_after_the_cache_is_deleted(ops, tmp_path, monkeypatch):
    engine = Path(shutil.copy(native_libraries.engine(), tmp_path))  # other tests share the real one
    monkeypatch.setattr(native_libraries, "engine", lambda: engine)
    with spmd_ascend.Runtime(backend="local", workers=1) as runtime:
        data = np.array([41], np.int32)
        engine.unlink()
        os.kill(runtime._host.scheduler.dispatcher._workers[0].link._hello.process_id, signal.SIGKILL)
        with pytest.raises(spmd_ascend.AclError, match="a worker died"):
            ops.increment[1, 1](data)
        ops.increment[1, 1](data)
        assert data[0] == 42


def test_kinds_that_are_not_strings():
    with pytest.raises(TypeError, match=r"kinds is \[1\], and must be a string or a list of strings"):
        spmd_ascend.Runtime(backend="local", check=True, kinds=[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers is 0"),
        ({"workers": 65}, "1 to 64"),
        ({"backend": "gpu"}, "gpu"),
        ({"timeout": 0}, "0"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": 1.0}, "whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        spmd_ascend.Runtime(**options)


def script(folder, text):
    Path(folder, "script.py").write_text(text)
    return subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_launch_with_no_runtime(tmp_path):
    done = script(tmp_path, "import spmd_ascend; spmd_ascend.compile(source='__global__ void k() {}').k[1, 1]()")
    assert "RuntimeError: a launch needs an open runtime" in done.stderr


def test_a_users_module_that_hides_ours_is_named_and_not_run(tmp_path):
    (tmp_path / "workers.py").write_text("print('ran')")
    done = script(tmp_path, "from spmd_ascend import Runtime")
    assert done.stdout == "" and f"{tmp_path}/workers.py hides the package 'workers'" in done.stderr

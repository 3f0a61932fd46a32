"""Launches by handle, limits on cores, visible devices, and the functions that hear of tasks and streams."""

import queue
import struct
import subprocess
import threading

import numpy as np
import pytest
from programs import COMMAND, HEADERS, code_of, kernels, read, run

import spmd_ascend

KERNELS = """
extern "C" __global__ __aicore__ void scale(__gm__ int* out, int16_t by, __gm__ int* in) { *out = by * *in; }
__global__ __aicore__ void trap(int64_t mark) { asm("trap"); }
__global__ __vector__ void endless() { for (;;) {} }
"""


@pytest.fixture(scope="module")
def ops():
    return kernels(KERNELS)


def filled(rt, content):
    pointer = rt.aclrtMalloc(len(content))
    rt.aclrtMemcpy(pointer, np.frombuffer(content, np.uint8))
    return pointer


SEVEN = struct.pack("i", 7)


def by_list(rt, function, out):
    arguments = rt.aclrtKernelArgsInit(function)
    rt.aclrtKernelArgsAppend(arguments, out)
    factor = rt.aclrtKernelArgsAppend(arguments, np.int16(1))
    data = rt.aclrtKernelArgsGetPlaceHolderBuffer(arguments, rt.aclrtKernelArgsAppendPlaceHolder(arguments), 4)
    data.view(np.int32)[0] = 7
    assert code_of(rt.aclrtLaunchKernelWithConfig, function, 1, None, None, arguments) == 107000
    rt.aclrtKernelArgsParaUpdate(arguments, factor, np.int16(-3))
    rt.aclrtKernelArgsFinalize(arguments)
    rt.aclrtLaunchKernelWithConfig(function, 1, None, {rt.ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE: 1}, arguments)
    data[:] = 0  # the launch has its own copy


LAUNCHES = {
    "a list": by_list,
    "an array": lambda rt, function, out: rt.aclrtLaunchKernelWithArgsArray(
        function, 1, None, None, [out, np.int16(-3), filled(rt, SEVEN)]
    ),
    "a struct on the host": lambda rt, function, out: rt.aclrtLaunchKernelWithHostArgs(
        function, 1, None, None, struct.pack("PhP", int(out), -3, 0) + SEVEN, [(16, 24)]
    ),
    "a struct in GM": lambda rt, function, out: rt.aclrtLaunchKernel(
        function, 1, filled(rt, struct.pack("PhP", int(out), -3, int(filled(rt, SEVEN)))), 24
    ),
}


@pytest.mark.parametrize("way", LAUNCHES)
def test_each_way_to_pass_arguments(each_rt, ops, way):
    rt, out, function = each_rt, each_rt.aclrtMalloc(4), each_rt.aclrtGetFuncBySymbol(ops.scale)
    LAUNCHES[way](rt, function, out)
    rt.aclrtSynchronizeStream()
    assert read(rt, out, 1) == [-21] and rt.aclrtGetFunctionName(function) == "scale"


def test_arguments_that_do_not_fit_the_kernel_are_refused(rt, ops):
    function, out = rt.aclrtGetFuncBySymbol(ops.scale), rt.aclrtMalloc(4)
    with pytest.raises(spmd_ascend.AclError, match="scale"):
        rt.aclrtLaunchKernelWithArgsArray(function, 1, None, None, [out])
    with pytest.raises(TypeError, match=r"an argument is 3, and must be a pointer, bytes, or a scalar like np\.int32"):
        rt.aclrtLaunchKernelWithArgsArray(function, 1, None, None, [out, 3, out])


@pytest.mark.full
def test_a_binary_is_loaded_in_python_and_in_cpp(rt, tmp_path):
    (tmp_path / "kernels.asc").write_text(HEADERS + KERNELS)
    subprocess.run([*COMMAND, "cc", "-c", "kernels.asc", "-o", "kernels.o"], cwd=tmp_path, check=True)
    binary, out = rt.aclrtBinaryLoadFromFile(tmp_path / "kernels.o"), rt.aclrtMalloc(4)
    assert code_of(rt.aclrtBinaryGetFunction, binary, "absent") == rt.ACL_ERROR_RT_SYMBOL_NOT_FOUND
    by_list(rt, rt.aclrtBinaryGetFunction(binary, "scale"), out)
    rt.aclrtSynchronizeStream()
    rt.aclrtBinaryUnLoad(binary)
    assert read(rt, out, 1) == [-21]

    main = """
    __global__ __aicore__ void add(__gm__ int* out, int more) { *out += more; }
    int main() {
        aclrtSetDevice(0);
        aclrtBinHandle binary;
        aclrtFuncHandle scale;
        int* value = Device<int>(1), seen = 7, more = 100;
        int16_t by = -3;
        aclrtMemcpy(value, 4, &seen, 4, ACL_MEMCPY_HOST_TO_DEVICE);
        printf("%d ", aclrtBinaryLoadFromFile("absent.o", nullptr, &binary));
        printf("%d ", aclrtBinaryLoadFromFile("op.asc", nullptr, &binary));
        aclrtBinaryLoadFromFile("kernels.o", nullptr, &binary);
        aclrtBinaryGetFunction(binary, "scale", &scale);
        void *of_scale[] = {&value, &by, &value}, *of_add[] = {&value, &more};
        aclrtLaunchKernelWithArgsArray(scale, 1, nullptr, nullptr, of_scale);
        aclrtLaunchKernelWithArgsArray((void*)add, 1, nullptr, nullptr, of_add);
        aclrtMemcpyAsync(&seen, 4, value, 4, ACL_MEMCPY_DEVICE_TO_HOST, nullptr);
        printf("%d", seen);
    }"""
    result = run(tmp_path, main)
    assert result.stdout == "107009 100003 79", result.stderr


def test_an_exception_callback_hears_which_task_failed(each_rt, ops):
    rt, stream, heard = each_rt, each_rt.aclrtCreateStream(), queue.SimpleQueue()

    def callback(info):
        arguments, size = rt.aclrtGetArgsFromExceptionInfo(info)
        kernel = rt.aclrtGetFunctionName(rt.aclrtGetFuncHandleFromExceptionInfo(info))
        ids = rt.aclrtGetStreamIdFromExceptionInfo(info), rt.aclrtGetTaskIdFromExceptionInfo(info)
        heard.put((*ids, rt.aclrtGetErrorCodeFromExceptionInfo(info), kernel, size, read(rt, arguments, 1)))

    rt.aclrtExceptionInfoCallbackRegister(callback)
    ops.trap[1, 0, stream](41)
    task = rt.aclrtGetThreadLastTaskId()
    with pytest.raises(spmd_ascend.AclError, match=r'(?s)reached a trap instruction.*asm\("trap"\)') as caught:
        rt.aclrtSynchronizeStream(stream)
    assert heard.get(timeout=60) == (rt.aclrtStreamGetId(stream), task, caught.value.code, "trap", 8, [41])
    rt.aclrtExceptionInfoCallbackUnregister(callback)


def test_a_subscribed_thread_runs_the_host_functions(each_rt):
    rt, stream, threads = each_rt, each_rt.aclrtCreateStream(), []
    rt.aclrtSubscribeHostFunc(threading.get_ident(), stream)
    rt.aclrtLaunchHostFunc(stream, lambda: threads.append(threading.get_ident()))
    assert rt.aclrtStreamQuery(stream) == 1 and not threads
    rt.aclrtProcessHostFunc(-1)
    rt.aclrtSynchronizeStream(stream)
    rt.aclrtUnSubscribeHostFunc(threading.get_ident(), stream)
    assert threads == [threading.get_ident()]


def test_a_function_hears_of_each_stream(rt):
    heard = []
    rt.aclrtRegStreamStateCallback("mine", lambda stream, state: heard.append((rt.aclrtStreamGetId(stream), state)))
    stream = rt.aclrtCreateStream()
    number = rt.aclrtStreamGetId(stream)
    rt.aclrtDestroyStream(stream)
    rt.aclrtRegStreamStateCallback("mine", None)
    rt.aclrtDestroyStream(rt.aclrtCreateStream())
    assert heard == [(number, rt.ACL_RT_STREAM_STATE_CREATE_POST), (number, rt.ACL_RT_STREAM_STATE_DESTROY_PRE)]


def test_stopping_a_stream_ends_its_kernel_and_keeps_its_queue(each_rt, ops):
    rt, stream, out = each_rt, each_rt.aclrtCreateStream(), filled(each_rt, bytes(4))
    ops.endless[1, 0, stream]()
    rt.aclrtMemsetAsync(out, 1, stream=stream)
    rt.aclrtStreamStop(stream)
    code_of(rt.aclrtSynchronizeStream, stream)
    assert read(rt, out, 1) == [0x01010101]


def test_a_limit_on_cores_is_the_threads_streams_or_devices(rt):
    vector, stream = rt.ACL_RT_DEV_RES_VECTOR_CORE, rt.aclrtCreateStream()
    cores, seen = rt.aclrtGetDeviceInfo(0, rt.ACL_DEV_ATTR_VECTOR_CORE_NUM), []
    assert code_of(rt.aclrtSetDeviceResLimit, 0, vector, cores + 1) != 0
    for step in (
        lambda: rt.aclrtSetDeviceResLimit(0, vector, 8),
        lambda: rt.aclrtSetStreamResLimit(stream, vector, 4),
        lambda: rt.aclrtUseStreamResInCurrentThread(stream),
        lambda: rt.aclrtUnuseStreamResInCurrentThread(stream),
        lambda: rt.aclrtResetStreamResLimit(stream),
        lambda: rt.aclrtResetDeviceResLimit(0),
    ):
        step()
        seen.append((rt.aclrtGetResInCurrentThread(vector), rt.aclrtGetStreamResLimit(stream, vector)))
    assert seen == [(8, 8), (8, 4), (4, 4), (8, 4), (8, 8), (cores, cores)]


def test_only_the_visible_devices_are_counted_and_numbered(monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "2,5")
    with spmd_ascend.Runtime(backend="local", workers=1) as rt:
        rt.aclrtSetDevice(1)
        assert (rt.aclrtGetDeviceCount(), rt.aclrtGetDevice()) == (2, 1)
        assert rt.aclrtPointerGetAttributes(rt.aclrtMalloc(1)).location.id == 1
        with pytest.raises(spmd_ascend.AclError, match="ASCEND_RT_VISIBLE_DEVICES is '2,5'"):
            rt.aclrtSetDevice(2)


def test_a_callback_that_frees_memory_gets_a_remark(rt):
    stream, gm = rt.aclrtCreateStream(), rt.aclrtMalloc(4)
    rt.aclrtSubscribeReport(threading.get_ident(), stream)
    rt.aclrtLaunchCallback(lambda: rt.aclrtFree(gm), rt.ACL_CALLBACK_BLOCK, stream)
    with pytest.warns(RuntimeWarning, match=r"(?s)free memory.*the callback was queued at"):
        rt.aclrtProcessReport(-1)
    rt.aclrtDestroyStream(stream)

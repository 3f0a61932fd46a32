"""The values and errors of Runtime's queries, last errors, word fills and other small calls."""

import math
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import code_of, kernels, new_gate, read

import spmd_ascend


@pytest.fixture
def own_rt():
    """For tests that change what a Runtime remembers."""
    with spmd_ascend.Runtime(backend="local", workers=1, timeout=60) as runtime:
        yield runtime


@pytest.fixture(scope="module")
def ops():
    return kernels("""
__global__ void store(int* data) { *data = 1; }
__global__ __vector__ void endless() { for (;;) {} }
""")


def test_init_and_finalize_take_turns(own_rt):
    own_rt.aclInit("no-such-file.json")
    assert code_of(own_rt.aclInit) == own_rt.ACL_ERROR_REPEAT_INITIALIZE == 100002
    own_rt.aclFinalize()
    assert code_of(own_rt.aclFinalize) == own_rt.ACL_ERROR_REPEAT_FINALIZE == 100037
    assert code_of(own_rt.aclInit) == 0
    with pytest.raises(TypeError, match="config_path is 3, and must be a path or None"):
        own_rt.aclInit(3)
    own_rt.close()
    assert code_of(own_rt.aclFinalize) == code_of(own_rt.aclInit) == 107002


def test_the_last_error_stays_until_it_is_taken(own_rt):
    assert (own_rt.aclrtPeekAtLastError(), own_rt.aclGetRecentErrMsg()) == (0, None)
    assert code_of(own_rt.aclrtMalloc, 0) == 100000
    own_rt.aclrtMalloc(4)
    assert own_rt.aclrtPeekAtLastError(own_rt.ACL_RT_THREAD_LEVEL) == 100000
    assert [own_rt.aclrtGetLastError(), own_rt.aclrtGetLastError()] == [100000, 0]
    assert [own_rt.aclGetRecentErrMsg(), own_rt.aclGetRecentErrMsg()] == ["aclrtMalloc: cannot allocate 0 bytes", None]


def test_the_last_error_belongs_to_one_thread_and_one_runtime(rt, own_rt):
    rt.aclrtGetLastError()
    assert code_of(own_rt.aclrtSetDevice, 99) == 107001
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(own_rt.aclrtGetLastError).result() == 0
    assert (rt.aclrtGetLastError(), own_rt.aclrtGetLastError()) == (0, 107001)


def test_launches_and_waits_set_the_last_error(own_rt, ops):
    assert code_of(ops.store[1, 4096], None) == own_rt.aclrtGetLastError() == 107000
    ops.store[1, 1](None)
    assert code_of(own_rt.aclrtSynchronizeDevice) == own_rt.aclrtGetLastError() == 507035
    assert "null" in own_rt.aclGetRecentErrMsg()


def test_what_never_changes(rt):
    assert rt.aclrtGetRunMode() == rt.ACL_HOST == 1
    assert rt.aclrtDeviceGetStreamPriorityRange() == (7, 0)
    assert rt.aclrtGetDeviceInfo(0, rt.ACL_DEV_ATTR_WARP_SIZE) == 32


def test_streams_and_events_are_counted(own_rt):
    def room():
        return own_rt.aclrtGetStreamAvailableNum(), own_rt.aclrtGetEventAvailNum()

    assert room() == (1983, 65536)  # the default stream is one
    stream, event = own_rt.aclrtCreateStream(), own_rt.aclrtCreateEventWithFlag(own_rt.ACL_EVENT_SYNC)
    assert room() == (1982, 65535)
    own_rt.aclrtDestroyStream(stream)
    own_rt.aclrtDestroyEvent(event)
    assert room() == (1983, 65536)
    own_rt.aclrtResetDevice(0)
    for query in (own_rt.aclrtGetStreamAvailableNum, own_rt.aclrtGetEventAvailNum):
        assert code_of(query) == 107002
    assert code_of(own_rt.aclrtCtxGetCurrentDefaultStream) == 107002


def test_a_stream_keeps_its_id_priority_and_flags(own_rt):
    plain, fast = own_rt.aclrtCreateStream(), own_rt.aclrtCreateStreamWithConfig(3, own_rt.ACL_STREAM_FAST_SYNC)
    queries = own_rt.aclrtStreamGetId, own_rt.aclrtStreamGetPriority, own_rt.aclrtStreamGetFlags
    assert [query() for query in queries] == [0, 0, 0]
    assert [query(plain) for query in queries] == [1, 0, 0]
    assert [query(fast) for query in queries] == [2, 3, 2]
    own_rt.aclrtDestroyStream(fast)
    assert [code_of(query, fast) for query in queries] == [107017, 107017, 107017]
    with pytest.raises(TypeError, match="the stream must come from aclrtCreateStream, or be None, and is 1"):
        own_rt.aclrtStreamGetId(1)


def test_the_default_streams_handle_stands_for_none(rt):
    default = rt.aclrtCtxGetCurrentDefaultStream()
    open_gate = new_gate(rt, default)
    assert rt.aclrtStreamQuery(None) == rt.ACL_STREAM_STATUS_NOT_READY
    open_gate()
    assert default == rt.aclrtCtxGetCurrentDefaultStream()
    assert code_of(rt.aclrtDestroyStream, default) == 100000


def test_an_events_status_and_timestamp(rt):
    stream, first, second = rt.aclrtCreateStream(), rt.aclrtCreateEvent(), rt.aclrtCreateEvent()
    assert code_of(rt.aclrtEventGetTimestamp, first) == 507000
    rt.aclrtRecordEvent(first, stream)
    open_gate = new_gate(rt, stream)
    rt.aclrtRecordEvent(second, stream)
    assert rt.aclrtQueryEvent(second) == rt.ACL_EVENT_STATUS_NOT_READY
    assert code_of(rt.aclrtEventGetTimestamp, second) == 107006
    open_gate()
    rt.aclrtSynchronizeEvent(second)
    assert repr(rt.aclrtQueryEvent(second)) == "0"
    microseconds = rt.aclrtEventGetTimestamp(second) - rt.aclrtEventGetTimestamp(first)
    assert microseconds == pytest.approx(1000 * rt.aclrtEventElapsedTime(first, second), abs=1.001)
    assert code_of(rt.aclrtQueryEvent, rt.aclrtCreateEventExWithFlag(rt.ACL_EVENT_SYNC)) == 207000


def test_a_time_limit_in_microseconds(ops):
    with spmd_ascend.Runtime(backend="local", workers=1, seed=1) as runtime:
        assert runtime.aclrtSetOpExecuteTimeOutV2(0) == 2**64 - 1
        assert code_of(runtime.aclrtSetOpExecuteTimeOutV2, -1) == 107000
        assert runtime.aclrtSetOpExecuteTimeOutV2(50) == 50
        ops.endless[1]()
        assert code_of(runtime.aclrtSynchronizeDevice) == 507034


def test_only_aclrtmalloc_pads_and_not_with_gigabyte_pages():
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b") as runtime:

        def bytes_taken(allocate, *arguments):
            before, _ = runtime.aclrtGetMemInfo()
            allocate(*arguments)
            return before - runtime.aclrtGetMemInfo()[0]

        assert bytes_taken(runtime.aclrtMallocAlign32, 33) == 64
        assert bytes_taken(runtime.aclrtMalloc, 33) == 64 + 32
        assert bytes_taken(runtime.aclrtMalloc, 33, runtime.ACL_MEM_MALLOC_HUGE1G_ONLY) == 64
        assert code_of(runtime.aclrtMallocAlign32, 0) == 100000


def test_freeing_pinned_memory_after_the_device_is_done(rt):
    stream, pinned, data = rt.aclrtCreateStream(), rt.aclrtMallocHost(8), rt.aclrtMallocAlign32(8)
    pinned.view(np.int32)[:] = [4, 5]
    open_gate = new_gate(rt, stream)
    rt.aclrtMemcpyAsync(data, pinned, stream=stream)
    open_gate()
    rt.aclrtFreeHostWithDevSync(pinned)
    assert rt.aclrtStreamQuery(stream) == rt.ACL_STREAM_STATUS_COMPLETE
    assert read(rt, data, 2) == [4, 5]
    assert code_of(rt.aclrtFreeHostWithDevSync, pinned) == 107000
    assert code_of(rt.aclrtFreeHostWithDevSync, np.zeros(4)) == 107000


def test_the_attributes_of_pointers(rt, own_rt):
    pointer, pinned = rt.aclrtMalloc(64), rt.aclrtMallocHost(64)
    in_gm = rt.aclrtPointerGetAttributes(pointer + 8)
    assert (in_gm.location.id, in_gm.location.type, in_gm.pageSize) == (0, rt.ACL_MEM_LOCATION_TYPE_DEVICE, 2 << 20)
    assert rt.aclrtPointerGetAttributes(pinned[3::2]) == ((0, rt.ACL_MEM_LOCATION_TYPE_HOST), mmap.PAGESIZE)
    rt.aclrtFree(pointer)
    for elsewhere in (pointer, np.zeros(4), bytearray(4)):
        assert rt.aclrtPointerGetAttributes(elsewhere).location.type == rt.ACL_MEM_LOCATION_TYPE_UNREGISTERED
    with pytest.raises(TypeError, match="pointer must be a NumPy array or a pointer"):
        rt.aclrtPointerGetAttributes(int(pointer))
    with pytest.raises(ValueError, match="pointer comes from another Runtime"):
        own_rt.aclrtPointerGetAttributes(pointer)


def test_setting_words(rt):
    pointer = rt.aclrtMalloc(16)
    rt.aclrtMemsetD32(pointer, 0x01020304)
    rt.aclrtMemsetD32(pointer + 4, -2, 2)
    assert read(rt, pointer, 4) == [0x01020304, -2, -2, 0x01020304]
    pinned = rt.aclrtMallocHost(10)
    pinned[:] = 9
    rt.aclrtMemsetD32(pinned, 1)
    assert pinned.tolist() == [1, 0, 0, 0, 1, 0, 0, 0, 9, 9]


def test_setting_words_on_a_stream_waits_its_turn_only_in_gm(rt):
    stream, pointer, pinned = rt.aclrtCreateStream(), rt.aclrtMalloc(8), rt.aclrtMallocHost(8).view(np.int32)
    rt.aclrtMemset(pointer, 0)
    open_gate = new_gate(rt, stream)
    rt.aclrtMemsetD32Async(pointer, 300, stream=stream)
    rt.aclrtMemsetD32Async(pinned, 400, stream=stream)
    assert (read(rt, pointer, 2), pinned.tolist()) == ([0, 0], [400, 400])
    open_gate()
    rt.aclrtSynchronizeStream(stream)
    assert read(rt, pointer, 2) == [300, 300]


@pytest.mark.parametrize("name", ["aclrtMemsetD32", "aclrtMemsetD32Async"])
def test_words_that_cannot_be_set(rt, name):
    set_words, pointer, freed = getattr(rt, name), rt.aclrtMalloc(64), rt.aclrtMalloc(64)
    rt.aclrtMemset(pointer, 0)
    rt.aclrtFree(freed)
    assert code_of(set_words, pointer, 1, 1000) == 107000
    assert code_of(set_words, pointer, 1, -1) == 107000
    assert code_of(set_words, freed, 1) == 107000
    assert code_of(set_words, np.zeros(4, np.int32), 1) == 107000  # not pinned
    with pytest.raises(TypeError, match=r"value is 1\.5, and must be an integer"):
        set_words(pointer, 1.5)
    rt.aclrtSynchronizeDevice()
    assert read(rt, pointer, 16) == [0] * 16


@pytest.mark.parametrize(
    ("value", "bits"), [(1.0, 0x3C00), (-2.5, 0xC100), (65504, 0x7BFF), (2**-24, 1), (math.inf, 0x7C00)]
)
def test_halves_go_both_ways(rt, value, bits):
    assert (rt.aclFloatToFloat16(value), rt.aclFloat16ToFloat(bits)) == (bits, value)


def test_halves_round_as_in_c(rt):
    assert rt.aclFloatToFloat16(2049) == rt.aclFloatToFloat16(2049 + 2**-30) == 0x6800  # the same float, and a tie
    assert rt.aclFloatToFloat16(2049.01) == 0x6801
    assert rt.aclFloatToFloat16(65520) == rt.aclFloatToFloat16(1e300) == 0x7C00
    assert math.isnan(rt.aclFloat16ToFloat(rt.aclFloatToFloat16(math.nan)))


@pytest.mark.parametrize(
    ("name", "argument", "error", "message"),
    [
        ("aclFloatToFloat16", "1", TypeError, "value is '1', and must be a number"),
        ("aclFloat16ToFloat", 1.0, TypeError, "value is 1.0, and must be an integer"),
        ("aclFloat16ToFloat", 65536, ValueError, "value is 65536, and must be the 16 bits of a half"),
        ("aclrtGetLastError", None, TypeError, "level is None, and must be an integer"),
        ("aclrtQueryEvent", None, TypeError, "the event must come from aclrtCreateEvent, and is None"),
    ],
)
def test_a_wrong_argument_is_named(rt, name, argument, error, message):
    with pytest.raises(error, match=message):
        getattr(rt, name)(argument)

"""The C API's codes. Two programs make every call, and print each expression that is not what it should be."""

import pytest
from programs import marked, run

CODES = r"""
#include <cstring>
#include <thread>
#define EXPECT(value, call) \
    if (long long got = (call); got != (value)) printf("%s: %lld\n", #call, got); \
    else ++right

__global__ void wait(volatile int* flag) {
    while (*flag == 0) {}
}
__global__ void twice(int* data) { data[threadIdx.x] *= 2; }
int main() {
    int right = 0, host[16] = {1, 2}, device_id;
    int *gm, *other, *pinned;
    aclrtStream stream, second;
    aclrtStreamStatus status;
    const auto HUGE = ACL_MEM_MALLOC_HUGE_FIRST;
    const auto UP = ACL_MEMCPY_HOST_TO_DEVICE, DOWN = ACL_MEMCPY_DEVICE_TO_HOST;

    EXPECT(107002, aclrtMalloc(&gm, 64, HUGE));
    EXPECT(107002, aclrtCreateStream(&stream));
    EXPECT(0, aclInit(nullptr));
    EXPECT(100002, aclInit(nullptr));
    EXPECT(107001, aclrtSetDevice(8));
    EXPECT(true, strstr(aclGetRecentErrMsg(), "no device 8") != nullptr);
    EXPECT(true, aclGetRecentErrMsg() == nullptr);
    EXPECT(107001, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
    EXPECT(107001, aclrtGetLastError(ACL_RT_THREAD_LEVEL));
    EXPECT(0, aclrtGetLastError(ACL_RT_THREAD_LEVEL));
    EXPECT(0, aclrtSetDevice(0) || aclrtGetDevice(&device_id) || device_id);
    int64_t cores;
    EXPECT(64, aclrtGetDeviceInfo(0, ACL_DEV_ATTR_VECTOR_CORE_NUM, &cores) + cores);
    EXPECT(32, aclGetDeviceCapability(0, ACL_DEVICE_INFO_AI_CORE_NUM, &cores) + cores);
    EXPECT(64, aclGetDeviceCapability(0, ACL_DEVICE_INFO_VECTOR_CORE_NUM, &cores) + cores);
    EXPECT(0, strcmp(aclrtGetSocName(), "Ascend950"));

    EXPECT(100000, aclrtMalloc(&gm, 0, HUGE));
    EXPECT(100000, aclrtMalloc(nullptr, 64, HUGE));
    EXPECT(207001, aclrtMalloc(&gm, size_t(1) << 45, HUGE));
    EXPECT(207001, aclrtMalloc(&gm, -1, HUGE));
    EXPECT(100000, aclrtMallocHost(&pinned, 0));
    EXPECT(0, aclrtMalloc(&other, 1, HUGE) || aclrtMalloc(&gm, 64, HUGE) || aclrtMallocHost(&pinned, 64));
    EXPECT(0, (uintptr_t(gm) | uintptr_t(pinned)) % 64);

    EXPECT(0, aclrtMemcpy(nullptr, 0, nullptr, 0, UP));
    EXPECT(100000, aclrtMemcpy(gm, 64, nullptr, 4, UP));
    EXPECT(107000, aclrtMemcpy(gm, 4, host, 8, UP));
    EXPECT(107000, aclrtMemcpy(gm + 8, 64, host, 64, UP));
    EXPECT(107000, aclrtMemcpy(gm, 64, (void*)16, 64, UP));
    EXPECT(100000, aclrtMemcpy(gm, 64, host, 64, aclrtMemcpyKind(-1)));
    EXPECT(0, aclrtMemcpy(gm, 64, host, 64, ACL_MEMCPY_DEFAULT));
    EXPECT(0, aclrtMemcpy(other, 4, gm + 1, 4, ACL_MEMCPY_DEVICE_TO_DEVICE) || aclrtMemcpy(pinned, 4, other, 4, DOWN));
    EXPECT(2, pinned[0]);
    EXPECT(2, aclrtMemcpy(host + 5, 4, pinned, 4, ACL_MEMCPY_HOST_TO_HOST) + host[5]);
    EXPECT(107000, aclrtMemset(gm, 4, 0, 8));
    EXPECT(0x0101, aclrtMemset(pinned, 4, 0x101, 2) + pinned[0]);

    // While a kernel holds one stream up, the host and other streams go on, and its own later work does not.
    EXPECT(0, aclrtCreateStream(&stream) || aclrtCreateStream(&second) || aclrtMemset(other, 4, 0, 4));
    wait<<<1, 1, 0, stream>>>(other);
    EXPECT(0, aclrtMemcpyAsync(pinned, 64, gm, 64, DOWN, stream));
    twice<<<1, 2, 0, second>>>(gm);
    EXPECT(2, aclrtMemcpyAsync(host, 64, gm, 64, DOWN, second) + host[0]);
    EXPECT(0, aclrtSynchronizeStream(nullptr));
    EXPECT(ACL_STREAM_STATUS_NOT_READY, aclrtStreamQuery(stream, &status) + status);
    EXPECT(507046, aclrtSynchronizeStreamWithTimeout(stream, 20));
    EXPECT(507046, aclrtSynchronizeDeviceWithTimeout(0));
    EXPECT(0x0101, pinned[0]);
    std::thread helper([&] {
        EXPECT(107002, aclrtMemset(other, 4, 1, 1));
        EXPECT(0, aclrtSetDevice(0) || aclrtMemsetAsync(other, 4, 1, 1, second) || aclrtResetDevice(0));
    });
    const int code = aclrtDestroyStream(stream);
    helper.join();
    EXPECT(4, code + pinned[1]);
    EXPECT(107017, aclrtSynchronizeStream(stream));
    EXPECT(100000, aclrtDestroyStream(nullptr));
    EXPECT(207000, aclrtMemcpyAsync(pinned, 4, host, 4, ACL_MEMCPY_HOST_TO_HOST, second));

    aclrtContext first, context;
    EXPECT(0, aclrtGetCurrentContext(&first) || aclrtCreateContext(&context, 0));
    EXPECT(107003, aclrtSynchronizeStream(second));
    EXPECT(0, aclrtDestroyContext(context));
    EXPECT(107002, aclrtSynchronizeDevice());
    EXPECT(0, aclrtSetCurrentContext(first));

    EXPECT(100000, aclrtFree(nullptr));
    EXPECT(107000, aclrtFree(gm + 1));
    EXPECT(107000, aclrtFree(pinned));
    EXPECT(0, aclrtFree(gm) || aclrtFreeHost(pinned));
    EXPECT(107000, aclrtFree(gm));  // HERE
    EXPECT(107000, aclrtMemcpy(host, 4, gm, 4, DOWN));
    EXPECT(0x3C01, aclFloatToFloat16(1.0009f));
    EXPECT(true, aclFloat16ToFloat(0x8001) == -0x1p-24f);
    EXPECT(0, aclrtResetDevice(0) || aclFinalize());
    EXPECT(100037, aclFinalize());
    printf("%d right", right);
}"""


SCHEDULES = pytest.mark.parametrize("options", [(), ("--seed", "1")], ids=["free", "seeded"])


@SCHEDULES
def test_codes(tmp_path, options):
    result = run(tmp_path, CODES, *options)
    assert result.stdout == f"{CODES.count(' EXPECT(') - 1} right"
    assert marked(CODES) <= result.lines_of("acl")
    assert "aclrtFree: the memory has already been freed" in result.stderr


ORDERING = r"""
#include <pthread.h>
#include <atomic>
#include <thread>
#include "tiling/platform/platform_ascendc.h"
#define EXPECT(value, call) \
    if (long long got = (call); got != (value)) printf("%s: %lld\n", #call, got); \
    else ++right
__global__ __vector__ void fail(__gm__ int* nothing) { *nothing = 1; }
std::atomic<int> calls, code_inside;
void Count(void* amount) { calls += *(int*)amount; }
void CallTheRuntime(void*) { code_inside = aclrtSynchronizeDevice(); }
int main() {
    int right = 0, one = 1, least, greatest, id, other_id, can, host[4][4] = {{1, 2}, {3, 4}}, *gm, *far, *pinned;
    uint32_t number, before;
    uint64_t first, last;
    size_t left, total;
    float elapsed;
    aclrtStream stream, own;
    aclrtEvent start, end, ex;
    aclrtNotify notify;
    aclrtRunMode mode;
    aclrtEventStatus old_status;
    aclrtEventRecordedStatus recorded;
    aclrtEventWaitStatus waited;
    aclrtPtrAttributes where;
    const auto UP = ACL_MEMCPY_HOST_TO_DEVICE, DOWN = ACL_MEMCPY_DEVICE_TO_HOST;

    auto& platform = *platform_ascendc::PlatformAscendCManager::GetInstance();
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, first);
    platform.ReserveLocalMemory(platform_ascendc::ReservedSize::RESERVED_SIZE_16K);
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, last);
    EXPECT(true, first == ASC_UB_SIZE + 8192 && last == first - 16384 && platform.GetCurNpuArch() == NpuArch::DAV_2201);
    EXPECT(4824, platform.GetCoreNumAiv() * 100 + platform.GetCoreNumAic() + platform.GetVecRegLen());
    EXPECT(5, platform.CalcTschNumBlocks(9, 24, 48));
    int64_t value;
    EXPECT(2201, aclrtGetDeviceInfo(7, ACL_DEV_ATTR_NPU_ARCH, &value) + value);
    EXPECT(0, aclrtGetDeviceInfo(0, ACL_DEV_ATTR_MAX_THREADS_PER_BLOCK, &value) + value);
    EXPECT(207000, aclrtGetDeviceInfo(0, aclrtDevAttr(407), &value));
    EXPECT(8, aclrtGetDeviceCount(&number) + number);
    EXPECT(ACL_HOST, aclrtGetRunMode(&mode) + mode);

    EXPECT(0, aclrtSetDevice(1) || aclrtMalloc(&far, 64) || aclrtPointerGetAttributes(far + 1, &where));
    EXPECT(true, where.location.id == 1 && where.location.type == ACL_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(ACL_MEM_LOCATION_TYPE_UNREGISTERED, aclrtPointerGetAttributes(host, &where) + where.location.type);
    EXPECT(0, aclrtSetDevice(0) || aclrtMalloc(&gm, 33) || aclrtGetMemInfo(ACL_HBM_MEM, &first, &total));
    EXPECT(0, aclrtFree(gm) || aclrtMallocAlign32((void**)&gm, 33, ACL_MEM_MALLOC_HUGE_FIRST));
    EXPECT(32, aclrtGetMemInfo(ACL_HBM_MEM, &left, &total) + left - first);
    EXPECT(100000, aclrtGetMemInfo(ACL_HBM_MEM, &left, nullptr));
    EXPECT(0, aclrtFree(gm) || aclrtMalloc(&gm, 33, ACL_MEM_MALLOC_HUGE1G_ONLY));
    EXPECT(32, aclrtGetMemInfo(ACL_HBM_MEM, &left, &total) + left - first);

    EXPECT(0, aclrtGetStreamAvailableNum(&before) || aclrtCreateStream(&stream, 3, ACL_STREAM_FAST_SYNC));
    EXPECT(before - 1, aclrtGetStreamAvailableNum(&number) + number);
    EXPECT(3, aclrtStreamGetPriority(stream, &number) + number);
    EXPECT(ACL_STREAM_FAST_SYNC, aclrtStreamGetFlags(stream, &number) + number);
    EXPECT(7, aclrtDeviceGetStreamPriorityRange(&least, &greatest) + least - greatest);
    EXPECT(207000, aclrtCreateStreamWithConfig(&own, 0, ACL_STREAM_CPU_SCHEDULE));
    EXPECT(0, aclrtCtxGetCurrentDefaultStream(&own) || aclrtStreamGetId(own, &id));
    EXPECT(id, aclrtStreamGetId(nullptr, &other_id) + other_id);
    EXPECT(100000, aclrtDestroyStreamForce(own));

    EXPECT(0, aclrtMallocHost(&pinned, 64) || aclrtMemsetD32(gm, 64, 0x01020304, 16));
    EXPECT(0, aclrtMemcpy2d(gm, 12, host, 16, 8, 2, UP) || aclrtMemsetD32Async(gm + 5, 4, 9, 1, stream));
    EXPECT(0, aclrtMemcpy2dAsync(host[2], 16, gm, 12, 12, 2, DOWN, stream));
    EXPECT(true, host[2][1] == 2 && host[2][2] == 0x01020304 && host[3][0] == 3 && host[3][2] == 9);
    EXPECT(100000, aclrtMemcpy2dAsync(gm, 1 << 23, host, 1 << 23, 5000001, 1, UP, stream));
    EXPECT(107000, aclrtMemcpy2d(gm, 8, (void*)16, 8, 4, 2, UP));
    EXPECT(1, aclrtDeviceCanAccessPeer(&can, 0, 1) + aclrtDeviceEnablePeerAccess(1, 0) + can);
    EXPECT(0, aclrtMemcpy(far, 4, gm + 1, 4, ACL_MEMCPY_INTER_DEVICE_TO_DEVICE) || aclrtDeviceDisablePeerAccess(1));
    EXPECT(2, aclrtMemcpy(pinned, 4, far, 4, DOWN) + pinned[0]);

    EXPECT(0, aclrtCreateEvent(&start) || aclrtCreateEvent(&ex, ACL_EVENT_SYNC) || aclrtCreateNotify(&notify, 0));
    EXPECT(65535, aclrtCreateEventWithFlag(&end, 9) + aclrtGetEventAvailNum(&number) + number);
    EXPECT(0, aclrtRecordEvent(start, stream) || aclrtWaitAndResetNotify(notify, stream, 0));
    EXPECT(0, aclrtValueWait(gm + 8, ~0ull, ACL_STREAM_WAIT_VALUE_EQ, stream) || aclrtRecordEvent(end, stream));
    EXPECT(0, aclrtQueryEventStatus(end, &recorded) + recorded);
    EXPECT(1, aclrtQueryEvent(end, &old_status) + old_status);
    EXPECT(207000, aclrtQueryEvent(ex, &old_status));
    EXPECT(507047, aclrtSynchronizeEvent(end, 1));
    EXPECT(0, aclrtRecordNotify(notify, nullptr) || aclrtValueWrite(gm + 8, ~0ull, 0, nullptr));
    EXPECT(0, aclrtStreamWaitEvent(nullptr, end, 100) || aclrtResetEvent(end, nullptr) || aclrtSynchronizeDevice(-1));
    EXPECT(0, aclrtQueryEventWaitStatus(end, &waited) + waited);
    EXPECT(0, aclrtEventElapsedTime(&elapsed, start, end) || aclrtEventGetTimestamp(start, &first));
    EXPECT(true, !aclrtEventGetTimestamp(end, &last) && last > first && std::abs(last - first - elapsed * 1e3) < 2);
    EXPECT(107017, aclrtRecordEvent(notify, stream));
    EXPECT(107017, aclrtRecordNotify(&one, stream));
    EXPECT(100000, aclrtDestroyEvent(nullptr));
    EXPECT(0, aclrtDestroyEvent(ex) || aclrtDestroyNotify(notify));

    EXPECT(100000, aclrtLaunchHostFunc(nullptr, nullptr, nullptr));
    EXPECT(0, aclrtLaunchHostFunc(nullptr, Count, &one) || aclrtLaunchHostFunc(nullptr, CallTheRuntime, nullptr));
    std::atomic<bool> serving{true};
    std::thread reporter([&] {
        while (serving) aclrtProcessReport(10);
    });
    EXPECT(0, aclrtSubscribeReport(reporter.native_handle(), stream));
    EXPECT(0, aclrtLaunchCallback(Count, &one, ACL_CALLBACK_BLOCK, stream) || aclrtSynchronizeDevice());
    EXPECT(107004, calls + code_inside);
    EXPECT(0, aclrtUnSubscribeReport(reporter.native_handle(), stream));
    serving = false;
    reporter.join();

    EXPECT(5000000, aclrtSetOpExecuteTimeOut(5000000, &last) + last);
    EXPECT(0, aclrtGetLastError(ACL_RT_THREAD_LEVEL) * 0 + aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
    std::thread([] { aclrtSetDevice(-1); }).join();
    EXPECT(0, aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
    fail<<<1, 0, stream>>>(nullptr);
    EXPECT(507035, aclrtSynchronizeStream(stream, 60000));
    EXPECT(507035, aclrtMemsetAsync(gm, 4, 0, 4, nullptr));
    EXPECT(0, aclrtFreeHostWithDevSync(pinned) || aclrtDestroyStreamForce(stream) || aclrtResetDeviceForce(0));
    printf("%d right", right);
}"""


@SCHEDULES
def test_ordering_calls_and_queries(tmp_path, options):
    result = run(tmp_path, ORDERING, "--device", "ascend910b", *options)
    assert result.stdout == f"{ORDERING.count(' EXPECT(') - 1} right", result.stderr
    assert "a host function must not call the runtime" in result.stderr and "aclrtProcessReport" not in result.stderr


def test_globals_may_use_the_runtime_and_the_workers_do_not_run_them(tmp_path):
    text = """
struct Session {
    int* gm;
    Session() {
        aclrtSetDevice(0);
        gm = Device<int>(1);
        printf("start ");
    }
    ~Session() { printf("end %d", aclrtFree(gm)); }
} session;

__global__ void k(int* gm) { *gm = 1; }

int main() {
    k<<<2, 1>>>(session.gm);
    return aclrtSynchronizeDevice();
}"""
    result = run(tmp_path, text)
    assert (result.status, result.stdout, result.stderr) == (0, "start end 0", "")

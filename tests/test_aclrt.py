"""The C API's codes. One program makes every call, and prints each expression that is not what it should be."""

from programs import marked, run

CODES = r"""
#include <cstring>
#include <thread>
#define EXPECT(value, call) if (long long got = (call); got != (value)) printf("%s: %lld\n", #call, got); else ++right
__global__ void wait(volatile int* flag) { while (*flag == 0) {} }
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


def test_codes(tmp_path):
    result = run(tmp_path, CODES)
    assert result.stdout == f"{CODES.count(' EXPECT(') - 1} right"
    assert marked(CODES) <= result.lines_of("acl")
    assert "aclrtFree: the memory has already been freed" in result.stderr


def test_globals_may_use_the_runtime_and_the_workers_do_not_run_them(tmp_path):
    text = """
struct Session {
    int* gm;
    Session() { aclrtSetDevice(0); gm = Device<int>(1); printf("start "); }
    ~Session() { printf("end %d", aclrtFree(gm)); }
} session;
__global__ void k(int* gm) { *gm = 1; }
int main() { k<<<2, 1>>>(session.gm); return aclrtSynchronizeDevice(); }"""
    result = run(tmp_path, text)
    assert (result.status, result.stdout, result.stderr) == (0, "start end 0", "")

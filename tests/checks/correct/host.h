// Host-side boilerplate for the acceptance programs: public aclrt calls only.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>
#include "acl/acl.h"

#define MUST(call)                                                              \
    do {                                                                        \
        aclError code_ = (call);                                                \
        if (code_ != ACL_SUCCESS) {                                             \
            std::printf("FAIL %s:%d returned %d\n", __FILE__, __LINE__, code_); \
            std::exit(1);                                                       \
        }                                                                       \
    } while (0)

struct Npu {
    aclrtStream stream = nullptr;
    Npu()
    {
        MUST(aclInit(nullptr));
        MUST(aclrtSetDevice(0));
        MUST(aclrtCreateStream(&stream));
    }
    ~Npu()
    {
        MUST(aclrtDestroyStream(stream));
        MUST(aclrtResetDevice(0));
        MUST(aclFinalize());
    }
    void wait() { MUST(aclrtSynchronizeStream(stream)); }
};

template <typename T>
struct DeviceArray {
    T* ptr = nullptr;
    size_t count;
    explicit DeviceArray(size_t n) : count(n)
    {
        MUST(aclrtMalloc(reinterpret_cast<void**>(&ptr), bytes(), ACL_MEM_MALLOC_HUGE_FIRST));
    }
    explicit DeviceArray(const std::vector<T>& from) : DeviceArray(from.size())
    {
        MUST(aclrtMemcpy(ptr, bytes(), from.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE));
    }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { aclrtFree(ptr); }
    size_t bytes() const { return count * sizeof(T); }
    uint8_t* raw() const { return reinterpret_cast<uint8_t*>(ptr); }
    std::vector<T> read() const
    {
        std::vector<T> out(count);
        MUST(aclrtMemcpy(out.data(), bytes(), ptr, bytes(), ACL_MEMCPY_DEVICE_TO_HOST));
        return out;
    }
};

template <typename T, typename F>
std::vector<T> tabulate(size_t n, F value_at)
{
    std::vector<T> out(n);
    for (size_t i = 0; i < n; ++i) out[i] = static_cast<T>(value_at(i));
    return out;
}

inline uint32_t scramble(size_t i) { return static_cast<uint32_t>((i + 1) * 0x9E3779B97F4A7C15ull >> 33); }

// Prints PASS and returns 0, or prints the first difference and returns 1.
template <typename T>
int verdict(const std::vector<T>& got, const std::vector<T>& want)
{
    for (size_t i = 0; i < want.size(); ++i) {
        if (!(got.at(i) == want[i])) {
            std::printf("FAIL [%zu] is %.9g, not %.9g\n", i, double(got[i]), double(want[i]));
            return 1;
        }
    }
    std::printf("PASS\n");
    return 0;
}

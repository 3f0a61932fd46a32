// Host code that the operators' examples share.
#pragma once
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"

inline void require(aclError code)
{
    if (code != ACL_SUCCESS) std::exit(1);
}

// An array in GM, for as long as this object lives.
template <typename T>
class DeviceArray {
public:
    explicit DeviceArray(size_t count) : count(count)
    {
        require(aclrtMalloc(reinterpret_cast<void**>(&start), bytes(), ACL_MEM_MALLOC_HUGE_FIRST));
    }

    explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size())
    {
        require(aclrtMemcpy(start, bytes(), values.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE));
    }

    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { aclrtFree(start); }

    T* get() const { return start; }

    std::vector<T> read() const
    {
        std::vector<T> values(count);
        require(aclrtSynchronizeDevice());
        require(aclrtMemcpy(values.data(), bytes(), start, bytes(), ACL_MEMCPY_DEVICE_TO_HOST));
        return values;
    }

private:
    size_t bytes() const { return count * sizeof(T); }

    T* start = nullptr;
    size_t count;
};

// Returns the exit status.
template <typename T>
int compare(const std::vector<T>& got, const std::vector<double>& expected, double tolerance = 0)
{
    for (size_t i = 0; i < got.size(); ++i) {
        if (std::fabs(double(got[i]) - expected[i]) <= tolerance * std::fabs(expected[i])) continue;
        std::printf("FAIL: element %zu is %g, and should be %g\n", i, double(got[i]), expected[i]);
        return 1;
    }
    std::puts("PASS");
    return 0;
}

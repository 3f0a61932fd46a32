// Tensors of int32 for the programs that call operators in the tests.
#pragma once
#include <cstdio>
#include <vector>

#include "aclnn/acl_meta.h"

struct Ints {
    void* data = nullptr;
    aclTensor* tensor;
    std::vector<int32_t> values;

    explicit Ints(std::vector<int32_t> given, std::vector<int64_t> shape = {}) : values(given)
    {
        if (shape.empty()) shape = {int64_t(values.size())};
        aclrtMalloc(&data, bytes(), ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(data, bytes(), values.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE);
        tensor = view(shape);
    }

    ~Ints() { aclrtFree(data); }

    size_t bytes() const { return values.size() * sizeof(int32_t); }

    aclTensor* view(std::vector<int64_t> shape, int64_t offset = 0, const int64_t* strides = nullptr) const
    {
        return aclCreateTensor(shape.data(), shape.size(), ACL_INT32, strides, offset, ACL_FORMAT_ND, nullptr, 0, data);
    }

    void print(const char* label)
    {
        aclrtSynchronizeDevice();
        aclrtMemcpy(values.data(), bytes(), data, bytes(), ACL_MEMCPY_DEVICE_TO_HOST);
        std::printf("%s:", label);
        for (const int32_t value : values) std::printf(" %d", value);
        std::puts("");
    }
};

template <typename T>
aclScalar* scalar(T value, aclDataType type = ACL_INT32)
{
    return aclCreateScalar(&value, type);
}

inline aclScalarList* no_terms() { return aclCreateScalarList(nullptr, 0); }

inline aclIntArray* array(int64_t value) { return aclCreateIntArray(&value, 1); }

// What a first phase gives.
inline uint64_t size;
inline aclOpExecutor* executor;

// It is large enough for every call of the tests.
inline void* workspace()
{
    static const Ints room(std::vector<int32_t>((16 << 20) / sizeof(int32_t) + 64));
    return room.data;
}

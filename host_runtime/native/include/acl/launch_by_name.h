// For the headers aclrtlaunch_<kernel>.h, in C++11. The runtime converts each argument to its parameter's type.
#pragma once
#include <type_traits>

#include "acl/acl.h"

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel

namespace spmd {

// A value as an integer and as a real number, and the struct that it is or points to.
struct NamedArgument {
    uint64_t word;
    double real;
    const void* object;
    size_t bytes;
};

template <typename T>
auto struct_bytes(T*) -> typename std::enable_if<std::is_class<T>::value, decltype(sizeof(T))>::type
{
    return sizeof(T);
}

inline size_t struct_bytes(...) { return 0; }

template <typename T>
NamedArgument describe_argument(T* const& pointer)
{
    return {reinterpret_cast<uint64_t>(pointer), 0, pointer, struct_bytes(pointer)};
}

inline NamedArgument describe_argument(decltype(nullptr)) { return {0, 0, nullptr, 0}; }

template <typename T>
typename std::enable_if<std::is_class<T>::value, NamedArgument>::type describe_argument(const T& object)
{
    return {0, 0, &object, sizeof object};
}

template <typename T>
typename std::enable_if<std::is_convertible<T, double>::value && !std::is_class<T>::value, NamedArgument>::type
describe_argument(const T& number)
{
    return {std::is_integral<T>::value ? uint64_t(number) : uint64_t(int64_t(number)), double(number), nullptr, 0};
}

}  // namespace spmd

extern "C" aclError spmd_launch_by_name(const char* kernel, uint32_t blocks, aclrtStream stream,
                                        const spmd::NamedArgument* arguments, size_t count);

// The C API's pointers as tensors, and what its calls have in common.
#pragma once
#include "spmd/basic/tensors.h"

namespace spmd::c_api {

// In a checked build the tensor has the bounds of the array or the buffer that the pointer came from.
inline AscendC::LocalTensor<uint8_t> ub_bytes(void* address)
{
    using Bytes = AscendC::LocalTensor<uint8_t>;
    const uint64_t offset = uintptr_t(address) - uintptr_t(spmd_ub);
    if (offset >= SPMD_UB_BYTES) return Bytes::view(address, 0, AscendC::TPosition::VECCALC);
    uint32_t start = 0, end = SPMD_UB_BYTES;
    if constexpr (CHECKED) spmd_check_find_buffer(address, base_of(address), &start, &end);
    return Bytes::view(spmd_ub + start, end - start, AscendC::TPosition::VECCALC).moved_to(address);
}

template <typename T>
inline AscendC::LocalTensor<T> ub(T* address)
{
    return ub_bytes(address).template ReinterpretCast<T>();
}

template <typename T>
inline AscendC::GlobalTensor<T> gm(T* address)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

inline AscendC::GlobalTensor<uint8_t> gm_bytes(void* address) { return gm(static_cast<uint8_t*>(address)); }

template <typename... Counts>
constexpr bool is_among(size_t count, Counts... counts)
{
    return ((count == size_t(counts)) || ...);
}

}  // namespace spmd::c_api

// A call that only one chip has is a template here, so that the other refuses it only where it is used. Architecture
// 3002 has those of 2201.
#define SPMD_ONLY_ON(arch, Parameter, name) \
    static_assert(sizeof(Parameter) != 0 && spmd::ARCH_3510 == (arch == 3510), #name " needs architecture " #arch)

#define SPMD_CALL_ON(arch, name, parameters, ...) \
    template <typename Later = char>              \
    __aicore__ inline void name parameters        \
    {                                             \
        SPMD_ONLY_ON(arch, Later, name);          \
        __VA_ARGS__;                              \
    }

// The form of a call that waits for all pipes before it returns. The numbers are how many arguments it may have.
#define SPMD_WITH_SYNC(name, ...)                                          \
    template <typename... Args>                                            \
    __aicore__ inline void name##_sync(Args... arguments)                  \
    {                                                                      \
        static_assert(spmd::c_api::is_among(sizeof...(Args), __VA_ARGS__), \
                      #name "_sync does not have this form of " #name);    \
        name(arguments...);                                                \
        spmd_drain_pipes();                                                \
    }

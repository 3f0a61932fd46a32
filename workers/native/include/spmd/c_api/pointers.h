// The C API's pointers as tensors.
#pragma once
#include "spmd/tensors.h"

namespace spmd::c_api {

template <typename T>
inline AscendC::LocalTensor<T> ub(T* start)
{
    const uint64_t offset = uintptr_t(start) - uintptr_t(spmd_ub);
    const uint64_t room = offset < SPMD_UB_BYTES ? SPMD_UB_BYTES - offset : 0;
    return AscendC::LocalTensor<T>::view(start, room / sizeof(T), AscendC::TPosition::VECCALC);
}

template <typename T>
inline AscendC::GlobalTensor<T> gm(T* start)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(start);
    return tensor;
}

inline AscendC::LocalTensor<uint8_t> ub_bytes(void* start) { return ub(static_cast<uint8_t*>(start)); }
inline AscendC::GlobalTensor<uint8_t> gm_bytes(void* start) { return gm(static_cast<uint8_t*>(start)); }

}  // namespace spmd::c_api

// A call that is no template in the manual is one here if only one chip has it, so that the other can refuse it.
#define SPMD_ONLY_ON(arch, name) \
    static_assert(sizeof(Chip) != 0 && __NPU_ARCH__ == arch, #name " needs architecture " #arch)

// The form of a call that waits for all pipes before it returns.
#define SPMD_WITH_SYNC(name)                              \
    template <typename... Args>                           \
    __aicore__ inline void name##_sync(Args... arguments) \
    {                                                     \
        name(arguments...);                               \
        spmd_drain_pipes();                               \
    }

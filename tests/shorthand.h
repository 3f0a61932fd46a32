// What every case file includes: the device API, and three short spellings that keep the cases to their point.
#pragma once
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"
using namespace AscendC;

template <typename T>
__aicore__ inline GlobalTensor<T> Gm(__gm__ T* first)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(first);
    return tensor;
}

// A tensor at that byte of UB.
template <typename T>
__aicore__ inline LocalTensor<T> Ub(uint32_t offset)
{
    return {TPosition::VECCALC, offset, 1024};
}

// The event's second pipe waits for all that its first pipe has been given so far.
template <HardEvent event>
__aicore__ inline void Order()
{
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

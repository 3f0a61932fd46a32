// y = x * factor + the terms + the tiling's digits + EXTRA
#include "kernel_operator.h"

#ifndef EXTRA
#define EXTRA 0
#endif

extern "C" __global__ __aicore__ void blend(GM_ADDR x, GM_ADDR factor, GM_ADDR terms, GM_ADDR y, GM_ADDR workspace,
                                            GM_ADDR tiling)
{
    const auto* data = (__gm__ int64_t*)tiling;
    int32_t sum = data[2] + EXTRA;
    for (int64_t i = 0; i < data[1]; ++i) sum += ((__gm__ int32_t*)terms)[i];
    for (int64_t i = 0; i < data[0]; ++i) {
        ((__gm__ int32_t*)y)[i] = ((__gm__ int32_t*)x)[i] * *(__gm__ int32_t*)factor + sum;
    }
}

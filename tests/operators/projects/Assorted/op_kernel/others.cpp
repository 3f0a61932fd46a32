// Three kernels, of which the framework takes the one with the operator's name.
#include "kernel_operator.h"
using namespace AscendC;

// Each tensor of the list is multiplied by its own rank. The key 2 negates it too.
extern "C" __global__ __aicore__ void scale_each(GM_ADDR xs, GM_ADDR ys, GM_ADDR workspace, GM_ADDR tiling)
{
    ListTensorDesc sources(xs), targets(ys);
    for (uint32_t index = 0; index < sources.GetSize(); ++index) {
        uint64_t sizes[8], count = 1;
        TensorDesc<int32_t> source;
        source.SetShapeAddr(sizes);
        sources.GetDesc(source, index);
        for (uint32_t axis = 0; axis < source.GetDim(); ++axis) count *= source.GetShape(axis);
        int32_t factor = source.GetDim();
        if (TILING_KEY_IS(2)) {  // KEYS
            factor = -factor;
        } else if (TILING_KEY_IS(1)) {
            factor = +factor;
        }
        for (uint64_t i = 0; i < count; ++i) targets.GetDataPtr<int32_t>(index)[i] = source.GetDataPtr()[i] * factor;
    }
}

// It counts the positive elements into `total`, which it expects to start as 100, and moves them to `found`.
extern "C" __global__ __aicore__ void take_positive(GM_ADDR x, GM_ADDR same_x, GM_ADDR found, GM_ADDR total,
                                                    GM_ADDR shapes, GM_ADDR workspace, GM_ADDR tiling)
{
    uint64_t count = 0;
    for (int64_t i = 0; i < *(__gm__ int64_t*)tiling; ++i) {
        if (((__gm__ int32_t*)x)[i] <= 0) continue;
        ((__gm__ int32_t*)found)[count++] = ((__gm__ int32_t*)x)[i];
        ((__gm__ int32_t*)same_x)[i] = 0;
    }
    *(__gm__ int32_t*)total += count;
    ((__gm__ uint64_t*)shapes)[0] = 1;
    ((__gm__ uint64_t*)shapes)[1] = count;
}

extern "C" __global__ __aicore__ void too_many(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR workspace, GM_ADDR tiling) {}

#ifndef __CCE_KT_TEST__
void scale_each_do(uint32_t blocks, void* stream, uint8_t* xs)
{
    scale_each<<<blocks, nullptr, stream>>>(xs);
    aclrtSynchronizeStream(stream);
}
#endif

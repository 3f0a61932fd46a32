// out = start + weight * (end - start). The framework defines DTYPE_START for each variant.
#include "kernel_operator.h"
#include "lerp_tiling.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void lerp(GM_ADDR start, GM_ADDR end, GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling)
{
    using T = DTYPE_START;
    REGISTER_TILING_DEFAULT(LerpTiling);
    GET_TILING_DATA(plan, tiling);
    GlobalTensor<T> starts, ends, outs;
    starts.SetGlobalBuffer((__gm__ T*)start, plan.total);
    ends.SetGlobalBuffer((__gm__ T*)end, plan.total);
    outs.SetGlobalBuffer((__gm__ T*)out, plan.total);

    TPipe pipe;
    TQue<TPosition::VECIN, 1> loads;
    TQue<TPosition::VECOUT, 1> stores;
    pipe.InitBuffer(loads, 2, 2 * plan.tile * sizeof(T));
    pipe.InitBuffer(stores, 2, plan.tile * sizeof(T));

    const uint64_t first = GetBlockIdx() * plan.per_block;
    const uint64_t last = first + plan.per_block < plan.total ? first + plan.per_block : plan.total;
    for (uint64_t at = first; at < last; at += plan.tile) {
        const uint32_t count = last - at < plan.tile ? last - at : plan.tile;
        const DataCopyExtParams bytes{1, uint32_t(count * sizeof(T)), 0, 0, 0};
        const DataCopyPadExtParams<T> no_padding{false, 0, 0, 0};
        LocalTensor<T> both = loads.AllocTensor<T>();
        DataCopyPad(both, starts[at], bytes, no_padding);
        DataCopyPad(both[plan.tile], ends[at], bytes, no_padding);
        loads.EnQue(both);

        both = loads.DeQue<T>();
        LocalTensor<T> result = stores.AllocTensor<T>();
        Sub(result, both[plan.tile], both, count);
        PipeBarrier<PIPE_V>();
        Muls(result, result, T(plan.weight), count);
        PipeBarrier<PIPE_V>();
        Add(result, result, both, count);
        stores.EnQue(result);
        loads.FreeTensor(both);

        result = stores.DeQue<T>();
        DataCopyPad(outs[at], result, bytes);
        stores.FreeTensor(result);
    }
}

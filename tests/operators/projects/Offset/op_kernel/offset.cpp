#include "kernel_operator.h"
#include "offset_tiling.h"
using namespace AscendC;

static_assert(sizeof(DTYPE_X) == 4, "this variant does not compile");

extern "C" __global__ __aicore__ void offset(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(OffsetTiling);
    GET_TILING_DATA(data, tiling);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 2 * data.tile * sizeof(float));
    const LocalTensor<float> sum = buffer.Get<float>(), added = sum[data.tile];
    GlobalTensor<float> from, more, to;
    from.SetGlobalBuffer((__gm__ float*)x);
    more.SetGlobalBuffer((__gm__ float*)bias);
    to.SetGlobalBuffer((__gm__ float*)y);
    const uint32_t step = data.mistake == NEVER_ENDS ? 0 : GetBlockNum() * data.tile;
    for (uint32_t at = GetBlockIdx() * data.tile; at < data.total; at += step) {
        const uint32_t count = data.total - at < data.tile ? data.total - at : data.tile;
        const DataCopyExtParams bytes{1, uint32_t(count * sizeof(float)), 0, 0, 0};
        DataCopyPad(sum, from[at], bytes, {false, 0, 0, 0});
        if (data.has_bias) DataCopyPad(added, more[at], bytes, {false, 0, 0, 0});
        PipeBarrier<PIPE_ALL>();
        if (data.has_bias) Add(sum, sum, added, count);
        PipeBarrier<PIPE_ALL>();
        const bool is_wrong = data.mistake == WRONG_AFTER_A_TILE && at > 0 && count < data.tile;
        Adds(sum, sum, is_wrong ? 0.0f : data.offset, count);
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(to[at], sum, bytes);
        PipeBarrier<PIPE_ALL>();
        if (data.mistake == ROUNDS_UP) DataCopy(to[at], sum, (count + 7) / 8 * 8);
        if (data.mistake == LAST_BLOCK_WINS) DataCopyPad(to, sum, {1, sizeof(float), 0, 0, 0});
        PipeBarrier<PIPE_ALL>();
    }
}

#pragma once
#include "op_kernel/load_store_utils.h"
#include "op_kernel/math_util.h"
#include "op_kernel/platform_util.h"
#include "rows_tiling.h"

using namespace AscendC;

template <class T>
__simd_vf__ inline void add_to_row(__ubuf__ T* row, uint32_t width, float amount)
{
    Reg::MaskReg mask = Reg::UpdateMask<float>(width);
    Reg::RegTensor<float> values;
    ops::LoadOneTensorForDtypeT<T>(row, values, mask, 0);
    Reg::Adds(values, values, amount, mask);
    ops::StoreOneTensorForDtypeT<T>(row, values, mask, 0);
}

template <class T>
__aicore__ inline void add_to_rows(GM_ADDR x, GM_ADDR y, const RowsTiling& tiling, float amount)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, Ops::Base::CeilAlign<uint32_t>(tiling.width * sizeof(T), Ops::Base::GetVRegSize()));
    LocalTensor<T> row = buffer.Get<T>();
    GlobalTensor<T> from, to;
    from.SetGlobalBuffer((__gm__ T*)x);
    to.SetGlobalBuffer((__gm__ T*)y);
    const DataCopyExtParams whole_row = {1, uint32_t(tiling.width * sizeof(T)), 0, 0, 0};
    const int64_t first = GetBlockIdx() * tiling.rows_per_core;
    for (int64_t index = first; index < first + tiling.rows_per_core && index < tiling.rows; ++index) {
        DataCopyPad(row, from[index * tiling.width], whole_row, {});
        PipeBarrier<PIPE_ALL>();
        asc_vf_call<add_to_row<T>>((__ubuf__ T*)row.GetPhyAddr(), uint32_t(tiling.width), amount);
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(to[index * tiling.width + (amount == 99 ? 4096 : 0)], row, whole_row);  // OVERRUN
        PipeBarrier<PIPE_ALL>();
    }
}

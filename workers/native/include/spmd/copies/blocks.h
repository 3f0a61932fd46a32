// DataCopy of whole 32-byte blocks, and the loops that can be set around copies.
#pragma once
#include "spmd/copies/rows.h"

namespace AscendC {

// Lengths and gaps count 32-byte blocks in DataCopy. In DataCopyPad the length and the gap in GM count bytes.
struct DataCopyParams {
    constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}
    constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t source_gap, uint16_t target_gap)
        : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap)
    {
    }
    uint16_t blockCount, blockLen;
    union {
        uint16_t srcStride, srcGap;
    };
    union {
        uint16_t dstStride, dstGap;
    };
};

struct LoopModeParams {
    uint32_t loop1Size = 0, loop2Size = 0;
    uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
};

enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

}  // namespace AscendC

namespace spmd {

// The hardware drops what does not fill a 32-byte block, and says nothing.
template <typename T>
inline Rows whole_blocks(uint64_t count)
{
    const uint64_t bytes = bytes_for<T>(count);
    if (CHECKED && bytes % UB_ALIGNMENT != 0) spmd_check_truncated(bytes, bytes_for<T>(1));
    return {1, bytes / UB_ALIGNMENT * UB_ALIGNMENT, 0, 0};
}

inline Rows rows_of(const AscendC::DataCopyParams& params)
{
    require_range("block-count", params.blockCount, 0, 4095);
    const uint64_t bytes = params.blockLen * UB_ALIGNMENT;
    return {params.blockCount, bytes, bytes + params.srcStride * UB_ALIGNMENT, bytes + params.dstStride * UB_ALIGNMENT};
}

template <typename T>
inline const AscendC::GlobalTensor<T>& element_aligned(const AscendC::GlobalTensor<T>& gm)
{
    const uintptr_t excess = uintptr_t(gm.data()) % bytes_for<T>(1);
    if (excess != 0) spmd_fault("misaligned-gm", excess, bytes_for<T>(1));
    return gm;
}

inline uint64_t loop_stride(const char* name, uint64_t bytes, bool in_ub)
{
    require_within(name, bytes, 0, (int64_t(1) << (in_ub ? 21 : 40)) - 1);
    if (in_ub) require_multiple(name, bytes, UB_ALIGNMENT);
    return bytes;
}

}  // namespace spmd

namespace AscendC {

template <typename T>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, uint32_t count)
{
    spmd::load_rows(to, spmd::element_aligned(from), spmd::whole_blocks<T>(count));
}

template <typename T>
__aicore__ inline void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, uint32_t count)
{
    spmd::store_rows(spmd::element_aligned(to), from, spmd::whole_blocks<T>(count));
}

template <typename T>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count)
{
    spmd::move_rows(to, from, spmd::whole_blocks<T>(count));
}

template <typename T>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& params)
{
    spmd::load_rows(to, spmd::element_aligned(from), spmd::rows_of(params));
}

template <typename T>
__aicore__ inline void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& params)
{
    spmd::store_rows(spmd::element_aligned(to), from, spmd::rows_of(params));
}

template <typename T>
__aicore__ inline void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& params)
{
    spmd::move_rows(to, from, spmd::rows_of(params));
}

// An older call that fills GM. Hardware stages the value in UB that no buffer holds.
template <typename T>
__aicore__ inline void InitOutput(const GlobalTensor<T>& to, uint32_t count, spmd::Element<T> value = 0)
{
    spmd::issue(spmd::Pipe::MTE3, {to.operand(spmd::WRITTEN, spmd::bytes_for<T>(count))}, [=, gm = to.data()] {
        spmd_changed = true;
        for (uint32_t i = 0; i < count; ++i) {
            if constexpr (spmd::CLUSTER) spmd::prepare_store(gm + i, sizeof(T));
            gm[i] = value;
            if constexpr (spmd::CLUSTER) spmd::mark_stored(gm + i, sizeof(T));
        }
    });
}

template <typename Later = void>
__aicore__ inline void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction)
{
    using namespace spmd;
    static_assert(needs_3510<Later>, "loop mode needs architecture 3510");
    const bool loads = direction == DataCopyMVType::OUT_TO_UB;
    require_within("loop1Size", loops.loop1Size, 0, (1 << 21) - 1);
    require_within("loop2Size", loops.loop2Size, 0, (1 << 21) - 1);
    (loads ? spmd_modes()->copy.loads : spmd_modes()->copy.stores) = {
        {loops.loop1Size, loops.loop2Size},
        {loop_stride("loop1SrcStride", loops.loop1SrcStride, !loads),
         loop_stride("loop2SrcStride", loops.loop2SrcStride, !loads)},
        {loop_stride("loop1DstStride", loops.loop1DstStride, loads),
         loop_stride("loop2DstStride", loops.loop2DstStride, loads)}};
    check_modes_set(loads ? CoreMode::LoadLoops : CoreMode::StoreLoops);
}

template <typename Later = void>
__aicore__ inline void ResetLoopModePara(DataCopyMVType direction)
{
    SetLoopModePara<Later>({1, 1, 0, 0, 0, 0}, direction);
}

}  // namespace AscendC

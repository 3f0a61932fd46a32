// DataCopy and DataCopyPad: MTE2 moves GM to UB, MTE3 moves UB to GM, and V moves UB to UB.
#pragma once
#include "spmd/cluster.h"
#include "spmd/tensors.h"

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

struct DataCopyExtParams {
    using Gap = std::conditional_t<spmd::ARCH_3510, int64_t, uint32_t>;
    constexpr DataCopyExtParams() = default;
    constexpr DataCopyExtParams(uint16_t count, uint32_t length, Gap source_gap, Gap target_gap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap), rsv(reserved)
    {
    }
    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    Gap srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams() = default;
    constexpr DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value)
    {
    }
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue{};
};

// The padding value is the element's bit pattern.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

}  // namespace AscendC

namespace spmd {

// Every copy is some rows of equal length, evenly spaced on each side.
struct Rows {
    uint64_t count, bytes, source_pitch, target_pitch;

    template <typename Tensor>
    Operand target(const Tensor& tensor) const
    {
        return tensor.operand(WRITTEN, bytes, count, target_pitch);
    }

    template <typename Tensor>
    Operand source(const Tensor& tensor) const
    {
        return tensor.operand(READ, bytes, count, source_pitch);
    }

    template <typename Move>
    void each(void* target, const void* source, Move move) const
    {
        for (uint64_t row = 0; row < count && bytes != 0; ++row) {
            move(static_cast<char*>(target) + row * target_pitch,
                 static_cast<const char*>(source) + row * source_pitch);
        }
    }

    void copy(void* target, const void* source) const
    {
        each(target, source, [this](char* to, const char* from) { __builtin_memmove(to, from, bytes); });
    }
};

// The hardware drops what does not fill a 32-byte block, and says nothing.
template <typename T>
inline Rows whole_blocks(uint64_t count)
{
    const uint64_t bytes = count * sizeof(T);
    if (CHECKED && bytes % UB_ALIGNMENT != 0) spmd_check_truncated(bytes, sizeof(T));
    return {1, bytes / UB_ALIGNMENT * UB_ALIGNMENT, 0, 0};
}

inline Rows rows_of(const AscendC::DataCopyParams& params)
{
    require_range("block-count", params.blockCount, 0, 4095);
    const uint64_t bytes = params.blockLen * UB_ALIGNMENT;
    return {params.blockCount, bytes, bytes + params.srcStride * UB_ALIGNMENT, bytes + params.dstStride * UB_ALIGNMENT};
}

template <typename T>
inline void check_padded_copy(const AscendC::DataCopyExtParams& params)
{
    require_range("block-count", params.blockCount, 0, 4095);
    require_range("block-length", params.blockLen, 0, (1 << 21) - 1);
    if (params.blockLen % sizeof(T) != 0) spmd_fault("partial-element", params.blockLen, sizeof(T));
}

inline int64_t ub_gap(int64_t blocks)
{
    require_range("stride", blocks, 0, ARCH_3510 ? UINT16_MAX : UINT32_MAX);
    return blocks * UB_ALIGNMENT;
}

inline int64_t gm_gap(int64_t bytes, int64_t least)
{
    require_range("stride", bytes, least, (int64_t(1) << 40) - 1);
    return bytes;
}

inline AscendC::DataCopyExtParams widened(const AscendC::DataCopyParams& params)
{
    return {params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0};
}

template <typename T>
inline void load_rows(const AscendC::LocalTensor<T>& to, const AscendC::GlobalTensor<T>& from, Rows rows)
{
    issue(Pipe::MTE2, {rows.target(to), rows.source(from)},
          [rows, ub = to.data(), gm = from.data()] { rows.copy(ub, gm); });
}

inline void store_rows(Operand target, const Operand& source, Rows rows)
{
    const Modes modes = *spmd_modes();
    target.atomic = modes.atomic_op != AtomicOp::None;
    issue(Pipe::MTE3, {target, source}, [rows, modes, gm = const_cast<void*>(target.start), ub = source.start] {
        spmd_changed = true;
        rows.each(gm, ub, [&](char* to, const char* from) {
            if (modes.atomic_op != AtomicOp::None) return spmd_accumulate(modes, to, from, rows.bytes);
            __builtin_memmove(to, from, rows.bytes);
            if constexpr (CLUSTER) mark_stored(to, rows.bytes);
        });
    });
}

template <typename T>
inline void store_rows(const AscendC::GlobalTensor<T>& to, const AscendC::LocalTensor<T>& from, Rows rows)
{
    store_rows(rows.target(to), rows.source(from), rows);
}

template <typename T>
inline void move_rows(const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<T>& from, Rows rows)
{
    issue(Pipe::V, {rows.target(to), rows.source(from)}, [rows, a = to.data(), b = from.data()] { rows.copy(a, b); });
}

template <typename T>
inline const AscendC::GlobalTensor<T>& element_aligned(const AscendC::GlobalTensor<T>& gm)
{
    const uintptr_t excess = uintptr_t(gm.data()) % sizeof(T);
    if (excess != 0) spmd_fault("misaligned-gm", excess, sizeof(T));
    return gm;
}

template <typename T>
inline void set_atomic_type()
{
    static_assert(is_float<T> || is_one_of<T, int8_t, int16_t, int32_t>,
                  "DMA atomics take int8_t, int16_t, int32_t, half, bfloat16_t or float");
    spmd_modes()->atomic_type = std::is_same_v<T, float>        ? AtomicType::Float
                                : std::is_same_v<T, half>       ? AtomicType::Half
                                : std::is_same_v<T, bfloat16_t> ? AtomicType::Bfloat16
                                : std::is_same_v<T, int32_t>    ? AtomicType::Int32
                                : std::is_same_v<T, int16_t>    ? AtomicType::Int16
                                                                : AtomicType::Int8;
}

template <typename T>
SPMD_TAG("atomic")
inline void set_atomic(AtomicOp op)
{
    set_atomic_type<T>();
    spmd_modes()->atomic_op = op;
    if constexpr (CHECKED) spmd_check_atomic_mode(true);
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

// Each row lands between its paddings and is filled up to 32 bytes. With no padding asked for, the filling repeats
// the row's first element. Padding with isPad false is undefined: here it keeps what UB held.
template <typename T>
__aicore__ inline void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from,
                                   const DataCopyExtParams& params, const DataCopyPadExtParams<T>& padding)
{
    using namespace spmd;
    check_padded_copy<T>(params);
    const DataCopyPadExtParams<T> pad = padding;
    require_range("padding", pad.leftPadding, 0, UB_ALIGNMENT / sizeof(T));
    require_range("padding", pad.rightPadding, 0, UB_ALIGNMENT / sizeof(T));
    const uint64_t bytes = params.blockLen, end = pad.leftPadding + bytes / sizeof(T);
    const uint64_t padded = round_up((end + pad.rightPadding) * sizeof(T), UB_ALIGNMENT);
    const Rows rows{params.blockCount, bytes, bytes + gm_gap(params.srcStride, -int64_t(bytes)),
                    padded + ub_gap(params.dstStride)};
    T* ub = to.data();
    const T* gm = from.data();
    const bool asked = pad.leftPadding != 0 || pad.rightPadding != 0;
    Operand target = to.operand(WRITTEN, bytes ? padded : 0, rows.count, rows.target_pitch);
    target.left_padding = pad.leftPadding * sizeof(T);
    target.padding_is_undefined = asked && !pad.isPad;
    issue(Pipe::MTE2, {target, rows.source(from)}, [=] {
        rows.each(ub, gm, [&](char* target, const char* source) {
            T* row = reinterpret_cast<T*>(target);
            __builtin_memcpy(row + pad.leftPadding, source, bytes);
            if (asked && !pad.isPad) return;
            const T filling = asked ? pad.paddingValue : row[0];
            for (uint64_t i = 0; i < pad.leftPadding; ++i) row[i] = filling;
            for (uint64_t i = end; i < padded / sizeof(T); ++i) row[i] = filling;
        });
    });
}

template <typename T>
__aicore__ inline void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from,
                                   const DataCopyExtParams& params)
{
    using namespace spmd;
    check_padded_copy<T>(params);
    const uint64_t bytes = params.blockLen;
    store_rows(to, from,
               {params.blockCount, bytes, round_up(bytes, UB_ALIGNMENT) + ub_gap(params.srcStride),
                bytes + gm_gap(params.dstStride, 0)});
}

template <typename T>
__aicore__ inline void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& params,
                                   const DataCopyPadParams& pad)
{
    DataCopyPad(to, from, spmd::widened(params),
                {pad.isPad, pad.leftPadding, pad.rightPadding, spmd::bits_as<T>(pad.paddingValue)});
}

template <typename T>
__aicore__ inline void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& params)
{
    DataCopyPad(to, from, spmd::widened(params));
}

template <typename T>
__aicore__ inline void SetAtomicAdd()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Add);
}

template <typename T>
__aicore__ inline void SetAtomicMax()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Max);
}

template <typename T>
__aicore__ inline void SetAtomicMin()
{
    spmd::set_atomic<T>(spmd::AtomicOp::Min);
}

template <typename T>
__aicore__ inline void SetAtomicType()
{
    spmd::set_atomic_type<T>();
}

__aicore__ inline void DisableDmaAtomic()
{
    spmd_modes()->atomic_op = spmd::AtomicOp::None;
    if constexpr (spmd::CHECKED) spmd_check_atomic_mode(false);
}
__aicore__ inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC

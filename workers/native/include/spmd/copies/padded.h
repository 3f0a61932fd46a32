// DataCopyPad: rows of any length in GM, which fill whole 32-byte blocks in UB.
#pragma once
#include "spmd/copies/blocks.h"
#include "spmd/instructions/flow.h"

namespace AscendC {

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

enum class PaddingMode : uint8_t { Normal, Compact };

}  // namespace AscendC

namespace spmd {

inline void check_padded_copy(const AscendC::DataCopyExtParams& params, uint32_t element)
{
    require_range("block-count", params.blockCount, 0, 4095);
    require_range("block-length", params.blockLen, 0, (1 << 21) - 1);
    if (params.blockLen % element != 0) spmd_fault("partial-element", params.blockLen, element);
}

// A single row has no gaps. Shipped code then gives strides that mean nothing, such as a negative difference.
inline int64_t ub_gap(int64_t blocks, uint64_t rows)
{
    if (rows <= 1) return 0;
    require_range("stride", blocks, 0, ARCH_3510 ? UINT16_MAX : UINT32_MAX);
    return blocks * UB_ALIGNMENT;
}

inline int64_t gm_gap(int64_t bytes, int64_t least, uint64_t rows)
{
    if (rows <= 1) return 0;
    require_range("stride", bytes, least, (int64_t(1) << 40) - 1);
    return bytes;
}

inline AscendC::DataCopyExtParams widened(const AscendC::DataCopyParams& params)
{
    return {params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0};
}

// What surrounds each row in UB. Undefined padding here keeps what UB held. Inherited padding has the value that other
// code left on the core, and to the checker it is undefined too.
struct Padding {
    enum Filling : uint8_t { Undefined, Inherited, Value, FirstElement };
    Filling filling;
    uint64_t value;
    uint32_t element;
    uint64_t left, width;  // in bytes: where the data start, and where the padding after them ends

    bool is_defined() const { return filling != Undefined && filling != Inherited; }

    void fill(char* row, uint64_t bytes) const
    {
        const char* bits = filling == FirstElement ? row + left : reinterpret_cast<const char*>(&value);
        for (uint64_t i = 0; filling != Undefined && i < left; ++i) row[i] = bits[i & (element - 1)];
        for (uint64_t i = left + bytes; filling != Undefined && i < width; ++i) row[i] = bits[i & (element - 1)];
    }
};

// The target's rows include their padding.
__attribute__((noinline)) inline void load_padded(Operand target, const Operand& source, Rows rows, Padding padding)
{
    target.left_padding = padding.left;
    target.padding_is_undefined = !padding.is_defined();
    in_loops(target, source, [&](const Operand& to, const Operand& from) {
        issue(Pipe::MTE2, {to, from}, [rows, padding, ub = const_cast<void*>(to.start), gm = from.start] {
            rows.for_each_row(ub, gm, [&](char* row, const char* values) {
                __builtin_memcpy(row + padding.left, values, rows.bytes);
                padding.fill(row, rows.bytes);
            });
        });
    });
}

// The rows follow each other in UB, and are padded as one.
inline void load_compact(const Operand& target, const Operand& source, Rows rows, Padding padding)
{
    in_loops(target, source, [&](const Operand& to, const Operand& from) {
        char* ub = static_cast<char*>(const_cast<void*>(to.start));
        issue_flow(Pipe::MTE2, {to, from}, [rows, padding, ub, gm = from.start](Flow& flow) {
            const uint64_t end = rows.count * rows.bytes;
            rows.for_each_row(ub, gm, [&](char* row, const char* values) {
                __builtin_memcpy(row, values, rows.bytes);
                flow.copied(0, row, 1, values, rows.bytes);
            });
            padding.fill(ub, end);
            if (!padding.is_defined()) return flow.spoiled(0, ub + end, padding.width - end);
            for (uint64_t i = end; CHECKED && i < padding.width; ++i) flow.write(0, ub + i, ub[i]);
        });
    });
}

// For a copy that pads with the value in the register. Many programs ask for padding that they never read, so a kernel
// that has initialised its core is reported only if it uses those bytes.
inline Padding::Filling filling_from_register()
{
    const Resources& block = *spmd_resources();
    if (block.has_set_padding) return Padding::Value;
    if (!block.is_initialised) check_modes_used(CoreMode::PadValue);
    return spmd_modes()->copy.has_padding ? Padding::Inherited : Padding::Undefined;
}

// With no padding asked for, the manual has a row's first element fill its last block. The vendor's samples for
// architecture 3510 show that a value which is given is used there all the same.
template <typename T>
inline Padding padding_of(const AscendC::DataCopyPadExtParams<T>& pad, uint64_t bytes, bool is_compact)
{
    const uint64_t left = is_compact ? 0 : pad.leftPadding, right = is_compact ? 0 : pad.rightPadding;
    require_range("padding", left, 0, UB_ALIGNMENT / sizeof(T));
    require_range("padding", right, 0, UB_ALIGNMENT / sizeof(T));
    const CopyModes& modes = spmd_modes()->copy;
    const uint64_t value = pad.isPad ? bits_as<uint64_t>(pad.paddingValue) : modes.padding;
    if (sizeof(T) == 8 && pad.isPad) require_equal("a 64-bit paddingValue", value, 0);
    const bool asked = left != 0 || right != 0, has_value = pad.isPad || spmd_resources()->has_set_padding;
    const auto filling = has_value && (asked || ARCH_3510) ? Padding::Value
                         : asked                           ? filling_from_register()
                                                           : Padding::FirstElement;
    const uint64_t width = bytes == 0 ? 0 : round_up(bytes + (left + right) * sizeof(T), UB_ALIGNMENT);
    return {filling, value, sizeof(T), left * sizeof(T), width};
}

}  // namespace spmd

namespace AscendC {

template <typename T, PaddingMode mode = PaddingMode::Normal>
__aicore__ inline void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from,
                                   const DataCopyExtParams& params, const DataCopyPadExtParams<PrimT<T>>& pad)
{
    using namespace spmd;
    static_assert(ARCH_3510 || mode == PaddingMode::Normal, "PaddingMode::Compact needs architecture 3510");
    require_copyable<T>();
    check_padded_copy(params, bytes_for<T>(1));
    const uint64_t bytes = params.blockLen;
    Rows rows{params.blockCount, bytes, bytes + gm_gap(params.srcStride, -int64_t(bytes), params.blockCount), bytes};
    if constexpr (mode == PaddingMode::Compact) {
        const Padding padding = padding_of(pad, rows.count * bytes, true);
        load_compact(to.operand(WRITTEN, padding.width), rows.source(from), rows, padding);
    } else {
        const Padding padding = padding_of(pad, bytes, false);
        rows.target_pitch = padding.width + ub_gap(params.dstStride, rows.count);
        load_padded(to.operand(WRITTEN, padding.width, rows.count, rows.target_pitch), rows.source(from), rows,
                    padding);
    }
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
__aicore__ inline void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from,
                                   const DataCopyExtParams& params)
{
    using namespace spmd;
    static_assert(ARCH_3510 || mode == PaddingMode::Normal, "PaddingMode::Compact needs architecture 3510");
    check_padded_copy(params, bytes_for<T>(1));
    const uint64_t bytes = params.blockLen;
    const uint64_t pitch = mode == PaddingMode::Compact
                               ? bytes
                               : round_up(bytes, UB_ALIGNMENT) + ub_gap(params.srcStride, params.blockCount);
    store_rows(to, from, {params.blockCount, bytes, pitch, bytes + gm_gap(params.dstStride, 0, params.blockCount)});
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
__aicore__ inline void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& params,
                                   const DataCopyPadParams& pad)
{
    DataCopyPad<T, mode>(to, from, spmd::widened(params),
                         {pad.isPad, pad.leftPadding, pad.rightPadding, spmd::bits_as<PrimT<T>>(pad.paddingValue)});
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
__aicore__ inline void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& params)
{
    DataCopyPad<T, mode>(to, from, spmd::widened(params));
}

// A value that is narrower than the elements of a later copy is repeated.
template <typename T, TPosition position = TPosition::MAX>
__aicore__ inline void SetPadValue(T value)
{
    static_assert(position == TPosition::MAX || position == TPosition::VECIN || position == TPosition::VECOUT,
                  "SetPadValue takes TPosition::VECIN, VECOUT or MAX");
    spmd::CopyModes& modes = spmd_modes()->copy;
    modes.padding = spmd::bits_as<uint64_t>(value) * (UINT64_MAX / spmd::BitsOf<T>(UINT64_MAX));
    modes.has_padding = spmd_resources()->has_set_padding = true;
    spmd::check_modes_set(spmd::CoreMode::PadValue);
}

}  // namespace AscendC

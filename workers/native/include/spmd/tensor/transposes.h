// Operations that move elements in a fixed pattern: transposes and interleaving.
#pragma once
#include "spmd/tensor/fills.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_NZ2ND_0213,
    TRANSPOSE_NZ2NZ_0213,
    TRANSPOSE_NZ2NZ_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITH_N,
    TRANSPOSE_NZ2ND_012_WITHOUT_N,
    TRANSPOSE_NZ2NZ_012_WITHOUT_N,
    TRANSPOSE_ND2ND_ONLY,
    TRANSPOSE_ND_UB_GM,
    TRANSPOSE_GRAD_ND_UB_GM,
    TRANSPOSE_ND2ND_B16,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW,
    TRANSPOSE_ND2ND_021,
    TRANSPOSE_ND2ND_102,
    TRANSPOSE_ND2ND_210,
    TRANSPOSE_ND2NZ_WITH_INTLV
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

    constexpr TransposeParamsExt() {}
    constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type)
    {
    }
};

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;

    constexpr TransDataTo5HDParams() {}
    constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep, uint16_t srcRep)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstRep), srcRepStride(srcRep)
    {
    }
};

}  // namespace AscendC

namespace spmd::tensor {

constexpr uint32_t LISTED = AscendC::NCHW_CONV_ADDR_LIST_SIZE;

// Sixteen blocks in, and sixteen out, for each repeat.
template <typename T>
struct BlockTranspose {
    struct Place {
        T* start;
        uint32_t operand;
    };

    Place places[2][LISTED];  // of the results, and of the sources
    AscendC::TransDataTo5HDParams params;

    // `block(side, i)` gives the tensor that starts at a place. `lists` are the two tensors of addresses, if any.
    template <typename Block>
    static void issue(const AscendC::TransDataTo5HDParams& params, const Block& block, const Operand* lists = nullptr)
    {
        if (params.repeatTimes == 0) return;
        BlockTranspose work{{}, params};
        Operand operands[MAX_OPERANDS];
        uint32_t count = 0;
        for (uint32_t side = 0; side < 2; ++side) {
            const uint64_t pitch = (side == 0 ? params.dstRepStride : params.srcRepStride) * BLOCK_BYTES;
            const uint32_t first = count, most = side == 0 ? 3 : MAX_OPERANDS - 2;
            for (uint32_t i = 0; i < LISTED; ++i) {
                Operand own = block(side, i).operand(side == 0, (params.repeatTimes - 1) * pitch + BLOCK_BYTES);
                // A single repeat starts one stride in.
                if (params.repeatTimes == 1) own.start = static_cast<const char*>(own.start) + pitch;
                const uint64_t offset = ub_offset(own.start);
                if (offset % BLOCK_BYTES != 0) spmd_fault("misaligned-ub", offset, offset % BLOCK_BYTES);
                uint32_t index = first;
                while (index < count && operands[index].buffer_end != own.buffer_end) ++index;
                if (index == count && count < most) operands[count++] = own;
                if (index == count) --index;
                widen(operands[index], own);
                work.places[side][i] = {static_cast<T*>(const_cast<void*>(own.start)), index};
            }
        }
        for (uint32_t i = count; i < MAX_OPERANDS; ++i) {
            operands[i] = lists && i >= MAX_OPERANDS - 2 ? lists[i % 2] : block(1, 0).operand(READ, 0);
        }
        const void* const addresses[] = {lists ? lists[0].start : nullptr, lists ? lists[1].start : nullptr};
        issue_flow(Pipe::V, operands, [=](Flow& flow) {
            for (uint32_t i = 0; addresses[0] && i < 2 * LISTED; ++i) {
                flow.read(MAX_OPERANDS - 2 + i / LISTED,
                          static_cast<const uint64_t*>(addresses[i / LISTED]) + i % LISTED);
            }
            for (uint32_t repeat = 0; repeat < work.params.repeatTimes; ++repeat) work.run(flow, repeat);
        });
    }

private:
    // The places in one buffer share an operand. When the operands run out, the last covers several buffers.
    static void widen(Operand& all, const Operand& one)
    {
        const uintptr_t end = uintptr_t(all.start) + all.bytes, other_end = uintptr_t(one.start) + one.bytes;
        if (one.start < all.start) all.start = one.start;
        if (one.buffer_start < all.buffer_start) all.buffer_start = one.buffer_start;
        if (one.buffer_end > all.buffer_end) all.buffer_end = one.buffer_end;
        all.bytes = all.row_bytes = (end > other_end ? end : other_end) - uintptr_t(all.start);
    }

    // A column of the sources fills half a block if its elements have 8 bits, and two blocks if they have 32.
    void run(Flow& flow, uint32_t repeat) const
    {
        constexpr uint32_t block_lanes = BLOCK_BYTES / sizeof(T), columns = sizeof(T) == 4 ? 8 : 16;
        constexpr uint32_t half_block = sizeof(T) == 1 ? 16 : 0;
        const uint64_t from = repeat * params.srcRepStride * block_lanes + params.srcHighHalf * half_block;
        const uint64_t to = repeat * params.dstRepStride * block_lanes + params.dstHighHalf * half_block;
        T values[columns * LISTED];
        uint8_t origins[columns * LISTED];
        for (uint32_t row = 0; row < LISTED; ++row) {
            for (uint32_t column = 0; column < columns; ++column) {
                flow.next();
                values[column * LISTED + row] = flow.read(places[1][row].operand, places[1][row].start + from + column);
                origins[column * LISTED + row] = flow.origin;
            }
        }
        for (uint32_t i = 0; i < columns * LISTED; ++i) {
            const Place& place = places[0][i / columns];
            flow.origin = origins[i];
            flow.write(place.operand, place.start + to + i % columns, values[i]);
        }
    }
};

template <typename T>
constexpr void require_listed_type()
{
    require_type<T, WORDS | INTEGERS_8, (WORDS & ~BF16) | INTEGERS_8>();
}

template <typename T>
inline void transpose_square(const Tensor<T>& dst, const Tensor<T>& src)
{
    const Tensor<uint16_t> sides[] = {dst.template ReinterpretCast<uint16_t>(),
                                      src.template ReinterpretCast<uint16_t>()};
    BlockTranspose<uint16_t>::issue({}, [&](uint32_t side, uint32_t i) { return sides[side][i * LISTED]; });
}

// Element i of the results comes from element `source_of(i)` of the sources. Each of those is two tensors, end to end.
template <typename Given, typename Source>
inline void rearrange(const Tensor<Given> (&tensors)[4], uint32_t length, uint32_t sources, const Source& source_of)
{
    using T = PrimT<Given>;
    const uint64_t bytes = uint64_t(length) * sizeof(T);
    const Operand operands[] = {tensors[0].operand(WRITTEN, bytes), tensors[1].operand(WRITTEN, bytes),
                                tensors[2].operand(READ, sources == 1 ? 2 * bytes : bytes),
                                tensors[3].operand(READ, sources == 1 ? 0 : bytes)};
    for (uint32_t i = 0; i < 4; ++i) check_apart(operands[i / 2], operands[2 + i % 2]);
    T* const starts[] = {tensors[0].data(), tensors[1].data(), tensors[2].data(), tensors[3].data()};
    issue_flow(Pipe::V, operands, [=](Flow& flow) {
        for (uint32_t i = 0; i < 2 * length; ++i) {
            const uint32_t from = source_of(i), in = sources == 2 && from >= length, out = i >= length;
            flow.next();
            flow.write(out, starts[out] + (i - out * length), flow.read(2 + in, starts[2 + in] + (from - in * length)));
        }
    });
}

template <typename T>
inline void require_interleavable(const char* name, int32_t count)
{
    require_type<T, NUMBERS, NO_TYPE>();
    require_within(name, count, 0, INT32_MAX);
    require_multiple(name, count, 2);
}

inline auto evens_then_odds(uint32_t length)
{
    return [=](uint32_t i) { return i < length ? 2 * i : 2 * (i - length) + 1; };
}

}  // namespace spmd::tensor

namespace AscendC {

template <typename T>
__aicore__ inline void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                                      const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                                      const TransDataTo5HDParams& nchwconvParams)
{
    spmd::tensor::require_listed_type<T>();
    spmd::tensor::BlockTranspose<spmd::BitsOf<PrimT<T>>>::issue(
        nchwconvParams, [&](uint32_t side, uint32_t i) { return (side == 0 ? dstList : srcList)[i]; });
}

template <typename T>
__aicore__ inline void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList,
                                      const TransDataTo5HDParams& nchwconvParams)
{
    namespace t = spmd::tensor;
    t::require_listed_type<T>();
    t::BlockTranspose<spmd::BitsOf<PrimT<T>>>::issue(nchwconvParams, [&](uint32_t side, uint32_t i) {
        return t::tensor_at<PrimT<T>>((side == 0 ? dstList : srcList)[i]);
    });
}

template <typename T>
__aicore__ inline void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                                      const TransDataTo5HDParams& nchwconvParams)
{
    namespace t = spmd::tensor;
    t::require_listed_type<T>();
    t::wait_for_vector_pipe();  // an instruction's operands must be known when it is issued
    const spmd::Operand lists[] = {dst.operand(spmd::READ, t::LISTED * sizeof(uint64_t)),
                                   src.operand(spmd::READ, t::LISTED * sizeof(uint64_t))};
    const auto block = [&](uint32_t side, uint32_t i) {
        return t::tensor_at<PrimT<T>>(*t::in_ub((side == 0 ? dst : src).data() + i));
    };
    t::BlockTranspose<spmd::BitsOf<PrimT<T>>>::issue(nchwconvParams, block, lists);
}

template <typename T>
__aicore__ inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::S16 | t::U16 | t::F16, t::S16 | t::U16 | t::F16>();
    t::transpose_square(dst, src);
}

template <typename T>
__aicore__ inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<uint8_t>& sharedTmpBuffer, const TransposeParamsExt& transposeParams)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::WORDS | t::INTEGERS_8 | t::SMALL_FLOATS | t::C32, (t::WORDS & ~t::BF16) | t::INTEGERS_8>();
    const auto [images, channels, height, width, type] = transposeParams;
    const bool to_nhwc = type == TransposeType::TRANSPOSE_NCHW2NHWC;
    if (type == TransposeType::TRANSPOSE_TYPE_NONE) return;
    if (type == TransposeType::TRANSPOSE_ND2ND_B16 &&
        t::is_in<T>(spmd::ARCH_3510 ? t::S16 | t::U16 | t::F16 : t::U16)) {
        spmd::require_equal("hSize", height, t::LISTED);
        spmd::require_equal("wSize", width, t::LISTED);
        return t::transpose_square(dst, src);
    }
    if (!to_nhwc && type != TransposeType::TRANSPOSE_NHWC2NCHW)
        spmd_parameter_fault("parameter-choice", "transposeType", int64_t(type));
    const uint32_t plane = uint32_t(height) * width, rows = to_nhwc ? channels : plane,
                   columns = to_nhwc ? plane : channels;
    spmd::require_within("cSize", channels, 0, 4095);
    spmd::require_within("hSize * wSize", plane, 0, 4095);
    spmd::require_multiple("hSize * wSize", plane, t::BLOCK_BYTES / sizeof(PrimT<T>));
    const uint64_t size = uint64_t(images) * rows * columns;
    if (size == 0) return;
    const uint64_t spoiled =
        (to_nhwc ? channels + 2 : 2 * channels + 1) * (sizeof(PrimT<T>) == 1 ? 32 : 16) * t::BLOCK_BYTES;
    const spmd::Operand operands[] = {dst.operand(spmd::WRITTEN, size * sizeof(PrimT<T>)),
                                      src.operand(spmd::READ, size * sizeof(PrimT<T>)),
                                      sharedTmpBuffer.operand(spmd::WRITTEN, spoiled)};
    t::check_apart(operands[0], operands[1]);
    spmd::issue_flow(spmd::Pipe::V, operands,
                     [=, to = dst.data(), from = src.data(), spare = sharedTmpBuffer.data()](spmd::Flow& flow) {
                         flow.spoiled(2, spare, spoiled);
                         for (uint64_t image = 0; image < size; image += rows * columns) {
                             for (uint32_t column = 0; column < columns; ++column) {
                                 for (uint32_t row = 0; row < rows; ++row) {
                                     flow.next();
                                     flow.write(0, to + image + column * rows + row,
                                                flow.read(1, from + image + row * columns + column));
                                 }
                             }
                         }
                     });
}

template <typename T>
__aicore__ inline void Interleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                                  const LocalTensor<T>& src1, int32_t count)
{
    spmd::tensor::require_interleavable<T>("count", count);
    spmd::tensor::rearrange<T>({dst0, dst1, src0, src1}, count, 2, [=](uint32_t i) { return i / 2 + i % 2 * count; });
}

template <typename T>
__aicore__ inline void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,
                                    const LocalTensor<T>& src1, int32_t count)
{
    spmd::tensor::require_interleavable<T>("count", count);
    spmd::tensor::rearrange<T>({dst0, dst1, src0, src1}, count, 2, spmd::tensor::evens_then_odds(count));
}

template <typename T>
__aicore__ inline void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src,
                                    int32_t srcCount)
{
    spmd::tensor::require_interleavable<T>("srcCount", srcCount);
    spmd::tensor::rearrange<T>({dst0, dst1, src, src}, srcCount / 2, 1, spmd::tensor::evens_then_odds(srcCount / 2));
}

}  // namespace AscendC

// Operations that fill a tensor: with one value, with indices, with a value for each block, or with another tensor.
#pragma once
#include "spmd/tensor/arithmetic.h"

namespace spmd::tensor {

constexpr uint32_t ANY_TYPE = NUMBERS | SMALL_FLOATS | COMPLEX | BOOL;

// A count of 4-bit elements, as one of the bytes that hold them.
template <typename T>
inline int64_t stored_count(int64_t count)
{
    if (!is_in<T>(S4 | F4)) return count;
    require_multiple("count", count, 2);
    return count / 2;
}

template <typename T>
inline void fill_with_indices(const Selection& selection, Strip dst, T first_value)
{
    const Walk walk = selection.walk(lanes_of<T>);
    dst.fit(walk);
    check_block_stride(dst, walk);
    issue_flow(Pipe::V, {dst.operand(WRITTEN, walk)}, [=](Flow& flow) {
        using Wide = std::conditional_t<is_float<T>, double, uint64_t>;
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            for_each_lane<T>(dst, walk, repeat, [&](uint32_t lane, T* at) {
                flow.write(0, at, T(Wide(first_value) + Wide(repeat * walk.lanes + lane)));
            });
        }
    });
}

}  // namespace spmd::tensor

namespace AscendC {

struct BrcbRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstRepStride = DEFAULT_REPEAT_STRIDE, dstBlkStride = DEFAULT_BLK_STRIDE;
    uint8_t src0BlkStride = DEFAULT_BLK_STRIDE, src1BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t src0RepStride = DEFAULT_REPEAT_STRIDE, src1RepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false;

    constexpr BrcbRepeatParams() {}
    constexpr BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstRepStride(dstRep), dstBlkStride(dstBlk) {}
};

struct CopyRepeatParams {
    uint16_t dstStride = DEFAULT_BLK_STRIDE, srcStride = DEFAULT_BLK_STRIDE;
    uint16_t dstRepeatSize = DEFAULT_REPEAT_STRIDE, srcRepeatSize = DEFAULT_REPEAT_STRIDE;

    constexpr CopyRepeatParams() {}
    constexpr CopyRepeatParams(uint16_t dstStride, uint16_t srcStride, uint16_t dstRepeatSize, uint16_t srcRepeatSize)
        : dstStride(dstStride), srcStride(srcStride), dstRepeatSize(dstRepeatSize), srcRepeatSize(srcRepeatSize)
    {
    }
};

template <typename Given>
__aicore__ inline void Duplicate(const LocalTensor<Given>& dst, PrimT<Given> scalarValue, int32_t count)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::ANY_TYPE, t::WORDS>();
    t::map(t::first(t::stored_count<T>(count)), [=] { return scalarValue; }, t::dense(dst));
}

template <typename Given>
__aicore__ inline void Duplicate(const LocalTensor<Given>& dst, const LocalTensor<Given>& src, int32_t count)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::ANY_TYPE, t::NO_TYPE>();
    // The source may be in the destination, where it is overwritten with itself.
    t::map<t::Sharing::LastIsResult>(
        t::first(t::stored_count<T>(count)), [](T x) { return x; }, t::dense(dst), t::broadcast(src));
}

template <typename Given, bool isSetMask = true>
__aicore__ inline void Duplicate(const LocalTensor<Given>& dst, PrimT<Given> scalarValue, spmd::tensor::Mask mask,
                                 int64_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::ANY_TYPE, t::WORDS, true>();
    t::map(
        t::masked<isSetMask>(mask, repeatTime), [=] { return scalarValue; },
        t::strided(dst, dstBlockStride, dstRepeatStride));
}

template <typename T>
__aicore__ inline void CreateVecIndex(const LocalTensor<T>& dst, spmd::Element<T> firstValue, uint32_t count)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::SIGNED_INTEGERS | t::FLOATS, t::ON_2201>();
    t::fill_with_indices(t::first(count), t::dense(dst), firstValue);
}

template <typename T>
__aicore__ inline void CreateVecIndex(const LocalTensor<T>& dst, spmd::Element<T> firstValue, spmd::tensor::Mask mask,
                                      int64_t repeatTime, uint16_t dstBlkStride, uint8_t dstRepStride)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::SIGNED_INTEGERS | t::FLOATS, t::ON_2201, true>();
    t::fill_with_indices(t::masked(mask, repeatTime).without_reserve(), t::strided(dst, dstBlkStride, dstRepStride),
                         firstValue);
}

template <typename Given>
__aicore__ inline void Brcb(const LocalTensor<Given>& dst, const LocalTensor<Given>& src, int64_t repeatTime,
                            const BrcbRepeatParams& repeatParams)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS, t::WORDS>();
    spmd::require_within("repeatTime", repeatTime, 0, t::MAX_REPEATS);
    spmd::check_not_empty(repeatTime, true);
    spmd::require_within("dstBlkStride", repeatParams.dstBlkStride, 1, UINT16_MAX);
    const t::Walk walk = t::Walk::of_first(t::lanes_of<T>, repeatTime, t::lanes_of<T>);
    const t::Strip to = t::strided(dst, repeatParams.dstBlkStride, repeatParams.dstRepStride);
    const spmd::Operand operands[] = {to.operand(spmd::WRITTEN, walk),
                                      src.operand(spmd::READ, repeatTime * DEFAULT_BLK_NUM * sizeof(T))};
    if (to.is_dense(walk) || to.start == operands[1].start) t::check_apart(operands[0], operands[1]);
    spmd::issue_flow(spmd::Pipe::V, operands, [to, walk, from = src.data()](spmd::Flow& flow) {
        constexpr uint32_t block_lanes = t::BLOCK_BYTES / sizeof(T);
        for (uint32_t block = 0; block < walk.repeats * DEFAULT_BLK_NUM; ++block) {
            flow.next();
            const T value = flow.read(1, from + block);
            T* at = reinterpret_cast<T*>(to.start + block / DEFAULT_BLK_NUM * to.repeat_pitch +
                                         block % DEFAULT_BLK_NUM * to.block_pitch);
            for (uint32_t i = 0; i < block_lanes; ++i) flow.write(0, at + i, value);
        }
    });
}

template <typename Given, bool isSetMask = true>
__aicore__ inline void Copy(const LocalTensor<Given>& dst, const LocalTensor<Given>& src, uint32_t count)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS | t::SMALL_FLOATS, t::NO_TYPE>();
    t::map(t::first(t::stored_count<T>(count)), [](T x) { return x; }, t::dense(dst), t::dense(src));
}

template <typename Given, bool isSetMask = true>
__aicore__ inline void Copy(const LocalTensor<Given>& dst, const LocalTensor<Given>& src,
                            SPMD_REPEATS(CopyRepeatParams))
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS | t::SMALL_FLOATS, t::WORDS>();
    spmd::require_within("dstRepeatSize", repeatParams.dstRepeatSize, 0, 4095);
    spmd::require_within("srcRepeatSize", repeatParams.srcRepeatSize, 0, 4095);
    spmd::require_within("repeatTime", repeatTime, 0, t::MAX_REPEATS);
    const auto same = [](T x) { return x; };
    const t::Walk walk = t::masked<isSetMask>(mask, repeatTime).walk(t::lanes_of<T>);
    t::Strided<T> to = t::strided(dst, repeatParams.dstStride, repeatParams.dstRepeatSize);
    t::Strided<T> from = t::strided(src, repeatParams.srcStride, repeatParams.srcRepeatSize);
    if (!walk.is_counted) return t::map_walk(walk, true, same, to, from);
    spmd::check_not_empty(repeatTime, true);
    // Here alone, counter mode gives the length of each repeat, which may be more than 8 blocks.
    to.repeat_pitch = from.repeat_pitch = t::Strip::DENSE;
    for (int64_t repeat = 0; repeat < repeatTime; ++repeat) {
        t::map_walk(walk, true, same, to, from);
        to.start += repeatParams.dstRepeatSize * t::BLOCK_BYTES;
        from.start += repeatParams.srcRepeatSize * t::BLOCK_BYTES;
    }
}

}  // namespace AscendC

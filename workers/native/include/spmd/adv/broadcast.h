// Broadcast: repeats a tensor along the axes on which it has one element.
#pragma once
#include "spmd/adv/call.h"

namespace AscendC {

// The manual does not show its fields. Broadcast is given the shapes again, so it needs only their rank.
struct BroadcastTiling {
    uint32_t rank = 0;
};

}  // namespace AscendC

namespace spmd::adv {

constexpr uint32_t MAX_RANK = 9;

template <typename T>
inline void broadcast(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, uint32_t rank,
                      const uint32_t* dst_shape, const uint32_t* src_shape)
{
    require_within("rank", rank, 1, MAX_RANK);
    struct {
        uint64_t length, stride;
    } axes[MAX_RANK] = {};  // the innermost first, with its stride in the source
    uint64_t results = 1, sources = 1;
    for (uint32_t i = 0; i < rank; ++i) {
        const uint32_t length = dst_shape[rank - 1 - i], given = src_shape[rank - 1 - i];
        if (given != 1) require_equal("an axis of srcShape that is not 1", given, length);
        axes[i] = {length, given == 1 ? 0 : sources};
        results *= length;
        sources *= given;
        require_within("the product of dstShape", results, 0, INT32_MAX);
    }
    call(scratch, scratch::ONE_BLOCK, Overlap::Refused, {writes(dst, results), reads(src, sources)},
         [=, to = dst.data(), from = src.data()](Flow& flow) {
             for (uint64_t row = 0, length = axes[0].length; row * length < results; ++row) {
                 uint64_t start = 0;
                 for (uint64_t i = 1, rest = row; i < rank; rest /= axes[i++].length)
                     start += rest % axes[i].length * axes[i].stride;
                 for (uint64_t i = 0; i < length; ++i) {
                     flow.next();
                     flow.write(0, to + row * length + i, flow.read(1, from + start + i * axes[0].stride));
                 }
             }
         });
}

}  // namespace spmd::adv

namespace AscendC {

// The manual lists only some types of 1, 2 and 4 bytes for the 2201, but the vendor's examples use the others there.
template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>
__aicore__ inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],
                                 const uint32_t srcShape[], const LocalTensor<uint8_t>& scratch)
{
    SPMD_TAKES(sizeof(T) <= (spmd::ARCH_3510 ? 8 : 4));
    static_assert((dim == 1 || dim == 2) && (axis == 0 || axis == 1), "dim must be 1 or 2, and axis 0 or 1");
    if (dim == 2 && (srcShape[0] != 1 || srcShape[1] != 1)) {
        spmd::require_equal(axis == 0 ? "dstShape[1]" : "dstShape[0]", dstShape[1 - axis], srcShape[1 - axis]);
        if (axis == 0 && srcShape[0] != dstShape[0])
            spmd::require_multiple("srcShape[1]", srcShape[1], spmd::adv::PER_BLOCK<T>);
    }
    spmd::adv::broadcast(dst, src, scratch, dim, dstShape, srcShape);
}

template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>
__aicore__ inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],
                                 const uint32_t srcShape[])
{
    Broadcast<T, dim, axis>(dst, src, dstShape, srcShape, LocalTensor<uint8_t>());
}

template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>
__aicore__ inline void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],
                                 const uint32_t srcShape[], const LocalTensor<uint8_t>& scratch = {})
{
    Broadcast<T, dim, axis>(dst, src, dstShape, srcShape, scratch);
}

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr>
__aicore__ inline void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool srcInnerPad,
                                              BroadcastTiling& tiling)
{
    SPMD_ONLY_3510(T);
    spmd::require_within("rank", rank, 1, spmd::adv::MAX_RANK);
    if (constRank > 0) spmd::require_equal("rank", rank, constRank);
    spmd::require_equal("srcInnerPad", srcInnerPad, false);
    tiling.rank = rank;
}

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr, uint32_t* constSrcShape = nullptr,
          bool constSrcInnerPad = false>
__aicore__ inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,
                                 const uint32_t* srcShape, BroadcastTiling* tiling)
{
    SPMD_ONLY_3510(T);
    SPMD_TAKES(spmd::rule::any_number<T>);
    static_assert(!constSrcInnerPad, "constSrcInnerPad is reserved, and must be false");
    if (constRank > 0) spmd::require_equal("the tiling's rank", tiling->rank, constRank);
    spmd::adv::broadcast(dst, src, spmd::adv::Scratch::not_needed(), tiling->rank, dstShape, srcShape);
}

}  // namespace AscendC

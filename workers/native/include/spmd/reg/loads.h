// LoadAlign, for vectors and for masks.
#pragma once
#include "spmd/reg/masks.h"
#include "spmd/reg/ub_access.h"

namespace AscendC::Reg {

enum class LoadDist {
    DIST_NORM,
    DIST_BRC_B8,
    DIST_BRC_B16,
    DIST_BRC_B32,
    DIST_US_B8,
    DIST_US_B16,
    DIST_DS_B8,
    DIST_DS_B16,
    DIST_DINTLV_B8,
    DIST_DINTLV_B16,
    DIST_DINTLV_B32,
    DIST_UNPACK_B8,
    DIST_UNPACK_B16,
    DIST_UNPACK_B32,
    DIST_UNPACK4_B8,
    DIST_BLK,
    DIST_E2B_B16,
    DIST_E2B_B32,
};

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::Reg::LoadDist;

constexpr uint32_t width_of(LoadDist dist)
{
    constexpr uint32_t widths[] = {0, 1, 2, 4, 1, 2, 1, 2, 1, 2, 4, 1, 2, 4, 1, 0, 2, 4};
    return widths[int(dist)];
}

template <LoadDist dist, typename R>
inline void load(R& to, const void* from)
{
    using D = LoadDist;
    using W = Word<width_of(dist) != 0 ? width_of(dist) : sizeof(ElementOf<R>)>;
    using Double = Word<2 * sizeof(W)>;
    constexpr uint32_t count = VL / sizeof(W), in_block = count / BLOCKS;
    if constexpr (dist == D::DIST_NORM) {
        assign(to, read_ub<W, R::LANES>(from, UB_ALIGNMENT, {&to}));
    } else if constexpr (dist <= D::DIST_BRC_B32) {
        fill(to, [one = read_ub<W, 1>(from, sizeof(W), {&to})[0]](uint32_t) { return one; });
    } else if constexpr (dist <= D::DIST_US_B16) {
        const auto lanes = read_ub<W, count / 2>(from, UB_ALIGNMENT, {&to});
        fill(to, [&](uint32_t i) { return joined(lanes[i], lanes[i]); });
    } else if constexpr (dist <= D::DIST_DS_B16) {
        const auto pairs = read_ub<Double, count>(from, UB_ALIGNMENT, {&to});
        fill(to, [&](uint32_t i) { return resized<W>(pairs[i]); });
    } else if constexpr (dist <= D::DIST_UNPACK4_B8) {
        static_assert(dist >= D::DIST_UNPACK_B8, "the DIST_DINTLV modes load two registers");
        using Wide = std::conditional_t<dist == D::DIST_UNPACK4_B8, uint32_t, Double>;
        const auto lanes = read_ub<W, VL / sizeof(Wide)>(from, UB_ALIGNMENT, {&to});
        fill(to, [&](uint32_t i) { return resized<Wide>(lanes[i]); });
    } else if constexpr (dist == D::DIST_BLK) {
        const auto block = read_ub<W, in_block>(from, UB_ALIGNMENT, {&to});
        fill(to, [&](uint32_t i) { return block[i % in_block]; });
    } else {
        const auto lanes = read_ub<W, BLOCKS>(from, BLOCKS * sizeof(W), {&to});
        fill(to, [&](uint32_t i) { return lanes[i / in_block]; });
    }
}

}  // namespace spmd::reg

namespace AscendC::Reg {

template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void LoadAlign(U& to, const T* from)
{
    spmd::reg::require_type<T, U>();
    static_assert(
        dist == LoadDist::DIST_NORM || ((sizeof(T) < 8 || dist == LoadDist::DIST_UNPACK_B32) && U::REG_NUM == 1),
        "RegTraitNumTwo takes only LoadDist::DIST_NORM, and the 64-bit types that or DIST_UNPACK_B32");
    spmd::reg::load<dist>(to, from);
}

template <typename T = DefaultType, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void LoadAlign(U& to, T*& from, int32_t stride)
{
    spmd::reg::require_update<post>();
    LoadAlign<T, dist>(to, from);
    from += stride;
}

template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void LoadAlign(U& to, const T* from, AddrReg offset)
{
    spmd::reg::require_single<U>();
    LoadAlign<T, dist>(to, spmd::reg::advanced(from, offset.bytes));
}

template <typename T = DefaultType, LoadDist dist, typename U>
__simd_callee__ inline void LoadAlign(U& even, U& odd, const T* from)
{
    namespace r = spmd::reg;
    r::require_type<T, U>();
    r::require_single<U>();
    static_assert(dist >= LoadDist::DIST_DINTLV_B8 && dist <= LoadDist::DIST_DINTLV_B32,
                  "a load of two registers takes only the DIST_DINTLV modes");
    using W = r::Word<r::width_of(dist)>;
    const auto pairs = r::read_ub<r::Word<2 * sizeof(W)>, r::VL / sizeof(W)>(from, spmd::UB_ALIGNMENT, {&even});
    r::fill(even, [&](uint32_t i) { return r::resized<W>(pairs[i]); });
    r::fill(odd, [&](uint32_t i) { return r::resized<W>(pairs[i], sizeof(W)); });
}

template <typename T = DefaultType, PostLiteral post, LoadDist dist, typename U>
__simd_callee__ inline void LoadAlign(U& even, U& odd, T*& from, int32_t stride)
{
    spmd::reg::require_update<post>();
    LoadAlign<T, dist>(even, odd, from);
    from += stride;
}

template <typename T = DefaultType, LoadDist dist, typename U>
__simd_callee__ inline void LoadAlign(U& even, U& odd, const T* from, AddrReg offset)
{
    LoadAlign<T, dist>(even, odd, spmd::reg::advanced(from, offset.bytes));
}

// A block is loaded whole if any of its elements is on.
template <typename T = DefaultType, DataCopyMode, typename U>
__simd_callee__ inline void LoadAlign(U& to, const T* from, uint32_t block_stride, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::ANY & ~r::B64>();
    r::require_single<U>();
    constexpr uint32_t count = U::LANES / r::BLOCKS;
    r::Lanes<r::WordOf<U>, U::LANES> lanes = {};
    for (uint32_t block = 0; block < r::BLOCKS; ++block) {
        if (!r::is_block_on<U>(mask, block)) continue;
        const auto part = r::read_ub<r::WordOf<U>, count>(from + uint64_t(block) * block_stride * count,
                                                          spmd::UB_ALIGNMENT, {&to, from});
        for (uint32_t i = 0; i < count; ++i) lanes.set(block * count + i, part[i]);
    }
    r::assign(to, lanes);
}

template <typename T = DefaultType, DataCopyMode mode, PostLiteral post, typename U>
__simd_callee__ inline void LoadAlign(U& to, T*& from, uint32_t block_stride, uint32_t repeat_stride,
                                      const MaskReg& mask)
{
    T* next = spmd::reg::advanced(from, int32_t(repeat_stride * spmd::UB_ALIGNMENT));
    LoadAlign<T, mode>(to, post == PostLiteral::POST_MODE_UPDATE ? from : next, block_stride, mask);
    if (post == PostLiteral::POST_MODE_UPDATE) from = next;
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void LoadAlign(MaskReg& to, const T* from)
{
    namespace r = spmd::reg;
    static_assert(dist != MaskDist::DIST_PACK, "MaskDist::DIST_PACK is for stores");
    constexpr uint32_t bits = dist == MaskDist::DIST_US ? r::VL / 2 : dist == MaskDist::DIST_DS ? 2 * r::VL : r::VL;
    const auto bytes = r::read_ub<uint8_t, bits / 8>(from, bits < r::VL ? bits / 8 : spmd::UB_ALIGNMENT, {&to});
    r::fill(to, [&](uint32_t i) { return r::bit_of(bytes, i * bits / r::VL); });
}

// This stride is in bytes.
template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void LoadAlign(MaskReg& to, T*& from, int32_t stride)
{
    spmd::reg::require_update<post>();
    LoadAlign<T, dist>(to, from);
    from = spmd::reg::advanced(from, stride);
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void LoadAlign(MaskReg& to, const T* from, AddrReg offset)
{
    LoadAlign<T, dist>(to, spmd::reg::advanced(from, offset.bytes));
}

}  // namespace AscendC::Reg

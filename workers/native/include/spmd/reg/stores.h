// StoreAlign, for vectors and for masks.
#pragma once
#include "spmd/reg/masks.h"
#include "spmd/reg/ub_access.h"

namespace AscendC::Reg {

enum class StoreDist {
    DIST_NORM_B8,
    DIST_NORM_B16,
    DIST_NORM_B32,
    DIST_FIRST_ELEMENT_B8,
    DIST_FIRST_ELEMENT_B16,
    DIST_FIRST_ELEMENT_B32,
    DIST_PACK_B16,
    DIST_PACK_B32,
    DIST_INTLV_B8,
    DIST_INTLV_B16,
    DIST_PACK_B64,
    DIST_INTLV_B32,
    DIST_PACK4_B32,
    DIST_NORM,
};

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::Reg::StoreDist;

constexpr uint32_t width_of(StoreDist dist)
{
    constexpr uint32_t widths[] = {1, 2, 4, 1, 2, 4, 2, 4, 1, 2, 8, 4, 4, 0};
    return widths[int(dist)];
}

constexpr bool is_interleaving(StoreDist dist)
{
    return dist == StoreDist::DIST_INTLV_B8 || dist == StoreDist::DIST_INTLV_B16 || dist == StoreDist::DIST_INTLV_B32;
}

// The mode's width, and not the element type's, decides how the mask is read.
template <StoreDist dist, typename R>
inline void store(void* to, const R& from, const MaskReg& mask)
{
    using D = StoreDist;
    static_assert(!is_interleaving(dist), "the DIST_INTLV modes store two registers");
    using W = Word<width_of(dist) != 0 ? width_of(dist) : sizeof(ElementOf<R>)>;
    const auto& lanes = lanes_as<W>(from);
    if constexpr (dist >= D::DIST_FIRST_ELEMENT_B8 && dist <= D::DIST_FIRST_ELEMENT_B32) {
        write_ub(to, sizeof(W), build<1>([&](uint32_t) { return lanes[0]; }), {&from});
    } else {
        constexpr uint32_t count = R::REG_NUM * VL / sizeof(W);
        constexpr bool packs = dist >= D::DIST_PACK_B16 && dist != D::DIST_NORM;
        using Stored = Word<dist == D::DIST_PACK4_B32 ? 1 : sizeof(W) / (1 + packs)>;
        write_ub<count>(
            to, UB_ALIGNMENT, [&](uint32_t i) { return resized<Stored>(lanes[i]); },
            [&](uint32_t i) { return flag_of<count>(mask, i); }, {&from});
    }
}

}  // namespace spmd::reg

namespace AscendC::Reg {

template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void StoreAlign(T* to, const U& from, const MaskReg& mask)
{
    spmd::reg::require_type<T, U>();
    static_assert(dist == StoreDist::DIST_NORM || (sizeof(T) == 8 ? dist == StoreDist::DIST_PACK_B64 : U::REG_NUM == 1),
                  "the 64-bit types take only DIST_NORM and DIST_PACK_B64, and a pair of complex32 only DIST_NORM");
    spmd::reg::store<dist>(to, from, mask);
}

template <typename T = DefaultType, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, typename U>
__simd_callee__ inline void StoreAlign(T*& to, const U& from, int32_t stride, const MaskReg& mask)
{
    spmd::reg::require_update<post>();
    StoreAlign<T, dist>(to, from, mask);
    to += stride;
}

template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U>
__simd_callee__ inline void StoreAlign(T* to, const U& from, AddrReg offset, const MaskReg& mask)
{
    spmd::reg::require_single<U>();
    StoreAlign<T, dist>(spmd::reg::advanced(to, offset.bytes), from, mask);
}

// The manual says that the mask has no effect.
template <typename T = DefaultType, StoreDist dist, typename U>
__simd_callee__ inline void StoreAlign(T* to, const U& even, const U& odd, const MaskReg&)
{
    namespace r = spmd::reg;
    r::require_type<T, U>();
    r::require_single<U>();
    static_assert(r::is_interleaving(dist), "a store of two registers takes only the DIST_INTLV modes");
    using W = r::Word<r::width_of(dist)>;
    const auto &a = r::lanes_as<W>(even), &b = r::lanes_as<W>(odd);
    r::write_ub(to, spmd::UB_ALIGNMENT, r::build<r::VL / sizeof(W)>([&](uint32_t i) { return r::joined(a[i], b[i]); }),
                {&even});
}

template <typename T = DefaultType, StoreDist dist, typename U>
__simd_callee__ inline void StoreAlign(T* to, const U& even, const U& odd, AddrReg offset, const MaskReg& mask)
{
    StoreAlign<T, dist>(spmd::reg::advanced(to, offset.bytes), even, odd, mask);
}

template <typename T = DefaultType, DataCopyMode, typename U>
__simd_callee__ inline void StoreAlign(T* to, const U& from, uint32_t block_stride, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::ANY & ~r::B64>();
    r::require_single<U>();
    constexpr uint32_t count = U::LANES / r::BLOCKS;
    const auto& lanes = r::lanes_of(from);
    for (uint32_t block = 0; block < r::BLOCKS; ++block) {
        if (!r::is_block_on<U>(mask, block)) continue;
        r::write_ub<count>(
            to + uint64_t(block) * block_stride * count, spmd::UB_ALIGNMENT,
            [&](uint32_t i) { return lanes[block * count + i]; },
            [&](uint32_t i) { return r::flag_of<U::LANES>(mask, block * count + i); }, {&from, to});
    }
}

template <typename T = DefaultType, DataCopyMode mode, PostLiteral post, typename U>
__simd_callee__ inline void StoreAlign(T*& to, const U& from, uint32_t block_stride, uint32_t repeat_stride,
                                       const MaskReg& mask)
{
    T* next = spmd::reg::advanced(to, int32_t(repeat_stride * spmd::UB_ALIGNMENT));
    StoreAlign<T, mode>(post == PostLiteral::POST_MODE_UPDATE ? to : next, from, block_stride, mask);
    if (post == PostLiteral::POST_MODE_UPDATE) to = next;
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void StoreAlign(T* to, const MaskReg& from)
{
    static_assert(dist == MaskDist::DIST_NORM || dist == MaskDist::DIST_PACK, "DIST_US and DIST_DS are for loads");
    constexpr uint32_t bits = dist == MaskDist::DIST_PACK ? spmd::reg::VL / 2 : spmd::reg::VL;
    spmd::reg::write_ub(to, bits / 8, spmd::reg::packed_flags<bits>(from), {&from});
}

// This stride is in bytes.
template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void StoreAlign(T*& to, const MaskReg& from, int32_t stride)
{
    spmd::reg::require_update<post>();
    StoreAlign<T, dist>(to, from);
    to = spmd::reg::advanced(to, stride);
}

template <typename T, MaskDist dist = MaskDist::DIST_NORM>
__simd_callee__ inline void StoreAlign(T* to, const MaskReg& from, AddrReg offset)
{
    StoreAlign<T, dist>(spmd::reg::advanced(to, offset.bytes), from);
}

}  // namespace AscendC::Reg

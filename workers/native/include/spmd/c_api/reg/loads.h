// The C API's loads of registers. An `Offset` is a count of elements, or an addr_reg.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/gathers.h"
#include "spmd/reg/loads.h"

// The modes are those for each width of element.
#define SPMD_C_REG_LOAD(name, updating_name, types, ...)                                                         \
    template <typename T, typename P, typename Offset = int32_t>                                                 \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, P* src, Offset offset = 0)                    \
    {                                                                                                            \
        namespace r = spmd::reg::c_api;                                                                          \
        using D = r::LoadDist;                                                                                   \
        AscendC::Reg::LoadAlign<T, r::by_width<T>(__VA_ARGS__)>(dst, r::at(r::elements<types, T>(src), offset)); \
    }                                                                                                            \
    template <typename T, typename P>                                                                            \
    __simd_callee__ inline void updating_name(spmd::reg::RegTensor<T>& dst, P*& src, int32_t offset)             \
    {                                                                                                            \
        name(dst, src);                                                                                          \
        src += offset;                                                                                           \
    }
#define SPMD_WITH_OLDER(stem, older, version, ...)                                        \
    SPMD_C_REG_LOAD(asc_loadalign_##stem, asc_loadalign_##stem##_postupdate, __VA_ARGS__) \
    SPMD_C_REG_LOAD(asc_loadalign_##older##version, asc_loadalign_##older##_postupdate##version, __VA_ARGS__)
SPMD_C_REG_LOAD(asc_loadalign, asc_loadalign_postupdate, r::MOVABLE | r::INTEGERS_64, D::DIST_NORM)
SPMD_C_REG_LOAD(asc_loadalign_upsample, asc_loadalign_upsample_postupdate, r::OF_8 | r::B16, D::DIST_US_B8,
                D::DIST_US_B16)
SPMD_C_REG_LOAD(asc_loadalign_downsample, asc_loadalign_downsample_postupdate, r::OF_8 | r::B16, D::DIST_DS_B8,
                D::DIST_DS_B16)
SPMD_C_REG_LOAD(asc_loadalign_unpack, asc_loadalign_unpack_postupdate, r::MOVABLE, D::DIST_UNPACK_B8,
                D::DIST_UNPACK_B16, D::DIST_UNPACK_B32)
SPMD_WITH_OLDER(unpack4, unpack, _v2, r::OF_8, D::DIST_UNPACK4_B8)
SPMD_WITH_OLDER(brc_elem, brc, , r::MOVABLE, D::DIST_BRC_B8, D::DIST_BRC_B16, D::DIST_BRC_B32)
SPMD_WITH_OLDER(brc_datablock, brc, _v2, r::MOVABLE, D::DIST_BLK)
SPMD_WITH_OLDER(brc_elem2datablock, brc, _v3, r::B16 | r::OF_32, D::DIST_E2B_B16, D::DIST_E2B_B16, D::DIST_E2B_B32)
#undef SPMD_WITH_OLDER
#undef SPMD_C_REG_LOAD

#define SPMD_C_MASK_LOAD(name, mode)                                                            \
    template <typename P, typename Offset = int32_t>                                            \
    __simd_callee__ inline void name(vector_bool& dst, P* src, Offset offset = 0)               \
    {                                                                                           \
        using T = std::remove_cv_t<P>;                                                          \
        SPMD_C_TAKES(r::U32);                                                                   \
        AscendC::Reg::LoadAlign<T, AscendC::Reg::MaskDist::mode>(dst, r::mask_at(src, offset)); \
    }                                                                                           \
    template <typename P>                                                                       \
    __simd_callee__ inline void name##_postupdate(vector_bool& dst, P*& src, int32_t offset)    \
    {                                                                                           \
        name(dst, src);                                                                         \
        src = spmd::reg::advanced(src, offset);                                                 \
    }
SPMD_C_MASK_LOAD(asc_loadalign, DIST_NORM)
SPMD_C_MASK_LOAD(asc_loadalign_upsample, DIST_US)
SPMD_C_MASK_LOAD(asc_loadalign_downsample, DIST_DS)
#undef SPMD_C_MASK_LOAD

template <typename T, typename P, typename Offset = int32_t>
__simd_callee__ inline void asc_loadalign_deintlv(spmd::reg::RegTensor<T>& dst0, spmd::reg::RegTensor<T>& dst1, P* src,
                                                  Offset offset = 0)
{
    namespace r = spmd::reg::c_api;
    using D = AscendC::Reg::LoadDist;
    constexpr D mode = r::by_width<T>(D::DIST_DINTLV_B8, D::DIST_DINTLV_B16, D::DIST_DINTLV_B32);
    AscendC::Reg::LoadAlign<T, mode>(dst0, dst1, r::at(r::elements<r::MOVABLE, T>(src), offset));
}

template <typename T, typename P>
__simd_callee__ inline void asc_loadalign_deintlv_postupdate(spmd::reg::RegTensor<T>& dst0,
                                                             spmd::reg::RegTensor<T>& dst1, P*& src, int32_t offset)
{
    asc_loadalign_deintlv(dst0, dst1, src);
    src += offset;
}

// Without the update, the repeat stride is an offset. Both strides count blocks.
template <typename T, typename P>
__simd_callee__ inline void asc_loadalign(spmd::reg::RegTensor<T>& dst, P* src, uint16_t block_stride,
                                          uint16_t repeat_stride, const vector_bool& mask)
{
    namespace r = spmd::reg::c_api;
    const T* first = r::advanced(r::elements<r::MOVABLE | r::S64, T>(src), repeat_stride * spmd::UB_ALIGNMENT);
    using Unit = r::Word<r::unit_of<T>>;
    AscendC::Reg::LoadAlign<Unit, AscendC::Reg::DataCopyMode::DATA_BLOCK_COPY>(
        reinterpret_cast<r::RegTensor<Unit>&>(dst), reinterpret_cast<const Unit*>(first), block_stride, mask);
}

template <typename T, typename P>
__simd_callee__ inline void asc_loadalign_postupdate(spmd::reg::RegTensor<T>& dst, P*& src, uint16_t block_stride,
                                                     uint16_t repeat_stride, const vector_bool& mask)
{
    asc_loadalign(dst, src, block_stride, 0, mask);
    src = spmd::reg::advanced(src, repeat_stride * spmd::UB_ALIGNMENT);
}

template <typename T, typename P>
__simd_callee__ inline void asc_load(spmd::reg::RegTensor<T>& dst, P* src)
{
    AscendC::Reg::Load(dst, spmd::reg::c_api::unaligned<T>(src));
}

template <typename P>
__simd_callee__ inline void asc_loadunalign_pre(vector_load_unalign& dst, P* src, addr_reg offset = {})
{
    AscendC::Reg::LoadUnAlignPre(dst, spmd::reg::c_api::unaligned(src), offset);
}

template <typename T, typename P>
__simd_callee__ inline void asc_loadunalign(spmd::reg::RegTensor<T>& dst, vector_load_unalign& src0, P* src1)
{
    AscendC::Reg::LoadUnAlign(dst, src0, spmd::reg::c_api::unaligned<T>(src1));
}

template <typename T, typename P>
__simd_callee__ inline void asc_loadunalign_postupdate(spmd::reg::RegTensor<T>& dst, vector_load_unalign& src0,
                                                       P*& src1, uint32_t count)
{
    T* from = const_cast<T*>(spmd::reg::c_api::unaligned<T>(src1));
    AscendC::Reg::LoadUnAlign(dst, src0, from, count);
    src1 = reinterpret_cast<P*>(from);
}

// The manual advises 0 for `inc`, and does not say how long another value stays in the register.
template <typename T, typename P>
__simd_callee__ inline void asc_loadunalign_postupdate(spmd::reg::RegTensor<T>& dst, vector_load_unalign& src0, P* src1,
                                                       addr_reg& offset, uint32_t inc)
{
    spmd::require_emulated("inc", inc, inc == 0);
    AscendC::Reg::LoadUnAlign(dst, src0, spmd::reg::c_api::unaligned<T>(src1), offset, inc);
}

// An element takes a lane as wide as its index, and zeros fill the rest of that lane.
template <typename D, typename P, typename U>
__simd_callee__ inline void asc_gather(spmd::reg::RegTensor<D>& dst, P* src, const spmd::reg::RegTensor<U>& index,
                                       const vector_bool& mask)
{
    namespace r = spmd::reg::c_api;
    using T = std::remove_cv_t<P>;
    r::require<r::ARITHMETIC | r::BYTE_FLOATS, T>();
    static_assert(r::type_bit<D> == (r::type_bit<T> == r::S8   ? r::S16
                                     : r::type_bit<T> == r::U8 ? r::U16
                                                               : r::type_bit<T>),
                  "the register must have the pointer's element type, or 16 bits for an integer of 8");
    static_assert((r::type_bit<U> & (sizeof(T) == 1   ? r::U16
                                     : sizeof(T) == 2 ? r::U16 | r::U32
                                                      : r::U32)) != 0,
                  "the index is uint16_t for elements of 8 or 16 bits, and uint32_t for those of 16 or 32");
    r::Lanes<U, r::VL / sizeof(U)> lanes = {};
    r::for_each_index<r::VL / sizeof(U)>(src, index, sizeof(T), mask, [&](uint32_t i, const void* from) {
        const auto lane = r::resized<U>(r::read_ub<spmd::BitsOf<T>, 1>(from, sizeof(T), {&dst, src})[0]);
        lanes.set(i, r::choose(r::flag_of<r::VL / sizeof(U)>(mask, i), lane));
    });
    r::assign(dst, lanes);
}

template <typename T, typename P, typename U>
__simd_callee__ inline void asc_gather_datablock(spmd::reg::RegTensor<T>& dst, P* src,
                                                 const spmd::reg::RegTensor<U>& index,
                                                 const vector_bool& mask = AscendC::Reg::CreateMask<U>())
{
    SPMD_C_TAKES(r::MOVABLE | r::INTEGERS_64);
    AscendC::Reg::GatherB(dst, r::elements<r::ANY, T>(src), index, mask);
}

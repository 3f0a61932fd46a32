// The C API's stores of registers, and its barrier. An `Offset` is a count of elements, or an addr_reg.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/gathers.h"
#include "spmd/reg/stores.h"

// The modes are those for each width of element.
#define SPMD_C_REG_STORE(name, updating_name, types, updating_types, ...)                                        \
    template <typename P, typename T, typename Offset>                                                           \
    __simd_callee__ inline void name(P* dst, const spmd::reg::RegTensor<T>& src, Offset offset,                  \
                                     const vector_bool& mask)                                                    \
    {                                                                                                            \
        namespace r = spmd::reg::c_api;                                                                          \
        using D = r::StoreDist;                                                                                  \
        AscendC::Reg::StoreAlign<T, r::by_width<T>(__VA_ARGS__)>(r::at(r::elements<types, T>(dst), offset), src, \
                                                                 mask);                                          \
    }                                                                                                            \
    template <typename P, typename T>                                                                            \
    __simd_callee__ inline void name(P* dst, const spmd::reg::RegTensor<T>& src, const vector_bool& mask)        \
    {                                                                                                            \
        name(dst, src, 0, mask);                                                                                 \
    }                                                                                                            \
    template <typename P, typename T>                                                                            \
    __simd_callee__ inline void updating_name(P*& dst, const spmd::reg::RegTensor<T>& src, int32_t offset,       \
                                              const vector_bool& mask)                                           \
    {                                                                                                            \
        SPMD_C_TAKES(updating_types);                                                                            \
        name(dst, src, 0, mask);                                                                                 \
        dst += offset;                                                                                           \
    }
SPMD_C_REG_STORE(asc_storealign, asc_storealign_postupdate, r::MOVABLE, r::ARITHMETIC, D::DIST_NORM)
SPMD_C_REG_STORE(asc_storealign_pack, asc_storealign_pack_postupdate, r::B16 | r::OF_32 | r::INTEGERS_64, r::ANY,
                 D::DIST_PACK_B16, D::DIST_PACK_B16, D::DIST_PACK_B32, D::DIST_PACK_B64)
SPMD_C_REG_STORE(asc_storealign_pack_quarter, asc_storealign_pack_quarter_postupdate, r::OF_32, r::ANY,
                 D::DIST_PACK4_B32)
SPMD_C_REG_STORE(asc_storealign_pack_v2, asc_storealign_pack_postupdate_v2, r::OF_32, r::ANY, D::DIST_PACK4_B32)
#undef SPMD_C_REG_STORE

#define SPMD_C_MASK_STORE(name, mode)                                                              \
    template <typename T, typename Offset = int32_t>                                               \
    __simd_callee__ inline void name(T* dst, const vector_bool& src, Offset offset = 0)            \
    {                                                                                              \
        SPMD_C_TAKES(r::U8 | r::U16 | r::U32);                                                     \
        AscendC::Reg::StoreAlign<T, AscendC::Reg::MaskDist::mode>(r::mask_at(dst, offset), src);   \
    }                                                                                              \
    template <typename T>                                                                          \
    __simd_callee__ inline void name##_postupdate(T*& dst, const vector_bool& src, int32_t offset) \
    {                                                                                              \
        name(dst, src);                                                                            \
        dst = spmd::reg::advanced(dst, offset);                                                    \
    }
SPMD_C_MASK_STORE(asc_storealign, DIST_NORM)
SPMD_C_MASK_STORE(asc_storealign_pack, DIST_PACK)
#undef SPMD_C_MASK_STORE

template <typename P, typename T, typename Offset = int32_t>
__simd_callee__ inline void asc_storealign_1st(P* dst, const spmd::reg::RegTensor<T>& src, Offset offset = 0)
{
    namespace r = spmd::reg::c_api;
    using D = AscendC::Reg::StoreDist;
    constexpr D mode = r::by_width<T>(D::DIST_FIRST_ELEMENT_B8, D::DIST_FIRST_ELEMENT_B16, D::DIST_FIRST_ELEMENT_B32);
    AscendC::Reg::StoreAlign<T, mode>(r::at(r::elements<r::MOVABLE, T>(dst), offset), src,
                                      AscendC::Reg::CreateMask<T>());
}

template <typename P, typename T>
__simd_callee__ inline void asc_storealign_1st_postupdate(P*& dst, const spmd::reg::RegTensor<T>& src, int32_t offset)
{
    SPMD_C_TAKES(r::ARITHMETIC);
    asc_storealign_1st(dst, src);
    dst += offset;
}

template <typename P, typename T, typename Offset = int32_t>
__simd_callee__ inline void asc_storealign_intlv(P* dst, const spmd::reg::RegTensor<T>& src0,
                                                 const spmd::reg::RegTensor<T>& src1, Offset offset = 0)
{
    namespace r = spmd::reg::c_api;
    using D = AscendC::Reg::StoreDist;
    constexpr D mode = r::by_width<T>(D::DIST_INTLV_B8, D::DIST_INTLV_B16, D::DIST_INTLV_B32);
    T* to = r::at(r::elements<r::MOVABLE & ~r::F32, T>(dst), offset);
    AscendC::Reg::StoreAlign<T, mode>(to, src0, src1, AscendC::Reg::CreateMask<T>());
}

// Without the update, the repeat stride is an offset. Both strides count blocks.
template <typename P, typename T>
__simd_callee__ inline void asc_storealign(P* dst, const spmd::reg::RegTensor<T>& src, uint16_t block_stride,
                                           uint16_t repeat_stride, const vector_bool& mask)
{
    namespace r = spmd::reg::c_api;
    T* first =
        spmd::reg::advanced(r::elements<r::ARITHMETIC | r::BYTE_FLOATS, T>(dst), repeat_stride * spmd::UB_ALIGNMENT);
    AscendC::Reg::StoreAlign<T, AscendC::Reg::DataCopyMode::DATA_BLOCK_COPY>(first, src, block_stride, mask);
}

template <typename P, typename T>
__simd_callee__ inline void asc_storealign_postupdate(P*& dst, const spmd::reg::RegTensor<T>& src,
                                                      uint16_t block_stride, uint16_t repeat_stride,
                                                      const vector_bool& mask)
{
    asc_storealign(dst, src, block_stride, 0, mask);
    dst = spmd::reg::advanced(dst, repeat_stride * spmd::UB_ALIGNMENT);
}

template <typename P, typename T>
__simd_callee__ inline void asc_store(P* dst, const spmd::reg::RegTensor<T>& src,
                                      uint32_t count = spmd::reg::RegTensor<T>::LANES)
{
    spmd::require_within("count", count, 1, spmd::reg::RegTensor<T>::LANES);
    AscendC::Reg::Store(spmd::reg::c_api::unaligned<T>(dst), src, count);
}

template <typename P, typename T>
__simd_callee__ inline void asc_storeunalign(P* dst, vector_store_unalign& src0, const spmd::reg::RegTensor<T>& src1,
                                             uint32_t count)
{
    spmd::require_within("count", count, 0, spmd::reg::RegTensor<T>::LANES);
    T* to = spmd::reg::c_api::unaligned<T>(dst);
    AscendC::Reg::StoreUnAlign(to, src1, src0, count);
}

template <typename P, typename T>
__simd_callee__ inline void asc_storeunalign_postupdate(P*& dst, vector_store_unalign& src0,
                                                        const spmd::reg::RegTensor<T>& src1, uint32_t count)
{
    asc_storeunalign(dst, src0, src1, count);
    dst += count;
}

template <typename P, typename T>
__simd_callee__ inline void asc_storeunalign_postupdate(P* dst, vector_store_unalign& src0,
                                                        const spmd::reg::RegTensor<T>& src1, addr_reg& count)
{
    AscendC::Reg::StoreUnAlign(spmd::reg::c_api::unaligned<T>(dst), src1, src0, count);
}

// It stores what asc_squeeze_with_status has kept.
template <typename P, typename T>
__simd_callee__ inline void asc_storeunalign_postupdate(P* dst, vector_store_unalign& src0,
                                                        const spmd::reg::RegTensor<T>& src1)
{
    AscendC::Reg::StoreUnAlign(spmd::reg::c_api::unaligned<T>(dst), src1, src0);
}

// A bit for each element of the pointer's type.
template <typename T>
__simd_callee__ inline void asc_storeunalign_postupdate(T*& dst, vector_store_unalign& src0, const vector_bool& src1)
{
    namespace r = spmd::reg::c_api;
    r::require<r::U8 | r::U16 | r::U32, T>();
    if constexpr (sizeof(T) == 1) {
        const auto bytes = r::packed_flags<r::VL / sizeof(T)>(src1);
        src0.source = &src1;
        r::store_unaligned(src0, dst, bytes.bits, bytes.origin_bytes(), sizeof bytes.bits, 1);
        dst += sizeof bytes.bits;
    } else {
        AscendC::Reg::StoreUnAlign(dst, src1, src0);
    }
}

template <typename P>
__simd_callee__ inline void asc_storeunalign_post(P* dst, vector_store_unalign& src)
{
    AscendC::Reg::StoreUnAlignPost(spmd::reg::c_api::unaligned(dst), src);
}

template <typename P>
__simd_callee__ inline void asc_storeunalign_post(P* dst, vector_store_unalign& src, addr_reg offset)
{
    AscendC::Reg::StoreUnAlignPost(spmd::reg::c_api::unaligned(dst), src, offset);
}

template <typename P>
__simd_callee__ inline void asc_storeunalign_post(P* dst, vector_store_unalign& src, int32_t offset)
{
    auto* end = spmd::reg::c_api::unaligned(dst) + offset;
    AscendC::Reg::StoreUnAlignPost(end, src, 0);
}

template <typename P>
__simd_callee__ inline void asc_storeunalign_post_postupdate(P*& dst, vector_store_unalign& src, int32_t offset)
{
    asc_storeunalign_post(dst, src, 0);
    dst += offset;
}

template <typename P, typename T, typename U>
__simd_callee__ inline void asc_scatter(P* dst, const spmd::reg::RegTensor<T>& src,
                                        const spmd::reg::RegTensor<U>& index, const vector_bool& mask)
{
    SPMD_C_TAKES(r::ARITHMETIC);
    AscendC::Reg::Scatter(r::elements<r::ANY, T>(dst), src, index, mask);
}

// The older order.
template <typename P, typename T, typename U>
__simd_callee__ inline void asc_scatter(const spmd::reg::RegTensor<T>& src, P* dst,
                                        const spmd::reg::RegTensor<U>& index, const vector_bool& mask)
{
    asc_scatter(dst, src, index, mask);
}

// clang-format off
enum MEM_TYPE {
    VV_ALL, VST_VLD, VLD_VST, VST_VST,
    VS_ALL, VST_LD, VLD_ST, VST_ST,
    SV_ALL, ST_VLD, LD_VST, ST_VST,
    SS_ALL, ST_LD, LD_ST, ST_ST,
};
// clang-format on

namespace spmd::reg::c_api {

struct BarrierEnds {
    AscendC::Reg::MemType from, to;
};

constexpr BarrierEnds ends_of(MEM_TYPE mem_type)
{
    using M = AscendC::Reg::MemType;
    // clang-format off
    constexpr BarrierEnds ends[] = {
        {M::VEC_ALL, M::VEC_ALL}, {M::VEC_STORE, M::VEC_LOAD},
        {M::VEC_LOAD, M::VEC_STORE}, {M::VEC_STORE, M::VEC_STORE},
        {M::VEC_ALL, M::SCALAR_ALL}, {M::VEC_STORE, M::SCALAR_LOAD},
        {M::VEC_LOAD, M::SCALAR_STORE}, {M::VEC_STORE, M::SCALAR_STORE},
        {M::SCALAR_ALL, M::VEC_ALL}, {M::SCALAR_STORE, M::VEC_LOAD},
        {M::SCALAR_LOAD, M::VEC_STORE}, {M::SCALAR_STORE, M::VEC_STORE},
        {M::SCALAR_ALL, M::SCALAR_ALL}, {M::SCALAR_STORE, M::SCALAR_LOAD},
        {M::SCALAR_LOAD, M::SCALAR_STORE}, {M::SCALAR_STORE, M::SCALAR_STORE},
    };
    // clang-format on
    return ends[mem_type];
}

}  // namespace spmd::reg::c_api

__simd_callee__ inline void asc_mem_bar(MEM_TYPE mem_type)
{
    spmd::require_within("mem_type", mem_type, VV_ALL, ST_ST);
    const spmd::reg::c_api::BarrierEnds ends = spmd::reg::c_api::ends_of(mem_type);
    spmd::reg::barrier(ends.from, ends.to);
}

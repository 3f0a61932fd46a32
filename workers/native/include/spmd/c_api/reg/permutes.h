// The C API's calls that fill lanes, or move them within and between registers.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/permutes.h"

template <typename T>
__simd_callee__ inline void asc_duplicate_scalar(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value)
{
    SPMD_TAKES(r::ARITHMETIC | r::FP8 | r::E8M0);
    AscendC::Reg::Duplicate(dst, value);
}

template <typename T>
__simd_callee__ inline void asc_duplicate_scalar(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value,
                                                 const vector_bool& mask)
{
    SPMD_TAKES(r::ARITHMETIC | r::FP8);
    AscendC::Reg::Duplicate(dst, value, mask);
}

template <typename T>
__simd_callee__ inline void asc_duplicate(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                          const vector_bool& mask)
{
    SPMD_TAKES(r::ARITHMETIC | r::FP8);
    AscendC::Reg::Duplicate(dst, src, mask);
}

template <typename T>
__simd_callee__ inline void asc_copy(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                     const vector_bool& mask)
{
    SPMD_TAKES(r::ARITHMETIC);
    AscendC::Reg::Move(dst, src, mask);
}

template <typename T>
__simd_callee__ inline void asc_unsqueeze(spmd::reg::RegTensor<T>& dst, const vector_bool& mask)
{
    SPMD_TAKES(r::UP_TO_32);
    AscendC::Reg::Unsqueeze(dst, mask);
}

template <typename T, typename U>
__simd_callee__ inline void asc_gather(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                       const spmd::reg::RegTensor<U>& index)
{
    SPMD_TAKES((r::ARITHMETIC | r::SMALL_FLOATS) & ~r::F32);
    AscendC::Reg::Gather(dst, src, index);
}

#define SPMD_SPELL(name, order)                                                            \
    template <typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value) \
    {                                                                                      \
        SPMD_TAKES(r::I8 | r::I16 | r::I32 | r::FLOATS);                                   \
        AscendC::Reg::Arange<T, AscendC::Reg::IndexOrder::order>(dst, value);              \
    }
SPMD_SPELL(asc_arange, INCREASE_ORDER)
SPMD_SPELL(asc_arange_descend, DECREASE_ORDER)
#undef SPMD_SPELL

#define SPMD_SPELL(name, Name)                                                                                 \
    template <typename T>                                                                                      \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst0, spmd::reg::RegTensor<T>& dst1,             \
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1) \
    {                                                                                                          \
        SPMD_TAKES(r::ARITHMETIC | r::SMALL_FLOATS);                                                           \
        AscendC::Reg::Name(r::bits(dst0), r::bits(dst1), r::bits(src0), r::bits(src1));                        \
    }
SPMD_SPELL(asc_intlv, Interleave)
SPMD_SPELL(asc_deintlv, DeInterleave)
#undef SPMD_SPELL

#define SPMD_SPELL(name, types, Name, part)                                                            \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src) \
    {                                                                                                  \
        SPMD_TAKES(types);                                                                             \
        AscendC::Reg::Name<U, T, AscendC::Reg::HighLowPart::part>(dst, src);                           \
    }
SPMD_SPELL(asc_pack_to_low, r::U16 | r::U32, Pack, LOWEST)
SPMD_SPELL(asc_pack_to_high, r::U16 | r::U32, Pack, HIGHEST)
SPMD_SPELL(asc_pack, r::INT16 | r::INT32, Pack, LOWEST)
SPMD_SPELL(asc_pack_v2, r::INT16 | r::INT32, Pack, HIGHEST)
SPMD_SPELL(asc_unpack_lower, r::INT8 | r::INT16, UnPack, LOWEST)
SPMD_SPELL(asc_unpack_upper, r::INT8 | r::INT16, UnPack, HIGHEST)
#undef SPMD_SPELL

#define SPMD_SPELL(name, mode)                                                                                        \
    template <typename T>                                                                                             \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,                \
                                     const vector_bool& mask)                                                         \
    {                                                                                                                 \
        SPMD_TAKES(r::ARITHMETIC | r::SMALL_FLOATS);                                                                  \
        AscendC::Reg::Squeeze<spmd::BitsOf<T>, AscendC::Reg::GatherMaskMode::mode>(r::bits(dst), r::bits(src), mask); \
    }
SPMD_SPELL(asc_squeeze, NO_STORE_REG)
SPMD_SPELL(asc_squeeze_with_status, STORE_REG)
SPMD_SPELL(asc_squeeze_v2, STORE_REG)
#undef SPMD_SPELL

__simd_callee__ inline void asc_clear_ar_spr() { AscendC::Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>(); }

// The C API's calls that fill lanes, or move them within and between registers.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/permutes.h"

template <typename T>
__simd_callee__ inline void asc_duplicate_scalar(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value)
{
    SPMD_C_TAKES(r::ARITHMETIC | r::F8 | r::E8M0);
    AscendC::Reg::Duplicate(dst, value);
}

template <typename T>
__simd_callee__ inline void asc_duplicate_scalar(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value,
                                                 const vector_bool& mask)
{
    SPMD_C_TAKES(r::ARITHMETIC | r::F8);
    AscendC::Reg::Duplicate(dst, value, mask);
}

template <typename T>
__simd_callee__ inline void asc_duplicate(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                          const vector_bool& mask)
{
    SPMD_C_TAKES(r::ARITHMETIC | r::F8);
    AscendC::Reg::Duplicate(dst, src, mask);
}

template <typename T>
__simd_callee__ inline void asc_copy(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                     const vector_bool& mask)
{
    SPMD_C_TAKES(r::ARITHMETIC);
    AscendC::Reg::Move(dst, src, mask);
}

template <typename T>
__simd_callee__ inline void asc_unsqueeze(spmd::reg::RegTensor<T>& dst, const vector_bool& mask)
{
    SPMD_C_TAKES(r::UP_TO_32);
    AscendC::Reg::Unsqueeze(dst, mask);
}

template <typename T, typename U>
__simd_callee__ inline void asc_gather(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,
                                       const spmd::reg::RegTensor<U>& index)
{
    SPMD_C_TAKES((r::ARITHMETIC | r::BYTE_FLOATS) & ~r::F32);
    AscendC::Reg::Gather(dst, src, index);
}

#define SPMD_C_REG_ARANGE(name, order)                                                     \
    template <typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, spmd::Element<T> value) \
    {                                                                                      \
        SPMD_C_TAKES(r::S8 | r::S16 | r::S32 | r::FLOATS);                                 \
        AscendC::Reg::Arange<T, AscendC::Reg::IndexOrder::order>(dst, value);              \
    }
SPMD_C_REG_ARANGE(asc_arange, INCREASE_ORDER)
SPMD_C_REG_ARANGE(asc_arange_descend, DECREASE_ORDER)
#undef SPMD_C_REG_ARANGE

#define SPMD_C_REG_INTERLEAVE(name, Name)                                                                      \
    template <typename T>                                                                                      \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst0, spmd::reg::RegTensor<T>& dst1,             \
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1) \
    {                                                                                                          \
        SPMD_C_TAKES(r::ARITHMETIC | r::BYTE_FLOATS);                                                          \
        AscendC::Reg::Name(r::bits(dst0), r::bits(dst1), r::bits(src0), r::bits(src1));                        \
    }
SPMD_C_REG_INTERLEAVE(asc_intlv, Interleave)
SPMD_C_REG_INTERLEAVE(asc_deintlv, DeInterleave)
#undef SPMD_C_REG_INTERLEAVE

#define SPMD_C_REG_PACK(name, types, Name, part)                                                       \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src) \
    {                                                                                                  \
        SPMD_C_TAKES(types);                                                                           \
        AscendC::Reg::Name<U, T, AscendC::Reg::HighLowPart::part>(dst, src);                           \
    }
SPMD_C_REG_PACK(asc_pack_to_low, r::U16 | r::U32, Pack, LOWEST)
SPMD_C_REG_PACK(asc_pack_to_high, r::U16 | r::U32, Pack, HIGHEST)
SPMD_C_REG_PACK(asc_pack, r::INTEGERS_16 | r::INTEGERS_32, Pack, LOWEST)
SPMD_C_REG_PACK(asc_pack_v2, r::INTEGERS_16 | r::INTEGERS_32, Pack, HIGHEST)
SPMD_C_REG_PACK(asc_unpack_lower, r::INTEGERS_8 | r::INTEGERS_16, UnPack, LOWEST)
SPMD_C_REG_PACK(asc_unpack_upper, r::INTEGERS_8 | r::INTEGERS_16, UnPack, HIGHEST)
#undef SPMD_C_REG_PACK

#define SPMD_C_REG_SQUEEZE(name, mode)                                                                                \
    template <typename T>                                                                                             \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src,                \
                                     const vector_bool& mask)                                                         \
    {                                                                                                                 \
        SPMD_C_TAKES(r::ARITHMETIC | r::BYTE_FLOATS);                                                                 \
        AscendC::Reg::Squeeze<spmd::BitsOf<T>, AscendC::Reg::GatherMaskMode::mode>(r::bits(dst), r::bits(src), mask); \
    }
SPMD_C_REG_SQUEEZE(asc_squeeze, NO_STORE_REG)
SPMD_C_REG_SQUEEZE(asc_squeeze_with_status, STORE_REG)
SPMD_C_REG_SQUEEZE(asc_squeeze_v2, STORE_REG)
#undef SPMD_C_REG_SQUEEZE

__simd_callee__ inline void asc_clear_ar_spr() { AscendC::Reg::ClearSpr<AscendC::SpecialPurposeReg::AR>(); }

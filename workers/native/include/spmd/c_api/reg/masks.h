// The C API's mask and address registers.
#pragma once
#include "spmd/c_api/reg/types.h"

namespace spmd::reg::c_api {

// The pattern is part of the instruction, so it is a type.
template <AscendC::Reg::MaskPattern>
struct Pattern {};

// How many iterations of a loop are over.
enum class LoopIndex : uint32_t {};

}  // namespace spmd::reg::c_api

// The index of one of the loops around a call, counted from the innermost. spmd_ascend/compiler/passes/loop_indices.py
// replaces each use.
extern "C" spmd::reg::c_api::LoopIndex spmd_loop_index(uint32_t depth) noexcept;

#define SPMD_C_MASK_PATTERN(name) \
    inline constexpr spmd::reg::c_api::Pattern<AscendC::Reg::MaskPattern::name> PAT_##name;
// clang-format off
SPMD_C_MASK_PATTERN(ALL) SPMD_C_MASK_PATTERN(ALLF) SPMD_C_MASK_PATTERN(H) SPMD_C_MASK_PATTERN(Q)
SPMD_C_MASK_PATTERN(M3) SPMD_C_MASK_PATTERN(M4) SPMD_C_MASK_PATTERN(VL1) SPMD_C_MASK_PATTERN(VL2)
SPMD_C_MASK_PATTERN(VL3) SPMD_C_MASK_PATTERN(VL4) SPMD_C_MASK_PATTERN(VL8) SPMD_C_MASK_PATTERN(VL16)
SPMD_C_MASK_PATTERN(VL32) SPMD_C_MASK_PATTERN(VL64) SPMD_C_MASK_PATTERN(VL128)
#undef SPMD_C_MASK_PATTERN

// A default argument is evaluated in the caller, which is where the loops are.
#define SPMD_ADDRESS(name, Word)                                                                                  \
    template <typename T = Word, typename Index = spmd::reg::c_api::LoopIndex>                                    \
    __simd_callee__ inline addr_reg name(uint32_t offset0, uint32_t offset1 = 0, uint32_t offset2 = 0,            \
                                         uint32_t offset3 = 0, Index i0 = spmd_loop_index(0),                     \
                                         Index i1 = spmd_loop_index(1), Index i2 = spmd_loop_index(2),            \
                                         Index i3 = spmd_loop_index(3))                                           \
    {                                                                                                             \
        return AscendC::Reg::CreateAddrReg<T>(uint16_t(i3), offset3, uint16_t(i2), offset2, uint16_t(i1), offset1, \
                                              uint16_t(i0), offset0);                                             \
    }
// clang-format on

#define SPMD_INTERLEAVING(name, Name, Word)                                                         \
    template <typename T = Word>                                                                    \
    __simd_callee__ inline void name(vector_bool& dst0, vector_bool& dst1, const vector_bool& src0, \
                                     const vector_bool& src1)                                       \
    {                                                                                               \
        AscendC::Reg::Name<T>(dst0, dst1, src0, src1);                                              \
    }

#define SPMD_C_MASKS_OF_WIDTH(width, Word)                                                         \
    template <typename T = Word, AscendC::Reg::MaskPattern pattern>                                \
    __simd_callee__ inline vector_bool asc_create_mask_##width(spmd::reg::c_api::Pattern<pattern>) \
    {                                                                                              \
        return AscendC::Reg::CreateMask<T, pattern>();                                             \
    }                                                                                              \
    template <typename T = Word>                                                                   \
    __simd_callee__ inline vector_bool asc_update_mask_##width(uint32_t& value)                    \
    {                                                                                              \
        return AscendC::Reg::UpdateMask<T>(value);                                                 \
    }                                                                                              \
    SPMD_INTERLEAVING(asc_intlv_##width, Interleave, Word)                                         \
    SPMD_INTERLEAVING(asc_deintlv_##width, DeInterleave, Word)                                     \
    SPMD_ADDRESS(asc_update_addr_reg_##width, Word)                                                \
    SPMD_ADDRESS(asc_create_iter_reg_##width, Word)
                SPMD_C_MASKS_OF_WIDTH(b8, uint8_t) SPMD_C_MASKS_OF_WIDTH(b16, uint16_t)
                    SPMD_C_MASKS_OF_WIDTH(b32, uint32_t)
#undef SPMD_C_MASKS_OF_WIDTH
#undef SPMD_INTERLEAVING
#undef SPMD_ADDRESS

                        template <typename T = uint16_t>
                        __simd_callee__ inline vector_bool asc_get_mask_spr_b16()
{
    return AscendC::Reg::MoveMask<T>();
}

template <typename T = uint32_t>
__simd_callee__ inline vector_bool asc_get_mask_spr_b32()
{
    return AscendC::Reg::MoveMask<T>();
}

// The parameters are in brackets, and the call follows them.
#define SPMD_C_MASK_OPERATION(name, parameters, ...)                                         \
    template <typename Mask, typename = std::enable_if_t<std::is_same_v<Mask, vector_bool>>> \
    __simd_callee__ inline void name parameters                                              \
    {                                                                                        \
        AscendC::Reg::__VA_ARGS__;                                                           \
    }
#define SPMD_OF_TWO(name, Name)                                                                     \
    SPMD_C_MASK_OPERATION(name, (Mask & dst, const Mask& src0, const Mask& src1, const Mask& mask), \
                          Name(dst, src0, src1, mask))
#define SPMD_OF_HALVES(name, Name, part) \
    SPMD_C_MASK_OPERATION(name, (Mask & dst, const Mask& src), Name<AscendC::Reg::HighLowPart::part>(dst, src))
SPMD_OF_TWO(asc_and, And)
SPMD_OF_TWO(asc_or, Or)
SPMD_OF_TWO(asc_xor, Xor)
SPMD_OF_TWO(asc_select, Select)
SPMD_C_MASK_OPERATION(asc_not, (Mask & dst, const Mask& src, const Mask& mask), Not(dst, src, mask))
SPMD_C_MASK_OPERATION(asc_copy, (Mask & dst, const Mask& src, const Mask& mask), Move(dst, src, mask))
SPMD_C_MASK_OPERATION(asc_copy, (Mask & dst, const Mask& src), Move(dst, src))
SPMD_OF_HALVES(asc_pack_to_low, Pack, LOWEST)
SPMD_OF_HALVES(asc_pack_to_high, Pack, HIGHEST)
SPMD_OF_HALVES(asc_pack, Pack, LOWEST)
SPMD_OF_HALVES(asc_pack_v2, Pack, HIGHEST)
SPMD_OF_HALVES(asc_unpack_lower, UnPack, LOWEST)
SPMD_OF_HALVES(asc_unpack_upper, UnPack, HIGHEST)
#undef SPMD_OF_HALVES
#undef SPMD_OF_TWO
#undef SPMD_C_MASK_OPERATION

// Each bit of one part of `src` becomes all of an element's bits of the mask.
template <typename T>
__simd_callee__ inline void asc_copy(vector_bool& dst, const spmd::reg::RegTensor<T>& src, int16_t part)
{
    namespace r = spmd::reg::c_api;
    r::require<r::U16 | r::U32, T>();
    spmd::require_within("part", part, 0, 8 * sizeof(T) - 1);
    r::fill(dst, [&](uint32_t i) { return r::bit_of(src.reg[0], (part * r::VL + i) / sizeof(T)); });
}

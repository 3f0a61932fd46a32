// The names that this API had as AscendC::MicroAPI.
#pragma once
#include "spmd/basic/control_register.h"
#include "spmd/reg/arithmetic.h"
#include "spmd/reg/casts.h"
#include "spmd/reg/gathers.h"
#include "spmd/reg/loads.h"
#include "spmd/reg/permutes.h"
#include "spmd/reg/reductions.h"
#include "spmd/reg/scopes.h"
#include "spmd/reg/stores.h"
#include "spmd/reg/unaligned.h"

#define __local_mem__ __ubuf__

namespace spmd::reg {

// Calls on tensors have some of the same names, and programs use both namespaces at once.
template <typename... Args>
using IfAnyRegister =
    std::enable_if_t<(... || (is_register<std::decay_t<Args>> || is_one_of<std::decay_t<Args>, MaskReg, UnalignReg>))>;

}  // namespace spmd::reg

namespace AscendC::Reg {

using AscendC::GetSpr;

// For calls whose template arguments are a type and then values. `First` tells a load from a store.
#define SPMD_RENAMED(Old, New, condition)                                                  \
    template <typename T = DefaultType, auto... options, typename First, typename... Rest> \
    __simd_callee__ inline auto Old(First&& first, Rest&&... rest)                         \
        -> std::enable_if_t<condition, spmd::reg::IfAnyRegister<First, Rest...>>           \
    {                                                                                      \
        if constexpr (std::is_same_v<T, DefaultType> && sizeof...(options) == 0) {         \
            Reg::New(first, rest...);                                                      \
        } else {                                                                           \
            Reg::New<T, options...>(first, rest...);                                       \
        }                                                                                  \
    }
SPMD_RENAMED(DataCopy, LoadAlign, !std::is_pointer_v<std::decay_t<First>>)
SPMD_RENAMED(DataCopy, StoreAlign, std::is_pointer_v<std::decay_t<First>>)
SPMD_RENAMED(DataCopyUnAlign, LoadUnAlign, !std::is_pointer_v<std::decay_t<First>>)
SPMD_RENAMED(DataCopyUnAlign, StoreUnAlign, std::is_pointer_v<std::decay_t<First>>)
SPMD_RENAMED(DataCopyUnAlignPre, LoadUnAlignPre, true)
SPMD_RENAMED(DataCopyUnAlignPost, StoreUnAlignPost, true)
SPMD_RENAMED(DataCopyGatherB, GatherB, true)
SPMD_RENAMED(Mula, MulAddDst, true)
SPMD_RENAMED(FusedMulDstAdd, MulDstAdd, true)
SPMD_RENAMED(FusedAbsSub, AbsSub, true)
SPMD_RENAMED(AddCarryOut, Add, true)
SPMD_RENAMED(AddCarryOuts, AddC, true)
SPMD_RENAMED(SubCarryOut, Sub, true)
SPMD_RENAMED(SubCarryOuts, SubC, true)
SPMD_RENAMED(Copy, Move, true)
SPMD_RENAMED(GatherMask, Squeeze, true)
SPMD_RENAMED(PrefixSum, Unsqueeze, true)
SPMD_RENAMED(MaskNot, Not, true)
SPMD_RENAMED(MaskAnd, And, true)
SPMD_RENAMED(MaskOr, Or, true)
SPMD_RENAMED(MaskXor, Xor, true)
SPMD_RENAMED(MaskMov, Move, true)
SPMD_RENAMED(MaskSel, Select, true)
SPMD_RENAMED(MaskInterleave, Interleave, true)
SPMD_RENAMED(MaskDeInterleave, DeInterleave, true)
#undef SPMD_RENAMED

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U, typename S>
__simd_callee__ inline void CompareScalar(MaskReg& to, const U& a, S scalar, const MaskReg& mask)
{
    Reg::Compares<T, mode>(to, a, scalar, mask);
}

template <HighLowPart part = HighLowPart::LOWEST>
__simd_callee__ inline void MaskPack(MaskReg& to, const MaskReg& from)
{
    Pack<part>(to, from);
}

template <HighLowPart part = HighLowPart::LOWEST>
__simd_callee__ inline void MaskUnPack(MaskReg& to, const MaskReg& from)
{
    UnPack<part>(to, from);
}

template <typename T0 = DefaultType, typename T1, typename T2 = DefaultType, typename T3, typename T4>
__simd_callee__ inline void DataCopyGather(T3& to, const T1* base, const T4& indices, const MaskReg& mask)
{
    Reg::Gather<T0, T1, T2>(to, base, indices, mask);
}

template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>
__simd_callee__ inline void DataCopyScatter(T* base, const S& from, const V& indices, const MaskReg& mask)
{
    Reg::Scatter<T, U>(base, from, indices, mask);
}

template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>
__simd_callee__ inline void FusedExpSub(S& to, const V& a, const V& b, const MaskReg& mask)
{
    ExpSub<T, U, layout, mode>(to, a, b, mask);
}

template <typename T0 = DefaultType, typename T1 = DefaultType, typename T2, RegLayout layout = RegLayout::ZERO,
          typename T3, typename T4>
__simd_callee__ inline void FusedMulsCast(T3& to, const T4& from, T2 scalar, const MaskReg& mask)
{
    MulsCast<T0, T1, T2, layout>(to, from, scalar, mask);
}

template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S,
          typename V, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void ReduceSum(S& to, const V& from, const MaskReg& mask)
{
    Reg::Reduce<ReduceType::SUM, T, U, mode>(to, from, mask);
}

#define SPMD_OLDER_REG_REDUCTION(Name, call)                                                                 \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, typename V, \
              typename = spmd::reg::IfRegister<U>>                                                           \
    __simd_callee__ inline void Name(U& to, const V& from, const MaskReg& mask)                              \
    {                                                                                                        \
        call(to, from, mask);                                                                                \
    }
SPMD_OLDER_REG_REDUCTION(ReduceMax, (Reg::Reduce<ReduceType::MAX, T, T, mode>))
SPMD_OLDER_REG_REDUCTION(ReduceMin, (Reg::Reduce<ReduceType::MIN, T, T, mode>))
SPMD_OLDER_REG_REDUCTION(ReduceSumWithDataBlock, (Reg::ReduceDataBlock<ReduceType::SUM, T, mode>))
SPMD_OLDER_REG_REDUCTION(ReduceMaxWithDataBlock, (Reg::ReduceDataBlock<ReduceType::MAX, T, mode>))
SPMD_OLDER_REG_REDUCTION(ReduceMinWithDataBlock, (Reg::ReduceDataBlock<ReduceType::MIN, T, mode>))
#undef SPMD_OLDER_REG_REDUCTION

}  // namespace AscendC::Reg

namespace AscendC {

// The manual has no page for these traits, but the vendor's examples use them. Their names spell their values.
inline constexpr Reg::CastTrait layoutZMrgZ = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING,
                                               RoundMode::UNKNOWN};
inline constexpr Reg::CastTrait LayoutZMrgZRndRSatNS = {Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT,
                                                        Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

}  // namespace AscendC

namespace AscendC::MicroAPI {
using namespace Reg;
}

// Operations that fill lanes, or move them within and between registers.
#pragma once
#include "spmd/reg/lanes.h"

namespace AscendC::Reg {

enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };

template <typename T = DefaultType, typename U, typename S>
__simd_callee__ inline void Duplicate(S& to, U scalar)
{
    spmd::reg::require_type<T, S>();
    spmd::reg::fill(to, [lane = spmd::reg::Scalar<typename S::ActualT>(scalar).lane](uint32_t) { return lane; });
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, typename S,
          typename = std::enable_if_t<spmd::reg::is_register<S> && !spmd::reg::is_register<U>>>
__simd_callee__ inline void Duplicate(S& to, U scalar, const MaskReg& mask)
{
    spmd::reg::require_type<T, S>();
    const auto lane = spmd::reg::Scalar<typename S::ActualT>(scalar).lane;
    spmd::reg::fill<mode>(to, mask, [lane](uint32_t) { return lane; });
}

template <typename T = DefaultType, HighLowPart part = HighLowPart::LOWEST, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename S, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void Duplicate(S& to, const S& from, const MaskReg& mask)
{
    spmd::reg::require_type<T, S>();
    static_assert(part == HighLowPart::LOWEST, "Duplicate takes only HighLowPart::LOWEST");
    spmd::reg::fill<mode>(to, mask, [lane = spmd::reg::lanes_of(from)[0]](uint32_t) { return lane; });
}

// A falling sequence ends at the scalar.
template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U, typename S>
__simd_callee__ inline void Arange(S& to, U scalar)
{
    namespace r = spmd::reg;
    using E = r::ElementOf<S>;
    r::require_type<T, S, r::SIGNED_INTEGERS | r::FLOATS>();
    r::fill(to, [least = r::Scalar<E>(scalar).lane](uint32_t i) {
        const E step = E(int32_t(order == IndexOrder::INCREASE_ORDER ? i : S::LANES - 1 - i));
        if constexpr (spmd::is_float<E>) {
            return r::computed(spmd::rule::on_vector_unit<spmd::rule::Add>(r::value_of<E>(least), step), least);
        } else {
            return r::computed(spmd::rule::Add::apply(r::value_of<E>(least), step), least);
        }
    });
}

template <typename T = DefaultType, typename U, typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void Move(U& to, const U& from)
{
    spmd::reg::require_type<T, U, spmd::reg::NUMBERS | spmd::reg::BOOL | spmd::reg::C64>();
    to = from;
}

template <typename T = DefaultType, typename U, typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void Select(U& to, const U& if_on, const U& if_off, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::NUMBERS | r::BOOL>();
    const auto &a = r::lanes_of(if_on), &b = r::lanes_of(if_off);
    r::fill(to, [&](uint32_t i) { return r::choose(r::flag_of<U::LANES>(mask, i), a[i], b[i]); });
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, typename U,
          typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void Move(U& to, const U& from, const MaskReg& mask)
{
    spmd::reg::require_type<T, U, spmd::reg::NUMBERS | spmd::reg::BOOL | spmd::reg::C64>();
    static_assert(mode == MaskMergeMode::MERGING, "Move takes only MaskMergeMode::MERGING");
    const auto& lanes = spmd::reg::lanes_of(from);
    spmd::reg::fill<mode>(to, mask, [&](uint32_t i) { return lanes[i]; });
}

// Indices wrap around.
template <typename T = DefaultType, typename U = DefaultType, typename S, typename V,
          typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void Gather(S& to, const S& from, const V& indices)
{
    namespace r = spmd::reg;
    r::require_type<T, S, r::ANY & ~r::B64>();
    r::require_single<S>();
    r::require_type<U, V, (S::LANES == r::VL ? r::U8 : S::LANES == r::VL / 2 ? r::U16 : r::U32)>();
    const auto& lanes = r::lanes_of(from);
    r::fill(to, [&](uint32_t i) {
        const auto index = r::lanes_of(indices)[i], lane = lanes[index.bits % S::LANES];
        return r::computed(lane.bits, index, lane);
    });
}

#define SPMD_REG_INTERLEAVE(Name, interleaves)                                                           \
    template <typename T = DefaultType, typename U, typename = spmd::reg::IfRegister<U>>                 \
    __simd_callee__ inline void Name(U& to0, U& to1, const U& a, const U& b)                             \
    {                                                                                                    \
        spmd::reg::require_type<T, U, spmd::reg::NUMBERS | spmd::reg::BOOL>();                           \
        static_assert(U::LANES >= 64, "this operation takes the 64-bit types only with RegTraitNumTwo"); \
        spmd::reg::shuffle<interleaves, spmd::reg::WordOf<U>>(to0, to1, a, b);                           \
    }
SPMD_REG_INTERLEAVE(Interleave, true)
SPMD_REG_INTERLEAVE(DeInterleave, false)
#undef SPMD_REG_INTERLEAVE

template <typename T = DefaultType, typename U = DefaultType, HighLowPart part = HighLowPart::LOWEST, typename S,
          typename V, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void Pack(S& to, const V& from)
{
    namespace r = spmd::reg;
    r::require_type<U, V, r::INTEGERS_16 | r::INTEGERS_32 | r::INTEGERS_64>();
    r::require_type<T, S, r::type_bit<r::Word<sizeof(r::ElementOf<V>) / 2>>>();
    static_assert(V::REG_NUM == 1 || part == HighLowPart::LOWEST, "RegTraitNumTwo takes only HighLowPart::LOWEST");
    r::pack<r::WordOf<S>, part>(to, from);
}

template <typename T = DefaultType, typename U = DefaultType, HighLowPart part = HighLowPart::LOWEST, typename S,
          typename V, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void UnPack(S& to, const V& from)
{
    namespace r = spmd::reg;
    r::require_type<U, V, r::INTEGERS_8 | r::INTEGERS_16 | r::INTEGERS_32>();
    r::require_type<T, S, (r::type_bit<r::ElementOf<V>> << 2)>();  // twice as wide, and of the same sign
    static_assert(S::REG_NUM == 1 || part == HighLowPart::LOWEST, "RegTraitNumTwo takes only HighLowPart::LOWEST");
    r::fill(to, [&](uint32_t i) {
        const auto lane = r::lanes_of(from)[i + int(part) * S::LANES];
        return r::computed(r::ElementOf<S>(r::value_of<r::ElementOf<V>>(lane)), lane);
    });
}

// Each lane gets the number of lanes before it that are on.
template <typename T = DefaultType, typename U>
__simd_callee__ inline void Unsqueeze(U& to, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::INTEGERS_8 | r::INTEGERS_16 | r::INTEGERS_32>();
    r::Lane<r::WordOf<U>> count = {};
    r::fill(to, [&](uint32_t i) {
        const auto before = count;
        const r::Flag flag = r::flag_of<U::LANES>(mask, i);
        count = r::computed(r::WordOf<U>(count.bits + flag.bits), count, flag);
        return before;
    });
}

}  // namespace AscendC::Reg

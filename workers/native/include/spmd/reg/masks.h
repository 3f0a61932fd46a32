// Making masks, and operations on them.
#pragma once
#include "spmd/reg/lanes.h"

namespace spmd::reg {

// If one defined bit decides the result, the result is defined, even where the other bit is not.
inline Flag both(Flag a, Flag b)
{
    const bool is_settled = (!a.bits & !a.origins) | (!b.bits & !b.origins);
    return {uint8_t(a.bits & b.bits), is_settled ? uint8_t(0) : a.origins ? a.origins : b.origins};
}

inline Flag inverse(Flag a) { return {uint8_t(a.bits ^ 1), a.origins}; }
inline Flag either(Flag a, Flag b) { return inverse(both(inverse(a), inverse(b))); }
inline Flag differs(Flag a, Flag b) { return computed(uint8_t(a.bits ^ b.bits), a, b); }

template <typename Function, typename... Masks>
inline void combine_masks(MaskReg& to, const MaskReg& mask, Function function, const Masks&... from)
{
    fill(to, [&](uint32_t i) { return both(flag_of<VL>(mask, i), function(flag_of<VL>(from, i)...)); });
}

template <uint32_t lanes, typename Function>
inline MaskReg mask_where(Function is_on)
{
    MaskReg mask;
    fill_mask<lanes, Code::Straight>(mask, [&](uint32_t i) { return Flag{is_on(i), 0}; });
    return mask;
}

template <typename T>
inline Flag bit_of(const T& bytes, uint32_t i)
{
    return flag_in(Flag{uint8_t(bytes[i / 8].bits >> i % 8), bytes[i / 8].origins});
}

// A bit for each lane, eight to a byte. A byte takes the origin of its first bit, because the bits past the end of the
// data may be undefined.
template <uint32_t lanes>
inline Lanes<uint8_t, lanes / 8> packed_flags(const MaskReg& mask)
{
    return build<lanes / 8>([&](uint32_t i) {
        Flag byte = {0, flag_of<lanes>(mask, 8 * i).origins};
        for (uint32_t bit = 0; bit < 8; ++bit) byte.bits |= flag_of<lanes>(mask, 8 * i + bit).bits << bit;
        return byte;
    });
}

template <AscendC::CMPMODE mode, typename R, typename Right>
inline void compare_lanes(MaskReg& to, const R& left, const Right& right, const MaskReg& mask)
{
    using T = ElementOf<R>;
    const auto& a = lanes_of(left);
    const auto& b = lanes_of(right);
    fill_mask<R::LANES>(to, [&](uint32_t i) {
        const uint8_t holds = compare(mode, value_of<T>(a[i]), value_of<T>(b[i]));
        return both(flag_of<R::LANES>(mask, i), computed(holds, a[i], b[i]));
    });
}

}  // namespace spmd::reg

namespace AscendC::Reg {

enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15 };

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
__simd_callee__ inline MaskReg CreateMask()
{
    constexpr uint32_t all = RegTensor<T, trait>::LANES;
    constexpr uint32_t counts[] = {all, 1, 2, 3, 4, 8, 16, 32, 64, 128, all, all, all / 2, all / 4, 0, 0};
    constexpr uint32_t count = counts[int(pattern)];
    constexpr uint32_t step = pattern == MaskPattern::M3 ? 3 : pattern == MaskPattern::M4 ? 4 : 1;
    return spmd::reg::mask_where<all>([](uint32_t i) { return i < count && i % step == 0; });
}

template <typename T, const RegTrait& trait = RegTraitNumOne>
__simd_callee__ inline MaskReg UpdateMask(uint32_t& remaining)
{
    constexpr uint32_t all = RegTensor<T, trait>::LANES;
    const uint32_t count = remaining < all ? remaining : all;
    remaining -= count;
    // This is i < count, which the compiler would compare in 64 bits.
    return spmd::reg::mask_where<all>([count](uint32_t i) { return (i - count) >> 31 != 0; });
}

template <typename T>
__simd_callee__ inline MaskReg MoveMask()
{
    spmd::reg::require_type<T, RegTensor<T>, spmd::reg::B16 | spmd::reg::B32>();
    spmd::check_modes_used(spmd::CoreMode::Mask);
    const uint64_t* words = spmd_modes()->registers.mask;
    MaskReg mask;
    spmd::reg::fill(mask, [&](uint32_t i) {
        return spmd::reg::Flag{uint8_t(words[i / sizeof(T) / 64] >> i / sizeof(T) % 64 & 1), 0};
    });
    return mask;
}

template <typename T = DefaultType, int16_t offset, typename U>
__simd_callee__ inline void MaskGenWithRegTensor(MaskReg& to, const U& from)
{
    namespace r = spmd::reg;
    r::require_type<T, U, r::B16 | r::B32>();
    static_assert(offset >= 0 && offset < int(8 * r::VL / U::LANES), "offset is 0 to 15 for b16, and 0 to 31 for b32");
    r::fill(to, [&](uint32_t i) { return r::bit_of(from.reg[0], offset * U::LANES + i / (r::VL / U::LANES)); });
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U>
__simd_callee__ inline void Compare(MaskReg& to, const U& a, const U& b, const MaskReg& mask)
{
    spmd::reg::require_type<T, U, spmd::reg::NUMBERS>();
    spmd::reg::compare_lanes<mode>(to, a, b, mask);
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U, typename S>
__simd_callee__ inline void Compares(MaskReg& to, const U& a, S scalar, const MaskReg& mask)
{
    spmd::reg::require_type<T, U, spmd::reg::NUMBERS>();
    spmd::reg::compare_lanes<mode>(to, a, spmd::reg::Scalar<typename U::ActualT>(scalar), mask);
}

// These are templates only so that a program which does not call them does not compile their loops.
#define SPMD_MASK_LOGIC(Name, function)                                                                     \
    template <int = 0>                                                                                      \
    __simd_callee__ inline void Name(MaskReg& to, const MaskReg& a, const MaskReg& b, const MaskReg& mask)  \
    {                                                                                                       \
        spmd::reg::combine_masks(to, mask, [](auto x, auto y) { return spmd::reg::function(x, y); }, a, b); \
    }
SPMD_MASK_LOGIC(And, both)
SPMD_MASK_LOGIC(Or, either)
SPMD_MASK_LOGIC(Xor, differs)
#undef SPMD_MASK_LOGIC

template <int = 0>
__simd_callee__ inline void Not(MaskReg& to, const MaskReg& from, const MaskReg& mask)
{
    spmd::reg::combine_masks(to, mask, [](auto x) { return spmd::reg::inverse(x); }, from);
}

template <int = 0>
__simd_callee__ inline void Move(MaskReg& to, const MaskReg& from, const MaskReg& mask)
{
    spmd::reg::combine_masks(to, mask, [](auto x) { return x; }, from);
}

__simd_callee__ inline void Move(MaskReg& to, const MaskReg& from) { to = from; }

template <int = 0>
__simd_callee__ inline void Select(MaskReg& to, const MaskReg& a, const MaskReg& b, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::fill(to, [&](uint32_t i) { return r::choose(r::flag_of<r::VL>(mask, i), a.reg[0][i], b.reg[0][i]); });
}

template <typename T>
__simd_callee__ inline void Interleave(MaskReg& to0, MaskReg& to1, const MaskReg& a, const MaskReg& b)
{
    spmd::reg::require_type<T, RegTensor<T>, spmd::reg::ANY & ~spmd::reg::B64>();
    spmd::reg::shuffle<true, spmd::BitsOf<T>>(to0, to1, a, b);
}

template <typename T>
__simd_callee__ inline void DeInterleave(MaskReg& to0, MaskReg& to1, const MaskReg& a, const MaskReg& b)
{
    spmd::reg::require_type<T, RegTensor<T>, spmd::reg::ANY & ~spmd::reg::B64>();
    spmd::reg::shuffle<false, spmd::BitsOf<T>>(to0, to1, a, b);
}

template <HighLowPart part = HighLowPart::LOWEST>
__simd_callee__ inline void Pack(MaskReg& to, const MaskReg& from)
{
    spmd::reg::pack<uint8_t, part>(to, from);
}

template <HighLowPart part = HighLowPart::LOWEST>
__simd_callee__ inline void UnPack(MaskReg& to, const MaskReg& from)
{
    namespace r = spmd::reg;
    r::fill_mask<r::VL / 2>(to, [&](uint32_t i) { return from.reg[0][i + int(part) * r::VL / 2]; });
}

}  // namespace AscendC::Reg

// Conversions between element types.
#pragma once
#include "spmd/elements/cast_rules.h"
#include "spmd/reg/lanes.h"

namespace AscendC::Reg {

using AscendC::RoundMode;
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::RoundMode;
using AscendC::Reg::RegLayout;

inline constexpr AscendC::Reg::CastTrait PLAIN_CAST = {RegLayout::ZERO, AscendC::Reg::SatMode::NO_SAT,
                                                       MaskMergeMode::ZEROING, RoundMode::CAST_NONE};

constexpr uint32_t targets_of(uint32_t source)
{
    switch (source) {
        case S4: return S16 | F16 | BF16;
        case S8: return S16 | F16 | S32;
        case U8: return U16 | F16 | U32;
        case E2M1:
        case E1M2:
        case E8M0: return BF16;
        case HIF8: return FLOATS;
        case E5M2:
        case E4M3: return F32;
        case S16: return S4 | U8 | INTEGERS_32 | FLOATS;
        case U16: return U8 | U32;
        case F16: return S4 | INTEGERS_8 | HIF8 | S16 | BF16 | S32 | F32;
        case BF16: return E2M1 | E1M2 | E8M0 | S32 | FLOATS;
        case S32: return U8 | INTEGERS_16 | F32 | S64;
        case U32: return U8 | INTEGERS_16;
        case F32: return HIF8 | E5M2 | E4M3 | S16 | F16 | BF16 | S32 | S64;
        case S64: return S32 | F32;
        default: return 0;
    }
}

// A conversion that does not round takes any mode.
constexpr bool takes_rounding(uint32_t to, uint32_t from, RoundMode mode)
{
    const bool rounds =
        from & (FLOATS | BF16) ? !(to & (F32 | E8M0)) : (from == S16 && to == F16) || (from & (S32 | S64) && to == F32);
    if (!rounds || mode == RoundMode::CAST_NONE) return true;
    if (to == HIF8) return mode == RoundMode::CAST_ROUND || mode == RoundMode::CAST_HYBRID;
    if (to & (E4M3 | E5M2)) return mode == RoundMode::CAST_RINT;
    return mode <= RoundMode::CAST_TRUNC || (mode == RoundMode::CAST_ODD && from == F32 && to == F16);
}

// Each lane of the wider type overlaps several lanes of the narrower, and `layout` picks one of those. The mask applies
// to the source's lanes. A pair of registers has as many lanes as the 32-bit side, so there is nothing to pick.
template <typename FromWord, RegLayout layout, typename To, typename Function, typename... From>
inline void convert_lanes(To& to, const MaskReg& mask, Function function, const From&... from)
{
    using ToWord = decltype(function((void(from), Lane<FromWord>{})...).bits);
    using Wide = Word<(sizeof(ToWord) > sizeof(FromWord) ? sizeof(ToWord) : sizeof(FromWord))>;
    constexpr bool has_pair = (To::REG_NUM * ... * From::REG_NUM) > 1;
    constexpr int choices = has_pair ? 1 : sizeof(Wide) * sizeof(Wide) / sizeof(ToWord) / sizeof(FromWord);
    static_assert(choices == 1 || (int(layout) >= 0 && int(layout) < choices),
                  "RegLayout is ZERO or ONE where the widths differ twofold, and ZERO to THREE where fourfold");
    constexpr uint32_t part = choices == 1 ? 0 : int(layout);
    constexpr uint32_t source_byte = part * sizeof(FromWord) % sizeof(Wide);
    constexpr uint32_t target_bit = 8 * (part * sizeof(ToWord) % sizeof(Wide));
    using Out = std::conditional_t<has_pair, ToWord, Wide>;
    const auto& flags = lanes_as<std::conditional_t<has_pair, uint32_t, Wide>>(mask);
    [&](const auto&... lanes) {
        fill(to, [&](uint32_t i) {
            const Flag flag = flag_in(resized<uint8_t>(flags[i], source_byte));
            const Lane<ToWord> lane = choose(flag, function(resized<FromWord>(lanes[i], source_byte)...));
            return Lane<Out>{Out(Out(lane.bits) << target_bit), Out(Out(lane.origins) << target_bit)};
        });
    }(lanes_as<std::conditional_t<has_pair, FromWord, Wide>>(from)...);
}

// The 4-bit types convert two at a time, and one bit of the mask decides for both.
template <RegLayout layout, Round mode, typename ToRegister, typename FromRegister>
inline void cast(ToRegister& to, const FromRegister& from, const MaskReg& mask, bool asks_to_saturate)
{
    using To = ElementOf<ToRegister>;
    using From = ElementOf<FromRegister>;
    using Source = std::conditional_t<is_nibble_pair<To>, Pair<From>, From>;
    using Target = std::conditional_t<is_nibble_pair<From>, Pair<To>, To>;
    check_saturation_used<To, From>();
    const bool saturates = cast_saturates<To, From>(asks_to_saturate);
    convert_lanes<BitsOf<Source>, layout>(
        to, mask,
        [=](auto lane) { return computed(vector_cast<Target, mode>(value_of<Source>(lane), saturates), lane); }, from);
}

}  // namespace spmd::reg

namespace AscendC::Reg {

template <typename T = DefaultType, typename U = DefaultType, const CastTrait& trait = spmd::reg::PLAIN_CAST,
          typename S, typename V, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void Cast(S& to, const V& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, S>();
    r::require_type<U, V>();
    constexpr uint32_t target = r::type_bit<r::ElementOf<S>>, source = r::type_bit<r::ElementOf<V>>;
    static_assert((r::targets_of(source) & target) != 0, "Cast does not convert between these two types");
    static_assert(r::takes_rounding(target, source, trait.roundMode),
                  "Cast does not take this RoundMode between these two types");
    static_assert(trait.mrgMode != MaskMergeMode::MERGING, "this operation takes only MaskMergeMode::ZEROING");
    constexpr bool rounds = !r::takes_rounding(target, source, RoundMode::UNKNOWN);
    constexpr spmd::Round mode = spmd::rounding_of(rounds ? trait.roundMode : RoundMode::CAST_NONE);
    constexpr bool saturates = trait.satMode == SatMode::SAT;
    r::cast<trait.layoutMode, mode>(to, from, mask, saturates);
}

template <typename T = DefaultType, RoundMode round = RoundMode::CAST_NONE, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename S>
__simd_callee__ inline void Truncate(S& to, const S& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, S, r::FLOATS | r::BF16>();
    r::require_zeroing<mode>();
    static_assert(round <= RoundMode::CAST_TRUNC, "Truncate does not take this RoundMode");
    r::fill(to, mask, [&](uint32_t i) {
        const auto lane = r::lanes_of(from)[i];
        const float whole = spmd::round_to_whole<spmd::rounding_of(round)>(float(r::value_of<r::ElementOf<S>>(lane)));
        return r::computed(spmd::convert<r::ElementOf<S>>(whole, false), lane);
    });
}

template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>
__simd_callee__ inline void ExpSub(S& to, const V& a, const V& b, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, S, r::F32>();
    r::require_type<U, V, r::FLOATS>();
    r::require_zeroing<mode>();
    const auto power = [](auto x, auto y) {
        const float difference = float(r::value_of<r::ElementOf<V>>(x)) - float(r::value_of<r::ElementOf<V>>(y));
        return r::computed(spmd::rule::Flushing<spmd::rule::Exp>::apply(difference), x, y);
    };
    r::convert_lanes<r::WordOf<V>, layout>(to, mask, power, a, b);
}

template <typename T0 = DefaultType, typename T1 = DefaultType, typename T2, RegLayout layout = RegLayout::ZERO,
          typename T3, typename T4>
__simd_callee__ inline void MulsCast(T3& to, const T4& from, T2 scalar, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T0, T3, r::F16>();
    r::require_type<T1, T4, r::F32>();
    const auto scaled = [factor = r::Scalar<float>(scalar).lane, saturates = spmd::control::floats_saturate()](auto x) {
        const float product = r::value_of<float>(x) * r::value_of<float>(factor);
        return r::computed(spmd::convert<half, spmd::Round::Away>(product, saturates), x, factor);
    };
    r::convert_lanes<uint32_t, layout>(to, mask, scaled, from);
}

}  // namespace AscendC::Reg

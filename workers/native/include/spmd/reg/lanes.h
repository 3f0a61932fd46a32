// The loops over lanes, written once. An operation says what one lane of its result is, as a function of the lane's
// index. The result is built aside, so a destination may also be a source. No loop branches, so that all vectorise.
#pragma once
#include "spmd/reg/registers.h"

namespace spmd::reg {

template <typename W>
inline uint8_t any_origin(W origins)
{
    if constexpr (sizeof(W) == 1) {
        return origins;
    } else {
        using Half = Word<sizeof(W) / 2>;
        return any_origin(Half(origins) != 0 ? Half(origins) : Half(origins >> 4 * sizeof(W)));
    }
}

template <typename W, typename From>
inline W origins_for(From origins)
{
    if constexpr (sizeof(W) == sizeof(From)) return origins;
    return W(any_origin(origins) * W(0x0101010101010101));
}

// A lane that is as undefined as any of those that it was computed from.
template <typename T, typename... W>
inline Lane<BitsOf<T>> computed(T value, [[maybe_unused]] Lane<W>... sources)
{
    Lane<BitsOf<T>> lane{__builtin_bit_cast(BitsOf<T>, value), 0};
    if constexpr (CHECKED) {
        (..., (lane.origins = lane.origins != 0 ? lane.origins : origins_for<BitsOf<T>>(sources.origins)));
    }
    return lane;
}

template <typename T, typename W>
inline T value_of(Lane<W> lane)
{
    return __builtin_bit_cast(T, lane.bits);
}

// The bytes of a lane from `first` on, cut or padded with zeros to another width.
template <typename To, typename W>
inline Lane<To> resized(Lane<W> lane, uint32_t first = 0)
{
    return {To(lane.bits >> 8 * first), To(lane.origins >> 8 * first)};
}

template <typename W>
inline Lane<Word<2 * sizeof(W)>> joined(Lane<W> low, Lane<W> high)
{
    using Wide = Word<2 * sizeof(W)>;
    return {Wide(low.bits | Wide(high.bits) << 8 * sizeof(W)), Wide(low.origins | Wide(high.origins) << 8 * sizeof(W))};
}

// A loop over lanes keeps its registers in memory. If a lane takes only a few of the host's instructions, the loop is
// better spelt out as straight vector code, whose values the optimiser can follow from one operation to the next.
enum class Code { Loop, Straight };

template <uint32_t count, Code code = Code::Loop, typename Function>
inline auto build(Function lane_at)
{
    Lanes<decltype(lane_at(0).bits), count> lanes;
    if constexpr (code == Code::Straight && !CHECKED) {
#pragma clang loop vectorize_width(count) interleave_count(1) unroll(disable)
        for (uint32_t i = 0; i < count; ++i) lanes.set(i, lane_at(i));
    } else {
#pragma clang loop unroll(disable)
        for (uint32_t i = 0; i < count; ++i) lanes.set(i, lane_at(i));
    }
    return lanes;
}

template <typename W>
inline const Lanes<W, VL / sizeof(W)>& view(const Vector& vector)
{
    return reinterpret_cast<const Lanes<W, VL / sizeof(W)>&>(vector);
}

// A register or a mask, as lanes of any width. A pair has only its own width.
template <typename W, typename R>
inline decltype(auto) lanes_as(const R& from)
{
    if constexpr (R::REG_NUM == 1) {
        return view<W>(from.reg[0]);
    } else {
        const auto &low = view<Word<sizeof(W) / 2>>(from.reg[0]), &high = view<Word<sizeof(W) / 2>>(from.reg[1]);
        return build<R::LANES>([&](uint32_t i) { return joined(low[i], high[i]); });
    }
}

template <typename R, typename = IfRegister<R>>
inline decltype(auto) lanes_of(const R& from)
{
    return lanes_as<WordOf<R>>(from);
}

// An operand that is the same in all lanes.
template <typename T>
struct Scalar {
    using ActualT = T;

    template <typename Given>
    explicit Scalar(Given value)
        : lane(computed(static_cast<T>(value), Lane<uint8_t>{0, CHECKED ? spmd_result_origin : uint8_t(0)}))
    {
    }

    Lane<BitsOf<T>> operator[](uint32_t) const { return lane; }

    const Lane<BitsOf<T>> lane;
};

template <typename T>
inline Scalar<T> lanes_of(Scalar<T> scalar)
{
    return scalar;
}

template <typename R, typename W, uint32_t count>
inline void assign(R& to, const Lanes<W, count>& lanes)
{
    static_assert(sizeof lanes.bits == R::REG_NUM * VL);
    if constexpr (R::REG_NUM == 1) {
        __builtin_memcpy(static_cast<void*>(&to), &lanes, sizeof lanes);
    } else {
        for (uint32_t part = 0; part < 2; ++part) {
            const auto halves =
                build<count>([&](uint32_t i) { return resized<Word<sizeof(W) / 2>>(lanes[i], part * sizeof(W) / 2); });
            __builtin_memcpy(static_cast<void*>(&to.reg[part]), &halves, sizeof halves);
        }
    }
    for (Vector& part : to.reg) part.note_set();
}

// The width of the lanes is that which the function returns.
template <Code code = Code::Loop, typename R, typename Function>
inline void fill(R& to, Function lane_at)
{
    assign(to, build<R::REG_NUM * VL / sizeof(lane_at(0).bits), code>(lane_at));
}

// A bit of a mask: 0 or 1.
using Flag = Lane<uint8_t>;

template <typename W>
inline Flag flag_in(Lane<W> lane)
{
    return {uint8_t(lane.bits & 1), uint8_t(lane.origins)};
}

template <uint32_t lanes>
inline Flag flag_of(const MaskReg& mask, uint32_t i)
{
    return flag_in(lanes_as<Word<VL / lanes>>(mask)[i]);
}

// An element's other bits are cleared.
template <uint32_t lanes, Code code = Code::Loop, typename Function>
inline void fill_mask(MaskReg& to, Function flag_at)
{
    fill<code>(to, [&](uint32_t i) { return resized<Word<VL / lanes>>(flag_at(i)); });
}

template <typename W>
inline Lane<W> choose(Flag flag, Lane<W> if_on, Lane<W> if_off = {})
{
    const W origins = flag.bits ? if_on.origins : if_off.origins;
    return {flag.bits ? if_on.bits : if_off.bits, CHECKED && flag.origins ? origins_for<W>(flag.origins) : origins};
}

template <MaskMergeMode mode = MaskMergeMode::ZEROING, Code code = Code::Loop, typename R, typename Function>
inline void fill(R& to, const MaskReg& mask, Function lane_at)
{
    if constexpr (mode == MaskMergeMode::MERGING) {
        const auto& old = lanes_of(to);
        fill<code>(to, [&](uint32_t i) { return choose(flag_of<R::LANES>(mask, i), lane_at(i), old[i]); });
    } else {
        fill<code>(to, [&](uint32_t i) { return choose(flag_of<R::LANES>(mask, i), lane_at(i)); });
    }
}

// Each of these rules is one or two of the host's instructions for a float, and several for other types.
template <typename Rule, typename T>
constexpr bool is_short =
    std::is_same_v<T, float> &&
    is_one_of<Rule, rule::Add, rule::Sub, rule::Mul, rule::Neg, rule::Abs, rule::AbsSub, rule::MultiplyAdd>;

// A rule of vector_unit_rules.h, lane by lane. Each source is a register or a Scalar.
template <typename Rule, MaskMergeMode mode = MaskMergeMode::ZEROING, typename R, typename... Sources>
inline void apply(R& to, const MaskReg& mask, const Sources&... sources)
{
    constexpr Code code = is_short<Rule, ElementOf<R>> ? Code::Straight : Code::Loop;
    [&](const auto&... lanes) {
        fill<mode, code>(to, mask, [&](uint32_t i) {
            return computed(rule::on_vector_unit<Rule>(value_of<ElementOf<Sources>>(lanes[i])...), lanes[i]...);
        });
    }(lanes_of(sources)...);
}

// Interleaves or deinterleaves the lanes. The two sources count as one sequence, and so do the two results.
template <bool interleaves, typename W, typename R>
inline void shuffle(R& to0, R& to1, const R& from0, const R& from1)
{
    constexpr uint32_t count = R::REG_NUM * VL / sizeof(W);
    const auto &a = lanes_as<W>(from0), &b = lanes_as<W>(from1);
    Lanes<W, count> first, second;
    for (uint32_t i = 0, j = count / 2; i < count / 2; ++i, ++j) {
        if constexpr (interleaves) {
            first.set(2 * i, a[i]), first.set(2 * i + 1, b[i]), second.set(2 * i, a[j]), second.set(2 * i + 1, b[j]);
        } else {
            first.set(i, a[2 * i]), first.set(j, b[2 * i]), second.set(i, a[2 * i + 1]), second.set(j, b[2 * i + 1]);
        }
    }
    assign(to0, first);
    assign(to1, second);
}

// The low half of each lane of twice the width W, in one half of `to`. The rest is zeros.
template <typename W, AscendC::Reg::HighLowPart part, typename To, typename From>
inline void pack(To& to, const From& from)
{
    constexpr uint32_t count = From::REG_NUM * VL / sizeof(W) / 2;
    const auto& wide = lanes_as<Word<2 * sizeof(W)>>(from);
    Lanes<W, VL / sizeof(W)> packed = {};
    for (uint32_t i = 0; i < count; ++i) packed.set(i + int(part) * count, resized<W>(wide[i]));
    assign(to, packed);
}

}  // namespace spmd::reg

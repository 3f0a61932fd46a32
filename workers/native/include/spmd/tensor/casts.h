// Conversions between the element types of tensors, plain and with the scales of the DEQSCALE register.
#pragma once
#include "spmd/elements/cast_rules.h"
#include "spmd/tensor/arithmetic.h"

namespace spmd::tensor {

using AscendC::RoundMode;

template <Round mode>
inline double int64_to_double(int64_t value)
{
    const int dropped = 11 - __builtin_clzll((value < 0 ? -uint64_t(value) : value) | 1);
    if (dropped <= 0) return value;
    // The high bits are split off as an even number, so that the rest rounds as the whole value would.
    const int64_t unit = int64_t(1) << dropped, rest = value % (2 * unit);
    return double(value - rest) + round_to_whole<mode>(double(rest) / unit) * unit;
}

// A tensor operation has no SatMode of its own: where the control register leaves the choice to it, it saturates.
template <typename To, Round mode, typename From>
inline To cast_element(From x)
{
    if constexpr (is_in<To>(COMPLEX)) {
        using Part = decltype(To::real);
        return {cast_element<Part, mode>(x.real), cast_element<Part, mode>(x.imag)};
    } else if constexpr (std::is_same_v<To, From>) {
        return round_to_whole<mode>(ARCH_3510 ? x : x + 0.0f);  // arch 2201 turns -0 into +0
    } else if constexpr (std::is_same_v<To, double>) {
        return int64_to_double<mode>(x);
    } else {
        return vector_cast<To, mode>(x, cast_saturates<To, From>(true));
    }
}

constexpr uint32_t bit_of(RoundMode mode) { return uint8_t(mode) < 8 ? 1u << uint8_t(mode) : 0; }

// The rounding modes that the manual lists for a pair of types. CAST_NONE is CAST_RINT where a conversion is inexact.
template <typename To, typename From>
constexpr uint32_t cast_modes()
{
    constexpr uint32_t NONE = bit_of(RoundMode::CAST_NONE), FIVE = 0b111110;
    constexpr uint32_t TO_HALF = NONE | FIVE | bit_of(RoundMode::CAST_ODD);
    constexpr uint32_t TO_HIF8 = bit_of(RoundMode::CAST_ROUND) | bit_of(RoundMode::CAST_HYBRID);
    struct Row {
        uint32_t from, to_on_both, to_on_3510, modes;
    };
    constexpr Row rows[] = {
        {S4, F16, S16 | BF16, NONE},
        {S8, F16, S16 | S32, NONE},
        {U8, F16, U16 | U32, NONE},
        {F4, 0, BF16, NONE},
        {HIF8, 0, FLOATS, NONE},
        {F8, 0, F32, NONE},
        {S16, F32, S4 | U8 | S32 | U32, NONE},
        {S16, F16, 0, NONE | FIVE},
        {U16, 0, U8 | U32, NONE},
        {F16, S4 | S8 | U8, 0, NONE | FIVE},
        {F16, S16 | S32, BF16, FIVE},
        {F16 | BF16, F32, 0, NONE},
        {FLOATS, 0, HIF8, TO_HIF8},
        {BF16, S32, F4 | F16, FIVE},
        {S32, S16 | S64, U8 | U16, NONE},
        {S32, F32, 0, NONE | FIVE},
        {S32, F16, 0, TO_HALF},
        {U32, 0, U8 | S16 | U16, NONE},
        {F32, 0, F8, bit_of(RoundMode::CAST_RINT)},
        {F32, S16 | BF16 | S32 | F32 | S64, 0, FIVE},
        {F32, F16, 0, TO_HALF},
        {S64, S32, 0, NONE},
        {S64, F32, F64, FIVE},
        {F64, 0, BF16 | F32, FIVE},
        {F64, 0, S32 | S64, bit_of(RoundMode::CAST_TRUNC)},
        {C32, 0, C64, NONE},
        {C64, 0, C32, TO_HALF},
        {C64, 0, C64, FIVE},
    };
    for (const Row& row : rows) {
        if (is_in<From>(row.from) && is_in<To>(row.to_on_both | (ARCH_3510 ? row.to_on_3510 : 0))) return row.modes;
    }
    return 0;
}

// An instruction on 4-bit elements takes the lanes two at a time: a byte on one side, and a Pair on the other.
inline Walk walk_in_pairs(const Selection& selection, uint32_t lanes)
{
    Walk walk = selection.walk(lanes);
    uint64_t bits[2] = {};
    for (uint32_t lane = 0; lane < lanes && walk.has_gaps; lane += 2) {
        const uint64_t pair = walk.bits[lane / 64] >> lane % 64 & 3;
        if (pair == 1 || pair == 2) spmd_fault("split-byte", lane, lane + 1);
        bits[0] |= (pair & 1) << lane / 2;
    }
    if (walk.repeats != 0) {
        const uint64_t before = walk.is_counted ? uint64_t(walk.repeats - 1) * lanes : 0;
        require_multiple(walk.is_counted ? "count" : "mask", before + walk.last_width, 2);
    }
    return {lanes / 2, walk.repeats, walk.width / 2, walk.last_width / 2, walk.is_counted, walk.has_gaps, {bits[0], 0}};
}

template <typename T>
inline Strided<Pair<T>> in_pairs(Strip strip)
{
    strip.size *= 2;
    strip.block_lanes /= 2;
    return {strip};
}

template <typename T>
using ByteOf = std::conditional_t<std::is_same_v<T, int4b_t>, int4x2_t, T>;

template <Round mode, typename To, typename From>
inline void cast_in_mode(const Selection& selection, const Strided<To>& dst, const Strided<From>& src)
{
    const bool has_mask = selection.kind != Selection::COUNT;
    if constexpr (is_half_byte<To>) {
        const auto pack = [](Pair<From> x) {
            return vector_cast<ByteOf<To>, mode>(x, cast_saturates<ByteOf<To>, From>(true));
        };
        map_walk(walk_in_pairs(selection, lanes_of<From>), has_mask, pack, Strided<ByteOf<To>>{dst},
                 in_pairs<From>(src));
    } else if constexpr (is_half_byte<From>) {
        const auto unpack = [](ByteOf<From> x) { return vector_cast<Pair<To>>(x, false); };
        map_walk(walk_in_pairs(selection, lanes_of<To>), has_mask, unpack, in_pairs<To>(dst),
                 Strided<ByteOf<From>>{src});
    } else {
        map(
            selection, [](From x) { return cast_element<To, mode>(x); }, spmd::tensor::plain(dst),
            spmd::tensor::plain(src));
    }
}

inline uint64_t deq_scale()
{
    check_modes_used(CoreMode::DeqScale);
    return registers().deq_scale;
}

inline void set_deq_scale(uint64_t bits)
{
    registers().deq_scale = bits;
    check_modes_set(CoreMode::DeqScale);
}

// int32_t to half, by the scale in the register when the instruction is issued.
struct Dequantise {
    half scale = bits_as<half>(deq_scale());

    half operator()(int32_t x) const
    {
        return convert<half>(double(x) * float(scale), control::narrowing_saturates(true));
    }
};

[[noreturn]] inline void refuse_mode(RoundMode mode)
{
    constexpr char names[][12] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                  "CAST_ROUND", "CAST_TRUNC", "CAST_ODD",   "CAST_HYBRID"};
    require_within("roundMode", int64_t(mode), 0, 7);
    spmd_parameter_fault("round-mode", names[int(mode)]);
}

// Inlined, so that a program keeps only the loops of the modes that it names.
template <typename Form, typename To, typename From>
__attribute__((always_inline)) inline void cast(const Form& form, const Tensor<To>& dst, const Tensor<From>& src,
                                                RoundMode mode)
{
    constexpr uint32_t modes = cast_modes<To, From>();
    static_assert(modes != 0, "the chosen chip has no Cast between these two types");
    static_assert(!Form::IS_MASKED || !(is_in<To>(COMPLEX | F64) || is_in<From>(COMPLEX | F64)),
                  "this element type works only with a count, not a mask");
    const auto to = form.template strip<0>(dst);
    const auto from = form.template strip<1>(src);
    if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<To, half>) {
        map(form.selection, Dequantise(), to, from);
    } else {
        if (!(modes & bit_of(mode))) refuse_mode(mode);
#define SPMD_MODE(listed, Mode)                                                                  \
    if constexpr ((modes & (listed)) != 0) {                                                     \
        if (bit_of(mode) & (listed)) return cast_in_mode<Round::Mode>(form.selection, to, from); \
    }
        SPMD_MODE(bit_of(RoundMode::CAST_NONE) | bit_of(RoundMode::CAST_RINT), Even)
        SPMD_MODE(bit_of(RoundMode::CAST_FLOOR), Floor)
        SPMD_MODE(bit_of(RoundMode::CAST_CEIL), Ceil)
        SPMD_MODE(bit_of(RoundMode::CAST_ROUND), Away)
        SPMD_MODE(bit_of(RoundMode::CAST_TRUNC), Zero)
        SPMD_MODE(bit_of(RoundMode::CAST_ODD), Odd)
        SPMD_MODE(bit_of(RoundMode::CAST_HYBRID), Hybrid)
#undef SPMD_MODE
    }
}

// The register's layout for int16_t to a byte, which is also that of each of the 16 entries of a table.
inline uint64_t quantiser(float scale, int16_t offset, bool is_signed)
{
    return bits_as<uint32_t>(scale) | uint64_t(offset & 0x1FF) << 37 | uint64_t(is_signed) << 46;
}

// The hardware keeps 10 bits of the scale's fraction, and saturates the product to 9 bits before it adds the offset.
inline uint8_t quantise(int16_t x, uint64_t entry)
{
    const int32_t product = convert<int32_t>(x * bits_as<float>(uint32_t(entry) & 0xFFFFE000), true);
    const int32_t offset = int32_t((entry >> 37 & 0x1FF) ^ 0x100) - 0x100;
    const int32_t sum = (product > 255 ? 255 : product < -256 ? -256 : product) + offset;
    return entry >> 46 & 1 ? convert<int8_t>(sum, true) : convert<uint8_t>(sum, true);
}

constexpr uint32_t QUANTISERS = 16;

template <bool has_table, bool second_half, typename Form, typename To, typename From>
inline void cast_dequantising(const Form& form, const Tensor<To>& dst, const Tensor<From>& src)
{
    if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<To, half>) {
        cast(form, dst, src, RoundMode::CAST_NONE);
    } else {
        static_assert(std::is_same_v<From, int16_t> && is_in<To>(INTEGERS_8),
                      "CastDequant converts int32_t to half, or int16_t to int8_t or uint8_t");
        // Each block of the source fills half of a block.
        Strided<To> to = form.template strip<0>(dst);
        to.block_lanes /= 2;
        if (second_half && ub_offset(to.start) % BLOCK_BYTES == 0) {
            to.start += to.block_lanes;
            to.alignment = to.block_lanes;
        }
        const uint64_t setting = deq_scale();
        const Walk walk = form.selection.walk(lanes_of<From>);
        if constexpr (has_table) {
            Strided<uint64_t> table = strided(tensor_at<uint64_t>((setting & 0x3FFF) * BLOCK_BYTES), 0, 0);
            table.block_lanes = QUANTISERS;
            const auto by_lane = [](From x, uint64_t entry) { return To(quantise(x, entry)); };
            map_walk(walk, Form::IS_MASKED, by_lane, to, form.template strip<1>(src), table);
        } else {
            map_walk(
                walk, Form::IS_MASKED, [=](From x) { return To(quantise(x, setting)); }, to,
                form.template strip<1>(src));
        }
    }
}

}  // namespace spmd::tensor

namespace AscendC {

template <typename T, typename U>
__attribute__((always_inline)) __aicore__ inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                                                           RoundMode roundMode, uint32_t count)
{
    spmd::tensor::cast(spmd::tensor::Counted{spmd::tensor::first(count)}, spmd::tensor::plain(dst),
                       spmd::tensor::plain(src), roundMode);
}

template <typename T, typename U, bool isSetMask = true>
__attribute__((always_inline)) __aicore__ inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                                                           RoundMode roundMode, SPMD_REPEATS(UnaryRepeatParams))
{
    spmd::tensor::cast(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), spmd::tensor::plain(dst),
                       spmd::tensor::plain(src), roundMode);
}

template <typename Given, RoundMode roundMode>
__aicore__ inline void Truncate(const LocalTensor<Given>& dst, const LocalTensor<Given>& src, uint32_t count)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::FLOATS | t::BF16, t::NO_TYPE>();
    static_assert(roundMode >= RoundMode::CAST_RINT && roundMode <= RoundMode::CAST_TRUNC,
                  "Truncate takes CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND or CAST_TRUNC");
    const auto whole = [](T x) { return T(spmd::round_to_whole<spmd::rounding_of(roundMode)>(float(x))); };
    t::map(t::first(count), whole, t::dense(dst), t::dense(src));
}

struct VdeqInfo {
    float vdeqScale[spmd::tensor::QUANTISERS] = {};
    int16_t vdeqOffset[spmd::tensor::QUANTISERS] = {};
    bool vdeqSignMode[spmd::tensor::QUANTISERS] = {};

    VdeqInfo() {}
    VdeqInfo(const float* scales, const int16_t* offsets, const bool* signs)
    {
        __builtin_memcpy(vdeqScale, scales, sizeof vdeqScale);
        __builtin_memcpy(vdeqOffset, offsets, sizeof vdeqOffset);
        __builtin_memcpy(vdeqSignMode, signs, sizeof vdeqSignMode);
    }
};

__aicore__ inline void SetDeqScale(half scale) { spmd::tensor::set_deq_scale(spmd::bits_as<uint16_t>(scale)); }

__aicore__ inline void SetDeqScale(float scale, int16_t offset, bool signMode)
{
    spmd::tensor::set_deq_scale(spmd::tensor::quantiser(scale, offset, signMode));
}

template <typename T>
__aicore__ inline void SetDeqScale(const LocalTensor<T>& vdeq, const VdeqInfo& vdeqInfo)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::U64, t::U64>();
    T* table = vdeq.data();
    t::set_deq_scale(t::ub_offset(table) / t::BLOCK_BYTES);
    spmd::issue(spmd::Pipe::V, {vdeq.operand(spmd::WRITTEN, t::QUANTISERS * sizeof(T))}, [table, info = vdeqInfo] {
        for (uint32_t i = 0; i < t::QUANTISERS; ++i) {
            table[i] = t::quantiser(info.vdeqScale[i], info.vdeqOffset[i], info.vdeqSignMode[i]);
        }
    });
    // On the NPU it is scalar code that fills the table, so no barrier of the V pipe is needed after it.
    spmd_wait_mark(spmd::Pipe::V, spmd_mark(spmd::Pipe::V));
}

#define SPMD_DEQUANTISING_CAST(Name)                                                                                   \
    template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>                                     \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count)                  \
    {                                                                                                                  \
        spmd::tensor::cast_dequantising<isVecDeq, halfBlock>(spmd::tensor::Counted{spmd::tensor::first(count)},        \
                                                             spmd::tensor::plain(dst), spmd::tensor::plain(src));      \
    }                                                                                                                  \
    template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>              \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, SPMD_REPEATS(UnaryRepeatParams)) \
    {                                                                                                                  \
        spmd::tensor::cast_dequantising<isVecDeq, halfBlock>(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), \
                                                             spmd::tensor::plain(dst), spmd::tensor::plain(src));      \
    }
SPMD_DEQUANTISING_CAST(CastDequant)
SPMD_DEQUANTISING_CAST(CastDeq)
#undef SPMD_DEQUANTISING_CAST

}  // namespace AscendC

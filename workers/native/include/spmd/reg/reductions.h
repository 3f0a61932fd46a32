// Reductions and histograms.
#pragma once
#include "spmd/reg/lanes.h"

namespace AscendC::Reg {

using AscendC::ReduceType;
enum class PairReduce { SUM };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

}  // namespace AscendC::Reg

namespace spmd::reg {

using AscendC::ReduceType;

template <ReduceType type>
using RuleOf = std::conditional_t<type == ReduceType::SUM, rule::Add,
                                  std::conditional_t<type == ReduceType::MAX, rule::Max, rule::Min>>;

// What a lane that is masked off counts as.
template <ReduceType type, typename T>
inline T neutral()
{
    if constexpr (type == ReduceType::SUM) {
        return 0;
    } else if constexpr (is_float<T>) {
        return type == ReduceType::MAX ? -__builtin_inff() : __builtin_inff();
    } else {
        return type == ReduceType::MAX ? least_of<T> : most_of<T>;
    }
}

// Neighbours are combined, level by level, until `results` are left.
template <ReduceType type, typename T, uint32_t results, uint32_t count>
inline auto fold(const Lanes<BitsOf<T>, count>& lanes)
{
    if constexpr (count == results) {
        return lanes;
    } else {
        return fold<type, T, results>(build<count / 2>([&](uint32_t i) {
            const auto a = lanes[2 * i], b = lanes[2 * i + 1];
            if constexpr (type == ReduceType::SUM && is_float<T>) {
                return computed(rule::on_vector_unit<rule::Add>(value_of<T>(a), value_of<T>(b)), a, b);
            } else {
                return computed(RuleOf<type>::apply(value_of<T>(a), value_of<T>(b)), a, b);
            }
        }));
    }
}

// The index is that of the first lane that is on and has the value. Any NaN matches another.
template <typename R>
inline WordOf<R> index_of(Lane<WordOf<R>> found, const R& from, const MaskReg& mask)
{
    const auto& lanes = lanes_of(from);
    uint32_t first = R::LANES;
    for (uint32_t i = 0; i < R::LANES; ++i) {
        const auto value = value_of<ElementOf<R>>(lanes[i]);
        const bool matches = flag_of<R::LANES>(mask, i).bits & ((lanes[i].bits == found.bits) | (value != value));
        first = __builtin_elementwise_min(first, matches ? i : R::LANES);
    }
    return first % R::LANES;
}

// The results go in the lowest lanes, and zeros in the others.
template <ReduceType type, uint32_t results, typename To, typename From>
inline void reduce(To& to, const From& from, const MaskReg& mask)
{
    using T = ElementOf<To>;
    const auto& lanes = lanes_of(from);
    const auto folded = fold<type, T, results>(build<From::LANES>([&](uint32_t i) {
        const auto lane = computed(T(value_of<ElementOf<From>>(lanes[i])), lanes[i]);
        return choose(flag_of<From::LANES>(mask, i), lane, computed(neutral<type, T>()));
    }));
    Lanes<WordOf<To>, To::LANES> result = {};
    // Applying the rule again leaves the value as it is, but lets an extreme of half saturate as any other result does.
    for (uint32_t i = 0; i < results; ++i) {
        result.set(i, computed(rule::on_vector_unit<rule::Exchange>(T(), value_of<T>(folded[i])), folded[i]));
    }
    if constexpr (type != ReduceType::SUM && results == 1) {
        result.set(1, computed(index_of(folded[0], from, mask), folded[0]));
    }
    assign(to, result);
}

// Sums of 16-bit integers have 32 bits.
template <ReduceType type, typename From>
constexpr uint32_t result_of =
    type_bit<ElementOf<From>> << (type == ReduceType::SUM && type_bit<ElementOf<From>> & INTEGERS_16 ? 2 : 0);

}  // namespace spmd::reg

namespace AscendC::Reg {

template <ReduceType type = ReduceType::SUM, typename T = DefaultType, typename U = DefaultType,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V, typename = spmd::reg::IfRegister<S>>
__simd_callee__ inline void Reduce(S& to, const V& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<U, V, r::INTEGERS_16 | r::INTEGERS_32 | r::INTEGERS_64 | r::FLOATS>();
    r::require_type<T, S, r::result_of<type, V>>();
    r::require_zeroing<mode>();
    r::reduce<type, 1>(to, from, mask);
}

template <ReduceType type = ReduceType::SUM, typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename U, typename V, typename = spmd::reg::IfRegister<U>>
__simd_callee__ inline void ReduceDataBlock(U& to, const V& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<DefaultType, V, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS>();
    r::require_type<std::conditional_t<std::is_same_v<T, r::ElementOf<V>>, DefaultType, T>, U, r::result_of<type, V>>();
    r::require_zeroing<mode>();
    r::reduce<type, r::BLOCKS>(to, from, mask);
}

template <PairReduce = PairReduce::SUM, typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename U>
__simd_callee__ inline void PairReduceElem(U& to, const U& from, const MaskReg& mask)
{
    spmd::reg::require_type<T, U, spmd::reg::FLOATS>();
    spmd::reg::require_zeroing<mode>();
    spmd::reg::reduce<ReduceType::SUM, U::LANES / 2>(to, from, mask);
}

// An undefined element might count in any bin.
template <typename T = DefaultType, typename U = DefaultType, HistogramsBinType bin, HistogramsType type, typename S,
          typename V>
__simd_callee__ inline void Histograms(V& to, const S& from, const MaskReg& mask)
{
    namespace r = spmd::reg;
    r::require_type<T, S, r::U8>();
    r::require_type<U, V, r::U16>();
    uint16_t counts[256] = {};
    r::Flag doubt = {};
    for (uint32_t i = 0; i < r::VL; ++i) {
        const r::Flag flag = r::flag_of<r::VL>(mask, i);
        counts[from.reg[0].bits[i]] += flag.bits;
        doubt = r::computed(doubt.bits, doubt, r::choose(flag, from.reg[0][i]));
    }
    for (uint32_t i = 1; type == HistogramsType::ACCUMULATE && i < 256; ++i) counts[i] += counts[i - 1];
    const auto& old = r::lanes_of(to);
    r::fill(to,
            [&](uint32_t i) { return r::computed(uint16_t(old[i].bits + counts[int(bin) * 128 + i]), old[i], doubt); });
}

}  // namespace AscendC::Reg

// Sums, maxima and minima: of pairs, of blocks, of repeats and of whole tensors. Floats add in the manual's order.
#pragma once
#include "spmd/tensor/arithmetic.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace spmd::tensor {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

template <typename T>
struct Reduced {
    T value;
    uint64_t index;
    uint8_t origin;
};

template <ReduceType type, typename T>
inline T join(T a, T b)
{
    if constexpr (type == ReduceType::SUM) return tensor::apply<rule::Add>(a, b);
    return std::conditional_t<type == ReduceType::MAX, rule::Max, rule::Min>::apply(a, b);
}

// As in Max and Min, a NaN wins.
template <typename T>
inline bool gives(T candidate, T extreme)
{
    return candidate != candidate || bits_as<uint64_t>(candidate) == bits_as<uint64_t>(extreme);
}

// The first of equal values keeps its index.
template <ReduceType type, typename T>
inline Reduced<T> combine(const Reduced<T>& a, const Reduced<T>& b)
{
    const T value = join<type>(a.value, b.value);
    return {value, gives(a.value, value) ? a.index : b.index, worst(a.origin, b.origin)};
}

// The neutral value, which changes no result.
template <ReduceType type, typename T>
inline T neutral()
{
    if constexpr (is_float<T>) {
        return type == ReduceType::SUM ? -0.0f : type == ReduceType::MAX ? -__builtin_inff() : __builtin_inff();
    } else {
        return type == ReduceType::SUM ? 0 : type == ReduceType::MAX ? least_of<T> : most_of<T>;
    }
}

// Joins neighbours until `wanted` values are left: the manual's binary tree.
template <ReduceType type, uint32_t count, uint32_t wanted, typename T>
inline void fold(const T* values, T* results)
{
    T joined[count / 2];
    T* to = count / 2 == wanted ? results : joined;
#pragma clang loop unroll(disable)
    for (uint32_t i = 0; i < count / 2; ++i) to[i] = join<type>(values[2 * i], values[2 * i + 1]);
    if constexpr (count / 2 > wanted) fold<type, count / 2, wanted>(joined, results);
}

// One repeat of a source, with the neutral value in the lanes that are off.
template <ReduceType type, typename U>
struct Lanes {
    static constexpr uint32_t COUNT = lanes_of<U>;
    U values[COUNT];
    LaneOrigins origins;

    Lanes(Flow& flow, const Strip& src, const Walk& walk, uint32_t repeat) : origins(flow)
    {
        if (walk.has_gaps || walk.width_of(repeat) < COUNT) {
            for (U& value : values) value = neutral<type, U>();
        }
        load(1, src, walk, repeat, values, origins);
    }

    uint8_t origin(uint32_t first = 0, uint32_t count = COUNT) const
    {
        uint8_t found = 0;
        for (uint32_t lane = first; CHECKED && lane < first + count; ++lane) found = worst(found, origins[lane]);
        return found;
    }

    template <typename T>
    Reduced<T> reduced(const Walk& walk, bool has_index) const
    {
        Reduced<T> result{T(0), 0, origin()};
        if constexpr (std::is_same_v<T, U>) {
            fold<type, COUNT, 1>(values, &result.value);
        } else {
            for (U value : values) result.value += value;
        }
        while (has_index && !(walk.is_on(result.index) && gives<T>(values[result.index], result.value))) ++result.index;
        return result;
    }
};

template <typename T>
inline T as_result(T value)
{
    if constexpr (std::is_same_v<T, half>) return narrow_result<half>(value);
    return value;
}

// An index comes back in the bits of one element.
template <typename T>
inline void check_index_fits(uint64_t index)
{
    if (index > BitsOf<T>(UINT64_MAX)) spmd_warn("index-overflow", index, 8 * sizeof(T), BitsOf<T>(index));
}

template <typename T>
inline void write_result(Flow& flow, T* at, const Reduced<T>& result, ReduceOrder order)
{
    flow.origin = result.origin;
    if (order == ReduceOrder::ORDER_ONLY_INDEX) return flow.write(0, reinterpret_cast<uint32_t*>(at), result.index);
    const bool index_first = order == ReduceOrder::ORDER_INDEX_VALUE;
    flow.write(0, at + index_first, as_result(result.value));
    if (order != ReduceOrder::ORDER_ONLY_VALUE)
        flow.write(0, reinterpret_cast<BitsOf<T>*>(at + !index_first), result.index);
}

template <typename T>
inline uint32_t result_bytes(ReduceOrder order)
{
    return order == ReduceOrder::ORDER_ONLY_INDEX   ? 4
           : order == ReduceOrder::ORDER_ONLY_VALUE ? sizeof(T)
                                                    : 2 * sizeof(T);
}

template <typename T>
inline void hold_extreme(VectorModes& modes, const Reduced<T>& result)
{
    written_special(modes.extreme) = {bits_as<uint64_t>(as_result(result.value)), result.origin};
    modes.extreme_index = {result.index, result.origin};
}

struct ReductionStrides {
    int32_t result, block, repeat;

    template <typename U>
    Strided<PrimT<U>> of(const Tensor<U>& src) const
    {
        require_within("dstRepStride", result, 0, UINT16_MAX);
        require_within("srcBlkStride", block, 0, UINT16_MAX);
        require_within("srcRepStride", repeat, 0, UINT16_MAX);
        return strided(src, block, repeat);
    }
};

// Other calls do nothing with an empty mask. For these, the manual promises that only on arch 2201.
inline void check_some_lane_on(const Selection& selection, const Walk& walk)
{
    if (ARCH_3510 && walk.repeats == 0 && selection.number != 0) spmd_warn("zero-mask", 0, 0, 0);
}

// A group whose lanes are all off is skipped on arch 2201, and gives the result of no elements on arch 3510.
template <ReduceType type, uint32_t group, typename Dst, typename Src>
inline void reduce_groups(const Tensor<Dst>& dst, const Tensor<Src>& src, const Selection& selection,
                          ReductionStrides strides)
{
    using T = PrimT<Dst>;
    using U = PrimT<Src>;
    require_type<U, FLOATS, FLOATS>();
    static_assert(std::is_same_v<T, U>, "the operands must have one element type");
    static_assert(group != 2 || type == ReduceType::SUM, "pairs can only be summed");
    constexpr uint32_t lanes = lanes_of<T>, groups = lanes / group;
    const Strided<T> from = strides.of(src);
    const Walk walk = selection.walk(lanes);
    check_some_lane_on(selection, walk);
    if (walk.repeats == 0) return;
    if (type == ReduceType::SUM) check_saturation_used<T, T>();
    const uint64_t pitch = uint64_t(strides.result) * groups;
    const uint32_t last_width = pitch == 0 && walk.repeats > 1 ? walk.width : walk.last_width;
    const uint64_t results = (walk.repeats - 1) * pitch + (ARCH_3510 ? groups : (last_width + group - 1) / group);
    const uint64_t in_each = ARCH_3510 ? groups : (walk.width + group - 1) / group;
    check_results_unread(result_rows(dst.data(), in_each * sizeof(T), pitch * sizeof(T), walk), from, walk);
    const Operand operands[] = {
        aligned_to(group == 2 ? BLOCK_BYTES : groups * sizeof(T), dst, WRITTEN, results * sizeof(T)),
        from.operand(READ, walk)};
    issue_flow(Pipe::V, operands, [=, to = dst.data()](Flow& flow) {
        T joined[groups];
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            const Lanes<type, T> source(flow, from, walk, repeat);
            fold<type, lanes, groups>(source.values, joined);
            for (uint32_t i = 0, lane = 0; i < groups; ++i, lane += group) {
                const bool is_on = walk.has_gaps ? walk.bits[lane / 64] >> lane % 64 & first_bits(group)
                                                 : lane < walk.width_of(repeat);
                if (!is_on && !ARCH_3510) continue;
                flow.origin = source.origin(lane, group);
                flow.write(0, to + repeat * pitch + i, is_on || type != ReduceType::SUM ? as_result(joined[i]) : T(0));
            }
        }
    });
}

template <ReduceType type, typename Dst, typename Src>
inline void reduce_repeats(const Tensor<Dst>& dst, const Tensor<Src>& src, const Selection& selection,
                           ReductionStrides strides, ReduceOrder order)
{
    using T = PrimT<Dst>;
    using U = PrimT<Src>;
    require_type<U, WORDS & ~BF16, FLOATS>();
    constexpr bool widens = type == ReduceType::SUM && is_in<U>(S16 | U16);
    static_assert(widens || std::is_same_v<T, U>, "the operands must have one element type");
    static_assert(!widens || is_in<T>(is_in<U>(S16) ? S32 : U32),
                  "a sum of 16-bit integers has 32 bits, and their sign");
    require_within("order", int64_t(order), 0, int64_t(ReduceOrder::ORDER_ONLY_INDEX));
    if (type == ReduceType::SUM) order = ReduceOrder::ORDER_ONLY_VALUE;
    const Strided<U> from = strides.of(src);
    const Walk walk = selection.walk(lanes_of<U>);
    check_some_lane_on(selection, walk);
    if (walk.repeats == 0) return;
    if (type == ReduceType::SUM) check_saturation_used<T, T>();
    const uint64_t bytes = result_bytes<T>(order), pitch = strides.result * bytes;
    check_results_unread(result_rows(dst.data(), bytes, pitch, walk), from, walk);
    const Operand operands[] = {aligned_to(bytes, dst, WRITTEN, (walk.repeats - 1) * pitch + bytes),
                                from.operand(READ, walk)};
    issue_flow(Pipe::V, operands, [=, to = dst.data(), modes = &registers()](Flow& flow) {
        // Only arch 2201 can read the register of extremes.
        constexpr bool holds = type != ReduceType::SUM && !ARCH_3510;
        Reduced<T> all{};
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            Reduced<T> part = Lanes<type, U>(flow, from, walk, repeat)
                                  .template reduced<T>(walk, holds || order != ReduceOrder::ORDER_ONLY_VALUE);
            write_result(flow, to + repeat * pitch / sizeof(T), part, order);
            part.index += repeat * walk.lanes;
            if (holds) all = repeat == 0 ? part : combine<type>(all, part);
        }
        if (holds) hold_extreme(*modes, all);
    });
}

// How the repeats of a whole tensor come together.
enum class Joining : uint8_t { InTurn, AsTree, ByLane };

template <ReduceType type, typename T>
inline Reduced<T> reduce_all(Flow& flow, const Strided<T>& src, const Walk& walk, Joining joining, bool has_index)
{
    // For a tree, `pending` holds a subtree for each bit of the number of repeats so far.
    Reduced<T> pending[32];
    uint32_t depth = 0;
    for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
        Lanes<type, T> lanes(flow, src, walk, repeat);
        while (type == ReduceType::SUM && joining == Joining::ByLane && repeat + 1 < walk.repeats) {
            const Lanes<type, T> next(flow, src, walk, ++repeat);
            for (uint32_t i = 0; i < next.COUNT; ++i) lanes.values[i] = join<type>(lanes.values[i], next.values[i]);
            lanes.origins.set(0, worst(lanes.origins[0], next.origin()));
        }
        Reduced<T> part = lanes.template reduced<T>(walk, has_index);
        part.value = as_result(part.value);
        part.index += uint64_t(repeat) * walk.lanes;
        for (uint32_t joins = joining == Joining::AsTree ? __builtin_ctz(repeat + 1) : depth; joins > 0; --joins) {
            part = combine<type>(pending[--depth], part);
        }
        pending[depth++] = part;
    }
    for (; depth > 1; --depth) pending[depth - 2] = combine<type>(pending[depth - 2], pending[depth - 1]);
    return pending[0];
}

// The manual's formulas for the elements of sharedTmpBuffer that a call uses.
template <ReduceType type, typename T>
inline uint64_t scratch_elements(const Walk& walk, Joining joining, bool has_index)
{
    const uint64_t repeats = walk.repeats - (walk.is_counted && walk.last_width < walk.lanes);
    if (walk.repeats == 1) return 0;
    if (type == ReduceType::SUM) return joining == Joining::AsTree ? repeats : 0;
    if (ARCH_3510) return 0;
    uint64_t before = 0, round = 2 * repeats;
    for (; has_index && round > 2; round = (round + walk.lanes - 1) / walk.lanes * 2) {
        before += round_up(round, BLOCK_BYTES / sizeof(T));
    }
    return before + round;
}

template <ReduceType type, bool is_masked, typename Given>
inline void reduce_tensor(const Tensor<Given>& dst, const Tensor<Given>& src, const Tensor<Given>& scratch,
                          Selection selection, int32_t repeat_stride, bool has_index)
{
    using T = PrimT<Given>;
    require_type<T, FLOATS | S32 | U32 | INTEGERS_64 | (type == ReduceType::SUM ? NO_TYPE : S16 | U16), FLOATS,
                 is_masked>();
    const Strided<T> from = ReductionStrides{1, 1, repeat_stride}.of(src);
    selection.most_repeats = INT32_MAX;
    const Walk walk = selection.without_reserve().walk(lanes_of<T>);
    if (walk.repeats == 0) return;
    if (type == ReduceType::SUM) check_saturation_used<T, T>();
    const bool is_short = ARCH_3510 && (sizeof(T) == 8 || (walk.is_counted && walk.repeats <= 4));
    const Joining joining = type != ReduceType::SUM || (__NPU_ARCH__ == 2201 && !is_masked) ? Joining::InTurn
                            : is_short                                                      ? Joining::ByLane
                                                                                            : Joining::AsTree;
    const ReduceOrder order = has_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
    const uint64_t bytes = result_bytes<T>(order),
                   spoiled = scratch_elements<type, T>(walk, joining, has_index) * sizeof(T);
    const Operand operands[] = {aligned_to(bytes, dst, WRITTEN, bytes), from.operand(READ, walk),
                                scratch.operand(WRITTEN, spoiled)};
    issue_flow(Pipe::V, operands, [=, to = dst.data(), spare = scratch.data(), modes = &registers()](Flow& flow) {
        const Reduced<T> result = reduce_all<type>(flow, from, walk, joining, has_index);
        if (spoiled != 0) flow.spoiled(2, spare, spoiled);
        if (has_index) check_index_fits<T>(result.index);
        write_result(flow, to, result, order);
        if (type != ReduceType::SUM) return hold_extreme(*modes, result);
        written_special(modes->sum) = {bits_as<uint64_t>(as_result(result.value)), result.origin};
    });
}

}  // namespace spmd::tensor

namespace AscendC {

#define SPMD_OPERANDS(U) const LocalTensor<T>&dst, const LocalTensor<U>&src
#define SPMD_MASK spmd::tensor::Mask mask
#define SPMD_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define SPMD_ARGUMENTS \
    dst, src, spmd::tensor::masked<isSetMask>(mask, repeatTime), { dstRepStride, srcBlkStride, srcRepStride }

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
__aicore__ inline void ReduceDataBlock(SPMD_OPERANDS(U), SPMD_MASK, int32_t repeatTime, SPMD_STRIDES)
{
    spmd::tensor::reduce_groups<reduceType, spmd::tensor::BLOCK_BYTES / sizeof(PrimT<U>)>(SPMD_ARGUMENTS);
}

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
__aicore__ inline void ReducePairElem(SPMD_OPERANDS(U), SPMD_MASK, int32_t repeatTime, SPMD_STRIDES)
{
    spmd::tensor::reduce_groups<reduceType, 2>(SPMD_ARGUMENTS);
}

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
__aicore__ inline void ReduceRepeat(SPMD_OPERANDS(U), SPMD_MASK, int32_t repeatTime, SPMD_STRIDES,
                                    ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX)
{
    spmd::tensor::reduce_repeats<reduceType>(SPMD_ARGUMENTS, order);
}

template <typename T, bool isSetMask = true>
__aicore__ inline void ReduceSum(SPMD_OPERANDS(T), const LocalTensor<T>& sharedTmpBuffer, int32_t count)
{
    namespace t = spmd::tensor;
    t::reduce_tensor<ReduceType::SUM, false>(dst, src, sharedTmpBuffer, t::first_or_register<isSetMask>(count),
                                             DEFAULT_REPEAT_STRIDE, false);
}

template <typename T>
__aicore__ inline void ReduceSum(SPMD_OPERANDS(T), const LocalTensor<T>& sharedTmpBuffer, SPMD_MASK, int32_t repeatTime,
                                 int32_t srcRepStride)
{
    namespace t = spmd::tensor;
    t::reduce_tensor<ReduceType::SUM, true>(dst, src, sharedTmpBuffer, t::masked(mask, repeatTime), srcRepStride,
                                            false);
}

// The older names come with these. Those for blocks and pairs have the repeats before the mask.
#define SPMD_EXTREME(Name, TYPE)                                                                                    \
    template <typename T>                                                                                           \
    __aicore__ inline void Reduce##Name(SPMD_OPERANDS(T), const LocalTensor<T>& sharedTmpBuffer, int32_t count,     \
                                        bool calIndex = false)                                                      \
    {                                                                                                               \
        spmd::tensor::reduce_tensor<ReduceType::TYPE, false>(dst, src, sharedTmpBuffer, spmd::tensor::first(count), \
                                                             DEFAULT_REPEAT_STRIDE, calIndex);                      \
    }                                                                                                               \
    template <typename T>                                                                                           \
    __aicore__ inline void Reduce##Name(SPMD_OPERANDS(T), const LocalTensor<T>& sharedTmpBuffer, SPMD_MASK,         \
                                        int32_t repeatTime, int32_t srcRepStride, bool calIndex = false)            \
    {                                                                                                               \
        spmd::tensor::reduce_tensor<ReduceType::TYPE, true>(                                                        \
            dst, src, sharedTmpBuffer, spmd::tensor::masked(mask, repeatTime), srcRepStride, calIndex);             \
    }                                                                                                               \
    template <typename T, bool isSetMask = true>                                                                    \
    __aicore__ inline void WholeReduce##Name(SPMD_OPERANDS(T), SPMD_MASK, int32_t repeatTime, SPMD_STRIDES,         \
                                             ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX)                    \
    {                                                                                                               \
        spmd::tensor::reduce_repeats<ReduceType::TYPE>(SPMD_ARGUMENTS, order);                                      \
    }
#define SPMD_OF_GROUPS(Name, TYPE, group)                                                      \
    template <typename T, bool isSetMask = true>                                               \
    __aicore__ inline void Name(SPMD_OPERANDS(T), int32_t repeatTime, SPMD_MASK, SPMD_STRIDES) \
    {                                                                                          \
        spmd::tensor::reduce_groups<ReduceType::TYPE, group>(SPMD_ARGUMENTS);                  \
    }
SPMD_EXTREME(Max, MAX)
SPMD_EXTREME(Min, MIN)
SPMD_OF_GROUPS(BlockReduceSum, SUM, spmd::tensor::BLOCK_BYTES / sizeof(PrimT<T>))
SPMD_OF_GROUPS(BlockReduceMax, MAX, spmd::tensor::BLOCK_BYTES / sizeof(PrimT<T>))
SPMD_OF_GROUPS(BlockReduceMin, MIN, spmd::tensor::BLOCK_BYTES / sizeof(PrimT<T>))
SPMD_OF_GROUPS(PairReduceSum, SUM, 2)

template <typename T, bool isSetMask = true, typename U>
__aicore__ inline void WholeReduceSum(const LocalTensor<U>& dst, const LocalTensor<T>& src, SPMD_MASK,
                                      int32_t repeatTime, SPMD_STRIDES)
{
    spmd::tensor::reduce_repeats<ReduceType::SUM>(SPMD_ARGUMENTS, ReduceOrder::ORDER_ONLY_VALUE);
}

// A repeat has one result, so the stride between its blocks has no effect.
template <typename T, bool isSetMask = true, typename U>
__aicore__ inline void RepeatReduceSum(const LocalTensor<U>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                                       int32_t mask, int32_t /* dstBlkStride */, int32_t srcBlkStride,
                                       int32_t dstRepStride, int32_t srcRepStride)
{
    spmd::tensor::reduce_repeats<ReduceType::SUM>(SPMD_ARGUMENTS, ReduceOrder::ORDER_ONLY_VALUE);
}

#define SPMD_GETTERS(Sum, Extreme)                                                \
    template <typename T>                                                         \
    __aicore__ inline T Sum()                                                     \
    {                                                                             \
        namespace t = spmd::tensor;                                               \
        t::require_type<T, t::FLOATS, t::FLOATS>();                               \
        return spmd::bits_as<T>(t::read_register(t::registers().sum));            \
    }                                                                             \
    template <typename T>                                                         \
    __aicore__ inline void Extreme(T& maxMinValue, T& maxMinIndex)                \
    {                                                                             \
        namespace t = spmd::tensor;                                               \
        t::require_type<T, t::NO_TYPE, t::FLOATS>();                              \
        maxMinValue = spmd::bits_as<T>(t::read_register(t::registers().extreme)); \
        t::check_index_fits<T>(t::registers().extreme_index.value);               \
        maxMinIndex = spmd::bits_as<T>(t::registers().extreme_index.value);       \
    }
SPMD_GETTERS(GetReduceRepeatSumSpr, GetReduceRepeatMaxMinSpr)
SPMD_GETTERS(GetAccVal, GetReduceMaxMinCount)

#undef SPMD_OPERANDS
#undef SPMD_MASK
#undef SPMD_STRIDES
#undef SPMD_ARGUMENTS
#undef SPMD_EXTREME
#undef SPMD_OF_GROUPS
#undef SPMD_GETTERS

}  // namespace AscendC

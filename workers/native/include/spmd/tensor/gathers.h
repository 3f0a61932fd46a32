// Operations whose addresses come from data: gathers and scatters by offset, and gathers by a bit for each element.
#pragma once
#include "spmd/tensor/arithmetic.h"

namespace AscendC {

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
    uint8_t src0BlockStride = DEFAULT_BLK_STRIDE;
    uint16_t repeatTimes = 0, src0RepeatStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src1RepeatStride = DEFAULT_REPEAT_STRIDE;

    constexpr GatherMaskParams() {}
    constexpr GatherMaskParams(uint8_t src0Block, uint16_t repeats, uint16_t src0Repeat, uint8_t src1Repeat)
        : src0BlockStride(src0Block), repeatTimes(repeats), src0RepeatStride(src0Repeat), src1RepeatStride(src1Repeat)
    {
    }
};

struct GatherRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstRepStride = DEFAULT_REPEAT_STRIDE;
    uint8_t dstBlkStride = DEFAULT_BLK_STRIDE, src0BlkStride = DEFAULT_BLK_STRIDE, src1BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t src0RepStride = DEFAULT_REPEAT_STRIDE, src1RepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false;

    constexpr GatherRepeatParams() {}
    constexpr GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep) : dstRepStride(dstRep), dstBlkStride(dstBlk) {}
};

}  // namespace AscendC

namespace spmd::tensor {

// Addresses have 32 bits on the device, so a sum wraps.
template <typename T>
inline T* at_offset(T* start, uint32_t base, uint32_t offset, uint32_t bytes)
{
    require_multiple("an offset", offset, bytes);
    if (ARCH_3510 && bytes <= 2) require_within("an offset", offset, 0, (bytes << 16) - 1);
    return in_ub(reinterpret_cast<T*>(spmd_ub + uint32_t(ub_offset(start) + base + offset)), bytes);
}

// The offsets, which count from the UB offset `base`, must not lead into the call's `lanes`. Only a scatter may put an
// element where it already is. The first loop over a repeat is vectorised, and mostly finds nothing.
__attribute__((noinline)) inline void check_offsets(bool scatters, const Strip& lanes, const Strip& places,
                                                    const Walk& walk, uint32_t base)
{
    OutOfReach rows{scatters ? "scatters-into-source" : "gathers-from-result", as_rows(lanes, walk)};
    const uint32_t first = ub_offset(lanes.start), bytes = rows.operand.bytes;
    for (uint32_t repeat = 0; repeat < walk.repeats && rows.is_at_risk; ++repeat) {
        const uint32_t* offsets = reinterpret_cast<const uint32_t*>(places.at(repeat, 0));
        const uint32_t width = walk.width_of(repeat);
        uint32_t inside = 0;
        for (uint32_t lane = 0; lane < width; ++lane) inside |= base + offsets[lane] - first < bytes;
        for (uint32_t lane = 0; inside != 0 && lane < width; ++lane) {
            const char* at = spmd_ub + uint32_t(base + offsets[lane]);
            if (walk.is_on(lane) && !(scatters && at == lanes.at(repeat, lane))) rows.check(at, lanes.size);
        }
    }
}

template <typename Given>
inline void gather(const Selection& selection, Strip dst, const Tensor<Given>& src, const Tensor<uint32_t>& offsets,
                   uint32_t base)
{
    using T = PrimT<Given>;
    require_multiple("srcBaseAddr", base, sizeof(T));
    const Walk walk = selection.walk(lanes_of<T>);
    if (walk.repeats == 0) return;
    Strip places = dense(offsets);
    places.fit(walk);
    dst.fit(walk);
    const Operand operands[] = {dst.operand(WRITTEN, walk), places.operand(READ, walk), rest_of(src, READ)};
    check_results_unread(as_rows(dst, walk), places, walk);
    const bool may_reach_result = overlap(operands[0], operands[2]);
    issue_flow(Pipe::V, operands, [=, from = src.data()](Flow& flow) {
        if (may_reach_result) check_offsets(false, dst, places, walk, ub_offset(from) + base);
        T values[lanes_of<T>];
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            LaneOrigins origins(flow);
            for_each_lane<uint32_t>(places, walk, repeat, [&](uint32_t lane, const uint32_t* offset) {
                flow.next();
                values[lane] = flow.read(2, at_offset(from, base, flow.read(1, offset), sizeof(T)));
                origins.set(lane, flow.origin);
            });
            store(0, dst, walk, repeat, values, origins);
        }
    });
}

// Of two different values for one place, the device may leave either: so to the checker the place is undefined.
template <typename Given>
inline void scatter(const Selection& selection, const Tensor<Given>& dst, Strip src, const Tensor<uint32_t>& offsets,
                    uint32_t base)
{
    using T = PrimT<Given>;
    require_multiple("dstBaseAddr", base, sizeof(T));
    const Walk walk = selection.walk(lanes_of<T>);
    if (walk.repeats == 0) return;
    Strip places = dense(offsets);
    places.fit(walk);
    src.fit(walk);
    const Operand operands[] = {rest_of(dst, WRITTEN), places.operand(READ, walk), src.operand(READ, walk)};
    const bool may_reach_source = overlap(operands[0], operands[2]);
    issue_flow(Pipe::V, operands, [=, to = dst.data()](Flow& flow) {
        if (may_reach_source) check_offsets(true, src, places, walk, ub_offset(to) + base);
        enum : uint8_t { FRESH, ONCE, CONTESTED };
        uint8_t states[CHECKED ? SPMD_UB_BYTES / sizeof(T) : 1] = {};
        T values[lanes_of<T>];
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            LaneOrigins origins(flow);
            load(2, src, walk, repeat, values, origins);
            for_each_lane<uint32_t>(places, walk, repeat, [&](uint32_t lane, const uint32_t* offset) {
                flow.origin = origins[lane];
                T* at = at_offset(to, base, flow.read(1, offset), sizeof(T));
                uint8_t& state = states[CHECKED ? ub_offset(at) / sizeof(T) : 0];
                const bool differs = bits_as<uint64_t>(*at) != bits_as<uint64_t>(values[lane]);
                state = state == FRESH ? uint8_t(ONCE) : differs ? uint8_t(CONTESTED) : state;
                flow.write(0, at, values[lane]);
                if (state == CONTESTED) flow.spoiled(0, at, sizeof(T));
            });
        }
    });
}

inline uint8_t fixed_pattern(uint8_t number)
{
    constexpr uint8_t patterns[] = {0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};
    require_within("src1Pattern", number, 1, sizeof patterns);
    return patterns[number - 1];
}

// The bits are `fixed`, over and over, or if that is 0 they come from `patterns`.
template <typename Given>
inline uint64_t gather_by_bits(const Tensor<Given>& dst, const Tensor<Given>& src, const Tensor<uint8_t>& patterns,
                               uint8_t fixed, bool is_counted, uint32_t count, const AscendC::GatherMaskParams& params,
                               bool waits = true)
{
    using T = PrimT<Given>;
    require_type<T, WORDS | INTEGERS_8, WORDS>();
    if (is_counted) require_within("mask", count, 1, UINT32_MAX);
    if (ARCH_3510 && fixed != 0) check_reserve_used();
    const uint32_t width = is_counted ? count : lanes_of<T>;
    const Walk walk = Walk::of_first(width, params.repeatTimes, width);
    if (walk.repeats == 0) return 0;
    const Strip from = strided(src, params.src0BlockStride, params.src0RepeatStride);
    const uint64_t pitch = params.src1RepeatStride * BLOCK_BYTES;
    const Operand operands[] = {rest_of(dst, WRITTEN, uint64_t(width) * walk.repeats * sizeof(T)),
                                from.operand(READ, walk),
                                patterns.operand(READ, fixed ? 0 : (walk.repeats - 1) * pitch + (width + 7ull) / 8)};
    Held<uint64_t>* kept = &registers().gathered;
    issue_flow(Pipe::V, operands, [=, to = dst.data(), bits = patterns.data()](Flow& flow) {
        written_special(*kept) = {};
        const T* overwritten = nullptr;
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            for_each_lane<T>(from, walk, repeat, [&](uint32_t lane, const T* at) {
                flow.next();
                const uint8_t byte = fixed ? fixed : flow.read(2, bits + repeat * pitch + lane / 8);
                kept->origin = worst(kept->origin, flow.origin);
                if ((byte >> lane % 8 & 1) == 0) return;
                if (at >= to && at < to + kept->value && overwritten == nullptr) overwritten = at;
                flow.write(0, in_ub(to + kept->value++), flow.read(1, at));
            });
        }
        if (overwritten != nullptr) warn_at("reads-own-result", overwritten);
    });
    if (waits) wait_for_vector_pipe();
    return kept->value;
}

}  // namespace spmd::tensor

namespace AscendC {

#define SPMD_OPERANDS const LocalTensor<T>&dst, const LocalTensor<T>&src, const LocalTensor<uint32_t>&offsets

template <typename T>
__aicore__ inline void Gather(SPMD_OPERANDS, uint32_t srcBaseAddr, uint32_t count)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS, t::WORDS | t::also_on_3002(t::INTEGERS_8)>();
    t::gather(t::first(count), t::dense(dst), src, offsets, srcBaseAddr);
}

template <typename T>
__aicore__ inline void Gather(SPMD_OPERANDS, uint32_t srcBaseAddr, spmd::tensor::Mask mask, int64_t repeatTime,
                              uint16_t dstRepStride)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS & ~t::INTEGERS_8, t::WORDS>();
    t::gather(t::masked(mask, repeatTime).without_reserve(), t::strided(dst, 1, dstRepStride), src, offsets,
              srcBaseAddr);
}

template <typename T>
__aicore__ inline void Scatter(SPMD_OPERANDS, uint32_t dstBaseAddr, uint32_t count)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS, t::also_on_3002(t::WORDS | t::INTEGERS_8)>();
    t::scatter(t::first(count), dst, t::dense(src), offsets, dstBaseAddr);
}

template <typename T>
__aicore__ inline void Scatter(SPMD_OPERANDS, uint32_t dstBaseAddr, spmd::tensor::Mask mask, int64_t repeatTime,
                               uint8_t srcRepStride)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS & ~t::INTEGERS_8, t::also_on_3002(t::WORDS)>();
    t::scatter(t::masked(mask, repeatTime).without_reserve(), dst, t::strided(src, 1, srcRepStride), offsets,
               dstBaseAddr);
}

#undef SPMD_OPERANDS

template <typename Given>
__aicore__ inline void Gatherb(const LocalTensor<Given>& dst, const LocalTensor<Given>& src,
                               const LocalTensor<uint32_t>& offsets, int64_t repeatTime,
                               const GatherRepeatParams& repeatParams)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::NUMBERS, t::U16 | t::U32 | t::also_on_3002(t::WORDS | t::INTEGERS_8 | t::S64)>();
    spmd::require_within("repeatTime", repeatTime, 0, t::MAX_REPEATS);
    spmd::check_not_empty(repeatTime, true);
    if (repeatTime == 0) return;
    if (spmd::ARCH_3510 && repeatParams.dstBlkStride == 0) spmd_warn("zero-block-stride", 0, 0, 0);
    constexpr uint32_t lanes = t::lanes_of<T>, block_lanes = t::BLOCK_BYTES / sizeof(T);
    const t::Walk walk = t::Walk::of_first(lanes, repeatTime, lanes);
    const t::Strip to =
        t::strided(dst, repeatParams.dstBlkStride ? repeatParams.dstBlkStride : 1, repeatParams.dstRepStride);
    const spmd::Operand operands[] = {to.operand(spmd::WRITTEN, walk),
                                      offsets.operand(spmd::READ, repeatTime * DEFAULT_BLK_NUM * sizeof(uint32_t)),
                                      t::rest_of(src, spmd::READ)};
    const bool may_reach_result = to.has_dense_repeats(walk) && t::overlap(operands[0], operands[2]);
    spmd::issue_flow(spmd::Pipe::V, operands, [=, from = src.data(), places = offsets.data()](spmd::Flow& flow) {
        spmd::OutOfReach results{"gathers-from-result", t::as_rows(to, walk), may_reach_result};
        T values[lanes];
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            t::LaneOrigins origins(flow);
            for (uint32_t lane = 0; lane < lanes; ++lane) {
                flow.next();
                const uint32_t offset = flow.read(1, places + (repeat * lanes + lane) / block_lanes);
                const T* block = t::at_offset(from, 0, offset, t::BLOCK_BYTES);
                if (may_reach_result) results.check(block, t::BLOCK_BYTES);
                values[lane] = flow.read(2, block + lane % block_lanes);
                origins.set(lane, flow.origin);
            }
            t::store(0, to, walk, repeat, values, origins);
        }
    });
}

template <typename T, typename U, GatherMaskMode = defaultGatherMaskMode>
__aicore__ inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                                  const LocalTensor<U>& src1Pattern, bool reduceMode, uint32_t mask,
                                  const GatherMaskParams& gatherMaskParams, uint64_t& rsvdCnt)
{
    static_assert(std::is_same_v<PrimT<U>, spmd::BitsOf<PrimT<T>>>,
                  "src1Pattern must be of unsigned integers as wide as the elements");
    spmd::tensor::reset_mask_and_mode();
    rsvdCnt = spmd::tensor::gather_by_bits(dst, src0, src1Pattern.template ReinterpretCast<uint8_t>(), 0, reduceMode,
                                           mask, gatherMaskParams);
}

template <typename T, GatherMaskMode = defaultGatherMaskMode>
__aicore__ inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t src1Pattern,
                                  bool reduceMode, uint32_t mask, const GatherMaskParams& gatherMaskParams,
                                  uint64_t& rsvdCnt)
{
    spmd::tensor::reset_mask_and_mode();
    rsvdCnt =
        spmd::tensor::gather_by_bits(dst, src0, src0.template ReinterpretCast<uint8_t>(),
                                     spmd::tensor::fixed_pattern(src1Pattern), reduceMode, mask, gatherMaskParams);
}

// Each vertical step sums hRepeat repeats of gathered blocks, which are weighted by repeat or by block.
template <typename Given>
__aicore__ inline void BilinearInterpolation(const LocalTensor<Given>& dst, const LocalTensor<Given>& src0,
                                             const LocalTensor<uint32_t>& src0Offset, const LocalTensor<Given>& src1,
                                             spmd::tensor::Mask mask, uint8_t hRepeat, bool repeatMode,
                                             uint16_t dstBlkStride, uint16_t vROffset, uint8_t vRepeat,
                                             const LocalTensor<uint8_t>& sharedTmpBuffer)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::F16, t::F16>();
    constexpr uint32_t lanes = t::lanes_of<T>, block_lanes = t::BLOCK_BYTES / sizeof(T);
    spmd::require_within("hRepeat", hRepeat, 1, t::MAX_REPEATS);
    spmd::require_within("vRepeat", vRepeat, 1, t::MAX_REPEATS);
    spmd::require_within("vROffset", vROffset, lanes, UINT16_MAX - 1);
    spmd::require_multiple("vROffset", vROffset, block_lanes);
    t::set_counter_mode(false);
    const t::Walk walk = t::masked(mask, vRepeat).without_reserve().walk(lanes);
    const t::Strip to = t::strided(dst, dstBlkStride, vROffset / block_lanes);
    const uint32_t steps = hRepeat * walk.repeats, blocks = steps * DEFAULT_BLK_NUM,
                   weights = repeatMode ? blocks : steps;
    const uint64_t spoiled = spmd::ARCH_3510 ? 0 : (blocks + weights) * t::BLOCK_BYTES;
    const spmd::Operand operands[] = {to.operand(spmd::WRITTEN, walk),
                                      src0Offset.operand(spmd::READ, blocks * sizeof(uint32_t)),
                                      t::rest_of(src0, spmd::READ), src1.operand(spmd::READ, weights * sizeof(T)),
                                      sharedTmpBuffer.operand(spmd::WRITTEN, spoiled)};
    if (t::overlap(operands[1], operands[3])) spmd::warn_at("sources-overlap", operands[1].start);
    const spmd::Operand of_places = operands[1], of_weights = operands[3];
    spmd::issue_flow(
        spmd::Pipe::V, operands,
        [=, from = src0.data(), places = src0Offset.data(), weight = src1.data(),
         spare = sharedTmpBuffer.data()](spmd::Flow& flow) {
            spmd::OutOfReach others[] = {{"sources-overlap", of_places}, {"sources-overlap", of_weights}};
            for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
                t::for_each_lane<T>(to, walk, repeat, [&](uint32_t lane, T* at) {
                    flow.next();
                    T sum = -T(0);
                    for (uint32_t step = repeat * hRepeat; step < (repeat + 1) * hRepeat; ++step) {
                        const uint32_t block = step * DEFAULT_BLK_NUM + lane / block_lanes;
                        const T* first = t::at_offset(from, 0, flow.read(1, places + block), t::BLOCK_BYTES);
                        for (spmd::OutOfReach& other : others) other.check(first + lane % block_lanes, sizeof(T));
                        const T x = flow.read(2, first + lane % block_lanes);
                        sum = t::apply<spmd::rule::Add>(
                            sum, t::apply<spmd::rule::Mul>(x, flow.read(3, weight + (repeatMode ? block : step))));
                    }
                    flow.write(0, at, sum);
                });
            }
            if (spoiled != 0) flow.spoiled(4, spare, spoiled);
        });
}

}  // namespace AscendC

// Sorting and merging records of 8 bytes, each a score and an index. The highest score comes first.
#pragma once
#include "spmd/tensor/elementwise.h"

namespace AscendC {

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

template <typename T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T>& src1, const LocalTensor<T>& src2, const LocalTensor<T>& src3,
                   const LocalTensor<T>& src4)
        : src1(src1), src2(src2), src3(src3), src4(src4)
    {
    }
};

struct MrgSort4Info {
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0, repeatTimes = 1;

    constexpr MrgSort4Info() {}
    constexpr MrgSort4Info(const uint16_t (&lengths)[MRG_SORT_ELEMENT_LEN], bool suspends, uint16_t valid,
                           uint16_t repeats)
        : MrgSort4Info(+lengths, suspends, valid, repeats)
    {
    }
    template <typename Lengths, typename = std::enable_if_t<std::is_pointer_v<Lengths>>>
    constexpr MrgSort4Info(const Lengths& lengths, bool suspends, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspends),
          validBit(valid),
          repeatTimes(repeats)
    {
    }
};

}  // namespace AscendC

namespace spmd::tensor {

constexpr uint32_t QUEUES = AscendC::MRG_SORT_ELEMENT_LEN, SORTED_AT_ONCE = 32;

// A half leaves the two bytes after it reserved.
template <typename T>
struct Scored {
    T score;
    uint32_t index;
};

// NaN is above every number, as in Max.
template <typename T>
inline bool outranks(T a, T b)
{
    return a > b || (a != a && b == b);
}

template <typename T>
inline void merge(Flow& flow, Scored<T>* to, const Scored<T>* const* queues, const uint16_t* lengths, uint32_t count,
                  bool suspends, Held<uint16_t[QUEUES]>& merged)
{
    written_special(merged) = {};
    for (uint16_t* taken = merged.value;;) {
        const Scored<T>* best = nullptr;
        uint32_t chosen = 0;
        for (uint32_t queue = 0; queue < count; ++queue) {
            if (taken[queue] == lengths[queue] && suspends) return;
            if (taken[queue] == lengths[queue]) continue;
            const Scored<T>* head = queues[queue] + taken[queue];
            if (best != nullptr && !outranks(head->score, best->score)) continue;
            best = head;
            chosen = queue;
        }
        if (best == nullptr) return;
        __builtin_memmove(in_ub(to), best, sizeof *to);
        flow.copied(0, to++, 1 + chosen, best, sizeof *best);
        ++taken[chosen];
    }
}

}  // namespace spmd::tensor

namespace AscendC {

template <typename Given>
__aicore__ inline void Sort32(const LocalTensor<Given>& dst, const LocalTensor<Given>& src0,
                              const LocalTensor<uint32_t>& src1, int32_t repeatTime)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::FLOATS, t::FLOATS>();
    spmd::require_within("repeatTime", repeatTime, 0, t::MAX_REPEATS);
    spmd::check_not_empty(repeatTime, true);
    const t::Walk walk = t::Walk::of_first(t::SORTED_AT_ONCE, repeatTime, t::SORTED_AT_ONCE);
    t::Strip sources[] = {t::dense(src0), t::dense(src1)};
    for (t::Strip& source : sources) {
        source.fit(walk);
        t::check_results_unread(t::result_rows(dst.data(), t::REPEAT_BYTES, t::REPEAT_BYTES, walk), source, walk);
    }
    const uint32_t count = repeatTime * t::SORTED_AT_ONCE;
    const spmd::Operand operands[] = {dst.operand(spmd::WRITTEN, count * sizeof(t::Scored<T>)),
                                      src0.operand(spmd::READ, count * sizeof(T)),
                                      src1.operand(spmd::READ, count * sizeof(uint32_t))};
    spmd::issue_flow(
        spmd::Pipe::V, operands,
        [=, to = reinterpret_cast<uint32_t*>(dst.data()), scores = src0.data(),
         indices = src1.data()](spmd::Flow& flow) {
            struct Entry {
                spmd::Held<T> score;
                spmd::Held<uint32_t> index;
            } sorted[t::SORTED_AT_ONCE];
            const auto take = [&](uint32_t operand, auto* at) {
                flow.next();
                return spmd::Held<std::remove_pointer_t<decltype(at)>>{flow.read(operand, at), flow.origin};
            };
            for (uint32_t start = 0; start < count; start += t::SORTED_AT_ONCE) {
                for (uint32_t i = 0; i < t::SORTED_AT_ONCE; ++i) {
                    const Entry entry{take(1, scores + start + i), take(2, indices + start + i)};
                    uint32_t place = i;
                    for (; place > 0 && t::outranks(entry.score.value, sorted[place - 1].score.value); --place)
                        sorted[place] = sorted[place - 1];
                    sorted[place] = entry;
                }
                for (uint32_t i = 0; i < t::SORTED_AT_ONCE; ++i) {
                    flow.origin = sorted[i].score.origin;
                    flow.write(0, to + 2 * (start + i), spmd::bits_as<uint32_t>(sorted[i].score.value));
                    flow.origin = sorted[i].index.origin;
                    flow.write(0, to + 2 * (start + i) + 1, sorted[i].index.value);
                }
            }
        });
}

template <typename T>
__aicore__ inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params)
{
    namespace t = spmd::tensor;
    using Record = t::Scored<T>;
    t::require_type<T, t::FLOATS, t::FLOATS>();
    if (params.validBit != 3 && params.validBit != 7 && params.validBit != 15)
        spmd_fault("valid-bits", params.validBit);
    spmd::require_within("repeatTimes", params.repeatTimes, 0, t::MAX_REPEATS);
    spmd::check_not_empty(params.repeatTimes, true);
    if (params.repeatTimes == 0) return;
    const uint32_t count = __builtin_popcount(params.validBit);
    const LocalTensor<T>* const tensors[] = {&src.src1, &src.src2, &src.src3, &src.src4};
    const Record* queues[t::QUEUES] = {};
    uint32_t total = 0;
    // Only four queues of one length that lie end to end can be repeated.
    bool can_repeat = count == t::QUEUES && !params.ifExhaustedSuspension;
    for (uint32_t i = 0; i < count; ++i) {
        spmd::require_within("an entry of elementLengths", params.elementLengths[i], 0, 4095);
        queues[i] = reinterpret_cast<const Record*>(tensors[i]->data());
        can_repeat &= params.elementLengths[i] == params.elementLengths[0] && queues[i] == queues[0] + total;
        total += params.elementLengths[i];
    }
    const uint32_t repeats = can_repeat ? params.repeatTimes : 1;
    const uint64_t bytes = repeats * total * sizeof(Record);
    spmd::Operand operands[1 + t::QUEUES] = {params.ifExhaustedSuspension ? t::rest_of(dst, spmd::WRITTEN, bytes)
                                                                          : dst.operand(spmd::WRITTEN, bytes)};
    for (uint32_t i = 0; i < t::QUEUES; ++i) {
        const uint64_t length = i < count ? (repeats - 1) * total + params.elementLengths[i] : 0;
        operands[1 + i] =
            t::aligned_to(sizeof(Record), *tensors[i < count ? i : 0], spmd::READ, length * sizeof(Record));
        if (!params.ifExhaustedSuspension) t::check_apart(operands[0], operands[1 + i]);
    }
    spmd::issue_flow(
        spmd::Pipe::V, operands,
        [=, to = reinterpret_cast<Record*>(dst.data()), merged = &t::registers().merged](spmd::Flow& flow) {
            for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
                const Record* own[t::QUEUES];
                for (uint32_t i = 0; i < count; ++i) own[i] = queues[i] + repeat * total;
                t::merge(flow, to + repeat * total, own, params.elementLengths, count, params.ifExhaustedSuspension,
                         *merged);
            }
        });
}

__aicore__ inline void GetMrgSortResult(uint16_t& mrgSortList1, uint16_t& mrgSortList2, uint16_t& mrgSortList3,
                                        uint16_t& mrgSortList4)
{
    const uint16_t* taken = spmd::tensor::read_register(spmd::tensor::registers().merged);
    mrgSortList1 = taken[0];
    mrgSortList2 = taken[1];
    mrgSortList3 = taken[2];
    mrgSortList4 = taken[3];
}

}  // namespace AscendC

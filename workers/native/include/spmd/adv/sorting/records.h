// The high-level calls on the records of Sort32 and MrgSort, each of which is a score and an index in 8 bytes.
#pragma once
#include "spmd/adv/sorting/ranking.h"
#include "spmd/tensor/sorts.h"

namespace AscendC {

// How many elements of T that many records take. The manual says bytes, but its example and real kernels index tensors
// with the result.
template <typename T>
__aicore__ inline uint32_t GetSortLen(uint32_t elemCount)
{
    SPMD_TAKES(spmd::adv::half_or_float<T>);
    return elemCount * (spmd::scratch::SORT_RECORD / sizeof(T));
}

template <typename T>
__aicore__ inline uint32_t GetSortOffset(uint32_t elemOffset)
{
    return GetSortLen<T>(elemOffset);
}

// These chips sort plain scores, so `concat` only becomes another name for `src`. Kernels pass it with no memory.
template <typename T>
__aicore__ inline void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>& tmp,
                              int32_t repeatTime)
{
    (void)tmp;
    SPMD_TAKES(spmd::adv::half_or_float<T>);
    spmd::require_within("repeatTime", repeatTime, 0, INT32_MAX);
    concat = src;
}

// Makes 32 records for each repeat, with the highest score first: of all if isFullSort, or else of each repeat.
template <typename T, bool isFullSort>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
                            const LocalTensor<T>& tmp, int32_t repeatTime)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T>);
    spmd::require_within("repeatTime", repeatTime, 0, spmd::tensor::MAX_REPEATS);
    if (!isFullSort || repeatTime <= 1) return Sort32(dst, concat, index, repeatTime);
    const uint32_t count = repeatTime * spmd::tensor::SORTED_AT_ONCE;
    adv::call(tmp.template ReinterpretCast<uint8_t>(), spmd::scratch::for_records(count), adv::Overlap::Allowed,
              {adv::writes(dst, GetSortLen<T>(count)), adv::reads(concat, count), adv::reads(index, count)},
              [count, words = reinterpret_cast<uint32_t*>(dst.data()), scores = concat.data(),
               indices = index.data()](spmd::Flow& flow) {
                  adv::Ranking ranking(count);
                  ranking.read_and_sort(flow, 1, scores, indices, adv::Order::Descending);
                  for (uint32_t i = 0; i < count; ++i) {
                      ranking[i].write_value(flow, 0, words + 2 * i);
                      ranking[i].write_index(flow, 0, words + 2 * i + 1);
                  }
              });
}

// Parts 32 records for each repeat into their scores and their indices.
template <typename T>
__aicore__ inline void Extract(const LocalTensor<T>& dstValue, const LocalTensor<uint32_t>& dstIndex,
                               const LocalTensor<T>& sorted, int32_t repeatTime)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T>);
    // Real kernels for the 3510 go beyond the manual's limit, as far as UB lets them.
    spmd::require_within("repeatTime", repeatTime, 0, spmd::ARCH_3510 ? UINT16_MAX : spmd::tensor::MAX_REPEATS);
    const uint32_t count = repeatTime * spmd::tensor::SORTED_AT_ONCE;
    spmd::issue_flow(
        spmd::Pipe::V,
        {adv::writes(dstValue, count), adv::writes(dstIndex, count), adv::reads(sorted, GetSortLen<T>(count))},
        [count, scores = dstValue.data(), indices = dstIndex.data(),
         records = reinterpret_cast<const spmd::tensor::Scored<T>*>(sorted.data())](spmd::Flow& flow) {
            for (uint32_t i = 0; i < count; ++i) {
                flow.next();
                flow.write(0, scores + i, flow.read(2, &records[i].score));
                flow.next();
                flow.write(1, indices + i, flow.read(2, &records[i].index));
            }
        });
}

// With isExhaustedSuspension it waits for the merge, and gives the number of records that it took from each list.
template <typename T, bool isExhaustedSuspension = false>
__aicore__ inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& sortList,
                               const uint16_t elementCountList[4], uint32_t sortedNum[4], uint16_t validBit,
                               int32_t repeatTime)
{
    namespace t = spmd::tensor;
    spmd::require_within("repeatTime", repeatTime, 1, t::MAX_REPEATS);
    MrgSort(dst, sortList, MrgSort4Info(elementCountList, isExhaustedSuspension, validBit, repeatTime));
    if constexpr (isExhaustedSuspension) {
        t::wait_for_vector_pipe();
        const uint16_t* taken = t::held_now(t::registers().merged);
        for (uint32_t i = 0; i < t::QUEUES; ++i) sortedNum[i] = taken[i];
    }
}

}  // namespace AscendC

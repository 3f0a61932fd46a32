// The forms of Sort that take a SortConfig, and give plain values and indices.
#pragma once
#include "spmd/adv/sorting/ranking.h"
#include "tiling/sort_configs.h"

namespace spmd::adv {

// `indices` is how many tensors of indices the form has: none, the result's, or the source's too.
template <AscendC::SortType type, bool descends, bool reuses_source, int indices, typename T, typename U>
inline void sort_values(const Tensor<T>& dst, const Tensor<U>& dst_index, const Tensor<T>& src,
                        const Tensor<U>& src_index, const Scratch& scratch, uint32_t count)
{
    constexpr bool merges = type == AscendC::SortType::MERGE_SORT;
    SPMD_ONLY_3510(T);
    SPMD_TAKES(merges ? half_or_float<T> && std::is_same_v<U, uint32_t>
                      : is_sortable<T> && std::is_integral_v<U> && sizeof(U) >= 4);
    if (merges) require_multiple("with MERGE_SORT, calCount", count, 32);
    // Merging leaves what it likes in the rest of a record's room for each element.
    const uint64_t room = uint64_t(count) * (merges ? scratch::SORT_RECORD / sizeof(T) : 1);
    call(scratch, {scratch::ONE_REPEAT, scratch::for_sort(count, sizeof(T), merges)}, Overlap::Refused,
         {writes(dst, room), writes(dst_index, indices > 0 ? count : 0), reads(src, count),
          reads(src_index, indices > 1 ? count : 0)},
         [=, to = dst.data(), to_index = dst_index.data(), from = src.data(),
          from_index = src_index.data()](Flow& flow) {
             Ranking ranking(count);
             ranking.read_and_sort(flow, 2, from, from_index, descends ? Order::Descending : Order::Ascending);
             for (uint32_t i = 0; i < count; ++i) {
                 ranking[i].write_value(flow, 0, to + i);
                 if (indices > 0) ranking[i].write_index(flow, 1, to_index + i);
             }
             flow.spoiled(0, to + count, (room - count) * sizeof(T));
         });
    if (reuses_source) spoil_source(reads(src, count), writes(dst, count));
}

}  // namespace spmd::adv

namespace AscendC {

inline constexpr SortConfig DEFAULT_SORT_CONFIG{};

template <typename T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            const LocalTensor<uint8_t>& sharedTmpBuffer, uint32_t calCount)
{
    const LocalTensor<uint32_t> none;
    spmd::adv::sort_values<config.type, config.isDescend, isReuseSource, 0>(dst, none, src, none, sharedTmpBuffer,
                                                                            calCount);
}

template <typename T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& dstIndex, const LocalTensor<T>& src,
                            const LocalTensor<uint8_t>& sharedTmpBuffer, uint32_t calCount)
{
    spmd::adv::sort_values<config.type, config.isDescend, isReuseSource, 1>(dst, dstIndex, src, {}, sharedTmpBuffer,
                                                                            calCount);
}

template <typename T, typename U, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<U>& dstIndex, const LocalTensor<T>& src,
                            const LocalTensor<U>& srcIndex, const LocalTensor<uint8_t>& sharedTmpBuffer,
                            uint32_t calCount)
{
    spmd::adv::sort_values<config.type, config.isDescend, isReuseSource, 2>(dst, dstIndex, src, srcIndex,
                                                                            sharedTmpBuffer, calCount);
}

template <typename T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t calCount)
{
    Sort<T, isReuseSource, config>(dst, src, LocalTensor<uint8_t>(), calCount);
}

template <typename T, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& dstIndex, const LocalTensor<T>& src,
                            uint32_t calCount)
{
    Sort<T, isReuseSource, config>(dst, dstIndex, src, LocalTensor<uint8_t>(), calCount);
}

template <typename T, typename U, bool isReuseSource = false, const SortConfig& config = DEFAULT_SORT_CONFIG>
__aicore__ inline void Sort(const LocalTensor<T>& dst, const LocalTensor<U>& dstIndex, const LocalTensor<T>& src,
                            const LocalTensor<U>& srcIndex, uint32_t calCount)
{
    Sort<T, U, isReuseSource, config>(dst, dstIndex, src, srcIndex, LocalTensor<uint8_t>(), calCount);
}

}  // namespace AscendC

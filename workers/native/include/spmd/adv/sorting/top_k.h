// TopK: the k largest or smallest values of each row, with their indices.
#pragma once
#include "spmd/adv/sorting/ranking.h"
#include "tiling/sort_configs.h"

namespace AscendC {

// There are `outter` rows, which are `inner` elements apart and have `n` values each.
struct TopKInfo {
    int32_t outter = 1, inner = 0, n = 0;
};

inline constexpr TopKConfig defaultTopKConfig{};

// The shape comes from `topKInfo`, so the tiling may be empty.
template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode topkMode = TopKMode::TOPK_NORMAL, const TopKConfig& config = defaultTopKConfig>
__aicore__ inline void TopK(const LocalTensor<T>& dstValue, const LocalTensor<int32_t>& dstIndex,
                            const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndex,
                            const LocalTensor<bool>& finish, const LocalTensor<uint8_t>& tmp, int32_t k,
                            const TopkTiling&, const TopKInfo& topKInfo, bool isLargest = true)
{
    namespace adv = spmd::adv;
    constexpr TopKOrder fixed_order = config.order;
    constexpr bool merges = config.algo == TopKAlgo::MERGE_SORT, sorts = merges || config.sorted;
    constexpr bool is_small = topkMode == TopKMode::TOPK_NSMALL;
    static_assert(spmd::ARCH_3510 || merges, "the chosen chip has no choice of algorithm for this call");
    SPMD_TAKES(merges ? adv::half_or_float<T> : adv::is_sortable<T>);

    spmd::require_within("outter", topKInfo.outter, 1, INT32_MAX);
    if (is_small) spmd::require_equal("with TOPK_NSMALL, inner", topKInfo.inner, 32);
    spmd::require_within("inner", topKInfo.inner, 1, merges ? 4096 : INT32_MAX);
    if (merges || topKInfo.outter > 1) spmd::require_multiple("inner", topKInfo.inner, 32);
    spmd::require_within("n", topKInfo.n, 1, topKInfo.inner);
    spmd::require_within("k", k, 1, topKInfo.n);
    if (is_small || !merges) spmd::require_equal("with TOPK_NSMALL or RADIX_SELECT, isHasfinish", isHasfinish, false);

    const bool largest = fixed_order == TopKOrder::UNSET ? isLargest : fixed_order == TopKOrder::LARGEST;
    const adv::Order rising = merges ? adv::Order::AscendingAfterNan : adv::Order::Ascending;
    const adv::Order order = largest ? adv::Order::Descending : rising;

    // In the normal mode each row of results starts a block, and all rows share one row of indices.
    const uint64_t rows = topKInfo.outter, inner = topKInfo.inner, n = topKInfo.n;
    const uint64_t value_pitch = is_small ? k : spmd::round_up(k, adv::PER_BLOCK<T>);
    const uint64_t index_pitch = is_small ? k : spmd::round_up(k, adv::PER_BLOCK<int32_t>);
    const uint64_t src_index_pitch = is_small ? inner : 0;
    const spmd::Operand results = adv::writes(dstValue, (rows - 1) * value_pitch + k);
    const spmd::Operand sources = adv::reads(src, (rows - 1) * inner + n);
    adv::call(tmp, adv::ScratchSizes::for_elements(inner * sizeof(T)), adv::Overlap::Refused,
              {results, adv::writes(dstIndex, (rows - 1) * index_pitch + k), sources,
               adv::reads(srcIndex, isInitIndex ? (rows - 1) * src_index_pitch + n : 0),
               adv::reads(finish, isHasfinish ? rows : 0)},
              [=, to = dstValue.data(), to_index = dstIndex.data(), from = src.data(), from_index = srcIndex.data(),
               finished = reinterpret_cast<const uint8_t*>(finish.data())](spmd::Flow& flow) {
                  adv::Ranking ranking(n);
                  for (uint64_t row = 0; row < rows; ++row) {
                      const int32_t* indices = isInitIndex ? from_index + row * src_index_pitch : nullptr;
                      ranking.read_and_sort(flow, 2, from + row * inner, indices, order);
                      ranking.spread_undefined_to_first(k);
                      if (!sorts) ranking.unsort_first(k);
                      for (int32_t i = 0; i < k; ++i) {
                          ranking[i].write_value(flow, 0, to + row * value_pitch + i);
                          flow.next();
                          const bool is_finished = isHasfinish && flow.read(4, finished + row);
                          if (!is_finished && flow.origin < ranking[i].index_origin)
                              flow.origin = ranking[i].index_origin;
                          flow.write(1, to_index + row * index_pitch + i, is_finished ? n : ranking[i].index);
                      }
                  }
              });
    if (isReuseSrc && spmd::ARCH_3510 && std::is_same_v<T, float>) adv::spoil_source(sources, results);
}

template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode topkMode = TopKMode::TOPK_NORMAL, const TopKConfig& config = defaultTopKConfig>
__aicore__ inline void TopK(const LocalTensor<T>& dstValue, const LocalTensor<int32_t>& dstIndex,
                            const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndex,
                            const LocalTensor<bool>& finish, int32_t k, const TopkTiling& tiling,
                            const TopKInfo& topKInfo, bool isLargest = true)
{
    TopK<T, isInitIndex, isHasfinish, isReuseSrc, topkMode, config>(
        dstValue, dstIndex, src, srcIndex, finish, LocalTensor<uint8_t>(), k, tiling, topKInfo, isLargest);
}

}  // namespace AscendC

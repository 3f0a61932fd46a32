// The high-level calls whose elements follow from those before: Arange and CumSum.
#pragma once
#include "spmd/adv/elements.h"

namespace AscendC {

template <typename T>
__aicore__ inline void Arange(const LocalTensor<T>& dst, T firstValue, T diffValue, int32_t count)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(spmd::rule::on_2201<T> || (spmd::ARCH_3510 && std::is_same_v<T, int64_t>));
    spmd::require_within("count", count, 1, INT32_MAX);
    if (diffValue < 0) spmd_warn("negative-step", 0, 0, 0);
    adv::fill<adv::Overlap::Allowed>(dst, adv::Scratch::not_needed(), count, [=](spmd::Flow&, uint32_t i) {
        if constexpr (spmd::is_float<T>) {
            return adv::rounded<T>(double(firstValue) + double(diffValue) * i);
        } else {
            return T(spmd::rule::wrapping(firstValue) + spmd::rule::wrapping(diffValue) * i);
        }
    });
}

template <typename T>
__aicore__ inline void ArithProgression(const LocalTensor<T>& dst, T firstValue, T diffValue, int32_t count)
{
    Arange(dst, firstValue, diffValue, count);
}

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};

struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};

template <typename T, const CumSumConfig& config = defaultCumSumConfig>
__aicore__ inline void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
                              const LocalTensor<uint8_t>& sharedTmpBuffer, const CumSumInfo& info)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T>);
    static_assert(spmd::ARCH_3510 || config.algorithm == CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE,
                  "the chosen chip has no choice of algorithm for this call");
    spmd::require_within("outter", info.outter, 1, INT32_MAX);
    spmd::require_within("inner", info.inner, 1, INT32_MAX);
    spmd::require_multiple("inner", info.inner, adv::PER_BLOCK<T>);
    const uint64_t inner = info.inner, size = info.outter * inner;
    constexpr bool by_rows = config.isLastAxis, keeps_last = config.outputLastRow;
    const uint64_t lines = by_rows ? info.outter : inner, length = size / lines;
    adv::call(sharedTmpBuffer, spmd::scratch::ONE_BLOCK, adv::Overlap::Allowed,
              {adv::writes(dst, size), adv::writes(lastRow, keeps_last ? inner : 0), adv::reads(src, size)},
              [=, to = dst.data(), last = lastRow.data(), from = src.data()](spmd::Flow& flow) {
                  for (uint64_t line = 0; line < lines; ++line) {
                      flow.next();
                      float total = -0.0f;
                      for (uint64_t i = 0; i < length; ++i) {
                          const uint64_t at = by_rows ? line * inner + i : i * inner + line;
                          total += flow.read(2, from + at);
                          flow.write(0, to + at, adv::rounded<T>(total));
                          if (keeps_last && at + inner >= size) flow.write(1, last + at % inner, to[at]);
                      }
                  }
              });
}

template <typename T, const CumSumConfig& config = defaultCumSumConfig>
__aicore__ inline void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
                              const CumSumInfo& info)
{
    CumSum<T, config>(dst, lastRow, src, LocalTensor<uint8_t>(), info);
}

}  // namespace AscendC

// SoftMax over rows that come a part at a time: each call may update the max and sum of the calls before.
#pragma once
#include "spmd/adv/softmax_rows.h"

namespace AscendC {

struct SoftMaxParams {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
    float alpha = 0.9375;
};

}  // namespace AscendC

namespace spmd::adv {

// What a call gives for each row, and what it is given of the calls before. Only an update uses the last three.
template <typename T, typename S>
struct Statistics {
    const Tensor<S>&sum, &max;
    const Tensor<T>& exp_max;
    const Tensor<S>&in_sum, &in_max;
};

// The first version divides by the sum, and the second leaves that to its caller. `own_max` is null, or gets the max
// of this part alone.
template <bool divides, typename T, typename S>
inline void flash(const Tensor<T>& dst, const Tensor<T>& src, Statistics<T, S> all, const Tensor<S>* own_max,
                  const Scratch& scratch, Rows rows, bool updates, bool fills_blocks)
{
    const uint32_t lanes = fills_blocks ? PER_BLOCK<S> : 1, exp_lanes = fills_blocks ? PER_BLOCK<T> : 1;
    const uint64_t count = rows.count, updated = updates ? count : 0;
    const Tensor<S> own = own_max ? *own_max : Tensor<S>();
    const Matrix<T> y(dst, rows, 0), x(src, rows, 5);
    const Column<S> sums(all.sum, 1, lanes), maxima(all.max, 2, lanes), own_maxima(own, 4, own_max != nullptr);
    const Column<S> old_sums(all.in_sum, 6, lanes), old_maxima(all.in_max, 7, lanes);
    const Column<T> scales(all.exp_max, 3, exp_lanes);
    call(scratch, rows.scratch_bytes(), Overlap::Allowed,
         {writes(dst, rows.size()), writes(all.sum, count * lanes), writes(all.max, count * lanes),
          writes(all.exp_max, updated * exp_lanes), writes(own, updated * own_maxima.lanes), reads(src, rows.size()),
          reads(all.in_sum, updated * lanes), reads(all.in_max, updated * lanes)},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 float most = x.max(flow, row), scale = 0;
                 if (updates) {
                     own_maxima.write(flow, row, most);
                     const float old = old_maxima.read(flow, row);
                     most = rule::Max::apply(most, old);
                     scale = __builtin_expf(old - most);
                 }
                 maxima.write(flow, row, most);
                 const auto power = [&](uint32_t column) { return __builtin_expf(x.read(flow, row, column) - most); };
                 const float added = divides ? x.sum(power) : y.write(flow, row, power);
                 if (updates && !divides) scales.write(flow, row, scale);
                 const float kept = updates ? scale * old_sums.read(flow, row) : 0, total = kept + added;
                 if (divides) y.write(flow, row, [&](uint32_t column) { return power(column) / total; });
                 if (updates && divides) scales.write(flow, row, kept / total);
                 sums.write(flow, row, total);
             }
         });
}

// A row of the third version, which shifts each eighth of it by how far its mean is from the row's.
class ShiftedRow {
public:
    static constexpr uint32_t PARTS = 8;

    // `means` is not read unless the call updates.
    ShiftedRow(Flow& flow, const Matrix<half>& x, const Column<float>& means, uint32_t row,
               const AscendC::SoftMaxParams& params, bool updates)
        : flow(flow), x(x), row(row), part_length(x.rows.columns / PARTS)
    {
        // The manual's means are of the first 512 columns in runs of 64, and of the rest in runs of 8.
        double sums[PARTS] = {}, total = 0;
        for (uint32_t k = 0; k < x.rows.columns; ++k) sums[k < 512 ? k / 64 : k / 8 % PARTS] += x.read(flow, row, k);
        for (const double sum : sums) total += sum;
        const double own = total / x.rows.columns, gain = params.alpha / (1.0 - params.alpha);
        const double old = updates ? means.read(flow, row) : own;
        const double running = updates ? (own + old * (params.loopCnt - 1)) / params.loopCnt : own;
        for (uint32_t part = 0; part < PARTS; ++part)
            shifts[part] = (own - sums[part] / part_length - (own - running)) * gain;
        mean = running;
        old_shift = (old - running) * gain;
    }

    float operator[](uint32_t column) const { return x.read(flow, row, column) - shifts[column / part_length]; }

    float mean, old_shift;

private:
    Flow& flow;
    const Matrix<half>& x;
    uint32_t row, part_length;
    float shifts[PARTS];
};

// The call has more operands than an instruction can, so it is issued as two. Of what the second reads, the first
// changes only the max.
template <typename T>
inline void flash_shifted(const Tensor<T>& dst, const Tensor<T>& src, const Tensor<float>& mean,
                          const Tensor<float>& in_mean, Statistics<T, float> all, const Scratch& scratch,
                          AscendC::SoftMaxParams params, bool updates)
{
    require_multiple("srcM", params.srcM, 8);
    require_multiple("srcK", params.srcK, 64);
    require_within("srcK", params.srcK, 512, INT32_MAX);
    require_equal("oriSrcM", params.oriSrcM, params.srcM);
    require_equal("oriSrcK", params.oriSrcK, params.srcK);
    require_equal("splitMeanCnt", params.splitMeanCnt, ShiftedRow::PARTS);
    if (updates) require_within("loopCnt", params.loopCnt, 1, UINT32_MAX);
    const Rows rows{params.srcM, params.srcK, params.srcK, false};
    const uint64_t statistics = uint64_t(rows.count) * PER_BLOCK<float>, updated = updates ? statistics : 0;

    const Matrix<T> x(src, rows, 3), y(dst, rows, 0);
    const Column<float> sums(all.sum, 0), maxima(all.max, 2), means(mean, 1);
    const Column<float> old_means(in_mean, 4), old_sums(all.in_sum, 5), old_maxima(all.in_max, 6);
    const Column<T> scales(all.exp_max, 1);
    call(scratch, rows.scratch_bytes(), Overlap::Allowed,
         {writes(all.sum, statistics), writes(all.exp_max, 2 * updated), writes(all.max, statistics),
          reads(src, rows.size()), reads(in_mean, updated), reads(all.in_sum, updated), reads(all.in_max, updated)},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 const ShiftedRow shifted(flow, x, old_means, row, params, updates);
                 const float old = updates ? old_maxima.read(flow, row) + shifted.old_shift : -__builtin_inff();
                 float most = old;
                 for (uint32_t k = 0; k < rows.columns; ++k) most = rule::Max::apply(most, shifted[k]);
                 maxima.write(flow, row, most);
                 float total = x.sum([&](uint32_t k) { return __builtin_expf(shifted[k] - most); });
                 if (updates) {
                     scales.write(flow, row, __builtin_expf(old - most));
                     total += __builtin_expf(old - most) * old_sums.read(flow, row);
                 }
                 sums.write(flow, row, total);
             }
         });
    call(scratch, rows.scratch_bytes(), Overlap::Allowed,
         {writes(dst, rows.size()), writes(mean, statistics), reads(all.max, statistics), reads(src, rows.size()),
          reads(in_mean, updated)},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 const ShiftedRow shifted(flow, x, old_means, row, params, updates);
                 means.write(flow, row, shifted.mean);
                 const float most = maxima.read(flow, row);
                 y.write(flow, row, [&](uint32_t k) { return __builtin_expf(shifted[k] - most); });
             }
         });
}

}  // namespace spmd::adv

namespace AscendC {

#define SPMD_OPERANDS                                                                                          \
    const LocalTensor<S>&sum, const LocalTensor<S>&max, const LocalTensor<T>&src, const LocalTensor<T>&expMax, \
        const LocalTensor<S>&inSum, const LocalTensor<S>&inMax

template <typename Named = void, bool isReuseSource = false, bool isBasicBlock = false, typename T, typename S>
__aicore__ inline void SoftmaxFlash(const LocalTensor<T>& dst, SPMD_OPERANDS, const LocalTensor<uint8_t>& scratch,
                                    const SoftMaxTiling& tiling, bool isUpdate = false,
                                    const SoftMaxShapeInfo& shape = {})
{
    namespace adv = spmd::adv;
    adv::check_types<Named, T, S>();
    const adv::Rows rows = adv::rows_of(src, tiling, shape, false, isBasicBlock);
    adv::flash<true, T, S>(dst, src, {sum, max, expMax, inSum, inMax}, nullptr, scratch, rows, isUpdate, true);
}

template <typename Named = void, bool isReuseSource = false, bool isBasicBlock = false, typename T, typename S>
__aicore__ inline void SoftmaxFlash(const LocalTensor<T>& dst, SPMD_OPERANDS, const SoftMaxTiling& tiling,
                                    bool isUpdate = false, const SoftMaxShapeInfo& shape = {})
{
    SoftmaxFlash<Named, false, isBasicBlock>(dst, sum, max, src, expMax, inSum, inMax, LocalTensor<uint8_t>(), tiling,
                                             isUpdate, shape);
}

#define SPMD_OPTIONS                                                                                           \
    bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
         const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG

template <typename Named = void, SPMD_OPTIONS, typename T, typename S>
__aicore__ inline void SoftmaxFlashV2(const LocalTensor<T>& dst, SPMD_OPERANDS, const LocalTensor<uint8_t>& scratch,
                                      const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {})
{
    namespace adv = spmd::adv;
    adv::check_types<Named, T, S>();
    constexpr bool fills_blocks = config.mode == SoftmaxMode::SOFTMAX_NORMAL;
    static_assert(fills_blocks || !isDataFormatNZ, "NZ takes no mode but SOFTMAX_NORMAL");
    constexpr SoftmaxConfig given = config;
    const adv::Rows rows = adv::rows_of(src, tiling, shape, isDataFormatNZ, isBasicBlock, given);
    adv::flash<false, T, S>(dst, src, {sum, max, expMax, inSum, inMax}, nullptr, scratch, rows, isUpdate, fills_blocks);
}

template <typename Named = void, SPMD_OPTIONS, typename T, typename S>
__aicore__ inline void SoftmaxFlashV2(const LocalTensor<T>& dst, SPMD_OPERANDS, const SoftMaxTiling& tiling,
                                      const SoftMaxShapeInfo& shape = {})
{
    SoftmaxFlashV2<Named, isUpdate, false, isBasicBlock, isDataFormatNZ, config>(
        dst, sum, max, src, expMax, inSum, inMax, LocalTensor<uint8_t>(), tiling, shape);
}

template <typename T, SPMD_OPTIONS, typename S>
__aicore__ inline void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& outReduceMax, SPMD_OPERANDS,
                                      const LocalTensor<uint8_t>& scratch, const SoftMaxTiling& tiling,
                                      const SoftMaxShapeInfo& shape = {})
{
    static_assert(std::is_same_v<S, T>, "with outReduceMax, all operands must have one element type");
    static_assert(config.mode == SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC && !isDataFormatNZ,
                  "with outReduceMax, the mode must be SOFTMAX_OUTPUT_WITHOUT_BRC and the format ND");
    constexpr SoftmaxConfig given = config;
    const spmd::adv::Rows rows = spmd::adv::rows_of(src, tiling, shape, false, isBasicBlock, given);
    spmd::adv::flash<false, T, S>(dst, src, {sum, max, expMax, inSum, inMax}, &outReduceMax, scratch, rows, isUpdate,
                                  false);
}

template <typename T, SPMD_OPTIONS, typename S>
__aicore__ inline void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<S>& outReduceMax, SPMD_OPERANDS,
                                      const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {})
{
    SoftmaxFlashV2<T, isUpdate, false, isBasicBlock, isDataFormatNZ, config>(
        dst, outReduceMax, sum, max, src, expMax, inSum, inMax, LocalTensor<uint8_t>(), tiling, shape);
}

template <typename T, typename U, SPMD_OPTIONS>
__aicore__ inline void SoftmaxFlashV3(const LocalTensor<T>& dst, const LocalTensor<U>& mean, const LocalTensor<U>& sum,
                                      const LocalTensor<U>& max, const LocalTensor<T>& src,
                                      const LocalTensor<T>& expMax, const LocalTensor<U>& inMean,
                                      const LocalTensor<U>& inSum, const LocalTensor<U>& inMax,
                                      const LocalTensor<uint8_t>& scratch, const SoftMaxTiling&,
                                      const SoftMaxParams& params)
{
    SPMD_TAKES(std::is_same_v<T, half> && std::is_same_v<U, float>);
    static_assert(!isDataFormatNZ && config.mode == SoftmaxMode::SOFTMAX_NORMAL,
                  "this call takes only the format ND and the mode SOFTMAX_NORMAL");
    spmd::adv::flash_shifted<T>(dst, src, mean, inMean, {sum, max, expMax, inSum, inMax}, scratch, params, isUpdate);
}

template <typename T, typename U, SPMD_OPTIONS>
__aicore__ inline void SoftmaxFlashV3(const LocalTensor<T>& dst, const LocalTensor<U>& mean, const LocalTensor<U>& sum,
                                      const LocalTensor<U>& max, const LocalTensor<T>& src,
                                      const LocalTensor<T>& expMax, const LocalTensor<U>& inMean,
                                      const LocalTensor<U>& inSum, const LocalTensor<U>& inMax,
                                      const SoftMaxTiling& tiling, const SoftMaxParams& params)
{
    SoftmaxFlashV3<T, U, isUpdate, false, false, isDataFormatNZ, config>(
        dst, mean, sum, max, src, expMax, inMean, inSum, inMax, LocalTensor<uint8_t>(), tiling, params);
}

#undef SPMD_OPERANDS
#undef SPMD_OPTIONS

__aicore__ constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t,
                                                            uint32_t dataTypeSize2, uint32_t localWorkSpaceSize,
                                                            bool = false, bool = false, bool = false,
                                                            bool isFlashOutputBrc = false)
{
    const uint32_t lanes = isFlashOutputBrc ? 1 : spmd::UB_ALIGNMENT / dataTypeSize2;
    return spmd::scratch::split_rows(shape.srcM, shape.srcK, lanes, localWorkSpaceSize);
}

}  // namespace AscendC

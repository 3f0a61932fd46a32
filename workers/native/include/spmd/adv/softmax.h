// SoftMax over whole rows, and its gradient.
#pragma once
#include "spmd/adv/softmax_rows.h"

namespace spmd::adv {

// The manual has LogSoftMax take the logarithm to base 10.
template <bool takes_logarithm, typename T, typename S>
inline void softmax(const Tensor<T>& dst, const Tensor<S>& sum, const Tensor<S>& max, bool has_statistics,
                    const Tensor<T>& src, const Scratch& scratch, Rows rows)
{
    const uint32_t lanes = has_statistics ? PER_BLOCK<S> : 0;
    const uint64_t statistics = uint64_t(rows.count) * lanes;
    const Matrix<T> y(dst, rows, 0), x(src, rows, 3);
    const Column<S> sums(sum, 1, lanes), maxima(max, 2, lanes);
    call(scratch, rows.scratch_bytes(), takes_logarithm ? Overlap::Refused : Overlap::Allowed,
         {writes(dst, rows.size()), writes(sum, statistics), writes(max, statistics), reads(src, rows.size())},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 const float most = x.max(flow, row);
                 const auto power = [&](uint32_t column) { return __builtin_expf(x.read(flow, row, column) - most); };
                 const float total = x.sum(power);
                 y.write(flow, row, [&](uint32_t column) {
                     return takes_logarithm ? __builtin_log10f(power(column) / total) : power(column) / total;
                 });
                 sums.write(flow, row, total);
                 maxima.write(flow, row, most);
             }
         });
}

template <typename T, typename S>
inline void simple_softmax(const Tensor<T>& dst, const Tensor<S>& sum, const Tensor<S>& max, const Tensor<T>& src,
                           const Scratch& scratch, Rows rows)
{
    const uint64_t statistics = uint64_t(rows.count) * PER_BLOCK<S>;
    const Matrix<T> y(dst, rows, 0), x(src, rows, 3);
    const Column<S> sums(sum, 1), maxima(max, 2);
    call(scratch, rows.scratch_bytes(), Overlap::Allowed,
         {writes(dst, rows.size()), reads(sum, statistics), reads(max, statistics), reads(src, rows.size())},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 const float total = sums.read(flow, row), most = maxima.read(flow, row);
                 y.write(flow, row,
                         [&](uint32_t column) { return __builtin_expf(x.read(flow, row, column) - most) / total; });
             }
         });
}

// The front part stops at the sum of each row's products.
template <typename T>
inline void softmax_gradient(const Tensor<T>& dst, const Tensor<T>& grad, const Tensor<T>& src, const Scratch& scratch,
                             Rows rows, bool is_front)
{
    const Matrix<T> z(dst, rows, 0), dy(grad, rows, 1), y(src, rows, 2);
    const Column<T> sums(dst, 0);
    call(scratch, rows.scratch_bytes(), Overlap::Allowed,
         {writes(dst, is_front ? uint64_t(rows.count) * PER_BLOCK<T> : rows.size()), reads(grad, rows.size()),
          reads(src, rows.size())},
         [=](Flow& flow) {
             for (uint32_t row = 0; row < rows.count; ++row) {
                 flow.next();
                 const float total = y.sum([&](uint32_t k) { return dy.read(flow, row, k) * y.read(flow, row, k); });
                 if (is_front) {
                     sums.write(flow, row, total);
                 } else {
                     z.write(flow, row,
                             [&](uint32_t k) { return (dy.read(flow, row, k) - total) * y.read(flow, row, k); });
                 }
             }
         });
}

// Only the 2201 takes the shape from the config of these calls.
template <const AscendC::SoftmaxConfig& config>
constexpr AscendC::SoftmaxConfig plain_config()
{
    static_assert(config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL, "only SoftmaxFlashV2 takes another mode");
    constexpr AscendC::SoftmaxConfig given = config;
    return ARCH_3510 ? AscendC::SoftmaxConfig{} : given;
}

}  // namespace spmd::adv

namespace AscendC {

#define SPMD_SOFTMAX_CALL(Name, ...)                                                                                  \
    template <typename Named = void, bool isReuseSource = false, bool isBasicBlock = false,                           \
              bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, typename T, typename S> \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,      \
                                const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,                       \
                                const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {})                      \
    {                                                                                                                 \
        namespace adv = spmd::adv;                                                                                    \
        adv::check_types<Named, T, S>();                                                                              \
        const adv::Rows rows =                                                                                        \
            adv::rows_of(src, tiling, shape, isDataFormatNZ, isBasicBlock, adv::plain_config<config>());              \
        __VA_ARGS__;                                                                                                  \
    }                                                                                                                 \
    template <typename Named = void, bool isReuseSource = false, bool isBasicBlock = false,                           \
              bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, typename T, typename S> \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,      \
                                const LocalTensor<T>& src, const SoftMaxTiling& tiling,                               \
                                const SoftMaxShapeInfo& shape = {})                                                   \
    {                                                                                                                 \
        Name<Named, false, isBasicBlock, isDataFormatNZ, config>(dst, sum, max, src, LocalTensor<uint8_t>(), tiling,  \
                                                                 shape);                                              \
    }
SPMD_SOFTMAX_CALL(SoftMax, adv::softmax<false>(dst, sum, max, true, src, scratch, rows))
SPMD_SOFTMAX_CALL(SimpleSoftMax, adv::simple_softmax(dst, sum, max, src, scratch, rows))
#undef SPMD_SOFTMAX_CALL

template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
__aicore__ inline void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const LocalTensor<uint8_t>& scratch, const SoftMaxTiling& tiling,
                               const SoftMaxShapeInfo& shape = {})
{
    namespace adv = spmd::adv;
    const adv::Rows rows = adv::rows_of(src, tiling, shape, false, isBasicBlock, adv::plain_config<config>());
    adv::softmax<false, T, T>(dst, {}, {}, false, src, scratch, rows);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
__aicore__ inline void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SoftMaxTiling& tiling,
                               const SoftMaxShapeInfo& shape = {})
{
    SoftMax<T, false, isBasicBlock, config>(dst, src, LocalTensor<uint8_t>(), tiling, shape);
}

template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
__aicore__ inline void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sum, const LocalTensor<T>& max,
                                  const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                                  const LogSoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {})
{
    spmd::adv::softmax<true>(dst, sum, max, true, src, scratch, spmd::adv::rows_of(src, tiling, shape, isDataFormatNZ));
}

template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
__aicore__ inline void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                                   const LocalTensor<uint8_t>& scratch, const SoftMaxTiling& tiling,
                                   bool isFront = false, const SoftMaxShapeInfo& shape = {})
{
    spmd::adv::softmax_gradient(dst, grad, src, scratch, spmd::adv::rows_of(src, tiling, shape, isDataFormatNZ),
                                isFront);
}

template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
__aicore__ inline void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                                   const SoftMaxTiling& tiling, bool isFront = false,
                                   const SoftMaxShapeInfo& shape = {})
{
    SoftmaxGrad<T, false, isDataFormatNZ>(dst, grad, src, LocalTensor<uint8_t>(), tiling, isFront, shape);
}

template <typename T, bool isBasicBlock = false, bool isDataFormatNZ = false>
__aicore__ inline void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                                        const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                                        const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {})
{
    const spmd::adv::Rows rows = spmd::adv::rows_of(src, tiling, shape, isDataFormatNZ, isBasicBlock);
    spmd::adv::softmax_gradient(dst, grad, src, scratch, rows, true);
}

template <typename T, bool isBasicBlock = false, bool isDataFormatNZ = false>
__aicore__ inline void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                                        const LocalTensor<T>& src, const SoftMaxTiling& tiling,
                                        const SoftMaxShapeInfo& shape = {})
{
    SoftmaxGradFront<T, isBasicBlock, isDataFormatNZ>(dst, grad, src, LocalTensor<uint8_t>(), tiling, shape);
}

// It returns a value to the scalar unit, which therefore waits for the V pipe.
template <typename T1, typename T2, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
__aicore__ inline bool AdjustSoftMaxRes(const LocalTensor<T1>& softMaxRes, const LocalTensor<T2>& maxTensor,
                                        uint32_t from, T1 to, const SoftMaxShapeInfo& shape)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T2>);
    static_assert(stepSizeMode == 0 || !isDataFormatNZ, "NZ takes no stepSizeMode but 0");
    const adv::Rows rows = adv::checked_rows<T1>(shape, isDataFormatNZ, false);
    const uint64_t lanes = stepSizeMode == 0 ? adv::PER_BLOCK<T2> : 1;
    bool found = false;
    if (spmd::ARCH_3510) spmd::tensor::check_reserve_used();
    spmd::issue_flow(
        spmd::Pipe::V, {adv::writes(softMaxRes, rows.size()), adv::reads(maxTensor, rows.count * lanes)},
        [=, &found, results = softMaxRes.data(), maxima = maxTensor.data()](spmd::Flow& flow) {
            for (uint32_t row = 0; row < rows.count; ++row) {
                flow.next();
                if (spmd::bits_as<spmd::BitsOf<T2>>(flow.read(1, maxima + row * lanes)) != spmd::BitsOf<T2>(from))
                    continue;
                found = true;
                for (uint32_t k = 0; k < rows.columns; ++k) flow.write(0, results + rows.at(row, k), to);
            }
        });
    spmd_wait_mark(spmd::Pipe::S, spmd_mark(spmd::Pipe::V));
    return found;
}

}  // namespace AscendC

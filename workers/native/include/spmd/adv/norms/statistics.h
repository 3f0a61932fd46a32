// What the normalisations share: their shapes, their operands as floats, and the mean and variance of a set of values.
#pragma once
#include "spmd/adv/norms/overloads.h"

namespace spmd::adv::norm {

// A tensor whose elements are computed as floats, and which operand of the instruction it is.
template <typename T>
struct Floats {
    T* start;
    uint32_t operand;

    Floats(const Tensor<T>& tensor, uint32_t operand) : start(tensor.data()), operand(operand) {}

    float read(Flow& flow, uint64_t index) const { return flow.read(operand, start + index); }
    void write(Flow& flow, uint64_t index, float value) const { flow.write(operand, start + index, rounded<T>(value)); }
};

// Rows that start `pitch` elements apart. The first `used` elements of each count, and the rest are padding.
struct Shape {
    uint32_t rows, pitch, used;

    uint64_t size() const { return uint64_t(rows) * pitch; }
    uint64_t at(uint64_t row, uint32_t column) const { return row * pitch + column; }
    ScratchSizes scratch_sizes() const { return {scratch::for_rows(1, used), scratch::for_rows(rows, used)}; }
};

// Of a tiling record for [B, S, H].
template <typename T, typename Tiling>
inline Shape shape_in(const Tiling& tiling, bool is_basic_block = false)
{
    SPMD_TAKES(half_or_float<T>);
    const int64_t rows = uint64_t(tiling.bLength) * tiling.sLength;
    require_within("bLength * sLength", rows, 1, INT32_MAX);
    require_within("hLength", tiling.hLength, 1, INT32_MAX);
    require_multiple("hLength", tiling.hLength, PER_BLOCK<T>);
    require_within("originalHLength", tiling.originalHLength, 1, tiling.hLength);
    if (is_basic_block) {
        require_multiple("with isBasicBlock, bLength * sLength", rows, 8);
        require_multiple("with isBasicBlock, hLength", tiling.hLength, 64);
        require_within("with isBasicBlock, hLength", tiling.hLength, 64, 2047);
    }
    return {uint32_t(rows), tiling.hLength, tiling.originalHLength};
}

template <typename Term>
inline double sum_of(uint32_t count, Term term)
{
    double total = 0;
    for (uint32_t i = 0; i < count; ++i) total += term(i);
    return total;
}

inline float reciprocal_deviation(float variance, float epsilon) { return 1 / __builtin_sqrtf(variance + epsilon); }

struct Moments {
    float mean, variance;
};

template <typename Value>
inline Moments moments_of(uint32_t count, Value value)
{
    const float mean = sum_of(count, value) / count;
    const auto square = [&](uint32_t i) {
        const double deviation = value(i) - mean;
        return deviation * deviation;
    };
    return {mean, float(sum_of(count, square) / count)};
}

// Each step depends on what had been read before the first, and on what it reads itself. So undefined padding reaches
// only the padding of the result.
template <typename Step>
inline void each_apart(Flow& flow, uint32_t count, Step step)
{
    const uint8_t shared = flow.origin;
    for (uint32_t i = 0; i < count; ++i) {
        step(i);
        flow.origin = shared;
    }
}

// For a call that lets only some of its operands overlap. Those that are written come first.
template <size_t count>
inline void keep_apart(const Operand (&operands)[count])
{
    require_apart(operands, count);
}

// For isReuseSource, which these calls follow only for float.
template <typename T, size_t count>
inline void spoil_if_reused(bool is_reused, const Operand& source, const Operand (&operands)[count])
{
    if (!is_reused || !std::is_same_v<T, float>) return;
    for (const Operand& result : operands) {
        if (result.written && first_shared(source, result) >= 0) return;
    }
    spoil(source);
}

}  // namespace spmd::adv::norm

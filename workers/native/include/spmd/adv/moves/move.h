// What the calls that only move elements have in common: each result is a source, a constant, or padding.
#pragma once
#include "spmd/adv/call.h"

namespace spmd::adv {

// In place of a source's index. The NPU may leave anything in an undefined element.
constexpr int64_t FROM_CONSTANT = -1, UNDEFINED = -2;

// The product of a shape. The limit is far above the size of UB, and only keeps the arithmetic from overflowing.
template <typename... Lengths>
inline uint32_t elements_of(Lengths... lengths)
{
    uint64_t product = 1;
    (require_within("the number of elements", product *= uint32_t(lengths), 0, INT32_MAX), ...);
    return product;
}

// Takes the innermost coordinate off an index.
inline uint32_t take_axis(uint32_t& index, uint32_t length)
{
    const uint32_t coordinate = index % length;
    index /= length;
    return coordinate;
}

template <typename T, typename Function>
inline void move(const Tensor<T>& dst, uint32_t results, const Tensor<T>& src, uint32_t sources, const Scratch& scratch,
                 Overlap overlap, Function source_of, Element<T> constant = {})
{
    call(scratch, scratch::ONE_BLOCK, overlap, {writes(dst, results), reads(src, sources)},
         [=, to = dst.data(), from = src.data()](Flow& flow) {
             for (uint32_t i = 0; i < results; ++i) {
                 const int64_t source = source_of(i);
                 flow.next();
                 if (source == UNDEFINED) {
                     flow.spoiled(0, to + i, sizeof(T));
                 } else {
                     flow.write(0, to + i, source == FROM_CONSTANT ? constant : flow.read(1, from + source));
                 }
             }
         });
}

template <typename T>
constexpr bool is_word = is_one_of<T, int16_t, uint16_t, half, int32_t, uint32_t, float>;

}  // namespace spmd::adv

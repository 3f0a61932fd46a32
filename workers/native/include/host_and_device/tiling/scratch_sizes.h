// How much of a temporary buffer each kind of high-level call uses, for the host's queries and for kernels alike.
//
// The manual gives no figures, so these are the emulator's own. They are small, so that a program whose buffer was
// sized for the NPU never has its own data taken for scratch by the checker.
#pragma once
#include "kernel_tiling/kernel_tiling.h"

namespace spmd::scratch {

// For reductions, CumSum, and the calls that move or filter elements.
constexpr uint32_t ONE_BLOCK = 32;

// A call on elements works in as many steps as its buffer needs, down to one repeat at a time.
constexpr uint32_t ONE_REPEAT = 256;

constexpr uint32_t in_blocks(uint64_t bytes)
{
    constexpr uint64_t most = UINT32_MAX / ONE_BLOCK * ONE_BLOCK;
    return uint32_t(bytes < most ? (bytes + ONE_BLOCK - 1) / ONE_BLOCK * ONE_BLOCK : most);
}

constexpr uint32_t for_elements(uint64_t bytes) { return bytes < ONE_REPEAT ? ONE_REPEAT : in_blocks(bytes); }

// A sort by merging goes back and forth between its result and a second list of records, each a score and an index.
constexpr uint32_t SORT_RECORD = 8;
constexpr uint32_t for_records(uint64_t count) { return in_blocks(count * SORT_RECORD); }

// A radix sort does so between two lists of keys.
constexpr uint32_t for_sort(uint64_t count, uint32_t element, bool merges)
{
    return for_elements(count * (merges ? SORT_RECORD : 2 * element));
}

// The SoftMax group works on whole rows, as floats.
constexpr uint32_t for_rows(uint64_t rows, uint64_t columns) { return in_blocks(rows * columns * sizeof(float)); }

// As many rows at a time as the workspace holds, in eights if it can. `lanes` is the length of a row of max or sum.
template <typename Tiling = SoftMaxTiling>
constexpr Tiling split_rows(uint32_t rows, uint32_t columns, uint32_t lanes, uint32_t workspace)
{
    const uint32_t fit = columns == 0 ? rows : workspace / for_rows(1, columns);
    const uint32_t split = fit >= rows ? rows : fit >= 8 ? fit / 8 * 8 : fit > 0 ? fit : 1;
    const uint32_t steps = split == 0 ? 0 : rows / split, tail = rows - steps * split;
    return {rows,  columns, rows * columns, rows,  lanes, rows * lanes,   split,       columns, split * columns,
            split, lanes,   split * lanes,  steps, tail,  tail * columns, tail * lanes};
}

}  // namespace spmd::scratch

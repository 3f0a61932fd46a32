// Addresses, and memory in lines of 64 bytes. A line's mask has a bit for each byte.
#pragma once
#include <algorithm>
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd::check {

constexpr uint32_t LINE_BYTES = 64;

// The checker's addresses are pointers into GM, or offsets into UB.
inline bool is_gm(uint64_t address) { return address >= GM_BASE; }

inline uint64_t line_start(uint64_t address) { return address - address % LINE_BYTES; }

inline uint64_t byte_mask(uint32_t offset, uint32_t bytes) { return UINT64_MAX >> (LINE_BYTES - bytes) << offset; }

// Whether the range is one aligned value of 1, 2, 4 or 8 bytes.
inline bool is_element(uint64_t address, uint64_t bytes)
{
    return bytes - 1 < 8 && ((address | bytes) & (bytes - 1)) == 0;
}

// Calls visit(offset, bytes) for each run of ones in the mask.
template <typename Visit>
void for_each_run(uint64_t mask, Visit visit)
{
    while (mask != 0) {
        const uint32_t offset = __builtin_ctzll(mask);
        const uint64_t zeros = ~(mask >> offset);
        const uint32_t bytes = zeros == 0 ? LINE_BYTES : __builtin_ctzll(zeros);
        visit(offset, bytes);
        mask &= ~byte_mask(offset, bytes);
    }
}

// Calls visit(line, offset, bytes) for each line that a range covers.
template <typename Visit>
__attribute__((always_inline)) inline void for_each_line(uint64_t address, uint64_t bytes, Visit visit)
{
    for (const uint64_t end = address + bytes; address < end;) {
        const uint32_t offset = address % LINE_BYTES, part = std::min<uint64_t>(end - address, LINE_BYTES - offset);
        visit(address - offset, offset, part);
        address += part;
    }
}

}  // namespace spmd::check

// Memory in lines of 64 bytes, with a bit for each byte.
#pragma once
#include <algorithm>
#include <cstdint>

namespace spmd::check {

constexpr uint32_t LINE_BYTES = 64;

inline uint64_t byte_mask(uint32_t offset, uint32_t bytes) { return UINT64_MAX >> (LINE_BYTES - bytes) << offset; }

// Whether it is one aligned value of up to 8 bytes.
inline bool is_element(uint64_t address, uint64_t bytes)
{
    return bytes - 1 < 8 && ((address | bytes) & (bytes - 1)) == 0;
}

// Calls visit(offset, bytes) for each run of ones.
template <typename Visit>
void for_each_run(uint64_t mask, Visit visit)
{
    while (mask != 0) {
        const uint32_t offset = __builtin_ctzll(mask);
        const uint32_t bytes = ~(mask >> offset) == 0 ? LINE_BYTES : __builtin_ctzll(~(mask >> offset));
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

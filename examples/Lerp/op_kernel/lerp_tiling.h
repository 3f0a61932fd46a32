// What the tiling function tells the kernel. Both sides include this file.
#pragma once
#include <stdint.h>

struct LerpTiling {
    uint64_t total;      // elements
    uint64_t per_block;  // whole tiles, so the last block may have fewer elements
    uint32_t tile;
    float weight;
};

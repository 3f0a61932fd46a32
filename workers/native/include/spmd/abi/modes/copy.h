// The special registers of copies.
#pragma once
#include <stdint.h>

namespace spmd {

// Two loops around each copy in one direction, the inner one first. Strides count bytes from start to start.
struct CopyLoops {
    uint32_t sizes[2] = {1, 1};
    uint64_t source_strides[2] = {}, target_strides[2] = {};
};

struct CopyModes {
    CopyLoops loads, stores;
    uint64_t padding = 0;  // the bits of one element
    bool has_padding = false;
    uint8_t atomic_choice = 0;      // CTRL[10:9], which stays while atomics are off
    uint8_t store_atomic_type = 0;  // of SetStoreAtomicConfig
};

}  // namespace spmd

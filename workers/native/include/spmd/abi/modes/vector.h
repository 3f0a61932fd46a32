// The special registers of tensor operations.
#pragma once
#include <stdint.h>

namespace spmd {

// What a register holds, and its origin for the checker.
template <typename T>
struct Held {
    T value;
    uint8_t origin;
};

struct VectorModes {
    // The scalar unit sets these, and an instruction takes them along when it is issued.
    bool mask_counts = false;  // counter mode: mask[0] is the number of elements
    uint64_t mask[2] = {~uint64_t(0), ~uint64_t(0)};
    uint64_t deq_scale = 0;

    // The V pipe writes these.
    Held<uint8_t[16]> compare_mask = {};
    Held<uint64_t> sum = {}, extreme = {}, extreme_index = {}, gathered = {};
    Held<uint16_t[4]> merged = {};
};

}  // namespace spmd

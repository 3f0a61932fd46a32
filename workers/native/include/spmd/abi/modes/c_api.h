// The special registers that only the C API sets one by one. The tensor API takes them as parameters.
#pragma once
#include <stdint.h>

namespace spmd {

struct CApiRegisters {
    static constexpr int ADDRESS_LISTS = 8, LIST_LENGTH = 8, DIMENSIONS = 5;

    void* address_lists[ADDRESS_LISTS][LIST_LENGTH] = {};
    uint64_t source_strides[DIMENSIONS] = {};
    uint32_t target_strides[DIMENSIONS] = {};
    uint64_t pad_counts = 0, pad_value = 0;
    uint64_t sync_base = 0;
};

}  // namespace spmd

#pragma once
#include <stdint.h>

#include "spmd/modes/c_api.h"

namespace spmd {

// What the API's classes keep for each block.
struct Resources {
    void* pipe = nullptr;
    uint32_t dynamic_start = 0;
    uint32_t declared_end = 0;  // where dynUBufSize ends, if the rest of UB is SIMT's
    uint32_t usable_end = 0;
    uint32_t mutex_ids = 0;
    CApiRegisters c_api;
};

}  // namespace spmd

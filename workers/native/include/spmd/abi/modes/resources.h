#pragma once
#include <stdint.h>

#include "spmd/abi/modes/c_api.h"

namespace spmd {

// What the API's classes keep for each block.
struct Resources {
    void* pipe = nullptr;
    uint32_t dynamic_start = 0;
    uint32_t declared_end = 0;  // where dynUBufSize ends, if the rest of UB is SIMT's
    uint32_t usable_end = 0;
    uint32_t mutex_ids = 0;
    bool pipe_ended = false;      // by its destructor, and the pipes have not been waited for since
    bool overflow_reset = false;  // CTRL[48] was last reset, and so goes back to the profile's value for the next block
    uint8_t* system_workspace = nullptr;
    CApiRegisters c_api;
};

}  // namespace spmd

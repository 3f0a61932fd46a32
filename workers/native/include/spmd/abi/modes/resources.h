#pragma once
#include <stdint.h>

#include "spmd/abi/generated.h"
#include "spmd/abi/modes/c_api.h"

namespace spmd {

// An event is the pipe that sets a flag and the one that waits for it.
constexpr uint32_t EVENT_CODES = PIPE_COUNT * PIPE_COUNT;
constexpr uint8_t event_code(Pipe from, Pipe to) { return uint8_t(from) * PIPE_COUNT + uint8_t(to); }

// Who holds the ids of one event, with a bit for each id.
struct EventIds {
    static constexpr uint32_t COUNT = 8;
    uint8_t of_queues = 0, of_program = 0;
};

// The ways of taking dynamic UB.
enum class UbWay : uint8_t { None, Pipe, Allocator, ExternArray };

// What the API's classes keep for each block.
struct Resources {
    void* pipe = nullptr;
    uint32_t dynamic_start = 0;
    uint32_t declared_end = 0;  // where dynUBufSize ends, if the rest of UB is SIMT's
    uint32_t usable_end = 0;
    UbWay ub_way = UbWay::None;  // the first that the block has used
    uint32_t mutex_ids = 0;
    uint32_t full_queue_depth = 0;  // that of the last queue which refused a tensor
    bool uses_reserve = false;      // a call or a VF may have kept data in the reserved end of UB
    bool pipe_ended = false;        // by its destructor, and the pipes have not been waited for since
    bool overflow_reset = false;  // CTRL[48] was last reset, and so goes back to the profile's value for the next block
    bool is_initialised = false;  // by InitSocState or a TPipe
    bool has_set_padding = false;
    EventIds event_ids[EVENT_CODES];
    uint8_t* system_workspace = nullptr;
    uint8_t* user_workspace = nullptr;  // only in an operator's launch
    CApiRegisters c_api;
};

}  // namespace spmd

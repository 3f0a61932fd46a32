// Finds flags that share an event id with a queue, ids that run out, and ids that are released or chosen wrongly.
//
// Method. Each pair of pipes has eight ids, which a TPipe hands out (spmd/basic/event_ids.h). A queue's buffer holds
// one from EnQue to DeQue, and one of the opposite event from FreeTensor to its next AllocTensor. For all that time the
// flag of that id is set. So it is a collision if the program sets that flag too, or if a queue takes an id whose flag
// the program has set and not yet waited for. All this is decided in the scalar unit's order, which no seed changes.
//
// Source. The manual's account of TQue, its limit on a position's buffers, and its pages on SetFlag and AllocEventID.
//
// What it can miss. The ids that high-level calls take for a moment are unknown. A WaitFlag that takes a queue's set is
// reported as a deadlock. Only the first time that a block runs out of ids is reported.
#pragma once
#include "../reporter.h"
#include "spmd/abi/state_hooks.h"

namespace spmd::check {

class EventIdChecker {
public:
    EventIdChecker(const BlockContext& block, const Reporter& reporter) : block(block), reporter(reporter) {}

    void start();
    void flag_issued(const void* frame, Pipe from, Pipe to, int id);
    void check(const void* frame, EventIdUse use, uint32_t event, int32_t id);

private:
    // The sites are those of the last such calls, or 0.
    struct Id {
        uint32_t set_at, taken_at, released_at;
        bool was_handed_out, was_just_fetched;
    };

    struct Event {
        Id ids[EventIds::COUNT];
        bool has_run_out;
    };

    void check_queue(uint32_t site, uint32_t event, int32_t id);
    void check_release(uint32_t site, uint32_t event, int32_t id);
    void report_none_left(uint32_t site, uint32_t event);
    void report(const char* kind, const std::vector<uint32_t>& sites, uint32_t event, int32_t id,
                uint32_t other_event = 0) const;

    const BlockContext& block;
    const Reporter& reporter;

    Event events[EVENT_CODES] = {};
    bool is_used = false;
};

}  // namespace spmd::check

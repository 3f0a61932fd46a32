// The ids of events, which a TPipe hands out to its queues and to the program. The lowest free id always comes first.
//
// Queues order their pipes by marks here, so their ids only decide which are left for the program, and what the checker
// says (checker/checks/event_ids.h).
#pragma once
#include "spmd/abi/state_hooks.h"
#include "spmd/basic/sync.h"

namespace spmd {

inline void check_event_id(EventIdUse use, uint8_t event, int32_t id)
{
    if constexpr (CHECKED) spmd_check_event_id(use, event, id);
}

// The id that a queue's buffer holds on its way from one pipe to another. All zeros stand for none.
struct QueueEvent {
    uint8_t event, id_bit;

    static QueueEvent take(Pipe from, Pipe to)
    {
        if (from == to) return {};
        const uint8_t event = event_code(from, to);
        EventIds& ids = spmd_resources()->event_ids[event];
        const uint32_t id = __builtin_ctz(~uint32_t(ids.of_queues | ids.of_program));
        check_event_id(id < EventIds::COUNT ? EventIdUse::ByQueue : EventIdUse::NoneLeft, event, id);
        const uint8_t bit = id < EventIds::COUNT ? 1 << id : 0;
        ids.of_queues |= bit;
        return {event, bit};
    }

    void give_back()
    {
        if (id_bit != 0) spmd_resources()->event_ids[event].of_queues &= ~id_bit;
        id_bit = 0;
    }
};

// If queues hold all the ids that the program does not, it gets one of theirs, and only the checker objects.
inline int32_t free_event_id(uint8_t event, EventIdUse use)
{
    if (event >= FIRST_CUBE_EVENT) spmd_fault("cube-pipe");
    const EventIds& ids = spmd_resources()->event_ids[event];
    uint32_t id = __builtin_ctz(~uint32_t(ids.of_queues | ids.of_program));
    if (id == EventIds::COUNT) {
        id = __builtin_ctz(~uint32_t(ids.of_program));
        if (id == EventIds::COUNT) spmd_fault("no-event-id", EventIds::COUNT);
        check_event_id(EventIdUse::NoneLeft, event, id);
    }
    check_event_id(use, event, id);
    return id;
}

inline int32_t allocate_event_id(uint8_t event)
{
    const int32_t id = free_event_id(event, EventIdUse::Allocated);
    spmd_resources()->event_ids[event].of_program |= 1 << id;
    return id;
}

inline void release_event_id(uint8_t event, int32_t id)
{
    if (event >= FIRST_CUBE_EVENT) spmd_fault("cube-pipe");
    check_event_id(EventIdUse::Released, event, id);
    if (uint32_t(id) < EventIds::COUNT) spmd_resources()->event_ids[event].of_program &= ~(1 << id);
}

inline void release_all_event_ids()
{
    for (EventIds& ids : spmd_resources()->event_ids) ids = {};
}

}  // namespace spmd

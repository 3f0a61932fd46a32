#include "event_ids.h"

#include <algorithm>

#include "../../engine/launch.h"

namespace spmd::check {
namespace {

constexpr int FIRST_RESERVED_ID = 6;

const EventIds& holders_of(uint32_t event) { return running.core->resources.event_ids[event]; }

bool has_id(uint8_t ids, int32_t id) { return uint32_t(id) < EventIds::COUNT && ids >> id & 1; }

}  // namespace

void EventIdChecker::start()
{
    if (std::exchange(is_used, false)) std::fill(std::begin(events), std::end(events), Event{});
}

void EventIdChecker::flag_issued(const void* frame, Pipe from, Pipe to, int id)
{
    is_used = true;
    const uint32_t event = event_code(from, to), site = block.site_at(frame).index;
    Id& state = events[event].ids[id];
    state.set_at = site;
    if (events[event].has_run_out) return;
    if (has_id(holders_of(event).of_queues, id)) {
        report("flag-on-id-of-queue", {site, state.taken_at}, event, id);
    } else if (id >= FIRST_RESERVED_ID && !state.was_handed_out) {
        report("reserved-event-id", {site}, event, id);
    }
}

void EventIdChecker::check(const void* frame, EventIdUse use, uint32_t event, int32_t id)
{
    is_used = true;
    const uint32_t site = block.site_at(frame).index;
    if (use == EventIdUse::NoneLeft) return report_none_left(site, event);
    if (use == EventIdUse::Released) return check_release(site, event, id);
    Id& state = events[event].ids[id];
    if (use != EventIdUse::Fetched) state.taken_at = site;
    if (use == EventIdUse::ByQueue) return check_queue(site, event, id);
    state.was_handed_out = true;
    state.was_just_fetched = use == EventIdUse::Fetched;
}

void EventIdChecker::check_queue(uint32_t site, uint32_t event, int32_t id)
{
    const uint32_t set_at = events[event].ids[id].set_at;
    if (set_at == 0 || events[event].has_run_out) return;
    const Pipes::Flag& flag = running.core->pipes.flag(Pipe(event / PIPE_COUNT), Pipe(event % PIPE_COUNT), id);
    if (flag.sets + flag.queued + flag.lost > flag.waiters) report("queue-on-id-of-flag", {set_at, site}, event, id);
}

void EventIdChecker::check_release(uint32_t site, uint32_t event, int32_t id)
{
    if (uint32_t(id) >= EventIds::COUNT) return report("released-unallocated", {site}, event, id);
    Id& state = events[event].ids[id];
    const uint32_t released_at = std::exchange(state.released_at, site);
    const bool was_just_fetched = std::exchange(state.was_just_fetched, false);
    if (has_id(holders_of(event).of_program, id)) return;
    for (uint32_t other = 0; other < EVENT_CODES; ++other) {
        if (has_id(holders_of(other).of_program, id))
            return report("released-as-other-event", {site, events[other].ids[id].taken_at}, event, id, other);
    }
    if (has_id(holders_of(event).of_queues, id))
        return report("released-id-of-queue", {site, state.taken_at}, event, id);
    // Many programs release an id that they only fetched. While it is still free, that changes nothing.
    if (was_just_fetched) return;
    if (released_at != 0) return report("released-twice", {site, released_at}, event, id);
    report("released-unallocated", {site}, event, id);
}

void EventIdChecker::report_none_left(uint32_t site, uint32_t event)
{
    const bool is_first = std::none_of(std::begin(events), std::end(events), std::mem_fn(&Event::has_run_out));
    events[event].has_run_out = true;
    if (!is_first) return;
    std::vector<uint32_t> sites{site};
    for (const Id& state : events[event].ids) sites.push_back(state.taken_at);
    report("no-event-id-left", sites, event, EventIds::COUNT);
}

void EventIdChecker::report(const char* kind, const std::vector<uint32_t>& sites, uint32_t event, int32_t id,
                            uint32_t other_event) const
{
    reporter.report_at_each(sites, {kind, {event, id, other_event}});
}

}  // namespace spmd::check

void spmd_check_event_id(spmd::EventIdUse use, uint32_t event, int32_t id) noexcept
{
    spmd::running.core->checker->event_ids.check(__builtin_frame_address(0), use, event, id);
}

#include "schedule.h"

#include <numeric>

#include "late_stores.h"
#include "launch.h"

namespace spmd {

// The scalar unit mostly has the best odds, so it runs ahead and the pipes do their work late.
void Core::draw_odds()
{
    Schedule& schedule = running.launch->schedule;
    for (uint32_t& of_pipe : odds) of_pipe = 1u << schedule.below(7);
    if (!schedule.one_in(4)) odds[int(Pipe::S)] = 1u << (6 + schedule.below(5));
}

// A fair pass has no cache, so a loop that polls with plain loads still ends. Nor has a kernel of threads whose blocks
// hand nothing over, as a stale load would be a race there anyway.
void Core::switch_dcache()
{
    const Launch& launch = *running.launch;
    const bool may_be_stale = !launch.spec.per_thread || launch.spec.hands_over;
    const bool is_on = launch.schedule.caches_loads && launch.defers() && may_be_stale && !launch.spec.profile;
    if (is_on && !seeded.cached.is_on) seeded.cached.drop_all();
    seeded.cached.is_on = is_on;
}

void Core::shuffle_warps()
{
    Schedule& schedule = running.launch->schedule;
    const uint32_t warps = (position.thread_count() + WARP_SIZE - 1) / WARP_SIZE;
    WarpOrder& order = seeded.warps;
    order.start = schedule.below(warps);
    order.lane_flips = schedule.below(WARP_SIZE);
    order.descends = order.lane_flips >= WARP_SIZE / 2;  // as the halves of each warp then do
}

bool Core::hold_pipe_at(uint32_t site, Pipe pipe)
{
    Holds& holds = *running.launch->holds;
    if (!holds.must_pause(site) || !holds.settle({this, pipe, {}})) return false;
    is_held[int(pipe)] = true;
    return true;
}

bool Core::settle_warp(uint32_t warp)
{
    if (running.launch->holds->settle({this, Pipe::V, warp})) seeded.warps.held |= uint64_t(1) << warp;
    return running.launch->turn_is_over();
}

void Core::release(Party party)
{
    if (party.warp) {
        seeded.warps.held &= ~(uint64_t(1) << *party.warp);
    } else {
        is_held[int(party.pipe)] = false;
    }
}

bool Core::has_holds() const
{
    return seeded.warps.held != 0 || std::find(std::begin(is_held), std::end(is_held), true) != std::end(is_held);
}

// Returns whether anything has changed.
bool Core::step_pipe(Pipe pipe)
{
    Schedule& schedule = running.launch->schedule;
    const uint64_t before = schedule.now;
    if (pipe == Pipe::S) {
        schedule.begin_scalar_turn();
        return run_scalar();
    }
    schedule.begin_pipes_turn();
    const std::optional<uint32_t> site = pipes.take_site(pipe);
    if (site && hold_pipe_at(*site, pipe)) return false;
    return pipes.step(pipe) || schedule.now != before;
}

// Writing the cache back at the end is a step of its own, so other cores can come between it and the last store.
Core::Step Core::end_at_random()
{
    if (is_held[int(Pipe::S)]) return Step::Blocked;
    const bool may_hold = !std::exchange(has_reached_end, true) && cache.is_in_use();
    if (may_hold && hold_pipe_at(Holds::END_OF_BLOCK, Pipe::S)) return Step::Blocked;
    end_block();
    return Step::Ended;
}

Core::Step Core::step_at_random()
{
    Schedule& schedule = running.launch->schedule;
    enter();
    if (scalar == Scalar::Ended && pipes.all_idle()) return end_at_random();
    if (schedule.writes_back_early && schedule.one_in(8)) cache.write_back_a_set(schedule.below(UINT16_MAX));
    uint32_t left[PIPE_COUNT];
    for (uint32_t pipe = 0; pipe < PIPE_COUNT; ++pipe) {
        const bool has_work = Pipe(pipe) == Pipe::S ? scalar != Scalar::Ended : !pipes.idle(Pipe(pipe));
        left[pipe] = has_work && !is_held[pipe] ? odds[pipe] : 0;
    }
    const uint64_t polls_at_start = schedule.polls;
    while (const uint32_t total = std::accumulate(std::begin(left), std::end(left), 0u)) {
        if (running.launch->holds->stops_whole_core() && has_holds()) return Step::Blocked;
        int pipe = 0;
        for (uint32_t drawn = schedule.below(total); drawn >= left[pipe];) drawn -= left[pipe++];
        const uint64_t polls = schedule.polls;
        const bool moved = step_pipe(Pipe(pipe)) && schedule.polls == polls;
        if (moved) return schedule.polls == polls_at_start ? Step::Moved : Step::Polled;
        left[pipe] = 0;
    }
    return schedule.polls == polls_at_start ? Step::Blocked : Step::Polled;
}

// Blocks that can wait for each other start in order, as they do with no seed.
void Launch::draw_block_order()
{
    block_order.resize(block_count());
    std::iota(block_order.begin(), block_order.end(), 0);
    if (!spec.may_wait) schedule.shuffle(block_order);
}

bool Launch::start_a_block()
{
    uint32_t block;
    if (resident.size() >= cores || !take_block(block)) return false;
    resident.push_back(start_block(block));
    last_stepped = resident.back().get();
    awake.insert(awake.begin() + schedule.below(awake.size() + 1), last_stepped);
    return true;
}

void Launch::retire_seeded(Core* core)
{
    awake.erase(std::find(awake.begin(), awake.end(), core));
    if (last_stepped == core) last_stepped = nullptr;
    if (showing_stores == core) showing_stores = nullptr;
    const auto is_it = [core](const std::unique_ptr<Core>& other) { return other.get() == core; };
    retire(std::find_if(resident.begin(), resident.end(), is_it) - resident.begin());
}

void Launch::show_stores_of(Core* core)
{
    if (core == showing_stores) return;
    if (Core* other = std::exchange(showing_stores, nullptr)) hide(other->seeded.late);
    if (core != nullptr) show(core->seeded.late);
    showing_stores = core;
}

bool Launch::release_a_hold()
{
    if (holds->empty()) return false;
    const Party party = holds->release_next();
    party.core->release(party);
    if (std::find(awake.begin(), awake.end(), party.core) == awake.end()) awake.insert(awake.begin(), party.core);
    last_stepped = party.core;
    return true;
}

// A core that has polled sits out the round. One that has a hold and can do nothing else sleeps until a release.
bool Launch::step_core(Core* core)
{
    show_stores_of(core);
    const Core::Step step = core->step_at_random();
    last_stepped = step == Core::Step::Moved ? core : nullptr;
    if (step == Core::Step::Ended) retire_seeded(core);
    if (step == Core::Step::Polled || (step == Core::Step::Blocked && core->has_holds())) {
        awake.erase(std::find(awake.begin(), awake.end(), core));
    }
    if (step == Core::Step::Polled) pollers.push_back(core);
    return step == Core::Step::Moved || step == Core::Step::Ended;
}

bool Launch::step_by_priority()
{
    for (size_t index = 0; index < awake.size();) {
        const size_t count = awake.size();
        if (step_core(awake[index])) return true;
        if (awake.size() == count) ++index;
    }
    return false;
}

// For when all cores wait, sleep or have polled. No hold ends before the pollers have had a round in which to see what
// was done ahead of it.
bool Launch::start_a_round()
{
    constexpr uint32_t ROUNDS_UNTIL_FAIR = 32;
    if (pollers.empty()) return release_a_hold();
    schedule.shuffle(pollers);
    awake.insert(awake.end(), pollers.begin(), pollers.end());
    pollers.clear();
    if (++polling_rounds == ROUNDS_UNTIL_FAIR) return false;
    const bool has_new_holds = std::exchange(holds_seen, holds->made()) != holds->made();
    return has_new_holds || release_a_hold();
}

// Returns false if it is time for a fair pass.
bool Launch::step_at_random()
{
    ++schedule.now;
    // Blocks that start in order must overlap, if later ones are to overtake. The others have been shuffled.
    if (spec.may_wait && !schedule.one_in(4) && start_a_block()) return true;
    if (last_stepped != nullptr && !schedule.one_in(schedule.stickiness) && step_core(last_stepped)) return true;
    return step_by_priority() || start_a_block() || start_a_round();
}

void Launch::become_fair()
{
    schedule.fair = true;
    polling_rounds = eventful_passes = 0;
    while (release_a_hold()) {
    }
    for (const auto& core : resident) {
        show_stores_of(core.get());
        core->seeded.late.count = 0;
    }
    schedule.shuffle(awake);
}

// Returns false if some core is still at work: it used up a turn that is far longer than a round of any polling loop.
bool Launch::fair_pass()
{
    while (start_a_block()) {
    }
    for (size_t i = 0; i < resident.size();) {
        schedule.turn_end = schedule.now + std::max<uint64_t>(4096, schedule.now / 16);
        if (resident[i]->turn()) {
            retire_seeded(resident[i].get());
        } else if (schedule.turn_is_over()) {
            return false;
        } else {
            ++i;
        }
    }
    return true;
}

void Launch::run_seeded(uint64_t nanoseconds)
{
    // A launch that is stuck has a few eventful passes first, in which its pipes drain and its loops are recognised.
    constexpr uint32_t EVENTFUL_PASSES = 4;
    schedule.slice_end = schedule.now + nanoseconds;
    while (schedule.now < schedule.slice_end && quiet_windows < QUIET_WINDOWS &&
           (!resident.empty() || next_block < end_block)) {
        if (!schedule.fair) {
            progressed = true;
            if (!step_at_random()) become_fair();
            continue;
        }
        const bool all_yielded = fair_pass();
        if (!all_yielded || eventful_passes == 0) progress.happened();
        const Progress::Pass pass = progress.end_pass();
        if (pass == Progress::Pass::Quiet && !(polling() && ub_changed())) {
            ++quiet_windows;
        } else if (pass != Progress::Pass::Undecided) {
            progressed = true;
            if (pass != Progress::Pass::Expired) ++eventful_passes;
            schedule.fair = all_yielded && eventful_passes <= EVENTFUL_PASSES;
        }
    }
    show_stores_of(nullptr);
}

}  // namespace spmd

void spmd_may_switch(uint32_t site) noexcept
{
    using namespace spmd;
    Launch& launch = *running.launch;
    Core& core = *running.core;
    ++launch.schedule.now;
    bool pauses = launch.turn_is_over();
    if (pauses) stop_if_interrupted();
    if (running.lane != nullptr) {
        if (launch.holds->must_pause(site) || pauses) core.threads.park(ParkedAt::Converge);
    } else if (!running.in_pipe) {
        core.last_site = site;
        if (core.hold_pipe_at(site, Pipe::S) || pauses) core.pause_scalar();
    }
}

bool spmd_lane_must_pause(int32_t*, uint32_t site) noexcept
{
    spmd::Launch& launch = *spmd::running.launch;
    launch.schedule.now += launch.holds->arrivals_counted(site);
    return launch.holds->decide(site);
}

bool spmd_warp_has_paused(uint32_t warp) noexcept { return spmd::running.core->settle_warp(warp); }
void spmd_shuffle_warps() noexcept { spmd::running.core->shuffle_warps(); }

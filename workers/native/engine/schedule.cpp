#include "schedule.h"

#include <numeric>

#include "launch.h"

namespace spmd {

bool ThreadBlock::resume_at_random()
{
    Schedule& schedule = running.launch->schedule;
    yielded = false;
    if (ready.empty()) {
        if (barrier_is_complete()) release_barrier();
        for (uint32_t warp = 0; warp < warps.size(); ++warp) {
            if (warps[warp].state == Warp::Ready) ready.push_back(warp);
        }
        if (ready.empty()) return all_ended();
        schedule.shuffle(ready);
    }
    last_pick = schedule.pick(ready.size(), last_pick);
    const uint32_t warp = ready[last_pick];
    ++schedule.now;
    run_warp(warp);
    if (std::exchange(tile_was_released, false)) {
        ready.clear();
    } else if (warps[warp].state != Warp::Ready) {
        ready.erase(ready.begin() + last_pick);
    } else if (yielded) {
        demote(ready, last_pick);
    }
    return false;
}

// The scalar unit mostly has the best odds, so it runs ahead and the pipes do their work late.
void Core::draw_odds()
{
    Schedule& schedule = running.launch->schedule;
    for (uint32_t& of_pipe : odds) of_pipe = 1u << schedule.below(7);
    if (!schedule.one_in(4)) odds[int(Pipe::S)] = 1u << (6 + schedule.below(5));
}

// Writing the cache back at the end is a step of its own, so other cores can come between it and the last store.
Core::Step Core::step_at_random()
{
    Schedule& schedule = running.launch->schedule;
    enter();
    if (scalar == Scalar::Ended && pipes.all_idle()) {
        end_block();
        return Step::Ended;
    }
    if (schedule.writes_back_early && schedule.one_in(8)) cache.write_back_a_set(schedule.below(UINT16_MAX));
    uint32_t left[PIPE_COUNT];
    for (uint32_t pipe = 0; pipe < PIPE_COUNT; ++pipe) {
        const bool has_work = Pipe(pipe) == Pipe::S ? scalar != Scalar::Ended : !pipes.idle(Pipe(pipe));
        left[pipe] = has_work ? odds[pipe] : 0;
    }
    while (const uint32_t total = std::accumulate(std::begin(left), std::end(left), 0u)) {
        int pipe = 0;
        for (uint32_t drawn = schedule.below(total); drawn >= left[pipe];) drawn -= left[pipe++];
        schedule.begin_turn();
        const uint64_t before = schedule.now;
        const bool moved = Pipe(pipe) == Pipe::S ? run_scalar() : pipes.step(Pipe(pipe));
        if (moved || schedule.now != before) return Step::Moved;
        left[pipe] = 0;
    }
    return Step::Blocked;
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
    last_pick = schedule.below(resident.size() + 1);
    resident.insert(resident.begin() + last_pick, start_block(block));
    return true;
}

bool Launch::step_at_random()
{
    ++schedule.now;
    if ((resident.empty() || schedule.one_in(2)) && start_a_block()) return true;
    if (resident.empty()) return false;
    const uint32_t first = schedule.pick(resident.size(), last_pick);
    for (uint32_t tried = 0; tried < resident.size(); ++tried) {
        last_pick = (first + tried) % resident.size();
        const uint64_t polls = schedule.polls;
        const Core::Step step = resident[last_pick]->step_at_random();
        if (step == Core::Step::Blocked) continue;
        if (step == Core::Step::Ended) {
            retire(last_pick);
        } else if (schedule.polls != polls) {
            demote(resident, last_pick);
        }
        return true;
    }
    return start_a_block();
}

// Returns false if some core is still at work: it used up a turn that is far longer than a round of any polling loop.
bool Launch::fair_pass()
{
    while (start_a_block()) {
    }
    for (size_t i = 0; i < resident.size();) {
        schedule.turn_end = schedule.now + std::max<uint64_t>(4096, schedule.now / 16);
        if (resident[i]->turn()) {
            retire(i);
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
    constexpr uint32_t POLLS_UNTIL_FAIR = 256, EVENTFUL_PASSES = 4;
    const uint64_t deadline = schedule.now + nanoseconds;
    while (schedule.now < deadline && quiet_windows < QUIET_WINDOWS && (!resident.empty() || next_block < end_block)) {
        if (!schedule.fair) {
            progressed = true;
            schedule.fair = !step_at_random() || schedule.polls >= POLLS_UNTIL_FAIR;
            eventful_passes = 0;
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
            schedule.polls = 0;
        }
    }
}

}  // namespace spmd

void spmd_may_switch() noexcept
{
    using namespace spmd;
    Schedule& schedule = running.launch->schedule;
    if (++schedule.now < schedule.turn_end) return;
    stop_if_interrupted();
    if (running.lane != nullptr) {
        running.core->threads.park(ParkedAt::Converge);
    } else if (!running.in_pipe) {
        running.core->pause_scalar();
    }
}

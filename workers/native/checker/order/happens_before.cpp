#include "happens_before.h"

#include <algorithm>

#include "../../engine/launch.h"
#include "../lines.h"

namespace spmd::check {
namespace {

// Lets `add` raise the clock that has been released at an address.
template <typename Add>
void add_release(ReleasesByAddress& releases, uint64_t address, Add add)
{
    const auto found = releases.find(address);
    const SparseClock before = found == releases.end() ? SparseClock{} : found->second;
    SparseClock after = before;
    add(after);
    after.mark_successor_of(before);
    if (!after.empty()) releases[address] = after;
}

}  // namespace

void HappensBefore::start(uint32_t block, LaunchReleases& launch_releases)
{
    this->block = block;
    this->launch_releases = &launch_releases;
    now = 1;
    is_time_used = false;
    vector_calls = {};
    scalar_acquires = 0;
    scalar_completed_at = 0;
    std::fill(std::begin(clocks), std::end(clocks), VectorClock{});
    fenced_before_barrier = fetched = {};
}

void HappensBefore::end()
{
    drop_thread_clocks();
    block_releases = {};
}

AgentView HappensBefore::view_of(uint32_t agent) const
{
    if (is_thread(agent)) return {block, agent, &clocks[VECTOR], threads.empty() ? nullptr : &threads[agent].clock};
    if (agent == VECTOR_AGENT) return {block, agent, &clocks[VECTOR], nullptr, vector_calls.start_of_call()};
    return {block, agent, &clocks[agent == IN_ORDER_AGENT ? SCALAR : unit_of(agent)]};
}

uint32_t HappensBefore::tick()
{
    if (now == LAST_TIME) return now;
    if (is_time_used) ++now;
    is_time_used = false;
    return now - 1;
}

VectorClock HappensBefore::issue()
{
    VectorClock clock = clocks[SCALAR];
    clock.units[IN_ORDER] = tick();
    return clock;
}

void HappensBefore::begin(Pipe pipe, const VectorClock& at_issue, VectorCall call)
{
    clocks[int(pipe)].join(at_issue);
    if (pipe != Pipe::V) return;
    const uint32_t time = tick();
    uint32_t& complete = clocks[VECTOR].units[VECTOR];
    complete = has_run_out_of_time() ? time : std::max(complete, vector_calls.begin_instruction(call, time));
}

VectorClock HappensBefore::release(Pipe pipe)
{
    VectorClock clock = clocks[int(pipe)];
    clock.units[int(pipe)] = tick();
    if (pipe == Pipe::S) clock.units[IN_ORDER] = tick();
    if (pipe == Pipe::MTE2) clock.others.join(fetched);
    return clock;
}

void HappensBefore::acquire(Pipe pipe, const VectorClock& clock)
{
    clocks[int(pipe)].join(clock);
    if (pipe == Pipe::S) ++scalar_acquires;
}

// A barrier of all pipes. Later instructions come after everything before it, raw scalar accesses included.
void HappensBefore::acquire_all()
{
    for (Pipe pipe : ALL_PIPES) acquire(Pipe::S, release(pipe));
    complete_scalar_accesses();
}

// After it, the V pipe's clock has all that any thread had, so threads need no clocks of their own.
void HappensBefore::barrier(uint32_t thread_count)
{
    clocks[VECTOR].units[VECTOR] = tick();
    if (threads.empty()) return;
    const auto has_fenced_all_stores = [](const Thread& thread) {
        return thread.has_pending_fence && thread.for_all.own_time == thread.for_block.own_time;
    };
    const bool all_fenced = std::all_of(threads.begin(), threads.begin() + thread_count, has_fenced_all_stores);
    for (uint32_t thread = 0; thread < thread_count; ++thread) {
        clocks[VECTOR].others.join(threads[thread].clock);
        if (!all_fenced) add_fence(fenced_before_barrier, threads[thread].for_all, thread);
    }
    if (all_fenced) clocks[VECTOR].add_to(fenced_before_barrier, block);
    drop_thread_clocks();
}

void HappensBefore::drop_thread_clocks()
{
    threads.clear();
    first_plain_thread = 0;
}

void HappensBefore::group_barrier(const std::vector<uint32_t>& members)
{
    const uint32_t time = tick();
    SparseClock joined, fenced;
    for (uint32_t thread : members) {
        joined.join(synchronising(thread).clock);
        fenced.join(threads[thread].fenced_in_group);
    }
    for (uint32_t thread : members) {
        joined.raise(block, thread, time);
        if (threads[thread].for_all.own_time != 0) add_fence(fenced, threads[thread].for_all, thread);
    }
    for (uint32_t thread : members) {
        threads[thread].clock = joined;
        threads[thread].fenced_in_group = fenced;
    }
}

void HappensBefore::fence(uint32_t agent, bool reaches_other_blocks)
{
    if (!is_thread(agent)) {
        // A fence in scalar code completes that code's own accesses.
        if (reaches_other_blocks) complete_scalar_accesses();
        clocks[SCALAR].units[SCALAR] = tick();
        return;
    }
    Thread& thread = synchronising(agent);
    const uint32_t time = tick();
    const auto release_into = [&](Fence& fence) {
        fence.clock = clocks[VECTOR];
        if (!thread.clock.empty()) fence.clock.others.join(thread.clock);
        fence.own_time = time;
    };
    release_into(thread.for_block);
    if (reaches_other_blocks) release_into(thread.for_all);
    thread.has_pending_fence = true;
}

void HappensBefore::acquire_at(uint64_t address, uint32_t agent)
{
    const auto take = [&](const SparseClock& released) {
        if (is_thread(agent)) {
            synchronising(agent).clock.join(released);
        } else {
            acquire(is_scalar(agent) ? Pipe::S : Pipe::V, {{}, released});
        }
    };
    for (const ReleasesByAddress* releases : {&block_releases, &launch_releases->by_elements}) {
        if (releases->empty()) continue;
        if (const auto found = releases->find(address); found != releases->end()) take(found->second);
    }
    const auto take_range = [&](const SparseClock& released, uint64_t) { take(released); };
    launch_releases->by_copies.for_each(address, address + 1, take_range);
}

void HappensBefore::acquire_by_copy(uint64_t address, uint64_t bytes)
{
    const auto take_range = [&](const SparseClock& released, uint64_t) { fetched.join(released); };
    launch_releases->by_copies.for_each(address, address + bytes, take_range);
    // It goes through the releases or through its bytes, whichever are fewer.
    const ReleasesByAddress& releases = launch_releases->by_elements;
    if (releases.size() < bytes) {
        for (const auto& [place, released] : releases) {
            if (place - address < bytes) fetched.join(released);
        }
        return;
    }
    for (uint64_t place = address; place < address + bytes; ++place) {
        if (const auto found = releases.find(place); found != releases.end()) fetched.join(found->second);
    }
}

// An atomic copy passes on what earlier ones have left, and a plain one replaces it.
void HappensBefore::release_by_copy(uint64_t address, uint64_t bytes, bool is_atomic)
{
    SparseClock own;
    clocks[STORER].add_to(own, block);
    RangeMap<SparseClock>& releases = launch_releases->by_copies;
    if (is_atomic) {
        releases.update(address, address + bytes, [&](SparseClock& released) { released.join(own); });
    } else {
        releases.assign(address, address + bytes, own);
    }
}

// An agent releases only what it has fenced.
void HappensBefore::release_at(uint64_t address, uint32_t agent)
{
    ReleasesByAddress& releases = is_gm(address) ? launch_releases->by_elements : block_releases;
    if (is_scalar(agent)) {
        VectorClock completed = clocks[SCALAR];
        completed.units[SCALAR] = completed.units[IN_ORDER] = scalar_completed_at;
        add_release(releases, address, [&](SparseClock& released) { completed.add_to(released, block); });
        return;
    }
    if (!is_thread(agent) || (threads.empty() && fenced_before_barrier.empty())) return;
    static const Thread WITHOUT_FENCE;
    const Thread& thread = threads.empty() ? WITHOUT_FENCE : threads[agent];
    add_release(releases, address, [&](SparseClock& released) {
        released.join(fenced_before_barrier);
        released.join(thread.fenced_in_group);
        add_fence(released, thread.for_all, agent);
    });
    if (thread.for_block.own_time != thread.for_all.own_time) {
        add_release(block_releases, address,
                    [&](SparseClock& released) { add_fence(released, thread.for_block, agent); });
    }
}

// Gives all threads clocks, and returns that one's state.
HappensBefore::Thread& HappensBefore::synchronising(uint32_t thread)
{
    threads.resize(std::max<size_t>(threads.size(), running.core->position.thread_count()));
    first_plain_thread = std::max(first_plain_thread, thread + 1);
    return threads[thread];
}

void HappensBefore::add_fence(SparseClock& target, const Fence& fence, uint32_t thread) const
{
    fence.clock.add_to(target, block);
    if (fence.own_time != 0) target.raise(block, thread, fence.own_time);
}

}  // namespace spmd::check

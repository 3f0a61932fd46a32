// What orders accesses: issuing, flags, marks, barriers, meetings of cores, and a fence before an atomic.
#include "../engine/launch.h"

namespace spmd::check {

// Returns a time that covers every access so far, and none to come.
uint32_t Checker::tick()
{
    settle_streaks();
    if (now == LAST_TIME) return now;
    now += std::exchange(accessed, false);
    return now - 1;
}

uint32_t Checker::running_agent(uint32_t thread) const
{
    if (running.lane != nullptr || running.in_thread_loop) return thread;
    return FIRST_UNIT + (running.in_pipe ? VECTOR : SCALAR);
}

View Checker::view_of(uint32_t agent) const
{
    if (agent < FIRST_UNIT) return {block, agent, &clocks[VECTOR], threads.empty() ? nullptr : &threads[agent].known};
    return {block, agent, &clocks[agent == FIRST_UNIT + IN_ORDER ? SCALAR : agent - FIRST_UNIT]};
}

Ticket Checker::issue(const void* frame)
{
    Ticket ticket{clocks[SCALAR], ++serial, site_at(frame).index};
    ticket.known.units[IN_ORDER] = tick();
    return ticket;
}

void Checker::begin(Pipe pipe, const Ticket& ticket)
{
    if (pipe == Pipe::S) return;
    clocks[int(pipe)].join(ticket.known);
    running_serial[int(pipe)] = ticket.serial;
    if (pipe != Pipe::V) return;
    vf_site = ticket.site;
    freed_before_vf = ticket.freed;
    fence_stores();
    clocks[VECTOR].units[VECTOR] = tick();
}

Clock Checker::release(Pipe pipe)
{
    Clock clock = clocks[int(pipe)];
    clock.units[int(pipe)] = tick();
    if (pipe == Pipe::S) clock.units[IN_ORDER] = tick();
    return clock;
}

void Checker::acquire(Pipe pipe, const Clock& clock)
{
    clocks[int(pipe)].join(clock);
    scalar_version += pipe == Pipe::S;
}

// Later instructions come after everything before it, raw scalar accesses included.
void Checker::acquire_all()
{
    for (Pipe pipe : {Pipe::S, Pipe::V, Pipe::MTE2, Pipe::MTE3}) acquire(Pipe::S, release(pipe));
    scalar_fenced_at = tick();
}

void Checker::flag_issued(const void* frame, Pipe from, Pipe to, int id)
{
    flags[{from, to, id}].site = site_at(frame).index;
}

void Checker::flag_set(Pipe from, Pipe to, int id, bool is_lost)
{
    Flag& flag = flags[{from, to, id}];
    (is_lost ? flag.last_lost : flag.sets.emplace_back()) = release(from);
}

void Checker::flag_restored(Pipe from, Pipe to, int id)
{
    Flag& flag = flags[{from, to, id}];
    flag.sets.push_back(flag.last_lost);
}

void Checker::flag_taken(Pipe from, Pipe to, int id)
{
    std::deque<Clock>& sets = flags[{from, to, id}].sets;
    acquire(to, sets.front());
    sets.pop_front();
}

void Checker::mark_awaited(Pipe pipe, uint64_t mark)
{
    if (const auto found = marks.extract(mark)) acquire(pipe, found.mapped());
}

void Checker::arrive(Pipe pipe, uint32_t flag)
{
    release(pipe).add_to(launch->meetings[{flag, ++arrivals[flag]}].known, block);
}

void Checker::depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks)
{
    LaunchChecker::Meeting& meeting = launch->meetings[{flag, round}];
    acquire(pipe, {{}, meeting.known});
    if (++meeting.waits == blocks) launch->meetings.erase({flag, round});
}

void Checker::exchange(const void* slot, bool acquires, bool releases)
{
    synchronize_at(uintptr_t(slot), FIRST_UNIT + SCALAR, acquires, releases);
}

// A fence in scalar code completes that code's own accesses.
void Checker::fence(uint32_t thread, bool reaches_other_blocks)
{
    settle_streaks();
    if (running_agent(thread) >= FIRST_UNIT) {
        clocks[SCALAR].units[SCALAR] = scalar_fenced_at = tick();
        return;
    }
    threads.resize(std::max<size_t>(threads.size(), running.core->position.thread_count()));
    Thread& own = threads[thread];
    own.to_block = {clocks[VECTOR], tick()};
    own.to_block.clock.others.join(own.known);
    if (reaches_other_blocks) own.to_all = own.to_block;
    own.just_fenced = true;
}

void Checker::add_release(Known& known, const Release& release, uint32_t thread) const
{
    release.clock.add_to(known, block);
    if (release.own_time != 0) known.raise(block, thread, release.own_time);
}

// What threads fenced before a barrier, any thread's atomic after it passes on. The end of a VF is such a barrier too.
void Checker::barrier(uint32_t count)
{
    clocks[VECTOR].units[VECTOR] = tick();
    if (threads.empty()) return;
    const auto has_fenced_all = [](const Thread& thread) {
        return thread.just_fenced && thread.to_all.own_time == thread.to_block.own_time;
    };
    const bool all_fenced = std::all_of(threads.begin(), threads.begin() + count, has_fenced_all);
    for (uint32_t thread = 0; thread < count; ++thread) {
        clocks[VECTOR].others.join(threads[thread].known);
        if (!all_fenced) add_release(fenced_before_barrier, threads[thread].to_all, thread);
    }
    if (all_fenced) clocks[VECTOR].add_to(fenced_before_barrier, block);
    threads.clear();
}

void Checker::group_barrier(const std::vector<uint32_t>& members)
{
    settle_streaks();
    threads.resize(std::max<size_t>(threads.size(), running.core->position.thread_count()));
    const uint32_t time = tick();
    Known known, fenced;
    for (uint32_t thread : members) {
        known.join(threads[thread].known);
        fenced.join(threads[thread].fenced_in_group);
    }
    for (uint32_t thread : members) {
        known.raise(block, thread, time);
        if (threads[thread].to_all.own_time != 0) add_release(fenced, threads[thread].to_all, thread);
    }
    for (uint32_t thread : members) {
        threads[thread].known = known;
        threads[thread].fenced_in_group = fenced;
    }
}

// Nothing follows the threads of a pure SIMT kernel, and joining all that they have learned can cost the most.
void Checker::end_threads(uint32_t count)
{
    if (running.launch->spec.per_thread) threads.clear();
    barrier(count);
}

// An atomic or volatile access takes what was released at its address. A write adds what its agent had fenced.
void Checker::synchronize_at(uint64_t address, uint32_t agent, bool acquires, bool releases)
{
    const bool is_thread = agent < FIRST_UNIT, is_wide = in_gm(reinterpret_cast<const void*>(address));
    for (auto* table : {&released_in_block, &launch->released_at}) {
        const auto found = !acquires || table->empty() ? table->end() : table->find(address);
        if (found == table->end()) continue;
        if (is_thread) {
            threads.resize(std::max<size_t>(threads.size(), running.core->position.thread_count()));
            threads[agent].known.join(found->second);
        } else {
            acquire(View::is_scalar(agent) ? Pipe::S : Pipe::V, {{}, found->second});
        }
    }
    const auto extend = [address](auto& table, auto add) {
        const auto found = table.find(address);
        const Known before = found == table.end() ? Known{} : found->second;
        Known after = before;
        add(after);
        after.succeed(before);
        if (!after.empty()) table[address] = after;
    };
    if (releases && View::is_scalar(agent)) {
        Clock clock = clocks[SCALAR];
        clock.units[SCALAR] = clock.units[IN_ORDER] = scalar_fenced_at;
        extend(is_wide ? launch->released_at : released_in_block, [&](Known& known) { clock.add_to(known, block); });
    }
    if (!releases || !is_thread || (threads.empty() && fenced_before_barrier.empty())) return;
    static const Thread UNFENCED;
    const Thread& own = threads.empty() ? UNFENCED : threads[agent];
    extend(is_wide ? launch->released_at : released_in_block, [&](Known& known) {
        known.join(fenced_before_barrier);
        known.join(own.fenced_in_group);
        add_release(known, own.to_all, agent);
    });
    if (own.to_block.own_time != own.to_all.own_time) {
        extend(released_in_block, [&](Known& known) { add_release(known, own.to_block, agent); });
    }
}

}  // namespace spmd::check

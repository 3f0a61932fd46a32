#include "checker.h"

#include "../engine/launch.h"

namespace spmd::check {

void Checker::start(LaunchChecker& launch, uint32_t block_index, char* ub)
{
    block = {&launch.spec, &launch.notes, block_index, uintptr_t(ub), launch.spec.ub_bytes, 0};
    buffers.start();
    order.start(block_index, launch.releases);
    sync.start(launch.meetings);
    polled_flags.start(launch.seen_stores);
    cross_core.start(launch.cross_core_uses);
    races.start(launch.gm);
    cache.start();
    bounds.start();
    overflows.start(launch.wraps);
    undefined.start(launch.origins);
    lifetimes.start();
    modes.start();
    event_ids.start();
    scratch.start();
    elements.start();
    fast_path.start(launch.batch_sources);
}

void Checker::end()
{
    clean_all();
    leftovers.end();
    modes.end();
    scratch.end();
    races.end();
    stored.end();
    special_registers.end();
    sync.end();
    order.end();
}

Ticket Checker::issue(const void* frame)
{
    fast_path.flush();
    return {order.issue(), lifetimes.next_serial(), block.site_at(frame).index};
}

Ticket Checker::issue(const void* frame, Pipe pipe, const Operand* operands, size_t count)
{
    Ticket ticket = issue(frame);
    instructions.issue(frame, pipe, operands, count, ticket.operand_sites);
    for (size_t i = 0; i < count; ++i) scratch.touch(frame, operands[i]);
    return ticket;
}

void Checker::begin(Pipe pipe, const Ticket& ticket)
{
    if (pipe == Pipe::S) return;
    fast_path.flush();
    order.begin(pipe, ticket.clock, ticket.call);
    lifetimes.begin(pipe, ticket.serial, ticket.freed);
    if (pipe == Pipe::V) {
        block.vf_site = ticket.site;
        registers.begin_vf();
        races.thread_cache.note_acquire();
    }
}

void Checker::execute(Pipe pipe, const Ticket& ticket, const Operand* operands, size_t count)
{
    begin(pipe, ticket);
    instructions.execute(pipe, operands, count, ticket.operand_sites);
}

void Checker::acquire_all()
{
    fast_path.flush();
    order.acquire_all();
}

void Checker::flag_issued(const void* frame, Pipe from, Pipe to, int id)
{
    sync.flag_issued(frame, from, to, id);
    event_ids.flag_issued(frame, from, to, id);
}

void Checker::flag_set(Pipe from, Pipe to, int id, bool is_lost)
{
    fast_path.flush();
    sync.flag_set(from, to, id, is_lost);
}

void Checker::mark_reached(Pipe pipe, uint64_t mark)
{
    fast_path.flush();
    sync.mark_reached(pipe, mark);
}

void Checker::arrive(Pipe pipe, uint32_t flag, uint32_t site)
{
    fast_path.flush();
    cross_core.has_set(flag, sync.arrive(pipe, flag), site);
}

void Checker::depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks)
{
    sync.depart(pipe, flag, round, blocks);
    cross_core.has_waited(pipe, flag, round);
}

void Checker::exchange(const void* slot, bool acquires, bool releases)
{
    if (acquires) order.acquire_at(uintptr_t(slot), SCALAR_AGENT);
    if (releases) order.release_at(uintptr_t(slot), SCALAR_AGENT);
}

void Checker::barrier(uint32_t thread_count)
{
    fast_path.flush();
    if (order.threads_have_clocks()) races.thread_cache.note_acquire();
    stored.barrier();
    order.barrier(thread_count);
}

void Checker::group_barrier(const std::vector<uint32_t>& members)
{
    fast_path.flush();
    order.group_barrier(members);
}

void Checker::fence(uint32_t thread, bool reaches_other_blocks)
{
    fast_path.flush();
    order.fence(block.running_agent(thread), reaches_other_blocks);
}

// The end of a VF is a barrier. Nothing follows the threads of a pure SIMT kernel, so their clocks, which can be costly
// to join, are dropped.
void Checker::end_threads(uint32_t thread_count)
{
    if (block.spec->per_thread) order.drop_thread_clocks();
    barrier(thread_count);
}

uint8_t Checker::access(const void* frame, const void* pointer, const void* base, uint64_t bytes, uint32_t flags,
                        uint32_t thread, uint8_t origin, StoredBytes stored, uint8_t* origins)
{
    if (!block.is_gm_or_ub(pointer, bytes) || bytes == 0) return 0;
    fast_path.flush();
    if (!in_gm(pointer) && block.running_agent(thread) == VECTOR_AGENT) {
        registers.check_scalar(frame, pointer, bytes, access_in(flags));
    }
    return elements.check(frame, pointer, base, bytes, flags, thread, origin, stored, origins);
}

void Checker::clean_line(const void* gm)
{
    fast_path.flush();
    cache.flush_line(uintptr_t(gm));
}

void Checker::clean_all()
{
    fast_path.flush();
    cache.flush_all();
}

}  // namespace spmd::check

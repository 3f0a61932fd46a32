// Synchronisation between blocks, which may be on other workers.
//
// The host gives the launch a zeroed table in GM: for each flag and each block, how often that block has set it.
// A block's n-th wait for a flag ends when every block has set it n times.
#include "../cluster/changes.h"
#include "launch.h"

namespace spmd {
namespace {

uint32_t* counts_of(uint32_t flag)
{
    return running.launch->spec.meeting_words() + 1 + flag * running.launch->block_count();
}

// `frame` is that of the engine's function which the kernel called.
void set(const void* frame, Pipe pipe, uint32_t flag)
{
    Core& core = *running.core;
    const check::Ticket ticket = core.checker ? core.checker->issue(frame) : check::Ticket{};
    core.issue(pipe, {}, [&core, pipe, flag, ticket, count = counts_of(flag) + core.position.block_index] {
        if (core.checker) {
            core.checker->begin(pipe, ticket);
            core.checker->arrive(pipe, flag, ticket.site);
        }
        __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
        cluster::stored(count, sizeof *count);
        spmd_changed = true;
        return true;
    });
}

void wait(Pipe pipe, uint32_t flag, int64_t blocks, const char* kind)
{
    const uint32_t round = ++running.core->cross_core_rounds[flag];
    const auto all_arrived = [counts = counts_of(flag), pipe, flag, round, blocks, seen = int64_t(0)]() mutable {
        while (seen < blocks && __atomic_load_n(counts + seen, __ATOMIC_SEQ_CST) >= round) ++seen;
        if (seen < blocks) return false;
        if (running.core->checker) running.core->checker->depart(pipe, flag, round, running.launch->block_count());
        return true;
    };
    running.core->issue(pipe, {kind, {flag, blocks}}, all_arrived);
}

}  // namespace
}  // namespace spmd

void spmd_cross_core_set(spmd::Pipe pipe, uint32_t id) noexcept
{
    if (auto& checker = spmd::running.core->checker) checker->cross_core.used_by_hand(__builtin_frame_address(0), id);
    spmd::set(__builtin_frame_address(0), pipe, id);
}

void spmd_cross_core_wait(spmd::Pipe pipe, uint32_t id) noexcept
{
    if (auto& checker = spmd::running.core->checker) checker->cross_core.used_by_hand(__builtin_frame_address(0), id);
    spmd::wait(pipe, id, spmd::running.launch->block_count(), "cross-core-flag");
}

void spmd_sync_all(int64_t blocks, spmd::Pipe trigger, spmd::Pipe waiter) noexcept
{
    using namespace spmd;
    if (trigger == Pipe::S) spmd_drain_pipes();
    set(__builtin_frame_address(0), trigger, SYNC_ALL_FLAG);
    running.launch->note_barrier(blocks);
    wait(waiter, SYNC_ALL_FLAG, blocks, "sync-all");
}

// IBSet turns the slot from 0 to 1, and IBWait turns it back. Each waits until it can.
void spmd_ib_exchange(int32_t* slot, bool setting, int32_t block, int32_t event) noexcept
{
    using namespace spmd;
    if (!in_gm(slot)) fault_at("not-gm", slot);
    spmd_need_one_node();
    spmd_drain_pipes();
    if (auto& checker = running.core->checker)
        checker->workspaces.exchange(__builtin_frame_address(0), uintptr_t(slot));
    running.core->issue(Pipe::S, {setting ? "ib-set" : "ib-wait", {block, event}}, [slot, setting] {
        int32_t expected = !setting;
        const bool turned =
            __atomic_compare_exchange_n(slot, &expected, setting, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        if (turned) cluster::stored(slot, sizeof *slot);
        spmd_changed |= turned;
        if (turned && running.core->checker) running.core->checker->exchange(slot);
        return turned;
    });
}

// A counter has one writer, so it needs no read-modify-write.
int32_t spmd_count_up(int32_t* counter, bool restarts) noexcept
{
    using namespace spmd;
    if (!in_gm(counter)) fault_at("not-gm", counter);
    spmd_need_one_node();
    spmd_drain_pipes();
    const int32_t count = restarts ? 0 : int32_t(uint32_t(__atomic_load_n(counter, __ATOMIC_SEQ_CST)) + 1);
    if (running.core->checker) running.core->checker->exchange(counter, false, true);
    __atomic_store_n(counter, count, __ATOMIC_SEQ_CST);
    cluster::stored(counter, sizeof *counter);
    spmd_changed = true;
    return count;
}

void spmd_await_count(const int32_t* counter, int32_t count, const char* kind, int64_t member) noexcept
{
    using namespace spmd;
    running.core->issue(Pipe::S, {kind, {member, count}}, [counter, count] {
        if (__atomic_load_n(counter, __ATOMIC_SEQ_CST) < count) return false;
        if (running.core->checker) running.core->checker->exchange(counter, true, false);
        return true;
    });
}

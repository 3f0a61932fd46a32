#include "races.h"

#include "../../engine/launch.h"

namespace spmd::check {
namespace {

// The atomics of threads are left out, as there can be millions.
bool can_be_poll(Access access, uint32_t agent, uint64_t address)
{
    if (access == Access::VolatileRead) return true;
    if (is_thread(agent) || !is_gm(address)) return false;
    return access == Access::Read || (access == Access::Atomic && is_scalar(agent));
}

}  // namespace

void RaceDetector::start(Shadow& launch_gm)
{
    const bool orders_blocks = block.spec->orders_blocks;
    gm_shadow = orders_blocks ? &launch_gm : &own_gm_shadow;
    ranges.start(!orders_blocks);
    turns.start();
    follows_accesses = block.spec->polls || block.spec->has_barrier_workspace;
    stores.clear();
    thread_cache.start(!block.spec->per_thread, orders_blocks);
}

void RaceDetector::end()
{
    turns.end(block.notes->block_orders);
    ranges.drain(block.index);
    own_gm_shadow.drain(*block.notes, block.index);
    ub_shadow.clear();
}

void RaceDetector::check_as(const AgentView& view, AccessSite& site, uint64_t address, uint64_t bytes, Steps steps)
{
    Shadow& shadow = shadow_of(address);
    const std::vector<Access>& accesses = block.notes->accesses;
    const Epoch epoch = order.epoch_of(view.agent, site.index);
    const auto unordered = [&](Epoch earlier, uint64_t at, uint32_t part) { report(site, view, earlier, at, part); };
    const bool may_poll = block.spec->polls && can_be_poll(site.access, view.agent, address);
    const auto seen = [&](Epoch store, uint64_t at, uint32_t part) { flags.note_seen(store, epoch, at, part); };
    order.mark_time_used();
    open_race = nullptr;
    if (is_gm(address)) note_turn(site);
    const bool does_both = steps == COMPARE_AND_RECORD;
    if (is_gm(address) && filter(site, view.agent, address, bytes, does_both)) return;
    for (const uint64_t end = address + bytes; address < end;) {
        const uint32_t offset = address % LINE_BYTES, part = std::min<uint64_t>(end - address, LINE_BYTES - offset);
        if (does_both && part == LINE_BYTES) {
            const uint64_t whole_lines = (end - address) / LINE_BYTES;
            const uint64_t done = shadow.record_lines_while_ordered(site, address, whole_lines, epoch, view, accesses);
            address += done * LINE_BYTES;
            if (done == whole_lines) continue;
        }
        ShadowLine& line = shadow.line_of(address - offset, site);
        if (steps & COMPARE) shadow.compare(line, offset, part, site.access, view, accesses, unordered);
        if (may_poll) shadow.compare(line, offset, part, Access::Read, view, accesses, seen);
        if (steps & RECORD) shadow.record(line, offset, part, site, epoch, view, accesses);
        address += part;
    }
}

void RaceDetector::follow(const AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent)
{
    if (block.spec->polls) flags.follow(site, address, bytes, agent);
    if (block.spec->has_barrier_workspace && is_gm(address) && writes(site.access)) {
        stores.assign(address, address + bytes, site.index);
    }
}

void RaceDetector::check_sequence(AccessSite& site, uint64_t start, uint32_t count, uint32_t first_thread,
                                  uint32_t thread_step)
{
    const uint32_t bytes = site.element;
    const uint64_t end = start + uint64_t(count) * bytes;
    const auto address_of = [&](uint32_t index) { return start + index * bytes; };
    const auto thread_of = [&](uint32_t index) { return first_thread + index * thread_step; };
    if (thread_cache.watches(site, start)) check_cached(site, start, end - start, order.view_of_plain_thread(0));
    if (follows_accesses && is_gm(start)) follow(site, start, end - start, first_thread);
    for (uint32_t done = 0; done < count;) {
        const uint64_t address = address_of(done);
        const Epoch epoch = order.epoch_of(thread_of(done), site.index);
        if (is_gm(start) && ranges.try_log_sequence(site, address, count - done, epoch, thread_step)) return;
        // What cannot be taken in bulk is checked singly: one element, or the rest of the line that stopped the shadow.
        uint32_t singly_until = done + 1;
        if (!is_gm(start) || ranges.goes_to_shadow(site, address, end - address)) {
            done +=
                shadow_of(start).record_while_ordered(site, address, count - done, epoch, thread_step, plain_threads());
            const uint32_t left_in_line = (LINE_BYTES - address_of(done) % LINE_BYTES) / bytes;
            singly_until = std::min(count, done + left_in_line);
        }
        for (; done < singly_until; ++done) check_element(site, address_of(done), bytes, thread_of(done));
    }
}

void RaceDetector::check_entries(AccessSite& site, const uint64_t* begin, const uint64_t* end)
{
    const bool is_in_gm = in_gm(reinterpret_cast<const void*>(pointer_of(*begin)));
    if (is_in_gm && ranges.try_log_reads(site, begin, end, order.epoch_of(0, 0).time)) {
        if (!thread_cache.watches(site, pointer_of(*begin))) return;
        const AgentView reader = order.view_of_plain_thread(0);
        for (const uint64_t* entry = begin; entry != end; ++entry) {
            check_cached(site, pointer_of(*entry), site.element, reader);
        }
        return;
    }
    const uintptr_t base = is_in_gm ? 0 : block.ub;
    const auto check_each = [&](const uint64_t* entry, const uint64_t* beyond) {
        for (; entry != beyond; ++entry) {
            if (!is_in_gm) {
                const Epoch epoch = order.epoch_of(0, site.index);
                entry = ub_shadow.record_entries_while_ordered(site, entry, beyond, base, epoch, plain_threads());
                if (entry == beyond) return;
            }
            if (entry != begin && entry[0] == entry[-1]) continue;
            check_element(site, pointer_of(*entry) - base, site.element, thread_of(*entry));
        }
    };
    // Only neighbours gain by being taken together. The entries before them are checked first.
    const uint64_t* checked = begin;
    const uint64_t* seen = begin;
    const auto on_progression = [&](Progression found) {
        if (found.is_of_neighbours(site.element)) {
            check_each(checked, seen);
            check_sequence(site, pointer_of(found.first) - base, found.count, thread_of(found.first),
                           thread_of(found.step));
            checked = seen + found.count;
        }
        seen += found.count;
    };
    split_entries<16>(begin, end, on_progression, [&](const uint64_t*, const uint64_t* beyond) { seen = beyond; });
    check_each(checked, end);
}

// It is checked as the V pipe's, which comes after all the block's threads, as their cache is coherent among them.
void RaceDetector::check_stale(AccessSite& site, uint64_t address, uint64_t bytes, const ThreadCache::Fetch& fetch)
{
    const AgentView at_fetch{block.index, VECTOR_AGENT, &fetch.pipe_clock, &fetch.thread_clock};
    check_as(at_fetch, block.notes->variant(site, Access::StaleRead), address, bytes, COMPARE);
}

PlainThreads RaceDetector::plain_threads() const { return {order.barrier_time(), block.notes->accesses.data()}; }

// Returns whether the range filter has logged the access, so that it need not go to the shadow.
bool RaceDetector::filter(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, bool may_log)
{
    if (!is_gm(address) || bytes == 0) return false;
    const bool is_plain = site.access == Access::Read || site.access == Access::Write;
    may_log &= !order.threads_have_clocks() && !is_scalar(agent) && is_plain;
    return ranges.filter(site, address, bytes, order.epoch_of(agent, site.index), may_log,
                         [this](AccessSite& logged, const RangeFilter::Run& run) { replay(logged, run); });
}

// Records logged accesses in the shadow. Their agents may have acquired more since, so an empty clock is used.
void RaceDetector::replay(AccessSite& site, const RangeFilter::Run& run)
{
    const VectorClock empty_clock;
    const std::vector<Access>& accesses = block.notes->accesses;
    const bool is_sequence =
        run.count > 1 && run.advances && run.bytes == site.element && is_element(run.start, run.bytes);
    uint32_t done = 0;
    if (is_sequence)
        done = gm_shadow->record_while_ordered(site, run.start, run.count, run.first, 1, {0, accesses.data()});
    for (; done < run.count; ++done) {
        const Epoch epoch = run.first.of_later_thread(done);
        const AgentView view{block.index, uint32_t(epoch.agent), &empty_clock};
        for_each_line(run.start_of(done), run.bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
            gm_shadow->record(gm_shadow->line_of(line, site), offset, part, site, epoch, view, accesses);
        });
    }
}

void RaceDetector::report(AccessSite& site, const AgentView& view, Epoch earlier, uint64_t address, uint32_t bytes)
{
    const bool may_reset = writes(site.access) && (is_thread(view.agent) || is_scalar(view.agent));
    const bool is_of_atomic = block.notes->accesses[earlier.site] == Access::Atomic;
    if (may_reset && is_of_atomic && order.is_after_all_tickets(address, view)) return;

    if (open_race != nullptr) {
        Side &ours = open_race->sides[0], &theirs = open_race->sides[1];
        if (theirs.site == earlier.site && ours.address + ours.bytes == address) {
            ours.bytes += bytes;
            theirs.bytes = ours.bytes;
        }
    }
    const bool is_in_block = earlier.block == block.index;
    if (is_in_block && earlier.site == site.index) site.races_with_itself = true;
    if (!is_gm(address) && writes(site.access) && writes(block.notes->accesses[earlier.site])) {
        stored.note_race_in_ub(site.index, earlier.site);
    }

    // The next two are no races if a certain read decides when a loop ends, which only the host knows.
    const std::vector<Epoch> between = flags.reads_between(earlier, view, address, bytes);
    const bool is_before_issue = block.spec->polls && is_in_block && earlier.agent == SCALAR_AGENT &&
                                 earlier.time <= view.pipe_clock->units[IN_ORDER];
    constexpr const char* KINDS[] = {"race-of-blocks", "race-in-block", "race-before-issue", "race-across-read"};
    const uint32_t kind = !between.empty() ? 3 : is_before_issue ? 2 : is_in_block ? 1 : 0;

    const auto side_of = [&](Epoch epoch) {
        return Side{uint32_t(epoch.site), uint32_t(epoch.block), uint32_t(epoch.agent), address, bytes};
    };
    if (address >= start_of_tail && between.empty()) {
        if (!race_in_tail) {
            race_in_tail = {{KINDS[kind]}, side_of(order.epoch_of(view.agent, site.index)), side_of(earlier)};
        }
        race_in_tail->later.bytes = race_in_tail->earlier.bytes = address + bytes - race_in_tail->later.address;
        return;
    }
    start_of_tail = NO_TAIL;

    // Most often it is the race that this site had last, which saves looking for its note.
    const uint32_t key = std::size(KINDS) * earlier.site + kind;
    if (site.last_race == key) return;
    site.last_race = key;

    std::vector<Side> sides{side_of(order.epoch_of(view.agent, site.index)), side_of(earlier)};
    for (const Epoch read : between) sides.push_back(side_of(read));
    if (Note* note = reporter.report(KINDS[kind], std::move(sides))) open_race = note;
}

}  // namespace spmd::check

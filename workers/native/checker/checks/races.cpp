#include "races.h"

#include "../../engine/launch.h"

namespace spmd::check {

void RaceDetector::start(Shadow& launch_gm)
{
    const bool orders_blocks = block.spec->orders_blocks;
    gm_shadow = orders_blocks ? &launch_gm : &own_gm_shadow;
    ranges.start(!orders_blocks);
    turns.start();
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
    const auto unordered = [&](Epoch earlier, uint64_t at, uint32_t part) {
        report(site, view.agent, earlier, at, part);
    };
    order.mark_time_used();
    open_race = nullptr;
    if (is_gm(address)) note_turn(site);
    const bool does_both = steps == COMPARE_AND_RECORD;
    if (is_gm(address) && filter(site, view.agent, address, bytes, does_both)) return;
    for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
        const bool is_whole_line = does_both && part == LINE_BYTES;
        if (is_whole_line && shadow.record_if_ordered(site, start, LINE_BYTES, epoch, view, accesses)) return;
        ShadowLine& line = shadow.line_of(start, site);
        if (steps & COMPARE) shadow.compare(line, offset, part, site.access, view, accesses, unordered);
        if (steps & RECORD) shadow.record(line, offset, part, site, epoch, view, accesses);
    });
}

void RaceDetector::check_sequence(AccessSite& site, uint64_t start, uint32_t count, uint32_t first_thread,
                                  uint32_t thread_step)
{
    const uint32_t bytes = site.element;
    const uint64_t end = start + uint64_t(count) * bytes;
    const auto address_of = [&](uint32_t index) { return start + index * bytes; };
    const auto thread_of = [&](uint32_t index) { return first_thread + index * thread_step; };
    for (uint32_t done = 0; done < count;) {
        const uint64_t address = address_of(done);
        const Epoch epoch = order.epoch_of(thread_of(done), site.index);
        if (is_gm(start) && ranges.try_log_sequence(site, address, count - done, epoch, thread_step)) return;
        // What cannot be taken in bulk is checked singly: one element, or the rest of the line that stopped the shadow.
        uint32_t singly_until = done + 1;
        if (!is_gm(start) || ranges.goes_to_shadow(site, address, end - address)) {
            done += shadow_of(start).record_while_ordered(site, address, count - done, epoch, thread_step,
                                                          order.barrier_time(), block.notes->accesses);
            const uint32_t left_in_line = (LINE_BYTES - address_of(done) % LINE_BYTES) / bytes;
            singly_until = std::min(count, done + left_in_line);
        }
        for (; done < singly_until; ++done) check_element(site, address_of(done), bytes, thread_of(done));
    }
}

void RaceDetector::check_scattered(const ScatterLog& log, uint32_t count)
{
    constexpr uint32_t FEWEST_FOR_BULK = 32;
    AccessSite& site = *log.site;
    const uint64_t* entries = log.entries;
    if (!log.allowed.in_ub && site.access == Access::Read && count >= FEWEST_FOR_BULK) {
        uint64_t lowest = UINT64_MAX, highest = 0;
        for (uint32_t i = 0; i < count; ++i) {
            lowest = std::min(lowest, entries[i]);
            highest = std::max(highest, entries[i]);
        }
        // These two widen the site's range to hold all the others. They are logged twice, which does no harm to reads.
        for (uint64_t entry : {lowest, highest}) {
            check(site, ScatterLog::pointer_of(entry), site.element, ScatterLog::thread_of(entry));
        }
        if (ranges.try_log_reads(site, entries, count, order.epoch_of(0, site.index))) return;
    }
    const uintptr_t base = log.allowed.in_ub ? block.ub : 0;
    for (uint32_t i = 0; i < count; ++i) {
        check_element(site, ScatterLog::pointer_of(entries[i]) - base, site.element, ScatterLog::thread_of(entries[i]));
    }
}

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
    if (is_sequence) done = gm_shadow->record_while_ordered(site, run.start, run.count, run.first, 1, 0, accesses);
    for (; done < run.count; ++done) {
        const Epoch epoch = run.first.of_later_thread(done);
        const AgentView view{block.index, uint32_t(epoch.agent), &empty_clock};
        for_each_line(run.start_of(done), run.bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
            gm_shadow->record(gm_shadow->line_of(line, site), offset, part, site, epoch, view, accesses);
        });
    }
}

void RaceDetector::report(AccessSite& site, uint32_t agent, Epoch earlier, uint64_t address, uint32_t bytes)
{
    if (open_race != nullptr) {
        Side &ours = open_race->sides[0], &theirs = open_race->sides[1];
        if (theirs.site == earlier.site && ours.address + ours.bytes == address) {
            ours.bytes += bytes;
            theirs.bytes = ours.bytes;
        }
    }
    const bool is_in_block = earlier.block == block.index;
    if (is_in_block && earlier.site == site.index) site.races_with_itself = true;

    // Most often it is the race that this site had last, which saves looking for its note.
    const uint32_t key = 2 * earlier.site + (is_in_block ? 1 : 0);
    if (site.last_race == key) return;
    site.last_race = key;

    const Side ours{site.index, block.index, agent, address, bytes};
    const Side theirs{uint32_t(earlier.site), uint32_t(earlier.block), uint32_t(earlier.agent), address, bytes};
    if (Note* note = reporter.report(is_in_block ? "race-in-block" : "race-of-blocks", {ours, theirs}))
        open_race = note;
}

}  // namespace spmd::check

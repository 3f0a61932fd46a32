// Takes each access through the checks: its bounds, its races, and whether its value is defined.
#include <cstring>

#include "../engine/launch.h"

namespace spmd::check {

void Checker::note_race(Site& site, const View& view, Stamp earlier, uint64_t address, uint32_t bytes)
{
    if (growing != nullptr && growing->sides[1].site == earlier.site &&
        growing->sides[0].address + growing->sides[0].bytes == address) {
        growing->sides[1].bytes = growing->sides[0].bytes += bytes;
    }
    site.races_with_itself |= earlier.site == site.index && earlier.block == block;
    const uint32_t rival = 2 * earlier.site + (earlier.block == block);
    if (std::exchange(site.raced_with, rival) == rival) return;
    const Side before{uint32_t(earlier.site), uint32_t(earlier.block), uint32_t(earlier.agent), address, bytes};
    const char* kind = earlier.block == block ? "race-in-block" : "race-of-blocks";
    if (Note* note = add_note(kind, {{site.index, block, view.agent, address, bytes}, before})) growing = note;
}

// What is played into the shadow comes late, so it may not count on anything that its agent has learnt since.
bool Checker::is_logged(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, bool may_log)
{
    const auto record = [this](Site& own, const LoneSites::Run& run) {
        const Clock none;
        const std::vector<Access>& accesses = launch->notes.accesses;
        const bool has_elements =
            run.count > 1 && run.moves && run.bytes == own.element && is_element(run.start, run.bytes);
        uint32_t i = has_elements ? gm->record_after_barrier(own, run.start, run.count, run.first, 1, 0, accesses) : 0;
        for (; i < run.count; ++i) {
            const Stamp stamp = run.first.of_later_thread(i);
            const View view{block, uint32_t(stamp.agent), &none};
            for_each_line(run.start_of(i), run.bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
                gm->record(gm->line_of(line, own), offset, part, own, stamp, view, accesses);
            });
        }
    };
    may_log &=
        threads.empty() && !View::is_scalar(agent) && (site.access == Access::Read || site.access == Access::Write);
    return address >= SPMD_GM_BASE && bytes != 0 &&
           lone_sites.take(site, address, bytes, {now, agent, block, site.index}, may_log, record);
}

void Checker::shadow_access(Site& site, uint64_t address, uint64_t bytes, const View& view, int steps)
{
    Shadow& shadow = address >= SPMD_GM_BASE ? *gm : ub_shadow;
    const std::vector<Access>& accesses = launch->notes.accesses;
    const Stamp stamp{now, view.agent, block, site.index};
    const auto unordered = [&](Stamp earlier, uint64_t at, uint32_t part) { note_race(site, view, earlier, at, part); };
    accessed = true;
    growing = nullptr;
    const bool does_both = steps == (COMPARE | RECORD);
    if (address >= SPMD_GM_BASE && is_logged(site, view.agent, address, bytes, does_both)) return;
    for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
        const bool is_whole = does_both && part == LINE_BYTES;
        if (is_whole && shadow.record_if_ordered(site, start, LINE_BYTES, stamp, view, accesses)) return;
        Line& line = shadow.line_of(start, site);
        if (steps & COMPARE) shadow.compare(line, offset, part, site.access, view, accesses, unordered);
        if (steps & RECORD) shadow.record(line, offset, part, site, stamp, view, accesses);
    });
}

// The vendor's compiler makes an element accessor wait for each pipe that it depends on.
void Checker::wait_for_pipes(Site& site, uint64_t address, uint64_t bytes)
{
    Shadow& shadow = address >= SPMD_GM_BASE ? *gm : ub_shadow;
    const auto wait = [&](Stamp earlier, uint64_t, uint32_t) {
        const bool still_runs = earlier.agent < FIRST_UNIT && earlier.time > clocks[VECTOR].units[VECTOR];
        if (earlier.block == block && !still_runs) acquire(Pipe::S, release(Pipe(earlier.unit())));
    };
    is_logged(site, FIRST_UNIT + IN_ORDER, address, bytes, false);  // so that the shadow has all of these bytes' past
    for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
        const View view = view_of(FIRST_UNIT + IN_ORDER);
        shadow.compare(shadow.line_of(start, site), offset, part, site.access, view, launch->notes.accesses, wait);
    });
}

// The access itself comes later, perhaps through a reference.
void Checker::element_accessor(const void* frame, const Operand& element, bool synchronises)
{
    check_tensor(site_at(frame, element.written ? Access::Write : Access::Read, element.element), FIRST_UNIT, element);
    if (!synchronises) return;
    std::rotate(accessor_addresses, accessor_addresses + 3, accessor_addresses + 4);
    accessor_addresses[0] = local(element.start);
}

__attribute__((noinline)) uint8_t Checker::access(const void* frame, const void* pointer, const void* base,
                                                  uint64_t bytes, Access access, uint32_t flags, uint32_t thread,
                                                  uint8_t origin)
{
    const uint64_t address = local(pointer);
    const bool is_gm = in_gm(pointer);
    if ((!is_gm && (address >= ub_origins.size() || bytes > ub_origins.size() - address)) || bytes == 0) return 0;
    settle_streaks();
    uint32_t agent = running_agent(thread);
    const Access asked = access;
    if (agent < threads.size() && (writes(access) || access == Access::Atomic)) {
        // The store that follows a fence may be a signal. A volatile one is as good as an atomic.
        if (std::exchange(threads[agent].just_fenced, false))
            access = access == Access::Write ? Access::Signal : Access::Atomic;
    }
    // The first scalar load after a flush goes to GM if it misses, which is how a flag is polled through the cache.
    if (is_gm && agent == FIRST_UNIT + SCALAR && access == Access::Read && std::exchange(has_flushed, false) &&
        cached_lines.count(address / LINE_BYTES * LINE_BYTES) == 0) {
        access = Access::VolatileRead;
    }
    Site& site = site_at(frame, access, flags & WHOLE_OBJECT ? 1 : bytes);
    const bool is_scalar = agent == FIRST_UNIT + SCALAR, is_cached = is_scalar && is_gm && !(flags & UNCACHED);
    const bool is_accessor = is_scalar && std::count(accessor_addresses, accessor_addresses + 4, address) > 0;
    if (is_accessor) wait_for_pipes(site, address, bytes);
    if (is_accessor || is_cached) agent = FIRST_UNIT + IN_ORDER;
    if (!is_gm && !check_bounds(site, agent, address, is_accessor || base == nullptr ? address : local(base), bytes,
                                flags & EXACT_BASE)) {
        return 0;
    }
    const bool reads = !writes(asked), synchronizes = access != Access::Read && access != Access::Write;
    // A load after a flush is compared first: unless a loop polls it, it races with a store that came before.
    const bool is_refetch = asked == Access::Read && synchronizes;
    if (synchronizes && reads && !is_refetch) synchronize_at(address, agent, true, false);
    shadow_access(site, address, bytes, view_of(agent));
    if (is_refetch) synchronize_at(address, agent, true, false);
    if (synchronizes && access != Access::VolatileRead && !(flags & UNCHANGED))
        synchronize_at(address, agent, false, true);
    if (is_cached) cached_access(site, address, bytes, writes(asked));
    const uint8_t found = reads && !(flags & EXCHANGE) ? read_origin(site, agent, address) : 0;
    if (asked != Access::Read && asked != Access::VolatileRead)
        write_origin(site, agent, address, bytes, std::max(found, origin));
    return found;
}

Ticket Checker::issue(const void* frame, Pipe pipe, const Operand* operands, size_t count)
{
    Ticket ticket = issue(frame);
    for (size_t i = 0; i < count; ++i) {
        const Operand& operand = operands[i];
        const Access access = operand.atomic ? Access::Atomic : operand.written ? Access::Write : Access::Read;
        Site& site = site_at(frame, access, operand.element);
        ticket.operand_sites[i] = site.index;
        check_tensor(site, FIRST_UNIT + int(pipe), operand);
    }
    return ticket;
}

// The first operand is the result. Each of its bytes comes from the bytes at the same place in the others' rows.
void Checker::execute(Pipe pipe, const Ticket& ticket, const Operand* operands, size_t count)
{
    begin(pipe, ticket);
    if (count == 0 || (operands[0].bytes == 0 && !operands[0].has_flow)) return;
    const uint32_t agent = FIRST_UNIT + int(pipe);
    const auto site_of = [&](size_t i) -> Site& { return launch->notes.sites[ticket.operand_sites[i]]; };
    const auto row_of = [&](size_t i, uint64_t row) { return local(operands[i].start) + row * operands[i].pitch; };
    const Operand& result = operands[0];
    for (size_t i = count; i-- > 0;) {
        const Operand& operand = operands[i];
        const bool in_ub = operand.space == Operand::UB;
        if (in_ub) forget_if_reused(buffer_at(local(operand.start), site_of(i)), agent);
        if (result.has_flow) continue;
        // What lies past a tensor's buffer has been reported as that, and is no race besides.
        const uint64_t end = in_ub ? local(operand.buffer_end) : UINT64_MAX;
        const bool is_dense = operand.rows == 1 || operand.pitch <= operand.row_bytes;
        for (uint64_t row = 0; row < (is_dense ? 1 : operand.rows) && row_of(i, row) < end; ++row) {
            const uint64_t bytes = std::min(is_dense ? operand.bytes : operand.row_bytes, end - row_of(i, row));
            shadow_access(site_of(i), row_of(i, row), bytes, view_of(agent));
        }
    }
    flow = {agent, &ticket, operands};
    for (uint64_t row = 0; row < result.rows && !result.has_flow; ++row) {
        bool undefined = result.origin != 0 || result.padding_is_undefined;
        for (size_t i = !result.atomic; i < count && !undefined; ++i) {
            undefined = read_origins(site_of(i), agent, row_of(i, row), operands[i].row_bytes, nullptr);
        }
        if (undefined) {
            row_origins.assign(result.row_bytes, result.padding_is_undefined ? NEVER_WRITTEN : result.origin);
            uint8_t* data = row_origins.data() + result.left_padding;
            if (result.padding_is_undefined) std::memset(data, 0, operands[1].row_bytes);
            for (size_t i = !result.atomic; i < count; ++i) {
                read_origins(site_of(i), agent, row_of(i, row), operands[i].row_bytes, data);
            }
        }
        write_origins(site_of(0), agent, row_of(0, row), result.row_bytes, undefined ? row_origins.data() : nullptr);
    }
}

}  // namespace spmd::check

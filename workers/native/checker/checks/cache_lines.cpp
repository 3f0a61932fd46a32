#include "cache_lines.h"

#include "../../engine/launch.h"

namespace spmd::check {

void CacheLineChecker::check(AccessSite& site, uint64_t address, uint64_t bytes, bool is_store)
{
    const VectorClock& clock = order.clock_of(Pipe::S);
    const uint64_t version = order.scalar_version();
    for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
        auto found = lines.find(start);
        if (found == lines.end()) found = lines.insert({start, {clock, {}, version, 0}}).first;
        CachedLine& line = found->second;
        if (is_store) {
            if (line.dirty == 0 || line.store_version != version) {
                check_dirty_bytes(start, line);
                line.at_store = clock;
                line.store_version = version;
            }
            line.dirty |= byte_mask(offset, part);
            line.store_site = site.index;
            line.last_store = start + offset;
        } else if (line.fetch_version != version) {
            for_each_run(byte_mask(offset, part) & ~line.dirty, [&](uint32_t first, uint32_t count) {
                AccessSite& stale_read = block.notes->variant(site, Access::StaleRead);
                races.check_as(view_with(line.at_fetch), stale_read, start + first, count, RaceDetector::COMPARE);
            });
        }
    });
}

void CacheLineChecker::flush_line(uint64_t address)
{
    order.tick();
    if (const auto line = lines.extract(line_start(address))) write_back(line.key(), line.mapped(), true);
    finish_flush();
}

void CacheLineChecker::flush_all()
{
    order.tick();
    std::vector<uint64_t> dirty;
    for (const auto& [address, line] : lines) {
        if (line.dirty != 0) dirty.push_back(address);
    }
    std::sort(dirty.begin(), dirty.end());
    for (uint64_t address : dirty) write_back(address, lines[address], dirty.size() == 1);
    if (!lines.empty()) lines = {};
    finish_flush();
}

// A flush is complete before a later atomic, as if a fence followed it.
void CacheLineChecker::finish_flush()
{
    order.complete_scalar_accesses();
    has_just_flushed = true;
}

// Finds the accesses to those bytes that were not ordered before the stores, and so came while the line was dirty.
void CacheLineChecker::check_dirty_bytes(uint64_t address, const CachedLine& line)
{
    for_each_run(line.dirty, [&](uint32_t offset, uint32_t bytes) {
        AccessSite& site = block.notes->variant(block.notes->sites[line.store_site], Access::WriteBack);
        races.check_as(view_with(line.at_store), site, address + offset, bytes, RaceDetector::COMPARE);
    });
}

void CacheLineChecker::write_back(uint64_t address, const CachedLine& line, bool is_only_line)
{
    if (line.dirty == 0) return;
    check_dirty_bytes(address, line);
    Notes& notes = *block.notes;
    const AccessSite& store = notes.sites[line.store_site];
    const AgentView at_fetch = view_with(line.at_fetch);
    for_each_run(~line.dirty, [&](uint32_t offset, uint32_t bytes) {
        races.check_as(at_fetch, notes.variant(store, Access::CachedLine), address + offset, bytes);
    });
    for_each_run(line.dirty, [&](uint32_t offset, uint32_t bytes) {
        races.check_as(at_fetch, notes.variant(store, Access::WriteBack), address + offset, bytes,
                       RaceDetector::RECORD);
    });
    // The last store may be a flag that another core polls. Lines that are flushed together arrive in any order, so it
    // releases the scalar unit's latest accesses only if its line is the only one. It may also have been evicted at
    // once, so it releases nothing if the scalar unit has acquired more since.
    if (is_only_line) order.complete_scalar_accesses();
    if (block.spec->orders_blocks && line.store_version == order.scalar_version()) {
        order.release_at(line.last_store, SCALAR_AGENT);
    }
}

}  // namespace spmd::check

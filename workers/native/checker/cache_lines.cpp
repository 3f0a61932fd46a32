// Finds missing flushes of the scalar cache, as races of what the cache does out of sight.
//
// A line counts as held from its first access to the flush that drops it: no program may count on an eviction. A load
// gives what GM held at the fetch, so it must be after each write as of then. A store reaches GM only at the flush, so
// nobody else may touch its bytes from the store to the flush, or write the rest of its line from the fetch to the
// flush.
#include "../engine/launch.h"

namespace spmd::check {

void Checker::cached_access(Site& site, uint64_t address, uint64_t bytes, bool stores)
{
    for_each_line(address, bytes, [&](uint64_t start, uint32_t offset, uint32_t part) {
        auto found = cached_lines.find(start);
        if (found == cached_lines.end()) {
            found = cached_lines.insert({start, {clocks[SCALAR], {}, scalar_version, 0}}).first;
        }
        CachedLine& line = found->second;
        if (stores) {
            if (line.dirty == 0 || line.store_version != scalar_version) {
                check_unflushed(start, line);
                line.at_store = clocks[SCALAR];
                line.store_version = scalar_version;
            }
            line.dirty |= byte_mask(offset, part);
            line.store_site = site.index;
            line.last_store = start + offset;
        } else if (line.fetch_version != scalar_version) {
            for_each_run(byte_mask(offset, part) & ~line.dirty, [&](uint32_t first, uint32_t count) {
                const View at_fetch{block, FIRST_UNIT + IN_ORDER, &line.at_fetch};
                shadow_access(launch->notes.variant(site, Access::StaleRead), start + first, count, at_fetch, COMPARE);
            });
        }
    });
}

void Checker::check_unflushed(uint64_t address, const CachedLine& line)
{
    for_each_run(line.dirty, [&](uint32_t offset, uint32_t bytes) {
        Site& site = launch->notes.variant(launch->notes.sites[line.store_site], Access::WriteBack);
        shadow_access(site, address + offset, bytes, {block, FIRST_UNIT + IN_ORDER, &line.at_store}, COMPARE);
    });
}

void Checker::write_back(uint64_t address, const CachedLine& line, bool is_alone)
{
    if (line.dirty == 0) return;
    check_unflushed(address, line);
    const Site& store = launch->notes.sites[line.store_site];
    const View at_fetch{block, FIRST_UNIT + IN_ORDER, &line.at_fetch};
    for_each_run(~line.dirty, [&](uint32_t offset, uint32_t bytes) {
        shadow_access(launch->notes.variant(store, Access::CachedLine), address + offset, bytes, at_fetch);
    });
    for_each_run(line.dirty, [&](uint32_t offset, uint32_t bytes) {
        shadow_access(launch->notes.variant(store, Access::WriteBack), address + offset, bytes, at_fetch, RECORD);
    });
    // The last store may be a flag. It passes on only what was known when it was made, as it could have left then.
    // Lines that are flushed together arrive in any order.
    if (is_alone) scalar_fenced_at = tick();
    if (launch->spec.orders_blocks && line.store_version == scalar_version)
        exchange(reinterpret_cast<void*>(line.last_store), false, true);
}

// A flush is complete before a later atomic, as if a fence followed it.
void Checker::clean_line(const void* gm)
{
    tick();
    if (const auto line = cached_lines.extract(uintptr_t(gm) / LINE_BYTES * LINE_BYTES))
        write_back(line.key(), line.mapped(), true);
    scalar_fenced_at = tick();
    has_flushed = true;
}

void Checker::clean_all()
{
    tick();
    std::vector<uint64_t> dirty;
    for (const auto& [address, line] : cached_lines) {
        if (line.dirty != 0) dirty.push_back(address);
    }
    std::sort(dirty.begin(), dirty.end());
    for (uint64_t address : dirty) write_back(address, cached_lines[address], dirty.size() == 1);
    if (!cached_lines.empty()) cached_lines = {};
    scalar_fenced_at = tick();
    has_flushed = true;
}

}  // namespace spmd::check

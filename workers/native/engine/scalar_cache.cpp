#include "scalar_cache.h"

#include <algorithm>
#include <cstring>

#include "../cluster/changes.h"
#include "launch.h"

namespace spmd {

// The whole line goes back, over whatever others have written to it since it was fetched.
void ScalarCache::Line::write_back()
{
    if (dirty != 0 && std::memcmp(home, bytes, LINE) != 0) {
        // What this worker has not seen of other nodes' writes counts as coming after the write-back.
        for (size_t i = 0; cluster::enabled && i < LINE; ++i) dirty |= uint64_t(home[i] != bytes[i]) << i;
        std::memcpy(home, bytes, LINE);
        cluster::stored_in_line(home, dirty);
        spmd_changed = true;
    }
    dirty = 0;
}

void ScalarCache::Line::clean()
{
    write_back();
    home = nullptr;
}

ScalarCache::Line* ScalarCache::find(const void* gm)
{
    for (Line& line : set_of(gm).lines) {
        if (line.home == home_of(gm)) return &line;
    }
    return nullptr;
}

ScalarCache::Line& ScalarCache::fetch(const void* gm)
{
    if (!in_gm(gm)) fault_at("not-gm", gm);
    if (Line* line = find(gm)) {
        hit = true;
        return *line;
    }
    missed = true;
    Set& set = set_of(gm);
    const size_t index = &set - sets;
    if (!is_used[index]) used_sets[used_count++] = index;
    is_used[index] = true;
    Line& line = set.lines[set.victim++ % WAYS];
    line.clean();
    (void)*static_cast<const volatile char*>(gm);  // a wild pointer faults at its own address, not at its line's
    std::memcpy(line.bytes, home_of(gm), LINE);
    line.home = home_of(gm);
    return line;
}

void ScalarCache::read(void* to, const void* gm, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        const char* at = static_cast<const char*>(gm) + done;
        part = std::min(bytes - done, LINE - uintptr_t(at) % LINE);
        std::memcpy(static_cast<char*>(to) + done, fetch(at).bytes + uintptr_t(at) % LINE, part);
    }
}

void ScalarCache::write(void* gm, const void* from, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        const char* at = static_cast<char*>(gm) + done;
        const char* source = static_cast<const char*>(from) + done;
        part = std::min(bytes - done, LINE - uintptr_t(at) % LINE);
        char staged[LINE];
        if (in_gm(source)) {
            read(staged, source, part);
            source = staged;
        }
        Line& line = fetch(at);
        char* target = line.bytes + uintptr_t(at) % LINE;
        spmd_changed |= std::memcmp(target, source, part) != 0;
        std::memcpy(target, source, part);
        line.dirty |= UINT64_MAX >> (LINE - part) << uintptr_t(at) % LINE;
    }
}

void ScalarCache::clean_line(const void* gm)
{
    if (!in_gm(gm)) return;
    if (Line* line = find(gm)) line->clean();
}

void ScalarCache::write_back_a_set(uint32_t choice)
{
    if (used_count == 0) return;
    for (Line& line : sets[used_sets[choice % used_count]].lines) line.write_back();
}

void ScalarCache::clean_all()
{
    for (; used_count > 0; --used_count) {
        const size_t index = used_sets[used_count - 1];
        for (Line& line : sets[index].lines) line.clean();
        sets[index].victim = 0;
        is_used[index] = false;
    }
}

void ScalarCache::forget_stores()
{
    for (size_t i = 0; i < used_count; ++i) {
        for (Line& line : sets[used_sets[i]].lines) line.dirty = 0;
    }
}

}  // namespace spmd

void spmd_cache_read(void* to, const void* gm, size_t bytes) noexcept { spmd::running.core->cache.read(to, gm, bytes); }

void spmd_cache_write(void* gm, const void* from, size_t bytes) noexcept
{
    spmd::running.core->cache.write(gm, from, bytes);
}

void spmd_cache_clean_line(const void* gm) noexcept
{
    spmd::running.core->data_barrier.complete_stores(spmd::running.core->seeded.late);
    spmd::running.core->cache.clean_line(gm);
    if (spmd::running.core->checker) spmd::running.core->checker->clean_line(gm);
}

void spmd_cache_clean_all() noexcept
{
    spmd::running.core->data_barrier.complete_stores(spmd::running.core->seeded.late);
    spmd::running.core->cache.clean_all();
    if (spmd::running.core->checker) spmd::running.core->checker->clean_all();
}

// The checker takes the stores as written back, since an eviction may have done that at any time.
void spmd_cache_drop_all() noexcept
{
    spmd::running.core->cache.forget_stores();
    spmd_cache_clean_all();
}

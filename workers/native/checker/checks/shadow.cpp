#include "shadow.h"

#include <algorithm>
#include <cstring>

namespace spmd::check {

template <typename T>
T* Shadow::allocate(size_t count)
{
    const size_t words = count * sizeof(T) / sizeof(uint64_t);
    if (words_used % CHUNK_WORDS + words > CHUNK_WORDS) words_used += CHUNK_WORDS - words_used % CHUNK_WORDS;
    if (words_used / CHUNK_WORDS == chunks.size()) chunks.emplace_back(new uint64_t[CHUNK_WORDS]);
    void* start = chunks[words_used / CHUNK_WORDS].get() + words_used % CHUNK_WORDS;
    words_used += words;
    return static_cast<T*>(std::memset(start, 0, words * sizeof(uint64_t)));
}

void Shadow::clear()
{
    static uint64_t generation_count = 0;
    generation = ++generation_count;
    if (in_gm) {
        size_t size = 64;  // the next block will probably need a table as large
        while (size < 2 * lines.size()) size *= 2;
        table.assign(size, nullptr);
    } else {
        for (const ShadowLine* line : lines) table[line->address / LINE_BYTES] = nullptr;
    }
    lines.clear();
    words_used = 0;
}

// Neighbouring lines get neighbouring buckets, eight at a time, for the CPU's cache.
ShadowLine** Shadow::bucket_of(uint64_t address)
{
    const uint64_t number = address / LINE_BYTES;
    if (!in_gm) {
        if (number >= table.size()) table.resize(number + 1);
        return &table[number];
    }
    for (uint64_t bucket = (number / 8 * 0x9E3779B97F4A7C15 >> 32) * 8 + number % 8;; bucket += 9) {
        ShadowLine*& line = table[bucket & (table.size() - 1)];
        if (line == nullptr || line->address == address) return &line;
    }
}

ShadowLine& Shadow::find(uint64_t address)
{
    ShadowLine** bucket = bucket_of(address);
    if (*bucket != nullptr) return **bucket;
    ShadowLine* line = allocate<ShadowLine>(1);
    *bucket = line;
    lines.push_back(line);
    line->address = address;
    line->shift = __builtin_ctz(LINE_BYTES);
    if (in_gm && 2 * lines.size() > table.size()) {
        table.assign(2 * table.size(), nullptr);
        for (ShadowLine* kept : lines) *bucket_of(kept->address) = kept;
    }
    return *line;
}

void Shadow::narrow(ShadowLine& line, uint32_t shift)
{
    for (Epoch*& epochs : line.slots) {
        if (epochs == nullptr) continue;
        const Epoch* wide = std::exchange(epochs, allocate<Epoch>(LINE_BYTES >> shift));
        for (uint32_t cell = 0; cell < LINE_BYTES >> shift; ++cell) epochs[cell] = wide[cell >> (line.shift - shift)];
    }
    line.shift = shift;
}

Epoch* Shadow::new_slot(uint32_t shift) { return allocate<Epoch>(LINE_BYTES >> shift); }

void Shadow::record(ShadowLine& line, uint32_t offset, uint32_t bytes, AccessSite& site, Epoch epoch,
                    const AgentView& view, const std::vector<Access>& accesses)
{
    if (const uint32_t shift = __builtin_ctz(offset | bytes); shift < line.shift) narrow(line, shift);
    for (uint32_t cell = offset >> line.shift; cell < (offset + bytes) >> line.shift; ++cell) {
        record_cell(line, cell, site.access, epoch, view, accesses);
    }
    add_touched(line, offset, bytes, site, epoch.agent);
}

void Shadow::find_touched(ShadowLine& line, AccessSite& site, uint32_t agent)
{
    for (site.touched = line.touched; site.touched != nullptr; site.touched = site.touched->next) {
        if (site.touched->site == site.index) return;
    }
    site.agent = agent;
    site.touched = allocate<TouchedBytes>(1);
    *site.touched = {line.touched, 0, site.index};
    line.touched = site.touched;
}

uint32_t Shadow::record_while_ordered(AccessSite& site, uint64_t address, uint32_t count, Epoch epoch, uint32_t step,
                                      uint32_t barrier_time, const std::vector<Access>& accesses)
{
    static constexpr Epoch NONE[LINE_BYTES] = {};
    const Access access = site.access, *kinds = accesses.data();
    const uint32_t bytes = site.element, shift = __builtin_ctz(bytes);
    const bool is_write = access == Access::Write;
    for (uint32_t done = 0; done < count;) {
        const uint64_t at = address + (uint64_t(done) << shift);
        ShadowLine& line = line_of(line_start(at), site);
        if (!has_cells_of(line, bytes) || line.slots[SECOND_READ] != nullptr) return done;
        const uint32_t first = at % LINE_BYTES >> shift, cells = std::min(count - done, (LINE_BYTES >> shift) - first);
        const Epoch* written = line.slots[LAST_WRITE] != nullptr ? line.slots[LAST_WRITE] + first : NONE;
        const Epoch* read = line.slots[FIRST_READ] != nullptr ? line.slots[FIRST_READ] + first : NONE;
        uint32_t ordered = written == NONE && read == NONE ? cells : 0;
        for (Epoch own = epoch; ordered < cells; ++ordered, own = own.of_later_thread(step)) {
            const Epoch reader = read[ordered];
            if (!written[ordered].is_before(own, barrier_time) || !reader.is_before(own, barrier_time)) break;
            if (!is_write && reader && kinds[reader.site] != access) break;
        }
        if (ordered == 0) return done;
        add_touched(line, first << shift, ordered << shift, site, epoch.agent);
        Epoch* kept = epochs_in(line, is_write ? LAST_WRITE : FIRST_READ) + first;
        for (uint32_t i = 0; i < ordered; ++i, epoch = epoch.of_later_thread(step)) kept[i] = epoch;
        if (is_write && read != NONE) std::fill_n(line.slots[FIRST_READ] + first, ordered, Epoch{});
        done += ordered;
        if (ordered < cells) return done;
    }
    return count;
}

void Shadow::drain(Notes& notes, uint32_t block)
{
    std::sort(lines.begin(), lines.end(),
              [](const ShadowLine* a, const ShadowLine* b) { return a->address < b->address; });
    for (const ShadowLine* line : lines) {
        for (const TouchedBytes* entry = line->touched; entry != nullptr; entry = entry->next) {
            AccessSite& site = notes.sites[entry->site];
            Footprint& footprint = site.footprint;
            uint64_t mask = entry->mask;
            const bool is_only_site = line->touched->next == nullptr;
            if (footprint.is_scattered() && is_only_site) {
                // Bytes that it writes twice are in a race. They get a run too, which the host sees overlap the bitmap.
                const uint64_t repeated = footprint.add_unnumbered(line->address, mask);
                mask = writes(site.access) ? repeated : 0;
            }
            for_each_run(mask,
                         [&](uint32_t offset, uint32_t bytes) { footprint.add(line->address + offset, bytes, block); });
        }
    }
    clear();
}

}  // namespace spmd::check

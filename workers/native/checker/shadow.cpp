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
    static uint64_t serials = 0;
    serial = ++serials;
    if (in_gm) {
        size_t size = 64;  // the next block will probably need a table as large
        while (size < 2 * lines.size()) size *= 2;
        table.assign(size, nullptr);
    } else {
        for (const Line* line : lines) table[line->address / LINE_BYTES] = nullptr;
    }
    lines.clear();
    words_used = 0;
}

// Neighbouring lines get neighbouring slots, eight at a time, for the CPU's cache.
Line** Shadow::slot_of(uint64_t address)
{
    const uint64_t number = address / LINE_BYTES;
    if (!in_gm) {
        if (number >= table.size()) table.resize(number + 1);
        return &table[number];
    }
    for (uint64_t slot = (number / 8 * 0x9E3779B97F4A7C15 >> 32) * 8 + number % 8;; slot += 9) {
        Line*& line = table[slot & (table.size() - 1)];
        if (line == nullptr || line->address == address) return &line;
    }
}

Line& Shadow::find(uint64_t address)
{
    Line** slot = slot_of(address);
    if (*slot != nullptr) return **slot;
    Line* line = *slot = lines.emplace_back(allocate<Line>(1));
    line->address = address;
    line->shift = __builtin_ctz(LINE_BYTES);
    if (in_gm && 2 * lines.size() > table.size()) {
        table.assign(2 * table.size(), nullptr);
        for (Line* each : lines) *slot_of(each->address) = each;
    }
    return *line;
}

void Shadow::narrow(Line& line, uint32_t shift)
{
    for (Stamp*& plane : line.planes) {
        if (plane == nullptr) continue;
        const Stamp* wide = std::exchange(plane, allocate<Stamp>(LINE_BYTES >> shift));
        for (uint32_t cell = 0; cell < LINE_BYTES >> shift; ++cell) plane[cell] = wide[cell >> (line.shift - shift)];
    }
    line.shift = shift;
}

Stamp* Shadow::new_plane(uint32_t shift) { return allocate<Stamp>(LINE_BYTES >> shift); }

void Shadow::record(Line& line, uint32_t offset, uint32_t bytes, Site& site, Stamp stamp, const View& view,
                    const std::vector<Access>& accesses)
{
    if (const uint32_t shift = __builtin_ctz(offset | bytes); shift < line.shift) narrow(line, shift);
    for (uint32_t cell = offset >> line.shift; cell < (offset + bytes) >> line.shift; ++cell) {
        record_cell(line, cell, site.access, stamp, view, accesses);
    }
    touch(line, offset, bytes, site, stamp.agent);
}

void Shadow::find_touch(Line& line, Site& site, uint32_t agent)
{
    for (site.touch = line.touches; site.touch != nullptr; site.touch = site.touch->next) {
        if (site.touch->site == site.index) return;
    }
    site.agent = agent;
    site.touch = allocate<Touch>(1);
    *site.touch = {std::exchange(line.touches, site.touch), 0, site.index};
}

uint32_t Shadow::record_after_barrier(Site& site, uint64_t address, uint32_t count, Stamp stamp, uint32_t step,
                                      uint32_t barrier, const std::vector<Access>& accesses)
{
    static constexpr Stamp NONE[LINE_BYTES] = {};
    const Access access = site.access, *kinds = accesses.data();
    const uint32_t bytes = site.element, shift = __builtin_ctz(bytes);
    const bool is_write = access == Access::Write;
    for (uint32_t done = 0; done < count;) {
        const uint64_t at = address + (uint64_t(done) << shift);
        Line& line = line_of(at - at % LINE_BYTES, site);
        if (!has_cells_of(line, bytes) || line.planes[2] != nullptr) return done;
        const uint32_t first = at % LINE_BYTES >> shift, cells = std::min(count - done, (LINE_BYTES >> shift) - first);
        const Stamp* written = line.planes[0] != nullptr ? line.planes[0] + first : NONE;
        const Stamp* read = line.planes[1] != nullptr ? line.planes[1] + first : NONE;
        uint32_t ordered = written == NONE && read == NONE ? cells : 0;
        for (Stamp own = stamp; ordered < cells; ++ordered, own = own.of_later_thread(step)) {
            const Stamp reader = read[ordered];
            if (!written[ordered].is_before(own, barrier) || !reader.is_before(own, barrier)) break;
            if (!is_write && reader && kinds[reader.site] != access) break;
        }
        if (ordered == 0) return done;
        touch(line, first << shift, ordered << shift, site, stamp.agent);
        Stamp* kept = plane(line, !is_write) + first;
        for (uint32_t i = 0; i < ordered; ++i, stamp = stamp.of_later_thread(step)) kept[i] = stamp;
        if (is_write && read != NONE) std::fill_n(line.planes[1] + first, ordered, Stamp{});
        done += ordered;
        if (ordered < cells) return done;
    }
    return count;
}

void Shadow::drain(Notes& notes, uint32_t block)
{
    std::sort(lines.begin(), lines.end(), [](const Line* a, const Line* b) { return a->address < b->address; });
    for (const Line* line : lines) {
        for (const Touch* touch = line->touches; touch != nullptr; touch = touch->next) {
            Site& site = notes.sites[touch->site];
            Footprint& footprint = site.footprint;
            uint64_t mask = touch->mask;
            if (footprint.is_scattered() && line->touches->next == nullptr) {
                // What it writes twice is a race, which shows as a run that overlaps the bitmap.
                mask = footprint.add_unnumbered(line->address, mask) * writes(site.access);
            }
            for_each_run(mask,
                         [&](uint32_t offset, uint32_t bytes) { footprint.add(line->address + offset, bytes, block); });
        }
    }
    clear();
}

}  // namespace spmd::check

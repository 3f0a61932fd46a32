#include "footprint.h"

#include <algorithm>
#include <utility>

namespace spmd::check {
namespace {

using Run = Footprint::Run;

int64_t end_of(Run run) { return run.start + run.bytes; }

void append(std::vector<Run>& runs, Run run)
{
    Run* last = runs.empty() ? nullptr : &runs.back();
    const bool continues = last != nullptr && end_of(*last) == run.start && last->first == run.first &&
                           last->second == run.second && uint64_t(last->bytes) + run.bytes < UINT32_MAX;
    if (continues) {
        last->bytes += run.bytes;
    } else if (run.bytes != 0) {
        runs.push_back(run);
    }
}

Run part_of(Run run, int64_t start, int64_t end)
{
    return {start, uint32_t(end > start ? end - start : 0), run.first, run.second};
}

// The bytes that both have, with the lowest two of their blocks.
Run overlap_of(Run a, Run b)
{
    Run both = part_of(a, std::max(a.start, b.start), std::min(end_of(a), end_of(b)));
    both.first = both.second = std::min(a.first, b.first);
    for (uint16_t block : {a.first, a.second, b.first, b.second}) {
        if (block != both.first && (both.second == both.first || block < both.second)) both.second = block;
    }
    return both;
}

}  // namespace

void Footprint::add(uint64_t start, uint32_t bytes, uint16_t block)
{
    append(runs, {int64_t(start), bytes, block, block});
    if (runs.size() > sorted + sorted / 2 + MANY_RUNS) compact();
}

inline uint64_t Footprint::Bitmap::add(uint64_t line, uint64_t mask)
{
    if (recent.empty()) recent.resize(RECENT_PAGES);
    const uint64_t number = line / LINE_BYTES / PAGE_LINES;
    auto*& page = recent[number % RECENT_PAGES];
    if (page == nullptr || page->first != number) page = &*pages.try_emplace(number).first;
    uint64_t& bits = page->second[line / LINE_BYTES % PAGE_LINES];
    const uint64_t repeated = bits & mask;
    bits |= mask;
    return repeated;
}

uint64_t Footprint::add_unnumbered(uint64_t line, uint64_t mask) { return unnumbered.add(line, mask); }

// Bytes that the site writes twice are in a race. They get a run too, and the host sees that overlap the bitmap.
void Footprint::add_exclusive_write(uint64_t start, uint32_t bytes, uint16_t block)
{
    for_each_line(start, bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
        if (!is_scattered() || add_unnumbered(line, byte_mask(offset, part)) != 0) add(line + offset, part, block);
    });
}

void Footprint::add_read_only(uint64_t start, uint32_t bytes, uint16_t block)
{
    if (block < last_reading_block) return add(start, bytes, block);
    last_reading_block = block;
    for_each_line(start, bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
        const uint64_t mask = byte_mask(offset, part);
        if (is_scattered()) {
            add_unnumbered(line, mask);
        } else if (read_only.add(line, mask) != mask) {
            add(line + offset, part, block);
        }
    });
}

// Cuts the runs into pieces that do not overlap. They are taken in the order of their starts, so each run overlaps only
// the last few pieces, and no gap lies between those.
void Footprint::compact()
{
    std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.start < b.start; });
    std::vector<Run> pieces, overlapped;
    for (const Run& run : runs) {
        while (!pieces.empty() && end_of(pieces.back()) > run.start) {
            overlapped.push_back(pieces.back());
            pieces.pop_back();
        }
        int64_t done = run.start;
        while (!overlapped.empty()) {
            const Run old = overlapped.back();
            overlapped.pop_back();
            append(pieces, part_of(old, old.start, run.start));
            append(pieces, overlap_of(old, run));
            append(pieces, part_of(old, std::max(old.start, end_of(run)), end_of(old)));
            done = end_of(old);
        }
        append(pieces, part_of(run, done, end_of(run)));
    }
    runs = std::move(pieces);
    sorted = runs.size();
}

std::vector<Footprint::Run> Footprint::take()
{
    compact();
    sorted = 0;
    std::vector<uint64_t> numbers;
    for (const auto& [number, page] : unnumbered.pages) numbers.push_back(number);
    std::sort(numbers.begin(), numbers.end());
    for (uint64_t number : numbers) {
        uint64_t line = number * PAGE_LINES * LINE_BYTES;
        for (uint64_t mask : unnumbered.pages[number]) {
            for_each_run(mask, [&](uint32_t at, uint32_t bytes) {
                append(runs, {int64_t(line + at), bytes, SOME_BLOCK, SOME_BLOCK});
            });
            line += LINE_BYTES;
        }
    }
    unnumbered = {};
    read_only = {};
    last_reading_block = 0;
    return std::exchange(runs, {});
}

}  // namespace spmd::check

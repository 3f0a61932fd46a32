#include "footprint.h"

#include <algorithm>
#include <numeric>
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

// A radix sort, unless they are few. Scattered runs make a comparison hard to predict. `moved` is scratch space.
void sort_by_start(std::vector<Run>& runs, std::vector<Run>& moved)
{
    constexpr uint32_t DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS;
    const auto is_lower = [](const Run& a, const Run& b) { return a.start < b.start; };
    if (std::is_sorted(runs.begin(), runs.end(), is_lower)) return;
    if (runs.size() < DIGITS) return std::sort(runs.begin(), runs.end(), is_lower);
    uint64_t differing_bits = 0;
    for (const Run& run : runs) differing_bits |= run.start ^ runs[0].start;
    moved.resize(runs.size());
    while (differing_bits != 0) {
        const uint32_t shift = __builtin_ctzll(differing_bits);
        const auto digit_of = [shift](const Run& run) { return (uint64_t(run.start) >> shift) % DIGITS; };
        std::array<size_t, DIGITS> places = {};
        for (const Run& run : runs) ++places[digit_of(run)];
        std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t(0));
        for (const Run& run : runs) moved[places[digit_of(run)]++] = run;
        runs.swap(moved);
        differing_bits &= ~(uint64_t(DIGITS - 1) << shift);
    }
}

}  // namespace

void Footprint::add(uint64_t start, uint32_t bytes, uint16_t block)
{
    append(runs, {int64_t(start), bytes, block, block});
    if (runs.size() > sorted + sorted / 2 + MANY_RUNS) compact();
}

void Footprint::Bitmap::grow_recent()
{
    static NumberedPage no_page{UINT64_MAX, {}};
    size_t size = 1024;
    while (size < pages.size()) size *= 2;
    if (size > recent.size()) recent.assign(size, &no_page);
}

inline uint64_t Footprint::Bitmap::add(uint64_t line, uint64_t mask)
{
    const uint64_t number = line / PAGE_SPAN;
    if (recent.empty()) grow_recent();
    NumberedPage*& page = recent[number & (recent.size() - 1)];
    if (page->first != number) page = &*pages.try_emplace(number).first;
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
    if (block < last_reading_block && !is_scattered()) return add(start, bytes, block);
    last_reading_block = std::max(last_reading_block, block);
    for_each_line(start, bytes, [&](uint64_t line, uint32_t offset, uint32_t part) {
        const uint64_t mask = byte_mask(offset, part);
        if (is_scattered()) {
            add_unnumbered(line, mask);
        } else if (read_only.add(line, mask) != mask) {
            add(line + offset, part, block);
        }
    });
}

// Until the site is scattered, the lowest reader is kept. So what higher blocks have read does not count.
Footprint::Bitmap& Footprint::reads_known_to(uint16_t block)
{
    return is_scattered() || block < last_reading_block ? unnumbered : read_only;
}

Footprint::KnownReads Footprint::known_reads(uint16_t block, uint32_t element)
{
    Bitmap& known = reads_known_to(block);
    known.grow_recent();
    return {known.recent.data(), known.recent.size() - 1, byte_mask(0, element)};
}

bool Footprint::has_read_all(uint64_t low, uint64_t high, uint16_t block, uint64_t most_lines)
{
    if (block < last_reading_block && !is_scattered()) return false;
    if (low < all_read_start || low > all_read_end) all_read_start = all_read_end = low;
    const auto& pages = reads_known_to(block).pages;
    for (; all_read_end < high && most_lines != 0; --most_lines) {
        const auto page = pages.find(all_read_end / PAGE_SPAN);
        if (page == pages.end()) break;
        const uint64_t unread = ~page->second[all_read_end / LINE_BYTES % PAGE_LINES] >> all_read_end % LINE_BYTES;
        if (unread != 0) {
            all_read_end += __builtin_ctzll(unread);
            break;
        }
        all_read_end = line_start(all_read_end) + LINE_BYTES;
    }
    return all_read_end >= high;
}

// Cuts the runs into pieces that do not overlap. They are taken in the order of their starts, so each run overlaps only
// the last few pieces, and no gap lies between those.
void Footprint::compact()
{
    std::vector<Run> pieces, overlapped;
    sort_by_start(runs, pieces);
    pieces.clear();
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
        uint64_t line = number * PAGE_SPAN;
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
    all_read_start = all_read_end = 0;
    return std::exchange(runs, {});
}

}  // namespace spmd::check

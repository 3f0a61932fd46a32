#include "shadow.h"

#include <algorithm>
#include <cstring>

namespace spmd::check {
namespace {

constexpr uint32_t WHOLE_LINE_SHIFT = __builtin_ctz(LINE_BYTES);

Cell cell_of(const ShadowLine& line, uint32_t index)
{
    Cell cell;
    for (int slot = 0; slot < SLOT_COUNT; ++slot) cell[slot] = line.slots[slot] ? line.slots[slot][index] : Epoch{};
    return cell;
}

// In a line with no second reads: for how many of those cells the access can simply replace the last of its kind.
// `epoch` is the first cell's, and the threads of the others are `step` apart.
__attribute__((always_inline)) inline uint32_t count_outdated(const ShadowLine& line, uint32_t first, uint32_t cells,
                                                              Access access, Epoch epoch, uint32_t step,
                                                              const PlainThreads& threads)
{
    for (const Slot slot : {LAST_WRITE, FIRST_READ}) {
        if (line.slots[slot] == nullptr) continue;
        const Epoch* epochs = line.slots[slot] + first;
        const bool must_be_alike = slot == FIRST_READ && access != Access::Write;
        for (uint32_t i = 0; i < cells; ++i) {
            const Epoch old = epochs[i];
            if (old.bits() == 0) continue;
            const bool is_ordered = old.is_up_to_barrier(epoch, threads.barrier_time) ||
                                    old.is_before(epoch.of_later_thread(i * step), threads.barrier_time);
            if (!is_ordered || (must_be_alike && threads.accesses[old.site] != access)) {
                cells = i;
                break;
            }
        }
    }
    return cells;
}

// Shadow::record_if_ordered for a plain thread, and a cell that only its block's threads have accessed. False means
// "not this way", as it does if the line lacks a slot. Which slot a read takes is hard to predict, so that takes no
// branch.
__attribute__((always_inline)) inline bool record_among_threads(ShadowLine& line, uint32_t index, Access access,
                                                                Epoch epoch, const PlainThreads& threads)
{
    const auto [written, first, second] = cell_of(line, index);
    if (!written.is_before(epoch, threads.barrier_time)) return false;
    const bool follows_first = first.is_before(epoch, threads.barrier_time);
    const bool follows_second = second.is_before(epoch, threads.barrier_time);
    if (access == Access::Write) {
        if (!follows_first || !follows_second || line.slots[LAST_WRITE] == nullptr) return false;
        line.slots[LAST_WRITE][index] = epoch;
        if (line.slots[FIRST_READ] != nullptr) line.slots[FIRST_READ][index] = {};
        if (line.slots[SECOND_READ] != nullptr) line.slots[SECOND_READ][index] = {};
        return true;
    }
    // A thread's access of the same kind is no conflict, whether it is ordered or not.
    const uint64_t block_and_unit_bit = Epoch{0, FIRST_UNIT, UINT16_MAX, 0}.bits();
    const auto is_alike = [&](Epoch old) {
        return (threads.accesses[old.site] == access) & (((old.bits() ^ epoch.bits()) & block_and_unit_bit) == 0);
    };
    const bool is_like_first = is_alike(first);
    if (!((follows_first | is_like_first) & (follows_second | is_alike(second)))) return false;
    const bool takes_first = follows_first & (is_like_first | !first);
    if (line.slots[SECOND_READ] == nullptr) {
        if (!takes_first || line.slots[FIRST_READ] == nullptr) return false;
        line.slots[FIRST_READ][index] = epoch;
        return true;
    }
    line.slots[FIRST_READ][index] = Epoch::either(takes_first, epoch, Epoch::either(follows_second, first, second));
    line.slots[SECOND_READ][index] = Epoch::either(takes_first, second, epoch);
    return true;
}

}  // namespace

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
    for (LineChange& change : last_changes) change.epoch = {};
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
    line->shift = WHOLE_LINE_SHIFT;
    if (in_gm && 2 * lines.size() > table.size()) {
        table.assign(2 * table.size(), nullptr);
        for (ShadowLine* kept : lines) *bucket_of(kept->address) = kept;
    }
    if (const auto* stretch = deferred ? deferred->holding(address) : nullptr) fill_from(*line, *stretch);
    return *line;
}

// Defers the whole lines from `address` on that nothing has touched, within one page. Returns how many those are.
uint32_t Shadow::defer(AccessSite& site, uint64_t address, uint64_t most_lines, Epoch epoch, uint32_t shift,
                       uint32_t step)
{
    if (!deferred || most_lines == 0 || address % LINE_BYTES != 0 || *bucket_of(address) != nullptr) return 0;
    most_lines = std::min<uint64_t>(most_lines, deferred->free_lines_from(address));
    uint8_t count = 0;
    while (count < most_lines && *bucket_of(address + count * LINE_BYTES) == nullptr) ++count;
    if (count == 0) return 0;
    deferred->add({address, epoch, count, uint8_t(shift), uint8_t(step), writes(site.access)});
    site.agent = epoch.agent;
    return count;
}

void Shadow::fill_from(ShadowLine& line, const DeferredLines::Stretch& stretch)
{
    line.shift = stretch.cell_shift;
    Epoch* epochs = epochs_in(line, stretch.is_write ? LAST_WRITE : FIRST_READ);
    Epoch epoch = stretch.epoch_at(line.address);
    for (uint32_t cell = 0; cell < LINE_BYTES >> line.shift; ++cell) {
        epochs[cell] = epoch;
        epoch = epoch.of_later_thread(stretch.thread_step);
    }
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

uint64_t Shadow::record_lines_while_ordered(AccessSite& site, uint64_t address, uint64_t count, Epoch epoch,
                                            const AgentView& view, const std::vector<Access>& accesses)
{
    // A VF goes through a buffer one register at a time, so a site mostly repeats its last change.
    LineChange& last = last_changes[site.index % std::size(last_changes)];
    const bool may_repeat = !in_gm && last.epoch.bits() == epoch.bits() && view.start_of_call == 0;
    for (uint64_t done = may_repeat ? repeat_in_ub(address, count, last.before, last.after) : 0; done < count;) {
        const uint64_t at = address + done * LINE_BYTES;
        if (const uint32_t lines = defer(site, at, count - done, epoch, WHOLE_LINE_SHIFT, 0)) {
            done += lines;
            continue;
        }
        const ShadowLine& line = line_of(at, site);
        const Cell before = cell_of(line, 0);
        if (!record_if_ordered(site, at, LINE_BYTES, epoch, view, accesses)) return done;
        ++done;
        if (in_gm) continue;
        last = {epoch, before, cell_of(line, 0)};
        done += repeat_in_ub(at + LINE_BYTES, count - done, last.before, last.after);
    }
    return count;
}

// The lines of a buffer mostly share their history. Each that is as the last one was before, becomes as that one is
// now. Returns how many those are.
inline uint64_t Shadow::repeat_in_ub(uint64_t address, uint64_t most_lines, const Cell& before, const Cell& after)
{
    if (address / LINE_BYTES >= table.size()) return 0;
    ShadowLine* const* next = table.data() + address / LINE_BYTES;
    most_lines = std::min(most_lines, table.size() - address / LINE_BYTES);
    for (uint64_t done = 0; done < most_lines; ++done) {
        const ShadowLine* line = next[done];
        if (line == nullptr || line->shift != WHOLE_LINE_SHIFT) return done;
#pragma unroll
        for (int slot = 0; slot < SLOT_COUNT; ++slot) {
            const Epoch* kept = line->slots[slot];
            if (kept != nullptr ? kept->bits() != before[slot].bits() : (before[slot].bits() | after[slot].bits()) != 0)
                return done;
        }
#pragma unroll
        for (int slot = 0; slot < SLOT_COUNT; ++slot) {
            if (line->slots[slot] != nullptr) *line->slots[slot] = after[slot];
        }
    }
    return most_lines;
}

uint32_t Shadow::record_while_ordered(AccessSite& site, uint64_t address, uint32_t count, Epoch first_epoch,
                                      uint32_t step, PlainThreads threads)
{
    const Access access = site.access;
    const uint32_t bytes = site.element, shift = __builtin_ctz(bytes), cells_in_line = LINE_BYTES >> shift;
    for (uint32_t done = 0; done < count;) {
        const uint64_t at = address + (uint64_t(done) << shift);
        Epoch epoch = first_epoch.of_later_thread(done * step);
        if (const uint32_t lines = defer(site, at, ((count - done) << shift) / LINE_BYTES, epoch, shift, step)) {
            done += lines * cells_in_line;
            continue;
        }
        ShadowLine& line = line_of(line_start(at), site);
        if (!has_cells_of(line, bytes)) return done;
        const uint32_t first = at % LINE_BYTES >> shift, cells = std::min(count - done, cells_in_line - first);
        uint32_t ordered =
            line.slots[SECOND_READ] == nullptr ? count_outdated(line, first, cells, access, epoch, step, threads) : 0;
        if (ordered != 0) {
            Epoch* kept = epochs_in(line, access == Access::Write ? LAST_WRITE : FIRST_READ) + first;
            for (uint32_t i = 0; i < ordered; ++i, epoch = epoch.of_later_thread(step)) kept[i] = epoch;
            if (access == Access::Write && line.slots[FIRST_READ] != nullptr)
                std::fill_n(line.slots[FIRST_READ] + first, ordered, Epoch{});
        }
        while (ordered < cells && record_among_threads(line, first + ordered, access, epoch, threads)) {
            ++ordered;
            epoch = epoch.of_later_thread(step);
        }
        if (ordered != 0) add_touched(line, first << shift, ordered << shift, site, first_epoch.agent);
        done += ordered;
        if (ordered < cells) return done;
    }
    return count;
}

const uint64_t* Shadow::record_entries_while_ordered(const AccessSite& site, const uint64_t* begin, const uint64_t* end,
                                                     uintptr_t ub, Epoch epoch, PlainThreads threads)
{
    const Access access = site.access;
    const uint32_t shift = __builtin_ctz(site.element);
    ShadowLine* const* const by_number = table.data();
    const uint64_t shadowed_bytes = table.size() * LINE_BYTES;
    for (const uint64_t* entry = begin; entry != end; ++entry) {
        const uint64_t offset = pointer_of(*entry) - ub;
        ShadowLine* line = offset < shadowed_bytes ? by_number[offset / LINE_BYTES] : nullptr;
        if (line == nullptr || line->shift != shift) return entry;
        const Epoch own = epoch.of_later_thread(thread_of(*entry));
        if (!record_among_threads(*line, offset % LINE_BYTES >> shift, access, own, threads)) return entry;
    }
    return end;
}

void Shadow::drain(Notes& notes, uint32_t block)
{
    std::sort(lines.begin(), lines.end(),
              [](const ShadowLine* a, const ShadowLine* b) { return a->address < b->address; });
    // Stretches go in between the lines, so that neighbours join into one run.
    std::optional<std::deque<DeferredLines::Stretch>> stretches;
    if (deferred) stretches = deferred->take();
    const auto add_stretches_before = [&](uint64_t address) {
        for (; stretches && !stretches->empty() && stretches->front().start < address; stretches->pop_front()) {
            const DeferredLines::Stretch& stretch = stretches->front();
            notes.sites[stretch.first.site].footprint.add(stretch.start, stretch.bytes(), block);
        }
    };
    for (const ShadowLine* line : lines) {
        add_stretches_before(line->address);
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
    add_stretches_before(UINT64_MAX);
    clear();
}

}  // namespace spmd::check

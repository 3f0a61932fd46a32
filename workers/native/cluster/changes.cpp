#include "changes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace spmd::cluster {
namespace {

constexpr int COLLAPSE = 25;  // MADV_COLLAPSE, which older headers lack
constexpr uint64_t MARKS_OF_A_PAGE = PAGE_BYTES / 4;

void mark_in_word(uint64_t word, uint8_t bits) { __atomic_fetch_or(word_marks() + word, bits, __ATOMIC_RELAXED); }

// Where a kernel writes page after page, one huge page of the machine saves the marks 512 faults.
void expect_more_marks(uint64_t page)
{
    if (page % 4 != 0 || page == 0 || !page_notes()[page - 1].is_changed) return;
    uint8_t* marks = word_marks() + page * MARKS_OF_A_PAGE;
    (void)*static_cast<volatile uint8_t*>(marks);
    madvise(marks, PAGE_BYTES, COLLAPSE);
}

}  // namespace

void note_page(uint64_t page)
{
    uint32_t& is_changed = page_notes()[page].is_changed;
    if (is_changed || __atomic_exchange_n(&is_changed, 1, __ATOMIC_RELAXED)) return;
    const uint32_t index = __atomic_fetch_add(&team().changed_pages, 1, __ATOMIC_RELAXED);
    reinterpret_cast<uint32_t*>(CHANGED_PAGES_BASE)[index] = page;
    expect_more_marks(page);
}

void stored_in_line(const char* line, uint64_t mask)
{
    if (!enabled) return;
    const uint64_t offset = uintptr_t(line) - GM_BASE;
    note_page(offset / PAGE_BYTES);
    for (uint64_t word = offset / 4; mask != 0; ++word, mask >>= 4) {
        if (mask & WHOLE_WORD) mark_in_word(word, mask & WHOLE_WORD);
    }
}

}  // namespace spmd::cluster

void spmd_mark_stored(const void* gm, uint64_t bytes) noexcept
{
    using namespace spmd;
    for (uint64_t at = uintptr_t(gm) - GM_BASE, end = at + bytes, part; at < end; at += part) {
        // The optimiser drops the store of an undefined value, and then nothing has brought the page in.
        if (!page_notes()[at / PAGE_BYTES].is_changed) (void)*reinterpret_cast<const volatile char*>(GM_BASE + at);
        cluster::note_page(at / PAGE_BYTES);
        if (at % 4 == 0 && end - at >= 4) {
            part = std::min((end - at) / 4 * 4, PAGE_BYTES - at % PAGE_BYTES);
            std::memset(word_marks() + at / 4, WHOLE_WORD, part / 4);
        } else {
            part = std::min(end - at, 4 - at % 4);
            cluster::mark_in_word(at / 4, ((1 << part) - 1) << at % 4);
        }
    }
}

// Through a buffer, so that reading the source cannot fault in the middle of a store.
void spmd_copy_to_gm(void* gm, const void* from, uint64_t bytes) noexcept
{
    char buffer[1024];
    const bool backwards = uintptr_t(gm) - uintptr_t(from) < bytes;
    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = std::min<uint64_t>(bytes - done, sizeof buffer);
        const uint64_t at = backwards ? bytes - done - part : done;
        std::memcpy(buffer, static_cast<const char*>(from) + at, part);
        asm volatile("" : : "r"(buffer) : "memory");
        spmd::prepare_store(static_cast<char*>(gm) + at, part);
        std::memcpy(static_cast<char*>(gm) + at, buffer, part);
        spmd::mark_stored(static_cast<char*>(gm) + at, part);
    }
}

void spmd_fill_gm(void* gm, uint8_t value, uint64_t bytes) noexcept
{
    for (char *at = static_cast<char*>(gm), *end = at + bytes; at < end;) {
        const uint64_t part = std::min<uint64_t>(end - at, spmd::PAGE_BYTES - uintptr_t(at) % spmd::PAGE_BYTES);
        std::memset(at, value, part);
        spmd::mark_stored(at, part);
        at += part;
    }
}

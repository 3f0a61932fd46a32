#include "fresh_pages.h"

#include <sys/file.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "spmd/abi/generated.h"

namespace spmd::fresh_pages {
namespace {

constexpr uint64_t PAGES = GM_SPAN / PAGE_BYTES;

// Each table has a byte for each page. `fresh` is shared with the host. `deferred` is this worker's own, and has the
// pages that kernels may reach, but that are closed until they do.
volatile uint8_t* fresh;
uint8_t* deferred;
int memory_file;

uint16_t* start_of(uint64_t page) { return reinterpret_cast<uint16_t*>(GM_BASE + page * PAGE_BYTES); }

// The page must be open.
void poison_if_fresh(uint64_t page)
{
    deferred[page] = false;
    while (flock(memory_file, LOCK_EX) != 0 && errno == EINTR) {
    }
    if (fresh[page]) std::fill_n(start_of(page), PAGE_BYTES / sizeof POISON, POISON);
    __atomic_store_n(&fresh[page], 0, __ATOMIC_RELEASE);
    unlock();
}

// Linux limits a process's mappings, and to open one page can add two. This needs none.
void open_all()
{
    mprotect(start_of(0), GM_SPAN, PROT_READ | PROT_WRITE);
    for (uint64_t page = 0; deferred != nullptr && page < PAGES; ++page) {
        if (deferred[page]) poison_if_fresh(page);
    }
}

}  // namespace

void unlock()
{
    if (deferred != nullptr) flock(memory_file, LOCK_UN);
}

bool open_if_deferred(uintptr_t address)
{
    const uint64_t page = (address - GM_BASE) / PAGE_BYTES;
    if (deferred == nullptr || page >= PAGES || !deferred[page]) return false;
    if (mprotect(start_of(page), PAGE_BYTES, PROT_READ | PROT_WRITE) == 0) {
        poison_if_fresh(page);
    } else {
        open_all();
    }
    return true;
}

}  // namespace spmd::fresh_pages

extern "C" {

// The tables are null if no page is deferred.
void spmd_defer_pages(uint8_t* fresh, uint8_t* deferred, int memory_file)
{
    spmd::fresh_pages::fresh = fresh;
    spmd::fresh_pages::deferred = deferred;
    spmd::fresh_pages::memory_file = memory_file;
}

void spmd_open_all_pages() { spmd::fresh_pages::open_all(); }
}

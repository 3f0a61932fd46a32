// Keeps the ranges that have copies pending, and the protection of their pages.
#include <execinfo.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "internals.h"

namespace spmd::watcher {
namespace {

// A single step takes microseconds. Once an instruction has been stepped this many times in pending ranges, its range
// is opened until the program's next aclrt call.
constexpr int MOST_STEPS = 4096;
constexpr int FRAMES = 32;
constexpr int OPEN = PROT_READ | PROT_WRITE;

uintptr_t page_of(uintptr_t address) { return address / PAGE * PAGE; }

// How many copies use each byte.
class PendingRanges {
public:
    void change(const PinnedChange& change)
    {
        const auto first = split(change.start), last = split(change.end);
        for (auto piece = first; piece != last; ++piece) {
            (change.is_destination ? piece->second.destinations : piece->second.sources) += change.copies;
        }
        join_with_previous(last);
        join_with_previous(first);
    }

    // What may be done to all of those bytes, as the flags of mprotect.
    int allowed(uintptr_t start, uintptr_t end) const
    {
        int flags = OPEN;
        for (auto piece = std::prev(pieces.upper_bound(start)); piece != pieces.end() && piece->first < end; ++piece) {
            if (piece->second.destinations > 0) return PROT_NONE;
            if (piece->second.sources > 0) flags = PROT_READ;
        }
        return flags;
    }

    bool forbids(uintptr_t start, uintptr_t end, bool writes) const
    {
        return (allowed(start, end) & (writes ? PROT_WRITE : PROT_READ)) == 0;
    }

    // The first byte after `address` at which the counts of copies change.
    uintptr_t end_of_piece(uintptr_t address) const
    {
        const auto next = pieces.upper_bound(address);
        return next == pieces.end() ? PINNED_BASE + PINNED_SPAN : next->first;
    }

private:
    struct Users {
        int sources, destinations;
    };
    using Pieces = std::map<uintptr_t, Users>;

    Pieces::iterator split(uintptr_t at) { return pieces.emplace(at, std::prev(pieces.upper_bound(at))->second).first; }

    void join_with_previous(Pieces::iterator piece)
    {
        const Users own = piece->second, previous = std::prev(piece)->second;
        if (own.sources == previous.sources && own.destinations == previous.destinations) pieces.erase(piece);
    }

    Pieces pieces{{0, {}}};  // each piece ends where the next one starts
};

struct Steps {
    int count;
    uintptr_t last_address;
};

struct Watch {
    Report report;
    std::mutex mutex;
    PendingRanges pending;
    std::map<uintptr_t, Steps> steps;  // by instruction
    std::vector<std::pair<uintptr_t, uintptr_t>> opened_for_loops;
};

Watch* watch;  // never freed, as the destructors of a program's globals may still touch pinned memory

bool protect(uintptr_t start, uintptr_t end, int flags)
{
    return mprotect(reinterpret_cast<void*>(start), end - start, flags) == 0;
}

// Gives the pages of that range the protection that their pending copies call for.
bool protect_as_pending(uintptr_t start, uintptr_t end)
{
    for (uintptr_t page = page_of(start), next; page < end; page = next) {
        next = std::max(page + PAGE, page_of(std::min(end, watch->pending.end_of_piece(page))));
        if (!protect(page, next, watch->pending.allowed(page, next))) return false;
    }
    return true;
}

// `instruction` is the one that faulted, if any did.
int take_stack(void* (&frames)[FRAMES], uintptr_t instruction)
{
    const int depth = backtrace(frames, FRAMES);
    for (int i = 0; i < depth; ++i) {
        // Like a return address, it must point past the start of its instruction.
        if (uintptr_t(frames[i]) == instruction) frames[i] = reinterpret_cast<void*>(instruction + 1);
    }
    return depth;
}

void report(uintptr_t instruction, uintptr_t start, uintptr_t end, bool writes)
{
    void* frames[FRAMES];
    const int depth = take_stack(frames, instruction);
    watch->report(frames, depth, start, end, writes);
}

// A child that is forked from now on has no runtime, and so no copies.
void stop_in_child()
{
    if (is_watching.exchange(false)) protect(PINNED_BASE, PINNED_BASE + PINNED_SPAN, OPEN);
}

// The host runtime puts this library first in LD_PRELOAD, as /proc/self/fd/N. The program's children get neither.
__attribute__((constructor)) void hide_from_children()
{
    const char* libraries = std::getenv("LD_PRELOAD");
    int descriptor, length;
    if (libraries == nullptr || std::sscanf(libraries, "/proc/self/fd/%d%n", &descriptor, &length) != 1) return;
    close(descriptor);
    if (libraries[length] == '\0') {
        unsetenv("LD_PRELOAD");
    } else {
        setenv("LD_PRELOAD", libraries + length + 1, 1);
    }
}

}  // namespace

void note_buffer(uintptr_t start, size_t bytes, bool writes)
{
    const uintptr_t end = start + std::min<size_t>(bytes, PINNED_SPAN);
    std::unique_lock lock(watch->mutex);
    if (start == end || !watch->pending.forbids(start, end, writes)) return;
    lock.unlock();
    report(0, start, end, writes);
}

bool note_instruction(uintptr_t instruction, uintptr_t address, bool writes)
{
    std::unique_lock lock(watch->mutex);
    const PendingRanges& pending = watch->pending;
    // An access that faults at the start of a page may have begun on the page before, so its end is not known.
    const bool begins_range =
        pending.forbids(address, address + 1, writes) && !pending.forbids(address - 1, address, writes);
    const bool is_start = address % PAGE != 0 || begins_range;
    const uintptr_t end = address + (is_start ? access_width(reinterpret_cast<const uint8_t*>(instruction)) : 1);
    if (!pending.forbids(address, end, writes)) return false;

    // A loop that polls one word must not use its steps up, or it would hide what the program does next.
    Steps& steps = watch->steps[instruction];
    if (std::exchange(steps.last_address, address) != address && steps.count < MOST_STEPS) ++steps.count;
    const bool is_long_loop = steps.count == MOST_STEPS;
    if (is_long_loop) {
        const uintptr_t first = page_of(address), last = std::max(first + PAGE, page_of(pending.end_of_piece(address)));
        watch->opened_for_loops.emplace_back(first, last);
        protect(first, last, OPEN);
    }
    lock.unlock();
    report(instruction, address, end, writes);
    return is_long_loop;
}

bool note_device_fault(uintptr_t instruction, uintptr_t address)
{
    if (device_fault == nullptr || address - GM_BASE >= GM_SPAN) return false;
    void* frames[FRAMES];
    const int depth = take_stack(frames, instruction);
    return device_fault(frames, depth, address);
}

void open_page(uintptr_t page)
{
    if (!protect(page, page + PAGE, OPEN)) std::abort();
}

void close_page(uintptr_t page)
{
    const std::lock_guard lock(watch->mutex);
    protect_as_pending(page, page + PAGE);
}

}  // namespace spmd::watcher

using spmd::PINNED_BASE, spmd::PINNED_SPAN, spmd::PinnedChange;
using namespace spmd::watcher;

bool spmd_watch_start(Report report)
{
    void* const second = mremap(reinterpret_cast<void*>(PINNED_BASE), 0, PINNED_SPAN, MREMAP_MAYMOVE);
    if (second == MAP_FAILED) return false;
    watch = new Watch{report, {}, {}, {}, {}};
    take_over_signals();
    pthread_atfork(nullptr, nullptr, stop_in_child);
    distance_to_open = uintptr_t(second) - PINNED_BASE;
    is_watching = true;
    return true;
}

// A forked child calls it again for a runtime of its own.
void spmd_watch_in_python(Report report, DeviceFault on_device_fault)
{
    void* frame;
    backtrace(&frame, 1);  // loads the unwinder now, which a handler could not
    if (watch == nullptr) pthread_atfork(nullptr, nullptr, stop_in_child);
    watch = new Watch{report, {}, {}, {}, {}};
    device_fault = on_device_fault;
    is_watching = true;
}

bool spmd_watch_change(const PinnedChange* changes, size_t count)
{
    if (!is_watched(PINNED_BASE)) return true;
    if (device_fault != nullptr) keep_signals_from_python();
    const std::lock_guard lock(watch->mutex);
    auto stale = std::exchange(watch->opened_for_loops, {});
    for (const PinnedChange* change = changes; change < changes + count; ++change) {
        watch->pending.change(*change);
        stale.emplace_back(change->start, change->end);
    }
    return std::all_of(stale.begin(), stale.end(),
                       [](auto range) { return protect_as_pending(range.first, range.second); });
}

// AddressSanitizer would refuse to start behind another preloaded library.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }

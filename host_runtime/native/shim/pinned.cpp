// Collects a checked program's own accesses to pinned memory, for the next call to take to the host runtime.
//
// The host learns of finished work only in calls, so all accesses between two calls stand alike to every stream.
// They come from instrumented code, or in a built program from the watcher (../watcher/watcher.h).
#include <execinfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "../watcher/watcher.h"
#include "connection.h"
#include "spmd/abi/msgpack.h"

extern "C" void spmd_may_signal() noexcept;

namespace spmd::shim {
namespace {

class Touches {
public:
    // `place` tells one site from another. For a new one, `get_stack` fills in the frames and returns how many.
    template <typename GetStack>
    void add(uintptr_t place, uintptr_t start, uintptr_t end, bool writes, GetStack get_stack)
    {
        const std::lock_guard lock(mutex);
        const auto [entry, is_new] = sites.try_emplace({place, writes});
        Site& site = entry->second;
        if (is_new) site.depth = get_stack(site.frames);
        site.add(start, end);
        if (site.ranges.size() >= 2 * site.merged + 4096) site.merge();
    }

    // Each site is [writes, [return addresses], [start, end, start, end...]]. The lock is held until they have arrived,
    // or another thread's next copy could get there before the writes that prepared it.
    void send()
    {
        const std::lock_guard lock(mutex);
        if (sites.empty()) return;
        Packer out;
        out.array(sites.size());
        for (auto& [key, site] : sites) {
            site.merge();
            out.array(3).integer(key.second).array(site.depth);
            for (int i = 0; i < site.depth; ++i) out.integer(uintptr_t(site.frames[i]) - 1 - executable_base);
            out.array(2 * site.ranges.size());
            for (const auto& [start, end] : site.ranges) out.integer(start).integer(end);
        }
        sites.clear();
        exchange("touched_pinned", {}, out.packed);
    }

private:
    struct Site {
        void* frames[FRAMES];
        int depth;
        std::vector<std::pair<uintptr_t, uintptr_t>> ranges;
        size_t merged;

        void add(uintptr_t start, uintptr_t end)
        {
            if (ranges.empty() || start > ranges.back().second || end < ranges.back().first) {
                ranges.emplace_back(start, end);
            } else {
                ranges.back() = {std::min(start, ranges.back().first), std::max(end, ranges.back().second)};
            }
        }

        void merge()
        {
            auto all = std::move(ranges);
            ranges.clear();
            std::sort(all.begin(), all.end());
            for (const auto& [start, end] : all) add(start, end);
            merged = ranges.size();
        }
    };

    std::mutex mutex;
    std::map<std::pair<uintptr_t, bool>, Site> sites;
};

// What a host function touches is its stream's. The program's threads count as one.
thread_local Touches* of_callback;
thread_local bool has_signalled;

Touches& touches()
{
    static Touches& of_program = *new Touches;
    return of_callback != nullptr ? *of_callback : of_program;
}

bool has_watcher() { return spmd_watch_start != nullptr; }

void add_watched(void* const* frames, int depth, uintptr_t start, uintptr_t end, bool writes)
{
    depth = std::min(depth, FRAMES);
    const std::string_view stack(reinterpret_cast<const char*>(frames), depth * sizeof *frames);
    touches().add(std::hash<std::string_view>()(stack), start, end, writes, [&](void** into) {
        std::copy_n(frames, depth, into);
        return depth;
    });
}

}  // namespace

void send_pinned_touches() { touches().send(); }

// The lock is held until the changes are made, so no thread goes on while a copy that it has queued is not watched.
void update_watcher()
{
    if (!has_watcher()) return;
    static const bool has_started = spmd_watch_start(add_watched);
    if (!has_started) give_up("cannot reserve address space to watch pinned memory");
    static std::mutex mutex;
    static uint64_t changes_made = 0;
    const std::lock_guard lock(mutex);
    // host_runtime/checks/pending_copies.py counts its changes in the second word of pinned memory.
    const bool has_news = reinterpret_cast<volatile uint64_t*>(SPMD_GM_BASE + SPMD_GM_SPAN)[1] != changes_made;
    const std::string packed = has_news ? exchange("changes_of_pending_copies", {changes_made}, {}).text : "";
    const size_t count = packed.size() / sizeof(watcher::Change);
    changes_made += count;
    if (!spmd_watch_change(reinterpret_cast<const watcher::Change*>(packed.data()), count)) {
        give_up("too many pinned buffers have copies pending for `check` to watch them: raise vm.max_map_count");
    }
}

void run_callback(aclrtCallback function, void* argument)
{
    Touches own;
    has_signalled = false;
    Touches* const outer = std::exchange(of_callback, &own);
    if (has_watcher()) {  // it cannot see signals, so the function counts as sending one at its start
        call("hold_callback");
        spmd_may_signal();
    }
    function(argument);
    call("callback_returned");
    of_callback = outer;
}

}  // namespace spmd::shim

// What the program's threads have touched so far goes with the call: they did that before they could know.
extern "C" void spmd_may_signal() noexcept
{
    using namespace spmd::shim;
    if (of_callback == nullptr || std::exchange(has_signalled, true)) return;
    Touches* const own = std::exchange(of_callback, nullptr);
    call("callback_signals");
    of_callback = own;
}

extern "C" void spmd_touch_pinned(const void* address, uint64_t bytes, bool writes) noexcept
{
    const uintptr_t start = uintptr_t(address);
    if (bytes == 0) return;
    spmd::shim::touches().add(uintptr_t(__builtin_return_address(0)), start, start + bytes, writes,
                              [](void** frames) { return backtrace(frames, spmd::shim::FRAMES); });
}

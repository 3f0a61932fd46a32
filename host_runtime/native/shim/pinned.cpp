// Collects a checked program's own accesses to pinned memory, for the next call to take to the host runtime.
//
// The host learns of finished work only in calls, so all accesses between two calls stand alike to every stream.
#include <execinfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "connection.h"
#include "spmd/msgpack.h"

extern "C" void spmd_may_signal() noexcept;

namespace spmd::shim {
namespace {

class Touches {
public:
    void add(const void* caller, uintptr_t start, uintptr_t end, bool writes)
    {
        const std::lock_guard lock(mutex);
        const auto [entry, is_new] = sites.try_emplace({caller, writes});
        Site& site = entry->second;
        if (is_new) site.depth = backtrace(site.frames, FRAMES);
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
    std::map<std::pair<const void*, bool>, Site> sites;
};

// What a host function touches is its stream's. The program's threads count as one.
thread_local Touches* of_callback;
thread_local bool has_signalled;

Touches& touches()
{
    static Touches& of_program = *new Touches;
    return of_callback != nullptr ? *of_callback : of_program;
}

}  // namespace

void send_pinned_touches() { touches().send(); }

void run_callback(aclrtCallback function, void* argument)
{
    Touches own;
    has_signalled = false;
    Touches* const outer = std::exchange(of_callback, &own);
    if (!host_code_reports) spmd_may_signal();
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
    if (bytes != 0) spmd::shim::touches().add(__builtin_return_address(0), start, start + bytes, writes);
}

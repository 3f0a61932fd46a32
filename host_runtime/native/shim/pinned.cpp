// Collects a checked program's own accesses to pinned memory, for the next call to take to the host runtime.
//
// A thread learns that work has finished only in its calls, and where it synchronises with another thread. It sends its
// accesses at both. So all those in between are ordered in the same way, and their own order need not be kept.
// They come from instrumented code, or in a built program from the watcher (../watcher/watcher.h).
#include <execinfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "../watcher/watcher.h"
#include "connection.h"
#include "spmd/abi/msgpack.h"

namespace spmd::shim {
namespace {

class Touches {
public:
    // `stack_key` tells one call stack from another. For a new one, `get_stack` fills in the frames and returns how
    // many there are.
    template <typename GetStack>
    void add(uintptr_t stack_key, uintptr_t start, uintptr_t end, bool writes, GetStack get_stack)
    {
        const InsideShim inside;
        const std::lock_guard lock(mutex);
        const auto [entry, is_new] = by_stack.try_emplace({stack_key, writes});
        StackAccesses& accesses = entry->second;
        if (is_new) accesses.depth = get_stack(accesses.frames);
        accesses.add(start, end);
        if (accesses.ranges.size() >= 2 * accesses.merged + 4096) accesses.merge();
    }

    // Each call stack is sent as [writes, [return addresses], [start, end, start, end...]]. The lock is held until they
    // have arrived. Otherwise another thread's next copy could arrive before the writes that filled its source.
    void send()
    {
        const InsideShim inside;
        const std::lock_guard lock(mutex);
        if (by_stack.empty()) return;
        Packer out;
        out.array(by_stack.size());
        for (auto& [key, accesses] : by_stack) {
            accesses.merge();
            out.array(3).integer(key.second).array(accesses.depth);
            for (int i = 0; i < accesses.depth; ++i) out.integer(uintptr_t(accesses.frames[i]) - 1 - executable_base);
            out.array(2 * accesses.ranges.size());
            for (const auto& [start, end] : accesses.ranges) out.integer(start).integer(end);
        }
        by_stack.clear();
        exchange(":touched_pinned", {Word(out.packed)});
    }

private:
    // The bytes that one call stack has read, or has written.
    struct StackAccesses {
        void* frames[FRAMES];
        int depth;
        std::vector<std::pair<uintptr_t, uintptr_t>> ranges;
        size_t merged;  // how many ranges the last merge left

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
    std::map<std::pair<uintptr_t, bool>, StackAccesses> by_stack;
};

// Threads that count as one share a set. There, a host function's accesses belong to its stream, and are kept apart.
thread_local Touches *of_thread, *of_callback;

Touches& touches()
{
    static Touches& of_program = *new Touches;
    if (follows_threads) return *(of_thread ? of_thread : of_thread = new Touches);
    return of_callback != nullptr ? *of_callback : of_program;
}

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

// Python tells its own watcher what to watch.
bool has_watcher() { return spmd_watch_start != nullptr && !is_in_python; }

void send_pinned_touches()
{
    if (of_thread != nullptr) of_thread->send();
    if (!follows_threads) touches().send();
}

void end_pinned_touches() { delete std::exchange(of_thread, nullptr); }

// The lock is held until the changes are made, so no thread goes on while a copy that it has queued is not watched.
void update_watcher()
{
    if (!has_watcher()) return;
    static const bool has_started = spmd_watch_start(add_watched);
    if (!has_started) give_up("cannot reserve address space to watch pinned memory");
    static std::mutex mutex;
    static uint64_t changes_made = 0;
    const std::lock_guard lock(mutex);
    const bool has_news = check_signals().pinned_changes != changes_made;
    const std::string packed = has_news ? exchange(":changes_of_pending_copies", {changes_made}).text : "";
    const size_t count = packed.size() / sizeof(PinnedChange);
    changes_made += count;
    if (!spmd_watch_change(reinterpret_cast<const PinnedChange*>(packed.data()), count)) {
        give_up("too many pinned buffers have copies pending for `check` to watch them: raise vm.max_map_count");
    }
}

// The accesses of the program's threads so far are sent before the function starts, as they were made without what it
// may tell them.
void run_callback(aclrtCallback function, void* argument)
{
    if (has_watcher()) call(":hold_callback");
    if (is_in_python || check_signals().is_checked) call(":callback_starts");
    Touches own;
    Touches* const outer = std::exchange(of_callback, &own);
    function(argument);
    call(":callback_returned");
    of_callback = outer;
}

}  // namespace spmd::shim

extern "C" void spmd_touch_pinned(const void* address, uint64_t bytes, bool writes) noexcept
{
    const uintptr_t start = uintptr_t(address);
    if (bytes == 0) return;
    spmd::shim::touches().add(uintptr_t(__builtin_return_address(0)), start, start + bytes, writes,
                              [](void** frames) { return backtrace(frames, spmd::shim::FRAMES); });
}

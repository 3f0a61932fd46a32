// The profiler of a launch, which has one worker. It counts by call stack, and keeps a logical clock for each pipe.
//
// A profiled build calls spmd_profile_NAME in place of the engine's spmd_NAME and the checker's spmd_check_NAME
// (spmd_ascend/compiler/instrument/profile_hooks.py), so other builds pay nothing. Each of those counts what is done,
// and moves its pipe's clock on by one tick for each step. A wait carries the time of one pipe over to another.
// host_runtime/profiling reads the result.
//
// The model of time is our own, and ticks are not cycles: it has no latencies, and cores do not compete for GM.
#pragma once
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "../checker/notes.h"
#include "../engine/messages.h"
#include "dcache.h"
#include "spmd/instructions/profile.h"

// Calls are redirected by name, so nothing else would notice a parameter that only one of the two has.
#define SPMD_STANDS_FOR(prefix, name) \
    static_assert(std::is_same_v<decltype(spmd_profile_##name), decltype(spmd_##prefix##name)>)

namespace spmd {
class Core;
}

namespace spmd::profile {

// A thread's widest load or store, which is also the width of a subbank.
constexpr uint64_t WORD_BYTES = 8;
constexpr uint32_t SUBBANKS = 32;

// A step is a line of GM, a pass over UB's banks, a turn of an atomic or a repeat. `excess` counts those that the best
// arrangement would not need, and for a branch the times that it split its warp.
struct Counts {
    uint64_t times, lanes, lane_slots, bytes_read, bytes_written, steps, excess, hits, misses;
};

// The moment at which a pipe had finished something.
struct Point {
    uint64_t time = 0;
    uint32_t block = 0;
    Pipe pipe = Pipe::S;
};

// `value` is a mark's id, a VF's address, or the bytes that an instruction moved. A wait ends `after` a point.
struct Event {
    EventKind kind;
    Pipe pipe;
    uint32_t block, site;
    uint64_t start, end, value;
    Point after;
};

// What the vector instruction that is issued next does, if its operands have said.
struct Lanes {
    uint64_t repeats = 0, used = 0, slots = 0, conflicts = 0;
};

// An instruction that an element accessor may have to wait for.
struct Recent {
    uintptr_t start;
    uint64_t bytes;
    bool written;
    Point done;
};

// What the profiler keeps for a block while it runs.
struct Block {
    uint32_t index, events = 0;
    uint64_t began, clock[PIPE_COUNT], busy[PIPE_COUNT] = {};
    uint64_t vf_began = 0;
    DCache* dcache = nullptr;  // of the core that it counts as on, once it has used that
    Lanes next;
    std::vector<uint64_t> access_bytes;  // by thread, of the access at which it is parked
    std::map<uint32_t, std::deque<Point>> flags;
    std::vector<Point> late_marks;
    std::map<uint32_t, Mark> mutexes;
    std::map<uint32_t, uint32_t> rounds_set, rounds_awaited;
    std::deque<Recent> recents;

    uint64_t end() const { return std::max(began + 1, *std::max_element(std::begin(clock), std::end(clock))); }
    uint64_t& clock_of(Pipe pipe) { return clock[int(pipe)]; }
    Point now(Pipe pipe) { return {clock_of(pipe), index, pipe}; }
    void reach(Pipe pipe, uint64_t time) { clock_of(pipe) = std::max(clock_of(pipe), time); }

    void work(Pipe pipe, uint64_t ticks)
    {
        clock_of(pipe) += ticks;
        busy[int(pipe)] += ticks;
    }

    void remember(const void* start, uint64_t bytes, bool written, Pipe pipe);
};

struct Running;

class Profiler {
public:
    Profiler(const message::ProfileSpec& spec, uintptr_t code_begin, uintptr_t code_end);

    void start(const Core& core, uint32_t block);
    void end(const Core& core);
    std::string report(uintptr_t library_base);

    // Of the running core.
    Block& block();
    DCache& dcache();

    // `frame` is that of a function which the kernel called. A new site moves the counts of all.
    uint32_t site(const void* frame, Use use);
    Counts& counts(const void* frame, Use use) { return by_site[site(frame, use)]; }

    void add(Block& block, const Event& event);
    void update_sector(uint64_t sector, uint32_t site, uint64_t times = 1);

    const message::ProfileSpec spec;
    std::vector<Counts> by_site;
    uint64_t buffers_end = 0;
    std::map<std::pair<uint32_t, uint32_t>, Point> meetings;  // by flag and round
    std::map<const void*, Point> slots;                       // of IBSet and IBWait
    Running* instruction = nullptr;

    // Of the gather or scatter that is running: what it has moved, and the words of UB that it has touched.
    std::optional<Counts> indexed;
    std::vector<uint64_t> indexed_words;

    // Of the warp that is running: the fibers that have yet to leave a meeting point.
    uint32_t lanes_to_leave = 0;

private:
    struct LogicalCore {
        uint64_t free_at = 0, busy[PIPE_COUNT] = {};
        std::unique_ptr<DCache> dcache;  // null until it is used
    };

    check::Notes sites;
    std::vector<Use> uses;  // by site
    std::vector<LogicalCore> cores;
    std::unordered_map<const Core*, Block> blocks;
    std::pair<const Core*, Block*> last_found = {};
    std::vector<Event> events;
    std::map<uint32_t, uint64_t> delays;  // of the events of each block
    uint64_t pipe_events = 0, left_out = 0;
    std::unordered_map<uint64_t, uint64_t> sector_updates;
    uint64_t most_updates = 0, most_updated_at = 0;
};

// Of the running launch.
Profiler& current();

}  // namespace spmd::profile

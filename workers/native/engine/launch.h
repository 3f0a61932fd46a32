// One worker's share of a launch: the cores that hold its blocks, and the order in which they get turns.
//
// A block holds a core from its start to its end. With no seed, the launch makes passes: it gives each such core a
// turn, and then starts new blocks on the free cores. A turn lasts until the block ends or has to wait, so most blocks
// end in their first. After each pass, progress.h judges whether anything happened. With a seed, schedule.h picks who
// goes on. A slice ends when its time is up, and the launch keeps its unfinished blocks for the next.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../profiler/profiler.h"
#include "core.h"
#include "holds.h"
#include "messages.h"
#include "schedule.h"

namespace spmd {

// The host's description of the launch, with what follows from it.
struct LaunchSpec : message::LaunchSpec {
    explicit LaunchSpec(message::LaunchSpec sent) : message::LaunchSpec(std::move(sent)) {}

    uint32_t* meeting_words() const { return reinterpret_cast<uint32_t*>(meeting_place); }

    const bool seeded = seed.has_value();
};

// The functions that Python has looked up in the kernel's library. The last two hand a Position to its scalar and its
// vector module.
struct KernelCode {
    Work entry;
    void (*enter_scalar)(const Position*);
    void (*enter_vector)(const Position*);
};

class Launch {
public:
    Launch(message::LaunchSpec sent, KernelCode code);

    int64_t block_count() const { return int64_t(spec.grid.x) * spec.grid.y * spec.grid.z; }
    bool owns_code(uintptr_t address) const { return address >= code_begin && address < code_end; }

    // Starts the slice's blocks while cores are free, and runs them until all have ended or the time is up.
    void run(const message::Slice& slice);

    // Whether the seed, and not the order of issue, decides when instructions run.
    bool defers() const { return spec.seeded && !schedule.fair; }
    bool turn_is_over() const { return spec.seeded && schedule.turn_is_over(); }
    uint64_t clock();

    void print(std::string_view text);
    void warn(const void* frame, Cause cause);  // `frame` is that of the engine's function which the kernel called
    void warn(const Trace& trace, Cause cause);
    Trace trace_from(const void* frame) const;

    void note_barrier(int64_t blocks);  // the running block is at one that needs that many blocks

    // The answer to the slice that has just run. `fault` is null unless that is what ended it.
    message::SliceResult take_result(const Record* fault, bool with_waits);

    const LaunchSpec spec;
    const KernelCode code;
    Progress progress;
    Schedule schedule;
    std::unique_ptr<Holds> holds;                   // null with no seed
    std::unique_ptr<check::LaunchChecker> checker;  // null unless it is checked
    std::unique_ptr<profile::Profiler> profiler;

private:
    std::string tool_report(bool ended);
    uint32_t* next_to_draw() const;
    uint32_t end_of_draws() const;
    bool may_draw() const;
    bool take_block(uint32_t& block);
    std::unique_ptr<Core> start_block(uint32_t block);
    void retire(size_t index);
    void run_freely(uint64_t nanoseconds);
    void start_blocks(uint64_t deadline);
    void give_turns();
    void after_quiet_window();
    bool polling() const;
    bool ub_changed();

    // In core_needs.cpp.
    void note_need(int64_t blocks, bool polls, const Trace& wait);
    bool runs_until_stuck();
    void try_without_last_block();

    // In schedule.cpp.
    void draw_block_order();
    void run_seeded(uint64_t nanoseconds);
    bool start_a_block();
    void retire_seeded(Core* core);
    void show_stores_of(Core* core);
    bool release_a_hold();
    bool step_core(Core* core);
    bool step_by_priority();
    bool start_a_round();
    bool step_at_random();
    void become_fair();
    bool fair_pass();

    uintptr_t library_base = 0, code_begin = 0, code_end = 0;
    std::vector<std::unique_ptr<Core>> resident;  // the cores whose blocks have started and not ended
    uint64_t eventful_at = 0, ub_digest = 0, last_reading = 0;
    int64_t blocks_needed = 1;
    std::optional<Record> need;  // it goes to the host among the warnings

    // Under a seed.
    std::vector<uint32_t> block_order;
    std::vector<Core*> awake;    // the resident cores that get steps, from the highest priority down
    std::vector<Core*> pollers;  // those that have polled in this round. The others wait for a release
    uint64_t holds_seen = 0;     // how many had been made when the round began
    Core* last_stepped = nullptr;
    Core* showing_stores = nullptr;  // the one core whose late stores are in GM
    uint32_t polling_rounds = 0, eventful_passes = 0;

    // Of the current call of run().
    uint64_t began_at = 0, clock_at_start = 0;
    uint32_t next_block = 0, end_block = 0, cores = 0, started = 0, quiet_windows = 0;
    bool progressed = false;
    std::vector<std::pair<int64_t, message::Bytes>> output;  // by block, in the order of printing
    size_t output_bytes = 0;
    std::vector<Record> warnings;
};

// What the worker's one thread is executing.
struct Running {
    Launch* launch;
    Core* core;
    Lane* lane;
    const Trace* issued_at;  // of a stored instruction
    bool in_pipe, in_thread_loop;
};

extern Running running;

uint64_t nanoseconds_now();

// Drops the cores that earlier launches left, with their modes and what their UB holds.
void reset_cores();

// For a kernel that spends its time in the engine, where the host's signal cannot stop it.
void stop_if_interrupted();

// A fault that Python explains by where `address` lies.
[[noreturn]] void fault_at(const char* kind, const void* address);

}  // namespace spmd

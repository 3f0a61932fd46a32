// One AIV core: its UB, its scalar unit with that unit's cache, its pipes and its SIMT threads.
//
// The scalar unit is a fiber that runs the kernel's entry. It issues instructions to the pipes (pipes.h), and switches
// back to the launch when it must wait or is polling. A turn first runs what the pipes can, and then the scalar unit.
// The block has ended once the entry has returned and all pipes are idle. The next block then reuses the core, with its
// modes and the contents of its UB, as on hardware.
#pragma once
#include <functional>
#include <optional>
#include <vector>

#include "../checker/checker.h"
#include "data_barrier.h"
#include "holds.h"
#include "pipes.h"
#include "records.h"
#include "scalar_cache.h"
#include "simt.h"
#include "thread_arrays.h"

namespace spmd {

class Launch;

// A SIMT VF that has been issued.
struct SimtCall {
    Work work;
    dim3 threads;
    VfKind kind;
    check::Ticket ticket;
};

class Core {
public:
    explicit Core(size_t ub_bytes);

    void start(Launch& launch, uint32_t block);

    // Gives the pipes and the scalar unit a turn. True once the block has ended.
    bool turn();

    // Under a seed, gives one of them a turn. This and the next five are in schedule.cpp.
    enum class Step { Blocked, Polled, Moved, Ended };
    Step step_at_random();
    void shuffle_warps();

    // The first returns whether the pipe is held at that site. The second is for a warp that has paused, and returns
    // whether the turn is over.
    bool hold_pipe_at(uint32_t site, Pipe pipe);
    bool settle_warp(uint32_t warp);
    void release(Party party);
    bool has_holds() const;

    // Whether something here waits for a write to GM, which might come from outside the launch.
    bool polling() const;
    void describe(std::vector<Record>& waits);

    // The rest is called by the scalar unit, on its own stack.

    // `step` is tried until it returns true: by `pipe` when it gets there, or for S while the scalar unit waits.
    template <typename Step>
    void issue(Pipe pipe, Cause wait, Step step)
    {
        if (pipe == Pipe::S) data_barrier.complete_stores(seeded.late);
        if (runs_at_once(pipe) && step()) return pipes.advance();
        if (pipe == Pipe::S) return block_scalar(wait, step);
        store(pipe, {step, wait, {}, {}});
    }

    bool runs_at_once(Pipe pipe) const;
    void store(Pipe pipe, Instruction instruction);
    void yield_scalar();
    void pause_scalar();
    bool is_on_scalar_stack(const void* address) const { return address >= stack.begin() && address < stack.end(); }
    Trace scalar_trace() const { return Trace::walk(__builtin_frame_address(0), stack); }

    // One turn of the SIMT VF at the head of the V pipe. True once it is done.
    bool step_threads(const SimtCall& call, const void* arguments);

    GuardedMemory ub;
    std::vector<Record> stuck_threads;  // of a block that ran as loops, and can never go on
    Position position;
    Modes modes;
    Resources resources;
    std::optional<Record> lent_reserve;  // the first allocation that reaches the reserved end of UB
    Pipes pipes;
    ScalarCache cache;
    DataBarrier data_barrier;
    ThreadBlock threads;
    Activity activity;
    std::unique_ptr<check::Checker> checker;  // null unless the launch is checked

    // How often this block has waited for each cross-core flag.
    uint32_t cross_core_rounds[CROSS_CORE_FLAGS];

    // Under a seed.
    SeededCore seeded;
    ThreadArrays thread_arrays;
    uint32_t last_site = 0;  // the scalar unit's

private:
    enum class Scalar : uint8_t { Ready, Polling, Blocked, Ended };
    enum class Threads : uint8_t { None, InLoops, OnFibers, Ended };

    static void scalar_main();
    void enter();
    void end_block();
    bool run_scalar();
    void start_threads(const SimtCall& call, const void* arguments);
    bool run_loops(Work loops, const void* arguments);
    void draw_odds();
    void switch_dcache();
    bool step_pipe(Pipe pipe);
    Step end_at_random();
    void block_scalar(Cause wait, std::function<bool()> until);

    Stack stack;
    Context scalar_context, scheduler;
    Scalar scalar;
    Cause scalar_wait;
    std::function<bool()> scalar_until;
    Threads thread_state;
    bool threads_had_turn;

    // Under a seed.
    uint32_t odds[PIPE_COUNT];  // how likely each pipe is to get the next step
    bool is_held[PIPE_COUNT], has_reached_end;
};

}  // namespace spmd

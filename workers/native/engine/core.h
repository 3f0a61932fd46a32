// One AIV core: its UB, its scalar unit with that unit's cache, its pipes and its SIMT threads.
//
// The scalar unit is a fiber that runs the kernel's entry. It issues instructions to the pipes (pipes.h), and switches
// back to the launch when it must wait or is polling. A turn first runs what the pipes can, and then the scalar unit.
// The block has ended once the entry has returned and all pipes are idle. The next block then reuses the core, with its
// modes and the contents of its UB, as on hardware.
#pragma once
#include <functional>
#include <vector>

#include "../checker/checker.h"
#include "pipes.h"
#include "scalar_cache.h"
#include "simt.h"

namespace spmd {

class Launch;

class Core {
public:
    explicit Core(size_t ub_bytes);

    void start(Launch& launch, uint32_t block);

    // Gives the pipes and the scalar unit a turn. True once the block has ended.
    bool turn();

    // Under a seed, gives one of them a turn.
    enum class Step { Blocked, Moved, Ended };
    Step step_at_random();

    // Whether something here waits for a write to GM, which might come from outside the launch.
    bool polling() const;
    void describe(std::vector<Record>& waits);

    // The rest is called by the scalar unit, on its own stack.

    // `step` is tried until it returns true: by `pipe` when it gets there, or for S while the scalar unit waits.
    template <typename Step>
    void issue(Pipe pipe, Cause wait, Step step)
    {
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

    // One turn of the SIMT VF at the head of the V pipe.
    bool step_threads(Work thread, const void* arguments, dim3 size);

    GuardedMemory ub;
    std::vector<Record> stuck_threads;  // of a block that ran as loops, and can never go on
    Position position;
    Modes modes;
    Resources resources;
    Pipes pipes;
    ScalarCache cache;
    ThreadBlock threads;
    Activity activity;
    std::unique_ptr<check::Checker> checker;  // null unless the launch is checked

    // How often this block has waited for each cross-core flag.
    uint32_t cross_core_rounds[CROSS_CORE_FLAGS];

private:
    enum class Scalar : uint8_t { Ready, Polling, Blocked, Ended };

    static void scalar_main();
    void enter();
    void end_block();
    bool run_scalar();
    void draw_odds();
    void block_scalar(Cause wait, std::function<bool()> until);

    Stack stack;
    Context scalar_context, scheduler;
    Scalar scalar;
    Cause scalar_wait;
    std::function<bool()> scalar_until;
    bool threads_started, threads_had_turn;
    uint32_t odds[PIPE_COUNT];  // under a seed: how likely each pipe is to get the next step
};

}  // namespace spmd

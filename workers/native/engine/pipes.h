// The V, MTE2 and MTE3 pipes of a core: in-order queues that the scalar unit issues to. V is the VF queue.
//
// With no seed, an instruction runs as soon as it is at the head of its queue and what it waits for has happened, which
// for most is the moment that it is issued. Only the others are stored. A seed stores them all (schedule.h).
#pragma once
#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "overtaking.h"
#include "records.h"
#include "spmd/abi/engine.h"
#include "spmd/abi/pipe_order.h"

namespace spmd {

// The pipes that the scalar unit issues to: all but its own.
constexpr auto QUEUED_PIPES = [] {
    static_assert(ALL_PIPES[0] == Pipe::S);
    std::array<Pipe, PIPE_COUNT - 1> pipes{};
    for (uint32_t i = 1; i < PIPE_COUNT; ++i) pipes[i - 1] = ALL_PIPES[i];
    return pipes;
}();

struct Instruction {
    std::function<bool()> step;  // true once it is done
    Cause wait;                  // no kind if it only waits for other work of its own core
    Trace issued_at;
    std::vector<Operand> operands;
    std::optional<uint32_t> site = {};  // at which a seed may hold it (holds.h)
    VectorCall call = {};               // if a seed may reorder it (overtaking.h)
};

class Pipes {
public:
    static constexpr int EVENT_IDS = 8, MUTEX_IDS = 32;

    // A flag is one bit. `waiters` counts the waits that are issued and not yet done: a second set is lost only if
    // none of them is there to take the first, so that running one pipe ahead of another loses nothing. `queued` counts
    // the sets that are issued and not yet done.
    struct Flag {
        uint32_t sets, waiters, queued, lost;
    };

    struct Mutex {
        bool locked;
        Pipe holder;
        Mark released;
    };

    void reset();
    bool idle(Pipe pipe) const { return queue(pipe).empty(); }
    bool all_idle() const { return stored == 0; }
    size_t length(Pipe pipe) const { return queue(pipe).size(); }
    Mark mark(Pipe pipe) const { return {pipe, done[int(pipe)] + length(pipe), 0}; }
    bool reached(Mark mark) const { return done[int(mark.pipe)] >= mark.count; }

    void store(Pipe pipe, Instruction instruction);

    // Tries the instruction at the head of the queue. True if that is now done.
    bool step(Pipe pipe);

    // The site of that instruction, which it gives only once.
    std::optional<uint32_t> take_site(Pipe pipe) { return std::exchange(queues[int(pipe)].front().site, {}); }

    // Runs stored instructions until none can go on, unless a seed decides when they run.
    void advance();

    // The last stored instruction of `pipe` that conflicts with a scalar access.
    Mark last_conflict(Pipe pipe, const Operand& access) const;

    Flag& flag(Pipe from, Pipe to, int id)
    {
        flags_used = true;
        return flags[int(from)][int(to)][id];
    }

    Mutex& mutex(uint32_t id)
    {
        flags_used = true;
        return mutexes[id];
    }

    void describe(std::vector<Record>& waits, int64_t block);

    VectorCall vector_call;  // that the scalar unit made last

private:
    const std::deque<Instruction>& queue(Pipe pipe) const { return queues[int(pipe)]; }

    std::deque<Instruction> queues[PIPE_COUNT];
    uint64_t done[PIPE_COUNT] = {};  // of the instructions that were stored: the others need no mark
    size_t stored = 0;
    CallOvertaking overtaking;
    Flag flags[PIPE_COUNT][PIPE_COUNT][EVENT_IDS] = {};
    Mutex mutexes[MUTEX_IDS] = {};
    bool flags_used = false;
};

}  // namespace spmd

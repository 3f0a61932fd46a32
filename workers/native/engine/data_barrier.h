// What a DataSyncBarrier on GM waits for: the scalar unit's own stores past its cache, and each pipe as far as that
// pipe's last barrier.
//
// Under a seed, such a store may reach other cores late (late_stores.h), so a later store or atomic overtakes it. It
// arrives by the time that the scalar unit flushes its cache, or synchronises with anything.
//
// Source. The manual asks for this barrier between two such stores, and says that it waits for earlier accesses to GM.
// It does not say whether copies count. Compilers put a barrier of the copy's pipe before it, so that form does here.
#pragma once
#include <array>

#include "spmd/abi/engine.h"

namespace spmd {

class DataBarrier {
public:
    // For a mark that its own pipe waits for.
    void note_pipe_barrier(Mark mark) { pipe_barriers[int(mark.pipe)] = mark; }

    void wait_for_pipes();

    void delay_store(LateStores& late, char* address, uint64_t bytes);

    void complete_stores(LateStores& late)
    {
        if (has_late_stores) late.count = 0;
        has_late_stores = false;
    }

private:
    std::array<Mark, PIPE_COUNT> pipe_barriers = {};
    bool has_late_stores = false;
};

}  // namespace spmd

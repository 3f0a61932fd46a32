// Follows the flags that loops poll, in a kernel that has such a loop.
//
// Method.
//   - Any copy to GM may raise a flag, and any copy from GM may fetch one. So the first releases at its bytes, and the
//     second acquires there (happens_before.h).
//   - A flag's store and its poll are still noted as a race. The host drops that note if the read decides when a loop
//     ends (host_runtime/checks/notes.py). To tell that of a copy, it gets a "flow" note for each pair of call stacks
//     where one reads UB that the other wrote.
//   - What follows a poll also follows the stores that the poll has seen, so a block may reset a flag that it has
//   waited
//     for. A clock cannot say that without ordering the stores' neighbours too. So the note of such a race names the
//     reads between, and the host drops it if one is a poll.
//
// Source. The manual describes its own barriers as such stores and polls. The method is our own.
//
// What it can miss. A copy acquires all the flags that it fetches, even those that the loop does not look at, and any
// store to a flag counts as the awaited one. A fetched flag is not followed through the threads of a SIMT VF.
#pragma once
#include <map>
#include <vector>

#include "../block_context.h"
#include "happens_before.h"

namespace spmd::check {

// For the bits of a store's epoch and a place that it wrote: the first read of it by each site in each block.
using SeenStores = std::map<std::pair<uint64_t, uint64_t>, std::vector<Epoch>>;

class PolledFlags {
public:
    PolledFlags(const BlockContext& block, HappensBefore& order) : block(block), order(order) {}

    // All blocks of a launch share `seen`.
    void start(SeenStores& seen);

    // For an access that has been checked.
    void follow(const AccessSite& site, uint64_t address, uint64_t bytes, uint32_t agent);

    // The same for a special register, in which the V pipe leaves a result for the scalar unit.
    void follow_special(const void* frame, const void* special, bool is_write);

    // For a read that may be a poll, and an earlier store to those bytes that the clocks do not order before it.
    void note_seen(Epoch store, Epoch read, uint64_t address, uint32_t bytes);

    // Those reads of that store which happen before the agent's access. None, unless all its bytes have one.
    std::vector<Epoch> reads_between(Epoch store, const AgentView& view, uint64_t address, uint32_t bytes) const;

private:
    uint64_t bytes_stored_together(Epoch store) const;
    void note_flow(uint32_t writer, uint32_t reader);

    const BlockContext& block;
    HappensBefore& order;

    SeenStores* seen;
    std::vector<uint16_t> ub_writers;  // for each byte, the site of the instruction that wrote it last, or 0
    std::map<const void*, uint32_t> special_writers;
};

}  // namespace spmd::check

// Finds a cross-core flag that can count past 15, and one that is used by hand though SyncAll takes it.
//
// Method. Each block has a counter for each flag. All of them go up once every block has set the flag, and a block's
// wait takes its own down. So round n overflows a block's counter, in some legal order, unless that block's wait for
// round n - 15 happens before one of the sets of round n. That is decided when the round's last set comes.
//
// Source. The counters, their limit, and the flags of the hardware SyncAll are the manual's, for both architectures.
//
// What it can miss. It does not know how far one block's sets may run ahead of another's, as the manual does not say.
// A flag of SyncAll is reported only if both calls ran in one launch.
#pragma once
#include <map>
#include <vector>

#include "../order/sync_objects.h"
#include "../reporter.h"

namespace spmd::check {

class CrossCoreFlags {
public:
    static constexpr uint32_t HIGHEST_COUNT = 15, FIRST_OF_SYNC_ALL = 11, LAST_OF_SYNC_ALL = 14;

    // What all blocks of a launch share.
    struct Uses {
        std::map<std::pair<uint32_t, uint32_t>, std::vector<Epoch>> waits;  // by flag and round
        std::map<uint32_t, Side> by_hand;                                   // the first use of each flag of SyncAll
        Side sync_all = {};
    };

    CrossCoreFlags(const BlockContext& block, HappensBefore& order, const Reporter& reporter)
        : block(block), order(order), reporter(reporter)
    {
    }

    void start(Uses& uses) { this->uses = &uses; }

    // The scalar unit calls these two.
    void used_by_hand(const void* frame, uint32_t flag);
    void used_by_sync_all(const void* frame);

    // A pipe has done a set, which has joined that meeting, or a wait.
    void has_set(uint32_t flag, const Meeting& meeting, uint32_t site);
    void has_waited(Pipe pipe, uint32_t flag, uint32_t round);

private:
    Side side_at(const void* frame) const { return {block.site_at(frame).index, block.index, SCALAR_AGENT, 0, 0}; }
    void report_shared_flags() const;

    const BlockContext& block;
    HappensBefore& order;
    const Reporter& reporter;

    Uses* uses;
};

}  // namespace spmd::check

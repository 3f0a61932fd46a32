// Checks the GM through which the software SyncAll, IBSet and IBWait signal. It must be zero, and be left to them.
//
// Method. The engine counts arrivals elsewhere, so what hardware does there is given to the other checks as accesses.
// IBSet and IBWait update their slot. SyncAll reads all slots when a block arrives, and again when it leaves. So a
// store races with it unless it comes before all arrivals, or after all departures.
//
// But each block may also clear the whole workspace itself before it arrives. Such a block does not read on arrival,
// and its stores get a "clears-workspace" note, by which the host drops their races with each other.
//
// Source. The manual allows that for SyncAll, and not for IBSet, whose flag a late clearing would erase.
//
// What it can miss. The races of a clearing line with itself are dropped beyond the workspace too.
#pragma once
#include "races.h"
#include "undefined_values.h"

namespace spmd::check {

class BarrierWorkspaces {
public:
    BarrierWorkspaces(const BlockContext& block, HappensBefore& order, RaceDetector& races, UndefinedValues& undefined,
                      const Reporter& reporter)
        : block(block), order(order), races(races), undefined(undefined), reporter(reporter)
    {
    }

    // The scalar unit has waited for all pipes before each of these.
    void arrive(const void* frame, uint64_t workspace, uint64_t bytes);
    void leave(const void* frame, uint64_t workspace, uint64_t bytes);
    void exchange(const void* frame, uint64_t slot);

private:
    void access(AccessSite& site, uint64_t address, uint64_t bytes);
    void require_defined(AccessSite& site, uint64_t slot);

    const BlockContext& block;
    HappensBefore& order;
    RaceDetector& races;
    UndefinedValues& undefined;
    const Reporter& reporter;
};

}  // namespace spmd::check

// The checks that every kind of access goes through.
#pragma once
#include "bounds.h"
#include "lifetimes.h"
#include "races.h"
#include "undefined_values.h"

namespace spmd::check {

// The flags that come with an access have its kind in their low byte, and AccessFlags above that.
inline Access access_in(uint32_t flags) { return Access(flags & 0xFF); }

struct MemoryChecks {
    BoundsChecker& bounds;
    BufferLifetimes& lifetimes;
    RaceDetector& races;
    UndefinedValues& undefined;
    StoredValues& stored;

    // The bounds and the lifetime of an access to UB through a pointer. Returns whether it is in bounds.
    bool check_raw_in_ub(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint64_t base,
                         bool base_is_exact) const
    {
        const BoundsChecker::Verdict verdict = bounds.check_raw(site, agent, offset, bytes, base, base_is_exact);
        lifetimes.check_raw(site, agent, verdict.buffer, offset, bytes);
        return verdict.is_in_bounds;
    }

    // The same two for a tensor.
    void check_operand(AccessSite& site, uint32_t agent, const Operand& operand) const
    {
        lifetimes.check_operand(site, agent, operand);
        bounds.check_operand(site, agent, operand);
    }
};

}  // namespace spmd::check

// How the checks of a block note a mistake.
#pragma once
#include "ub_buffers.h"

namespace spmd::check {

// Two accesses that nothing orders.
struct Race {
    Cause cause;
    Side later, earlier;
};

class Reporter {
public:
    Reporter(const BlockContext& block, const UbBuffers& buffers) : block(block), buffers(buffers) {}

    // Returns the new note, or null if those sites have one of that kind already. With one side, `subject` tells apart
    // the mistakes that are made at its site. host_runtime/checks has the wording for each `kind`.
    Note* report(const char* kind, std::vector<Side> sides, uint32_t subject = 0) const;

    void report(const Race& race) const;

    // For a mistake of scalar code that is not an access.
    void report_at(uint32_t site, Cause cause, uint64_t address = 0) const;

    // The same for one in which several calls take part, the guilty one first.
    void report_at_each(const std::vector<uint32_t>& sites, Cause cause, uint32_t subject = 0) const;

private:
    const BlockContext& block;
    const UbBuffers& buffers;
};

}  // namespace spmd::check

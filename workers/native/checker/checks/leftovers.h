// Finds the state that a block leaves behind, which the next block or kernel on its core would inherit.
//
// Method. When the block ends, it reports each flag that is set, each tensor that is not freed, and each mistake that
// is still pending. The code that turns on atomic mode or locks a mutex makes one pending, and the code that undoes
// that withdraws it. A block that has used up its logical time is reported here too.
//
// Source. What must be undone follows from the vendor's manual.
//
// What it can miss. A block that faults or deadlocks never ends, so it is not checked. Nor are the tensors of a pool.
// Other modes are for core_modes.h, and GM that is never freed is for the host to find.
#pragma once
#include <map>
#include <string_view>

#include "../order/sync_objects.h"
#include "../reporter.h"

namespace spmd::check {

class LeftoverChecker {
public:
    LeftoverChecker(const BlockContext& block, const HappensBefore& order, const SyncObjects& sync,
                    const UbBuffers& buffers, const Reporter& reporter)
        : block(block), order(order), sync(sync), buffers(buffers), reporter(reporter)
    {
    }

    // A mistake is known by its kind and its first number. To withdraw one needs no frame.
    void set_pending(const void* frame, Cause cause, bool is_pending);

    // Reports all that is left.
    void end();

private:
    struct Pending {
        Cause cause;
        uint32_t site;
    };

    const BlockContext& block;
    const HappensBefore& order;
    const SyncObjects& sync;
    const UbBuffers& buffers;
    const Reporter& reporter;

    std::map<std::pair<std::string_view, int64_t>, Pending> pending;
};

}  // namespace spmd::check

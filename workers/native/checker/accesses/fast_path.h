// Checks the common accesses of threads quickly, and in batches.
//
// Method. Nearly all accesses of threads are alike: one defined element, in bounds, by a thread that has used no fence.
// This takes those, and leaves any other untouched for the general path (element_accesses.h). Where threads run as a
// loop, each place in the code also has two kinds of batch, whose check for races is put off until they are flushed:
//   - A SequentialRun (spmd/abi/engine.h), if it goes through neighbouring elements. A window of elements ahead is
//     checked for bounds and definedness. The kernel's own code then counts its way through those, with no call.
//   - A ScatterLog for its other elements, whose bounds and definedness are checked as they come.
//
// Until a thread synchronises, the order in which accesses reach the race detector decides only which side of a race
// comes first. So all batches must be flushed before time advances, and before an access takes the general path.
// Checker sees to that. Nothing here depends on earlier blocks.
//
// Source. Our own.
//
// What it can miss. No race that the general path finds. A run's stores make their bytes defined only when it is
// flushed, so a load that finds them undefined takes the general path, which flushes first.
#pragma once
#include <deque>
#include <vector>

#include "../checks/memory_checks.h"
#include "scatter_log.h"

namespace spmd::check {

class FastPath {
public:
    FastPath(const BlockContext& block, HappensBefore& order, const UbBuffers& buffers, MemoryChecks checks)
        : block(block), order(order), buffers(buffers), checks(checks)
    {
    }

    // One thread loop runs at a time, so all blocks of a launch share `spare_logs`.
    void start(std::deque<ScatterLog>& spare_logs) { this->spare_logs = &spare_logs; }

    // These two return false, and check nothing, if it is not a common access. The second is for a place that has a
    // run, and an access that neither of its batches could take.
    bool try_check(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                   uint32_t thread)
    {
        AllowedRange allowed;
        return check_if_common(frame, pointer, base, bytes, flags, thread, allowed) != nullptr;
    }
    bool try_check_and_batch(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                             uint32_t thread, SequentialRun& run);

    // For a store in a ScatterLog, to an element that was undefined.
    void define_element(AccessSite& site, const void* pointer, uint32_t thread);

    void flush()
    {
        if (has_batches) flush_batches();
    }

    // Flushes, and resets the runs in the kernel's code.
    void end_thread_loop();

private:
    AccessSite* check_if_common(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                uint32_t flags, uint32_t thread, AllowedRange& allowed);
    bool find_allowed_in_ub(uint64_t offset, uint64_t base, uint32_t bytes, AllowedRange& allowed) const;
    void predict_next(SequentialRun& run, uintptr_t pointer, uint32_t bytes, uint32_t thread);
    void flush_run(SequentialRun& run);
    void flush_batches();

    const BlockContext& block;
    HappensBefore& order;
    const UbBuffers& buffers;
    const MemoryChecks checks;

    std::deque<ScatterLog>* spare_logs;
    std::vector<SequentialRun*> runs;  // all that the running thread loop has used
    bool has_batches = false;          // which may hold accesses
};

}  // namespace spmd::check

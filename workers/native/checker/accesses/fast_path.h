// Checks the common accesses of threads quickly, and in batches.
//
// Method. Nearly all accesses of threads are alike: one defined element, in bounds, by a thread that has used no fence.
// This takes those, and leaves any other untouched for the general path (element_accesses.h). Where threads run as a
// loop, each place in the code also has an AccessBatch (spmd/abi/engine.h), which the kernel's own code fills with no
// call. Its check for races is put off until it is flushed. A batch is one of two things at a time:
//   - A window, while the place goes through neighbouring elements. The elements ahead are checked for bounds and
//     definedness, and the kernel only counts its way through them.
//   - A log, for any other pattern. The kernel checks each element's bounds and definedness, and writes an entry.
//
// Until a thread synchronises, the order in which accesses reach the race detector decides only which side of a race
// comes first. So all batches must be flushed before time advances, and before an access takes the general path.
// Checker sees to that. What a batch takes does not depend on earlier blocks, so reports do not depend on the workers.
//
// Source. Our own.
//
// What it can miss. No race that the general path finds. A window's stores make their bytes defined only when it
// is flushed, so a load that finds them undefined takes the general path, which flushes first.
#pragma once
#include <deque>
#include <vector>

#include "../checks/memory_checks.h"
#include "batch_source.h"

namespace spmd::check {

class FastPath {
public:
    FastPath(const BlockContext& block, HappensBefore& order, const UbBuffers& buffers, MemoryChecks checks)
        : block(block), order(order), buffers(buffers), checks(checks)
    {
    }

    // One thread loop runs at a time, so all blocks of a launch share `spare_sources`.
    void start(std::deque<BatchSource>& spare_sources) { this->spare_sources = &spare_sources; }

    // These two return false, and check nothing, if it is not a common access. The second is for a place that has a
    // batch, and an access that this could not take.
    bool try_check(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                   uint32_t thread, uint64_t value);
    bool try_check_and_batch(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                             uint32_t thread, AccessBatch& batch);

    void flush()
    {
        if (has_entries) flush_all();
    }

    // Flushes, and resets the batches in the kernel's code.
    void end_thread_loop();

private:
    AccessSite* site_if_common(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                               uint32_t thread, AllowedRange& allowed);
    bool find_allowed_in_ub(uint64_t offset, uint64_t base, uint32_t bytes, AllowedRange& allowed) const;
    void check_now(AccessSite& site, const AllowedRange& allowed, const void* pointer, uint32_t thread, uint64_t value);
    void define_if_new(AccessSite& site, const AllowedRange& allowed, const void* pointer, uint32_t thread);

    void start_batch(AccessBatch& batch, const void* pointer, uint32_t thread, bool follows_flush);
    bool open_window(AccessBatch& batch, uint64_t first);
    void open_log(AccessBatch& batch);
    void add_to_log(AccessBatch& batch, const void* pointer, uint32_t thread);
    void close(AccessBatch& batch);
    void close_window(AccessBatch& batch);
    void close_log(AccessBatch& batch);
    StoreRecord* take_stored(AccessBatch& batch, uintptr_t pointer);
    void flush_all();

    const BlockContext& block;
    HappensBefore& order;
    const UbBuffers& buffers;
    const MemoryChecks checks;

    std::deque<BatchSource>* spare_sources;
    std::vector<AccessBatch*> batches;  // all that the running thread loop has used
    bool has_entries = false;           // false if all of them are closed
};

}  // namespace spmd::check

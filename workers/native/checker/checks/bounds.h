// Finds accesses that leave the memory which their pointer came from.
//
// Method. An address alone cannot show an overrun: buffers in UB lie side by side, and in GM a wrong index can reach
// any allocation. So each access comes with the memory that it is meant for. A local tensor carries its buffer's
// bounds. Any other access comes with its base: the pointer that it was derived from, however many calls ago.
//   - In UB it must stay inside a buffer that contains the base. If there is none, it must stay inside the UB that the
//     kernel has declared.
//   - In GM it must stay near the base's allocation. The host finds overruns that end nearer than that, from the
//     footprints, which also show how far they go.
//
// Source. To look up an object by the base pointer is the method of Jones and Kelly (1997).
//
// What it can miss.
//   - A pointer that has been through GM or UB is its own base, and so is one that the host has moved.
//   - A pointer into a tensor that was made from an offset is not bound by that tensor's size.
//   - The launch knows only some allocations if there are very many (host_runtime/launches/arguments.py).
#pragma once
#include "../reporter.h"

namespace spmd::check {

class BoundsChecker {
public:
    struct Verdict {
        bool is_in_bounds;
        UbBuffer* buffer;  // which contains the access and its base, or null
    };

    struct Reach {
        uint64_t start, end;
    };

    BoundsChecker(const BlockContext& block, UbBuffers& buffers, const Reporter& reporter)
        : block(block), buffers(buffers), reporter(reporter)
    {
    }

    void start() { user_workspace = 0; }

    // Where in GM an access from that base may be. That is anywhere if the base is in no allocation.
    Reach reach_of(uint64_t base) const;
    bool check_in_gm(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint64_t base);

    // Returns the base for the user's part of a workspace, from which the system's part before it is out of reach.
    const void* set_user_workspace(const void* start, const void* base);

    // Whether the pointer is in the allocation or the buffer of the base.
    bool shares_memory(uintptr_t pointer, const void* base) const;

    // `base_is_exact` says that the base is the start of an array. If not, it may also point just past a buffer.
    Verdict check_raw(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint64_t base,
                      bool base_is_exact);

    // For the whole extent of an operand, at its instruction's issue.
    void check_operand(AccessSite& site, uint32_t agent, const Operand& operand);

    // For an access that a running instruction makes to an operand in UB. Returns how many of its bytes, from the
    // first, are in the operand's buffer.
    uint64_t check_part_of_operand(AccessSite& site, uint32_t agent, const Operand& operand, uint64_t offset,
                                   uint64_t bytes);

    // For an operand that is a bare pointer: the offsets between which it must stay, as a raw access through it must.
    void find_bounds(uint64_t offset, uint64_t base, uint32_t& start, uint32_t& end) const;

private:
    Reach allocation_of(uint64_t base) const;
    bool check_without_buffer(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint64_t base,
                              bool base_is_exact);
    void report(Side access, uint64_t buffer_start, uint64_t buffer_end);

    const BlockContext& block;
    UbBuffers& buffers;
    const Reporter& reporter;
    uint64_t user_workspace = 0;
};

}  // namespace spmd::check

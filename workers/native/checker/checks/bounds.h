// Finds accesses that leave their buffer in UB.
//
// Method. Buffers lie side by side, with no red zones, so an address alone cannot show an overrun. Each access comes
// with the buffer that it is meant for. A tensor carries its buffer's bounds. A raw access comes with its base: the
// pointer that it indexes, or the one that this was derived from in the same function. It must stay inside a buffer
// that contains the base. If there is none, it must stay inside the UB that the kernel has declared.
//
// Source. To look up an object by the base pointer is the method of Jones and Kelly (1997).
//
// What it can miss.
//   - A function's UB pointer is checked against the buffer that it points into on entry. If the caller has already
//     moved it into the next buffer, the overrun is missed.
//   - A pointer into a tensor that was made from an offset is not bound by that tensor's size.
//   - GM is not checked here. The host compares the footprints with its allocations.
#pragma once
#include "../reporter.h"

namespace spmd::check {

class BoundsChecker {
public:
    struct Verdict {
        bool is_in_bounds;
        UbBuffer* buffer;  // which contains the access and its base, or null
    };

    BoundsChecker(const BlockContext& block, UbBuffers& buffers, const Reporter& reporter)
        : block(block), buffers(buffers), reporter(reporter)
    {
    }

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
    void find_bounds(uint64_t offset, uint32_t& start, uint32_t& end) const;

private:
    bool check_without_buffer(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes, uint64_t base,
                              bool base_is_exact);
    void report(Side access, uint64_t buffer_start, uint64_t buffer_end);

    const BlockContext& block;
    UbBuffers& buffers;
    const Reporter& reporter;
};

}  // namespace spmd::check

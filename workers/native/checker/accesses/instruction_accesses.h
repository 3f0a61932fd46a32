// Takes the operands of a copy or of a vector instruction through the checks.
//
// Method. Bounds and lifetimes are checked at the instruction's issue. Races and origins are checked when its pipe runs
// it. Most operands are evenly spaced rows. The first is the result, and each of its bytes takes its origin from the
// bytes at the same place in the other operands' rows. Any other instruction has a Flow (spmd/instructions/flow.h), and
// reports its accesses as it runs.
//
// Source. What each instruction reads and writes follows from the vendor's manual.
//
// What it can miss. It knows only what the instruction declares. Bytes past a tensor's buffer are reported as that, and
// are not checked for races.
#pragma once
#include <vector>

#include "../checks/memory_checks.h"

namespace spmd::check {

class InstructionAccesses {
public:
    InstructionAccesses(const BlockContext& block, UbBuffers& buffers, MemoryChecks checks)
        : block(block), buffers(buffers), checks(checks)
    {
    }

    // Fills `sites` with the index of each operand's site, which execute() needs.
    void issue(const void* frame, Pipe pipe, const Operand* operands, size_t count, uint32_t* sites);

    // `operands` and `sites` must last until the instruction has run.
    void execute(Pipe pipe, const Operand* operands, size_t count, const uint32_t* sites);

    // These two are for the Flow of the running instruction. The second takes the origins of an operand that is
    // written, and gives those of one that is read.
    void touch(uint32_t operand, const void* start, uint64_t bytes);
    void exchange_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins);

private:
    AccessSite& site_of(size_t operand) const { return block.notes->sites[sites[operand]]; }
    uint64_t row_address(size_t operand, uint64_t row) const
    {
        return block.address_of(operands[operand].start) + row * operands[operand].pitch;
    }

    void check_races(size_t operand);
    void note_stored(size_t operand_count);
    void propagate_origins(size_t operand_count, uint64_t row);

    const BlockContext& block;
    UbBuffers& buffers;
    const MemoryChecks checks;

    // Of the running instruction.
    uint32_t agent;
    const Operand* operands;
    const uint32_t* sites;

    std::vector<uint8_t> row_origins;  // scratch space
};

}  // namespace spmd::check

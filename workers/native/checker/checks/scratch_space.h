// Finds tensors that lie where calls keep their own data, and calls that are given too little scratch space.
//
// Method. Some calls work in the reserved end of UB. A block that makes such a call is reported if an operand or an
// element of one of its tensors lies there too, or if a tensor starts there. The calls themselves compare their scratch
// space with the least that they need (spmd/adv/call.h).
//
// Source. The manual's lists of the calls that use reserved UB, and the host's queries for sizes.
//
// What it can miss. A VF's accesses to a tensor that only ends in reserved UB. The NPU's library may need more scratch
// space than the emulator's queries ask for.
#pragma once
#include "../reporter.h"

namespace spmd::check {

class ScratchChecker {
public:
    ScratchChecker(const BlockContext& block, const UbBuffers& buffers, const Reporter& reporter)
        : block(block), buffers(buffers), reporter(reporter)
    {
    }

    void start();
    void end();

    void touch(const void* frame, const Operand& operand);
    void reserve_used(const void* frame, uint32_t first_reserved_byte);

private:
    const BlockContext& block;
    const UbBuffers& buffers;
    const Reporter& reporter;

    Side highest = {};       // the access that ends highest, among those in the last MOST_BYTES of UB
    uint32_t user_site = 0;  // the first call that uses the reserve
    uint32_t reserve_start = 0;
};

}  // namespace spmd::check

// Finds races on the special registers in which the V pipe leaves a result for the scalar unit.
//
// Method. Each register keeps its last write and its last read, and a new access must happen after the last of the
// other kind. Each of the two units runs in order, so its last access stands for all before it. Under a seed, a read
// may run before the write that was issued ahead of it, so both directions are checked.
//
// Source. It is the test of races.h, for a location with one writer and one reader.
//
// What it can miss. It sees only the accesses that go through written_special and read_special
// (spmd/instructions/checks.h). Of several writes that a read races with, only the last is named.
#pragma once
#include <map>

#include "../order/happens_before.h"
#include "../reporter.h"

namespace spmd::check {

class SpecialRegisterChecker {
public:
    SpecialRegisterChecker(const BlockContext& block, HappensBefore& order, const Reporter& reporter)
        : block(block), order(order), reporter(reporter)
    {
    }

    void check(const void* frame, const void* special, bool is_write);
    void end() { registers.clear(); }

private:
    struct LastAccesses {
        Epoch write, read;
    };

    const BlockContext& block;
    HappensBefore& order;
    const Reporter& reporter;

    std::map<const void*, LastAccesses> registers;
};

}  // namespace spmd::check

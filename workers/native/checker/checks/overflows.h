// Finds counts, strides, lengths and offsets that were narrowed, or wrapped, on their way to a call or an address.
//
// Method. The kernel's code calls this for arithmetic that may not have fitted, and passes the origin that it gets on
// with the result (spmd_ascend/compiler/instrument/shadows/wrapping.py). The origin stands for that place in the code.
// Nothing is reported until the value is used. There are three kinds of origin:
//   - Too large: the exact result fits neither a signed nor an unsigned number of its width, or the arithmetic is
//   signed
//     and overflows. The difference of two such values is right again.
//   - Below zero: an unsigned difference, or a narrowed number, is negative. That is no mistake once a sum has brought
//     it back, or if it is used as a signed number. As an offset it leads out of bounds, and is left to that check.
//   - TOP_BIT_SET is no mistake. It says that an unsigned number has grown into its top bit, and so is not negative.
//     Only for such a number is a carry out of a sum a wrap, and only it is too large where it is read as signed.
// A narrowed offset may be meant to pick from a table. It is reported only if the exact one lies in the same memory.
//
// Source. Our own.
//
// What it can miss.
//   - An offset that is narrowed to 8 bits, which is how tables of 256 entries are indexed.
//   - A carry out of a sum with a number of 2^31 or more that the host has passed. Products and sums of 64 bits.
//   - When the origins of a kind run out, further places share the last, and a report does not name the place.
#pragma once
#include "bounds.h"

namespace spmd::check {

// What the origins below FIRST_READ_ORIGIN stand for, in all blocks of a launch.
struct WrapTable {
    struct Entry {
        uint32_t site;
        bool is_shared;
        Computation computation;  // the latest there, with its operands
        int64_t left, right;
    };

    Entry entries[FIRST_READ_ORIGIN] = {};
};

class Overflows {
public:
    Overflows(const BlockContext& block, const BoundsChecker& bounds, const Reporter& reporter)
        : block(block), bounds(bounds), reporter(reporter)
    {
    }

    void start(WrapTable& table) { this->table = &table; }

    // Returns the origin of the result. To narrow, `right` is the width of `left`.
    uint8_t compute(const void* frame, Computation computation, int64_t left, int64_t right);

    // For an address that was computed in steps of that many bytes, from an offset that is too large.
    void check_offset(Side use, const void* address, const void* base, uint64_t step, uint8_t origin);

    // `number` is the compiler's, for the call and the role of its argument.
    void report_quantity(Side use, uint32_t number, uint8_t origin) { report("wrapped-quantity", use, origin, number); }

private:
    enum class Verdict { Fits, TopBitSet, BelowZero, TooLarge };

    static Verdict judge_narrowing(uint32_t bits, int64_t value, uint8_t origin);
    static Verdict judge_arithmetic(Computation computation, int64_t left, int64_t right);
    uint8_t new_origin(uint8_t first, uint8_t end, WrapTable::Entry entry);
    void report(const char* kind, Side use, uint8_t origin, uint32_t number);

    const BlockContext& block;
    const BoundsChecker& bounds;
    const Reporter& reporter;
    WrapTable* table;
};

}  // namespace spmd::check

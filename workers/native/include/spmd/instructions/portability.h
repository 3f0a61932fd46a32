// Warnings of the kind `portability`: operands that give a result here, and that the manual forbids on the chosen chip.
//
// They are given in every run. So each test is a comparison or two for a call, and does more only if operands overlap.
#pragma once
#include "spmd/instructions/instruction.h"

namespace spmd {

// On arch 3510 a vector call is a VF of the vendor's library, which may do its work once even so.
inline void check_not_empty(int64_t number, bool is_repeats)
{
    if (ARCH_3510 && number == 0) spmd_warn(is_repeats ? "zero-repeats" : "zero-count", 0, 0, 0);
}

// Whether some of those bytes lie in the first `rows` rows of the operand.
inline bool rows_cover(const Operand& operand, uint64_t rows, const void* at, uint64_t bytes)
{
    const int64_t first = uintptr_t(at) - uintptr_t(operand.start), last = first + bytes - 1;
    if (last < 0 || first >= int64_t(operand.bytes) || rows == 0) return false;
    const uint64_t nearest = operand.pitch == 0 ? 0 : last / operand.pitch, row = nearest < rows ? nearest : rows - 1;
    return first < int64_t(row * operand.pitch + operand.row_bytes);
}

inline void warn_at(const char* kind, const void* in_ub)
{
    spmd_warn(kind, uintptr_t(in_ub) - uintptr_t(spmd_ub), 0, 0);
}

// Bytes that the addresses which an instruction finds in its data must stay out of. It warns once.
struct OutOfReach {
    const char* kind;
    Operand operand;
    bool is_at_risk = true;  // false if the addresses are in another part of UB

    void check(const void* at, uint64_t bytes)
    {
        if (!is_at_risk || !rows_cover(operand, operand.rows, at, bytes)) return;
        warn_at(kind, at);
        is_at_risk = false;
    }
};

// A copy within UB goes upwards in steps. So it may move data down over itself, but not up.
inline void check_copy_in_ub(const Operand& target, const Operand& source)
{
    const uintptr_t to = uintptr_t(target.start), from = uintptr_t(source.start);
    if (to >= from + source.bytes || from >= to + target.bytes) return;
    for (uint64_t row = 0; row < source.rows; ++row) {
        const char* read = static_cast<const char*>(source.start) + row * source.pitch;
        const uint64_t ahead = to + row * target.pitch - uintptr_t(read);
        if (ahead != 0 && ahead < source.row_bytes) return warn_at("reads-own-result", read + ahead);
        if (rows_cover(target, row, read, source.row_bytes)) return warn_at("reads-own-result", read);
    }
}

}  // namespace spmd

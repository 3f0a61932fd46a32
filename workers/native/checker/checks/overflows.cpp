#include "overflows.h"

#include <algorithm>

namespace spmd::check {
namespace {

bool is_too_large(uint8_t origin) { return origin >= FIRST_TOO_LARGE; }
bool is_below_zero(uint8_t origin) { return origin >= FIRST_BELOW_ZERO && !is_too_large(origin); }

__int128 exact_result(Arithmetic operation, __int128 left, __int128 right)
{
    if (operation == Arithmetic::Add) return left + right;
    if (operation == Arithmetic::Subtract) return left - right;
    return left * (operation == Arithmetic::Shift ? __int128(1) << (right & 31) : right);
}

// The number that an operand stands for.
int64_t meaning(int64_t operand, uint8_t origin) { return origin == TOP_BIT_SET ? uint32_t(operand) : operand; }

}  // namespace

uint8_t Overflows::compute(const void* frame, Computation computation, int64_t left, int64_t right)
{
    const uint8_t highest = std::max(computation.left_origin, computation.right_origin);
    if (highest >= FIRST_READ_ORIGIN) return highest;
    const bool narrows = computation.operation == Arithmetic::Narrow;
    if (is_too_large(highest)) {
        // To take the low bits of what has wrapped is to mask a hash.
        const bool has_wrapped = table->entries[highest].computation.operation != Arithmetic::Narrow;
        if (narrows && computation.bits < 32 && has_wrapped) return 0;
        const bool are_both = is_too_large(std::min(computation.left_origin, computation.right_origin));
        return are_both && computation.operation == Arithmetic::Subtract ? 0 : highest;
    }
    for (const auto [operand, origin] : {std::pair{left, computation.left_origin}, {right, computation.right_origin}}) {
        if (computation.is_signed && origin == TOP_BIT_SET && operand < 0) {
            const Computation conversion{Arithmetic::Narrow, computation.bits, true, 0, 0};
            const int64_t meant = operand & ((int64_t(1) << computation.bits % 64) - 1);
            return new_origin(FIRST_TOO_LARGE, FIRST_READ_ORIGIN,
                              {block.site_at(frame).index, false, conversion, meant, 0});
        }
    }
    if (!computation.is_signed && (narrows ? right : computation.bits) == 32) {
        left = meaning(left, computation.left_origin);
        right = meaning(right, computation.right_origin);
    }
    // On the device, an address in UB is a small number.
    if (narrows && uint64_t(left) - block.ub <= block.ub_bytes) return 0;

    const Verdict verdict =
        narrows ? judge_narrowing(computation.bits, left, highest) : judge_arithmetic(computation, left, right);
    if (verdict == Verdict::Fits || verdict == Verdict::TopBitSet) return verdict == Verdict::Fits ? 0 : TOP_BIT_SET;
    if (verdict == Verdict::BelowZero && is_below_zero(highest)) return highest;
    const WrapTable::Entry entry{block.site_at(frame).index, false, computation, left, right};
    if (verdict == Verdict::BelowZero) return new_origin(FIRST_BELOW_ZERO, FIRST_TOO_LARGE, entry);
    return new_origin(FIRST_TOO_LARGE, FIRST_READ_ORIGIN, entry);
}

Overflows::Verdict Overflows::judge_narrowing(uint32_t bits, int64_t value, uint8_t origin)
{
    if (is_below_zero(origin)) return Verdict::BelowZero;
    const int64_t half = int64_t(1) << (bits - 1);
    if (value < -half || value >= 2 * half) return Verdict::TooLarge;
    if (value < 0) return Verdict::BelowZero;
    return bits != 8 && value >= half ? Verdict::TopBitSet : Verdict::Fits;
}

Overflows::Verdict Overflows::judge_arithmetic(Computation computation, int64_t left, int64_t right)
{
    const __int128 exact = exact_result(computation.operation, left, right);
    const bool has_32_bits = computation.bits == 32;
    if (computation.is_signed) return has_32_bits && exact != int32_t(exact) ? Verdict::TooLarge : Verdict::Fits;
    if (has_32_bits && exact > UINT32_MAX) return Verdict::TooLarge;
    if (has_32_bits && exact > INT32_MAX) return Verdict::TopBitSet;
    if (exact >= 0) return Verdict::Fits;

    // A negative operand is either that, or a large number that the host has passed.
    const bool subtracts = computation.operation == Arithmetic::Subtract;
    if (has_32_bits && exact < INT32_MIN) {
        return subtracts || computation.operation == Arithmetic::Shift ? Verdict::Fits : Verdict::TooLarge;
    }
    const bool was_below_zero = is_below_zero(std::max(computation.left_origin, computation.right_origin));
    return was_below_zero || (subtracts && left >= 0) ? Verdict::BelowZero : Verdict::Fits;
}

uint8_t Overflows::new_origin(uint8_t first, uint8_t end, WrapTable::Entry entry)
{
    uint8_t origin = first;
    const auto is_taken = [&] { return table->entries[origin].site != 0 && table->entries[origin].site != entry.site; };
    while (origin < end - 1 && is_taken()) ++origin;
    entry.is_shared = table->entries[origin].is_shared || is_taken();
    table->entries[origin] = entry;
    return origin;
}

void Overflows::check_offset(Side use, const void* address, const void* base, uint64_t step, uint8_t origin)
{
    const WrapTable::Entry& entry = table->entries[origin];
    if (entry.computation.operation == Arithmetic::Narrow) {
        const uint32_t bits = entry.computation.bits;
        if (bits == 8 || entry.left < 0) return;
        // A number of 32 bits may have been one of bytes, and have been divided since.
        const int64_t unused = 64 - bits;
        const uint64_t on_top = uint64_t(entry.left) << unused;
        const auto leads_inside = [&](int64_t kept, uint64_t step) {
            const __int128 distance = (__int128(entry.left) - kept) * step;
            return distance < DEVICE_SPAN && bounds.shares_memory(uintptr_t(address) + uint64_t(distance), base);
        };
        const auto would_be_inside = [&](int64_t kept) {
            return kept != entry.left && (leads_inside(kept, step) || (bits == 32 && leads_inside(kept, 1)));
        };
        if (!would_be_inside(on_top >> unused) && !would_be_inside(int64_t(on_top) >> unused)) return;
    }
    report("wrapped-offset", use, origin, 0);
}

// The numbers are the operands, the computation in three bytes, and the compiler's number.
void Overflows::report(const char* kind, Side use, uint8_t origin, uint32_t number)
{
    const WrapTable::Entry& entry = table->entries[origin];
    std::vector<Side> sides{use};
    if (!entry.is_shared) sides.push_back({entry.site, use.block, use.agent, 0, 0});
    const Computation& how = entry.computation;
    if (Note* note = reporter.report(kind, sides)) {
        note->cause = {kind,
                       {entry.left, entry.right, int(how.operation) | how.bits << 8 | how.is_signed << 16, number}};
    }
}

}  // namespace spmd::check

// How many bytes an x86-64 instruction touches, as a fault tells only the first.
//
// It knows the loads, stores and arithmetic that compilers commonly emit, by the opcode maps in volume 2 of Intel's
// manual. For any other, and for a masked one, it says 1: too few bytes can miss a race, but never invent one.
#include <algorithm>
#include <initializer_list>

#include "internals.h"

namespace spmd::watcher {
namespace {

enum Prefix { NO_PREFIX, PREFIX_66, PREFIX_F3, PREFIX_F2 };  // as VEX numbers them
enum Map { ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

struct Opcode {
    int prefix = NO_PREFIX, map = ONE_BYTE, byte = 0;
    bool wide = false, masked_or_broadcast = false;
    size_t vector = 16;

    bool is(std::initializer_list<int> bytes) const { return std::count(bytes.begin(), bytes.end(), byte) != 0; }
    bool between(int first, int last) const { return first <= byte && byte <= last; }
    size_t word() const { return wide ? 8 : 4; }
    size_t integer() const { return prefix == PREFIX_66 && !wide ? 2 : word(); }
};

Opcode decode(const uint8_t* at)
{
    Opcode op;
    for (;; ++at) {
        op.byte = *at;
        if (op.is({0xF3, 0xF2})) {
            op.prefix = op.byte == 0xF3 ? PREFIX_F3 : PREFIX_F2;
        } else if (op.byte == 0x66) {
            op.prefix = PREFIX_66;
        } else if (op.between(0x40, 0x4F)) {  // REX
            op.wide = op.byte & 8;
        } else if (!op.is({0xF0, 0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x67})) {  // lock, segments and address size
            break;
        }
    }
    switch (*at) {
        case 0xC5: return {at[1] & 3, MAP_0F, at[2], false, false, 16u << (at[1] >> 2 & 1)};              // short VEX
        case 0xC4: return {at[2] & 3, at[1] & 31, at[3], at[2] >= 0x80, false, 16u << (at[2] >> 2 & 1)};  // VEX
        case 0x62:
            return {at[2] & 3, at[1] & 7, at[4], at[2] >= 0x80, (at[3] & 0x17) != 0, 16u << (at[3] >> 5 & 3)};  // EVEX
        case 0x0F:
            op.map = at[1] == 0x38 ? MAP_0F38 : at[1] == 0x3A ? MAP_0F3A : MAP_0F;
            op.byte = op.map == MAP_0F ? at[1] : at[2];
    }
    return op;
}

size_t width_of_one_byte(const Opcode& op)
{
    if (op.byte == 0x63) return 4;          // movsxd
    if (op.between(0xD8, 0xDF)) return 1;   // x87
    return op.byte % 2 ? op.integer() : 1;  // an even opcode is the form for bytes
}

size_t width_in_0f(const Opcode& op)
{
    const bool is_float_arithmetic = op.is({0x10, 0x11, 0xC2}) || op.between(0x51, 0x59) || op.between(0x5C, 0x5F);
    if ((is_float_arithmetic || op.is({0x2B, 0x2C, 0x2D, 0x5A})) && op.prefix >= PREFIX_F3) {
        return op.prefix == PREFIX_F3 ? 4 : 8;  // of one float or double
    }
    if (is_float_arithmetic || op.is({0x14, 0x15, 0x28, 0x29, 0x2B, 0x5B, 0xC6})) return op.vector;
    if (op.is({0x2E, 0x2F})) return op.prefix == PREFIX_66 ? 8 : 4;  // comisd and comiss
    if (op.is({0x12, 0x13, 0x16, 0x17, 0xD6}) || (op.byte == 0x7E && op.prefix == PREFIX_F3))
        return 8;                                                                  // half of SSE's
    if (op.is({0x2A, 0x6E, 0x7E})) return op.word();                               // to or from an integer
    if (op.is({0xB7, 0xBF})) return 2;                                             // movzx and movsx
    if (op.between(0x40, 0x4F) || op.is({0xAF, 0xB1, 0xC1})) return op.integer();  // cmov, imul, cmpxchg and xadd

    const bool is_shift = op.between(0xD1, 0xD3) || op.between(0xE1, 0xE2) || op.between(0xF1, 0xF3);
    const bool is_of_integers = op.between(0x60, 0x76) || op.byte == 0x7F || op.between(0xD0, 0xFE);
    return is_of_integers && op.prefix != NO_PREFIX && !is_shift && !op.is({0xE6, 0xF7}) ? op.vector : 1;
}

size_t width_in_0f38(const Opcode& op)
{
    if (op.prefix != PREFIX_66) return 1;
    if (op.between(0x00, 0x0B) || op.between(0x36, 0x40)) return op.vector;       // shuffles, min, max and multiply
    if (op.is({0x13, 0x20, 0x23, 0x25, 0x30, 0x33, 0x35})) return op.vector / 2;  // widening loads
    if (op.is({0x21, 0x24, 0x31, 0x34})) return op.vector / 4;
    if (op.between(0x98, 0xBF) && op.byte % 16 >= 8) return op.byte % 2 ? op.word() : op.vector;  // fused multiply-add
    return 1;
}

}  // namespace

size_t access_width(const uint8_t* instruction)
{
    const Opcode op = decode(instruction);
    if (op.masked_or_broadcast) return 1;
    switch (op.map) {
        case ONE_BYTE: return width_of_one_byte(op);
        case MAP_0F: return width_in_0f(op);
        case MAP_0F38: return width_in_0f38(op);
        case MAP_0F3A: return op.is({0x18, 0x19, 0x38, 0x39}) ? 16 : 1;  // half of an AVX register
        default: return 1;
    }
}

}  // namespace spmd::watcher

// Sets of element types, in which the calls on tensors and on registers say what they take. A set has a bit for each
// type.
#pragma once
#include "spmd/elements/int4_and_complex.h"

namespace spmd::type_sets {

enum Types : uint32_t {
    NO_TYPE = 0,

    // Two places on from an integer type is the one that is twice as wide and has the same sign.
    S8 = 1 << 0,
    U8 = 1 << 1,
    S16 = 1 << 2,
    U16 = 1 << 3,
    S32 = 1 << 4,
    U32 = 1 << 5,
    S64 = 1 << 6,
    U64 = 1 << 7,
    F16 = 1 << 8,
    BF16 = 1 << 9,
    F32 = 1 << 10,
    F64 = 1 << 11,
    C32 = 1 << 12,
    C64 = 1 << 13,
    BOOL = 1 << 14,
    HIF8 = 1 << 15,
    E4M3 = 1 << 16,
    E5M2 = 1 << 17,
    E8M0 = 1 << 18,
    E2M1 = 1 << 19,
    E1M2 = 1 << 20,
    S4 = 1 << 21,

    INTEGERS_8 = S8 | U8,
    INTEGERS_16 = S16 | U16,
    INTEGERS_32 = S32 | U32,
    INTEGERS_64 = S64 | U64,
    INTEGERS = INTEGERS_8 | INTEGERS_16 | INTEGERS_32 | INTEGERS_64,
    SIGNED_INTEGERS = S8 | S16 | S32 | S64,

    F4 = E2M1 | E1M2,
    F8 = E4M3 | E5M2,
    BYTE_FLOATS = F8 | HIF8 | E8M0,
    SMALL_FLOATS = F4 | BYTE_FLOATS,
    FLOATS = F16 | F32,
    COMPLEX = C32 | C64,

    NUMBERS = INTEGERS | FLOATS | BF16,
    // The numbers of 16 and 32 bits. With a mask, most calls on tensors take only these.
    WORDS = NUMBERS & ~(INTEGERS_8 | INTEGERS_64),

    // All types by their width in a register, where 4-bit types come in pairs.
    B8 = INTEGERS_8 | BOOL | SMALL_FLOATS | S4,
    B16 = INTEGERS_16 | F16 | BF16,
    B32 = INTEGERS_32 | F32 | C32,
    B64 = INTEGERS_64 | C64 | F64,
    ANY = B8 | B16 | B32 | B64,
};

template <typename T, typename... Listed>
constexpr uint32_t bit_by_position()
{
    if constexpr (is_one_of<T, Listed...>) return 1u << index_in<T>(List<Listed...>{});
    return NO_TYPE;
}

// The bit of exactly this type, or NO_TYPE. The list is in the order of the bits above. It lacks S4, because tensors
// and registers have different types for that.
template <typename T>
constexpr uint32_t exact_type_bit =
    bit_by_position<T, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, half, bfloat16_t,
                    float, double, complex32, complex64, bool, hifloat8_t, fp8_e4m3fn_t, fp8_e5m2_t, fp8_e8m0_t,
                    fp4x2_e2m1_t, fp4x2_e1m2_t>();

}  // namespace spmd::type_sets

// The C API's register types, and the element types that its calls take.
//
// The manual lists overloads. Here each is a template, so that a program compiles only those that it calls.
#pragma once
#include "spmd/reg/unaligned.h"

#define SPMD_C_REG_TYPE(type) using vector_##type = AscendC::Reg::RegTensor<type>;
// clang-format off
SPMD_C_REG_TYPE(int8_t) SPMD_C_REG_TYPE(uint8_t) SPMD_C_REG_TYPE(int16_t) SPMD_C_REG_TYPE(uint16_t)
SPMD_C_REG_TYPE(int32_t) SPMD_C_REG_TYPE(uint32_t) SPMD_C_REG_TYPE(int64_t) SPMD_C_REG_TYPE(uint64_t)
SPMD_C_REG_TYPE(half) SPMD_C_REG_TYPE(bfloat16_t) SPMD_C_REG_TYPE(float)
SPMD_C_REG_TYPE(hifloat8_t) SPMD_C_REG_TYPE(fp8_e4m3fn_t) SPMD_C_REG_TYPE(fp8_e5m2_t) SPMD_C_REG_TYPE(fp8_e8m0_t)
SPMD_C_REG_TYPE(int4x2_t) SPMD_C_REG_TYPE(fp4x2_e2m1_t) SPMD_C_REG_TYPE(fp4x2_e1m2_t)
#undef SPMD_C_REG_TYPE

using vector_bool = AscendC::Reg::MaskReg;
// clang-format on
using vector_load_unalign = AscendC::Reg::UnalignRegForLoad;
using vector_store_unalign = AscendC::Reg::UnalignRegForStore;
using addr_reg = AscendC::Reg::AddrReg;

// The spellings of version 9.0.
using iter_reg = addr_reg;
using vector_u8 = vector_uint8_t;
using vector_f16 = vector_half;
using vector_f4e1m2x2 = vector_fp4x2_e1m2_t;

namespace spmd::reg::c_api {

using namespace spmd::reg;

constexpr uint32_t UP_TO_32 = INTEGERS_8 | INTEGERS_16 | INTEGERS_32, ARITHMETIC = UP_TO_32 | FLOATS | BF16;
constexpr uint32_t OF_8 = B8 & ~BOOL, OF_32 = INTEGERS_32 | F32, MOVABLE = OF_8 | B16 | OF_32;

template <uint32_t types, typename T>
constexpr void require()
{
    static_assert((type_bit<T> & types) != 0, "this call of the C API does not take this element type");
}

// For what only moves bits, where the C API takes more types than AscendC::Reg.
template <typename T>
inline RegTensor<BitsOf<T>>& bits(RegTensor<T>& vector)
{
    return reinterpret_cast<RegTensor<BitsOf<T>>&>(vector);
}

template <typename T>
inline const RegTensor<BitsOf<T>>& bits(const RegTensor<T>& vector)
{
    return reinterpret_cast<const RegTensor<BitsOf<T>>&>(vector);
}

// A pointer to the elements of a register of T. One to int4b_t stands for pairs of them.
template <uint32_t types, typename T, typename Given>
inline auto elements(Given* address)
{
    require<types, T>();
    static_assert(std::is_same_v<std::remove_cv_t<Given>, std::conditional_t<type_bit<T> == S4, AscendC::int4b_t, T>>,
                  "the pointer must be to the element type of the register");
    return reinterpret_cast<std::conditional_t<std::is_const_v<Given>, const T, T>*>(address);
}

// The same for the unaligned calls, some of which have no register to give the type.
template <typename T = void, typename Given>
inline auto unaligned(Given* address)
{
    using Own = std::conditional_t<is_one_of<const Given, const AscendC::int4b_t>, int4x2_t, std::remove_cv_t<Given>>;
    return elements<MOVABLE | S64, std::conditional_t<std::is_void_v<T>, Own, T>>(address);
}

template <typename T>
inline T* at(T* address, int32_t count)
{
    return address + count;
}

template <typename T>
inline T* at(T* address, addr_reg offset)
{
    return advanced(address, offset.bytes);
}

// The offset of a mask counts bytes.
template <typename T, typename Offset>
inline T* mask_at(T* address, Offset offset)
{
    return reinterpret_cast<T*>(at(reinterpret_cast<char*>(uintptr_t(address)), offset));
}

// Picks T's mode from those for elements of 1, 2, 4 and 8 bytes.
template <typename T, typename Mode, typename... More>
constexpr Mode by_width(Mode first, More... more)
{
    const Mode modes[] = {first, more...};
    constexpr uint32_t index = __builtin_ctz(sizeof(T));
    return modes[index < sizeof...(More) ? index : sizeof...(More)];
}

}  // namespace spmd::reg::c_api

// Opens the body of a call on elements of type T. A using-directive would clash with globals such as a program's BF16.
#define SPMD_C_TAKES(types)         \
    namespace r = spmd::reg::c_api; \
    r::require<types, T>()

// The registers of a SIMD VF, and the element types that operations take.
#pragma once
#include "spmd/basic/system.h"
#include "spmd/elements/algorithms.h"
#include "spmd/elements/type_sets.h"
#include "spmd/elements/vector_unit_rules.h"
#include "spmd/instructions/instruction.h"

namespace spmd::reg {

constexpr uint32_t VL = AscendC::VECTOR_REG_WIDTH, BLOCKS = VL / UB_ALIGNMENT;

template <uint32_t bytes>
using Word = BitsOf<char[bytes]>;

// An element's bits, and an origin for each of its bytes (checks.h). The origins are 0 unless the build is checked.
template <typename W>
struct Lane {
    W bits, origins;
};

template <typename W, uint32_t count>
struct Lanes {
    alignas(32) W bits[count];
#if SPMD_CHECKED
    W origins[count];

    Lane<W> operator[](uint32_t i) const { return {bits[i], origins[i]}; }
    void set(uint32_t i, Lane<W> lane) { bits[i] = lane.bits, origins[i] = lane.origins; }
    uint8_t* origin_bytes() const { return reinterpret_cast<uint8_t*>(const_cast<W*>(origins)); }
#else
    Lane<W> operator[](uint32_t i) const { return {bits[i], 0}; }
    void set(uint32_t i, Lane<W> lane) { bits[i] = lane.bits; }
    uint8_t* origin_bytes() const { return nullptr; }
#endif
};

// Until it is set, its floats are NaN.
struct Vector : Lanes<uint8_t, VL> {
    Vector()
    {
        __builtin_memset(bits, 0xFF, VL);
        if constexpr (CHECKED) __builtin_memset(origin_bytes(), UNSET_REGISTER, VL);
    }

#if SPMD_CHECKED
    uint32_t last_load = 0;  // the latest that its value depends on (spmd/abi/pipe_order.h)

    void note_set()
    {
        const uint32_t scalar = spmd_vf_state.last_scalar_load;
        last_load = spmd_vf_state.last_load > scalar ? spmd_vf_state.last_load : scalar;
    }
#else
    void note_set() {}
#endif
};

// The running call's results depend on that load.
inline void depend_on(uint32_t load)
{
    if (load > spmd_vf_state.last_load) spmd_vf_state.last_load = load;
}

}  // namespace spmd::reg

#if SPMD_CHECKED
// spmd_ascend/compiler/instrument/pipe_order.py calls it for each register that a call is given.
SPMD_HOOK void spmd_on_register(const spmd::reg::Vector* operand) noexcept { spmd::reg::depend_on(operand->last_load); }
#endif

namespace AscendC::Reg {

struct DefaultType {};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne = {1}, RegTraitNumTwo = {2};

// Programs cast a register, or one of a pair, to a register of another element type. The first of a pair has the low
// halves of the elements, or the real parts.
template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    static_assert(spmd::needs_3510<T>, "only architecture 3510 has vector registers");
    static_assert(regTrait.REG_NUM == 1 || sizeof(T) == 8 || spmd::is_complex<T>,
                  "RegTraitNumTwo is for complex32 and the 64-bit types");

    using ActualT = T;
    using RegType = spmd::reg::Vector;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;
    static constexpr uint32_t LANES = REG_NUM * spmd::reg::VL / sizeof(T);

    RegType reg[REG_NUM];

    template <typename U>
    explicit operator RegTensor<U, regTrait>() const
    {
        return reinterpret_cast<const RegTensor<U, regTrait>&>(*this);
    }
};

// The hardware keeps a bit for each byte of a vector, and an element's lowest decides. Here each bit is the lowest of a
// byte, so that the host's vector instructions can apply the mask.
struct MaskReg {
    spmd::reg::Vector reg[1];
    static constexpr int REG_NUM = 1;
};

struct AddrReg {
    int32_t bytes = 0;
};

enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };

}  // namespace AscendC::Reg

// The public calls name these in full or through an alias. After a using-directive there, they would clash with any
// global of the same name that the program has declared before the include.
namespace spmd::reg {

using AscendC::Reg::AddrReg;
using AscendC::Reg::DefaultType;
using AscendC::Reg::MaskMergeMode;
using AscendC::Reg::MaskReg;
using AscendC::Reg::RegTensor;

template <typename R>
constexpr bool is_register = false;
template <typename T, const AscendC::Reg::RegTrait& trait>
constexpr bool is_register<RegTensor<T, trait>> = true;

template <typename R>
using IfRegister = std::enable_if_t<is_register<R>>;
template <typename R>
using ElementOf = typename R::ActualT;
template <typename R>
using WordOf = BitsOf<ElementOf<R>>;

using namespace type_sets;

// A register holds 4-bit integers as pairs.
template <typename T>
constexpr uint32_t type_bit = std::is_same_v<T, int4x2_t> ? S4 : exact_type_bit<T>;

// `Named` is the element type that the call gives, as a template argument or by a pointer.
template <typename Named, typename R, uint32_t types = ANY>
constexpr void require_type()
{
    static_assert(is_register<R>, "this operand must be a RegTensor");
    static_assert(is_one_of<std::remove_cv_t<Named>, DefaultType, ElementOf<R>>,
                  "the element type of the call or of its pointer is not that of its RegTensor");
    static_assert((type_bit<ElementOf<R>> & types) != 0,
                  "this operation does not take this element type on the chosen chip");
}

template <MaskMergeMode mode>
constexpr void require_zeroing()
{
    static_assert(mode == MaskMergeMode::ZEROING, "this operation takes only MaskMergeMode::ZEROING");
}

template <typename R>
constexpr void require_single()
{
    static_assert(R::REG_NUM == 1, "this form does not take RegTraitNumTwo");
}

}  // namespace spmd::reg

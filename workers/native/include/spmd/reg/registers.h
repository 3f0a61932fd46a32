// The vector and mask registers of a SIMD VF, and the operations on them.
#pragma once
#include "spmd/element_rules.h"
#include "spmd/instruction.h"
#include "spmd/system.h"

namespace AscendC::Reg {

struct DefaultType {};
enum class MaskMergeMode { ZEROING, MERGING };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
enum class LoadDist { DIST_NORM };
enum class StoreDist { DIST_NORM };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };

// Programs cast a register to one of another element type, so all have one size and alignment.
template <typename T>
struct RegTensor {
    static constexpr uint32_t LANES = VECTOR_REG_WIDTH / sizeof(T);
    alignas(32) T lanes[LANES];
#if SPMD_CHECKED
    uint8_t origins[VECTOR_REG_WIDTH] = {};
#endif
};

// The hardware keeps a bit for each byte of a vector, and an element's lowest decides. Here each bit is a byte, so
// that the host's vector instructions can apply the mask.
struct MaskReg {
    alignas(32) uint8_t bits[VECTOR_REG_WIDTH];
};

}  // namespace AscendC::Reg

namespace spmd {

template <typename T>
using Register = AscendC::Reg::RegTensor<T>;

template <typename T>
inline bool is_on(const AscendC::Reg::MaskReg& mask, uint32_t lane)
{
    return reinterpret_cast<const BitsOf<T>*>(mask.bits)[lane] & 1;
}

template <typename T, typename On>
inline AscendC::Reg::MaskReg mask_where(On on)
{
    AscendC::Reg::MaskReg mask;
    for (uint32_t lane = 0; lane < Register<T>::LANES; ++lane) reinterpret_cast<BitsOf<T>*>(mask.bits)[lane] = on(lane);
    return mask;
}

// Each lane of the result is as undefined as that lane of any source.
template <AscendC::Reg::MaskMergeMode mode, typename T, typename... Sources>
inline void merge_origins([[maybe_unused]] Register<T>& to, [[maybe_unused]] const AscendC::Reg::MaskReg& mask,
                          [[maybe_unused]] const Sources&... sources)
{
#if SPMD_CHECKED
    for (uint32_t byte = 0; byte < AscendC::VECTOR_REG_WIDTH; ++byte) {
        uint8_t origin = 0;
        (..., (origin = sources.origins[byte] > origin ? sources.origins[byte] : origin));
        const uint8_t kept = mode == AscendC::Reg::MaskMergeMode::MERGING ? to.origins[byte] : 0;
        to.origins[byte] = mask.bits[byte / sizeof(T) * sizeof(T)] & 1 ? origin : kept;
    }
#endif
}

template <AscendC::Reg::MaskMergeMode mode, typename T, typename Value>
inline void fill_lanes(Register<T>& to, const AscendC::Reg::MaskReg& mask, Value value)
{
    for (uint32_t lane = 0; lane < Register<T>::LANES; ++lane) {
        const T computed = value(lane), kept = mode == AscendC::Reg::MaskMergeMode::MERGING ? to.lanes[lane] : T{};
        to.lanes[lane] = is_on<T>(mask, lane) ? computed : kept;
    }
}

template <typename Rule, AscendC::Reg::MaskMergeMode mode, typename T, typename Right>
inline void register_operation(Register<T>& to, const Register<T>& a, const AscendC::Reg::MaskReg& mask, Right right)
{
    static_assert(Rule::template takes<T>, "this operation does not take this element type on the chosen chip");
    fill_lanes<mode>(to, mask, [&](uint32_t lane) { return Rule::apply(a.lanes[lane], right(lane)); });
}

template <typename T>
inline T* vector_address(T* address)
{
    const uintptr_t offset = uintptr_t(address) - uintptr_t(spmd_ub);
    if (offset >= SPMD_UB_BYTES) spmd_fault("not-ub", int64_t(address), int64_t(spmd_ub));
    if (offset % UB_ALIGNMENT != 0) spmd_fault("misaligned-ub", offset, offset % UB_ALIGNMENT);
    return address;
}

}  // namespace spmd

namespace AscendC::Reg {

template <typename T>
__simd_callee__ inline MaskReg UpdateMask(uint32_t& remaining)
{
    const uint32_t count = remaining < RegTensor<T>::LANES ? remaining : RegTensor<T>::LANES;
    remaining -= count;
    return spmd::mask_where<T>([count](uint32_t lane) { return lane < count; });
}

template <typename T, MaskPattern pattern = MaskPattern::ALL>
__simd_callee__ inline MaskReg CreateMask()
{
    constexpr uint32_t all = RegTensor<T>::LANES;
    constexpr uint32_t counts[] = {all, 1, 2, 3, 4, 8, 16, 32, 64, 128, all, all, all / 2, all / 4, 0};
    constexpr uint32_t count = counts[int(pattern)];
    constexpr uint32_t step = pattern == MaskPattern::M3 ? 3 : pattern == MaskPattern::M4 ? 4 : 1;
    return spmd::mask_where<T>([](uint32_t lane) { return lane < count && lane % step == 0; });
}

template <typename T = DefaultType, LoadDist = LoadDist::DIST_NORM, typename U>
__simd_callee__ inline void LoadAlign(RegTensor<U>& to, const T* from)
{
    __builtin_memcpy(to.lanes, spmd::vector_address(from), VECTOR_REG_WIDTH);
#if SPMD_CHECKED
    spmd_check_register(from, VECTOR_REG_WIDTH, to.origins, nullptr, sizeof(U));
#endif
}

template <typename T = DefaultType, StoreDist = StoreDist::DIST_NORM, typename U>
__simd_callee__ inline void StoreAlign(T* to, const RegTensor<U>& from, const MaskReg& mask)
{
    U* __restrict target = reinterpret_cast<U*>(spmd::vector_address(to));
    for (uint32_t lane = 0; lane < RegTensor<U>::LANES; ++lane) {
        if (spmd::is_on<U>(mask, lane)) target[lane] = from.lanes[lane];
    }
#if SPMD_CHECKED
    spmd_check_register(to, VECTOR_REG_WIDTH, const_cast<uint8_t*>(from.origins), mask.bits, sizeof(U));
#endif
}

template <typename T = DefaultType, PostLiteral post, LoadDist = LoadDist::DIST_NORM, typename U>
__simd_callee__ inline void LoadAlign(RegTensor<U>& to, T*& from, int32_t stride)
{
    static_assert(post == PostLiteral::POST_MODE_UPDATE, "only POST_MODE_UPDATE is emulated with a stride");
    LoadAlign(to, from);
    from += stride;
}

template <typename T = DefaultType, PostLiteral post, StoreDist = StoreDist::DIST_NORM, typename U>
__simd_callee__ inline void StoreAlign(T*& to, const RegTensor<U>& from, int32_t stride, const MaskReg& mask)
{
    static_assert(post == PostLiteral::POST_MODE_UPDATE, "only POST_MODE_UPDATE is emulated with a stride");
    StoreAlign(to, from, mask);
    to += stride;
}

template <typename = DefaultType, typename Scalar, typename U>
__simd_callee__ inline void Duplicate(RegTensor<U>& to, Scalar scalar)
{
    for (U& lane : to.lanes) lane = static_cast<U>(scalar);
    spmd::merge_origins<MaskMergeMode::ZEROING>(to, MaskReg{});
}

template <typename = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename Scalar, typename U,
          typename = std::enable_if_t<!std::is_class_v<Scalar>>>
__simd_callee__ inline void Duplicate(RegTensor<U>& to, Scalar scalar, const MaskReg& mask)
{
    spmd::fill_lanes<mode>(to, mask, [scalar](uint32_t) { return static_cast<U>(scalar); });
    spmd::merge_origins<mode>(to, mask);
}

#define SPMD_SPELL(Name)                                                                                       \
    template <typename = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U>                 \
    __simd_callee__ inline void Name(RegTensor<U>& to, const RegTensor<U>& a, const RegTensor<U>& b,           \
                                     const MaskReg& mask)                                                      \
    {                                                                                                          \
        spmd::register_operation<spmd::rule::Name, mode>(to, a, mask, [&](uint32_t i) { return b.lanes[i]; }); \
        spmd::merge_origins<mode>(to, mask, a, b);                                                             \
    }
SPMD_VECTOR_VECTOR_OPERATIONS(SPMD_SPELL)
#undef SPMD_SPELL

#define SPMD_SPELL(Name, Rule)                                                                                    \
    template <typename = DefaultType, typename Scalar, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U>   \
    __simd_callee__ inline void Name(RegTensor<U>& to, const RegTensor<U>& a, Scalar scalar, const MaskReg& mask) \
    {                                                                                                             \
        spmd::register_operation<spmd::rule::Rule, mode>(to, a, mask, [=](uint32_t) { return U(scalar); });       \
        spmd::merge_origins<mode>(to, mask, a);                                                                   \
    }
SPMD_VECTOR_SCALAR_OPERATIONS(SPMD_SPELL)
#undef SPMD_SPELL

}  // namespace AscendC::Reg

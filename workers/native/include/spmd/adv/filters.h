// DropOut and the high-level Select: each element is kept or replaced, as a mask says.
#pragma once
#include "spmd/adv/elements.h"
#include "spmd/adv/moves/move.h"

namespace AscendC {

// There are `firstAxis` rows. The other two are the lengths of a row of sources and of a row of the mask.
struct DropOutShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

// The mask has a byte or a bit for each element. With MISALIGN, its rows end in padding.
constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2;
constexpr uint32_t DROPOUT_MODE_BIT_ALIGN = 3, DROPOUT_MODE_BIT_MISALIGN = 4;

}  // namespace AscendC

namespace spmd::adv {

// The 2201 closes the gaps between the rows of a mask where it lies. The 3510 goes row by row.
inline void spoil_padded_mask(const Operand& mask, const Operand& result)
{
    if (!ARCH_3510) spoil_source(mask, result);
}

template <bool reuses_mask, typename T, typename U, typename A, typename B>
inline void select(const Tensor<T>& dst, A if_zero, B otherwise, const Tensor<U>& mask, const Scratch& scratch,
                   const AscendC::SelectWithBytesMaskShapeInfo& info)
{
    SPMD_TAKES(half_or_float<T> && std::is_integral_v<U> && sizeof(U) <= 4);
    const uint32_t width = info.srcLastAxis, pitch = info.maskLastAxis, count = elements_of(info.firstAxis, width);
    require_multiple("srcLastAxis", width, PER_BLOCK<T>);
    require_multiple("maskLastAxis", pitch, sizeof(U) == 1 ? 32 : 16);
    require_within("maskLastAxis", pitch, width, INT32_MAX);
    const Operand choices = reads(mask, elements_of(info.firstAxis, pitch));
    call(scratch, scratch::ONE_BLOCK, Overlap::Allowed,
         {writes(dst, count), if_zero.operand(count), otherwise.operand(count), choices},
         [=, to = dst.data(), chooses = reinterpret_cast<const BitsOf<U>*>(mask.data())](Flow& flow) {
             for (uint32_t i = 0; i < count; ++i) {
                 flow.next();
                 const bool is_zero = flow.read(3, chooses + i / width * pitch + i % width) == 0;
                 flow.write(0, to + i, is_zero ? if_zero.read(flow, 1, i) : otherwise.read(flow, 2, i));
             }
         });
    if (reuses_mask && pitch != width) spoil_padded_mask(choices, writes(dst, count));
}

}  // namespace spmd::adv

namespace AscendC {

// Gives 0 where the mask is 0, and elsewhere the source times 1 / keepProb. The lowest bit of a byte comes first.
// With dropOutMode 0, the mask has bits if its rows are shorter than those of the source.
template <typename T, bool isInitBitMode = false, uint32_t dropOutMode = 0>
__aicore__ inline void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
                               const LocalTensor<uint8_t>& sharedTmpBuffer, float keepProb,
                               const DropOutShapeInfo& info)
{
    namespace adv = spmd::adv;
    SPMD_TAKES(adv::half_or_float<T> || (spmd::ARCH_3510 && spmd::is_float<T>));
    static_assert(dropOutMode <= DROPOUT_MODE_BIT_MISALIGN, "dropOutMode must be 0 to 4");
    spmd::require_within("100 * keepProb", spmd::convert<int64_t, spmd::Round::Ceil>(100 * keepProb, true), 1, 100);
    const uint32_t width = info.srcLastAxis, count = adv::elements_of(info.firstAxis, width);
    const bool has_bits = dropOutMode == 0 ? info.maskLastAxis < width : dropOutMode >= DROPOUT_MODE_BIT_ALIGN;
    const bool is_dense = dropOutMode == DROPOUT_MODE_BYTE_ALIGN || dropOutMode == DROPOUT_MODE_BIT_ALIGN;
    const uint32_t per_byte = has_bits ? 8 : 1, valid_bytes = spmd::round_up(width, per_byte) / per_byte;
    spmd::require_within("maskLastAxis", info.maskLastAxis, is_dense || count == 0 ? 1 : valid_bytes, INT32_MAX);
    const uint64_t pitch = is_dense ? width : uint64_t(info.maskLastAxis) * per_byte;  // in elements
    if (pitch != width) {
        spmd::require_multiple("with a padded mask, srcLastAxis", width, adv::PER_BLOCK<T>);
        if (!spmd::ARCH_3510) spmd::require_multiple("the valid part of maskLastAxis", valid_bytes, 2);
    }
    const spmd::Operand choices = adv::reads(mask, spmd::round_up(info.firstAxis * pitch, per_byte) / per_byte);
    spmd::check_saturation_used<T, T>();
    adv::call(sharedTmpBuffer, spmd::scratch::ONE_BLOCK, adv::Overlap::Allowed,
              {adv::writes(dst, count), adv::reads(src, count), choices},
              [=, to = dst.data(), from = src.data(), keeps = mask.data()](spmd::Flow& flow) {
                  const T scale = adv::rounded<T>(1 / keepProb);
                  for (uint32_t i = 0; i < count; ++i) {
                      flow.next();
                      const uint64_t at = i / width * pitch + i % width;
                      const uint8_t byte = flow.read(2, keeps + at / per_byte);
                      const bool is_kept = has_bits ? byte >> at % 8 & 1 : byte;
                      const T value = is_kept ? flow.read(1, from + i) : T(0);
                      flow.write(0, to + i,
                                 is_kept ? spmd::rule::on_vector_unit<spmd::rule::Mul>(value, scale) : value);
                  }
              });
    if (pitch != width) adv::spoil_padded_mask(choices, adv::writes(dst, count));
}

template <typename T, bool isInitBitMode = false, uint32_t dropOutMode = 0>
__aicore__ inline void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
                               float keepProb, const DropOutShapeInfo& info)
{
    DropOut<T, isInitBitMode, dropOutMode>(dst, src, mask, LocalTensor<uint8_t>(), keepProb, info);
}

// Gives src0 where an element of the mask is 0, and src1 elsewhere. SelectWithBytesMask is the older name.
#define SPMD_SELECT(Name, Source0, Source1)                                                                            \
    template <typename T, typename U, bool isReuseMask = true>                                                         \
    __aicore__ inline void Name(const LocalTensor<T>& dst, Source0 src0, Source1 src1, const LocalTensor<U>& mask,     \
                                const LocalTensor<uint8_t>& sharedTmpBuffer, const SelectWithBytesMaskShapeInfo& info) \
    {                                                                                                                  \
        namespace adv = spmd::adv;                                                                                     \
        adv::select<isReuseMask>(dst, adv::source(src0), adv::source(src1), mask, sharedTmpBuffer, info);              \
    }
SPMD_SELECT(Select, const LocalTensor<T>&, spmd::Element<T>)
SPMD_SELECT(Select, spmd::Element<T>, const LocalTensor<T>&)
SPMD_SELECT(SelectWithBytesMask, const LocalTensor<T>&, spmd::Element<T>)
SPMD_SELECT(SelectWithBytesMask, spmd::Element<T>, const LocalTensor<T>&)
#undef SPMD_SELECT

}  // namespace AscendC

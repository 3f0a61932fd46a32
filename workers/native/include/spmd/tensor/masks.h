// Which elements an instruction works on: a count, or a mask and a number of repeats. And the mask register.
#pragma once
#include "spmd/basic/tensors.h"
#include "spmd/instructions/flow.h"
#include "spmd/instructions/modes.h"
#include "spmd/instructions/portability.h"
#include "spmd/tensor/accepted_types.h"

namespace spmd::tensor {

template <typename T>
using Tensor = AscendC::LocalTensor<T>;

// An operand without the TensorTrait that it may have.
template <typename T>
inline const T& plain(const T& operand)
{
    return operand;
}

template <typename T, typename Lite = typename T::LiteType>
inline Tensor<Lite> plain(const Tensor<T>& tensor)
{
    return tensor.template ReinterpretCast<Lite>();
}

constexpr uint32_t BLOCK_BYTES = 32, REPEAT_BYTES = 256, MAX_REPEATS = 255;
constexpr uint64_t ALL_LANES = ~uint64_t(0);

inline VectorModes& registers() { return spmd_modes()->vector; }

inline uint64_t first_bits(int64_t count) { return count <= 0 ? 0 : count >= 64 ? ALL_LANES : ~(ALL_LANES << count); }

inline void set_mask(uint64_t low, uint64_t high)
{
    VectorModes& modes = registers();
    modes.mask[0] = low;
    modes.mask[1] = high;
}

inline void set_first_lanes(uint64_t count)
{
    set_mask(first_bits(count < 64 ? count : 64), first_bits(count < 128 ? int64_t(count) - 64 : 64));
}

// After the program has set the mask itself.
inline void check_mask_given(MaskMeaning meaning)
{
    if constexpr (CHECKED) spmd_check_mask_given(meaning);
}

inline void set_counter_mode(bool is_on)
{
    registers().mask_counts = is_on;
    check_modes_set(CoreMode::Counter);
}

// For a call that keeps data of its own in the reserved end of UB. The manual lists them for each chip.
inline void check_reserve_used()
{
    spmd_resources()->uses_reserve = true;
    if constexpr (CHECKED) spmd_check_reserve_used(ASC_UB_SIZE);
}

// The state in which a call with a count leaves the mask register.
inline void reset_mask_and_mode()
{
    if constexpr (CHECKED) spmd_check_call_with_count();
    registers().mask_counts = false;
    set_mask(ALL_LANES, ALL_LANES);
}

// A lane is the place of an element in a repeat.
struct Walk {
    uint32_t lanes, repeats;
    uint32_t width, last_width;  // one past the highest lane that is on, in the earlier repeats and in the last
    bool is_counted = false;
    bool has_gaps = false;
    uint64_t bits[2] = {};  // if it has gaps

    static Walk of_count(int64_t count, uint32_t lanes)
    {
        require_range("element-count", count, 0, INT32_MAX);
        return {lanes, uint32_t((count + lanes - 1) / lanes), lanes, uint32_t((count - 1) % lanes + 1), true};
    }

    static Walk of_first(uint32_t width, uint32_t repeats, uint32_t lanes)
    {
        return {lanes, width == 0 ? 0 : repeats, width, width};
    }

    static Walk of_bits(uint64_t low, uint64_t high, uint32_t repeats, uint32_t lanes)
    {
        if ((low & high) == ALL_LANES) return of_first(lanes, repeats, lanes);
        low &= first_bits(lanes);
        high &= first_bits(int64_t(lanes) - 64);
        Walk walk = of_first(high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0, repeats, lanes);
        walk.has_gaps = uint32_t(__builtin_popcountll(low) + __builtin_popcountll(high)) != walk.width;
        walk.bits[0] = low;
        walk.bits[1] = high;
        return walk;
    }

    uint32_t width_of(uint32_t repeat) const { return repeat + 1 == repeats ? last_width : width; }

    // For a lane below the repeat's width.
    bool is_on(uint32_t lane) const { return !has_gaps || bits[lane / 64] >> lane % 64 & 1; }
};

// Either spelling of the manual's `mask` parameter: how many lanes are on, or an array with a bit for each.
struct Mask {
    uint64_t first = 0;
    const uint64_t* bits = nullptr;

    Mask(uint64_t first) : first(first) {}
    template <typename Word>
    Mask(const Word* bits) : bits(bits)
    {
    }
};

// What a call says of its elements. It becomes a Walk once the types say how many lanes a repeat has.
struct Selection {
    enum Kind : uint8_t { COUNT, OWN_MASK, MASK_REGISTER };
    Kind kind;
    int64_t number;  // of elements for a count, and otherwise of repeats
    Mask mask = 0;
    int64_t most_repeats = MAX_REPEATS;
    bool uses_reserve = ARCH_3510;  // as nearly all calls with repeats do on that chip

    Selection without_reserve() const { return {kind, number, mask, most_repeats, false}; }

    // As on the device, a call's own mask stays in the register.
    Walk walk(uint32_t lanes) const
    {
        if (kind != COUNT) return walk_mask(lanes);
        reset_mask_and_mode();
        check_not_empty(number, false);
        return Walk::of_count(number, lanes);
    }

private:
    __attribute__((noinline)) Walk walk_mask(uint32_t lanes) const
    {
        const VectorModes& modes = registers();
        if (kind == OWN_MASK && mask.bits) {
            set_mask(mask.bits[0], lanes > 64 && !modes.mask_counts ? mask.bits[1] : 0);
        } else if (kind == OWN_MASK && modes.mask_counts) {
            set_mask(mask.first, 0);
        } else if (kind == OWN_MASK) {
            set_first_lanes(mask.first < lanes ? mask.first : lanes);
        }
        if constexpr (CHECKED) spmd_check_call_with_repeats(kind == OWN_MASK, lanes, number);
        if (uses_reserve) check_reserve_used();
        if (modes.mask_counts) return Walk::of_count(modes.mask[0], lanes);
        require_within("repeatTime", number, 0, most_repeats);
        check_not_empty(number, true);
        if (kind == OWN_MASK && !mask.bits)
            return Walk::of_first(mask.first < lanes ? mask.first : lanes, number, lanes);
        return Walk::of_bits(modes.mask[0], modes.mask[1], number, lanes);
    }
};

inline Selection first(int64_t count) { return {Selection::COUNT, count}; }
inline Selection by_register(int64_t repeats) { return {Selection::MASK_REGISTER, repeats}; }

template <bool isSetMask = true>
inline Selection masked(Mask mask, int64_t repeats)
{
    return {isSetMask ? Selection::OWN_MASK : Selection::MASK_REGISTER, repeats, mask};
}

// For the calls with a count that have isSetMask, which only arch 2201 heeds.
template <bool isSetMask>
inline Selection first_or_register(int64_t count)
{
    return isSetMask || ARCH_3510 ? first(count) : by_register(1);
}

// Before the scalar unit reads a register that the V pipe writes.
inline void wait_for_vector_pipe()
{
    const KeptOrigin kept;
    spmd_wait_mark(Pipe::S, spmd_mark(Pipe::V));
}

// If the program has not waited for the V pipe, it may read an old value.
template <typename T>
inline const T& held_now(const Held<T>& held)
{
    read_special(held);
    if constexpr (CHECKED) spmd_result_origin = held.origin;
    return held.value;
}

template <typename T>
inline const T& read_register(const Held<T>& held)
{
    if (SYNCHRONISES) wait_for_vector_pipe();
    return held_now(held);
}

}  // namespace spmd::tensor

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint64_t FULL_MASK = spmd::tensor::ALL_LANES;

constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint8_t MAX_REPEAT_TIMES = spmd::tensor::MAX_REPEATS;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = spmd::tensor::REPEAT_BYTES;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint8_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;

enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint16_t dstBlkStride = DEFAULT_BLK_STRIDE, srcBlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE, srcRepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;

    constexpr UnaryRepeatParams() {}
    constexpr UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep,
                                bool halfBlock = false)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep), halfBlock(halfBlock)
    {
    }
};

struct BinaryRepeatParams {
    uint32_t blockNumber = DEFAULT_BLK_NUM;
    uint8_t dstBlkStride = DEFAULT_BLK_STRIDE, src0BlkStride = DEFAULT_BLK_STRIDE, src1BlkStride = DEFAULT_BLK_STRIDE;
    uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE, src0RepStride = DEFAULT_REPEAT_STRIDE;
    uint8_t src1RepStride = DEFAULT_REPEAT_STRIDE;
    bool repeatStrideMode = false, strideSizeMode = false;

    constexpr BinaryRepeatParams() {}
    constexpr BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep,
                                 uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep)
    {
    }
};

__aicore__ inline void SetMaskCount() { spmd::tensor::set_counter_mode(true); }
__aicore__ inline void SetMaskNorm() { spmd::tensor::set_counter_mode(false); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
__aicore__ inline void SetVectorMask(uint64_t maskHigh, uint64_t maskLow)
{
    spmd::tensor::set_mask(maskLow, maskHigh);
    spmd::tensor::check_mask_given(mode == MaskMode::COUNTER ? spmd::MaskMeaning::Count : spmd::MaskMeaning::Bits);
}

__aicore__ inline void ResetMask() { SetVectorMask<uint8_t>(FULL_MASK, FULL_MASK); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
__aicore__ inline void SetVectorMask(int32_t len)
{
    spmd::require_within("len", len, 0, INT32_MAX);
    if (mode == MaskMode::COUNTER) return SetVectorMask<T, mode>(0, len);
    spmd::tensor::set_first_lanes(len);
    spmd::tensor::check_mask_given(spmd::MaskMeaning::FirstLanes);
}

}  // namespace AscendC

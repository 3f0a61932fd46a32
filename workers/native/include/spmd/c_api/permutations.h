// The C API's calls that move elements within UB: gathers, transposes and sorts.
#pragma once
#include "spmd/c_api/forms.h"
#include "spmd/tensor/gathers.h"
#include "spmd/tensor/sorts.h"
#include "spmd/tensor/transposes.h"

enum ub_addr8_t { VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 };
constexpr uint32_t ASC_C_API_MRGSORT_ELEMENT_LEN = AscendC::MRG_SORT_ELEMENT_LEN;

namespace spmd::c_api {

template <typename T>
inline void gather(T* dst, Element<T>* src, uint32_t* src_offset, int64_t count)
{
    AscendC::Gather(ub(dst), ub(src), ub(src_offset), 0, count);
}

template <typename T>
inline void gather(T* dst, Element<T>* src, uint32_t* src_offset, uint16_t dst_repeat_stride, int64_t repeat)
{
    require_listed<T, tensor::WORDS>();
    tensor::gather(tensor::by_register(repeat), tensor::strided(ub(dst), 1, dst_repeat_stride), ub(src), ub(src_offset),
                   0);
}

template <typename T>
inline void gather_blocks(T* dst, Element<T>* src, uint32_t* src_offset, uint16_t dst_repeat_stride,
                          uint8_t dst_block_stride, int64_t repeat)
{
    AscendC::GatherRepeatParams strides(dst_block_stride, 0);
    strides.dstRepStride = dst_repeat_stride;
    AscendC::Gatherb(ub(dst), ub(src), ub(src_offset), repeat, strides);
}

template <typename T>
inline void keep_by_bits(T* dst, Element<T>* src0, Element<T>* src1, uint32_t count)
{
    require_listed<T, tensor::U16 | tensor::U32>();
    tensor::reset_mask_and_mode();
    tensor::gather_by_bits(ub(dst), ub(src0), ub_bytes(src1), 0, count != 0, count, {1, count != 0, 0, 0}, false);
}

// This form neither uses the mask register nor changes it.
template <typename T>
inline void keep_by_bits(T* dst, Element<T>* src0, Element<T>* src1, uint16_t repeat, uint8_t src0_block_stride,
                         uint8_t pattern_mode, uint16_t src0_repeat_stride, uint8_t src1_repeat_stride)
{
    require_listed<T, tensor::U16 | tensor::U32>();
    require_within("pattern_mode", pattern_mode, 0, 7);
    tensor::gather_by_bits(ub(dst), ub(src0), ub_bytes(pattern_mode == 0 ? src1 : src0),
                           pattern_mode == 0 ? 0 : tensor::fixed_pattern(pattern_mode), false, 0,
                           {src0_block_stride, repeat, src0_repeat_stride, src1_repeat_stride}, false);
}

// Each side has the addresses of two registers: the one that is named, and the next.
template <typename Bits>
inline void transpose_listed(ub_addr8_t dst, ub_addr8_t src, const AscendC::TransDataTo5HDParams& params)
{
    constexpr int LENGTH = CApiRegisters::LIST_LENGTH;
    require_within("dst", dst, VA0, VA6);
    require_within("src", src, VA0, VA6);
    tensor::BlockTranspose<Bits>::issue(params, [&](uint32_t side, uint32_t i) {
        void* address = spmd_resources()->c_api.address_lists[(side == 0 ? dst : src) + i / LENGTH][i % LENGTH];
        return ub(static_cast<Bits*>(address));
    });
}

}  // namespace spmd::c_api

SPMD_VECTOR_CALL(asc_gather, gather)
SPMD_VECTOR_CALL(asc_gather_datablock, gather_blocks)
SPMD_VECTOR_CALL(asc_reduce, keep_by_bits)
SPMD_WITH_SYNC(asc_gather, 4)
SPMD_WITH_SYNC(asc_gather_datablock, 6)
SPMD_WITH_SYNC(asc_reduce, 4)

template <typename Later = char>
__aicore__ inline int64_t asc_get_rsvd_count()
{
    SPMD_ONLY_ON(2201, Later, asc_get_rsvd_count);
    return spmd::tensor::held_now(spmd::tensor::registers().gathered);
}

template <typename T>
__aicore__ inline void asc_transpose(T* dst, T* src)
{
    spmd::c_api::require_listed<T, spmd::tensor::S16 | spmd::tensor::U16>();
    AscendC::Transpose(spmd::c_api::ub(dst), spmd::c_api::ub(src));
}

template <typename T>
__aicore__ inline void asc_set_va_reg(ub_addr8_t addr, T** src_array)
{
    spmd::c_api::require_listed<T, (spmd::tensor::WORDS & ~spmd::tensor::BF16) | spmd::tensor::INTEGERS_8>();
    spmd::require_within("addr", addr, VA0, VA7);
    for (int i = 0; i < spmd::CApiRegisters::LIST_LENGTH; ++i)
        spmd_resources()->c_api.address_lists[addr][i] = src_array[i];
}

template <typename Bits = uint8_t>
__aicore__ inline void asc_transto5hd_b8(ub_addr8_t dst, ub_addr8_t src, uint8_t repeat, uint16_t dst_stride,
                                         uint16_t src_stride, bool dst_high_half, bool src_high_half)
{
    spmd::c_api::transpose_listed<Bits>(dst, src, {dst_high_half, src_high_half, repeat, dst_stride, src_stride});
}

template <typename Bits = uint16_t>
__aicore__ inline void asc_transto5hd_b16(ub_addr8_t dst, ub_addr8_t src, uint8_t repeat, uint16_t dst_stride,
                                          uint16_t src_stride)
{
    spmd::c_api::transpose_listed<Bits>(dst, src, {false, false, repeat, dst_stride, src_stride});
}

template <typename Bits = uint32_t>
__aicore__ inline void asc_transto5hd_b32(ub_addr8_t dst, ub_addr8_t src, uint8_t repeat, uint16_t dst_stride,
                                          uint16_t src_stride)
{
    spmd::c_api::transpose_listed<Bits>(dst, src, {false, false, repeat, dst_stride, src_stride});
}

template <typename T>
__aicore__ inline void asc_bitsort(T* dst, T* src0, uint32_t* src1, int32_t repeat)
{
    using spmd::c_api::ub;
    AscendC::Sort32(ub(dst), ub(src0), ub(src1), repeat);
}

template <typename T>
__aicore__ inline void asc_mrgsort4(T* dst, T** src, uint8_t repeat, uint16_t element_length_0,
                                    uint16_t element_length_1, uint16_t element_length_2, uint16_t element_length_3,
                                    bool if_exhausted_suspension, uint8_t valid_bit)
{
    using spmd::c_api::ub;
    const uint16_t lengths[] = {element_length_0, element_length_1, element_length_2, element_length_3};
    const auto queue = [&](int i) { return ub(src[valid_bit >> i & 1 ? i : 0]); };
    if (repeat > 1) {
        spmd::require_equal("with several repeats, valid_bit", valid_bit, 15);
        spmd::require_equal("with several repeats, if_exhausted_suspension", if_exhausted_suspension, false);
        for (int i = 1; i < 4; ++i) {
            spmd::require_equal("with several repeats, each element_length", lengths[i], lengths[0]);
            spmd::require_equal("with several repeats, the step in bytes between the queues",
                                (src[i] - src[i - 1]) * int64_t(sizeof(T)), lengths[0] * 8);
        }
    }
    AscendC::MrgSort<T>(ub(dst), {queue(0), queue(1), queue(2), queue(3)},
                        {lengths, if_exhausted_suspension, valid_bit, repeat});
}

SPMD_WITH_SYNC(asc_transpose, 2)
SPMD_WITH_SYNC(asc_transto5hd_b8, 7)
SPMD_WITH_SYNC(asc_transto5hd_b16, 5)
SPMD_WITH_SYNC(asc_transto5hd_b32, 5)
SPMD_WITH_SYNC(asc_bitsort, 4)
SPMD_WITH_SYNC(asc_mrgsort4, 9)

SPMD_CALL_ON(2201, asc_get_vms4_sr, (uint16_t sorted_num[ASC_C_API_MRGSORT_ELEMENT_LEN]),
             __builtin_memcpy(sorted_num, spmd::tensor::held_now(spmd::tensor::registers().merged),
                              sizeof(uint16_t[ASC_C_API_MRGSORT_ELEMENT_LEN])))

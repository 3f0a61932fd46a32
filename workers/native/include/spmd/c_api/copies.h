// Copies between GM and UB, in the C API. Architecture 2201 spaces rows by their gaps, and 3510 by their pitches.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/copies/nddma.h"
#include "spmd/copies/padded.h"

enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM = 0,
    NORMAL_LAST_VICTIM = 1,
    NORMAL_PERSISTENT = 2,
    NOTALLOC_KEEP = 4,
    NOTALLOC_CLEAN = 5,
    NOTALLOC_DROP = 6
};

enum class asc_store_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM = 0,
    NORMAL_LAST_VICTIM = 1,
    NORMAL_PERSISTENT = 2,
    NOTALLOC_CLEAN = 4
};

namespace spmd::c_api {

template <typename T, bool takes_64_bits = false>
constexpr void require_aligned_copy()
{
    static_assert(is_float<T> || is_one_of<T, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t> ||
                      (ARCH_3510 && is_one_of<T, hifloat8_t, fp8_e5m2_t, fp8_e4m3fn_t>) ||
                      (!ARCH_3510 && takes_64_bits && is_one_of<T, int64_t, uint64_t, double>),
                  "this copy does not take this element type on the chosen chip");
}

// L2 is coherent, so a mode changes no result. The older forms of the calls take it as a number.
template <typename Wanted, typename Given>
inline void check_l2_mode(Given mode)
{
    constexpr bool loads = std::is_same_v<Wanted, asc_load_l2_cache_mode>;
    static_assert(std::is_same_v<Given, Wanted> || std::is_convertible_v<Given, uint8_t>,
                  "a load takes an asc_load_l2_cache_mode, and a store an asc_store_l2_cache_mode");
    require_within("l2_cache_mode", int64_t(mode), 0, loads ? 6 : 4);
}

inline void check_bursts(uint32_t n_burst, uint32_t len_burst, uint32_t longest = (1 << 21) - 1)
{
    require_within("n_burst", n_burst, 1, 4095);
    require_within("len_burst", len_burst, 1, longest);
}

inline Rows block_rows(uint16_t n_burst, uint16_t len_burst, uint16_t src_gap, uint16_t dst_gap)
{
    check_bursts(n_burst, len_burst, UINT16_MAX);
    return rows_of({n_burst, len_burst, src_gap, dst_gap});
}

inline Rows first_bytes(uint32_t size)
{
    if constexpr (ARCH_3510) require_multiple("size", size, UB_ALIGNMENT);
    return whole_blocks<uint8_t>(size);
}

// In UB, rows either follow each other or start on blocks.
inline Rows pitched_rows(bool loads, uint32_t n_burst, uint32_t len_burst, uint64_t src_stride, uint64_t dst_stride)
{
    check_bursts(n_burst, len_burst);
    if (n_burst == 1) return {1, len_burst, 0, 0};
    const uint64_t in_ub = loads ? dst_stride : src_stride;
    if (in_ub != len_burst) require_multiple(loads ? "dst_stride" : "src_stride", in_ub, UB_ALIGNMENT);
    require_within(loads ? "src_stride" : "dst_stride", loads ? src_stride : dst_stride, 0, (int64_t(1) << 40) - 1);
    return {n_burst, len_burst, src_stride, dst_stride};
}

template <typename T>
inline void load_pitched(T* dst, T* src, Rows rows, uint32_t left, uint32_t right, bool pads_with_value)
{
    require_multiple("len_burst", rows.bytes, sizeof(T));
    const bool is_compact = rows.target_pitch % UB_ALIGNMENT != 0;
    require_within("left_padding_num", left, 0, is_compact ? 0 : UB_ALIGNMENT / sizeof(T));
    require_within("right_padding_num", right, 0, is_compact ? 0 : UB_ALIGNMENT / sizeof(T));
    const uint64_t filled = is_compact ? rows.count * rows.bytes : rows.bytes + (left + right) * sizeof(T);
    const bool has_padding = left != 0 || right != 0 || filled % UB_ALIGNMENT != 0;
    const Padding padding{pads_with_value && has_padding ? filling_from_register() : Padding::FirstElement,
                          spmd_modes()->copy.padding, sizeof(T), left * sizeof(T), round_up(filled, UB_ALIGNMENT)};
    if (is_compact) return load_compact(ub(dst).operand(WRITTEN, padding.width), rows.source(gm(src)), rows, padding);
    load_padded(ub(dst).operand(WRITTEN, padding.width, rows.count, rows.target_pitch), rows.source(gm(src)), rows,
                padding);
}

}  // namespace spmd::c_api

__aicore__ inline void asc_copy_gm2ub(void* dst, void* src, uint32_t size)
{
    namespace c = spmd::c_api;
    spmd::load_rows(c::ub_bytes(dst), c::gm_bytes(src), c::first_bytes(size));
}

__aicore__ inline void asc_copy_ub2gm(void* dst, void* src, uint32_t size)
{
    namespace c = spmd::c_api;
    spmd::store_rows(c::gm_bytes(dst), c::ub_bytes(src), c::first_bytes(size));
}

__aicore__ inline void asc_copy_ub2ub(void* dst, void* src, uint32_t size)
{
    namespace c = spmd::c_api;
    spmd::move_rows(c::ub_bytes(dst), c::ub_bytes(src), spmd::whole_blocks<uint8_t>(size));
}

__aicore__ inline void asc_copy_ub2ub(void* dst, void* src, uint16_t n_burst, uint16_t len_burst, uint16_t src_gap,
                                      uint16_t dst_gap)
{
    namespace c = spmd::c_api;
    spmd::move_rows(c::ub_bytes(dst), c::ub_bytes(src), c::block_rows(n_burst, len_burst, src_gap, dst_gap));
}

#if __NPU_ARCH__ == 3510
__aicore__ inline void asc_copy_gm2ub(void* dst, void* src, uint16_t n_burst, uint16_t len_burst, uint16_t src_stride,
                                      uint16_t dst_stride)
{
    namespace c = spmd::c_api;
    c::load_pitched(static_cast<uint8_t*>(dst), static_cast<uint8_t*>(src),
                    c::pitched_rows(true, n_burst, len_burst, src_stride, dst_stride), 0, 0, false);
}

__aicore__ inline void asc_copy_ub2gm(void* dst, void* src, uint16_t n_burst, uint16_t len_burst, uint16_t dst_stride,
                                      uint16_t src_stride)
{
    namespace c = spmd::c_api;
    spmd::store_rows(c::gm_bytes(dst), c::ub_bytes(src),
                     c::pitched_rows(false, n_burst, len_burst, src_stride, dst_stride));
}
#else
__aicore__ inline void asc_copy_gm2ub(void* dst, void* src, uint16_t n_burst, uint16_t len_burst, uint16_t src_gap,
                                      uint16_t dst_gap)
{
    namespace c = spmd::c_api;
    spmd::load_rows(c::ub_bytes(dst), c::gm_bytes(src), c::block_rows(n_burst, len_burst, src_gap, dst_gap));
}

__aicore__ inline void asc_copy_ub2gm(void* dst, void* src, uint16_t n_burst, uint16_t len_burst, uint16_t src_gap,
                                      uint16_t dst_gap)
{
    namespace c = spmd::c_api;
    spmd::store_rows(c::gm_bytes(dst), c::ub_bytes(src), c::block_rows(n_burst, len_burst, src_gap, dst_gap));
}
#endif

template <typename T>
__aicore__ inline void asc_copy_gm2ub_align(T* dst, T* src, uint32_t size)
{
    namespace c = spmd::c_api;
    c::require_aligned_copy<T>();
    spmd::require_multiple("size", size, sizeof(T));
    AscendC::DataCopyPad(c::ub(dst), c::gm(src), {1, size, 0, 0, 0}, {});
}

template <typename T>
__aicore__ inline void asc_copy_ub2gm_align(T* dst, T* src, uint32_t size)
{
    namespace c = spmd::c_api;
    c::require_aligned_copy<T, true>();
    spmd::require_multiple("size", size, sizeof(T));
    spmd::store_rows(c::gm(dst), c::ub(src), {1, size, 0, 0});
}

// As in DataCopyPad, which is the same instruction, a gap in GM counts bytes and one in UB counts blocks.
template <typename T>
__aicore__ inline void asc_copy_gm2ub_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst,
                                            uint8_t left_padding_num, uint8_t right_padding_num, uint32_t src_gap,
                                            uint32_t dst_gap)
{
    namespace c = spmd::c_api;
    SPMD_ONLY_ON(2201, T, asc_copy_gm2ub_align with gaps);
    c::require_aligned_copy<T>();
    c::check_bursts(n_burst, len_burst);
    spmd::require_multiple("len_burst", len_burst, sizeof(T));
    AscendC::DataCopyPad(c::ub(dst), c::gm(src), {n_burst, len_burst, src_gap, dst_gap, 0},
                         {false, left_padding_num, right_padding_num, T()});
}

template <typename T>
__aicore__ inline void asc_copy_ub2gm_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst,
                                            uint8_t left_padding_num, uint8_t right_padding_num, uint32_t src_gap,
                                            uint32_t dst_gap)
{
    namespace c = spmd::c_api;
    SPMD_ONLY_ON(2201, T, asc_copy_ub2gm_align with gaps);
    c::require_aligned_copy<T, true>();
    c::check_bursts(n_burst, len_burst);
    spmd::require_multiple("len_burst", len_burst, sizeof(T));
    spmd::require_emulated("left_padding_num", left_padding_num, left_padding_num == 0);
    spmd::require_emulated("right_padding_num", right_padding_num, right_padding_num == 0);
    AscendC::DataCopyPad(c::gm(dst), c::ub(src), AscendC::DataCopyExtParams{n_burst, len_burst, src_gap, dst_gap, 0});
}

template <typename T, typename Mode>
__aicore__ inline void asc_copy_gm2ub_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst,
                                            uint8_t left_padding_num, uint8_t right_padding_num,
                                            bool enable_constant_pad, Mode l2_cache_mode, uint64_t src_stride,
                                            uint32_t dst_stride)
{
    namespace c = spmd::c_api;
    SPMD_ONLY_ON(3510, T, asc_copy_gm2ub_align with a cache mode);
    c::require_aligned_copy<T>();
    c::check_l2_mode<asc_load_l2_cache_mode>(l2_cache_mode);
    c::load_pitched(dst, src, c::pitched_rows(true, n_burst, len_burst, src_stride, dst_stride), left_padding_num,
                    right_padding_num, enable_constant_pad);
}

template <typename T, typename Mode>
__aicore__ inline void asc_copy_ub2gm_align(T* dst, T* src, uint16_t n_burst, uint32_t len_burst, Mode l2_cache_mode,
                                            uint64_t dst_stride, uint32_t src_stride)
{
    namespace c = spmd::c_api;
    SPMD_ONLY_ON(3510, T, asc_copy_ub2gm_align with a cache mode);
    c::require_aligned_copy<T>();
    c::check_l2_mode<asc_store_l2_cache_mode>(l2_cache_mode);
    spmd::require_multiple("len_burst", len_burst, sizeof(T));
    spmd::store_rows(c::gm(dst), c::ub(src), c::pitched_rows(false, n_burst, len_burst, src_stride, dst_stride));
}

SPMD_WITH_SYNC(asc_copy_gm2ub, 3)
SPMD_WITH_SYNC(asc_copy_ub2gm, 3)
SPMD_WITH_SYNC(asc_copy_ub2ub, 3)
SPMD_WITH_SYNC(asc_copy_gm2ub_align, 3)
SPMD_WITH_SYNC(asc_copy_ub2gm_align, 3)

// A pair of four-bit floats is one element here.
template <typename T, typename Mode>
__aicore__ inline void asc_ndim_copy_gm2ub(T* dst, T* src, uint32_t loop0_size, uint32_t loop1_size,
                                           uint32_t loop2_size, uint32_t loop3_size, uint32_t loop4_size,
                                           uint8_t loop0_lp_count, uint8_t loop0_rp_count, bool padding_mode,
                                           Mode l2_cache_mode)
{
    using Bits = spmd::BitsOf<T>;
    SPMD_ONLY_ON(3510, T, asc_ndim_copy_gm2ub);
    if constexpr (!spmd::is_one_of<T, fp4x2_e2m1_t, fp4x2_e1m2_t, fp8_e8m0_t>) spmd::c_api::require_aligned_copy<T>();
    static_assert(!std::is_same_v<T, hifloat8_t>, "asc_ndim_copy_gm2ub does not take hifloat8_t");
    spmd::c_api::check_l2_mode<asc_load_l2_cache_mode>(l2_cache_mode);
    const spmd::CApiRegisters& set = spmd_resources()->c_api;
    const uint32_t sizes[] = {loop0_size, loop1_size, loop2_size, loop3_size, loop4_size};
    spmd::ElementLoops<Bits> all{{}, spmd::CApiRegisters::DIMENSIONS, !padding_mode, Bits(set.pad_value)};
    for (uint32_t i = 0; i < all.count; ++i) {
        const uint64_t counts = i == 0 ? loop0_lp_count | loop0_rp_count << 8 : set.pad_counts >> 16 * (i - 1);
        all.loops[i] = {set.source_strides[i], set.target_strides[i], sizes[i], counts & 0xFF, counts >> 8 & 0xFF};
    }
    spmd::load_elements(spmd::c_api::ub(reinterpret_cast<Bits*>(dst)).operand(spmd::WRITTEN, 0),
                        spmd::c_api::gm(reinterpret_cast<Bits*>(src)).operand(spmd::READ, 0), all);
}

// The registers that change what later copies do, in the C API: loops, padding and accumulation.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/copies/atomic_mode.h"
#include "spmd/copies/padded.h"

constexpr uint64_t ASC_DEFAULT_NDIM_PAD_COUNT_CONFIG_VALUE = 0;

union asc_ndim_pad_count_config {
    uint64_t config = ASC_DEFAULT_NDIM_PAD_COUNT_CONFIG_VALUE;
    struct {
        uint8_t loop1_lp_count, loop1_rp_count, loop2_lp_count, loop2_rp_count;
        uint8_t loop3_lp_count, loop3_rp_count, loop4_lp_count, loop4_rp_count;
    };
};

constexpr uint64_t ASC_STORE_ATOMIC_DEFAULT_VALUE = 0;

union asc_store_atomic_config {
    uint64_t config = ASC_STORE_ATOMIC_DEFAULT_VALUE;
    struct {
        uint64_t atomic_type : 3, atomic_op : 2, reserved1 : 59;
    };
};

namespace spmd::c_api {

inline void set_loop_sizes(bool loads, uint64_t inner, uint64_t outer)
{
    require_within("loop1_size", inner, 0, (1 << 21) - 1);
    require_within("loop2_size", outer, 0, (1 << 21) - 1);
    CopyLoops& loops = loads ? spmd_modes()->copy.loads : spmd_modes()->copy.stores;
    loops.sizes[0] = inner;
    loops.sizes[1] = outer;
    check_modes_set(loads ? CoreMode::LoadLoops : CoreMode::StoreLoops);
}

inline void set_loop_strides(bool loads, int loop, uint64_t source, uint64_t target)
{
    CopyLoops& loops = loads ? spmd_modes()->copy.loads : spmd_modes()->copy.stores;
    loops.source_strides[loop - 1] = loop_stride(loop == 1 ? "loop1_src_stride" : "loop2_src_stride", source, !loads);
    loops.target_strides[loop - 1] = loop_stride(loop == 1 ? "loop1_dst_stride" : "loop2_dst_stride", target, loads);
}

inline void set_dimension_strides(int dimension, uint64_t target, uint64_t source)
{
    require_within("dst_stride", target, 0, (1 << 20) - 1);
    require_within("src_stride", source, 0, (int64_t(1) << 40) - 1);
    spmd_resources()->c_api.target_strides[dimension] = target;
    spmd_resources()->c_api.source_strides[dimension] = source;
}

template <typename T>
constexpr void require_pad_value()
{
    static_assert(is_float<T> || is_one_of<T, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t>,
                  "a padding value is an integer of up to 32 bits, a half, a bfloat16_t or a float");
}

}  // namespace spmd::c_api

#define SPMD_LOOP_STRIDE(name, loads, loop)                              \
    SPMD_CALL_ON(3510, name, (uint64_t src_stride, uint64_t dst_stride), \
                 spmd::c_api::set_loop_strides(loads, loop, src_stride, dst_stride))
#define SPMD_DIMENSION_STRIDE(name, dimension)                           \
    SPMD_CALL_ON(3510, name, (uint64_t dst_stride, uint64_t src_stride), \
                 spmd::c_api::set_dimension_strides(dimension, dst_stride, src_stride))

SPMD_CALL_ON(3510, asc_set_gm2ub_loop_size, (uint64_t loop1_size, uint64_t loop2_size),
             spmd::c_api::set_loop_sizes(true, loop1_size, loop2_size))
SPMD_CALL_ON(3510, asc_set_ub2gm_loop_size, (uint32_t loop1_size, uint32_t loop2_size),
             spmd::c_api::set_loop_sizes(false, loop1_size, loop2_size))
SPMD_LOOP_STRIDE(asc_set_gm2ub_loop1_stride, true, 1)
SPMD_LOOP_STRIDE(asc_set_gm2ub_loop2_stride, true, 2)
SPMD_LOOP_STRIDE(asc_set_ub2gm_loop1_stride, false, 1)
SPMD_LOOP_STRIDE(asc_set_ub2gm_loop2_stride, false, 2)
SPMD_DIMENSION_STRIDE(asc_set_ndim_loop0_stride, 0)
SPMD_DIMENSION_STRIDE(asc_set_ndim_loop1_stride, 1)
SPMD_DIMENSION_STRIDE(asc_set_ndim_loop2_stride, 2)
SPMD_DIMENSION_STRIDE(asc_set_ndim_loop3_stride, 3)
SPMD_DIMENSION_STRIDE(asc_set_ndim_loop4_stride, 4)
SPMD_CALL_ON(3510, asc_set_ndim_pad_count, (asc_ndim_pad_count_config & config),
             spmd_resources()->c_api.pad_counts = config.config)
SPMD_CALL_ON(3510, asc_set_gm2ub_pad, (uint32_t pad_val), AscendC::SetPadValue(pad_val))
#undef SPMD_DIMENSION_STRIDE
#undef SPMD_LOOP_STRIDE

template <typename T>
__aicore__ inline void asc_set_copy_pad_val(T pad_value)
{
    spmd::c_api::require_pad_value<T>();
    AscendC::SetPadValue(pad_value);
}

template <typename T>
__aicore__ inline void asc_set_ndim_pad_value(T pad_value)
{
    SPMD_ONLY_ON(3510, T, asc_set_ndim_pad_value);
    spmd::c_api::require_pad_value<T>();
    spmd_resources()->c_api.pad_value = spmd::bits_as<uint64_t>(pad_value);
}

#define SPMD_ATOMIC_MODES(suffix, T)                                                                   \
    __aicore__ inline void asc_set_atomic_add_##suffix() { spmd::set_atomic<T>(spmd::AtomicOp::Add); } \
    __aicore__ inline void asc_set_atomic_max_##suffix() { spmd::set_atomic<T>(spmd::AtomicOp::Max); } \
    __aicore__ inline void asc_set_atomic_min_##suffix() { spmd::set_atomic<T>(spmd::AtomicOp::Min); }
SPMD_ATOMIC_MODES(int8, int8_t)
SPMD_ATOMIC_MODES(int16, int16_t)
SPMD_ATOMIC_MODES(int, int32_t)
SPMD_ATOMIC_MODES(float16, half)
SPMD_ATOMIC_MODES(bfloat, bfloat16_t)
SPMD_ATOMIC_MODES(float, float)
#undef SPMD_ATOMIC_MODES

__aicore__ inline void asc_set_atomic_none() { AscendC::DisableDmaAtomic(); }

// The register of SetStoreAtomicConfig. The only operation is 0, a sum.
template <typename Later = char>
__aicore__ inline void asc_set_store_atomic_config_v1(uint16_t type, uint16_t op)
{
    SPMD_ONLY_ON(2201, Later, asc_set_store_atomic_config_v1);
    spmd::require_within("type", type, 0, 6);
    spmd::require_equal("op", op, 0);
    spmd_modes()->copy.store_atomic_type = type;
}

__aicore__ inline void asc_get_store_atomic_config(asc_store_atomic_config& config)
{
    config.config = spmd_modes()->copy.store_atomic_type;
}

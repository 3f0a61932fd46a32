// Sums, maxima and minima of pairs, blocks and repeats, in the C API.
#pragma once
#include "spmd/c_api/forms.h"
#include "spmd/tensor/reductions.h"

namespace spmd::c_api {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

struct Reduction {
    tensor::Selection selection;
    tensor::ReductionStrides strides;

    Reduction(int64_t count) : selection(tensor::first(count)), strides{1, 1, AscendC::DEFAULT_REPEAT_STRIDE} {}

    Reduction(int64_t repeat, int32_t dst_repeat_stride, int32_t src_block_stride, int32_t src_repeat_stride)
        : selection(tensor::by_register(repeat)), strides{dst_repeat_stride, src_block_stride, src_repeat_stride}
    {
        require_within("repeat", repeat, 0, tensor::MAX_REPEATS);
    }
};

template <ReduceType type, bool of_pairs, typename T, typename U, typename... Numbers>
inline void reduce_groups(T* dst, U* src, Numbers... numbers)
{
    const Reduction form(numbers...);
    tensor::reduce_groups<type, of_pairs ? 2 : tensor::BLOCK_BYTES / sizeof(U)>(ub(dst), ub(src), form.selection,
                                                                                form.strides);
}

template <ReduceType type, ReduceOrder order, typename T, typename U, typename... Numbers>
inline void reduce_repeats(T* dst, U* src, Numbers... numbers)
{
    const Reduction form(numbers...);
    tensor::reduce_repeats<type>(ub(dst), ub(src), form.selection, form.strides, order);
}

template <typename T>
inline void get_extreme(T* value, uint32_t* index)
{
    require_listed<T, tensor::FLOATS>();
    *index = tensor::registers().extreme_index.value;
    *value = bits_as<T>(tensor::held_now(tensor::registers().extreme));
}

}  // namespace spmd::c_api

#define SPMD_C_REDUCTION(name, ...) SPMD_VECTOR_CALL(name, __VA_ARGS__) SPMD_WITH_SYNC(name, 3)
#define SPMD_OF_REPEATS(name, TYPE, ORDER) \
    SPMD_C_REDUCTION(name, reduce_repeats<AscendC::ReduceType::TYPE, AscendC::ReduceOrder::ORDER>)
#define SPMD_EXTREME(name, TYPE)                                                                   \
    SPMD_C_REDUCTION(asc_datablock_reduce_##name, reduce_groups<AscendC::ReduceType::TYPE, false>) \
    SPMD_OF_REPEATS(asc_repeat_reduce_##name##_value_index, TYPE, ORDER_VALUE_INDEX)               \
    SPMD_OF_REPEATS(asc_repeat_reduce_##name##_index_value, TYPE, ORDER_INDEX_VALUE)               \
    SPMD_OF_REPEATS(asc_repeat_reduce_##name##_only_value, TYPE, ORDER_ONLY_VALUE)                 \
    SPMD_OF_REPEATS(asc_repeat_reduce_##name##_only_index, TYPE, ORDER_ONLY_INDEX)                 \
    template <typename T>                                                                          \
    __aicore__ inline void asc_get_reduce_##name##_cnt(T& val, uint32_t& index)                    \
    {                                                                                              \
        SPMD_ONLY_ON(2201, T, asc_get_reduce_##name##_cnt);                                        \
        spmd::c_api::get_extreme(&val, &index);                                                    \
    }
SPMD_EXTREME(max, MAX)
SPMD_EXTREME(min, MIN)
SPMD_C_REDUCTION(asc_pair_reduce_sum, reduce_groups<AscendC::ReduceType::SUM, true>)
SPMD_C_REDUCTION(asc_datablock_reduce_sum, reduce_groups<AscendC::ReduceType::SUM, false>)
SPMD_OF_REPEATS(asc_repeat_reduce_sum, SUM, ORDER_ONLY_VALUE)
#undef SPMD_EXTREME
#undef SPMD_OF_REPEATS
#undef SPMD_C_REDUCTION

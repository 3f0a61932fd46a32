// The forms of the C API's vector calls. After its operands a call has a count, or else a number of repeats with
// strides, and then the mask register says which lanes are on.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/tensor/elementwise.h"

namespace spmd::c_api {

// The numbers are the repeats, each operand's block stride, and each operand's repeat stride.
inline tensor::Repeated repeated(uint32_t operands, const int64_t* numbers, int64_t most_block, int64_t most_repeat)
{
    require_within("repeat", numbers[0], 0, tensor::MAX_REPEATS);
    tensor::Repeated form{tensor::by_register(numbers[0]), {}, {}};
    for (uint32_t i = 0; i < operands; ++i) {
        require_within(i == 0 ? "dst_block_stride" : "a source's block stride", numbers[1 + i], 0, most_block);
        require_within(i == 0 ? "dst_repeat_stride" : "a source's repeat stride", numbers[1 + operands + i], 0,
                       most_repeat);
        form.block_strides[i] = numbers[1 + i];
        form.repeat_strides[i] = numbers[1 + operands + i];
    }
    return form;
}

// A number is checked as it was given, where the device's narrow parameter would wrap it.
template <uint32_t operands, bool has_short_repeat_strides = operands == 3, typename... Numbers>
inline auto form(Numbers... given)
{
    static_assert(is_among(sizeof...(Numbers), 1, 1 + 2 * operands),
                  "this call ends with a count, or with a number of repeats and two strides for each operand");
    const int64_t numbers[] = {int64_t(given)...};
    if constexpr (sizeof...(Numbers) == 1) {
        return tensor::Counted{tensor::first(numbers[0])};
    } else {
        return repeated(operands, numbers, operands == 3 ? UINT8_MAX : UINT16_MAX,
                        has_short_repeat_strides ? UINT8_MAX : UINT16_MAX);
    }
}

template <typename T, typename... Others>
constexpr void require_one_type()
{
    static_assert((std::is_same_v<T, Others> && ...), "the operands must have one element type");
}

template <typename T, uint32_t types>
constexpr void require_listed()
{
    static_assert(tensor::is_in<T>(types), "this operation does not take this element type");
}

}  // namespace spmd::c_api

// A call on pointers into UB, which only architecture 2201 has. 3510 has one of the same name on registers.
#define SPMD_VECTOR_CALL(name, ...)                                                 \
    template <typename T, typename... Rest>                                         \
    __aicore__ inline void name(T* dst, Rest... rest)                               \
    {                                                                               \
        SPMD_ONLY_ON(2201, T, name on pointers);                                    \
        if constexpr (!spmd::needs_3510<T>) spmd::c_api::__VA_ARGS__(dst, rest...); \
    }

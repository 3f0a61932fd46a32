// Arithmetic, logic and fills on UB, in the C API.
#pragma once
#include "spmd/c_api/forms.h"
#include "spmd/tensor/compound.h"
#include "spmd/tensor/fills.h"

namespace spmd::c_api {

namespace op = tensor::operation;

template <typename Rule, uint32_t types, typename T, typename U, typename... Numbers>
inline void on_one(T* dst, U* src, Numbers... numbers)
{
    require_one_type<T, U>();
    tensor::Operation<Rule, 0, types>::issue(form<2>(numbers...), ub(dst), ub(src));
}

template <typename Op, typename T, typename U, typename V, typename... Numbers>
inline void on_two(T* dst, U* src0, V* src1, Numbers... numbers)
{
    require_one_type<T, U, V>();
    Op::issue(form<3>(numbers...), ub(dst), ub(src0), ub(src1));
}

// `Op` says which other type the destination may have, and `Plain` is for when it has that of the sources.
template <typename Op, typename Plain = Op, typename T, typename U, typename V, typename... Numbers>
inline void converting(T* dst, U* src0, V* src1, Numbers... numbers)
{
    require_one_type<U, V>();
    std::conditional_t<std::is_same_v<T, U>, Plain, Op>::issue(form<3>(numbers...), ub(dst), ub(src0), ub(src1));
}

template <typename Byte, typename T, typename... Rest>
inline void multiply_into(T* dst, Rest... rest)
{
    require_listed<T, tensor::type_bit<Byte>()>();
    converting<op::MulCast>(dst, rest...);
}

template <typename Rule, uint32_t types = tensor::ON_2201, typename T, typename U, typename... Numbers>
inline void with_scalar(T* dst, U* src, Element<T> value, Numbers... numbers)
{
    tensor::WithScalar<Rule, 0, types>::template issue<T>(form<2>(numbers...), ub(dst), ub(src), value);
}

template <typename Rule, uint32_t types, typename T, typename U, typename... Numbers>
inline void shift(T* dst, U* src, int64_t distance, Numbers... numbers)
{
    require_within("the distance", distance, 0, 8 * sizeof(T));
    with_scalar<Rule, types>(dst, src, distance, numbers...);
}

template <typename T, typename U, typename... Numbers>
inline void add_scaled(T* dst, U* src, Element<U> value, Numbers... numbers)
{
    op::Axpy::issue(form<2>(numbers...), ub(dst), ub(src), value);
}

template <typename T, typename... Numbers>
inline void fill(T* dst, Element<T> value, Numbers... numbers)
{
    require_listed<T, tensor::WORDS>();
    const auto lanes = form<1>(numbers...);
    tensor::map(lanes.selection, [=] { return value; }, lanes.template strip<0>(ub(dst)));
}

template <typename T, typename U>
inline void fill_blocks(T* dst, U* src, uint16_t dst_block_stride, uint16_t dst_repeat_stride, int64_t repeat)
{
    require_one_type<T, U>();
    require_listed<T, tensor::U16 | tensor::U32>();
    AscendC::Brcb(ub(dst), ub(src), repeat, {dst_block_stride, dst_repeat_stride});
}

struct Same {
    template <typename T>
    static T apply(T x)
    {
        return x;
    }
};

constexpr uint32_t SHORTS = tensor::S16 | tensor::U16, WORD_INTEGERS = tensor::INTEGERS & tensor::WORDS;

}  // namespace spmd::c_api

// The number is how many arguments the form with a count has.
#define SPMD_C_ARITHMETIC_CALL(name, arguments, ...) SPMD_VECTOR_CALL(name, __VA_ARGS__) SPMD_WITH_SYNC(name, arguments)
#define SPMD_ON_ONE(name, Rule, types) SPMD_C_ARITHMETIC_CALL(name, 3, on_one<spmd::Rule, types>)
#define SPMD_ON_TWO(name, ...) SPMD_C_ARITHMETIC_CALL(name, 4, on_two<spmd::tensor::__VA_ARGS__>)

SPMD_ON_ONE(asc_abs, rule::Abs, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_exp, rule::Exp, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_log, rule::Ln, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_sqrt, rule::Sqrt, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_rsqrt, rule::Rsqrt, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_rcp, rule::Reciprocal, spmd::tensor::FLOATS)
SPMD_ON_ONE(asc_relu, rule::Relu, spmd::tensor::FLOATS | spmd::tensor::S32)
SPMD_ON_ONE(asc_not, rule::Not, spmd::c_api::SHORTS)
SPMD_ON_ONE(asc_copy, c_api::Same, spmd::c_api::WORD_INTEGERS)

SPMD_ON_TWO(asc_add, operation::Add)
SPMD_ON_TWO(asc_sub, operation::Sub)
SPMD_ON_TWO(asc_mul, operation::Mul)
SPMD_ON_TWO(asc_div, operation::Div<T>)
SPMD_ON_TWO(asc_max, operation::Max)
SPMD_ON_TWO(asc_min, operation::Min)
SPMD_ON_TWO(asc_and, Operation<spmd::rule::And, 0, spmd::c_api::SHORTS>)
SPMD_ON_TWO(asc_or, Operation<spmd::rule::Or, 0, spmd::c_api::SHORTS>)
SPMD_ON_TWO(asc_mul_add, operation::FusedMulAdd)
SPMD_ON_TWO(asc_mul_add_relu, operation::MulAddRelu)

SPMD_C_ARITHMETIC_CALL(asc_fma, 4, converting<spmd::c_api::op::MulAddDst>)
SPMD_C_ARITHMETIC_CALL(asc_add_relu, 4, converting<spmd::c_api::op::AddReluCast, spmd::c_api::op::AddRelu>)
SPMD_C_ARITHMETIC_CALL(asc_sub_relu, 4, converting<spmd::c_api::op::SubReluCast, spmd::c_api::op::SubRelu>)
SPMD_C_ARITHMETIC_CALL(asc_mul_cast_half2int8, 4, multiply_into<int8_t>)
SPMD_C_ARITHMETIC_CALL(asc_mul_cast_half2uint8, 4, multiply_into<uint8_t>)

SPMD_C_ARITHMETIC_CALL(asc_add_scalar, 4, with_scalar<spmd::rule::Add>)
SPMD_C_ARITHMETIC_CALL(asc_sub_scalar, 4, with_scalar<spmd::rule::Sub>)
SPMD_C_ARITHMETIC_CALL(asc_mul_scalar, 4, with_scalar<spmd::rule::Mul>)
SPMD_C_ARITHMETIC_CALL(asc_max_scalar, 4, with_scalar<spmd::rule::Max>)
SPMD_C_ARITHMETIC_CALL(asc_min_scalar, 4, with_scalar<spmd::rule::Min>)
SPMD_C_ARITHMETIC_CALL(asc_leakyrelu, 4, with_scalar<spmd::rule::LeakyRelu, spmd::tensor::FLOATS>)
SPMD_C_ARITHMETIC_CALL(asc_axpy, 4, add_scaled)
SPMD_C_ARITHMETIC_CALL(asc_shiftleft, 4, shift<spmd::rule::ShiftLeft, spmd::c_api::WORD_INTEGERS>)
SPMD_C_ARITHMETIC_CALL(asc_shiftright, 4, shift<spmd::rule::ShiftRight, spmd::c_api::WORD_INTEGERS>)
SPMD_C_ARITHMETIC_CALL(asc_shiftright_round, 4,
                       shift<spmd::tensor::RoundingShiftRight, spmd::tensor::S16 | spmd::tensor::S32>)

SPMD_C_ARITHMETIC_CALL(asc_duplicate, 3, fill)
SPMD_C_ARITHMETIC_CALL(asc_brcb, 5, fill_blocks)

#undef SPMD_ON_TWO
#undef SPMD_ON_ONE
#undef SPMD_C_ARITHMETIC_CALL

SPMD_CALL_ON(2201, asc_set_mask_count, (), AscendC::SetMaskCount())
SPMD_CALL_ON(2201, asc_set_mask_norm, (), AscendC::SetMaskNorm())
SPMD_CALL_ON(2201, asc_set_vector_mask, (uint64_t mask1, uint64_t mask0), AscendC::SetVectorMask<uint8_t>(mask1, mask0))

// Arithmetic, logic, comparisons and reductions of the C API's registers.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/arithmetic.h"
#include "spmd/reg/casts.h"
#include "spmd/reg/permutes.h"
#include "spmd/reg/reductions.h"

#define SPMD_C_REG_UNARY(name, types, ...)                                                             \
    template <typename T>                                                                              \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        SPMD_C_TAKES(types);                                                                           \
        AscendC::Reg::__VA_ARGS__(dst, src, mask);                                                     \
    }

#define SPMD_C_REG_BINARY(name, types, Name)                                                            \
    template <typename T>                                                                               \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_C_TAKES(types);                                                                            \
        AscendC::Reg::Name(dst, src0, src1, mask);                                                      \
    }

#define SPMD_C_REG_WITH_SCALAR(name, types, Name, Value)                                               \
    template <typename T>                                                                              \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src, \
                                     spmd::Element<Value> value, const vector_bool& mask)              \
    {                                                                                                  \
        SPMD_C_TAKES(types);                                                                           \
        AscendC::Reg::Name(dst, src, value, mask);                                                     \
    }

SPMD_C_REG_UNARY(asc_abs, r::S8 | r::S16 | r::S32 | r::FLOATS, Abs)
SPMD_C_REG_UNARY(asc_neg, r::S8 | r::S16 | r::S32 | r::FLOATS, Neg)
SPMD_C_REG_UNARY(asc_relu, r::S32 | r::FLOATS, Relu)
SPMD_C_REG_UNARY(asc_not, r::UP_TO_32 | r::FLOATS, Not)
SPMD_C_REG_UNARY(asc_exp, r::FLOATS, Exp)
SPMD_C_REG_UNARY(asc_ln, r::FLOATS, Ln)
SPMD_C_REG_UNARY(asc_sqrt, r::FLOATS, Sqrt)
SPMD_C_REG_UNARY(asc_ceil, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_CEIL>)
SPMD_C_REG_UNARY(asc_floor, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_FLOOR>)
SPMD_C_REG_UNARY(asc_rint, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_RINT>)
SPMD_C_REG_UNARY(asc_round, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_ROUND>)
SPMD_C_REG_UNARY(asc_trunc, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_TRUNC>)
SPMD_C_REG_UNARY(asc_pair_reduce_sum, r::FLOATS, PairReduceElem)
SPMD_C_REG_UNARY(asc_reduce_max, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS, Reduce<r::ReduceType::MAX>)
SPMD_C_REG_UNARY(asc_reduce_min, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS, Reduce<r::ReduceType::MIN>)
SPMD_C_REG_UNARY(asc_reduce_max_datablock, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS,
                 ReduceDataBlock<r::ReduceType::MAX>)
SPMD_C_REG_UNARY(asc_reduce_min_datablock, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS,
                 ReduceDataBlock<r::ReduceType::MIN>)

SPMD_C_REG_BINARY(asc_add, r::ARITHMETIC, Add)
SPMD_C_REG_BINARY(asc_sub, r::ARITHMETIC, Sub)
SPMD_C_REG_BINARY(asc_mul, r::ARITHMETIC & ~r::INTEGERS_8, Mul)
SPMD_C_REG_BINARY(asc_div, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS, Div)
SPMD_C_REG_BINARY(asc_max, r::ARITHMETIC, Max)
SPMD_C_REG_BINARY(asc_min, r::ARITHMETIC, Min)
SPMD_C_REG_BINARY(asc_prelu, r::FLOATS, Prelu)
SPMD_C_REG_BINARY(asc_abs_sub, r::FLOATS, AbsSub)
SPMD_C_REG_BINARY(asc_madd, r::FLOATS, MulDstAdd)

SPMD_C_REG_WITH_SCALAR(asc_add_scalar, r::ARITHMETIC, Adds, T)
SPMD_C_REG_WITH_SCALAR(asc_mul_scalar, r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS, Muls, T)
SPMD_C_REG_WITH_SCALAR(asc_max_scalar, r::ARITHMETIC, Maxs, T)
SPMD_C_REG_WITH_SCALAR(asc_min_scalar, r::ARITHMETIC & ~r::BF16, Mins, T)
SPMD_C_REG_WITH_SCALAR(asc_leakyrelu, r::FLOATS, LeakyRelu, T)
SPMD_C_REG_WITH_SCALAR(asc_axpy, r::FLOATS, Axpy, T)
SPMD_C_REG_WITH_SCALAR(asc_shiftleft_scalar, r::UP_TO_32, ShiftLefts, int16_t)
SPMD_C_REG_WITH_SCALAR(asc_shiftright_scalar, r::UP_TO_32, ShiftRights, int16_t)
#undef SPMD_C_REG_UNARY
#undef SPMD_C_REG_BINARY
#undef SPMD_C_REG_WITH_SCALAR

#define SPMD_C_REG_BITWISE(name, types, Name)                                                           \
    template <typename T>                                                                               \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_C_TAKES(types);                                                                            \
        AscendC::Reg::Name(r::bits(dst), r::bits(src0), r::bits(src1), mask);                           \
    }
SPMD_C_REG_BITWISE(asc_and, r::ARITHMETIC | r::F8, And)
SPMD_C_REG_BITWISE(asc_or, r::UP_TO_32 | r::FLOATS, Or)
SPMD_C_REG_BITWISE(asc_xor, r::UP_TO_32, Xor)
SPMD_C_REG_BITWISE(asc_select, r::ARITHMETIC | r::F8 | r::HIF8, Select)
#undef SPMD_C_REG_BITWISE

#define SPMD_C_REG_SHIFT(name, Name)                                                                    \
    template <typename T, typename U>                                                                   \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_C_TAKES(r::UP_TO_32);                                                                      \
        AscendC::Reg::Name(dst, src0, src1, mask);                                                      \
    }
SPMD_C_REG_SHIFT(asc_shiftleft, ShiftLeft)
SPMD_C_REG_SHIFT(asc_shiftright, ShiftRight)
#undef SPMD_C_REG_SHIFT

#define SPMD_C_REG_WITH_CARRY(name, Name)                                                                         \
    template <typename T>                                                                                         \
    __simd_callee__ inline void name(vector_bool& carry, spmd::reg::RegTensor<T>& dst,                            \
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1,    \
                                     const vector_bool& mask)                                                     \
    {                                                                                                             \
        SPMD_C_TAKES(r::U32);                                                                                     \
        AscendC::Reg::Name(carry, dst, src0, src1, mask);                                                         \
    }                                                                                                             \
    template <typename T>                                                                                         \
    __simd_callee__ inline void name##c(vector_bool& carry, spmd::reg::RegTensor<T>& dst,                         \
                                        const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1, \
                                        const vector_bool& carry_src, const vector_bool& mask)                    \
    {                                                                                                             \
        SPMD_C_TAKES(r::U32);                                                                                     \
        AscendC::Reg::Name##C(carry, dst, src0, src1, carry_src, mask);                                           \
    }
SPMD_C_REG_WITH_CARRY(asc_add, Add)
SPMD_C_REG_WITH_CARRY(asc_sub, Sub)
#undef SPMD_C_REG_WITH_CARRY

template <typename T>
__simd_callee__ inline void asc_mull(spmd::reg::RegTensor<T>& dst0, spmd::reg::RegTensor<T>& dst1,
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1,
                                     const vector_bool& mask)
{
    AscendC::Reg::Mull(dst0, dst1, src0, src1, mask);
}

#define SPMD_C_REG_MULS_WITH_CAST(suffix, layout)                                                                      \
    template <typename T, typename U>                                                                                  \
    __simd_callee__ inline void asc_muls##suffix(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<U>& src,     \
                                                 float value, const vector_bool& mask)                                 \
    {                                                                                                                  \
        SPMD_C_TAKES(r::F16);                                                                                          \
        AscendC::Reg::MulsCast<T, U, float, r::RegLayout::layout>(dst, src, value, mask);                              \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    __simd_callee__ inline void asc_exp_sub##suffix(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<U>& src0, \
                                                    const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                                  \
        SPMD_C_TAKES(r::F32);                                                                                          \
        AscendC::Reg::ExpSub<T, U, r::RegLayout::layout>(dst, src0, src1, mask);                                       \
    }
SPMD_C_REG_MULS_WITH_CAST(, ZERO)
SPMD_C_REG_MULS_WITH_CAST(_v2, ONE)
#undef SPMD_C_REG_MULS_WITH_CAST

#define SPMD_C_REG_COMPARISON(name, mode, types)                                                    \
    template <typename T>                                                                           \
    __simd_callee__ inline void name(vector_bool& dst, const spmd::reg::RegTensor<T>& src0,         \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)  \
    {                                                                                               \
        SPMD_C_TAKES(types);                                                                        \
        AscendC::Reg::Compare<T, AscendC::CMPMODE::mode>(dst, src0, src1, mask);                    \
    }                                                                                               \
    template <typename T>                                                                           \
    __simd_callee__ inline void name##_scalar(vector_bool& dst, const spmd::reg::RegTensor<T>& src, \
                                              spmd::Element<T> value, const vector_bool& mask)      \
    {                                                                                               \
        SPMD_C_TAKES(r::ARITHMETIC);                                                                \
        AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, src, value, mask);                   \
    }
SPMD_C_REG_COMPARISON(asc_eq, EQ, r::ARITHMETIC)
SPMD_C_REG_COMPARISON(asc_ne, NE, r::ARITHMETIC & ~r::BF16)
SPMD_C_REG_COMPARISON(asc_lt, LT, r::ARITHMETIC)
SPMD_C_REG_COMPARISON(asc_le, LE, r::ARITHMETIC)
SPMD_C_REG_COMPARISON(asc_gt, GT, r::ARITHMETIC)
SPMD_C_REG_COMPARISON(asc_ge, GE, r::ARITHMETIC)
#undef SPMD_C_REG_COMPARISON

// Sums of 16-bit integers have 32 bits.
#define SPMD_C_REG_REDUCTION(name, Name)                                                               \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        SPMD_C_TAKES(r::INTEGERS_16 | r::INTEGERS_32 | r::FLOATS);                                     \
        AscendC::Reg::Name<r::ReduceType::SUM>(dst, src, mask);                                        \
    }
SPMD_C_REG_REDUCTION(asc_reduce_sum, Reduce)
SPMD_C_REG_REDUCTION(asc_reduce_sum_datablock, ReduceDataBlock)
#undef SPMD_C_REG_REDUCTION

#define SPMD_C_REG_HISTOGRAM(name, bin, type)                                                          \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        namespace Reg = AscendC::Reg;                                                                  \
        Reg::Histograms<T, U, Reg::HistogramsBinType::bin, Reg::HistogramsType::type>(dst, src, mask); \
    }
SPMD_C_REG_HISTOGRAM(asc_frequency_histogram_bin0, BIN0, FREQUENCY)
SPMD_C_REG_HISTOGRAM(asc_frequency_histogram_bin1, BIN1, FREQUENCY)
SPMD_C_REG_HISTOGRAM(asc_cumulative_histogram_bin0, BIN0, ACCUMULATE)
SPMD_C_REG_HISTOGRAM(asc_cumulative_histogram_bin1, BIN1, ACCUMULATE)
#undef SPMD_C_REG_HISTOGRAM

// Arithmetic, logic, comparisons and reductions of the C API's registers.
#pragma once
#include "spmd/c_api/reg/types.h"
#include "spmd/reg/arithmetic.h"
#include "spmd/reg/casts.h"
#include "spmd/reg/permutes.h"
#include "spmd/reg/reductions.h"

#define SPMD_UNARY(name, types, ...)                                                                   \
    template <typename T>                                                                              \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        SPMD_TAKES(types);                                                                             \
        AscendC::Reg::__VA_ARGS__(dst, src, mask);                                                     \
    }

#define SPMD_BINARY(name, types, Name)                                                                  \
    template <typename T>                                                                               \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_TAKES(types);                                                                              \
        AscendC::Reg::Name(dst, src0, src1, mask);                                                      \
    }

#define SPMD_WITH_SCALAR(name, types, Name, Value)                                                     \
    template <typename T>                                                                              \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src, \
                                     spmd::Element<Value> value, const vector_bool& mask)              \
    {                                                                                                  \
        SPMD_TAKES(types);                                                                             \
        AscendC::Reg::Name(dst, src, value, mask);                                                     \
    }

SPMD_UNARY(asc_abs, r::I8 | r::I16 | r::I32 | r::FLOATS, Abs)
SPMD_UNARY(asc_neg, r::I8 | r::I16 | r::I32 | r::FLOATS, Neg)
SPMD_UNARY(asc_relu, r::I32 | r::FLOATS, Relu)
SPMD_UNARY(asc_not, r::UP_TO_32 | r::FLOATS, Not)
SPMD_UNARY(asc_exp, r::FLOATS, Exp)
SPMD_UNARY(asc_ln, r::FLOATS, Ln)
SPMD_UNARY(asc_sqrt, r::FLOATS, Sqrt)
SPMD_UNARY(asc_ceil, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_CEIL>)
SPMD_UNARY(asc_floor, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_FLOOR>)
SPMD_UNARY(asc_rint, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_RINT>)
SPMD_UNARY(asc_round, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_ROUND>)
SPMD_UNARY(asc_trunc, r::FLOATS | r::BF16, Truncate<T, r::RoundMode::CAST_TRUNC>)
SPMD_UNARY(asc_pair_reduce_sum, r::FLOATS, PairReduceElem)
SPMD_UNARY(asc_reduce_max, r::INT16 | r::INT32 | r::FLOATS, Reduce<r::ReduceType::MAX>)
SPMD_UNARY(asc_reduce_min, r::INT16 | r::INT32 | r::FLOATS, Reduce<r::ReduceType::MIN>)
SPMD_UNARY(asc_reduce_max_datablock, r::INT16 | r::INT32 | r::FLOATS, ReduceDataBlock<r::ReduceType::MAX>)
SPMD_UNARY(asc_reduce_min_datablock, r::INT16 | r::INT32 | r::FLOATS, ReduceDataBlock<r::ReduceType::MIN>)

SPMD_BINARY(asc_add, r::ARITHMETIC, Add)
SPMD_BINARY(asc_sub, r::ARITHMETIC, Sub)
SPMD_BINARY(asc_mul, r::ARITHMETIC & ~r::INT8, Mul)
SPMD_BINARY(asc_div, r::INT16 | r::INT32 | r::FLOATS, Div)
SPMD_BINARY(asc_max, r::ARITHMETIC, Max)
SPMD_BINARY(asc_min, r::ARITHMETIC, Min)
SPMD_BINARY(asc_prelu, r::FLOATS, Prelu)
SPMD_BINARY(asc_abs_sub, r::FLOATS, AbsSub)
SPMD_BINARY(asc_madd, r::FLOATS, MulDstAdd)

SPMD_WITH_SCALAR(asc_add_scalar, r::ARITHMETIC, Adds, T)
SPMD_WITH_SCALAR(asc_mul_scalar, r::INT16 | r::INT32 | r::FLOATS, Muls, T)
SPMD_WITH_SCALAR(asc_max_scalar, r::ARITHMETIC, Maxs, T)
SPMD_WITH_SCALAR(asc_min_scalar, r::ARITHMETIC & ~r::BF16, Mins, T)
SPMD_WITH_SCALAR(asc_leakyrelu, r::FLOATS, LeakyRelu, T)
SPMD_WITH_SCALAR(asc_axpy, r::FLOATS, Axpy, T)
SPMD_WITH_SCALAR(asc_shiftleft_scalar, r::UP_TO_32, ShiftLefts, int16_t)
SPMD_WITH_SCALAR(asc_shiftright_scalar, r::UP_TO_32, ShiftRights, int16_t)
#undef SPMD_UNARY
#undef SPMD_BINARY
#undef SPMD_WITH_SCALAR

#define SPMD_SPELL(name, types, Name)                                                                   \
    template <typename T>                                                                               \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_TAKES(types);                                                                              \
        AscendC::Reg::Name(r::bits(dst), r::bits(src0), r::bits(src1), mask);                           \
    }
SPMD_SPELL(asc_and, r::ARITHMETIC | r::FP8, And)
SPMD_SPELL(asc_or, r::UP_TO_32 | r::FLOATS, Or)
SPMD_SPELL(asc_xor, r::UP_TO_32, Xor)
SPMD_SPELL(asc_select, r::ARITHMETIC | r::FP8 | r::HIF8, Select)
#undef SPMD_SPELL

#define SPMD_SPELL(name, Name)                                                                          \
    template <typename T, typename U>                                                                   \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_TAKES(r::UP_TO_32);                                                                        \
        AscendC::Reg::Name(dst, src0, src1, mask);                                                      \
    }
SPMD_SPELL(asc_shiftleft, ShiftLeft)
SPMD_SPELL(asc_shiftright, ShiftRight)
#undef SPMD_SPELL

#define SPMD_SPELL(name, Name)                                                                                    \
    template <typename T>                                                                                         \
    __simd_callee__ inline void name(vector_bool& carry, spmd::reg::RegTensor<T>& dst,                            \
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1,    \
                                     const vector_bool& mask)                                                     \
    {                                                                                                             \
        SPMD_TAKES(r::U32);                                                                                       \
        AscendC::Reg::Name(carry, dst, src0, src1, mask);                                                         \
    }                                                                                                             \
    template <typename T>                                                                                         \
    __simd_callee__ inline void name##c(vector_bool& carry, spmd::reg::RegTensor<T>& dst,                         \
                                        const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1, \
                                        const vector_bool& carry_src, const vector_bool& mask)                    \
    {                                                                                                             \
        SPMD_TAKES(r::U32);                                                                                       \
        AscendC::Reg::Name##C(carry, dst, src0, src1, carry_src, mask);                                           \
    }
SPMD_SPELL(asc_add, Add)
SPMD_SPELL(asc_sub, Sub)
#undef SPMD_SPELL

template <typename T>
__simd_callee__ inline void asc_mull(spmd::reg::RegTensor<T>& dst0, spmd::reg::RegTensor<T>& dst1,
                                     const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1,
                                     const vector_bool& mask)
{
    AscendC::Reg::Mull(dst0, dst1, src0, src1, mask);
}

#define SPMD_SPELL(suffix, layout)                                                                                     \
    template <typename T, typename U>                                                                                  \
    __simd_callee__ inline void asc_muls##suffix(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<U>& src,     \
                                                 float value, const vector_bool& mask)                                 \
    {                                                                                                                  \
        SPMD_TAKES(r::F16);                                                                                            \
        AscendC::Reg::MulsCast<T, U, float, r::RegLayout::layout>(dst, src, value, mask);                              \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    __simd_callee__ inline void asc_exp_sub##suffix(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<U>& src0, \
                                                    const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                                  \
        SPMD_TAKES(r::F32);                                                                                            \
        AscendC::Reg::ExpSub<T, U, r::RegLayout::layout>(dst, src0, src1, mask);                                       \
    }
SPMD_SPELL(, ZERO)
SPMD_SPELL(_v2, ONE)
#undef SPMD_SPELL

#define SPMD_SPELL(name, mode, types)                                                               \
    template <typename T>                                                                           \
    __simd_callee__ inline void name(vector_bool& dst, const spmd::reg::RegTensor<T>& src0,         \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)  \
    {                                                                                               \
        SPMD_TAKES(types);                                                                          \
        AscendC::Reg::Compare<T, AscendC::CMPMODE::mode>(dst, src0, src1, mask);                    \
    }                                                                                               \
    template <typename T>                                                                           \
    __simd_callee__ inline void name##_scalar(vector_bool& dst, const spmd::reg::RegTensor<T>& src, \
                                              spmd::Element<T> value, const vector_bool& mask)      \
    {                                                                                               \
        SPMD_TAKES(r::ARITHMETIC);                                                                  \
        AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, src, value, mask);                   \
    }
SPMD_SPELL(asc_eq, EQ, r::ARITHMETIC)
SPMD_SPELL(asc_ne, NE, r::ARITHMETIC & ~r::BF16)
SPMD_SPELL(asc_lt, LT, r::ARITHMETIC)
SPMD_SPELL(asc_le, LE, r::ARITHMETIC)
SPMD_SPELL(asc_gt, GT, r::ARITHMETIC)
SPMD_SPELL(asc_ge, GE, r::ARITHMETIC)
#undef SPMD_SPELL

// Sums of 16-bit integers have 32 bits.
#define SPMD_SPELL(name, Name)                                                                         \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        SPMD_TAKES(r::INT16 | r::INT32 | r::FLOATS);                                                   \
        AscendC::Reg::Name<r::ReduceType::SUM>(dst, src, mask);                                        \
    }
SPMD_SPELL(asc_reduce_sum, Reduce)
SPMD_SPELL(asc_reduce_sum_datablock, ReduceDataBlock)
#undef SPMD_SPELL

#define SPMD_SPELL(name, bin, type)                                                                    \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        namespace Reg = AscendC::Reg;                                                                  \
        Reg::Histograms<T, U, Reg::HistogramsBinType::bin, Reg::HistogramsType::type>(dst, src, mask); \
    }
SPMD_SPELL(asc_frequency_histogram_bin0, BIN0, FREQUENCY)
SPMD_SPELL(asc_frequency_histogram_bin1, BIN1, FREQUENCY)
SPMD_SPELL(asc_cumulative_histogram_bin0, BIN0, ACCUMULATE)
SPMD_SPELL(asc_cumulative_histogram_bin1, BIN1, ACCUMULATE)
#undef SPMD_SPELL

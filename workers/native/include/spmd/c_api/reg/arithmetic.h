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

SPMD_UNARY(asc_abs, I8 | I16 | I32 | FLOATS, Abs)
SPMD_UNARY(asc_neg, I8 | I16 | I32 | FLOATS, Neg)
SPMD_UNARY(asc_relu, I32 | FLOATS, Relu)
SPMD_UNARY(asc_not, UP_TO_32 | FLOATS, Not)
SPMD_UNARY(asc_exp, FLOATS, Exp)
SPMD_UNARY(asc_ln, FLOATS, Ln)
SPMD_UNARY(asc_sqrt, FLOATS, Sqrt)
SPMD_UNARY(asc_ceil, FLOATS | BF16, Truncate<T, RoundMode::CAST_CEIL>)
SPMD_UNARY(asc_floor, FLOATS | BF16, Truncate<T, RoundMode::CAST_FLOOR>)
SPMD_UNARY(asc_rint, FLOATS | BF16, Truncate<T, RoundMode::CAST_RINT>)
SPMD_UNARY(asc_round, FLOATS | BF16, Truncate<T, RoundMode::CAST_ROUND>)
SPMD_UNARY(asc_trunc, FLOATS | BF16, Truncate<T, RoundMode::CAST_TRUNC>)
SPMD_UNARY(asc_pair_reduce_sum, FLOATS, PairReduceElem)
SPMD_UNARY(asc_reduce_max, INT16 | INT32 | FLOATS, Reduce<ReduceType::MAX>)
SPMD_UNARY(asc_reduce_min, INT16 | INT32 | FLOATS, Reduce<ReduceType::MIN>)
SPMD_UNARY(asc_reduce_max_datablock, INT16 | INT32 | FLOATS, ReduceDataBlock<ReduceType::MAX>)
SPMD_UNARY(asc_reduce_min_datablock, INT16 | INT32 | FLOATS, ReduceDataBlock<ReduceType::MIN>)

SPMD_BINARY(asc_add, ARITHMETIC, Add)
SPMD_BINARY(asc_sub, ARITHMETIC, Sub)
SPMD_BINARY(asc_mul, ARITHMETIC & ~INT8, Mul)
SPMD_BINARY(asc_div, INT16 | INT32 | FLOATS, Div)
SPMD_BINARY(asc_max, ARITHMETIC, Max)
SPMD_BINARY(asc_min, ARITHMETIC, Min)
SPMD_BINARY(asc_prelu, FLOATS, Prelu)
SPMD_BINARY(asc_abs_sub, FLOATS, AbsSub)
SPMD_BINARY(asc_madd, FLOATS, MulDstAdd)

SPMD_WITH_SCALAR(asc_add_scalar, ARITHMETIC, Adds, T)
SPMD_WITH_SCALAR(asc_mul_scalar, INT16 | INT32 | FLOATS, Muls, T)
SPMD_WITH_SCALAR(asc_max_scalar, ARITHMETIC, Maxs, T)
SPMD_WITH_SCALAR(asc_min_scalar, ARITHMETIC & ~BF16, Mins, T)
SPMD_WITH_SCALAR(asc_leakyrelu, FLOATS, LeakyRelu, T)
SPMD_WITH_SCALAR(asc_axpy, FLOATS, Axpy, T)
SPMD_WITH_SCALAR(asc_shiftleft_scalar, UP_TO_32, ShiftLefts, int16_t)
SPMD_WITH_SCALAR(asc_shiftright_scalar, UP_TO_32, ShiftRights, int16_t)
#undef SPMD_UNARY
#undef SPMD_BINARY
#undef SPMD_WITH_SCALAR

#define SPMD_SPELL(name, types, Name)                                                                   \
    template <typename T>                                                                               \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<T>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_TAKES(types);                                                                              \
        AscendC::Reg::Name(bits(dst), bits(src0), bits(src1), mask);                                    \
    }
SPMD_SPELL(asc_and, ARITHMETIC | FP8, And)
SPMD_SPELL(asc_or, UP_TO_32 | FLOATS, Or)
SPMD_SPELL(asc_xor, UP_TO_32, Xor)
SPMD_SPELL(asc_select, ARITHMETIC | FP8 | HIF8, Select)
#undef SPMD_SPELL

#define SPMD_SPELL(name, Name)                                                                          \
    template <typename T, typename U>                                                                   \
    __simd_callee__ inline void name(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<T>& src0, \
                                     const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                   \
        SPMD_TAKES(UP_TO_32);                                                                           \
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
        SPMD_TAKES(U32);                                                                                          \
        AscendC::Reg::Name(carry, dst, src0, src1, mask);                                                         \
    }                                                                                                             \
    template <typename T>                                                                                         \
    __simd_callee__ inline void name##c(vector_bool& carry, spmd::reg::RegTensor<T>& dst,                         \
                                        const spmd::reg::RegTensor<T>& src0, const spmd::reg::RegTensor<T>& src1, \
                                        const vector_bool& carry_src, const vector_bool& mask)                    \
    {                                                                                                             \
        SPMD_TAKES(U32);                                                                                          \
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
        SPMD_TAKES(F16);                                                                                               \
        AscendC::Reg::MulsCast<T, U, float, RegLayout::layout>(dst, src, value, mask);                                 \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    __simd_callee__ inline void asc_exp_sub##suffix(spmd::reg::RegTensor<T>& dst, const spmd::reg::RegTensor<U>& src0, \
                                                    const spmd::reg::RegTensor<U>& src1, const vector_bool& mask)      \
    {                                                                                                                  \
        SPMD_TAKES(F32);                                                                                               \
        AscendC::Reg::ExpSub<T, U, RegLayout::layout>(dst, src0, src1, mask);                                          \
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
        SPMD_TAKES(ARITHMETIC);                                                                     \
        AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, src, value, mask);                   \
    }
SPMD_SPELL(asc_eq, EQ, ARITHMETIC)
SPMD_SPELL(asc_ne, NE, ARITHMETIC & ~BF16)
SPMD_SPELL(asc_lt, LT, ARITHMETIC)
SPMD_SPELL(asc_le, LE, ARITHMETIC)
SPMD_SPELL(asc_gt, GT, ARITHMETIC)
SPMD_SPELL(asc_ge, GE, ARITHMETIC)
#undef SPMD_SPELL

// Sums of 16-bit integers have 32 bits.
#define SPMD_SPELL(name, Name)                                                                         \
    template <typename U, typename T>                                                                  \
    __simd_callee__ inline void name(spmd::reg::RegTensor<U>& dst, const spmd::reg::RegTensor<T>& src, \
                                     const vector_bool& mask)                                          \
    {                                                                                                  \
        SPMD_TAKES(INT16 | INT32 | FLOATS);                                                            \
        AscendC::Reg::Name<ReduceType::SUM>(dst, src, mask);                                           \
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

// Arithmetic and logic on one tensor or two, element by element.
#pragma once
#include "spmd/elements/tensor_rules.h"
#include "spmd/tensor/elementwise.h"

namespace spmd::tensor {

// An operation is its rule and the types that each chip has it for.
template <typename Rule, uint32_t on_3510, uint32_t on_2201, Sharing sharing = Sharing::Usual>
struct Operation {
    template <typename Form, typename T>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<T>& src)
    {
        require_type<T, on_3510, on_2201, Form::IS_MASKED>();
        map(form.selection, Applying<Rule>(), form.template strip<0>(dst), form.template strip<1>(src));
    }

    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<T>& src0, const Tensor<U>& src1)
    {
        require_type<T, on_3510, on_2201, Form::IS_MASKED>();
        map<is_in<T>(FLOATS | S32) ? sharing : Sharing::Usual>(
            form.selection, Applying<Rule>(), form.template strip<0>(dst), form.template strip<1>(src0),
            form.template strip<2>(src1));
    }
};

// With a count, arch 2201 accepts other types than its 16-bit integers, but still counts 16-bit elements. The manual
// says so of 32-bit integers, and operators also pass bytes.
template <typename Rule>
struct Bitwise {
    template <typename Form, typename T>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<T>& src0, const Tensor<T>& src1)
    {
        if constexpr (!ARCH_3510 && !Form::IS_MASKED && is_in<T>((INTEGERS | FLOATS | BOOL) & ~(S16 | U16))) {
            issue(form, dst.template ReinterpretCast<uint16_t>(), src0.template ReinterpretCast<uint16_t>(),
                  src1.template ReinterpretCast<uint16_t>());
        } else {
            Operation<Rule, INTEGERS, S16 | U16>::issue(form, dst, src0, src1);
        }
    }
};

// The manual forbids negative shifts. Only `check` looks for them, as that takes a test for each element.
template <typename Shift>
struct ByElement {
    template <typename T, typename Bits>
    static T apply(T x, Bits bits)
    {
        if (CHECKED && bits < 0) spmd_warn("negative-shift", bits, 0, 0);
        return tensor::apply<Shift>(x, bits);
    }
};

constexpr uint32_t ON_2201 = S16 | S32 | FLOATS;

template <typename Rule, uint32_t on_3510, uint32_t on_2201 = ON_2201>
using Accumulating = Operation<Rule, on_3510, on_2201, Sharing::SecondAccumulates>;

namespace operation {

using Abs = Operation<rule::Abs, SIGNED_INTEGERS | FLOATS, FLOATS | also_on_3002(S16)>;
using Neg = Operation<rule::Neg, SIGNED_INTEGERS | FLOATS, NO_TYPE>;
using Not = Operation<rule::Not, INTEGERS | FLOATS, S16 | U16>;
using Relu = Operation<rule::Relu, FLOATS | S32 | S64, FLOATS | S32>;
using Add = Accumulating<rule::Add, NUMBERS | COMPLEX>;
using Sub = Accumulating<rule::Sub, NUMBERS | COMPLEX>;
using Mul = Accumulating<rule::Mul, (NUMBERS | COMPLEX) & ~INTEGERS_8>;
using Max = Accumulating<rule::Max, NUMBERS>;
using Min = Accumulating<rule::Min, NUMBERS>;
using AddRelu = Accumulating<ThenRelu<rule::Add>, S16 | FLOATS | INTEGERS_64, S16 | FLOATS>;
using SubRelu = Accumulating<ThenRelu<rule::Sub>, S16 | FLOATS | INTEGERS_64, S16 | FLOATS>;
using And = Bitwise<rule::And>;
using Or = Bitwise<rule::Or>;
using AbsSub = Operation<rule::AbsSub, FLOATS, NO_TYPE>;
using Prelu = Operation<rule::LeakyRelu, FLOATS, NO_TYPE>;

template <typename T, bool exact>
using Exp = Operation<Approximating<rule::Exp, T, exact>, FLOATS, FLOATS>;
template <typename T, bool exact>
using Ln = Operation<Approximating<rule::Ln, T, exact>, FLOATS, FLOATS>;
template <typename T, bool exact>
using Sqrt = Operation<Approximating<rule::Sqrt, T, exact>, FLOATS, FLOATS>;
template <typename T, bool exact>
using Rsqrt = Operation<Approximating<rule::Rsqrt, T, exact>, FLOATS, FLOATS>;
template <typename T, bool exact>
using Reciprocal =
    Operation<std::conditional_t<is_float<T>, Approximating<rule::Reciprocal, T, exact>, WholeReciprocal>,
              FLOATS | INTEGERS_64, FLOATS>;
template <typename T, bool exact = false>
using Div = Operation<Approximating<rule::Div, T, exact>, (INTEGERS & ~INTEGERS_8) | FLOATS | COMPLEX, FLOATS>;

}  // namespace operation

// What `x + y` gives: LocalTensor's assignment computes it over the whole destination.
template <typename Op, typename T>
struct Expression {
    using SpmdExpression = void;
    Tensor<T> left, right;

    void store_in(const Tensor<T>& dst) const
    {
        constexpr bool counts_halves = !ARCH_3510 && is_one_of<Op, operation::And, operation::Or>;
        Op::issue(Counted{first(counts_halves ? (dst.GetLength() + 1) / 2 : dst.GetSize())}, dst, left, right);
    }
};

}  // namespace spmd::tensor

// The parameters that end a call with a mask, and the form that they make.
#define SPMD_REPEATS(Params) spmd::tensor::Mask mask, int64_t repeatTime, const Params &repeatParams
#define SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams) \
    spmd::tensor::repeated(spmd::tensor::masked<isSetMask>(mask, repeatTime), repeatParams)

namespace AscendC {

#define SPMD_DST_SRC const LocalTensor<T>&dst, const LocalTensor<T>&src
#define SPMD_DST_SRC0_SRC1 const LocalTensor<T>&dst, const LocalTensor<T>&src0, const LocalTensor<T>&src1

#define SPMD_CALL_WITH_COUNT(Name, OPERANDS, ...)                                                             \
    template <typename T>                                                                                     \
    __aicore__ inline void Name(OPERANDS, int32_t count)                                                      \
    {                                                                                                         \
        spmd::tensor::operation::Name::issue(spmd::tensor::Counted{spmd::tensor::first(count)}, __VA_ARGS__); \
    }
#define SPMD_CALL_WITH_MASK(Name, OPERANDS, Params, ...)                                                             \
    template <typename T, bool isSetMask = true>                                                                     \
    __aicore__ inline void Name(OPERANDS, SPMD_REPEATS(Params))                                                      \
    {                                                                                                                \
        spmd::tensor::operation::Name::issue(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), __VA_ARGS__); \
    }
#define SPMD_CONFIGURED(Name, DEFAULT, OPERANDS, Params, ...)                                          \
    struct Name##Config {                                                                              \
        Name##Algo algo = Name##Algo::INTRINSIC;                                                       \
    };                                                                                                 \
    inline constexpr Name##Config DEFAULT;                                                             \
    template <typename T, const Name##Config& config = DEFAULT>                                        \
    __aicore__ inline void Name(OPERANDS, int32_t count)                                               \
    {                                                                                                  \
        spmd::tensor::require_algorithm<PrimT<T>, config.algo>();                                      \
        using Op = spmd::tensor::operation::Name<PrimT<T>, spmd::rule::keeps_subnormals(config.algo)>; \
        Op::issue(spmd::tensor::Counted{spmd::tensor::first(count)}, __VA_ARGS__);                     \
    }                                                                                                  \
    template <typename T, bool isSetMask = true, const Name##Config& config = DEFAULT>                 \
    __aicore__ inline void Name(OPERANDS, SPMD_REPEATS(Params))                                        \
    {                                                                                                  \
        spmd::tensor::require_algorithm<PrimT<T>, config.algo>();                                      \
        using Op = spmd::tensor::operation::Name<PrimT<T>, spmd::rule::keeps_subnormals(config.algo)>; \
        Op::issue(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), __VA_ARGS__);              \
    }
#define SPMD_ON_ONE(Name)                              \
    SPMD_CALL_WITH_COUNT(Name, SPMD_DST_SRC, dst, src) \
    SPMD_CALL_WITH_MASK(Name, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
#define SPMD_ON_TWO(Name)                                           \
    SPMD_CALL_WITH_COUNT(Name, SPMD_DST_SRC0_SRC1, dst, src0, src1) \
    SPMD_CALL_WITH_MASK(Name, SPMD_DST_SRC0_SRC1, BinaryRepeatParams, dst, src0, src1)
#define SPMD_OPERATOR(sign, Op)                                                        \
    template <typename T>                                                              \
    inline auto operator sign(const LocalTensor<T>& left, const LocalTensor<T>& right) \
    {                                                                                  \
        return spmd::tensor::Expression<spmd::tensor::operation::Op, T>{left, right};  \
    }

// clang-format off
SPMD_ON_ONE(Abs) SPMD_ON_ONE(Not) SPMD_ON_ONE(Relu)
SPMD_ON_TWO(Add) SPMD_ON_TWO(Sub) SPMD_ON_TWO(Mul) SPMD_ON_TWO(Max) SPMD_ON_TWO(Min)
SPMD_ON_TWO(And) SPMD_ON_TWO(Or) SPMD_ON_TWO(AddRelu) SPMD_ON_TWO(SubRelu)
SPMD_CALL_WITH_COUNT(Neg, SPMD_DST_SRC, dst, src)
SPMD_CALL_WITH_COUNT(AbsSub, SPMD_DST_SRC0_SRC1, dst, src0, src1)
SPMD_CALL_WITH_COUNT(Prelu, SPMD_DST_SRC0_SRC1, dst, src0, src1)
SPMD_CONFIGURED(Exp, DEFAULT_EXP_CONFIG, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
SPMD_CONFIGURED(Ln, DEFAULT_LN_CONFIG, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
SPMD_CONFIGURED(Sqrt, DEFAULT_SQRT_CONFIG, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
SPMD_CONFIGURED(Rsqrt, DEFAULT_RSQRT_CONFIG, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
SPMD_CONFIGURED(Reciprocal, DEFAULT_RECIPROCAL_CONFIG, SPMD_DST_SRC, UnaryRepeatParams, dst, src)
SPMD_CONFIGURED(Div, DEFAULT_DIV_CONFIG, SPMD_DST_SRC0_SRC1, BinaryRepeatParams, dst, src0, src1)
SPMD_OPERATOR(+, Add) SPMD_OPERATOR(-, Sub) SPMD_OPERATOR(*, Mul) SPMD_OPERATOR(/, Div<PrimT<T>>)
SPMD_OPERATOR(&, And) SPMD_OPERATOR(|, Or)
    // clang-format on

    template <typename T, typename U>
    __aicore__ inline void Abs(const LocalTensor<T>& dst, const LocalTensor<Complex<U>>& src, int32_t count)
{
    namespace t = spmd::tensor;
    t::require_type<Complex<U>, t::COMPLEX, t::NO_TYPE>();
    static_assert(std::is_same_v<T, U>, "the size of a complex number has the type of its parts");
    t::map(t::first(count), t::Applying<spmd::rule::Abs>(), t::dense(dst), t::dense(src));
}

#define SPMD_SHIFT(Name)                                                                                           \
    template <typename T, typename U>                                                                              \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<U>& src1, \
                                int32_t count)                                                                     \
    {                                                                                                              \
        namespace t = spmd::tensor;                                                                                \
        static_assert(t::is_in<U>(t::S8 | t::S16 | t::S32 | t::S64) && sizeof(PrimT<U>) == sizeof(PrimT<T>),       \
                      "the shifts must be signed integers as wide as the elements");                               \
        using Shift = t::Operation<t::ByElement<spmd::rule::Name>, t::INTEGERS, t::NO_TYPE>;                       \
        Shift::issue(t::Counted{t::first(count)}, dst, src0, src1);                                                \
    }
SPMD_SHIFT(ShiftLeft)
SPMD_SHIFT(ShiftRight)

// dst0 gets the low half of each product, and dst1 the high.
template <typename Given>
__aicore__ inline void Mull(const LocalTensor<Given>& dst0, const LocalTensor<Given>& dst1,
                            const LocalTensor<Given>& src0, const LocalTensor<Given>& src1, int32_t count)
{
    using T = PrimT<Given>;
    namespace t = spmd::tensor;
    t::require_type<T, t::S32 | t::U32, t::NO_TYPE>();
    spmd::require_range("element-count", count, 0, INT32_MAX);
    const uint64_t bytes = count * sizeof(T);
    T *low = dst0.data(), *high = dst1.data(), *a = src0.data(), *b = src1.data();
    const spmd::Operand operands[] = {dst0.operand(spmd::WRITTEN, bytes), dst1.operand(spmd::WRITTEN, bytes),
                                      src0.operand(spmd::READ, bytes), src1.operand(spmd::READ, bytes)};
    spmd::issue_flow(spmd::Pipe::V, operands, [=](spmd::Flow& flow) {
        for (int32_t i = 0; i < count; ++i) {
            flow.next();
            const uint64_t product = uint64_t(flow.read(2, a + i)) * uint64_t(flow.read(3, b + i));
            flow.write(0, low + i, T(product));
            flow.write(1, high + i, T(product >> 32));
        }
    });
}

#undef SPMD_DST_SRC
#undef SPMD_DST_SRC0_SRC1
#undef SPMD_CALL_WITH_COUNT
#undef SPMD_CALL_WITH_MASK
#undef SPMD_CONFIGURED
#undef SPMD_ON_ONE
#undef SPMD_ON_TWO
#undef SPMD_OPERATOR
#undef SPMD_SHIFT

}  // namespace AscendC

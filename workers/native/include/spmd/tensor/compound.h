// Operations that do two things to each element: multiply and add, or compute and convert.
#pragma once
#include "spmd/tensor/casts.h"
#include "spmd/tensor/scalar_operands.h"

namespace spmd::tensor::operation {

// The sum may be wider than the factors.
template <typename Form, typename T, typename U, uint32_t on_3510>
constexpr void require_sum_and_factors()
{
    require_type<U, on_3510, FLOATS, Form::IS_MASKED>();
    static_assert(std::is_same_v<T, U> || (std::is_same_v<T, float> && std::is_same_v<U, half>),
                  "the destination must have the type of the sources, or be float for sources of half");
}

struct Axpy {
    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<U>& src, U scalar)
    {
        require_sum_and_factors<Form, T, U, FLOATS | BF16 | INTEGERS_64>();
        const auto sum = form.template strip<0>(dst);
        const auto add = [=](U x, T old) { return tensor::apply<MultiplyThenAdd>(T(x), T(scalar), old); };
        map<Sharing::LastIsResult>(form.selection, add, sum, form.template strip<1>(src), sum);
    }
};

struct MulAddDst {
    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<U>& src0, const Tensor<U>& src1)
    {
        require_sum_and_factors<Form, T, U, FLOATS | INTEGERS_64>();
        const auto sum = form.template strip<0>(dst);
        const auto add = [](U a, U b, T old) { return tensor::apply<MultiplyThenAdd>(T(a), T(b), old); };
        map<Sharing::LastIsResult>(form.selection, add, sum, form.template strip<1>(src0), form.template strip<2>(src1),
                                   sum);
    }
};

template <typename Rule, uint32_t on_3510>
struct ScalingResult {
    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<U>& src0, const Tensor<U>& src1)
    {
        require_type<T, on_3510, FLOATS, Form::IS_MASKED>();
        static_assert(std::is_same_v<T, U>, "the operands must have one element type");
        const auto result = form.template strip<0>(dst);
        const auto scale = [](T a, T b, T old) { return tensor::apply<Rule>(a, old, b); };
        map<Sharing::LastIsResult>(form.selection, scale, result, form.template strip<1>(src0),
                                   form.template strip<2>(src1), result);
    }
};

using FusedMulAdd = ScalingResult<MultiplyThenAdd, FLOATS | BF16 | INTEGERS_64>;
using MulAddRelu = ScalingResult<ThenRelu<MultiplyThenAdd>, FLOATS | INTEGERS_64>;
using FusedMulAddRelu = MulAddRelu;

template <typename Rule, bool has_relu>
struct ThenCast {
    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<U>& src0, const Tensor<U>& src1)
    {
        constexpr bool on_both = has_relu ? (is_in<U>(F16 | S16) && is_in<T>(S8)) || (is_in<U>(F32) && is_in<T>(F16))
                                          : is_in<U>(F16) && is_in<T>(INTEGERS_8);
        static_assert(on_both || (ARCH_3510 && is_in<U>(S64) && is_in<T>(F32 | S32)),
                      "this operation does not take these element types on the chosen chip");
        static_assert(!Form::IS_MASKED || !is_in<U>(S64) || (has_relu && is_in<T>(F32)),
                      "this element type works only with a count, not a mask");
        // A sum of int16_t does not wrap on its way to int8_t.
        using Wide = std::conditional_t<is_in<U>(S16), int32_t, U>;
        const auto compute = [](U a, U b) {
            return cast_element<T, Round::Even>(tensor::apply<Rule>(Wide(a), Wide(b)));
        };
        map(form.selection, compute, form.template strip<0>(dst), form.template strip<1>(src0),
            form.template strip<2>(src1));
    }
};

using AddReluCast = ThenCast<ThenRelu<rule::Add>, true>;
using SubReluCast = ThenCast<ThenRelu<rule::Sub>, true>;
using MulCast = ThenCast<rule::Mul, false>;

struct AddDeqRelu {
    template <typename Form, typename T, typename U>
    static void issue(const Form& form, const Tensor<T>& dst, const Tensor<U>& src0, const Tensor<U>& src1)
    {
        static_assert(std::is_same_v<T, half> && std::is_same_v<U, int32_t>, "AddDeqRelu converts int32_t to half");
        if (!ARCH_3510) check_reserve_used();
        const auto compute = [scaled = Dequantise()](U a, U b) {
            return rule::Relu::apply(scaled(tensor::apply<rule::Add>(a, b)));
        };
        map(form.selection, compute, form.template strip<0>(dst), form.template strip<1>(src0),
            form.template strip<2>(src1));
    }
};

}  // namespace spmd::tensor::operation

namespace AscendC {

#define SPMD_COMPOUND_CALL(Name, U, ...)                                                                           \
    template <__VA_ARGS__>                                                                                         \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, \
                                int32_t count)                                                                     \
    {                                                                                                              \
        spmd::tensor::operation::Name::issue(spmd::tensor::Counted{spmd::tensor::first(count)},                    \
                                             spmd::tensor::plain(dst), spmd::tensor::plain(src0),                  \
                                             spmd::tensor::plain(src1));                                           \
    }                                                                                                              \
    template <__VA_ARGS__, bool isSetMask = true>                                                                  \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, \
                                SPMD_REPEATS(BinaryRepeatParams))                                                  \
    {                                                                                                              \
        spmd::tensor::operation::Name::issue(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams),             \
                                             spmd::tensor::plain(dst), spmd::tensor::plain(src0),                  \
                                             spmd::tensor::plain(src1));                                           \
    }
SPMD_COMPOUND_CALL(FusedMulAdd, T, typename T)
SPMD_COMPOUND_CALL(MulAddRelu, T, typename T)
SPMD_COMPOUND_CALL(FusedMulAddRelu, T, typename T)
SPMD_COMPOUND_CALL(MulAddDst, U, typename T, typename U)
SPMD_COMPOUND_CALL(AddReluCast, U, typename T, typename U)
SPMD_COMPOUND_CALL(SubReluCast, U, typename T, typename U)
SPMD_COMPOUND_CALL(MulCast, U, typename T, typename U)
SPMD_COMPOUND_CALL(AddDeqRelu, U, typename T, typename U)
#undef SPMD_COMPOUND_CALL

template <bool isSetMask, typename T, typename U>
__aicore__ inline void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                                  SPMD_REPEATS(BinaryRepeatParams))
{
    spmd::tensor::operation::AddDeqRelu::issue(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams),
                                               spmd::tensor::plain(dst), spmd::tensor::plain(src0),
                                               spmd::tensor::plain(src1));
}

template <typename T, typename U>
__aicore__ inline void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, spmd::Element<U> scalarValue,
                            int32_t count)
{
    spmd::tensor::operation::Axpy::issue(spmd::tensor::Counted{spmd::tensor::first(count)}, dst, src, scalarValue);
}

template <typename T, typename U, bool isSetMask = true>
__aicore__ inline void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, spmd::Element<U> scalarValue,
                            SPMD_REPEATS(UnaryRepeatParams))
{
    spmd::tensor::operation::Axpy::issue(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src,
                                         scalarValue);
}

template <typename Dst, typename Src>
__aicore__ inline void ExpSub(const LocalTensor<Dst>& dst, const LocalTensor<Src>& src0, const LocalTensor<Src>& src1,
                              uint32_t count)
{
    using T = PrimT<Dst>;
    using U = PrimT<Src>;
    namespace t = spmd::tensor;
    t::require_type<T, t::FLOATS, t::NO_TYPE>();
    t::require_type<U, t::FLOATS, t::NO_TYPE>();
    const auto power = [](U a, U b) {
        const float wide = t::Approximating<spmd::rule::Exp, float>::apply(float(a) - float(b));
        return spmd::convert<T>(wide, spmd::cast_saturates<T, float>(true));
    };
    t::map(t::first(count), power, t::dense(dst), t::dense(src0), t::dense(src1));
}

template <typename T0 = BinaryDefaultType, typename T1 = BinaryDefaultType,
          const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename T, typename Left, typename Right>
__aicore__ inline void MulsCast(const LocalTensor<T>& dst, const Left& src0, const Right& src1, uint32_t count)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::F16, t::NO_TYPE>();
    t::require_type<t::SourceOf<Left, Right>, t::F32, t::NO_TYPE>();
    const t::Counted form{t::first(count)};
    const auto product = [](float a, float b) { return t::cast_element<T, spmd::Round::Away>(a * b); };
    t::bind_scalar<config.scalarTensorIndex>(form, product, src0, src1,
                                             [&](const auto& function, const auto&... sources) {
                                                 t::map(form.selection, function, t::dense(dst), sources...);
                                             });
}

}  // namespace AscendC

// Operations on a tensor and a scalar. On arch 3510 the scalar may come first, and may be an element of a tensor.
#pragma once
#include "spmd/tensor/arithmetic.h"

// Programs name it with and without the namespace.
struct BinaryDefaultType;

namespace AscendC {

using ::BinaryDefaultType;

struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;

}  // namespace AscendC

namespace spmd::tensor {

template <typename T>
struct ElementOf {
    using Type = void;
};

template <typename T>
struct ElementOf<Tensor<T>> {
    using Type = PrimT<T>;
};

template <typename T>
constexpr bool is_tensor = !std::is_void_v<typename ElementOf<T>::Type>;

// The element type of two operands, of which at least one is a tensor.
template <typename Left, typename Right>
using SourceOf = typename ElementOf<std::conditional_t<is_tensor<Left>, Left, Right>>::Type;

// A call may name its element type, or leave it to be deduced.
template <typename Named, typename T>
constexpr bool names = is_one_of<Named, BinaryDefaultType, T>;

// Calls `issue(function, strips...)` for `function(left, right)`, with a plain scalar captured in the function.
template <int scalar_index, typename Form, typename Function, typename Left, typename Right, typename Issue>
inline void bind_scalar(const Form& form, Function function, const Left& left, const Right& right, const Issue& issue)
{
    using T = SourceOf<Left, Right>;
    static_assert(!std::is_void_v<T>, "one of the two sources must be a tensor");
    static_assert(ARCH_3510 || (is_tensor<Left> && !is_tensor<Right>),
                  "on the chosen chip the tensor comes first, and the scalar cannot be a tensor's element");
    if constexpr (!is_tensor<Right>) {
        issue([function, scalar = T(right)](T x) { return function(x, scalar); }, form.template strip<1>(left));
    } else if constexpr (!is_tensor<Left>) {
        issue([function, scalar = T(left)](T x) { return function(scalar, x); }, form.template strip<1>(right));
    } else {
        static_assert(std::is_same_v<Left, Right>, "the two sources must have one element type");
        static_assert(scalar_index == 0 || scalar_index == 1, "scalarTensorIndex must be 0 or 1");
        issue(function, scalar_index == 0 ? broadcast(left) : form.template strip<1>(left),
              scalar_index == 1 ? broadcast(right) : form.template strip<1>(right));
    }
}

template <typename Rule, uint32_t on_3510, uint32_t on_2201>
struct WithScalar {
    template <typename Named, int scalar_index = 1, typename Form, typename T, typename Left, typename Right>
    static void issue(const Form& form, const Tensor<T>& dst, const Left& left, const Right& right)
    {
        require_type<T, on_3510, on_2201, Form::IS_MASKED>();
        static_assert(names<Named, T> && is_one_of<SourceOf<Left, Right>, PrimT<T>, void>,
                      "the operands must have one element type");
        bind_scalar<scalar_index>(form, Applying<Rule>(), left, right,
                                  [&](const auto& function, const auto&... sources) {
                                      map(form.selection, function, form.template strip<0>(dst), sources...);
                                  });
    }
};

template <typename Rule>
struct Shift {
    template <typename Named, typename Form, typename T = PrimT<Named>>
    static void issue(const Form& form, const Tensor<Named>& dst, const Tensor<Named>& src, T bits, bool rounds = false)
    {
        if constexpr (std::is_signed_v<T> || !ARCH_3510) {
            require_within("scalarValue", bits, 0, ARCH_3510 ? most_of<T> : 8 * sizeof(T));
        }
        if constexpr (ARCH_3510) {
            require_equal("roundEn", rounds, false);
        } else if constexpr (Form::IS_MASKED && std::is_same_v<Rule, rule::ShiftRight>) {
            if (rounds) return Shift<RoundingShiftRight>::template issue<Named>(form, dst, src, bits);
        }
        WithScalar<Rule, INTEGERS, INTEGERS & WORDS>::template issue<Named>(form, dst, src, bits);
    }
};

constexpr uint32_t WITH_SCALARS = NUMBERS & ~(U16 | U32);

namespace operation {

template <typename T>
using Adds = WithScalar<rule::Add, WITH_SCALARS | COMPLEX, ON_2201>;
template <typename T>
using Subs = WithScalar<rule::Sub, WITH_SCALARS | COMPLEX, NO_TYPE>;
template <typename T>
using Muls = WithScalar<rule::Mul, (WITH_SCALARS | COMPLEX) & ~INTEGERS_8, ON_2201>;
template <typename T>
using Divs = WithScalar<Approximating<rule::Div, T>, FLOATS | INTEGERS_64 | COMPLEX, NO_TYPE>;
template <typename T>
using Maxs = WithScalar<rule::Max, WITH_SCALARS, ON_2201>;
template <typename T>
using Mins = WithScalar<rule::Min, WITH_SCALARS, ON_2201>;
template <typename T>
using Ands = WithScalar<rule::And, S16 | U16 | INTEGERS_64, NO_TYPE>;
template <typename T>
using Ors = WithScalar<rule::Or, S16 | U16 | INTEGERS_64, NO_TYPE>;
using LeakyRelu = WithScalar<rule::LeakyRelu, FLOATS, FLOATS>;
using ShiftLeft = Shift<rule::ShiftLeft>;
using ShiftRight = Shift<rule::ShiftRight>;

}  // namespace operation
}  // namespace spmd::tensor

namespace AscendC {

#define SPMD_OPERANDS const LocalTensor<T>&dst, const LocalTensor<T>&src, PrimT<T> scalarValue
#define SPMD_COUNTED_FORM(isSetMask, count) \
    spmd::tensor::Counted { spmd::tensor::first_or_register<isSetMask>(count) }

// A call may name the scalar's type after the tensor's.
#define SPMD_WITH_SCALAR_TYPE(Name)                                                              \
    template <typename T, typename U, bool isSetMask = true>                                     \
    __aicore__ inline void Name(SPMD_OPERANDS, int32_t count)                                    \
    {                                                                                            \
        static_assert(std::is_same_v<PrimT<T>, U>, "the operands must have one element type");   \
        Name<T, isSetMask>(dst, src, scalarValue, count);                                        \
    }                                                                                            \
    template <typename T, typename U, bool isSetMask = true, typename... Flag>                   \
    __aicore__ inline void Name(SPMD_OPERANDS, SPMD_REPEATS(UnaryRepeatParams), Flag... roundEn) \
    {                                                                                            \
        static_assert(std::is_same_v<PrimT<T>, U>, "the operands must have one element type");   \
        Name<T, isSetMask>(dst, src, scalarValue, mask, repeatTime, repeatParams, roundEn...);   \
    }

#define SPMD_EITHER_SIDE(Name)                                                                                 \
    template <typename Named = BinaryDefaultType, bool isSetMask = true,                                       \
              const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename T, typename Left, typename Right>   \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const Left& src0, const Right& src1, int32_t count) \
    {                                                                                                          \
        spmd::tensor::operation::Name<PrimT<T>>::template issue<Named, config.scalarTensorIndex>(              \
            SPMD_COUNTED_FORM(isSetMask, count), dst, src0, src1);                                             \
    }                                                                                                          \
    template <typename Named = BinaryDefaultType, bool isSetMask = true,                                       \
              const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename T, typename Left, typename Right>   \
    __aicore__ inline void Name(const LocalTensor<T>& dst, const Left& src0, const Right& src1,                \
                                SPMD_REPEATS(UnaryRepeatParams))                                               \
    {                                                                                                          \
        spmd::tensor::operation::Name<PrimT<T>>::template issue<Named, config.scalarTensorIndex>(              \
            SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src0, src1);                        \
    }

#define SPMD_SCALAR_LAST(Name)                                                                                      \
    template <typename T, bool isSetMask = true>                                                                    \
    __aicore__ inline void Name(SPMD_OPERANDS, int32_t count)                                                       \
    {                                                                                                               \
        spmd::tensor::operation::Name::issue<T>(SPMD_COUNTED_FORM(isSetMask, count), dst, src, scalarValue);        \
    }                                                                                                               \
    template <typename T, bool isSetMask = true>                                                                    \
    __aicore__ inline void Name(SPMD_OPERANDS, SPMD_REPEATS(UnaryRepeatParams))                                     \
    {                                                                                                               \
        spmd::tensor::operation::Name::issue<T>(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src, \
                                                scalarValue);                                                       \
    }

template <typename T, bool isSetMask = true>
__aicore__ inline void ShiftRight(SPMD_OPERANDS, SPMD_REPEATS(UnaryRepeatParams), bool roundEn)
{
    spmd::tensor::operation::ShiftRight::issue<T>(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src,
                                                  scalarValue, roundEn);
}

// clang-format off
SPMD_EITHER_SIDE(Adds) SPMD_EITHER_SIDE(Subs) SPMD_EITHER_SIDE(Muls) SPMD_EITHER_SIDE(Divs)
SPMD_EITHER_SIDE(Maxs) SPMD_EITHER_SIDE(Mins) SPMD_EITHER_SIDE(Ands) SPMD_EITHER_SIDE(Ors)
SPMD_SCALAR_LAST(LeakyRelu) SPMD_SCALAR_LAST(ShiftLeft) SPMD_SCALAR_LAST(ShiftRight)
SPMD_WITH_SCALAR_TYPE(Adds) SPMD_WITH_SCALAR_TYPE(Muls) SPMD_WITH_SCALAR_TYPE(Maxs) SPMD_WITH_SCALAR_TYPE(Mins)
SPMD_WITH_SCALAR_TYPE(LeakyRelu) SPMD_WITH_SCALAR_TYPE(ShiftLeft) SPMD_WITH_SCALAR_TYPE(ShiftRight)
// clang-format on

#undef SPMD_OPERANDS
#undef SPMD_COUNTED_FORM
#undef SPMD_WITH_SCALAR_TYPE
#undef SPMD_EITHER_SIDE
#undef SPMD_SCALAR_LAST

}  // namespace AscendC

// Vector operations on the first `count` elements of tensors.
#pragma once
#include "spmd/flow.h"
#include "spmd/tensors.h"
#include "spmd/vector_rules.h"

namespace spmd {

template <typename T>
using Tensor = AscendC::LocalTensor<T>;

template <typename T>
inline uint64_t bytes_of(int32_t count)
{
    require_range("element-count", count, 0, INT32_MAX);
    return uint64_t(count) * sizeof(T);
}

template <typename Rule, typename T>
inline void tensor_with_tensor(const Tensor<T>& result, const Tensor<T>& left, const Tensor<T>& right, int32_t count)
{
    static_assert(Rule::template takes<T>, "this operation does not take this element type on the chosen chip");
    const uint64_t bytes = bytes_of<T>(count);
    T *to = result.data(), *a = left.data(), *b = right.data();
    issue(Pipe::V, {result.operand(WRITTEN, bytes), left.operand(READ, bytes), right.operand(READ, bytes)}, [=] {
        for (int32_t i = 0; i < count; ++i) to[i] = Rule::apply(a[i], b[i]);
    });
}

template <typename Rule, typename T>
inline void tensor_with_scalar(const Tensor<T>& result, const Tensor<T>& left, T scalar, int32_t count)
{
    static_assert(Rule::template takes<T>, "this operation does not take this element type on the chosen chip");
    const uint64_t bytes = bytes_of<T>(count);
    T *to = result.data(), *a = left.data();
    issue(Pipe::V, {result.operand(WRITTEN, bytes), left.operand(READ, bytes)}, [=] {
        for (int32_t i = 0; i < count; ++i) to[i] = Rule::apply(a[i], scalar);
    });
}

}  // namespace spmd

namespace AscendC {

#define SPMD_SPELL(Name)                                                                                    \
    template <typename T>                                                                                   \
    __aicore__ inline void Name(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b, \
                                int32_t count)                                                              \
    {                                                                                                       \
        spmd::tensor_with_tensor<spmd::rule::Name>(to, a, b, count);                                        \
    }
SPMD_VECTOR_VECTOR_OPERATIONS(SPMD_SPELL)
#undef SPMD_SPELL

#define SPMD_SPELL(Name, Rule)                                                                              \
    template <typename T>                                                                                   \
    __aicore__ inline void Name(const LocalTensor<T>& to, const LocalTensor<T>& a, spmd::Element<T> scalar, \
                                int32_t count)                                                              \
    {                                                                                                       \
        spmd::tensor_with_scalar<spmd::rule::Rule>(to, a, scalar, count);                                   \
    }
SPMD_VECTOR_SCALAR_OPERATIONS(SPMD_SPELL)
#undef SPMD_SPELL

template <typename T>
__aicore__ inline void Duplicate(const LocalTensor<T>& to, spmd::Element<T> scalar, int32_t count)
{
    static_assert(spmd::ARCH_3510 || sizeof(T) == 2 || sizeof(T) == 4,
                  "this operation does not take this element type on the chosen chip");
    T* start = to.data();
    spmd::issue(spmd::Pipe::V, {to.operand(spmd::WRITTEN, spmd::bytes_of<T>(count))}, [=] {
        for (int32_t i = 0; i < count; ++i) start[i] = scalar;
    });
}

}  // namespace AscendC

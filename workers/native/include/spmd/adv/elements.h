// High-level calls that work element for element.
#pragma once
#include "spmd/adv/call.h"

namespace spmd::adv {

// A source is a tensor, a scalar, or the first element of a tensor as a scalar.
template <typename T>
struct Each {
    Tensor<T> tensor;
    Operand operand(uint32_t count) const { return reads(tensor, count); }
    T read(Flow& flow, uint32_t operand, uint32_t i) const { return flow.read(operand, tensor.data() + i); }
};

template <typename T>
struct Scalar {
    T value;
    Operand operand(uint32_t) const { return reads(Tensor<T>(), 0); }
    T read(Flow&, uint32_t, uint32_t) const { return value; }
};

template <typename T>
struct First {
    Tensor<T> tensor;
    T read(Flow& flow, uint32_t operand, uint32_t) const { return flow.read(operand, tensor.data()); }

    Operand operand(uint32_t count) const
    {
        Operand element = reads(tensor, count != 0);
        element.alignment = sizeof(T);
        return element;
    }
};

template <typename T>
inline Each<T> source(const Tensor<T>& tensor)
{
    return {tensor};
}

template <typename T>
inline Scalar<T> source(const T& value)
{
    return {value};
}

template <typename T>
constexpr bool is_tensor = false;
template <typename T>
constexpr bool is_tensor<Tensor<T>> = true;

template <typename Given, typename T>
constexpr bool is_tensor_or_scalar_of = is_one_of<Given, T, Tensor<T>>;

// The default count, which means the whole tensor. No 32-bit count converts to it. Having a default, and not separate
// overloads, halves what every program must parse.
constexpr uint64_t WHOLE = uint64_t(1) << 40;

template <typename T>
inline uint32_t count_of(const Tensor<T>& whole, uint64_t given)
{
    return given == WHOLE ? whole.GetSize() : uint32_t(given);
}

// `element(flow, i)` reads the sources, which are operands 1 and up, and gives a result.
template <Overlap overlap, typename T, typename Function, typename... Operands>
inline void fill(const Tensor<T>& dst, const Scratch& scratch, uint32_t count, Function element,
                 const Operands&... sources)
{
    check_saturation_used<T, T>();
    call(scratch, ScratchSizes::for_elements(uint64_t(count) * sizeof(T)), overlap, {writes(dst, count), sources...},
         [to = dst.data(), count, element](Flow& flow) {
             for (uint32_t i = 0; i < count; ++i) {
                 flow.next();
                 flow.write(0, to + i, element(flow, i));
             }
         });
}

template <typename Rule, Overlap overlap = Overlap::Refused, typename T, typename A>
inline void map(const Tensor<T>& dst, const Scratch& scratch, uint32_t count, A a)
{
    const auto element = [=](Flow& flow, uint32_t i) { return T(rule::on_vector_unit<Rule>(a.read(flow, 1, i))); };
    fill<overlap>(dst, scratch, count, element, a.operand(count));
}

template <typename Rule, Overlap overlap = Overlap::Refused, typename T, typename A, typename B>
inline void map(const Tensor<T>& dst, const Scratch& scratch, uint32_t count, A a, B b)
{
    const auto element = [=](Flow& flow, uint32_t i) {
        return T(rule::on_vector_unit<Rule>(a.read(flow, 1, i), b.read(flow, 2, i)));
    };
    fill<overlap>(dst, scratch, count, element, a.operand(count), b.operand(count));
}

template <typename Rule, Overlap overlap = Overlap::Refused, typename T, typename A, typename B, typename C>
inline void map(const Tensor<T>& dst, const Scratch& scratch, uint32_t count, A a, B b, C c)
{
    const auto element = [=](Flow& flow, uint32_t i) {
        return T(rule::on_vector_unit<Rule>(a.read(flow, 1, i), b.read(flow, 2, i), c.read(flow, 3, i)));
    };
    fill<overlap>(dst, scratch, count, element, a.operand(count), b.operand(count), c.operand(count));
}

// The usual call on half or float. Those that can reuse their source do so only for float.
template <typename Rule, Overlap overlap = Overlap::Refused, bool reuses_source = false, typename T>
inline void map_floats(const Tensor<T>& dst, const Tensor<T>& src, const Scratch& scratch, uint32_t count)
{
    SPMD_TAKES(half_or_float<T>);
    map<Rule, overlap>(dst, scratch, count, source(src));
    if constexpr (reuses_source && sizeof(T) == 4) spoil_source(reads(src, count), writes(dst, count));
}

}  // namespace spmd::adv

// One overload of a call. The parameters of its template, and its own, are each given in parentheses. The body is last.
#define SPMD_UNWRAP(...) __VA_ARGS__
#define SPMD_OVERLOAD(Name, Template, Parameters, ...) \
    template <SPMD_UNWRAP Template>                    \
    __aicore__ inline void Name Parameters             \
    {                                                  \
        namespace adv = spmd::adv;                     \
        __VA_ARGS__;                                   \
    }

// Two overloads that end with a count of elements: one takes a temporary buffer before that, and one does not.
// `scratch` and `count` are the names by which the body knows them.
#define SPMD_COUNTED(Name, Template, Parameters, scratch, count, ...)                                              \
    SPMD_OVERLOAD(Name, Template, (SPMD_UNWRAP Parameters, SPMD_SHARED_TMP(scratch), uint32_t count), __VA_ARGS__) \
    SPMD_OVERLOAD(Name, Template, (SPMD_UNWRAP Parameters, uint32_t count), const adv::Scratch scratch{}; __VA_ARGS__)

// The same for a call whose count may be left out. It is then the size of the tensor `whole`.
#define SPMD_COUNTED_OR_WHOLE(Name, Template, Parameters, whole, scratch, count, ...)                       \
    SPMD_OVERLOAD(Name, Template,                                                                           \
                  (SPMD_UNWRAP Parameters, SPMD_SHARED_TMP(scratch), uint64_t calCount = spmd::adv::WHOLE), \
                  const uint32_t count = adv::count_of(whole, calCount);                                    \
                  __VA_ARGS__)                                                                              \
    SPMD_OVERLOAD(Name, Template, (SPMD_UNWRAP Parameters, uint64_t calCount = spmd::adv::WHOLE),           \
                  const adv::Scratch scratch{};                                                             \
                  const uint32_t count = adv::count_of(whole, calCount); __VA_ARGS__)

// Parameters that many calls have.
#define SPMD_REUSE (typename T, bool isReuseSource = false)
#define SPMD_SHARED_TMP(scratch) const LocalTensor<uint8_t>& scratch
#define SPMD_ONE_SOURCE(dst, src) (const LocalTensor<T>& dst, const LocalTensor<T>& src)
#define SPMD_TWO_SOURCES(dst, src0, src1) \
    (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1)

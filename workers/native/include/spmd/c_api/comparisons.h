// Comparisons into UB or the compare register, and the selection by that register, in the C API.
#pragma once
#include "spmd/c_api/forms.h"
#include "spmd/tensor/comparisons.h"

namespace spmd::c_api {

using AscendC::CMPMODE;

// It runs one repeat, whatever number it is given. The bit of a lane that is off stays as it was.
template <typename T>
inline void compare_into_register(tensor::Repeated lanes, CMPMODE mode, T* src0, T* src1)
{
    lanes.selection.number = 1;
    tensor::Walk walk = lanes.selection.walk(tensor::lanes_of<T>);
    if (walk.repeats == 0) return;
    walk.last_width = walk.width_of(0);
    walk.repeats = 1;
    const tensor::Strided<T> a = lanes.strip<1>(ub(src0)), b = lanes.strip<2>(ub(src1));
    const Operand operands[] = {a.operand(READ, walk), b.operand(READ, walk)};
    check_modes_set(CoreMode::CompareMask);
    issue_flow(Pipe::V, operands, [=, held = &tensor::registers().compare_mask](Flow& flow) {
        held->origin = UINT8_MAX;
        const auto take = [&](uint32_t, uint32_t byte, uint8_t bits) {
            const uint8_t on = (walk.has_gaps ? walk.bits[byte / 8] >> byte % 8 * 8 : 0xFF) &
                               tensor::first_bits(int64_t(walk.last_width) - 8 * byte);
            held->value[byte] = (held->value[byte] & ~on) | bits;
            if (on != 0 && flow.origin < held->origin) held->origin = flow.origin;
        };
        tensor::compare_repeats(flow, 0, walk, tensor::Comparing{mode}, take, a, b);
    });
}

template <CMPMODE mode>
constexpr uint32_t COMPARABLE = tensor::FLOATS | (mode == CMPMODE::EQ ? tensor::S32 : 0);

template <CMPMODE mode, typename Bits, typename T, typename U, typename... Numbers>
inline void compare(Bits* first, T* second, U third, Numbers... numbers)
{
    static_assert(sizeof...(Numbers) == 6 + std::is_pointer_v<U>, "a comparison takes repeats and strides");
    if constexpr (std::is_pointer_v<U>) {
        require_listed<Bits, tensor::U8>();
        require_listed<T, COMPARABLE<mode>>();
        require_one_type<T*, U>();
        tensor::compare_tensors(form<3>(numbers...), ub(first), ub(second), ub(third), mode);
    } else {
        require_listed<T, tensor::FLOATS>();
        require_one_type<T, Bits>();
        compare_into_register(form<3>(third, numbers...), mode, first, second);
    }
}

template <CMPMODE mode, typename Bits, typename T, typename... Numbers>
inline void compare_with(Bits* dst, T* src, Element<T> value, Numbers... numbers)
{
    static_assert(sizeof...(Numbers) == 5, "a comparison takes repeats and strides");
    require_listed<Bits, tensor::U8>();
    require_listed<T, COMPARABLE<mode>>();
    tensor::compare_with_scalar<1>(form<2>(numbers...), ub(dst), ub(src), value, mode);
}

// Every repeat takes the same bits.
template <typename T, typename U, typename V, typename... Numbers>
inline void select(T* dst, U* src0, V* src1, Numbers... numbers)
{
    using Source = tensor::Selecting::Source;
    require_one_type<T, U, V>();
    require_listed<T, tensor::FLOATS>();
    const auto lanes = form<3>(numbers...);
    tensor::Selecting{
        lanes.selection.walk(tensor::lanes_of<T>),
        lanes.template strip<0>(ub(dst)),
        {{Source::STRIP, lanes.template strip<1>(ub(src0)), 0}, {Source::STRIP, lanes.template strip<2>(ub(src1)), 0}},
        true,
        {Source::REGISTER, {}, 0}}
        .issue();
}

}  // namespace spmd::c_api

#define SPMD_C_COMPARISON(name, MODE)                                     \
    SPMD_VECTOR_CALL(name, compare<AscendC::CMPMODE::MODE>)               \
    SPMD_VECTOR_CALL(name##_scalar, compare_with<AscendC::CMPMODE::MODE>) \
    SPMD_WITH_SYNC(name, 9, 10)                                           \
    SPMD_WITH_SYNC(name##_scalar, 8)
SPMD_C_COMPARISON(asc_eq, EQ)
SPMD_C_COMPARISON(asc_ne, NE)
SPMD_C_COMPARISON(asc_lt, LT)
SPMD_C_COMPARISON(asc_le, LE)
SPMD_C_COMPARISON(asc_gt, GT)
SPMD_C_COMPARISON(asc_ge, GE)
#undef SPMD_C_COMPARISON

SPMD_VECTOR_CALL(asc_select, select)
SPMD_WITH_SYNC(asc_select, 4)
SPMD_CALL_ON(2201, asc_get_cmp_mask, (void* dst), AscendC::GetCmpMask(spmd::c_api::ub_bytes(dst)))
SPMD_CALL_ON(2201, asc_set_cmp_mask, (void* sel_mask), AscendC::SetCmpMask(spmd::c_api::ub_bytes(sel_mask)))

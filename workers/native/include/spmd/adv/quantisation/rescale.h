// What all quantisation calls do: each element of a matrix meets the scale and the offset of its part, and is
// converted.
#pragma once
#include "spmd/adv/norms/overloads.h"
#include "spmd/elements/quantisation_rules.h"

namespace spmd::adv::quant {

template <typename T>
constexpr bool is_byte_type = is_one_of<T, int8_t, fp8_e4m3fn_t, fp8_e5m2_t, hifloat8_t>;

template <typename T>
constexpr bool is_float4 = is_one_of<T, fp4x2_e2m1_t, fp4x2_e1m2_t>;

// In the order of the manual's newer enums.
enum class Policy : int32_t { Tensor, Channel, Token, Group };

// Any other of the older calls' policies gives Policy::Tensor, which they refuse.
template <typename Older>
constexpr Policy token_or_group(Older policy)
{
    return policy == Older::PER_TOKEN ? Policy::Token : policy == Older::PER_GROUP ? Policy::Group : Policy::Tensor;
}

// A matrix in parts of `part_rows` by `part_columns`. The scales, and the offsets, are a dense matrix of the parts.
struct Parts {
    static constexpr uint32_t ALL = UINT32_MAX;

    uint32_t rows, columns, part_rows = ALL, part_columns = ALL;

    // Only AscendDequant has padding between its rows.
    uint32_t source_pitch = columns, result_pitch = columns;

    uint32_t across() const { return round_up(columns, part_columns) / part_columns; }
    uint32_t count() const { return round_up(rows, part_rows) / part_rows * across(); }
    uint64_t extent(uint64_t pitch) const { return rows == 0 ? 0 : (rows - 1) * pitch + columns; }
};

// `axis` is the one along which a group lies.
template <typename To, typename From, Policy policy, int32_t axis>
inline Parts parts_of(uint32_t rows, uint32_t columns, uint32_t group)
{
    static_assert(policy != Policy::Group || axis == 0 || axis == 1, "kDim must be 0 or 1");
    constexpr uint64_t to_block = elements_in<To>(UB_ALIGNMENT), from_block = elements_in<From>(UB_ALIGNMENT);
    require_within("m", rows, 0, INT32_MAX);
    require_within("n", columns, 0, INT32_MAX);
    require_multiple("n", columns, to_block > from_block ? to_block : from_block);
    if (policy == Policy::Tensor) return {rows, columns};
    if (policy == Policy::Channel) return {rows, columns, Parts::ALL, 1};
    if (policy == Policy::Token) return {rows, columns, 1, Parts::ALL};
    require_within("groupSize", group, 1, INT32_MAX);
    require_multiple("groupSize", group, 32);
    return axis == 0 ? Parts{rows, columns, group, 1} : Parts{rows, columns, 1, group};
}

// For the older calls by token or by group, whose calCount says how many rows there are.
template <typename To, typename From, Policy policy, int32_t axis, typename Para>
inline Parts parts_of(const Para& para)
{
    SPMD_ONLY_3510(To);
    static_assert(policy != Policy::Tensor, "the policy must be PER_TOKEN or PER_GROUP");
    require_within("n", para.n, 1, INT32_MAX);
    require_multiple("calCount", para.calCount, para.n);
    return parts_of<To, From, policy, axis>(para.calCount / para.n, para.n, para.groupSize);
}

// Adding it changes no value, not even a zero's sign.
constexpr float NO_OFFSET = -0.0f;

template <bool is_used, typename Given>
inline auto offset_if(const Given& offset)
{
    if constexpr (is_used) {
        return source(offset);
    } else {
        return source(NO_OFFSET);
    }
}

// The element type of a scale or an offset, which is a tensor or a scalar.
template <typename Given>
struct Held : Identity<Given> {};
template <typename T>
struct Held<Tensor<T>> : Identity<T> {};

template <Policy policy, typename Scale>
constexpr void check_scale()
{
    static_assert(is_tensor<Scale> == (policy != Policy::Tensor),
                  "the scale must be a scalar for PER_TENSOR, and a tensor for the other policies");
}

// These calls use a temporary buffer only on the 2201.
inline Scratch used_scratch(const Scratch& given) { return ARCH_3510 ? Scratch::not_needed() : given; }

template <typename From>
inline float read_element(Flow& flow, const From* from, uint64_t index)
{
    if constexpr (is_half_byte<From>) {
        using Packed = std::conditional_t<std::is_same_v<From, int4b_t>, int4x2_t, From>;
        return from_nibble<Packed>(flow.read(1, from + index / 2).spmd_bits >> index % 2 * 4);
    } else {
        return rule::quantity(flow.read(1, from + index));
    }
}

// The call is `Rule::apply(element, scale, offset)`, rounded in `mode`. Scale and Offset are `Each` or `Scalar`.
template <typename Rule, Round mode = Round::Even, typename To, typename From, typename Scale, typename Offset>
inline void rescale(const Tensor<To>& dst, const Tensor<From>& src, Scale scale, Offset offset, Parts parts,
                    Overlap overlap = Overlap::Refused, const Scratch& scratch = Scratch::not_needed(),
                    ScratchSizes sizes = 0)
{
    check_saturation_used<To, float>();
    const auto work = [=, to = dst.data(), from = src.data()](Flow& flow) {
        const bool saturates = cast_saturates<To, float>(true);
        for (uint64_t row = 0; row < parts.rows; ++row) {
            uint32_t part = row / parts.part_rows * parts.across(), left = parts.part_columns;
            const auto next_value = [&](uint32_t column) {
                const float value =
                    Rule::apply(read_element(flow, from, row * parts.source_pitch + column),
                                rule::quantity(scale.read(flow, 2, part)), rule::quantity(offset.read(flow, 3, part)));
                if (--left == 0) {
                    ++part;
                    left = parts.part_columns;
                }
                return value;
            };
            for (uint32_t column = 0; column < parts.columns; column += is_half_byte<To> ? 2 : 1) {
                flow.next();
                const uint64_t at = row * parts.result_pitch + column;
                if constexpr (is_half_byte<To>) {
                    const Pair<float> pair{next_value(column), next_value(column + 1)};
                    flow.write(0, to + at / 2, vector_cast<To, mode>(pair, saturates));
                } else {
                    flow.write(0, to + at, vector_cast<To, mode>(next_value(column), saturates));
                }
            }
            if (parts.result_pitch != parts.columns) {
                const To* padding = to + row * parts.result_pitch + parts.columns;
                flow.spoiled(0, padding, (parts.result_pitch - parts.columns) * sizeof(To));
            }
        }
    };
    call(scratch, sizes, overlap,
         {dst.operand(WRITTEN, bytes_for<To>(uint64_t(parts.rows) * parts.result_pitch)),
          src.operand(READ, bytes_for<From>(parts.extent(parts.source_pitch))), scale.operand(parts.count()),
          offset.operand(parts.count())},
         work);
}

}  // namespace spmd::adv::quant

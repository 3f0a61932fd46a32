// Comparisons, which give a bit for each lane, and Select, which takes one.
//
// The checker has one origin for a byte. A byte of bits counts as undefined only if all of its lanes are, because
// comparisons take whole repeats, and so the last valid lanes often share their byte with padding.
#pragma once
#include "spmd/tensor/scalar_operands.h"

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace spmd::tensor {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr uint32_t COMPARE_MASK_BYTES = sizeof(VectorModes::compare_mask.value);

// The manual lists fewer types for a tensor of bits, but operators pass these too. Only its address counts.
constexpr uint32_t HOLDS_BITS = INTEGERS | BOOL;

struct Comparing {
    CMPMODE mode;

    template <typename T>
    uint8_t operator()(T a, T b) const
    {
        // Unlike in IEEE 754, on arch 2201 a NaN is not unequal to anything.
        if (!ARCH_3510 && mode == CMPMODE::NE) return a < b || a > b;
        return compare(mode, a, b);
    }
};

// Calls `take(repeat, byte, bits)` with the flow's origin set, for each byte of bits. A lane that is off gives 0.
template <typename Function, typename T, typename... Second, typename Take>
inline void compare_repeats(Flow& flow, uint32_t first_operand, const Walk& walk, const Function& function,
                            const Take& take, const Strided<T>& first, const Strided<Second>&... second)
{
    T a[lanes_of<T>] = {}, b[lanes_of<T>] = {};
    uint8_t truths[lanes_of<T>];
    const void* const from[] = {a, b, nullptr};
    for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
        LaneOrigins origins(flow);
        load(first_operand, first, walk, repeat, a, origins);
        (load(first_operand + 1, second, walk, repeat, b, origins), ...);
        const uint32_t width = walk.width_of(repeat);
        element_loop<Function, uint8_t, T, Second...>(&function, truths, from, width);
        for (uint32_t byte = 0; byte * 8 < (walk.is_counted ? width : walk.lanes); ++byte) {
            uint8_t bits = 0, best = UINT8_MAX;
            bool has_lanes = false;
            for (uint32_t lane = byte * 8; lane < byte * 8 + 8 && lane < width; ++lane) {
                if (!walk.is_on(lane)) continue;
                bits |= truths[lane] << lane % 8;
                best = origins[lane] < best ? origins[lane] : best;
                has_lanes = true;
            }
            flow.origin = has_lanes ? best : 0;
            take(repeat, byte, bits);
        }
    }
}

template <typename Function, typename... T>
inline void compare_into(const Tensor<uint8_t>& dst, const Walk& walk, const Function& function, Strided<T>... sources)
{
    if (walk.repeats == 0) return;
    (sources.fit(walk), ...);
    (check_results_unread(result_rows(dst.data(), walk.lanes / 8, walk.lanes / 8, walk), sources, walk), ...);
    const uint64_t bits = uint64_t(walk.repeats - 1) * walk.lanes + (walk.is_counted ? walk.last_width : walk.lanes);
    issue_flow(Pipe::V, {dst.operand(WRITTEN, (bits + 7) / 8), sources.operand(READ, walk)...},
               [=, to = dst.data()](Flow& flow) {
                   const auto take = [&](uint32_t repeat, uint32_t byte, uint8_t value) {
                       flow.write(0, to + repeat * (walk.lanes / 8) + byte, value);
                   };
                   compare_repeats(flow, 1, walk, function, take, sources...);
               });
}

template <typename... T>
inline void compare_into_register(const Walk& walk, CMPMODE mode, Strided<T>... sources)
{
    if (walk.repeats == 0) return;
    require_equal("the number of repeats", walk.repeats, 1);
    check_modes_set(CoreMode::CompareMask);
    issue_flow(Pipe::V, {sources.operand(READ, walk)...}, [=, held = &registers().compare_mask](Flow& flow) {
        *held = {{}, UINT8_MAX};
        const auto take = [&](uint32_t, uint32_t byte, uint8_t value) {
            held->value[byte] = value;
            if (flow.origin < held->origin) held->origin = flow.origin;
        };
        compare_repeats(flow, 0, walk, Comparing{mode}, take, sources...);
    });
}

// On arch 2201 a comparison into UB has no mask: it takes whole repeats, and leaves the mask register alone.
template <typename T>
inline Walk comparison_walk(const Selection& selection)
{
    constexpr uint32_t lanes = lanes_of<T>;
    if (selection.kind == Selection::COUNT) {
        const int64_t count = selection.number, rest = count % lanes;
        check_not_empty(count, false);
        // The manual asks for whole repeats on 3510 too, but its shipped operators all compare any count.
        if (!ARCH_3510 && CHECKED && rest > 0) spmd_warn("partial-repeat", count, lanes, rest);
        return Walk::of_count(ARCH_3510 || count < 0 ? count : count - rest, lanes);
    }
    if (ARCH_3510 || ARCH_3002) return selection.walk(lanes);
    require_within("repeatTime", selection.number, 0, MAX_REPEATS);
    return Walk::of_first(lanes, selection.number, lanes);
}

template <typename Form, typename T, typename U>
inline void require_comparable(CMPMODE mode, bool has_scalar)
{
    require_type<T, NUMBERS | F64, FLOATS | S32 | also_on_3002(S16 | U16 | U32), Form::IS_MASKED>();
    static_assert(is_in<U>(HOLDS_BITS), "the result of a comparison is a tensor of integers, such as uint8_t");
    require_within("cmpMode", int64_t(mode), 0, int64_t(CMPMODE::NE));
    const bool only_equals = ARCH_3510 ? is_in<T>(F64) && has_scalar : is_in<T>(S32) && !(ARCH_3002 && has_scalar);
    if (only_equals && mode != CMPMODE::EQ) spmd_fault("equality-only");
}

template <typename Form, typename T, typename U>
inline void compare_tensors(const Form& form, const Tensor<U>& dst, const Tensor<T>& src0, const Tensor<T>& src1,
                            CMPMODE mode)
{
    require_comparable<Form, T, U>(mode, false);
    compare_into(dst.template ReinterpretCast<uint8_t>(), comparison_walk<T>(form.selection), Comparing{mode},
                 form.template strip<1>(src0), form.template strip<2>(src1));
}

template <int scalar_index, typename Form, typename U, typename Left, typename Right>
inline void compare_with_scalar(const Form& form, const Tensor<U>& dst, const Left& left, const Right& right,
                                CMPMODE mode)
{
    using T = SourceOf<Left, Right>;
    require_comparable<Form, T, U>(mode, true);
    bind_scalar<scalar_index>(form, Comparing{mode}, left, right, [&](const auto& function, const auto&... sources) {
        compare_into(dst.template ReinterpretCast<uint8_t>(), comparison_walk<T>(form.selection), function, sources...);
    });
}

template <typename T>
struct Comparison {
    using SpmdExpression = void;
    Tensor<T> left, right;
    CMPMODE mode;

    template <typename U>
    void store_in(const Tensor<U>& dst) const
    {
        const uint64_t room = 8 * uint64_t(dst.GetLength());
        compare_tensors(Counted{first(left.GetSize() < room ? left.GetSize() : room)}, dst, left, right, mode);
    }
};

// Select only moves bits, so one instruction serves all types.
struct Selecting {
    struct Source {
        enum Kind : uint8_t { STRIP, SCALAR, REGISTER } kind;
        Strip strip;
        uint64_t scalar;
    };

    Walk walk;
    Strip result;
    Source sources[2];
    bool reuses_bits;  // in mode 0, every repeat takes those of the first
    Source bits;
    const Held<uint8_t[COMPARE_MASK_BYTES]>* held = &registers().compare_mask;

    __attribute__((noinline)) void issue()
    {
        if (walk.repeats == 0) return;
        result.fit(walk);
        check_block_stride(result, walk);
        // An operand that is not in UB is reported as an empty range at the result's address.
        Operand operands[] = {result.operand(WRITTEN, walk), result.operand(READ, 0), result.operand(READ, 0),
                              result.operand(READ, 0)};
        for (uint32_t i = 0; i < 2; ++i) {
            Strip& strip = sources[i].strip;
            if (sources[i].kind != Source::STRIP) continue;
            strip.fit(walk);
            operands[1 + i] = strip.operand(READ, walk);
            if (!overlap(operands[0], operands[1 + i])) continue;
            if (CHECKED && check_overlap(result, strip, walk, !walk.is_counted, true)) continue;
            if (strip.is_one_element()) check_wholly_apart("scalar-in-result", result, strip, walk);
        }
        if (bits.kind == Source::REGISTER || sources[1].kind == Source::REGISTER)
            check_modes_used(CoreMode::CompareMask);
        if (bits.kind == Source::STRIP) operands[3] = bits.strip.operand(READ, bytes_of_bits());
        issue_flow(Pipe::V, operands, [self = *this](Flow& flow) { self.run(flow); });
    }

private:
    uint64_t bytes_of_bits() const
    {
        const uint64_t before = uint64_t(walk.repeats - 1) * walk.lanes;
        return ((reuses_bits && before != 0 ? walk.width : before + walk.last_width) + 7) / 8;
    }

    void run(Flow& flow) const
    {
        const bool bits_are_held = bits.kind == Source::REGISTER;
        const uint8_t* first_choices = reinterpret_cast<const uint8_t*>(bits.strip.start);
        const uint32_t size = result.size;
        alignas(8) char values[2][REPEAT_BYTES];
        for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
            LaneOrigins origins[] = {LaneOrigins(flow), LaneOrigins(flow)};
            for (uint32_t i = 0; i < 2; ++i) {
                const Source& source = sources[i];
                if (source.kind == Source::STRIP) load(1 + i, source.strip, walk, repeat, values[i], origins[i]);
            }
            const uint8_t* choices = first_choices + (reuses_bits ? 0 : repeat * walk.lanes / 8);
            for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
                if (!walk.is_on(lane)) continue;
                flow.origin = bits_are_held ? held->origin : 0;
                const uint8_t byte = bits_are_held ? held->value[lane / 8] : flow.read(3, choices + lane / 8);
                const uint32_t chosen = ~byte >> lane % 8 & 1;
                const Source& source = sources[chosen];
                const void* from = source.kind == Source::STRIP    ? values[chosen] + lane * size
                                   : source.kind == Source::SCALAR ? static_cast<const void*>(&source.scalar)
                                                                   : held->value;
                if (from != values[0] + lane * size) __builtin_memcpy(values[0] + lane * size, from, size);
                origins[0].set(
                    lane, worst(flow.origin, source.kind == Source::REGISTER ? held->origin : origins[chosen][lane]));
            }
            store(0, result, walk, repeat, values[0], origins[0]);
        }
    }
};

template <typename Form, typename T>
constexpr void require_selectable()
{
    require_type<T, NUMBERS | COMPLEX, FLOATS, Form::IS_MASKED>();
}

template <typename U>
inline Selecting::Source choices_in(const Tensor<U>& bits)
{
    static_assert(is_in<U>(HOLDS_BITS), "selMask must be a tensor of integers, such as uint8_t");
    return {Selecting::Source::STRIP, dense(bits.template ReinterpretCast<uint8_t>()), 0};
}

template <uint32_t operand, bool is_element, typename T, typename Form, typename Given>
inline Selecting::Source select_source(const Form& form, const Given& given)
{
    if constexpr (is_tensor<Given>) {
        static_assert(std::is_same_v<Given, Tensor<T>>, "the operands must have one element type");
        return {Selecting::Source::STRIP, is_element ? broadcast(given) : form.template strip<operand>(given), 0};
    } else {
        return {Selecting::Source::SCALAR, {}, bits_as<uint64_t>(PrimT<T>(given))};
    }
}

// `scalar_index` is that of the tensor which stands for its first element, or -1.
template <int scalar_index, typename Form, typename T, typename U, typename Left, typename Right>
inline void select(const Form& form, const Tensor<T>& dst, const Tensor<U>& bits, const Left& left, const Right& right,
                   SELMODE mode)
{
    require_selectable<Form, T>();
    constexpr bool has_two = is_tensor<Left> && is_tensor<Right>;
    static_assert(is_tensor<Left> || is_tensor<Right>, "one of the two sources must be a tensor");
    static_assert(ARCH_3510 || (is_tensor<Left> && scalar_index < 0),
                  "on the chosen chip the tensor comes first, and the scalar cannot be a tensor's element");
    require_within("selMode", int64_t(mode), 0, int64_t(SELMODE::VSEL_TENSOR_TENSOR_MODE));
    if ((mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) == (has_two && scalar_index < 0)) {
        spmd_parameter_fault("parameter-choice", "selMode", int64_t(mode));
    }
    if (!ARCH_3510 && mode != SELMODE::VSEL_CMPMASK_SPR) check_reserve_used();
    Selecting{form.selection.without_reserve().walk(lanes_of<T>),
              form.template strip<0>(dst),
              {select_source < 1, has_two && scalar_index == 0, T > (form, left), select_source < 2,
               has_two && scalar_index == 1, T > (form, right)},
              mode == SELMODE::VSEL_CMPMASK_SPR,
              choices_in(bits)}
        .issue();
}

// Programs cannot name this, so a call that has it was given no config.
inline constexpr AscendC::BinaryConfig NO_ELEMENT{-1};

}  // namespace spmd::tensor

namespace AscendC {

template <typename T, typename U>
__aicore__ inline void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                               CMPMODE cmpMode, uint32_t count)
{
    spmd::tensor::compare_tensors(spmd::tensor::Counted{spmd::tensor::first(count)}, dst, src0, src1, cmpMode);
}

template <typename T, typename U, bool isSetMask = true>
__aicore__ inline void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                               CMPMODE cmpMode, SPMD_REPEATS(BinaryRepeatParams))
{
    spmd::tensor::compare_tensors(SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src0, src1, cmpMode);
}

template <typename T, bool isSetMask = true>
__aicore__ inline void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode,
                               spmd::tensor::Mask mask, const BinaryRepeatParams& repeatParams)
{
    namespace t = spmd::tensor;
    t::require_type<T, t::FLOATS, t::FLOATS>();
    const t::Repeated form = t::repeated(t::masked<isSetMask>(mask, 1), repeatParams);
    t::compare_into_register(form.selection.walk(t::lanes_of<T>), cmpMode, form.strip<1>(src0), form.strip<2>(src1));
}

#define SPMD_TEMPLATE                                                                                  \
    template <typename T0 = BinaryDefaultType, typename T1 = BinaryDefaultType, bool isSetMask = true, \
              const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename U, typename Left, typename Right>
#define SPMD_COMPARISON_WITH_SCALAR(Name)                                                                              \
    SPMD_TEMPLATE __aicore__ inline void Name(const LocalTensor<U>& dst, const Left& src0, const Right& src1,          \
                                              CMPMODE cmpMode, uint32_t count)                                         \
    {                                                                                                                  \
        spmd::tensor::compare_with_scalar<config.scalarTensorIndex>(spmd::tensor::Counted{spmd::tensor::first(count)}, \
                                                                    dst, src0, src1, cmpMode);                         \
    }                                                                                                                  \
    SPMD_TEMPLATE __aicore__ inline void Name(const LocalTensor<U>& dst, const Left& src0, const Right& src1,          \
                                              CMPMODE cmpMode, SPMD_REPEATS(UnaryRepeatParams))                        \
    {                                                                                                                  \
        spmd::tensor::compare_with_scalar<config.scalarTensorIndex>(                                                   \
            SPMD_REPEATED(isSetMask, mask, repeatTime, repeatParams), dst, src0, src1, cmpMode);                       \
    }
SPMD_COMPARISON_WITH_SCALAR(Compares)
SPMD_COMPARISON_WITH_SCALAR(CompareScalar)
#undef SPMD_COMPARISON_WITH_SCALAR
#undef SPMD_TEMPLATE

#define SPMD_COMPARISON_OPERATOR(sign, MODE)                                           \
    template <typename T>                                                              \
    inline auto operator sign(const LocalTensor<T>& left, const LocalTensor<T>& right) \
    {                                                                                  \
        return spmd::tensor::Comparison<T>{left, right, CMPMODE::MODE};                \
    }
// clang-format off
SPMD_COMPARISON_OPERATOR(<, LT) SPMD_COMPARISON_OPERATOR(>, GT)
SPMD_COMPARISON_OPERATOR(==, EQ) SPMD_COMPARISON_OPERATOR(<=, LE)
SPMD_COMPARISON_OPERATOR(>=, GE) SPMD_COMPARISON_OPERATOR(!=, NE)
// clang-format on
#undef SPMD_COMPARISON_OPERATOR

        template <typename T>
        __aicore__ inline void GetCmpMask(const LocalTensor<T>& dst)
{
    namespace t = spmd::tensor;
    static_assert(sizeof(PrimT<T>) <= 4, "this operation does not take this element type on the chosen chip");
    const auto bytes = dst.template ReinterpretCast<uint8_t>();
    const spmd::Operand operands[] = {t::aligned_to(16, bytes, spmd::WRITTEN, t::COMPARE_MASK_BYTES)};
    spmd::check_modes_used(spmd::CoreMode::CompareMask);
    spmd::issue_flow(spmd::Pipe::V, operands,
                     [to = bytes.data(), held = &t::registers().compare_mask](spmd::Flow& flow) {
                         flow.origin = held->origin;
                         for (uint32_t i = 0; i < t::COMPARE_MASK_BYTES; ++i) flow.write(0, to + i, held->value[i]);
                     });
}

// Select may use only the first of the bytes, so the register takes the origin of that.
template <typename T>
__aicore__ inline void SetCmpMask(const LocalTensor<T>& src)
{
    namespace t = spmd::tensor;
    const auto bytes = src.template ReinterpretCast<uint8_t>();
    const spmd::Operand operands[] = {t::aligned_to(16, bytes, spmd::READ, t::COMPARE_MASK_BYTES)};
    spmd::check_modes_set(spmd::CoreMode::CompareMask);
    spmd::issue_flow(spmd::Pipe::V, operands,
                     [from = bytes.data(), held = &t::registers().compare_mask](spmd::Flow& flow) {
                         for (uint32_t i = 0; i < t::COMPARE_MASK_BYTES; ++i) {
                             held->value[i] = flow.read(0, from + i);
                             if (i == 0) held->origin = flow.origin;
                         }
                     });
}

template <typename T0 = BinaryDefaultType, typename T1 = BinaryDefaultType,
          const BinaryConfig& config = spmd::tensor::NO_ELEMENT, typename T, typename U, typename Left, typename Right>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const Left& src0,
                              const Right& src1, SELMODE selMode, uint32_t count)
{
    spmd::tensor::select<config.scalarTensorIndex>(spmd::tensor::Counted{spmd::tensor::first(count)}, dst, selMask,
                                                   src0, src1, selMode);
}

// The manual gives isSetMask no effect here.
template <typename T0 = BinaryDefaultType, typename T1 = BinaryDefaultType, bool isSetMask = true,
          const BinaryConfig& config = spmd::tensor::NO_ELEMENT, typename T, typename U, typename Left, typename Right>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const Left& src0,
                              const Right& src1, SELMODE selMode, SPMD_REPEATS(BinaryRepeatParams))
{
    namespace t = spmd::tensor;
    t::select<config.scalarTensorIndex>(t::repeated(t::masked(mask, repeatTime), repeatParams), dst, selMask, src0,
                                        src1, selMode);
}

// The scalar is in the CmpMask register.
template <typename T, typename U>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                              int64_t repeatTime, const BinaryRepeatParams& repeatParams)
{
    namespace t = spmd::tensor;
    using Source = t::Selecting::Source;
    t::require_selectable<t::Repeated, T>();
    const t::Repeated form = t::repeated(t::by_register(repeatTime), repeatParams);
    t::Selecting{form.selection.walk(t::lanes_of<T>),
                 form.strip<0>(dst),
                 {{Source::STRIP, form.strip<1>(src0), 0}, {Source::REGISTER, {}, 0}},
                 false,
                 t::choices_in(selMask)}
        .issue();
}

// The CmpMask register has the bits in mode 0, and their address in mode 2.
template <typename T, SELMODE selMode>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              int64_t repeatTime, const BinaryRepeatParams& repeatParams)
{
    namespace t = spmd::tensor;
    using Source = t::Selecting::Source;
    t::require_selectable<t::Repeated, T>();
    static_assert(selMode != SELMODE::VSEL_TENSOR_SCALAR_MODE, "this form of Select takes two tensors: mode 0 or 2");
    constexpr bool has_address = selMode == SELMODE::VSEL_TENSOR_TENSOR_MODE;
    const t::Repeated form = t::repeated(t::by_register(repeatTime), repeatParams);
    t::Selecting work{form.selection.walk(t::lanes_of<T>),
                      form.strip<0>(dst),
                      {{Source::STRIP, form.strip<1>(src0), 0}, {Source::STRIP, form.strip<2>(src1), 0}},
                      !has_address,
                      {Source::REGISTER, {}, 0}};
    if (has_address) {
        spmd::check_modes_used(spmd::CoreMode::CompareMask);
        t::wait_for_vector_pipe();  // an instruction's operands must be known when it is issued
        work.bits = t::choices_in(t::tensor_at<uint8_t>(*reinterpret_cast<const uint32_t*>(work.held->value)));
    }
    work.issue();
}

}  // namespace AscendC

// Instructions in which each lane's result depends on that lane alone. Each such instruction adds only a plain loop to
// a program's code.
#pragma once
#include "spmd/tensor/strips.h"

namespace spmd::tensor {

// What a source may share with the destination, beyond the manual's general rules.
enum class Sharing : uint8_t {
    Usual,
    SecondAccumulates,  // the second source may be the result of the repeat before, if either has no repeat stride
    LastIsResult,       // the last source is the old value of the destination
};

struct Elementwise {
    static constexpr uint32_t MAX_SOURCES = 3;
    using Loop = void (*)(const void* function, void* to, const void* const* from, uint32_t count);

    Loop loop;
    uint32_t source_count;
    Walk walk;
    Strip result, sources[MAX_SOURCES];
    alignas(8) char function[32];
    uint8_t of_scalars;

    __attribute__((noinline)) static void issue(const Walk& walk, bool has_mask, Sharing sharing, Loop loop,
                                                const void* function, uint32_t function_bytes, const Strip& result,
                                                const Strip* a = nullptr, const Strip* b = nullptr,
                                                const Strip* c = nullptr)
    {
        Elementwise work{loop, 0, walk, result, {}, {}, 0};
        __builtin_memcpy(work.function, function, function_bytes);
        if (a) work.sources[work.source_count++] = *a;
        if (b) work.sources[work.source_count++] = *b;
        if (c) work.sources[work.source_count++] = *c;
        work.put_on_pipe(has_mask, sharing);
    }

private:
    void put_on_pipe(bool has_mask, Sharing sharing)
    {
        if (walk.repeats == 0) return;
        Operand operands[1 + MAX_SOURCES];
        result.fit(walk);
        operands[0] = result.operand(WRITTEN, walk);
        bool is_one_loop = !walk.has_gaps && result.is_dense(walk), is_plain = true;
        for (uint32_t i = 0; i < source_count; ++i) {
            Strip& source = sources[i];
            source.fit(walk);
            operands[1 + i] = source.operand(READ, walk);
            const bool is_dense = source.is_dense(walk), is_as_wide = source.size == result.size;
            const bool is_in_place = is_one_loop && is_dense && is_as_wide && source.start == result.start;
            const bool is_tangled = !is_in_place && overlap(operands[0], operands[1 + i]);
            if (is_tangled) check_sharing(i, has_mask, sharing);
            is_one_loop &= is_dense && !is_tangled;
            is_plain &= is_as_wide;
        }
        is_one_loop &= is_plain || !CHECKED;
        operands[0].has_flow = !is_one_loop;
        of_scalars = operands[0].origin;
        spmd_issue(Pipe::V, is_one_loop ? run_as_one_loop : run_by_repeats, this, sizeof *this, operands,
                   1 + source_count);
    }

    // For a source whose extent overlaps that of the destination.
    void check_sharing(uint32_t index, bool has_mask, Sharing sharing) const
    {
        if (sharing == Sharing::LastIsResult && index + 1 == source_count) return;
        const Strip& source = sources[index];
        const bool is_as_wide = source.size == result.size;
        const bool accumulates = sharing == Sharing::SecondAccumulates && index == 1 &&
                                 (source.repeat_pitch == 0 || result.repeat_pitch == 0);
        if (CHECKED && check_overlap(result, source, walk, has_mask && is_as_wide, !accumulates)) return;
        if (source.is_one_element()) {
            check_wholly_apart("scalar-in-result", result, source, walk);
        } else if (sharing == Sharing::LastIsResult && !is_as_wide) {
            check_wholly_apart("half-in-float-sum", result, source, walk);
        }
    }

    static void run_as_one_loop(const void* closure)
    {
        const Elementwise& self = *static_cast<const Elementwise*>(closure);
        const void* const from[] = {self.sources[0].start, self.sources[1].start, self.sources[2].start};
        self.loop(self.function, self.result.start, from,
                  (self.walk.repeats - 1) * self.walk.width + self.walk.last_width);
    }

    static void run_by_repeats(const void* closure)
    {
        const Elementwise& self = *static_cast<const Elementwise*>(closure);
        alignas(64) char values[1 + MAX_SOURCES][4 * REPEAT_BYTES];  // a table of scales has 8 bytes for each lane
        const void* const from[] = {values[1], values[2], values[3]};
        if (self.walk.has_gaps) __builtin_memset(values, 0, sizeof values);
        Flow flow(self.of_scalars);
        for (uint32_t repeat = 0; repeat < self.walk.repeats; ++repeat) {
            LaneOrigins origins(flow);
            for (uint32_t i = 1; i <= self.source_count; ++i) {
                load(i, self.sources[i - 1], self.walk, repeat, values[i], origins);
            }
            self.loop(self.function, values[0], from, self.walk.width_of(repeat));
            store(0, self.result, self.walk, repeat, values[0], origins);
        }
    }
};

template <typename Function, typename To, typename A = void, typename B = void, typename C = void>
inline void element_loop(const void* captured, void* to, const void* const* from, uint32_t count)
{
    const Function function = *static_cast<const Function*>(captured);
    [[maybe_unused]] const auto* a = static_cast<const A*>(from[0]);
    [[maybe_unused]] const auto* b = static_cast<const B*>(from[1]);
    [[maybe_unused]] const auto* c = static_cast<const C*>(from[2]);
#pragma clang loop interleave_count(1) unroll(disable)
    for (uint64_t i = 0; i < count; ++i) {
        if constexpr (std::is_void_v<A>) {
            static_cast<To*>(to)[i] = function();
        } else if constexpr (std::is_void_v<B>) {
            static_cast<To*>(to)[i] = function(a[i]);
        } else if constexpr (std::is_void_v<C>) {
            static_cast<To*>(to)[i] = function(a[i], b[i]);
        } else {
            static_cast<To*>(to)[i] = function(a[i], b[i], c[i]);
        }
    }
}

// The widest type sets the number of lanes.
template <typename... T>
constexpr uint32_t lanes_of = REPEAT_BYTES >> (31 - __builtin_clz((sizeof(PrimT<T>) | ...)));

// Issues `result[lane] = function(sources[lane]...)`. The function runs later, so it captures by value.
template <Sharing sharing = Sharing::Usual, typename Function, typename To, typename... From>
inline void map_walk(const Walk& walk, bool has_mask, const Function& function, const Strided<To>& result,
                     const Strided<From>&... sources)
{
    static_assert(std::is_trivially_copyable_v<Function> && sizeof function <= sizeof Elementwise::function);
    check_saturation_used<To, From...>();
    Elementwise::issue(walk, has_mask, sharing, element_loop<Function, To, From...>, &function, sizeof function, result,
                       &sources...);
}

template <Sharing sharing = Sharing::Usual, typename Function, typename To, typename... From>
inline void map(const Selection& selection, const Function& function, const Strided<To>& result,
                const Strided<From>&... sources)
{
    const Walk walk = selection.walk(lanes_of<To, From...>);
    check_block_stride(result, walk);
    map_walk<sharing>(walk, selection.kind != Selection::COUNT, function, result, sources...);
}

// The two forms of a call. Each says which elements it works on, and where its destination and sources have them.
struct Counted {
    static constexpr bool IS_MASKED = false;
    Selection selection;

    template <uint32_t operand, typename T>
    Strided<PrimT<T>> strip(const Tensor<T>& tensor) const
    {
        return dense(tensor);
    }
};

struct Repeated {
    static constexpr bool IS_MASKED = true;
    Selection selection;
    uint16_t block_strides[3], repeat_strides[3];

    template <uint32_t operand, typename T>
    Strided<PrimT<T>> strip(const Tensor<T>& tensor) const
    {
        return strided(tensor, block_strides[operand], repeat_strides[operand]);
    }
};

inline Repeated repeated(const Selection& selection, const AscendC::UnaryRepeatParams& strides)
{
    return {selection, {strides.dstBlkStride, strides.srcBlkStride}, {strides.dstRepStride, strides.srcRepStride}};
}

inline Repeated repeated(const Selection& selection, const AscendC::BinaryRepeatParams& strides)
{
    return {selection,
            {strides.dstBlkStride, strides.src0BlkStride, strides.src1BlkStride},
            {strides.dstRepStride, strides.src0RepStride, strides.src1RepStride}};
}

}  // namespace spmd::tensor

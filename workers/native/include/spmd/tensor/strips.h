// Where an operand's lanes are in UB, and how an instruction reads and writes one repeat of them.
//
// Like the vector unit, an instruction reads all of a repeat before it writes any of it. Nothing here depends on the
// element type, so a program compiles it once.
#pragma once
#include "spmd/c_api/pointers.h"
#include "spmd/tensor/masks.h"

namespace spmd::tensor {

// An operand with its strides, in bytes.
struct Strip {
    static constexpr uint64_t DENSE = ~uint64_t(0);

    char* start;
    uint32_t size;         // of an element
    uint32_t block_lanes;  // how many lie side by side
    uint64_t block_pitch, repeat_pitch;
    const void *buffer_start, *buffer_end;
    uint32_t alignment = BLOCK_BYTES;

    // Works out the strides of a strip that was given none. Call it before the other methods.
    void fit(const Walk& walk)
    {
        if (repeat_pitch == DENSE) repeat_pitch = walk.lanes / block_lanes * block_pitch;
    }

    bool is_one_element() const { return block_lanes == 1 && block_pitch == 0; }

    char* at(uint32_t repeat, uint32_t lane) const
    {
        return start + repeat * repeat_pitch + lane / block_lanes * block_pitch + lane % block_lanes * size;
    }

    bool has_dense_repeats(const Walk& walk) const
    {
        return block_pitch == block_lanes * size || walk.width <= block_lanes;
    }

    bool is_dense(const Walk& walk) const
    {
        return has_dense_repeats(walk) && (walk.repeats == 1 || repeat_pitch == walk.width * size);
    }

    uint64_t extent(const Walk& walk) const
    {
        const auto end = [&](uint32_t repeat) {
            const uint32_t width = walk.width_of(repeat);
            if (block_pitch == block_lanes * size) return repeat * repeat_pitch + width * size;
            return uint64_t(at(repeat, (block_pitch == 0 && width > block_lanes ? block_lanes : width) - 1) - start) +
                   size;
        };
        if (walk.repeats == 0) return 0;
        const uint64_t last = end(walk.repeats - 1), before = walk.repeats > 1 ? end(walk.repeats - 2) : 0;
        return last > before ? last : before;
    }

    Operand operand(bool written, uint64_t bytes) const
    {
        Operand operand = rows_at(Operand::UB, start, written, bytes, 1, 0);
        operand.element = size;
        operand.alignment = alignment;
        operand.buffer_start = buffer_start;
        operand.buffer_end = buffer_end;
        return operand;
    }

    Operand operand(bool written, const Walk& walk) const
    {
        if constexpr (PROFILED) {
            spmd_profile_repeats({walk.repeats, walk.lanes, walk.width, walk.last_width,
                                  walk.has_gaps ? walk.bits : nullptr, block_lanes, block_pitch, written});
        }
        return operand(written, extent(walk));
    }
};

template <typename T>
struct Strided : Strip {};

// The strides are in blocks.
template <typename Given, typename T = PrimT<Given>>
inline Strided<T> strided(const Tensor<Given>& tensor, uint32_t block_stride, uint32_t repeat_stride)
{
    const Operand whole = tensor.operand(READ, 0);
    return {{static_cast<char*>(const_cast<void*>(whole.start)), sizeof(T), BLOCK_BYTES / sizeof(T),
             uint64_t(block_stride) * BLOCK_BYTES, uint64_t(repeat_stride) * BLOCK_BYTES, whole.buffer_start,
             whole.buffer_end}};
}

template <typename Given, typename T = PrimT<Given>>
inline Strided<T> dense(const Tensor<Given>& tensor)
{
    Strided<T> strip = strided(tensor, 1, 0);
    strip.repeat_pitch = Strip::DENSE;
    return strip;
}

// The tensor's first element, in every lane.
template <typename Given, typename T = PrimT<Given>>
inline Strided<T> broadcast(const Tensor<Given>& tensor)
{
    Strided<T> strip = strided(tensor, 0, 0);
    strip.block_lanes = 1;
    strip.alignment = sizeof(T);
    return strip;
}

// An operand of so many bytes that needs less than the usual alignment.
template <typename T>
inline Operand aligned_to(uint32_t alignment, const Tensor<T>& tensor, bool written, uint64_t bytes)
{
    Operand operand = tensor.operand(written, bytes);
    operand.alignment = alignment;
    return operand;
}

// For an address that comes without its tensor.
template <typename T>
inline Tensor<T> tensor_at(uint64_t address)
{
    return c_api::ub(reinterpret_cast<T*>(ub_at(address)));
}

// The origins of a repeat's results, by lane.
struct LaneOrigins {
    uint8_t of[CHECKED ? REPEAT_BYTES : 1];

    explicit LaneOrigins(Flow& flow)
    {
        flow.next();
        __builtin_memset(of, flow.origin, sizeof of);
    }

    uint8_t operator[](uint32_t lane) const { return CHECKED ? of[lane] : 0; }
    void set(uint32_t lane, uint8_t origin) { of[CHECKED ? lane : 0] = origin; }
};

inline uint8_t worst(uint8_t a, uint8_t b) { return a > b ? a : b; }

// Calls `work(lane, address)` for each lane that is on.
template <typename T, typename Work>
inline void for_each_lane(const Strip& strip, const Walk& walk, uint32_t repeat, const Work& work)
{
    const uint32_t width = walk.width_of(repeat);
    char* block = strip.start + repeat * strip.repeat_pitch;
    for (uint32_t lane = 0; lane < width; block += strip.block_pitch) {
        for (uint32_t i = 0; i < strip.block_lanes && lane < width; ++i, ++lane) {
            if (walk.is_on(lane)) work(lane, reinterpret_cast<T*>(block) + i);
        }
    }
}

// Copies a repeat between UB and `values`, by runs of lanes that are on and lie side by side.
__attribute__((noinline)) inline void transfer(bool stores, uint32_t operand, const Strip& strip, const Walk& walk,
                                               uint32_t repeat, char* values, uint8_t* origins)
{
    const uint32_t width = walk.width_of(repeat), size = strip.size;
    const uint32_t side_by_side = strip.has_dense_repeats(walk) ? width : strip.block_lanes;
    char* block = strip.start + repeat * strip.repeat_pitch;
    for (uint32_t first = 0; first < width; first += side_by_side, block += strip.block_pitch) {
        const uint32_t last = first + side_by_side < width ? first + side_by_side : width;
        for (uint32_t lane = first, end; lane < last; lane = end + 1) {
            for (end = walk.has_gaps ? lane : last; end < last && walk.is_on(end);) ++end;
            char *at = block + (lane - first) * size, *value = values + lane * size;
            const uint32_t bytes = (end - lane) * size;
            if (bytes == 0) continue;
            __builtin_memcpy(stores ? at : value, stores ? value : at, bytes);
            if constexpr (CHECKED) {
                uint8_t of_bytes[2 * REPEAT_BYTES] = {};
                for (uint32_t i = 0; stores && i < bytes; ++i) of_bytes[i] = origins[lane + (i >> __builtin_ctz(size))];
                spmd_check_touch(operand, at, bytes);
                spmd_check_origins(operand, at, bytes, of_bytes);
                for (uint32_t i = 0; !stores && i < bytes; ++i) {
                    uint8_t& origin = origins[lane + (i >> __builtin_ctz(size))];
                    origin = worst(origin, of_bytes[i]);
                }
            }
        }
    }
}

// Lanes that are off keep what `values` had. `origins` gets the worse of its own and the strip's.
inline void load(uint32_t operand, const Strip& strip, const Walk& walk, uint32_t repeat, void* values,
                 LaneOrigins& origins)
{
    transfer(false, operand, strip, walk, repeat, static_cast<char*>(values), origins.of);
}

inline void store(uint32_t operand, const Strip& strip, const Walk& walk, uint32_t repeat, void* values,
                  LaneOrigins& origins)
{
    transfer(true, operand, strip, walk, repeat, static_cast<char*>(values), origins.of);
}

inline uint64_t ub_offset(const void* at) { return uintptr_t(at) - uintptr_t(spmd_ub); }

// For accesses that depend on data: the rest of the tensor's buffer, up to `most` bytes. A Flow reports any beyond it.
template <typename T>
inline Operand rest_of(const Tensor<T>& tensor, bool written, uint64_t most = SPMD_UB_BYTES)
{
    const Operand empty = tensor.operand(written, 0);
    const uint64_t start = ub_offset(empty.start), end = ub_offset(empty.buffer_end);
    const uint64_t room = start < end && end <= SPMD_UB_BYTES ? end - start : 1;
    return tensor.operand(written, room < most ? room : most);
}

// Such an access must itself be kept inside UB.
template <typename T>
inline T* in_ub(T* at, uint64_t bytes = sizeof(T))
{
    if (ub_offset(at) > SPMD_UB_BYTES - bytes) spmd_fault("past-ub", ub_offset(at), bytes, SPMD_UB_BYTES);
    return at;
}

inline bool overlap(const Operand& a, const Operand& b)
{
    const uintptr_t first = uintptr_t(a.start), second = uintptr_t(b.start);
    return a.bytes != 0 && b.bytes != 0 && first < second + b.bytes && second < first + a.bytes;
}

// For the calls whose operands may not overlap at all. Both must be dense.
inline void check_apart(const Operand& result, const Operand& source)
{
    if (CHECKED && overlap(result, source)) {
        spmd_warn("operands-overlap", ub_offset(result.start > source.start ? result.start : source.start), 0, 0);
    }
}

// The manual's rule that no repeat reads what an earlier one writes, for a call whose results are one row for each.
__attribute__((noinline)) inline void check_results_unread(const Operand& results, const Strip& source,
                                                           const Walk& walk)
{
    const bool stays_behind = results.start <= source.start && results.pitch <= source.repeat_pitch &&
                              results.row_bytes <= source.repeat_pitch;
    if (stays_behind || !overlap(results, source.operand(READ, source.extent(walk)))) return;
    for (uint32_t repeat = 1; repeat < walk.repeats; ++repeat) {
        for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
            const char* at = source.at(repeat, lane);
            if (walk.is_on(lane) && rows_cover(results, repeat, at, source.size))
                return warn_at("reads-own-result", at);
        }
    }
}

inline Operand result_rows(const void* start, uint64_t bytes, uint64_t pitch, const Walk& walk)
{
    return rows_at(Operand::UB, static_cast<const char*>(start), WRITTEN, bytes, walk.repeats, pitch);
}

// A strip whose blocks lie side by side, with a row for each repeat.
inline Operand as_rows(const Strip& strip, const Walk& walk)
{
    Operand rows = result_rows(strip.start, walk.width * strip.size, strip.repeat_pitch, walk);
    rows.bytes = strip.extent(walk);
    return rows;
}

// A stride of 0 means nothing to a repeat that has one block.
inline void check_block_stride(const Strip& result, const Walk& walk)
{
    if (result.block_pitch == 0 && walk.repeats != 0 && walk.width_of(0) > result.block_lanes)
        spmd_warn("zero-block-stride", 0, 0, 0);
}

// For a source that may share no byte with the destination at all.
__attribute__((noinline)) inline void check_wholly_apart(const char* kind, const Strip& result, const Strip& source,
                                                         const Walk& walk)
{
    const uint64_t extent = result.extent(walk);
    if (extent > SPMD_UB_BYTES) return;
    uint32_t written[SPMD_UB_BYTES / BLOCK_BYTES + 1] = {};  // a bit for each byte
    for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
        for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
            const uint64_t byte = result.at(repeat, lane) - result.start;
            if (walk.is_on(lane)) written[byte / BLOCK_BYTES] |= first_bits(result.size) << byte % BLOCK_BYTES;
        }
    }
    for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
        for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
            const uint64_t byte = source.at(repeat, lane) - result.start;
            if (walk.is_on(lane) && byte < extent && written[byte / BLOCK_BYTES] >> byte % BLOCK_BYTES & 1)
                return warn_at(kind, result.start + byte);
        }
    }
}

// The manual's two rules: within a repeat, a source is the destination or is apart from it; and no repeat reads what
// an earlier one writes. It states the first for calls with a mask, and it cannot hold where the sizes differ.
// Returns whether it has reported one.
__attribute__((noinline)) inline bool check_overlap(const Strip& result, const Strip& source, const Walk& walk,
                                                    bool checks_within, bool checks_across)
{
    const uint64_t extent = result.extent(walk);
    if (extent > SPMD_UB_BYTES) return false;
    uint8_t earlier[SPMD_UB_BYTES / 8], own[SPMD_UB_BYTES / 8];
    __builtin_memset(earlier, 0, (extent + 7) / 8);
    __builtin_memset(own, 0, (extent + 7) / 8);
    const auto has = [&](const uint8_t* bitmap, const char* at) {
        const uint64_t byte = at - result.start;
        return byte < extent && bitmap[byte / 8] >> byte % 8 & 1;
    };
    for (uint32_t repeat = 0; repeat < walk.repeats; ++repeat) {
        const auto for_each_written = [&](const auto& work) {
            for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
                const uint64_t byte = result.at(repeat, lane) - result.start;
                if (walk.is_on(lane)) work(byte / 8, first_bits(result.size) << byte % 8);
            }
        };
        for_each_written([&](uint64_t index, uint8_t bits) { own[index] |= bits; });
        for (uint32_t lane = 0; lane < walk.width_of(repeat); ++lane) {
            const char* at = source.at(repeat, lane);
            if (!walk.is_on(lane)) continue;
            const bool is_across = checks_across && has(earlier, at);
            if (is_across || (checks_within && has(own, at) && at != result.at(repeat, lane))) {
                spmd_warn(is_across ? "overlap-across-repeats" : "overlap-in-repeat", repeat, ub_offset(at), 0);
                return true;
            }
        }
        for_each_written([&](uint64_t index, uint8_t bits) {
            earlier[index] |= bits;
            own[index] = 0;
        });
    }
    return false;
}

}  // namespace spmd::tensor

// Block barriers, fences, and the operations across the lanes of a warp that are active together.
#pragma once
#include "spmd/elements/common_rules.h"
#include "spmd/instructions/instruction.h"
#include "spmd/simt/seeded_regions.h"

namespace spmd {

inline uint32_t lane_id() { return thread_id() % WARP_SIZE; }

// A vote counts as defined.
inline const Exchange& exchange(uint64_t value)
{
    const Exchange& all = *spmd_warp_exchange(value);
    if constexpr (CHECKED) spmd_result_origin = 0;
    return all;
}

// In a checked build a value takes its origin along to other lanes. That goes above a value of 32 bits. An undefined
// value of 64 bits is replaced by a mark, which ends in its origin.
constexpr uint64_t UNDEFINED_MARK = 0x7FF5D3C1A9B7E500;

template <typename T>
inline uint64_t with_origin(T value)
{
    const uint64_t bits = bits_as<uint64_t>(value), origin = CHECKED ? spmd_result_origin : 0;
    if constexpr (sizeof(T) < sizeof bits) return bits | origin << 32;
    return origin == 0 ? bits : UNDEFINED_MARK | origin;
}

template <typename T>
inline uint8_t origin_in(uint64_t bits)
{
    if constexpr (sizeof(T) < sizeof bits) return bits >> 32;
    return bits >> 8 == UNDEFINED_MARK >> 8 ? bits : 0;
}

template <typename T>
constexpr bool can_shuffle =
    is_one_of<T, half2, bfloat16x2_t> || is_float<T> || (std::is_integral_v<T> && sizeof(T) >= 4);

// A function that waits for other lanes uses only scalar variables, which loop fission can keep in registers.
template <typename T>
inline T shuffle(T value, uint32_t lane)
{
    static_assert(can_shuffle<T>, "shuffles take 32-bit and 64-bit integers, float, half, bfloat16_t and their pairs");
    const uint8_t of_absent_lane = CHECKED ? spmd_absent_origin : 0;
    const uint64_t bits = exchange(with_origin(value)).values[lane];
    if constexpr (CHECKED) spmd_result_origin = bits == INACTIVE_LANE ? of_absent_lane : origin_in<T>(bits);
    return bits_as<T>(bits);
}

// The caller's place in its group of `width` lanes.
inline uint32_t place_in(int32_t width)
{
    if (width < 1 || width > int32_t(WARP_SIZE) || (width & (width - 1)) != 0) spmd_fault("shuffle-width", width);
    return lane_id() & (width - 1);
}

// A binary tree over neighbouring lanes, in which an inactive lane's place is left out.
template <typename Rule, typename T>
__attribute__((noinline)) inline void reduce_lanes(const Exchange& all)
{
    T parts[WARP_SIZE];
    uint32_t present = all.active;
    for (uint32_t lane = 0; lane < WARP_SIZE; ++lane) parts[lane] = bits_as<T>(all.values[lane]);
    for (uint32_t reach = 1; reach < WARP_SIZE; reach *= 2) {
        for (uint32_t left = 0; left < WARP_SIZE; left += 2 * reach) {
            if (!(present >> (left + reach) & 1)) continue;
            parts[left] = present >> left & 1 ? Rule::apply(parts[left], parts[left + reach]) : parts[left + reach];
            present |= 1u << left;
        }
    }
    uint64_t origin = 0;
    for (uint32_t lane = 0; CHECKED && lane < WARP_SIZE; ++lane) {
        if (all.active >> lane & 1 && origin_in<T>(all.values[lane]) > origin) origin = origin_in<T>(all.values[lane]);
    }
    all.reduced = bits_as<uint64_t>(parts[0]) | origin << 32;
    all.is_reduced = true;
}

template <typename Rule, typename T>
inline T reduce(T value)
{
    static_assert(is_one_of<T, int32_t, uint32_t, float, half>,
                  "warp reductions take int32_t, uint32_t, float or half");
    const Exchange& all = exchange(with_origin(value));
    if (!all.is_reduced) reduce_lanes<Rule, T>(all);
    if constexpr (CHECKED) spmd_result_origin = origin_in<T>(all.reduced);
    return bits_as<T>(all.reduced);
}

// Narrow integers reach the 32-bit forms by promotion, as they do in the manual's overloads.
template <typename T>
using Promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int32_t, T>;

}  // namespace spmd

__simt_callee__ inline void asc_syncthreads() { spmd_barrier(); }

// With one program counter, a lane's fence comes after the earlier accesses of every active lane.
__simt_callee__ inline void asc_threadfence_block()
{
    spmd_converge();
    spmd::check_fence(spmd::thread_id(), false);
}

__simt_callee__ SPMD_TAG("orders-blocks") inline void asc_threadfence()
{
    spmd_converge();
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    spmd_publish_stores();
    spmd::check_fence(spmd::thread_id(), true);
}

__simt_callee__ inline int32_t laneid() { return spmd::lane_id(); }
__simt_callee__ inline int32_t lanemask_eq() { return 1u << spmd::lane_id(); }
__simt_callee__ inline int32_t lanemask_lt() { return (1u << spmd::lane_id()) - 1; }
__simt_callee__ inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
__simt_callee__ inline int32_t lanemask_gt() { return ~lanemask_le(); }
__simt_callee__ inline int32_t lanemask_ge() { return ~lanemask_lt(); }

__simt_callee__ inline uint32_t asc_activemask() { return spmd::exchange(0).active; }
__simt_callee__ inline uint32_t asc_ballot(int32_t predicate) { return spmd::exchange(predicate != 0).nonzero; }
__simt_callee__ inline int32_t asc_any(int32_t predicate) { return asc_ballot(predicate) != 0; }
__simt_callee__ inline int32_t asc_all(int32_t predicate) { return asc_ballot(!predicate) == 0; }

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_shfl(T value, int32_t lane, int32_t width = spmd::WARP_SIZE)
{
    return spmd::shuffle<spmd::Promoted<T>>(value, spmd::lane_id() - spmd::place_in(width) + (lane & (width - 1)));
}

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_shfl_up(T value, uint32_t delta, int32_t width = spmd::WARP_SIZE)
{
    return spmd::shuffle<spmd::Promoted<T>>(value, spmd::lane_id() - (delta <= spmd::place_in(width) ? delta : 0));
}

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_shfl_down(T value, uint32_t delta, int32_t width = spmd::WARP_SIZE)
{
    return spmd::shuffle<spmd::Promoted<T>>(value,
                                            spmd::lane_id() + (delta < width - spmd::place_in(width) ? delta : 0));
}

// A lane may read from an earlier group, but not from a later one.
template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_shfl_xor(T value, int32_t mask, int32_t width = spmd::WARP_SIZE)
{
    const uint32_t own = spmd::lane_id(), other = own ^ uint32_t(mask);
    return spmd::shuffle<spmd::Promoted<T>>(value, other < own - spmd::place_in(width) + width ? other : own);
}

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_reduce_add(T value)
{
    return spmd::reduce<spmd::rule::Add, spmd::Promoted<T>>(value);
}

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_reduce_max(T value)
{
    return spmd::reduce<spmd::rule::Max, spmd::Promoted<T>>(value);
}

template <typename T>
__simt_callee__ inline spmd::Promoted<T> asc_reduce_min(T value)
{
    return spmd::reduce<spmd::rule::Min, spmd::Promoted<T>>(value);
}

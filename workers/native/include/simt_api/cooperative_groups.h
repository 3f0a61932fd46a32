// Cooperative groups. One within a warp is a mask of lanes; a larger one is a run of whole warps.
#pragma once
#include "simt_api/asc_simt.h"

namespace spmd {

// Lanes of the running warp, ranked in their order.
class Lanes {
public:
    explicit Lanes(uint32_t mask) : mask(mask) {}

    // The aligned run of `size` lanes around the caller's, as far as the block has them.
    static Lanes tile(uint32_t size)
    {
        const uint32_t first = thread_id() / size * size;
        return Lanes(uint32_t((uint64_t(1) << min(size, thread_count() - first)) - 1) << first % WARP_SIZE);
    }

    uint32_t size() const { return __builtin_popcount(mask); }
    uint32_t rank() const { return __builtin_popcount(mask & ((1u << lane_id()) - 1)); }
    void sync() const { spmd_lanes_barrier(mask); }

    // Those of the caller's run of `size` ranks.
    Lanes part(uint32_t size) const
    {
        uint32_t kept = 0;
        for (uint32_t first = rank() / size * size, i = first; i < first + size && i < this->size(); ++i) {
            kept |= 1u << lane_of(i);
        }
        return Lanes(kept);
    }

    Lanes agreeing(bool label) const
    {
        const Exchange& all = exchange(label);
        return Lanes(mask & all.active & (label ? all.nonzero : ~all.nonzero));
    }

    uint32_t ballot(bool predicate) const
    {
        const uint32_t lanes = exchange(predicate).nonzero;
        uint32_t ranks = 0;
        for (uint32_t i = 0, rest = mask; rest != 0; ++i, rest &= rest - 1)
            ranks |= uint32_t((lanes & rest & -rest) != 0) << i;
        return ranks;
    }

    // A rank outside the group gives the caller its own value.
    template <typename T>
    T shuffle(T value, uint64_t source) const
    {
        return spmd::shuffle(value, source < size() ? lane_of(source) : lane_id());
    }

private:
    uint32_t lane_of(uint32_t rank) const
    {
        uint32_t rest = mask;
        while (rank-- > 0) rest &= rest - 1;
        return __builtin_ctz(rest);
    }

    uint32_t mask;
};

inline void require_tile_size(uint32_t size)
{
    if (size == 0 || size > WARP_SIZE || (size & (size - 1)) != 0) spmd_fault("tile-size", size);
}

// What all groups within a warp can do.
class WarpGroup {
public:
    WarpGroup(Lanes lanes, uint32_t rank, uint32_t count) : spmd_lanes(lanes), rank(rank), count(count) {}

    __simt_callee__ void sync() const { spmd_lanes.sync(); }
    __simt_callee__ unsigned long long size() const { return spmd_lanes.size(); }
    __simt_callee__ unsigned long long num_threads() const { return size(); }
    __simt_callee__ unsigned long long thread_rank() const { return spmd_lanes.rank(); }
    __simt_callee__ unsigned long long meta_group_rank() const { return rank; }
    __simt_callee__ unsigned long long meta_group_size() const { return count; }
    __simt_callee__ unsigned ballot(int predicate) const { return spmd_lanes.ballot(predicate != 0); }
    __simt_callee__ int any(int predicate) const { return ballot(predicate) != 0; }
    __simt_callee__ int all(int predicate) const { return ballot(!predicate) == 0; }

    template <typename T>
    __simt_callee__ T shfl(T value, int source) const
    {
        return spmd_lanes.shuffle(value, unsigned(source) % size());
    }

    template <typename T>
    __simt_callee__ T shfl_up(T value, unsigned delta) const
    {
        return spmd_lanes.shuffle(value, thread_rank() - delta);
    }

    template <typename T>
    __simt_callee__ T shfl_down(T value, unsigned delta) const
    {
        return spmd_lanes.shuffle(value, thread_rank() + delta);
    }

    Lanes spmd_lanes;

private:
    uint32_t rank, count;
};

}  // namespace spmd

namespace cooperative_groups {

// The engine carries values between warps itself, so this is never accessed.
template <unsigned most_threads = 1024>
struct block_tile_memory {
    static_assert(most_threads > 0 && most_threads <= 2048 && most_threads % spmd::WARP_SIZE == 0,
                  "the size of a block_tile_memory must be a multiple of 32, up to 2048");
    uint64_t spmd_words[most_threads / spmd::WARP_SIZE];
};

struct thread_block {
    explicit thread_block(bool has_memory) : spmd_has_memory(has_memory) {}

    __simt_callee__ static void sync() { asc_syncthreads(); }
    __simt_callee__ static unsigned size() { return spmd::thread_count(); }
    __simt_callee__ static unsigned num_threads() { return size(); }
    __simt_callee__ static unsigned thread_rank() { return spmd::thread_id(); }
    __simt_callee__ static dim3 thread_index() { return spmd_threadIdx; }
    __simt_callee__ static dim3 group_index() { return spmd_blockIdx; }
    __simt_callee__ static dim3 group_dim() { return spmd_blockDim; }
    __simt_callee__ static dim3 dim_threads() { return spmd_blockDim; }

    bool spmd_has_memory;
};

__simt_callee__ inline thread_block this_thread_block() { return thread_block(false); }

template <unsigned most_threads>
__simt_callee__ inline thread_block this_thread_block(block_tile_memory<most_threads>& memory)
{
    if (!__isGlobal(&memory) && !__isUbuf(&memory)) spmd_fault("tile-memory-on-stack");
    if (spmd::thread_count() > most_threads) spmd_fault("tile-memory-too-small", most_threads, spmd::thread_count());
    return thread_block(true);
}

struct coalesced_group : spmd::WarpGroup {
    using WarpGroup::WarpGroup;
};

__simt_callee__ inline coalesced_group coalesced_threads() { return {spmd::Lanes(asc_activemask()), 0, 1}; }

template <unsigned Size, typename Parent = void, bool spans_warps = (Size > spmd::WARP_SIZE)>
struct thread_block_tile : spmd::WarpGroup {
    thread_block_tile(uint32_t rank, uint32_t count) : WarpGroup(spmd::Lanes::tile(Size), rank, count) {}

    template <typename Other>
    thread_block_tile(const thread_block_tile<Size, Other>& other) : WarpGroup(other)
    {
    }

    __simt_callee__ static constexpr unsigned long long size() { return Size; }
    __simt_callee__ static constexpr unsigned long long num_threads() { return Size; }

    template <typename T>
    __simt_callee__ T shfl_xor(T value, unsigned mask) const
    {
        spmd::require_range("lane-mask", mask, 0, Size - 1);
        return spmd_lanes.shuffle(value, thread_rank() ^ mask);
    }
};

template <unsigned Size, typename Parent>
struct thread_block_tile<Size, Parent, true> {
    thread_block_tile(uint32_t rank, uint32_t count) : rank(rank), count(count) {}

    template <typename Other>
    thread_block_tile(const thread_block_tile<Size, Other>& other)
        : rank(other.meta_group_rank()), count(other.meta_group_size())
    {
    }

    __simt_callee__ void sync() const { spmd_tile_barrier(Size, 0, 0); }
    __simt_callee__ static constexpr unsigned long long size() { return Size; }
    __simt_callee__ static constexpr unsigned long long num_threads() { return Size; }
    __simt_callee__ unsigned long long thread_rank() const { return spmd::thread_id() % Size; }
    __simt_callee__ unsigned long long meta_group_rank() const { return rank; }
    __simt_callee__ unsigned long long meta_group_size() const { return count; }
    __simt_callee__ int any(int predicate) const { return meet(predicate != 0, Size) != 0; }
    __simt_callee__ int all(int predicate) const { return meet(predicate != 0, Size) == Size; }

    template <typename T>
    __simt_callee__ T shfl(T value, int source) const
    {
        static_assert(spmd::can_shuffle<T>, "the manual does not list this type for shuffles");
        const uint64_t bits = meet(spmd::with_origin(value), unsigned(source) % Size);
        if constexpr (spmd::CHECKED) spmd_result_origin = spmd::origin_in<T>(bits);
        return spmd::bits_as<T>(bits);
    }

private:
    static uint64_t meet(uint64_t value, uint32_t source)
    {
        const uint64_t result = spmd_tile_barrier(Size, value, source);
        if constexpr (spmd::CHECKED) spmd_result_origin = 0;
        return result;
    }

    uint32_t rank, count;
};

// Any group but a tile of several warps. A whole block has no lanes.
class thread_group {
public:
    thread_group(const thread_block&) : spmd_lanes(0) {}
    thread_group(const spmd::WarpGroup& group) : spmd_lanes(group.spmd_lanes) {}

    __simt_callee__ void sync() const { is_block() ? asc_syncthreads() : spmd_lanes.sync(); }
    __simt_callee__ unsigned long long size() const { return is_block() ? spmd::thread_count() : spmd_lanes.size(); }
    __simt_callee__ unsigned long long num_threads() const { return size(); }
    __simt_callee__ unsigned long long thread_rank() const
    {
        return is_block() ? spmd::thread_id() : spmd_lanes.rank();
    }

private:
    friend thread_group tiled_partition(const thread_group&, unsigned);
    bool is_block() const { return spmd_lanes.size() == 0; }

    spmd::Lanes spmd_lanes;
};

template <unsigned Size, typename Parent>
__simt_callee__ inline thread_block_tile<Size, Parent> tiled_partition(const Parent& parent)
{
    static_assert(Size > 0 && Size <= 2048 && (Size & (Size - 1)) == 0,
                  "a tile's size must be a power of two, up to 2048");
    if constexpr (std::is_same_v<Parent, thread_block>) {
        if (Size > spmd::WARP_SIZE && !parent.spmd_has_memory) spmd_fault("no-tile-memory", Size);
        if (parent.size() % Size != 0) spmd_fault("uneven-tiles", Size, parent.size());
    } else {
        static_assert(Size < Parent::size(), "a tile must be smaller than the tile that it is cut from");
    }
    return {uint32_t(parent.thread_rank() / Size), uint32_t(parent.size() / Size)};
}

__simt_callee__ inline thread_group tiled_partition(const thread_group& parent, unsigned size)
{
    spmd::require_tile_size(size);
    return spmd::WarpGroup(parent.is_block() ? spmd::Lanes::tile(size) : parent.spmd_lanes.part(size), 0, 1);
}

__simt_callee__ inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size)
{
    spmd::require_tile_size(size);
    return {parent.spmd_lanes.part(size), uint32_t(parent.thread_rank() / size),
            uint32_t(parent.size() + size - 1) / size};
}

__simt_callee__ inline coalesced_group binary_partition(const spmd::WarpGroup& parent, bool label)
{
    return {parent.spmd_lanes.agreeing(label), label, 2};
}

}  // namespace cooperative_groups

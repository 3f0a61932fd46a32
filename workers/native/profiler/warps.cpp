// The hooks for loads, stores, atomics and branches, of threads and of the scalar unit.
//
// For a thread each of those is a meeting point, so the lanes that are active together are seen together. Threads that
// run as loops call the profiler once for the warp (spmd/simt/counted_regions.h). Of fibers, the first to leave the
// meeting point counts for them all.
#include "../engine/launch.h"
#include "requests.h"

namespace spmd::profile {
namespace {

bool in_threads() { return running.lane != nullptr || running.in_thread_loop; }

// For a fiber. Null for all lanes but the first to leave.
const Exchange* meet(uint64_t value)
{
    const Exchange* exchange = spmd_warp_exchange(value);
    stop_if_interrupted();
    uint32_t& waiting = current().lanes_to_leave;
    const bool is_first = waiting == 0;
    waiting = (is_first ? __builtin_popcount(exchange->active) : waiting) - 1;
    return is_first ? exchange : nullptr;
}

// For the scalar unit, and for a SIMD VF's single elements.
void count_alone(const void* frame, uint64_t address, uint64_t bytes, bool stores)
{
    Profiler& profiler = current();
    Block& block = profiler.block();
    const Use of_vf = stores ? Use::RegisterStore : Use::RegisterLoad;
    const uint32_t site = profiler.site(frame, running.in_pipe  ? of_vf
                                               : is_gm(address) ? Use::ScalarGm
                                                                : Use::ScalarUb);
    Counts& counts = profiler.by_site[site];
    (stores ? counts.bytes_written : counts.bytes_read) += bytes;
    if (running.in_pipe) return;
    ++counts.times;
    const uint64_t start = block.clock_of(Pipe::S);
    block.work(Pipe::S, 1);
    profiler.add(block, {EventKind::Work, Pipe::S, 0, site, start, start + 1, bytes, {}});
}

void count_branch(const void* frame, uint32_t lane_count, bool splits)
{
    Counts& counts = current().counts(frame, Use::Branch);
    ++counts.times;
    counts.lanes += lane_count;
    counts.excess += splits;
    current().block().work(Pipe::V, 1);
}

}  // namespace

extern "C" {

void spmd_profile_warp_access(const WarpAccess& access) noexcept
{
    stop_if_interrupted();
    count_access(__builtin_frame_address(0), access);
}

void spmd_profile_warp_atomic(const uint64_t* addresses, uint32_t lanes, uint64_t bytes) noexcept
{
    stop_if_interrupted();
    count_atomic(__builtin_frame_address(0), addresses, lanes, bytes, Pipe::V);
}

void spmd_profile_warp_branch(uint32_t lane_count, bool splits) noexcept
{
    count_branch(__builtin_frame_address(0), lane_count, splits);
}

// The rest are called by single threads, and by code that is no thread's.

void spmd_profile_touch_memory(uint64_t address, uint64_t bytes, uint64_t alignment, uint32_t flags) noexcept
{
    if (bytes == 0 || !is_shared(address)) return;
    const void* frame = __builtin_frame_address(0);
    if (running.lane == nullptr) return count_alone(frame, address, bytes, flags & STORES);
    std::vector<uint64_t>& sizes = current().block().access_bytes;
    const uint32_t thread = running.core->threads.thread_of(*running.lane);
    if (sizes.size() <= thread) sizes.resize(running.core->position.thread_count());
    sizes[thread] = bytes;
    if (const Exchange* all = meet(address)) {
        count_access(frame, {all->values, &sizes[thread - thread % WARP_SIZE], 0, alignment, all->active, flags});
    }
}

void spmd_profile_atomic(const void* address, uint64_t bytes) noexcept
{
    if (running.lane == nullptr) return;
    if (const Exchange* all = meet(uintptr_t(address))) {
        count_atomic(__builtin_frame_address(0), all->values, all->active, bytes, Pipe::V);
    }
}

void spmd_profile_branch(uint32_t side) noexcept
{
    const Exchange* sides = running.lane != nullptr ? meet(side) : nullptr;
    if (sides == nullptr) return;
    bool splits = false;
    for (uint32_t rest = sides->active; rest != 0; rest &= rest - 1)
        splits |= sides->values[__builtin_ctz(rest)] != side;
    count_branch(__builtin_frame_address(0), __builtin_popcount(sides->active), splits);
}

void spmd_profile_refresh(uint64_t address, bool entire) noexcept
{
    if (!in_threads()) return;
    if (entire) {
        current().dcache().drop_all();
    } else {
        current().dcache().drop(address / DCACHE_LINE_BYTES);
    }
}

// What the emulator's own code does on the program's behalf. A thread's atomic has been counted with its warp's.
uint8_t spmd_profile_access(const void* pointer, const void*, uint64_t bytes, uint32_t flags, uint32_t, uint8_t,
                            uint64_t) noexcept
{
    const uint64_t address = uintptr_t(pointer);
    if (in_threads() || !is_shared(address)) return 0;
    const void* frame = __builtin_frame_address(0);
    const Access access = Access(flags & 0xFF);
    if (access == Access::Atomic) {
        count_atomic(frame, &address, 1, bytes, Pipe::S);
    } else {
        count_alone(frame, address, bytes, access != Access::Read && access != Access::VolatileRead);
    }
    return 0;
}
}

SPMD_STANDS_FOR(check_, access);

}  // namespace spmd::profile

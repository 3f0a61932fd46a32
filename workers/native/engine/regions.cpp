// The engine's part in threads that run as loops (include/spmd/simt/regions.h).
//
// Such threads have no stacks of their own, so each variable that lives across a meeting point is an array, with an
// element for each thread. The engine holds those arrays. With no seed a block runs to its end at once, so all blocks
// of a worker share them. If the threads get stuck, their states become the same records of waits that fibers give.
#include <algorithm>
#include <map>

#include "launch.h"

namespace spmd {
namespace {

std::vector<uintptr_t> stop_addresses;

}  // namespace

// A kernel may have hundreds of arrays on each core, and a process has only so many mappings. So they share chunks.
char* ThreadArrays::take(size_t bytes)
{
    // Arrays that start alike in their pages would compete for the same lines of the host's cache.
    constexpr size_t SKEW = 320, SMALLEST_CHUNK = 1 << 20;
    bytes = (bytes + 63) / 64 * 64 + SKEW;
    const auto room = [&] { return size_t(chunks[chunk]->end() - chunks[chunk]->begin()) - used; };
    if (used > 0 && room() < bytes) {
        ++chunk;
        used = 0;
    }
    if (chunk == chunks.size()) chunks.emplace_back();
    if (chunks[chunk] == nullptr || room() < bytes) {
        chunks[chunk] = std::make_unique<GuardedMemory>(std::max(SMALLEST_CHUNK, (bytes | 4095) + 1), 4096);
    }
    return chunks[chunk]->begin() + std::exchange(used, used + bytes);
}

}  // namespace spmd

void* spmd_thread_array(uint32_t index, uint64_t element_bytes) noexcept
{
    using namespace spmd;
    static ThreadArrays of_worker;
    if (element_bytes > STACK_BYTES) spmd_fault("stack-overflow", STACK_BYTES);
    ThreadArrays& arrays = running.launch->spec.seeded ? running.core->thread_arrays : of_worker;
    if (index == 0) arrays.rewind();
    return arrays.take(element_bytes * (index == 0 ? 1 : running.core->position.thread_count()));
}

const dim3* spmd_thread_indices() noexcept
{
    static std::vector<dim3> indices;
    const dim3 size = spmd::running.core->position.threads, last = indices.empty() ? size : indices.back();
    if (last.x + 1 == size.x && last.y + 1 == size.y && last.z + 1 == size.z) return indices.data();
    indices.clear();
    for (unsigned i = 0; i < size.x * size.y * size.z; ++i)
        indices.push_back({i % size.x, i / size.x % size.y, i / size.x / size.y});
    return indices.data();
}

void spmd_note_stop() noexcept { spmd::stop_addresses.push_back(uintptr_t(__builtin_return_address(0)) - 1); }

// Gives the records that ThreadBlock::describe would.
void spmd_threads_stuck(const uint8_t* states, const spmd::StopKind* kinds) noexcept
{
    using namespace spmd;
    Core& core = *running.core;
    const uint32_t count = core.position.thread_count();
    std::map<std::pair<std::string_view, uint8_t>, size_t> record_of;
    for (uint32_t thread = 0; thread < count; ++thread) {
        const uint8_t state = states[thread], *warp = states + thread / WARP_SIZE * WARP_SIZE;
        const bool has_ended = state > stop_addresses.size();
        const bool is_active = !has_ended && state == *std::min_element(warp, warp + WARP_SIZE);
        const char* kind = has_ended ? "ended" : is_active && kinds[state] == StopKind::Barrier ? "barrier" : "held";
        const auto [known, is_new] = record_of.try_emplace({kind, state}, core.stuck_threads.size());
        if (is_new) core.stuck_threads.push_back({{kind, {count}}, core.position.block_index, {}, {}, {}});
        if (is_new && !has_ended) core.stuck_threads.back().trace.add(stop_addresses[state - 1]);
        core.stuck_threads[known->second].threads.push_back(thread);
    }
    stop_addresses.clear();
}

void spmd_check_barrier() noexcept
{
    spmd::running.core->checker->barrier(spmd::running.core->position.thread_count());
}

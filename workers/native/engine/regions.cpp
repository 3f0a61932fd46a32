// The engine's part in threads that run as loops (include/spmd/simt/regions.h).
//
// Such threads have no stacks of their own, so each variable that lives across a meeting point is an array, with an
// element for each thread. The engine holds those arrays. A block runs to its end at once, so all blocks of a worker
// share them. If the threads get stuck, their states become the same records of waits that fibers give.
#include <algorithm>
#include <map>

#include "launch.h"

namespace spmd {
namespace {

std::vector<uintptr_t> stop_addresses;

}  // namespace
}  // namespace spmd

void* spmd_thread_array(uint32_t index, uint64_t element_bytes) noexcept
{
    using namespace spmd;
    static std::vector<std::unique_ptr<GuardedMemory>> arrays;
    if (element_bytes > STACK_BYTES) spmd_fault("stack-overflow", STACK_BYTES);
    // Arrays that start alike in their pages would compete for the same lines of the host's cache.
    const uint64_t skew = index * 320 % 4096;
    const uint64_t bytes = skew + element_bytes * (index == 0 ? 1 : running.core->position.thread_count());
    if (arrays.size() <= index) arrays.resize(index + 1);
    std::unique_ptr<GuardedMemory>& array = arrays[index];
    if (array == nullptr || uint64_t(array->end() - array->begin()) < bytes) {
        array = std::make_unique<GuardedMemory>((bytes | 4095) + 1, 4096);
    }
    return array->begin() + skew;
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

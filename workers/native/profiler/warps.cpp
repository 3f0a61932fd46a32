// Loads, stores, atomics and branches, of threads and of the scalar unit.
//
// For a thread each of those is a meeting point, so the lanes that are active together are seen together, and the first
// to leave counts for them all. A warp's access takes a step for each line of GM that it touches, or for each word of
// its busiest subbank of UB. Its atomic takes a step for each lane that updates its busiest address.
#include <algorithm>

#include "../engine/launch.h"

namespace spmd::profile {
namespace {

uint64_t ub_offset(uint64_t address) { return address - uintptr_t(running.core->position.ub); }
bool is_gm(uint64_t address) { return in_gm(reinterpret_cast<const void*>(address)); }
bool is_shared(uint64_t address) { return is_gm(address) || ub_offset(address) < running.launch->spec.ub_bytes; }

// Null for all lanes but the first to leave.
const Exchange* meet(uint64_t value)
{
    const Exchange* exchange = spmd_warp_exchange(value);
    stop_if_interrupted();
    uint32_t& waiting = current().lanes_to_leave;
    const bool is_first = waiting == 0;
    waiting = (is_first ? __builtin_popcount(exchange->active) : waiting) - 1;
    return is_first ? exchange : nullptr;
}

// One load or store of a warp, in one space.
class Request {
public:
    void add(uint64_t address, uint64_t bytes) { parts[lanes++] = {address, address + bytes}; }

    void count(const void* frame, bool in_gm, uint32_t flags)
    {
        if (lanes == 0) return;
        const bool stores = flags & STORES;
        const Use use = in_gm ? (stores ? Use::GmStore : Use::GmLoad) : (stores ? Use::UbStore : Use::UbLoad);
        Counts& counts = current().counts(frame, use);
        std::sort(parts, parts + lanes, [](Part a, Part b) { return a.start < b.start; });
        uint64_t bytes = 0;
        for_each_unit(1, [&](uint64_t) { ++bytes; });
        const uint64_t steps = in_gm ? count_lines(counts, bytes, flags) : count_passes(counts);
        ++counts.times;
        counts.lanes += lanes;
        counts.steps += steps;
        (stores ? counts.bytes_written : counts.bytes_read) += bytes;
        current().block().work(Pipe::V, steps);
    }

private:
    struct Part {
        uint64_t start, end;
    };

    // Each aligned run of `size` bytes that some lane touches, once.
    template <typename Visit>
    void for_each_unit(uint64_t size, Visit visit) const
    {
        uint64_t next = 0;
        for (uint32_t i = 0; i < lanes; ++i) {
            for (next = std::max(next, parts[i].start / size); next * size < parts[i].end; ++next) visit(next);
        }
    }

    uint64_t count_lines(Counts& counts, uint64_t bytes, uint32_t flags) const
    {
        DCache& dcache = current().dcache();
        uint64_t lines = 0;
        for_each_unit(DCACHE_LINE_BYTES, [&](uint64_t line) {
            ++lines;
            if (flags & PASSES_CACHE) return;
            const bool hit = dcache.use(line, current().spec.dcache_lines);
            if (!(flags & STORES)) ++(hit ? counts.hits : counts.misses);
        });
        counts.excess += lines - (bytes + DCACHE_LINE_BYTES - 1) / DCACHE_LINE_BYTES;
        return lines;
    }

    // Lanes that share a word are served together, and different words of one subbank in turn.
    uint64_t count_passes(Counts& counts) const
    {
        uint32_t words[SUBBANKS] = {}, passes = 0;
        for_each_unit(WORD_BYTES, [&](uint64_t word) { passes = std::max(passes, ++words[word % SUBBANKS]); });
        counts.excess += passes - 1;
        return passes;
    }

    Part parts[WARP_SIZE];
    uint32_t lanes = 0;
};

// Not inlined, because its caller's frame is copied at each switch and must stay small.
__attribute__((noinline)) void count_warp(const void* frame, const Exchange& addresses, const uint64_t* sizes,
                                          uint64_t width, uint32_t flags)
{
    for (uint64_t offset = 0, active = addresses.active; active != 0; offset += width) {
        Request gm, ub;
        for (uint32_t rest = active; rest != 0; rest &= rest - 1) {
            const uint32_t lane = __builtin_ctz(rest);
            const uint64_t address = addresses.values[lane] + offset, bytes = std::min(width, sizes[lane] - offset);
            if (is_gm(address)) {
                gm.add(address, bytes);
            } else {
                ub.add(ub_offset(address), bytes);
            }
            if (offset + bytes == sizes[lane]) active &= ~(1u << lane);
        }
        gm.count(frame, true, flags);
        ub.count(frame, false, flags);
        stop_if_interrupted();
    }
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

// Updates of one address take turns.
void count_atomics(const void* frame, const uint64_t* first, const uint64_t* end, uint64_t bytes)
{
    if (first == end) return;
    Profiler& profiler = current();
    const uint32_t site = profiler.site(frame, is_gm(*first) ? Use::GmAtomic : Use::UbAtomic);
    uint64_t turns = 0, run = 0;
    for (const uint64_t* at = first; at != end; ++at) {
        run = at != first && at[0] == at[-1] ? run + 1 : 1;
        turns = std::max(turns, run);
        if (is_gm(*at)) profiler.update_sector(*at / DCACHE_LINE_BYTES, site);
    }
    Counts& counts = profiler.by_site[site];
    ++counts.times;
    counts.lanes += end - first;
    counts.bytes_written += (end - first) * bytes;
    counts.steps += turns;
    counts.excess += turns - 1;
    profiler.block().work(running.lane != nullptr ? Pipe::V : Pipe::S, turns);
}

// After their meeting point the lanes come here one by one, with no switch between.
void add_atomic(const void* frame, uint64_t address, uint64_t bytes)
{
    std::vector<uint64_t>& atomics = current().atomics;
    atomics.push_back(address);
    if (running.lane != nullptr && atomics.size() < current().atomic_lanes) return;
    std::sort(atomics.begin(), atomics.end(),
              [](uint64_t a, uint64_t b) { return std::pair(!is_gm(a), a) < std::pair(!is_gm(b), b); });
    const uint64_t *first = atomics.data(), *end = first + atomics.size(), *in_ub = std::find_if_not(first, end, is_gm);
    count_atomics(frame, first, in_ub, bytes);
    count_atomics(frame, in_ub, end, bytes);
    atomics.clear();
}

}  // namespace

extern "C" {

// An object goes in parts as wide as its alignment, up to a word.
void spmd_profile_touch_memory(uint64_t address, uint64_t bytes, uint64_t alignment, uint32_t flags) noexcept
{
    if (bytes == 0 || !is_shared(address)) return;
    const void* frame = __builtin_frame_address(0);
    if (running.lane == nullptr) return count_alone(frame, address, bytes, flags & STORES);
    std::vector<uint64_t>& sizes = current().block().access_bytes;
    const uint32_t thread = running.core->threads.thread_of(*running.lane);
    if (sizes.size() <= thread) sizes.resize(running.core->position.thread_count());
    sizes[thread] = bytes;
    if (const Exchange* addresses = meet(address)) {
        count_warp(frame, *addresses, &sizes[thread - thread % WARP_SIZE], std::min(alignment, WORD_BYTES), flags);
    }
}

void spmd_profile_branch(uint32_t side) noexcept
{
    const Exchange* sides = running.lane != nullptr ? meet(side) : nullptr;
    if (sides == nullptr) return;
    bool splits = false;
    for (uint32_t rest = sides->active; rest != 0; rest &= rest - 1)
        splits |= sides->values[__builtin_ctz(rest)] != side;
    Counts& counts = current().counts(__builtin_frame_address(0), Use::Branch);
    ++counts.times;
    counts.lanes += __builtin_popcount(sides->active);
    if (splits) ++counts.excess;
    current().block().work(Pipe::V, 1);
}

void spmd_profile_refresh(uint64_t address, bool entire) noexcept
{
    if (running.lane == nullptr) return;
    if (entire) {
        current().dcache().drop_all();
    } else {
        current().dcache().drop(address / DCACHE_LINE_BYTES);
    }
}

void spmd_profile_atomic_turn() noexcept
{
    if (running.lane != nullptr) current().atomic_lanes = __builtin_popcount(spmd_warp_exchange(0)->active);
}

// What the emulator's own code does on the program's behalf.
uint8_t spmd_profile_access(const void* pointer, const void*, uint64_t bytes, uint32_t flags, uint32_t,
                            uint8_t) noexcept
{
    const uint64_t address = uintptr_t(pointer);
    if (!is_shared(address)) return 0;
    const void* frame = __builtin_frame_address(0);
    const Access access = Access(flags & 0xFF);
    if (access == Access::Atomic) {
        add_atomic(frame, address, bytes);
    } else if (running.lane == nullptr) {
        count_alone(frame, address, bytes, access != Access::Read && access != Access::VolatileRead);
    }
    return 0;
}
}

SPMD_STANDS_FOR(, atomic_turn);
SPMD_STANDS_FOR(check_, access);

}  // namespace spmd::profile

// Nearly all accesses of threads are alike: one defined element, in its bounds, by a thread that has used no fence.
// These paths take those, and leave any other untouched for Checker::access, which is the definition.
//
// A site that goes through neighbouring elements gets a streak (spmd/engine.h): some elements ahead are vetted, the
// kernel's own code counts its way through them, and they enter the shadow when the streak is settled. Until a thread
// synchronises, the order in which accesses enter decides only which of a race's sides is the first. All streaks are
// settled before that, and before any access that takes the general path. Nothing here depends on earlier blocks.
#include <cstring>

#include "../cluster/changes.h"
#include "../engine/launch.h"

namespace spmd::check {
namespace {

constexpr uint32_t STEPS_BEFORE_STREAK = 3, SHORTEST_WINDOW = 32, PAGE_BYTES = 4096;

// Whether the states of an aligned element all have that value.
inline bool element_is(const uint8_t* states, uint64_t bytes, uint8_t value)
{
    const uintptr_t offset = uintptr_t(states) % 8;
    uint64_t word;
    std::memcpy(&word, states - offset, 8);
    return (word ^ value * 0x0101010101010101) >> 8 * offset << (64 - 8 * bytes) == 0;
}

}  // namespace

#define INLINE __attribute__((always_inline)) inline

INLINE void Checker::record_element(Site& site, uint64_t address, uint32_t bytes, uint32_t thread)
{
    const Stamp stamp{now, thread, block, site.index};
    const View view{block, thread, &clocks[VECTOR]};
    const bool is_done = address >= SPMD_GM_BASE
                             ? lone_sites.carry_on(site, address, bytes, stamp)
                             : ub_shadow.record_if_ordered(site, address, bytes, stamp, view, launch->notes.accesses);
    if (!is_done) shadow_access(site, address, bytes, view_of(thread));
}

// Null if it is not such an access. Otherwise `limit` is where its buffer, or its page of GM, ends.
INLINE Site* Checker::take_common(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                  uint32_t flags, uint32_t thread, uint64_t& limit)
{
    const Access access = Access(flags & 0xFF);
    const uint64_t address = local(pointer);
    if (flags & (WHOLE_OBJECT | EXCHANGE) || bytes - 1 >= 8 || (address | bytes) & (bytes - 1)) return nullptr;
    if (!threads.empty() || running_agent(thread) >= FIRST_UNIT) return nullptr;
    if (access == Access::Atomic
            ? !released_in_block.empty() || !launch->released_at.empty() || !fenced_before_barrier.empty()
            : access != Access::Read && access != Access::Write)
        return nullptr;
    const bool is_gm = in_gm(pointer);
    const uint8_t* states = is_gm                         ? gm_states(address, bytes)
                            : address < ub_origins.size() ? &ub_origins[address]
                                                          : nullptr;
    if (states == nullptr) return nullptr;
    Site& site = launch->notes.site(frame, running.in_pipe || running.lane != nullptr ? vf_site : 0, access, bytes);
    if (is_gm) {
        limit = (address | (PAGE_BYTES - 1)) + 1;
    } else {
        const uint64_t from = base == nullptr ? address : local(base);
        const auto fits = [&](const Buffer& each) {
            return each.start <= std::min(address, from) && from < each.end && address + bytes <= each.end;
        };
        const auto buffer = std::find_if(buffers.begin(), buffers.end(), fits);
        if (buffer == buffers.end() || !buffer->reused_at.empty()) return nullptr;
        limit = buffer->end;
    }
    const bool is_defined = element_is(states, bytes, is_gm ? GM_WRITTEN : 0);
    if (!is_defined && access != Access::Write) return nullptr;
    accessed = true;
    record_element(site, address, bytes, thread);
    if (!is_defined) write_origins(site, thread, address, bytes, nullptr);
    return &site;
}

void Checker::settle(Streak& streak)
{
    if (std::exchange(streak.end, 0) == 0) return;
    Site& site = launch->notes.sites[streak.site];
    const uint32_t bytes = site.element, count = streak.length = (streak.next - streak.start) / bytes;
    const uint64_t start = local(reinterpret_cast<const void*>(streak.start));
    if (count == 0) return;
    const uint32_t step = streak.thread_step, first = streak.thread - count * step;
    const auto stamp_of = [&](uint32_t i) { return Stamp{now, first + i * step, block, site.index}; };
    const bool is_gm = start >= SPMD_GM_BASE;
    for (uint32_t done = is_gm && lone_sites.lengthen(site, start, count, stamp_of(0), step) ? count : 0;
         done < count;) {
        const uint64_t address = start + done * bytes;
        const uint32_t end = std::min<uint32_t>(count, done + (LINE_BYTES - address % LINE_BYTES) / bytes);
        if (!is_gm)
            done += ub_shadow.record_after_barrier(site, address, end - done, stamp_of(done), step,
                                                   clocks[VECTOR].units[VECTOR]);
        for (; done < end; ++done) record_element(site, start + done * bytes, bytes, first + done * step);
    }
    if (site.access == Access::Write) write_origins(site, 0, start, uint64_t(count) * bytes, nullptr);
}

void Checker::settle_streaks()
{
    if (!std::exchange(has_streaks, false)) return;
    for (Streak* streak : streaks) settle(*streak);
}

void Checker::end_streaks()
{
    settle_streaks();
    for (Streak* streak : streaks) *streak = {};
    streaks.clear();
}

INLINE bool Checker::take_element(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                  uint32_t flags, uint32_t thread, Streak& streak)
{
    if (streak.end != 0) settle(streak);
    uint64_t limit;
    Site* site = take_common(frame, pointer, base, bytes, flags, thread, limit);
    // In a function that was not inlined, one place in the code can be several sites.
    if (site == nullptr || !running.in_thread_loop || !launch->notes.is_outermost(frame)) return site != nullptr;
    if (std::exchange(streak.site, site->index) == 0) streaks.push_back(&streak);
    const uint32_t length = std::exchange(streak.length, 0);
    if (length < STEPS_BEFORE_STREAK) {
        const uint32_t step = thread - (streak.thread - streak.thread_step);
        const bool follows = uintptr_t(pointer) == streak.next && step <= 1;
        streak.steps = follows ? 1 + streak.steps * (step == streak.thread_step) : 0;
        streak.thread_step = follows && step;
    }
    streak.start = streak.next = uintptr_t(pointer) + bytes;
    streak.thread = thread + streak.thread_step;
    if (streak.steps < STEPS_BEFORE_STREAK) return true;
    const uint64_t start = local(pointer) + bytes;
    const uint64_t window = std::min<uint64_t>((limit - start) / bytes, std::max(SHORTEST_WINDOW, 4 * length)) * bytes;
    const bool is_gm = in_gm(pointer);
    if (window == 0 || (site->access == Access::Read && !all_are(is_gm ? gm_states(start, window) : &ub_origins[start],
                                                                 window, is_gm ? GM_WRITTEN : 0))) {
        streak.steps = 0;
        return true;
    }
    streak.end = streak.start + window;
    return has_streaks = true;
}

#undef INLINE

}  // namespace spmd::check

uint8_t spmd_check_access(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin) noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    const void* frame = __builtin_frame_address(0);
    uint64_t limit;
    if (origin == 0 && bytes <= 8 && checker.take_common(frame, address, base, bytes, flags, thread, limit)) return 0;
    return checker.access(frame, address, base, bytes, spmd::Access(flags & 0xFF), flags, thread, origin);
}

uint8_t spmd_check_element(const void* address, const void* base, uint32_t bytes_and_flags, uint32_t thread,
                           uint8_t origin, spmd::Streak* streak) noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    const void* frame = __builtin_frame_address(0);
    const uint32_t bytes = bytes_and_flags >> 16, flags = bytes_and_flags & 0xFFFF;
    if (origin == 0 && checker.take_element(frame, address, base, bytes, flags, thread, *streak)) return 0;
    return checker.access(frame, address, base, bytes, spmd::Access(flags & 0xFF), flags, thread, origin);
}

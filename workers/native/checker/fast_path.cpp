// Nearly all accesses of threads are alike: one defined element, in its bounds, by a thread that has used no fence.
// These paths take those, and leave any other untouched for Checker::access, which is the definition.
//
// A site that goes through neighbouring elements gets a streak (spmd/abi/engine.h): some elements ahead are vetted, the
// kernel's own code counts its way through them, and they enter the shadow when the streak is settled. Its other
// elements are vetted as they come, and wait on its trail (trail.h). Until a thread synchronises, the order in which
// accesses enter decides only which of a race's sides is the first. All streaks and trails are settled before that, and
// before any access that takes the general path. Nothing here depends on earlier blocks.
#include "../cluster/changes.h"
#include "../engine/launch.h"

namespace spmd::check {
namespace {

constexpr uint32_t STEPS_BEFORE_STREAK = 3, SHORTEST_WINDOW = 32, PAGE_BYTES = 4096;
constexpr uint32_t LONG_TRAIL = 32;

}  // namespace

__attribute__((always_inline)) inline void Checker::record_element(Site& site, uint64_t address, uint32_t bytes,
                                                                   uint32_t thread)
{
    const Stamp stamp{now, thread, block, site.index};
    const View view{block, thread, &clocks[VECTOR]};
    const std::vector<Access>& accesses = launch->notes.accesses;
    const bool is_done = address < SPMD_GM_BASE
                             ? ub_shadow.record_if_ordered(site, address, bytes, stamp, view, accesses)
                             : lone_sites.carry_on(site, address, bytes, stamp) ||
                                   (lone_sites.leaves_to_shadow(site, address, bytes) &&
                                    gm->record_if_ordered(site, address, bytes, stamp, view, accesses));
    if (!is_done) shadow_access(site, address, bytes, view_of(thread));
}

// Null if it is not such an access.
Site* Checker::take_common(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                           uint32_t thread, Bounds& bounds)
{
    const Access access = Access(flags & 0xFF);
    const uint64_t address = local(pointer);
    if (flags & (WHOLE_OBJECT | EXCHANGE) || !is_element(address, bytes)) return nullptr;
    if (!threads.empty() || running_agent(thread) >= FIRST_UNIT) return nullptr;
    if (access == Access::Atomic
            ? !released_in_block.empty() || !launch->released_at.empty() || !fenced_before_barrier.empty()
            : access != Access::Read && access != Access::Write)
        return nullptr;
    if (in_gm(pointer)) {
        if (gm_states(address, bytes) == nullptr) return nullptr;
        const uint64_t device = address - (address - SPMD_GM_BASE) % SPMD_DEVICE_SPAN;
        bounds = {device, SPMD_STATES_OFFSET, gm_states(device, 1), GM_WRITTEN, false};
    } else {
        const uint64_t from = base == nullptr ? address : local(base);
        const auto fits = [&](const Buffer& each) {
            return each.start <= std::min(address, from) && from < each.end && address + bytes <= each.end;
        };
        if (address >= ub_origins.size()) return nullptr;
        const auto buffer = std::find_if(buffers.begin(), buffers.end(), fits);
        if (buffer == buffers.end() || !buffer->reused_at.empty() || freed_at(*buffer, true) != 0) return nullptr;
        const uint64_t end = std::min<uint64_t>(buffer->end, ub_origins.size());
        bounds = {ub + buffer->start, end - buffer->start, &ub_origins[buffer->start], 0, true};
    }
    Site& site = launch->notes.site(frame, running.in_pipe || running.lane != nullptr ? vf_site : 0, access, bytes);
    const bool is_defined = bounds.is_defined(uintptr_t(pointer), bytes);
    if (!is_defined && access != Access::Write) return nullptr;
    accessed = true;
    record_element(site, address, bytes, thread);
    if (!is_defined) write_origins(site, thread, address, bytes, nullptr);
    return &site;
}

void Checker::settle(ScatterLog& trail)
{
    const uint32_t count = std::exchange(trail.count, 0);
    trail.last = 0;
    Site& site = *trail.site;
    const uint64_t *steps = trail.steps, origin = trail.bounds.binds_base ? ub : 0;
    if (origin == 0 && site.access == Access::Read && count >= LONG_TRAIL) {
        uint64_t lowest = UINT64_MAX, highest = 0;
        for (uint32_t i = 0; i < count; ++i) lowest = std::min(lowest, steps[i]), highest = std::max(highest, steps[i]);
        // To read twice is no more than to read once, and these two give the site's log the range of all.
        for (uint64_t step : {lowest, highest})
            shadow_access(site, ScatterLog::pointer_of(step), site.element, view_of(ScatterLog::thread_of(step)));
        if (lone_sites.add_reads(site, steps, count, {now, 0, block, site.index})) return;
    }
    for (uint32_t i = 0; i < count; ++i)
        record_element(site, ScatterLog::pointer_of(steps[i]) - origin, site.element, ScatterLog::thread_of(steps[i]));
}

// Its trail comes first, as it did in time.
void Checker::settle(SequentialRun& streak)
{
    if (streak.trail->count != 0) settle(*streak.trail);
    if (std::exchange(streak.end, 0) == 0) return;
    Site& site = *streak.trail->site;
    const uint32_t bytes = site.element, count = streak.length = (streak.next - streak.start) >> __builtin_ctz(bytes);
    const uint64_t start = local(reinterpret_cast<const void*>(streak.start)), all_bytes = uint64_t(count) * bytes;
    if (count == 0) return;
    const uint32_t step = streak.thread_step, first = streak.thread - count * step;
    const auto stamp_of = [&](uint32_t i) { return Stamp{now, first + i * step, block, site.index}; };
    const bool is_gm = start >= SPMD_GM_BASE;
    for (uint32_t done = 0; done < count;) {
        const uint64_t address = start + done * bytes;
        if (is_gm && lone_sites.lengthen(site, address, count - done, stamp_of(done), step)) break;
        uint32_t end = done + 1;
        if (!is_gm || lone_sites.leaves_to_shadow(site, address, start + all_bytes - address)) {
            Shadow& shadow = is_gm ? *gm : ub_shadow;
            done += shadow.record_after_barrier(site, address, count - done, stamp_of(done), step,
                                                clocks[VECTOR].units[VECTOR], launch->notes.accesses);
            end = std::min<uint32_t>(count, done + (LINE_BYTES - (start + done * bytes) % LINE_BYTES) / bytes);
        }
        for (; done < end; ++done) record_element(site, start + done * bytes, bytes, first + done * step);
    }
    if (site.access == Access::Write) write_origins(site, 0, start, all_bytes, nullptr);
}

void Checker::settle_streaks()
{
    if (!std::exchange(has_streaks, false)) return;
    for (SequentialRun* streak : streaks) {
        settle(*streak);
        streak->trail->bounds = {};
    }
}

void Checker::end_streaks()
{
    settle_streaks();
    for (SequentialRun* streak : streaks) *streak = {};
    streaks.clear();
}

// After an element that has been recorded: starts a streak if the last few were neighbours.
void Checker::follow(SequentialRun& streak, uintptr_t pointer, uint32_t bytes, uint32_t thread)
{
    const uint32_t length = std::exchange(streak.length, 0);
    if (length < STEPS_BEFORE_STREAK) {
        const uint32_t step = thread - (streak.thread - streak.thread_step);
        const bool follows = pointer == streak.next && step <= 1;
        streak.steps = follows ? 1 + streak.steps * (step == streak.thread_step) : 0;
        streak.thread_step = follows && step;
    }
    streak.start = streak.next = pointer + bytes;
    streak.thread = thread + streak.thread_step;
    if (streak.steps < STEPS_BEFORE_STREAK) return;
    // The next page of GM may be one that cannot be read.
    const Bounds& bounds = streak.trail->bounds;
    const uintptr_t limit = bounds.binds_base ? bounds.start + bounds.bytes : (pointer | (PAGE_BYTES - 1)) + 1;
    const uint64_t window =
        std::min((limit - streak.start) & -uint64_t(bytes), uint64_t(std::max(SHORTEST_WINDOW, 4 * length)) * bytes);
    const bool needs_values = streak.trail->site->access != Access::Write;
    if (window == 0 ||
        (needs_values && !all_are(bounds.states + (streak.start - bounds.start), window, bounds.defined))) {
        streak.steps = 0;
    } else {
        streak.end = streak.start + window;
    }
}

bool Checker::take_element(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                           uint32_t thread, SequentialRun& streak)
{
    if (ScatterLog* trail = streak.trail) {
        settle(streak);
        const uintptr_t at = uintptr_t(pointer);
        if (trail->bounds.holds(at, uintptr_t(base), bytes) && trail->bounds.is_defined(at, bytes)) {
            record_element(*trail->site, local(pointer), bytes, thread);
            follow(streak, at, bytes, thread);
            return true;
        }
    }
    Bounds bounds;
    Site* site = take_common(frame, pointer, base, bytes, flags, thread, bounds);
    // In a function that was not inlined, one place in the code can be several sites.
    if (site == nullptr || !running.in_thread_loop || !launch->notes.is_outermost(frame)) return site != nullptr;
    if (streak.trail == nullptr) {
        std::deque<ScatterLog>& trails = launch->trails;
        streak.trail = streaks.size() < trails.size() ? &trails[streaks.size()] : &trails.emplace_back();
        streaks.push_back(&streak);
    }
    streak.trail->site = site;
    streak.trail->bounds = bounds;
    follow(streak, uintptr_t(pointer), bytes, thread);
    return has_streaks = true;
}

void Checker::define_element(Site& site, const void* pointer, uint32_t thread)
{
    write_origins(site, thread, local(pointer), site.element, nullptr);
}

namespace {

// Out of line, so that the path to a trail needs few registers. It is a tail call, and so has the kernel for its
// caller.
__attribute__((noinline)) uint8_t check_element(const void* address, const void* base, uint32_t bytes_and_flags,
                                                uint32_t thread, uint8_t origin, SequentialRun* streak) noexcept
{
    Checker& checker = *running.core->checker;
    const void* frame = __builtin_frame_address(0);
    const uint32_t bytes = bytes_and_flags >> 16, flags = bytes_and_flags & 0xFFFF;
    if (origin == 0 && checker.take_element(frame, address, base, bytes, flags, thread, *streak)) return 0;
    return checker.access(frame, address, base, bytes, Access(flags & 0xFF), flags, thread, origin);
}

__attribute__((noinline)) uint8_t write_first(const void* address, uint32_t thread, ScatterLog& trail) noexcept
{
    running.core->checker->define_element(*trail.site, address, thread);
    return 0;
}

}  // namespace
}  // namespace spmd::check

uint8_t spmd_check_access(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin) noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    const void* frame = __builtin_frame_address(0);
    spmd::check::Bounds bounds;
    if (origin == 0 && bytes <= 8 && checker.take_common(frame, address, base, bytes, flags, thread, bounds)) return 0;
    return checker.access(frame, address, base, bytes, spmd::Access(flags & 0xFF), flags, thread, origin);
}

uint8_t spmd_check_element(const void* address, const void* base, uint32_t bytes_and_flags, uint32_t thread,
                           uint8_t origin, spmd::SequentialRun* streak) noexcept
{
    using namespace spmd::check;
    const uintptr_t pointer = uintptr_t(address);
    const uint32_t bytes = bytes_and_flags >> 16;
    ScatterLog* trail = streak->trail;
    if (trail != nullptr && origin == 0 && streak->end == 0 && pointer != streak->next &&
        trail->count < ScatterLog::MOST_STEPS && trail->bounds.holds(pointer, uintptr_t(base), bytes)) {
        const bool is_defined = trail->bounds.is_defined(pointer, bytes);
        if (is_defined || spmd::Access(bytes_and_flags & 0xFF) == spmd::Access::Write) {
            trail->add(pointer, thread);
            streak->next = pointer + bytes;
            streak->thread = thread;
            streak->thread_step = streak->steps = 0;
            return is_defined ? 0 : write_first(address, thread, *trail);
        }
    }
    [[clang::musttail]] return check_element(address, base, bytes_and_flags, thread, origin, streak);
}

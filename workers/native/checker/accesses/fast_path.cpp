#include "fast_path.h"

#include "../../engine/launch.h"

namespace spmd::check {

bool FastPath::try_check_and_batch(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                   uint32_t flags, uint32_t thread, SequentialRun& run)
{
    const uintptr_t at = uintptr_t(pointer);
    if (const ScatterLog* log = run.scatter_log) {
        flush_run(run);
        if (log->allowed.holds(at, uintptr_t(base), bytes) && log->allowed.is_defined(at, bytes)) {
            checks.races.check_element(*log->site, block.address_of(pointer), bytes, thread);
            predict_next(run, at, bytes, thread);
            return true;
        }
    }
    AllowedRange allowed;
    AccessSite* site = check_if_common(frame, pointer, base, bytes, flags, thread, allowed);
    if (site == nullptr) return false;
    // In a function that was not inlined, one place in the code can be several sites, so it gets no batches.
    if (!running.in_thread_loop || !block.notes->is_outermost(frame)) return true;
    if (run.scatter_log == nullptr) {
        if (runs.size() == spare_logs->size()) spare_logs->emplace_back();
        run.scatter_log = &(*spare_logs)[runs.size()];
        runs.push_back(&run);
    }
    run.scatter_log->site = site;
    run.scatter_log->allowed = allowed;
    predict_next(run, at, bytes, thread);
    has_batches = true;
    return true;
}

void FastPath::define_element(AccessSite& site, const void* pointer, uint32_t thread)
{
    checks.undefined.write(site, thread, block.address_of(pointer), site.element, nullptr);
}

void FastPath::end_thread_loop()
{
    flush();
    for (SequentialRun* run : runs) *run = {};
    runs.clear();
}

// Returns the site and fills in `allowed`, or returns null if it is not a common access.
AccessSite* FastPath::check_if_common(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                      uint32_t flags, uint32_t thread, AllowedRange& allowed)
{
    const Access access = access_in(flags);
    const uint64_t address = block.address_of(pointer);
    if ((flags & (WHOLE_OBJECT | EXCHANGE)) != 0 || !is_element(address, bytes)) return nullptr;
    if (order.threads_have_clocks() || !is_thread(block.running_agent(thread))) return nullptr;
    const bool orders_nothing =
        access == Access::Atomic ? !order.has_releases() : access == Access::Read || access == Access::Write;
    if (!orders_nothing) return nullptr;
    if (in_gm(pointer)) {
        if (gm_states(address, bytes) == nullptr) return nullptr;
        const uint64_t device = address - (address - GM_BASE) % DEVICE_SPAN;
        allowed = {device, STATES_OFFSET, gm_states(device, 1), GM_WRITTEN, false};
    } else if (!find_allowed_in_ub(address, base == nullptr ? address : block.address_of(base), bytes, allowed)) {
        return nullptr;
    }
    AccessSite& site = block.notes->site(frame, block.issuing_site(), access, bytes);  // site_at(), inlined
    const bool is_defined = allowed.is_defined(uintptr_t(pointer), bytes);
    if (!is_defined && access != Access::Write) return nullptr;
    order.mark_time_used();
    if (!allowed.in_ub) checks.races.note_turn(site);
    checks.races.check_element(site, address, bytes, thread);
    if (!is_defined) checks.undefined.write(site, thread, address, bytes, nullptr);
    return &site;
}

// Returns whether a buffer contains both the access and its base, and is neither freed nor waiting to be poisoned.
bool FastPath::find_allowed_in_ub(uint64_t offset, uint64_t base, uint32_t bytes, AllowedRange& allowed) const
{
    if (offset >= block.ub_bytes) return false;
    const auto buffer = std::find_if(buffers.begin(), buffers.end(), [&](const UbBuffer& candidate) {
        return candidate.start <= std::min(offset, base) && base < candidate.end && offset + bytes <= candidate.end;
    });
    if (buffer == buffers.end() || !checks.lifetimes.needs_no_check_in_vf(*buffer)) return false;
    const uint64_t end = std::min<uint64_t>(buffer->end, block.ub_bytes);
    const uint8_t* states = checks.undefined.origins_of_ub() + buffer->start;
    allowed = {block.ub + buffer->start, end - buffer->start, states, 0, true};
    return true;
}

// After an element that has been checked. If the last few were neighbours, it opens a window of elements for the run.
// `run.steps` counts such neighbours in a row, and `run.length` is how many elements the last window took.
void FastPath::predict_next(SequentialRun& run, uintptr_t pointer, uint32_t bytes, uint32_t thread)
{
    constexpr uint32_t STEPS_BEFORE_WINDOW = 3, SHORTEST_WINDOW = 32, WINDOW_GROWTH = 4, CPU_PAGE_BYTES = 4096;

    // After a window that was put to use, the pattern is taken to go on.
    const uint32_t last_length = std::exchange(run.length, 0);
    if (last_length < STEPS_BEFORE_WINDOW) {
        const uint32_t last_thread = run.thread - run.thread_step, thread_step = thread - last_thread;
        if (pointer == run.next && thread_step <= 1) {
            run.steps = thread_step == run.thread_step ? run.steps + 1 : 1;
            run.thread_step = thread_step;
        } else {
            run.steps = 0;
            run.thread_step = 0;
        }
    }
    run.start = run.next = pointer + bytes;
    run.thread = thread + run.thread_step;
    if (run.steps < STEPS_BEFORE_WINDOW) return;

    // In GM a window ends with its page, because the states of the next may not be readable.
    const AllowedRange& allowed = run.scatter_log->allowed;
    const uintptr_t limit = allowed.in_ub ? allowed.start + allowed.bytes : (pointer | (CPU_PAGE_BYTES - 1)) + 1;
    const uint64_t room = (limit - run.start) & ~uint64_t(bytes - 1);  // in whole elements
    const uint64_t wanted = uint64_t(std::max(SHORTEST_WINDOW, WINDOW_GROWTH * last_length)) * bytes;
    const uint64_t window = std::min(room, wanted);
    const bool loads = run.scatter_log->site->access != Access::Write;
    const uint8_t* states = allowed.states + (run.start - allowed.start);
    if (window == 0 || (loads && !all_are(states, window, allowed.defined_state))) {
        run.steps = 0;
    } else {
        run.end = run.start + window;
    }
}

// Flushes both batches of one place. Its scattered accesses were made first, so they are checked first.
void FastPath::flush_run(SequentialRun& run)
{
    ScatterLog& log = *run.scatter_log;
    if (log.count != 0) {
        log.last_entry = 0;
        checks.races.check_scattered(log, std::exchange(log.count, 0));
    }
    if (run.end == 0) return;
    run.end = 0;
    AccessSite& site = *log.site;
    const uint64_t bytes = run.next - run.start;
    const uint32_t count = bytes >> __builtin_ctz(site.element);
    run.length = count;
    if (count == 0) return;
    const uint64_t start = block.address_of(reinterpret_cast<const void*>(run.start));
    checks.races.check_sequence(site, start, count, run.thread - count * run.thread_step, run.thread_step);
    if (site.access == Access::Write) checks.undefined.write(site, 0, start, bytes, nullptr);
}

void FastPath::flush_batches()
{
    has_batches = false;
    for (SequentialRun* run : runs) {
        flush_run(*run);
        run->scatter_log->allowed = {};
    }
}

}  // namespace spmd::check

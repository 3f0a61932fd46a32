#include "fast_path.h"

#include "../../engine/launch.h"

namespace spmd::check {
namespace {

// How many steps to a neighbour open a window. After a jump, a window opens at once if the streak before it was long
// enough to pay for one. Shorter streaks are cheaper in a log.
constexpr uint32_t STEPS_BEFORE_WINDOW = 3, LONG_STREAK = 24, STEPS_TO_LEAVE_LOG = 64;

void aim_log(AccessBatch& batch, uintptr_t start, uintptr_t end, const uint8_t* states)
{
    batch.start = start;
    batch.bytes = (end & ~uintptr_t(batch.source->site->element - 1)) - start;  // up to its last whole element
    batch.states = states;
}

void aim_log_at_all_allowed(AccessBatch& batch)
{
    const AllowedRange& allowed = batch.source->allowed;
    aim_log(batch, allowed.start, allowed.start + allowed.bytes, allowed.states);
}

}  // namespace

bool FastPath::try_check(const void* frame, const void* pointer, const void* base, uint32_t bytes, uint32_t flags,
                         uint32_t thread, uint64_t value)
{
    AllowedRange allowed;
    AccessSite* site = site_if_common(frame, pointer, base, bytes, flags, thread, allowed);
    if (site != nullptr) check_now(*site, allowed, pointer, thread, value);
    return site != nullptr;
}

bool FastPath::try_check_and_batch(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                   uint32_t flags, uint32_t thread, AccessBatch& batch)
{
    const uintptr_t at = uintptr_t(pointer);
    if (BatchSource* source = batch.source) {
        const bool is_like_last = source->allowed.holds(at, uintptr_t(base), bytes) && order.is_plain_thread(thread) &&
                                  (access_in(flags) == Access::Write || source->allowed.is_defined(at, bytes));
        if (is_like_last && batch.free_entry != nullptr && batch.free_entry == batch.end_of_entries) {
            close_log(batch);
            if (source->streak == 0) open_log(batch);
        }
        if (is_like_last && batch.free_entry != nullptr) {
            add_to_log(batch, pointer, thread);
            return true;
        }
        close(batch);
        if (is_like_last) {
            start_batch(batch, pointer, thread, false);
            return true;
        }
    }
    AllowedRange allowed;
    AccessSite* site = site_if_common(frame, pointer, base, bytes, flags, thread, allowed);
    if (site == nullptr) return false;
    // In a function that was not inlined, one place in the code can be several sites, so it gets no batches.
    if (!running.in_thread_loop || !block.notes->is_outermost(frame)) {
        check_now(*site, allowed, pointer, thread, batch.value);
        return true;
    }
    if (batch.source == nullptr) {
        if (batches.size() == spare_sources->size()) spare_sources->emplace_back();
        batch.source = new (&(*spare_sources)[batches.size()]) BatchSource;
        batches.push_back(&batch);
    }
    batch.source->site = site;
    batch.source->allowed = allowed;
    has_entries = true;
    start_batch(batch, pointer, thread, true);
    return true;
}

void FastPath::end_thread_loop()
{
    flush();
    for (AccessBatch* batch : batches) *batch = {};
    batches.clear();
}

// Returns the site and fills in `allowed`, or returns null if it is not a common access.
AccessSite* FastPath::site_if_common(const void* frame, const void* pointer, const void* base, uint32_t bytes,
                                     uint32_t flags, uint32_t thread, AllowedRange& allowed)
{
    const Access access = access_in(flags);
    const uint64_t address = block.address_of(pointer);
    if ((flags & (WHOLE_OBJECT | EXCHANGE)) != 0 || !is_element(address, bytes)) return nullptr;
    if (access == Access::Write && !(flags & KNOWN_VALUE)) return nullptr;
    if (!is_thread(block.running_agent(thread)) || !order.is_plain_thread(thread)) return nullptr;
    const bool orders_nothing =
        access == Access::Atomic ? !order.has_releases() : access == Access::Read || access == Access::Write;
    if (!orders_nothing) return nullptr;
    if (in_gm(pointer)) {
        if (gm_states(address, bytes) == nullptr) return nullptr;
        const uint64_t device = address - (address - GM_BASE) % DEVICE_SPAN;
        const BoundsChecker::Reach reach = checks.bounds.reach_of(base == nullptr ? address : uintptr_t(base));
        const uint64_t start = std::max(reach.start, device), end = std::min(reach.end, device + STATES_OFFSET);
        if (address < start || address + bytes > end) return nullptr;
        allowed = {start, end - start, gm_states(start, 1), GM_WRITTEN, false};
    } else if (!find_allowed_in_ub(address, base == nullptr ? address : block.address_of(base), bytes, allowed)) {
        return nullptr;
    }
    AccessSite& site = block.notes->site(frame, block.issuing_site(), access, bytes);  // site_at(), inlined
    if (access != Access::Write && !allowed.is_defined(uintptr_t(pointer), bytes)) return nullptr;
    order.mark_time_used();
    if (!allowed.in_ub) checks.races.note_turn(site);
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

void FastPath::check_now(AccessSite& site, const AllowedRange& allowed, const void* pointer, uint32_t thread,
                         uint64_t value)
{
    checks.races.check_element(site, block.address_of(pointer), site.element, thread);
    checks.stored.note_touched(site, uintptr_t(pointer), site.element);
    if (site.access == Access::Write) checks.stored.add(site, pointer, site.element, {&value});
    define_if_new(site, allowed, pointer, thread);
}

void FastPath::define_if_new(AccessSite& site, const AllowedRange& allowed, const void* pointer, uint32_t thread)
{
    if (site.access != Access::Write || allowed.is_defined(uintptr_t(pointer), site.element)) return;
    checks.undefined.write(site, thread, block.address_of(pointer), site.element, nullptr);
}

// For a common access at a place whose batch is closed. Takes the access, and opens the batch if the pattern is clear.
void FastPath::start_batch(AccessBatch& batch, const void* pointer, uint32_t thread, bool follows_flush)
{
    BatchSource& source = *batch.source;
    const uint64_t entry = access_entry(uintptr_t(pointer), thread), step = entry - source.last_entry;
    if (source.streak == 0 && is_step_to_neighbour(step, source.site->element)) source.step = step;
    const bool continues = step == source.step && step != 0;
    if (continues && source.streak >= STEPS_BEFORE_WINDOW && open_window(batch, entry)) {
        batch.stored.add(pointer, batch.value);
        return;
    }

    const bool resumes = !continues && source.streak >= (follows_flush ? STEPS_BEFORE_WINDOW : LONG_STREAK);
    source.last_entry = entry;
    source.streak = continues ? source.streak + 1 : 0;
    // A log takes any thread, so all must be plain.
    if (!continues && !resumes && !follows_flush && !order.threads_have_clocks()) {
        open_log(batch);
        add_to_log(batch, pointer, thread);
        return;
    }
    check_now(*source.site, source.allowed, pointer, thread, batch.value);
    if (resumes && open_window(batch, entry)) source.window_start = batch.next;  // as this one has been checked
}

// Opens a window that has taken `first`, and returns whether it could. Its threads only go up, so all are plain.
bool FastPath::open_window(AccessBatch& batch, uint64_t first)
{
    constexpr uint32_t SHORTEST_WINDOW = 64, WINDOW_GROWTH = 8, CPU_PAGE_BYTES = 4096;
    BatchSource& source = *batch.source;
    const AllowedRange& allowed = source.allowed;
    const uint32_t element = source.site->element, shift = __builtin_ctz(element);
    const uintptr_t start = pointer_of(first);
    const uint64_t wanted = std::max(SHORTEST_WINDOW, WINDOW_GROWTH * std::exchange(source.last_window, 0));

    // It ends with a line, as the shadow takes whole lines best. In GM it stays in its page, because the states of the
    // next may not be readable.
    const uintptr_t end_of_page = allowed.in_ub ? UINTPTR_MAX : (start | (CPU_PAGE_BYTES - 1)) + 1;
    const uintptr_t limit = std::min(allowed.start + allowed.bytes, end_of_page);
    uint64_t count = (std::min(limit, line_start(start + (wanted << shift))) - start) >> shift;
    if (thread_of(source.step) != 0) {
        count = std::min<uint64_t>(count, running.core->position.thread_count() - thread_of(first));
    }
    const uint8_t* states = allowed.states + (start - allowed.start);
    const bool loads = source.site->access != Access::Write;
    if (loads && !all_are(states, count << shift, allowed.defined_state)) {
        source.streak = 0;
        return false;
    }
    source.window_start = first;
    batch.next = first + source.step;
    batch.step = source.step;
    batch.end = first + count * source.step;
    return true;
}

void FastPath::open_log(AccessBatch& batch)
{
    BatchSource& source = *batch.source;
    batch.first_base = source.allowed.start;
    batch.base_count = source.allowed.bytes;
    batch.defined_states = source.allowed.defined_state * 0x0101010101010101;
    batch.free_entry = std::begin(source.log);
    batch.end_of_entries = std::end(source.log);
    const DefinedSpan& span = source.site->defined_span;
    if (span.start != span.end && source.allowed.holds(span.start, 0, 1) && source.allowed.holds(span.end - 1, 0, 1)) {
        aim_log(batch, span.start, span.end, nullptr);
    } else {
        aim_log_at_all_allowed(batch);
    }
}

// For an access that the kernel's own code could not log.
void FastPath::add_to_log(AccessBatch& batch, const void* pointer, uint32_t thread)
{
    *batch.free_entry++ = access_entry(uintptr_t(pointer), thread);
    batch.stored.add(pointer, batch.value);
    if (uintptr_t(pointer) - batch.start >= batch.bytes) aim_log_at_all_allowed(batch);
    define_if_new(*batch.source->site, batch.source->allowed, pointer, thread);
}

// Checks what the batch has taken, and notes its pattern.
void FastPath::close(AccessBatch& batch)
{
    if (batch.source->window_start != 0) close_window(batch);
    if (batch.free_entry != nullptr) close_log(batch);
}

void FastPath::close_window(AccessBatch& batch)
{
    BatchSource& source = *batch.source;
    AccessSite& site = *source.site;
    const uint64_t first = std::exchange(source.window_start, 0), next = batch.next;
    const uint32_t count = uint32_t(next - first) / uint32_t(source.step);
    batch.next = batch.end = 0;
    if (count == 0) return;
    source.last_entry = next - source.step;
    source.streak = std::min(source.streak + count, LONG_STREAK);
    source.last_window = count;
    const uint64_t start = block.address_of(reinterpret_cast<const void*>(pointer_of(first)));
    checks.races.check_sequence(site, start, count, thread_of(first), thread_of(source.step));
    if (site.access == Access::Write) checks.undefined.write(site, 0, start, count * site.element, nullptr);
    checks.stored.note_touched(site, pointer_of(first), count * site.element);
    if (StoreRecord* record = take_stored(batch, pointer_of(first)))
        record->add_elements(pointer_of(first), site.element, count);
}

void FastPath::close_log(AccessBatch& batch)
{
    BatchSource& source = *batch.source;
    const uint64_t *begin = source.log, *end = batch.free_entry;
    batch.bytes = 0;
    batch.free_entry = batch.end_of_entries = nullptr;
    if (batch.states != nullptr && !source.allowed.in_ub) {
        checks.undefined.widen_defined_span(*source.site, begin, end);
    }
    checks.races.check_entries(*source.site, begin, end);
    checks.stored.note_touched(*source.site, source.allowed.start, source.allowed.bytes);
    if (StoreRecord* record = take_stored(batch, source.allowed.start)) {
        for (const uint64_t* entry = begin; entry != end && record->has_all_runs(); ++entry) {
            record->add_elements(pointer_of(*entry), source.site->element, 1);
        }
    }
    source.last_entry = end[-1];
    if (end - begin <= STEPS_TO_LEAVE_LOG) return;
    const uint64_t step = end[-1] - end[-2];
    const auto is_jump = [step](uint64_t entry, uint64_t next) { return next - entry != step; };
    if (is_step_to_neighbour(step, source.site->element) &&
        std::adjacent_find(end - STEPS_TO_LEAVE_LOG - 1, end, is_jump) == end) {
        source.step = step;
        source.streak = LONG_STREAK;
    }
}

// Moves the values of the batch's stores, which went to the memory at `pointer`, into their site's record. Returns
// that, for their places to be added, or null if it is no batch of stores.
StoreRecord* FastPath::take_stored(AccessBatch& batch, uintptr_t pointer)
{
    AccessSite& site = *batch.source->site;
    const StoreSums sums = std::exchange(batch.stored, {});
    if (site.access != Access::Write) return nullptr;
    StoreRecord& record = checks.stored.record_of(site, reinterpret_cast<const void*>(pointer));
    record.add_sums(sums, site.element);
    return &record;
}

void FastPath::flush_all()
{
    has_entries = false;
    for (AccessBatch* batch : batches) {
        close(*batch);
        batch->source->allowed = {};
    }
}

}  // namespace spmd::check

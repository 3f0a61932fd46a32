#include "launch.h"

#include <link.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "../cluster/team.h"

namespace spmd {

Running running;

uint64_t nanoseconds_now()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

namespace {

// Each device's cores between blocks. The last in is the first out, so blocks that never wait all reuse one warm core.
std::map<uint32_t, std::vector<std::unique_ptr<Core>>> spare_cores;

}  // namespace

void reset_cores() { spare_cores.clear(); }

Launch::Launch(message::LaunchSpec sent, KernelCode code)
    : spec(std::move(sent)), code(code), schedule(spec.seed.value_or(0))
{
    const auto find_code = [](dl_phdr_info* library, size_t, void* self) {
        Launch& launch = *static_cast<Launch*>(self);
        for (int i = 0; i < library->dlpi_phnum; ++i) {
            if (library->dlpi_phdr[i].p_type != PT_LOAD) continue;
            launch.library_base = library->dlpi_addr;
            launch.code_begin = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
            launch.code_end = launch.code_begin + library->dlpi_phdr[i].p_memsz;
            if (launch.owns_code(uintptr_t(launch.code.entry))) return 1;
        }
        return 0;
    };
    dl_iterate_phdr(find_code, this);
    if (spec.seeded) {
        holds = std::make_unique<Holds>(schedule, spec.has_atomics || spec.hands_over);
        draw_block_order();
    }
    if (spec.checked) checker = std::make_unique<check::LaunchChecker>(spec, code_begin, code_end);
    if (spec.profile) profiler = std::make_unique<profile::Profiler>(*spec.profile, code_begin, code_end);
}

std::unique_ptr<Core> Launch::start_block(uint32_t block)
{
    std::vector<std::unique_ptr<Core>>& spare = spare_cores[spec.device];
    if (spare.empty()) spare.push_back(std::make_unique<Core>(spec.ub_bytes));
    std::unique_ptr<Core> core = std::move(spare.back());
    spare.pop_back();
    core->start(*this, block);
    if (profiler) profiler->start(*core, block);
    ++started;
    progress.happened();
    return core;
}

void Launch::retire(size_t index)
{
    if (profiler) profiler->end(*resident[index]);
    spare_cores[spec.device].push_back(std::move(resident[index]));
    resident.erase(resident.begin() + index);
    progress.happened();
}

void Launch::give_turns()
{
    for (size_t i = 0; i < resident.size();) {
        if (resident[i]->turn()) {
            retire(i);
        } else {
            ++i;
        }
    }
}

// On a cluster, a node's workers draw from the blocks of that node's slice.
uint32_t* Launch::next_to_draw() const { return cluster::enabled ? &cluster::team().next_block : spec.meeting_words(); }

uint32_t Launch::end_of_draws() const
{
    return cluster::enabled ? __atomic_load_n(&cluster::team().end_block, __ATOMIC_RELAXED) : block_count();
}

bool Launch::may_draw() const
{
    return spec.draws_blocks && __atomic_load_n(next_to_draw(), __ATOMIC_RELAXED) < end_of_draws();
}

bool Launch::take_block(uint32_t& block)
{
    if (next_block < end_block) {
        block = spec.seeded ? block_order[next_block] : next_block;
        ++next_block;
        return true;
    }
    if (!spec.draws_blocks) return false;
    const uint32_t end = end_of_draws();
    return may_draw() && (block = __atomic_fetch_add(next_to_draw(), 1, __ATOMIC_RELAXED)) < end;
}

// Starts no more blocks than there are cores, so that blocks which wait get their next turn.
void Launch::start_blocks(uint64_t deadline)
{
    uint32_t block;
    for (uint32_t wave = 0; wave < cores && resident.size() < cores && take_block(block); ++wave) {
        if (block + 1 == block_count()) try_without_last_block();
        resident.push_back(start_block(block));
        if (resident.back()->turn()) retire(resident.size() - 1);
        cluster::pause_if_asked();
        // The profiler counts how often blocks poll each other, so under it that must not depend on timing.
        if (nanoseconds_now() > deadline && !(profiler && spec.may_wait)) return;
    }
}

bool Launch::polling() const
{
    return std::any_of(resident.begin(), resident.end(), [](const auto& core) { return core->polling(); });
}

// Vector and copy instructions do not say whether they changed UB, so it is compared.
bool Launch::ub_changed()
{
    uint64_t now = 0;
    for (const auto& core : resident) now = now * 31 + digest(core->ub.begin(), spec.ub_bytes);
    return std::exchange(ub_digest, now) != now;
}

// Most waits are for another worker and end soon, provided that it gets a CPU. Only longer ones are worth proving.
// On a cluster, only the node's other workers change GM within a slice.
void Launch::after_quiet_window()
{
    constexpr uint64_t SHORT_WAIT_NS = 5'000'000;
    if (cluster::enabled && cluster::wait_for_teammates()) return;
    if (!cluster::enabled && nanoseconds_now() - eventful_at < SHORT_WAIT_NS) {
        sched_yield();
    } else if (polling() && ub_changed()) {
        progressed = true;
    } else {
        ++quiet_windows;
        if (!cluster::enabled) usleep(100);
    }
}

void Launch::run(const message::Slice& slice)
{
    next_block = slice.blocks.first;
    end_block = slice.blocks.second;
    cores = slice.cores;
    began_at = schedule.now;
    clock_at_start = slice.clock;
    started = quiet_windows = 0;
    progressed = false;
    output_bytes = 0;
    if (spec.seeded) {
        run_seeded(slice.nanoseconds);
    } else {
        run_freely(slice.nanoseconds);
    }
}

// Under a seed, each reading moves the logical clock on, so that a loop which waits for some time ends in few turns.
// With no seed, the time that such a loop spins counts as the device's. A longer gap between two readings does not, as
// the emulator spent it on other work.
uint64_t Launch::clock()
{
    constexpr uint64_t READING_NS = 1000, SPIN_GAP_NS = 20'000;
    if (spec.seeded) return clock_at_start + (schedule.now += READING_NS) - began_at;
    const uint64_t now = nanoseconds_now(), gap = now - std::exchange(last_reading, now);
    if (gap < SPIN_GAP_NS) schedule.now += gap;
    return now;
}

void Launch::run_freely(uint64_t nanoseconds)
{
    const uint64_t deadline = nanoseconds_now() + nanoseconds;
    do {
        give_turns();
        cluster::pause_if_asked();
        start_blocks(deadline);
        const Progress::Pass pass = progress.end_pass();
        if (pass == Progress::Pass::Quiet) after_quiet_window();
        if (cluster::enabled && quiet_windows >= QUIET_WINDOWS) return;
        if (pass == Progress::Pass::Eventful || pass == Progress::Pass::Expired) {
            progressed = true;
            eventful_at = nanoseconds_now();
            if (cluster::enabled) cluster::note_event(eventful_at);
        }
    } while ((!resident.empty() || next_block < end_block || may_draw()) && nanoseconds_now() < deadline);
}

void Launch::print(std::string_view text)
{
    output_bytes += text.size();
    if (output_bytes > OUTPUT_LIMIT) spmd_fault("too-much-output", OUTPUT_LIMIT);
    const int64_t block = running.core->position.block_index;
    if (output.empty() || output.back().first != block) output.push_back({block, {}});
    output.back().second.data += text;
}

// An instruction that had to wait runs on another's stack, so its own frames lead on to those that issued it.
Trace Launch::trace_from(const void* frame) const
{
    Trace trace;
    const auto add = [&](const Trace& frames) {
        for (int i = 0; i < frames.count; ++i) {
            if (owns_code(frames.addresses[i])) trace.add(frames.addresses[i]);
        }
    };
    if (running.issued_at == nullptr) {
        add(running.core->scalar_trace());
        return trace;
    }
    for (auto link = static_cast<const uintptr_t*>(frame); owns_code(link[1]);) {
        trace.add(link[1] - 1);
        link = reinterpret_cast<const uintptr_t*>(link[0]);
    }
    add(*running.issued_at);
    return trace;
}

// Every block would say the same, so only the first warning of each kind at each call stack is kept.
void Launch::warn(const void* frame, Cause cause) { warn(trace_from(frame), cause); }

void Launch::warn(const Trace& trace, Cause cause)
{
    const auto is_alike = [&](const Record& other) {
        return std::string_view(other.cause.kind) == cause.kind &&
               std::equal(trace.addresses, trace.addresses + trace.count, other.trace.addresses,
                          other.trace.addresses + other.trace.count);
    };
    if (std::any_of(warnings.begin(), warnings.end(), is_alike)) return;
    warnings.push_back({cause, running.core->position.block_index, {}, trace, {}});
}

// That of the checker or the profiler, or nothing. A launch that has not ended may still go on, so the checker keeps
// its shadow of GM until then.
std::string Launch::tool_report(bool ended)
{
    if (!checker) return profiler ? profiler->report(library_base) : "";
    for (const auto& core : resident) core->checker->end_thread_loop();
    if (ended) checker->gm.drain(checker->notes, check::Footprint::SOME_BLOCK);
    Packer report;
    checker->notes.pack(report, library_base);
    return std::move(report.packed);
}

message::SliceResult Launch::take_result(const Record* fault, bool with_waits)
{
    std::vector<Record> records;
    if (fault != nullptr) {
        records.push_back(*fault);
    } else if (with_waits) {
        for (const auto& core : resident) core->describe(records);
    }
    message::SliceResult result{};
    result.logical_nanoseconds = schedule.now - began_at;
    result.started = started;
    result.unfinished = resident.size();
    result.may_draw = may_draw();
    result.progressed = progressed;
    result.quiet_windows = quiet_windows;
    result.polling = polling();
    result.faulted = fault != nullptr;
    for (const Record& record : records) result.records.push_back(record.as_message(library_base));
    for (const Record& warning : warnings) result.warnings.push_back(warning.as_message(library_base));
    if (need) result.warnings.push_back(need->as_message(library_base));
    result.output = std::exchange(output, {});
    const bool ended = fault == nullptr && resident.empty() && next_block == end_block && !may_draw();
    if (ended || fault != nullptr || with_waits) result.checked = {tool_report(ended)};
    return result;
}

}  // namespace spmd

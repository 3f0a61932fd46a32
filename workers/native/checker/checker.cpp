#include "checker.h"

#include "../engine/launch.h"

namespace spmd::check {

void Checker::start(LaunchChecker& launch, uint32_t block, char* ub)
{
    const LaunchSpec& spec = launch.spec;
    this->launch = &launch;
    this->block = block;
    this->ub = uintptr_t(ub);
    now = 1;
    accessed = false;
    serial = scalar_version = scalar_fenced_at = vf_site = 0;
    has_flushed = false;
    std::fill(std::begin(running_serial), std::end(running_serial), 0);
    std::fill(std::begin(accessor_addresses), std::end(accessor_addresses), UINT64_MAX);
    std::fill(std::begin(clocks), std::end(clocks), Clock{});
    fenced_before_barrier = {};
    gm = spec.orders_blocks ? &launch.gm : &own_gm;
    lone_sites.start(!spec.orders_blocks);
    buffers.clear();
    freed_before_vf.clear();
    for (uint32_t i = 0; i < spec.static_array_count; ++i) {
        const uint32_t start = spec.static_arrays[2 * i], bytes = spec.static_arrays[2 * i + 1];
        buffers.push_back({{BufferKind::Static, start, start + bytes, 0}, false, 0, {}});
    }
    ub_origins.resize(spec.ub_bytes);
    std::fill_n(ub_origins.begin(), spec.per_thread ? spec.declared_end : spec.usable_end, NEVER_WRITTEN);
}

void Checker::end()
{
    clean_all();
    const auto leftover = [this](Cause cause, uint32_t site, uint64_t address = 0) {
        if (Note* note = add_note(cause.kind, {{site, block, FIRST_UNIT, address, 0}})) note->cause = cause;
    };
    for (const auto& [key, mistake] : pending) leftover(mistake.first, mistake.second);
    for (const auto& [key, flag] : flags) {
        const auto [from, to, id] = key;
        if (!flag.sets.empty()) leftover({"flag-left-set", {int(from), int(to), id}}, flag.site);
    }
    for (const Buffer& buffer : buffers) {
        if (buffer.held) leftover({"tensor-not-freed"}, buffer.state_site, buffer.start);
    }
    if (now == LAST_TIME) leftover({"too-many-releases", {LAST_TIME}}, 0);
    lone_sites.drain(block);
    own_gm.drain(launch->notes, block);
    ub_shadow.clear();
    threads.clear();
    released_in_block = {};
    marks = {};
    flags.clear();
    arrivals.clear();
    specials.clear();
    pending.clear();
}

Site& Checker::site_at(const void* frame, Access access, uint32_t element)
{
    return launch->notes.site(frame, running.in_pipe || running.lane != nullptr ? vf_site : 0, access, element);
}

// With one side, `subject` tells apart the mistakes that are made at its site.
Note* Checker::add_note(const char* kind, std::vector<Side> sides, uint32_t subject)
{
    Note* note = launch->notes.add(kind, sides[0].site, sides.size() > 1 ? sides[1].site : subject);
    if (note == nullptr) return nullptr;
    note->sides = std::move(sides);
    note->objects.assign(buffers.begin(), buffers.end());
    return note;
}

void Checker::note(const void* frame, Cause cause)
{
    if (Note* note = add_note(cause.kind, {{site_at(frame).index, block, FIRST_UNIT, 0, 0}})) note->cause = cause;
}

void Checker::set_pending(const void* frame, Cause cause, bool is_pending)
{
    if (is_pending) {
        pending[{cause.kind, cause.numbers[0]}] = {cause, site_at(frame).index};
    } else {
        pending.erase({cause.kind, cause.numbers[0]});
    }
}

}  // namespace spmd::check

// What a checked build calls (spmd/instructions/checks.h).

#define CHECKER spmd::running.core->checker
#define FRAME __builtin_frame_address(0)

void spmd_check_touch(uint32_t operand, const void* start, uint64_t bytes) noexcept
{
    CHECKER->touch(operand, start, bytes);
}

void spmd_check_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins) noexcept
{
    CHECKER->exchange_origins(operand, start, bytes, origins);
}

uint8_t* spmd_check_ub_origins() noexcept { return CHECKER->origins_of_ub(); }

void spmd_check_register(const void* address, uint32_t bytes, uint8_t* origins, const uint8_t* mask, uint32_t element,
                         spmd::RegisterOperands operands) noexcept
{
    CHECKER->register_access(FRAME, address, bytes, origins, mask, element, operands);
}

void spmd_check_stores_fenced() noexcept { CHECKER->fence_stores(); }

void spmd_check_special(const void* special, bool writes) noexcept { CHECKER->special_access(FRAME, special, writes); }

void spmd_check_use(bool is_address, uint32_t thread, uint8_t origin) noexcept
{
    CHECKER->use(FRAME, is_address ? "undefined-address" : "undefined-branch", thread, origin);
}

void spmd_check_fence(uint32_t thread, bool reaches_other_blocks) noexcept
{
    CHECKER->fence(thread, reaches_other_blocks);
}

void spmd_check_buffer(const void* start, uint64_t bytes, spmd::BufferKind kind) noexcept
{
    CHECKER->add_buffer(FRAME, start, bytes, kind);
}

void spmd_check_buffer_held(const void* start, uint64_t bytes, bool held) noexcept
{
    CHECKER->set_buffer_state(FRAME, start, bytes, held);
}

void spmd_check_find_buffer(const void* address, uint32_t* start, uint32_t* end) noexcept
{
    CHECKER->find_buffer(address, *start, *end);
}

void spmd_check_truncated(uint64_t bytes, uint64_t element) noexcept
{
    CHECKER->note(FRAME, {"truncated-copy", {int64_t(bytes), int64_t(element)}});
}

void spmd_check_atomic_mode(bool on) noexcept { CHECKER->set_pending(FRAME, {"atomic-left-on"}, on); }

#undef CHECKER
#undef FRAME

// The functions that a checked build calls (spmd/instructions/checks.h). Each takes its own frame, from which the
// checker walks the kernel's call stack.
#include "../engine/launch.h"
#include "checker.h"

namespace spmd::check {
namespace {

Checker& running_checker() { return *running.core->checker; }

StoredBytes bytes_of(const uint64_t& value, uint32_t flags) { return {flags & KNOWN_VALUE ? &value : nullptr}; }

}  // namespace
}  // namespace spmd::check

using spmd::check::bytes_of;
using spmd::check::running_checker;

uint8_t spmd_check_access(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin, uint64_t value) noexcept
{
    spmd::check::Checker& checker = running_checker();
    const void* frame = __builtin_frame_address(0);
    if (origin == 0 && bytes <= 8 && checker.fast_path.try_check(frame, address, base, bytes, flags, thread, value))
        return 0;
    return checker.access(frame, address, base, bytes, flags, thread, origin, bytes_of(value, flags));
}

// For an element that its place's batch has not taken.
uint8_t spmd_check_element(const void* address, uintptr_t base_bits, uint32_t bytes_and_flags, uint32_t thread,
                           uint8_t origin, spmd::AccessBatch* batch) noexcept
{
    spmd::check::Checker& checker = running_checker();
    const void* frame = __builtin_frame_address(0);
    const void* base = reinterpret_cast<const void*>(base_bits);
    const uint32_t bytes = bytes_and_flags >> 16, flags = bytes_and_flags & 0xFFFF;
    if (origin == 0 && checker.fast_path.try_check_and_batch(frame, address, base, bytes, flags, thread, *batch))
        return 0;
    const uint64_t value = batch->value;
    return checker.access(frame, address, base, bytes, flags, thread, origin, bytes_of(value, flags));
}

uint8_t spmd_check_object(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin, uint8_t* origins, const void* source, uint8_t fill) noexcept
{
    using namespace spmd::check;
    Checker& checker = running_checker();
    // The scalar unit reads GM through its cache, which may hold other bytes.
    const bool is_cached = spmd::in_gm(source) && !is_thread(checker.block.running_agent(thread));
    const StoredBytes stored{is_cached ? nullptr : source, source == nullptr, fill};
    return checker.access(__builtin_frame_address(0), address, base, bytes, flags, thread, origin, stored, origins);
}

void spmd_check_touch(uint32_t operand, const void* start, uint64_t bytes) noexcept
{
    running_checker().instructions.touch(operand, start, bytes);
}

void spmd_check_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins) noexcept
{
    running_checker().instructions.exchange_origins(operand, start, bytes, origins);
}

uint8_t* spmd_check_ub_origins() noexcept { return running_checker().undefined.origins_of_ub(); }

void spmd_check_register(const void* address, uint32_t bytes, uint8_t* origins, const uint8_t* mask, uint32_t element,
                         spmd::RegisterOperands operands) noexcept
{
    running_checker().registers.check(__builtin_frame_address(0), address, bytes, origins, mask, element, operands);
}

void spmd_check_special(const void* special, bool writes) noexcept
{
    running_checker().special_registers.check(__builtin_frame_address(0), special, writes);
    running_checker().polled_flags.follow_special(__builtin_frame_address(0), special, writes);
}

void spmd_check_fence(uint32_t thread, bool reaches_other_blocks) noexcept
{
    running_checker().fence(thread, reaches_other_blocks);
}

void spmd_check_buffer(const void* start, uint64_t bytes, spmd::BufferKind kind) noexcept
{
    running_checker().buffers.add(__builtin_frame_address(0), start, bytes, kind);
}

void spmd_check_buffer_held(const void* start, uint64_t bytes, bool held) noexcept
{
    spmd::check::Checker& checker = running_checker();
    checker.lifetimes.set_held(__builtin_frame_address(0), checker.block.address_of(start), bytes, held);
}

void spmd_check_find_buffer(const void* address, const void* base, uint32_t* start, uint32_t* end) noexcept
{
    const spmd::check::Checker& checker = running_checker();
    checker.bounds.find_bounds(checker.block.address_of(address), checker.block.address_of(base), *start, *end);
}

const void* spmd_check_user_workspace(const void* start, const void* base) noexcept
{
    return running_checker().bounds.set_user_workspace(start, base);
}

void spmd_check_truncated(uint64_t bytes, uint64_t element) noexcept
{
    const spmd::check::Checker& checker = running_checker();
    const uint32_t site = checker.block.site_at(__builtin_frame_address(0)).index;
    checker.reporter.report_at(site, {"truncated-copy", {int64_t(bytes), int64_t(element)}});
}

void spmd_check_atomic_mode(bool on) noexcept
{
    running_checker().set_pending(__builtin_frame_address(0), {"atomic-left-on"}, on);
}

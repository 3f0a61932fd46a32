#include "scratch_space.h"

#include <algorithm>

#include "../../engine/launch.h"
#include "spmd/abi/state_hooks.h"

namespace spmd::check {
namespace {

// Calls use no more than this at the end of UB.
constexpr uint64_t MOST_BYTES = 8192;

}  // namespace

void ScratchChecker::start()
{
    highest = {};
    user_site = 0;
}

// What lies past its own buffer is an overrun, and is reported as that.
void ScratchChecker::touch(const void* frame, const Operand& operand)
{
    if (operand.space != Operand::UB) return;
    const uint64_t start = uintptr_t(operand.start) - block.ub;
    const uint64_t end = std::min(start + operand.bytes, uintptr_t(operand.buffer_end) - block.ub);
    if (end + MOST_BYTES <= block.ub_bytes || end <= start || end <= highest.address + highest.bytes) return;
    highest = {block.site_at(frame).index, block.index, SCALAR_AGENT, start, end - start};
}

void ScratchChecker::reserve_used(const void* frame, uint32_t first_reserved_byte)
{
    if (user_site != 0) return;
    user_site = block.site_at(frame).index;
    reserve_start = std::max<uint64_t>(first_reserved_byte, block.ub_bytes - std::min(MOST_BYTES, block.ub_bytes));
}

void ScratchChecker::end()
{
    if (user_site == 0) return;
    Side intruder = highest;
    for (const UbBuffer& buffer : buffers) {
        // An allocator that reaches the reserve has said so itself.
        if (buffer.kind != BufferKind::View && buffer.end > reserve_start) return;
        if (buffer.start >= reserve_start && intruder.address + intruder.bytes <= reserve_start)
            intruder = {buffer.site, block.index, SCALAR_AGENT, buffer.start, buffer.end - buffer.start};
    }
    if (intruder.address + intruder.bytes <= reserve_start) return;
    if (Note* note = reporter.report("in-reserved-ub", {intruder, {user_site, block.index, SCALAR_AGENT, 0, 0}}))
        note->cause.numbers[0] = reserve_start;
}

}  // namespace spmd::check

void spmd_check_reserve_used(uint32_t first_reserved_byte) noexcept
{
    spmd::running.core->checker->scratch.reserve_used(__builtin_frame_address(0), first_reserved_byte);
}

void spmd_check_short_scratch(uint64_t bytes, uint32_t least, bool is_rest_of_ub) noexcept
{
    const spmd::check::Checker& checker = *spmd::running.core->checker;
    const uint32_t site = checker.block.site_at(__builtin_frame_address(0)).index;
    checker.reporter.report_at(site, {"short-scratch", {int64_t(bytes), least, is_rest_of_ub}});
}

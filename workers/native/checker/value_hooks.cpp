// The functions that a checked build calls about a value that is undefined or has wrapped
// (spmd/instructions/shadows.h). Like those of hooks.cpp, each takes its own frame.
#include "../engine/launch.h"
#include "checker.h"

namespace spmd::check {
namespace {

Side use_at(const void* frame, uint32_t thread)
{
    const BlockContext& block = running.core->checker->block;
    return {block.site_at(frame).index, block.index, block.running_agent(thread), 0, 0};
}

}  // namespace
}  // namespace spmd::check

using spmd::check::use_at;

void spmd_check_use(bool is_address, uint32_t thread, uint8_t origin) noexcept
{
    const char* kind = is_address ? "undefined-address" : "undefined-branch";
    spmd::running.core->checker->undefined.report_use(kind, use_at(__builtin_frame_address(0), thread), origin);
}

void spmd_check_quantity(uint32_t number, uint32_t thread, uint8_t origin) noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    const spmd::check::Side use = use_at(__builtin_frame_address(0), thread);
    if (origin >= spmd::FIRST_READ_ORIGIN) {
        checker.undefined.report_use("undefined-quantity", use, origin, number);
    } else {
        checker.overflows.report_quantity(use, number, origin);
    }
}

uint8_t spmd_check_arithmetic(spmd::Computation computation, int64_t left, int64_t right) noexcept
{
    return spmd::running.core->checker->overflows.compute(__builtin_frame_address(0), computation, left, right);
}

void spmd_check_offset(uintptr_t address, uintptr_t base, uint64_t step, uint32_t thread, uint8_t origin) noexcept
{
    spmd::running.core->checker->overflows.check_offset(use_at(__builtin_frame_address(0), thread),
                                                        reinterpret_cast<const void*>(address),
                                                        reinterpret_cast<const void*>(base), step, origin);
}

uint8_t spmd_check_unset_size() noexcept
{
    spmd::check::Checker& checker = *spmd::running.core->checker;
    spmd::check::AccessSite& site = checker.block.site_at(__builtin_frame_address(0));
    return checker.undefined.origin_of_read(site, checker.block.running_agent(0), 0, spmd::UNSET_SIZE);
}

#include "bounds.h"

#include "../../engine/launch.h"

namespace spmd::check {

BoundsChecker::Verdict BoundsChecker::check_raw(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes,
                                                uint64_t base, bool base_is_exact)
{
    const auto fits = [&](const UbBuffer& buffer) {
        const bool contains_base = buffer.contains(base) || (!base_is_exact && base == buffer.end);
        return contains_base && buffer.start <= offset && offset + bytes <= buffer.end;
    };
    if (UbBuffer* buffer = buffers.find(site, fits)) return {true, buffer};
    return {check_without_buffer(site, agent, offset, bytes, base, base_is_exact), nullptr};
}

// For a raw access that no one buffer contains together with its base. Returns whether it is in bounds all the same.
bool BoundsChecker::check_without_buffer(AccessSite& site, uint32_t agent, uint64_t offset, uint64_t bytes,
                                         uint64_t base, bool base_is_exact)
{
    const Side access{site.index, block.index, agent, offset, bytes};
    const UbBuffer* home = buffers.containing(base, site);
    if (home != nullptr && home->binds_pointers()) {
        report(access, home->start, home->end);
        return false;
    }
    // It may be anywhere in the declared UB, but for two kinds of base, which may not reach the static arrays.
    const LaunchSpec& spec = *block.spec;
    const bool is_dynamic_array = base_is_exact && base >= spec.dynamic_start && base < block.ub_bytes;
    const bool is_between_arrays = home == nullptr && base < spec.dynamic_start;
    const uint64_t start = is_dynamic_array || is_between_arrays ? spec.dynamic_start : 0;
    if (start <= offset && offset + bytes <= spec.declared_end) return true;
    report(access, spec.dynamic_start, spec.declared_end);
    return false;
}

void BoundsChecker::check_operand(AccessSite& site, uint32_t agent, const Operand& operand)
{
    if (operand.space != Operand::UB || operand.bytes == 0) return;
    const uint64_t offset = block.address_of(operand.start), end = block.address_of(operand.buffer_end);
    if (offset + operand.bytes <= end) return;
    report({site.index, block.index, agent, offset, operand.bytes}, block.address_of(operand.buffer_start), end);
}

uint64_t BoundsChecker::check_part_of_operand(AccessSite& site, uint32_t agent, const Operand& operand, uint64_t offset,
                                              uint64_t bytes)
{
    const uint64_t start = block.address_of(operand.buffer_start), end = block.address_of(operand.buffer_end);
    if (offset < start || offset + bytes > end) {
        const bool was_reported_at_issue = block.address_of(operand.start) + operand.bytes > end;
        if (!was_reported_at_issue) report({site.index, block.index, agent, offset, bytes}, start, end);
    }
    return offset < start || offset >= end ? 0 : std::min(bytes, end - offset);
}

void BoundsChecker::find_bounds(uint64_t offset, uint32_t& start, uint32_t& end) const
{
    const UbBuffer* home = nullptr;
    for (const UbBuffer& buffer : buffers) {
        if (!buffer.binds_pointers() || !buffer.contains(offset)) continue;
        if (home == nullptr || buffer.end > home->end) home = &buffer;
    }
    if (home != nullptr) {
        start = home->start;
        end = home->end;
    } else {
        start = offset < block.spec->dynamic_start ? 0 : block.spec->dynamic_start;
        end = block.spec->declared_end;
    }
}

void BoundsChecker::report(Side access, uint64_t buffer_start, uint64_t buffer_end)
{
    if (Note* note = reporter.report("past-buffer", {access})) {
        note->cause.numbers[0] = buffer_start;
        note->cause.numbers[1] = buffer_end;
    }
}

}  // namespace spmd::check

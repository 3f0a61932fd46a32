#include "bounds.h"

#include "../../engine/launch.h"

namespace spmd::check {
namespace {

// The host leaves a wider gap than this on both sides of an allocation (host_runtime/checks/allocations.py).
constexpr uint64_t NEAR_BYTES = 16 << 10;

}  // namespace

// It is empty if there is none. A base may point just past its allocation.
BoundsChecker::Reach BoundsChecker::allocation_of(uint64_t base) const
{
    const auto& all = block.spec->allocations;
    const auto ends_before = [=](const auto& allocation) { return uint64_t(allocation.second) < base; };
    const auto found = std::partition_point(all.begin(), all.end(), ends_before);
    if (found == all.end() || uint64_t(found->first) > base) return {0, 0};
    return {uint64_t(found->first), uint64_t(found->second)};
}

BoundsChecker::Reach BoundsChecker::reach_of(uint64_t base) const
{
    const Reach allocation = allocation_of(base);
    if (allocation.end == 0) return {0, UINT64_MAX};
    return {base == user_workspace ? base : allocation.start - NEAR_BYTES, allocation.end + NEAR_BYTES};
}

bool BoundsChecker::check_in_gm(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint64_t base)
{
    const Reach reach = reach_of(base);
    if (reach.start <= address && address < reach.end) return true;
    const char* kind = base == user_workspace && address < base ? "before-user-workspace" : "past-allocation";
    if (Note* note = reporter.report(kind, {{site.index, block.index, agent, address, bytes}})) {
        note->cause.numbers[0] = base;
    }
    return false;
}

const void* BoundsChecker::set_user_workspace(const void* start, const void* base)
{
    if (!shares_memory(uintptr_t(start), base)) return base;
    user_workspace = uintptr_t(start);
    return start;
}

bool BoundsChecker::shares_memory(uintptr_t pointer, const void* base) const
{
    if (in_gm(base)) {
        const Reach allocation = allocation_of(uintptr_t(base));
        return allocation.start <= pointer && pointer < allocation.end;
    }
    if (!block.is_gm_or_ub(base, 1)) return false;
    uint32_t start, end;
    find_bounds(block.address_of(base), block.address_of(base), start, end);
    return pointer - block.ub - start < end - start;
}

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
    if (operand.bytes == 0) return;
    const uint64_t offset = block.address_of(operand.start);
    if (operand.space == Operand::GM) {
        // Its rows may be far apart.
        const uint64_t base = uintptr_t(operand.buffer_start), row_bytes = std::min(operand.row_bytes, operand.bytes);
        if (in_gm(operand.start) && check_in_gm(site, agent, offset, row_bytes, base)) {
            check_in_gm(site, agent, offset + operand.bytes - row_bytes, row_bytes, base);
        }
        return;
    }
    const uint64_t start = block.address_of(operand.buffer_start), end = block.address_of(operand.buffer_end);
    if (offset >= start && offset + operand.bytes <= end) return;
    report({site.index, block.index, agent, offset, operand.bytes}, start, end);
}

uint64_t BoundsChecker::check_part_of_operand(AccessSite& site, uint32_t agent, const Operand& operand, uint64_t offset,
                                              uint64_t bytes)
{
    const uint64_t start = block.address_of(operand.buffer_start), end = block.address_of(operand.buffer_end);
    if (offset < start || offset + bytes > end) {
        const uint64_t first = block.address_of(operand.start);
        const bool was_reported_at_issue = first < start || first + operand.bytes > end;
        if (!was_reported_at_issue) report({site.index, block.index, agent, offset, bytes}, start, end);
    }
    return offset < start || offset >= end ? 0 : std::min(bytes, end - offset);
}

void BoundsChecker::find_bounds(uint64_t offset, uint64_t base, uint32_t& start, uint32_t& end) const
{
    if (base > block.ub_bytes) base = offset;
    const UbBuffer* home = nullptr;
    for (const UbBuffer& buffer : buffers) {
        if (!buffer.binds_pointers()) continue;
        if (base == buffer.end && buffer.contains(offset)) return find_bounds(offset, offset, start, end);
        if (buffer.contains(base) && (home == nullptr || buffer.end > home->end)) home = &buffer;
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

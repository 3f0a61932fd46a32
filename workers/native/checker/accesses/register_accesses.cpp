#include "register_accesses.h"

#include <algorithm>
#include <cstring>

namespace spmd::check {

void RegisterAccesses::check(const void* frame, const void* pointer, uint32_t bytes, uint8_t* origins,
                             const uint8_t* mask, uint32_t element, RegisterOperands operands)
{
    const uint64_t offset = block.address_of(pointer);
    const uint64_t base = operands.base != nullptr ? block.address_of(operands.base) : offset;
    AccessSite& site = block.site_at(frame, mask == nullptr ? Access::Read : Access::Write, element);
    if (mask == nullptr) {
        load(site, offset, bytes, base, origins);
        const Step& step = begin_step(VfAccess::VectorLoad, site, offset, operands.variable);
        poison_overtaken(step, bytes, origins);
        spmd_vf_state.last_load = step.number;
        return;
    }
    const Step& step = begin_step(VfAccess::VectorStore, site, offset, operands.variable);
    const bool are_all_on = bytes != 0 && (mask[0] & 1) != 0 && all_are(mask, bytes, mask[0]);
    for (uint32_t start = 0; start < bytes;) {
        uint32_t end = are_all_on ? bytes : start;
        while (end < bytes && (mask[end] & 1) != 0) end += element;
        if (end != start) {
            store(site, offset + start, end - start, base, origins + start);
            report_races(step, offset + start, end - start);
        }
        start = end + element;
    }
}

void RegisterAccesses::check_scalar(const void* frame, const void* pointer, uint32_t bytes, Access access)
{
    const bool stores = writes(access);
    const uint64_t offset = block.address_of(pointer);
    const AccessSite& site = block.site_at(frame, access, bytes);
    const Step& step = begin_step(stores ? VfAccess::ScalarStore : VfAccess::ScalarLoad, site, offset, nullptr);
    report_races(step, offset, bytes);
    if (!stores) spmd_vf_state.last_scalar_load = step.number;
}

void RegisterAccesses::load(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, uint8_t* origins)
{
    UbBuffer* buffer = buffers.containing(base, site);
    const bool is_bound = buffer != nullptr && buffer->binds_pointers();
    if (!is_bound && base != offset) buffer = buffers.containing(offset, site);
    if (is_bound && (offset >= buffer->end || offset + bytes <= buffer->start)) {
        // That is harmless too, as in a last step whose mask is empty, unless the value is used.
        const Side load{site.index, block.index, VECTOR_AGENT, offset, bytes};
        const Cause cause{"past-buffer", {buffer->start, buffer->end}};
        std::memset(origins, checks.undefined.origin_of_race({cause, load, load}), bytes);
        return;
    }
    checks.lifetimes.check_register_load(site, buffer, offset);
    const uint64_t in_buffer = buffer == nullptr ? bytes : std::clamp<int64_t>(int64_t(buffer->end) - offset, 0, bytes);
    const auto race = checks.races.check_register_load(site, offset, without_undefined_end(site, offset, in_buffer));
    std::memset(origins, 0, bytes);
    checks.undefined.read(site, VECTOR_AGENT, offset, is_bound ? in_buffer : bytes, origins);
    if (is_bound && in_buffer < bytes) {
        const uint8_t origin = checks.undefined.origin_of_read(site, VECTOR_AGENT, buffer->end - 1, PAST_BUFFER);
        std::memset(origins + in_buffer, origin, bytes - in_buffer);
    }
    if (race) {
        uint8_t* first = origins + (race->later.address - offset);
        std::replace(first, first + race->later.bytes, uint8_t(0), checks.undefined.origin_of_race(*race));
    }
}

// The length of a load, less the lanes at its end that were never written. The first lane always counts.
uint64_t RegisterAccesses::without_undefined_end(const AccessSite& site, uint64_t offset, uint64_t bytes)
{
    const uint8_t* origins = checks.undefined.origins_of_ub() + offset;
    while (bytes > site.element && origins[bytes - 1] != 0) --bytes;
    return bytes;
}

void RegisterAccesses::store(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, const uint8_t* origins)
{
    if (checks.check_raw_in_ub(site, VECTOR_AGENT, offset, bytes, base, false)) {
        checks.races.check(site, offset, bytes, VECTOR_AGENT);
    }
    checks.undefined.write(site, VECTOR_AGENT, offset, bytes, origins);
}

const VfOrder::Step& RegisterAccesses::begin_step(VfAccess kind, const AccessSite& site, uint64_t offset,
                                                  const void* variable)
{
    const uint32_t last_load = kind == VfAccess::VectorStore ? spmd_vf_state.last_load : 0;
    return order.begin({kind, variable, spmd_vf_state.loops, last_load, site.index, uint32_t(offset), site.element},
                       block.ub_bytes);
}

Race RegisterAccesses::race_of(const Step& earlier, const Step& later, uint32_t offset, uint32_t bytes) const
{
    const auto side = [&](const Step& step) { return Side{step.site, block.index, VECTOR_AGENT, offset, bytes}; };
    const char* kind = earlier.variable == later.variable ? "doubt-in-vf" : "race-in-vf";
    const Cause cause{kind, {int(earlier.kind), int(later.kind)}};
    return {cause, side(later), side(earlier)};
}

void RegisterAccesses::report_races(const Step& step, uint32_t offset, uint32_t bytes)
{
    order.touch(offset, bytes, [&](const Step& earlier, uint32_t start, uint32_t part) {
        reporter.report(race_of(earlier, step, start, part));
    });
}

// Bytes that are undefined anyway keep their origins.
void RegisterAccesses::poison_overtaken(const Step& step, uint32_t bytes, uint8_t* origins)
{
    uint8_t origin = 0;
    order.touch(step.offset, bytes, [&](const Step& store, uint32_t start, uint32_t part) {
        // A doubt is only a warning, so it must not take the place of a later mistake's origin.
        if (store.variable == step.variable) return reporter.report(race_of(store, step, start, part));
        if (origin == 0) origin = checks.undefined.origin_of_race(race_of(store, step, start, part));
        uint8_t* first = origins + (start - step.offset);
        std::replace(first, first + part, uint8_t(0), origin);
    });
}

}  // namespace spmd::check

#include "register_accesses.h"

#include <algorithm>
#include <cstring>

namespace spmd::check {
namespace {

// Calls visit(index, mask) for each aligned 32 bytes of UB that the range covers, with a bit for each byte that it has.
template <typename Visit>
void for_each_data_block(uint64_t offset, uint32_t bytes, Visit visit)
{
    for (const uint64_t end = offset + bytes; offset < end;) {
        const uint64_t first = offset % UB_ALIGNMENT, part = std::min(end - offset, UB_ALIGNMENT - first);
        visit(offset / UB_ALIGNMENT, uint32_t(byte_mask(first, part)));
        offset += part;
    }
}

}  // namespace

void RegisterAccesses::check(const void* frame, const void* pointer, uint32_t bytes, uint8_t* origins,
                             const uint8_t* mask, uint32_t element, RegisterOperands operands)
{
    const uint64_t offset = block.address_of(pointer);
    const uint64_t base = operands.base != nullptr ? block.address_of(operands.base) : offset;
    AccessSite& site = block.site_at(frame, mask == nullptr ? Access::Read : Access::Write, element);
    unfenced.resize(block.ub_bytes / UB_ALIGNMENT);
    if (mask == nullptr) {
        load(site, offset, bytes, base, origins);
        if (operands.variable != nullptr) poison_unfenced(site, offset, bytes, origins, operands.variable);
        return;
    }
    const bool are_all_on = bytes != 0 && (mask[0] & 1) != 0 && all_are(mask, bytes, mask[0]);
    for (uint32_t start = 0; start < bytes;) {
        uint32_t end = are_all_on ? bytes : start;
        while (end < bytes && (mask[end] & 1) != 0) end += element;
        if (end != start) {
            store(site, offset + start, end - start, base, origins + start);
            if (operands.variable != nullptr) record_unfenced(offset + start, end - start, operands.variable);
        }
        start = end + element;
    }
}

void RegisterAccesses::load(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, uint8_t* origins)
{
    UbBuffer* buffer = buffers.containing(base, site);
    const bool is_bound = buffer != nullptr && buffer->binds_pointers();
    if (!is_bound && base != offset) buffer = buffers.containing(offset, site);
    checks.lifetimes.check_register_load(site, buffer, offset);
    const uint64_t in_buffer = buffer == nullptr ? bytes : std::clamp<int64_t>(int64_t(buffer->end) - offset, 0, bytes);
    checks.races.check(site, offset, in_buffer, VECTOR_AGENT);
    std::memset(origins, 0, bytes);
    checks.undefined.read(site, VECTOR_AGENT, offset, is_bound ? in_buffer : bytes, origins);
    if (is_bound && in_buffer < bytes) {
        const uint8_t origin = checks.undefined.origin_of_read(site, VECTOR_AGENT, buffer->end - 1, PAST_BUFFER);
        std::memset(origins + in_buffer, origin, bytes - in_buffer);
    }
}

void RegisterAccesses::store(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, const uint8_t* origins)
{
    if (checks.check_raw_in_ub(site, VECTOR_AGENT, offset, bytes, base, false)) {
        checks.races.check(site, offset, bytes, VECTOR_AGENT);
    }
    checks.undefined.write(site, VECTOR_AGENT, offset, bytes, origins);
}

void RegisterAccesses::record_unfenced(uint64_t offset, uint32_t bytes, const void* variable)
{
    unfenced_start = std::min(unfenced_start, offset);
    unfenced_end = std::max(unfenced_end, offset + bytes);
    for_each_data_block(offset, bytes, [&](uint64_t index, uint32_t mask) {
        UnfencedStores& stores = unfenced[index];
        if (stores.fence_count == fence_count) mask |= stores.mask;
        stores = {fence_count, variable, mask};
    });
}

void RegisterAccesses::poison_unfenced(AccessSite& site, uint64_t offset, uint32_t bytes, uint8_t* origins,
                                       const void* variable)
{
    if (offset >= unfenced_end || offset + bytes <= unfenced_start) return;
    uint8_t origin = 0;
    for_each_data_block(offset, bytes, [&](uint64_t index, uint32_t mask) {
        const UnfencedStores& stores = unfenced[index];
        if (stores.fence_count != fence_count || stores.variable == variable) return;
        for (uint32_t left = mask & stores.mask; left != 0; left &= left - 1) {
            const uint64_t at = index * UB_ALIGNMENT + __builtin_ctz(left);
            if (origins[at - offset] != 0) continue;
            if (origin == 0) origin = checks.undefined.origin_of_read(site, VECTOR_AGENT, at, UNFENCED);
            origins[at - offset] = origin;
        }
    });
}

}  // namespace spmd::check

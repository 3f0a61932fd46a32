#include "undefined_values.h"

#include <cstring>

#include "../../cluster/changes.h"
#include "../../engine/launch.h"
#include "../entries.h"

namespace spmd::check {

void UndefinedValues::start(OriginTable& table)
{
    const LaunchSpec& spec = *block.spec;
    this->table = &table;
    ub_origins.resize(spec.ub_bytes);
    poison_ub(0, spec.per_thread ? spec.declared_end : spec.ub_bytes, NEVER_WRITTEN);
}

void UndefinedValues::poison_ub(uint32_t start, uint32_t end, uint8_t state)
{
    std::memset(ub_origins.data() + start, state, end - start);
}

bool UndefinedValues::read(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t* origins)
{
    const uint8_t* states = states_of(address, bytes);
    const uint8_t defined = defined_state(address);
    if (states == nullptr || all_are(states, bytes, defined)) return false;
    if (origins == nullptr) return true;
    uint8_t new_origin = 0;
    for (uint64_t i = 0; i < bytes; ++i) {
        if (states[i] == defined) continue;
        const uint8_t state = is_gm(address) ? NEVER_WRITTEN : states[i];
        const bool is_first_read = state < FIRST_READ_ORIGIN;
        if (is_first_read && new_origin == 0) new_origin = origin_of_read(site, agent, address + i, state);
        origins[i] = is_first_read ? new_origin : state;
    }
    return true;
}

uint8_t UndefinedValues::read_element(AccessSite& site, uint32_t agent, uint64_t address)
{
    const uint8_t* state = states_of(address, 1);
    if (state == nullptr || *state == defined_state(address)) return 0;
    uint8_t origin = 0;
    read(site, agent, address, 1, &origin);
    return origin;
}

uint8_t UndefinedValues::origin_of_read(AccessSite& site, uint32_t agent, uint64_t address, uint8_t state)
{
    if (site.origin == 0) site.origin = table->next < LOCAL_ORIGINS ? table->next++ : LOCAL_ORIGINS - 1;
    table->entries[site.origin] = {{site.index, block.index, agent, address, site.element}, state};
    return site.origin;
}

uint8_t UndefinedValues::origin_of_race(const Race& race)
{
    // A site has one origin, and the read's own may stand for other bytes of the same register.
    AccessSite& site = block.notes->variant(block.notes->sites[race.later.site], Access::StaleRead);
    const uint8_t origin = origin_of_read(site, race.later.agent, race.later.address, NEVER_WRITTEN);
    table->entries[origin].race = race;
    return origin;
}

void UndefinedValues::write(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, const uint8_t* origins)
{
    if (!is_gm(address)) {
        if (origins == nullptr) {
            std::memset(&ub_origins[address], 0, bytes);
        } else {
            std::memcpy(&ub_origins[address], origins, bytes);
        }
        return;
    }
    uint8_t* states = gm_states(address, bytes);
    if (states == nullptr) return;
    if (origins != nullptr) check_store_to_gm({site.index, block.index, agent, address, bytes}, origins, states);

    // The bytes count as defined from now on in any case, so that one mistake is reported once. Padding stays padding.
    if (all_are(states, bytes, GM_WRITTEN)) return;
    for (uint64_t done = 0; done < bytes; done += PAGE_BYTES) {
        const uint64_t part = std::min<uint64_t>(bytes - done, PAGE_BYTES);
        if (cluster::enabled) prepare_store(states + done, part);
        for (uint64_t i = done; i < done + part; ++i) states[i] = std::max(states[i], GM_WRITTEN);
        cluster::stored(states + done, part);
    }
}

bool UndefinedValues::write_object(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes,
                                   const uint8_t* origins)
{
    if (all_are(origins, bytes, 0)) return false;
    // A struct that came out of memory may have brought undefined padding along. It is judged by its first byte.
    const uint8_t least = is_gm(address) && origins[0] < FIRST_READ_ORIGIN ? LOCAL_ORIGINS : FIRST_READ_ORIGIN;
    fill_origins.resize(bytes);
    for (uint64_t i = 0; i < bytes; ++i) fill_origins[i] = origins[i] < least ? 0 : origins[i];
    write(site, agent, address, bytes, fill_origins.data());
    return true;
}

// Reports the first run of undefined bytes, apart from those that go into an allocation's padding.
void UndefinedValues::check_store_to_gm(Side store, const uint8_t* origins, const uint8_t* states)
{
    const auto is_mistake = [&](uint64_t i) { return origins[i] != 0 && states[i] != GM_PADDING; };
    uint64_t first = 0;
    while (first < store.bytes && !is_mistake(first)) ++first;
    if (first == store.bytes) return;
    uint64_t end = first;
    while (end < store.bytes && is_mistake(end)) ++end;
    store.address += first;
    store.bytes = end - first;
    report_use("undefined-store", store, origins[first]);
}

void UndefinedValues::fill(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t origin)
{
    // Most such stores are of four bytes that are defined already.
    if (origin == 0 && bytes == sizeof(uint32_t)) {
        const uint8_t* states = states_of(address, sizeof(uint32_t));
        if (states == nullptr || all_are(states, sizeof(uint32_t), defined_state(address))) return;
    }
    if (origin != 0) fill_origins.assign(bytes, origin);
    write(site, agent, address, bytes, origin == 0 ? nullptr : fill_origins.data());
}

void UndefinedValues::widen_defined_span(AccessSite& site, const uint64_t* begin, const uint64_t* end)
{
    constexpr uint32_t CREDIT_PER_LOAD = 64, FEWEST_LOADS = 64, CPU_PAGE_BYTES = 4096;
    // Only a copy in another stream can make a byte undefined again, which is a race unless the kernel waits for it.
    // On a cluster, only the states of pages that the kernel touches may be read.
    if (site.access != Access::Read || end - begin < FEWEST_LOADS || block.spec->may_wait || cluster::enabled) return;
    DefinedSpan& span = site.defined_span;
    const auto [low, high] = extent_of(begin, end, site.element);
    if (span.start == span.end) span.start = span.end = low;
    span.credit += CREDIT_PER_LOAD * (end - begin);
    const uint64_t start = std::min(span.start, low), beyond = std::max(span.end, high);
    const uint64_t cost = (span.start - start) + (beyond - span.end);
    if (cost > span.credit || gm_states(start, beyond - start) == nullptr) return;
    span.credit -= cost;

    // It stops at the first undefined page, because to read states that were never set would give them memory.
    const auto are_defined = [&](uint64_t from, uint64_t to) {
        for (; from < to; from += CPU_PAGE_BYTES) {
            if (!all_are(gm_states(from, 1), std::min<uint64_t>(to - from, CPU_PAGE_BYTES), GM_WRITTEN)) return false;
        }
        return true;
    };
    if (are_defined(start, span.start)) span.start = start;
    if (are_defined(span.end, beyond)) span.end = beyond;
}

// The note's first number is that of the local variable, or the state that the read found.
void UndefinedValues::report_use(const char* kind, Side use, uint8_t origin, uint32_t quantity)
{
    if (origin >= LOCAL_ORIGINS) {
        if (Note* note = reporter.report(kind, {use}, origin)) note->cause = {kind, {origin - LOCAL_ORIGINS, quantity}};
    } else {
        const OriginTable::Entry& entry = table->entries[origin];
        if (entry.race.cause.kind != nullptr) return reporter.report(entry.race);
        if (Note* note = reporter.report(kind, {use, entry.read})) note->cause = {kind, {entry.state, quantity}};
    }
}

}  // namespace spmd::check

// Follows undefined values through memory, as MemorySanitizer does (Stepanov and Serebryany, CGO 2015).
//
// Each byte of UB, of a register and of a local variable has an origin. Copies and arithmetic pass it on in silence,
// and it is reported only where the value matters: in a branch, in an address, or on its way to GM. GM has a byte of
// state for each of its own, in the memory file, so that the host's copies and all workers share it.
#include <cstring>

#include "../cluster/changes.h"
#include "../engine/launch.h"

namespace spmd::check {

uint8_t Checker::origin_of_read(Site& site, uint32_t agent, uint64_t address, uint8_t state)
{
    if (site.origin == 0) site.origin = launch->next_origin < LOCAL_ORIGINS ? launch->next_origin++ : LOCAL_ORIGINS - 1;
    launch->origins[site.origin] = {{site.index, block, agent, address, site.element}, state};
    return site.origin;
}

// Whether any is undefined. With `merged`, each of its bytes takes the origin of that byte, if it has one.
bool Checker::read_origins(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t* merged)
{
    const bool is_gm = address >= SPMD_GM_BASE;
    const uint8_t *states = is_gm ? gm_states(address, bytes) : &ub_origins[address], defined = is_gm ? GM_WRITTEN : 0;
    if (states == nullptr || all_are(states, bytes, defined)) return false;
    uint8_t own = 0;
    for (uint64_t i = 0; merged != nullptr && i < bytes; ++i) {
        if (states[i] == defined) continue;
        const bool is_first_read = is_gm || states[i] < FIRST_READ_ORIGIN;
        if (is_first_read && own == 0)
            own = origin_of_read(site, agent, address + i, is_gm ? NEVER_WRITTEN : states[i]);
        merged[i] = is_first_read ? own : states[i];
    }
    return true;
}

// A wide load may take a struct with its padding, so the first byte speaks for all.
uint8_t Checker::read_origin(Site& site, uint32_t agent, uint64_t address)
{
    const uint8_t* state = address >= SPMD_GM_BASE ? gm_states(address, 1) : &ub_origins[address];
    if (state == nullptr || *state == (address >= SPMD_GM_BASE ? GM_WRITTEN : 0)) return 0;
    uint8_t origin = 0;
    read_origins(site, agent, address, 1, &origin);
    return origin;
}

// Null `origins` are all defined. GM counts as defined afterwards in any case, so that one mistake is reported once.
void Checker::write_origins(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, const uint8_t* origins)
{
    if (address < SPMD_GM_BASE) {
        origins == nullptr ? std::memset(&ub_origins[address], 0, bytes)
                           : std::memcpy(&ub_origins[address], origins, bytes);
        return;
    }
    uint8_t* states = gm_states(address, bytes);
    if (states == nullptr) return;
    const auto is_lost = [&](uint64_t i) { return i < bytes && origins[i] != 0 && states[i] != GM_PADDING; };
    for (uint64_t first = 0, end; origins != nullptr && first < bytes; ++first) {
        for (end = first; is_lost(end);) ++end;
        if (end == first) continue;
        note_undefined("undefined-store", {site.index, block, agent, address + first, end - first}, origins[first]);
        break;
    }
    if (all_are(states, bytes, GM_WRITTEN)) return;
    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = std::min<uint64_t>(bytes - done, SPMD_PAGE_BYTES);
        for (uint64_t i = done; i < done + part; ++i) states[i] = std::max(states[i], GM_WRITTEN);
        cluster::stored(states + done, part);
    }
}

void Checker::write_origin(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t origin)
{
    if (origin == 0 && bytes == sizeof(uint32_t)) {
        const uint8_t* states = address >= SPMD_GM_BASE ? gm_states(address, bytes) : &ub_origins[address];
        if (states == nullptr || all_are(states, sizeof(uint32_t), address >= SPMD_GM_BASE ? GM_WRITTEN : 0)) return;
    }
    if (origin != 0) row_origins.assign(bytes, origin);
    write_origins(site, agent, address, bytes, origin == 0 ? nullptr : row_origins.data());
}

void Checker::use(const void* frame, const char* kind, uint32_t thread, uint8_t origin)
{
    note_undefined(kind, {site_at(frame).index, block, running_agent(thread), 0, 0}, origin);
}

void Checker::note_undefined(const char* kind, Side use, uint8_t origin)
{
    const bool is_local = origin >= LOCAL_ORIGINS;
    Note* note = is_local ? add_note(kind, {use}, origin) : add_note(kind, {use, launch->origins[origin].read});
    if (note != nullptr) note->cause.numbers[0] = is_local ? origin - LOCAL_ORIGINS : launch->origins[origin].state;
}

}  // namespace spmd::check

// The loads and stores of a SIMD VF. A store has a mask, with a byte for each of its own.
//
// A load takes all its bytes, whatever is masked off later. So the bytes that it should not rely on are merely
// undefined, and are reported if they come to matter: those past its buffer, and those that the same VF has stored from
// another register with no LocalMemBar since, as the hardware may run that load first.
#include <cstring>

#include "../engine/launch.h"

namespace spmd::check {
namespace {

constexpr uint32_t AGENT = FIRST_UNIT + VECTOR;

// A state of the bytes that a read found, as PAST_BUFFER is. It is never in UB itself.
constexpr uint8_t UNFENCED = 64;

// Calls `visit(block, bits)` with a bit for each byte that the range has of each 32-byte block.
template <typename Visit>
void for_each_block(uint64_t address, uint32_t bytes, Visit visit)
{
    for (uint64_t at = address, end = address + bytes, part; at < end; at += part) {
        part = std::min(end - at, UB_ALIGNMENT - at % UB_ALIGNMENT);
        visit(at / UB_ALIGNMENT, uint32_t(((uint64_t(1) << part) - 1) << at % UB_ALIGNMENT));
    }
}

}  // namespace

void Checker::register_access(const void* frame, const void* pointer, uint32_t size, uint8_t* origins,
                              const uint8_t* mask, uint32_t element, RegisterOperands operands)
{
    const uint64_t address = local(pointer), base = operands.base != nullptr ? local(operands.base) : address;
    Site& site = site_at(frame, mask == nullptr ? Access::Read : Access::Write, element);
    unfenced.resize(ub_origins.size() / UB_ALIGNMENT);
    if (mask == nullptr) {
        load_register(site, address, size, origins, base);
        spoil_unfenced(site, address, size, origins, operands.variable);
        return;
    }
    for (uint32_t start = 0, end; start < size; start = end + element) {
        for (end = start; end < size && mask[end] & 1;) end += element;
        if (end == start) continue;
        if (check_bounds(site, AGENT, address + start, base, end - start, false)) {
            shadow_access(site, address + start, end - start, view_of(AGENT));
        }
        write_origins(site, AGENT, address + start, end - start, origins + start);
        note_unfenced(address + start, end - start, operands.variable);
    }
}

void Checker::load_register(Site& site, uint64_t address, uint32_t bytes, uint8_t* origins, uint64_t base)
{
    Buffer* buffer = buffer_at(base, site);
    // The size of a tensor that was made from an offset does not bind pointers into it.
    const bool is_bounded = buffer != nullptr && buffer->kind != BufferKind::View;
    if (!is_bounded && base != address) buffer = buffer_at(address, site);
    forget_if_reused(buffer, AGENT);
    // A load may run on from its own buffer into a freed one, which the VF was then not given.
    const Freed* freed = buffer == nullptr ? nullptr : freed_for_vf(*buffer);
    if (freed != nullptr && freed->may_be_given) note_if_freed(site.index, AGENT, buffer, address, 0, true);
    const uint64_t own = buffer == nullptr ? bytes : std::clamp<int64_t>(int64_t(buffer->end) - address, 0, bytes);
    shadow_access(site, address, own, view_of(AGENT));
    std::memset(origins, 0, bytes);
    read_origins(site, AGENT, address, is_bounded ? own : bytes, origins);
    if (is_bounded && own < bytes) {
        std::memset(origins + own, origin_of_read(site, AGENT, buffer->end - 1, PAST_BUFFER), bytes - own);
    }
}

void Checker::note_unfenced(uint64_t address, uint32_t bytes, const void* variable)
{
    for_each_block(address, variable != nullptr ? bytes : 0, [&](uint64_t block, uint32_t bits) {
        Unfenced& entry = unfenced[block];
        entry = {store_round, variable, bits | (entry.round == store_round ? entry.bytes : 0)};
    });
}

void Checker::spoil_unfenced(Site& site, uint64_t address, uint32_t bytes, uint8_t* origins, const void* variable)
{
    uint8_t origin = 0;
    for_each_block(address, variable != nullptr ? bytes : 0, [&](uint64_t block, uint32_t bits) {
        const Unfenced& entry = unfenced[block];
        if (entry.round != store_round || entry.variable == variable) return;
        for (bits &= entry.bytes; bits != 0; bits &= bits - 1) {
            const uint64_t at = block * UB_ALIGNMENT + __builtin_ctz(bits);
            if (origins[at - address] != 0) continue;
            if (origin == 0) origin = origin_of_read(site, AGENT, at, UNFENCED);
            origins[at - address] = origin;
        }
    });
}

}  // namespace spmd::check

#include "element_accesses.h"

#include <algorithm>

#include "../../engine/launch.h"

namespace spmd::check {

// Out of line, so that the hooks, which try the fast path first, stay small.
__attribute__((noinline)) uint8_t ElementAccesses::check(const void* frame, const void* pointer, const void* base,
                                                         uint64_t bytes, uint32_t flags, uint32_t thread,
                                                         uint8_t origin, StoredBytes stored, uint8_t* origins)
{
    const uint64_t address = block.address_of(pointer);
    uint32_t agent = block.running_agent(thread);
    const Access written_as = access_in(flags), access = effective_access(written_as, agent, address);
    AccessSite& site = block.site_at(frame, access, flags & WHOLE_OBJECT ? 1 : bytes);

    const bool is_cached = agent == SCALAR_AGENT && is_gm(address) && !(flags & UNCACHED);
    const bool is_accessor =
        agent == SCALAR_AGENT && std::count(accessor_addresses.begin(), accessor_addresses.end(), address) > 0;
    if (is_accessor) wait_for_pipes(site, address, bytes);
    if (is_accessor || is_cached) agent = IN_ORDER_AGENT;

    if (!is_gm(address)) {
        const uint64_t base_offset = is_accessor || base == nullptr ? address : block.address_of(base);
        if (!checks.check_raw_in_ub(site, agent, address, bytes, base_offset, flags & EXACT_BASE)) return 0;
    } else if (!checks.bounds.check_in_gm(site, agent, address, bytes, uintptr_t(base))) {
        return 0;
    }

    const bool loads = !writes(written_as);
    const bool stores = written_as != Access::Read && written_as != Access::VolatileRead;
    const bool synchronises = access != Access::Read && access != Access::Write;
    // A load after a flush acquires only after its check: unless a loop polls it, it races with an earlier store.
    // So does any other load that misses the scalar cache, as a loop may poll several flags after one flush.
    const bool may_poll = is_cached && block.spec->polls && !cache.has_line_of(address);
    const bool is_refetch = written_as == Access::Read && (synchronises || may_poll);
    if (synchronises && loads && !is_refetch) order.acquire_at(address, agent);
    checks.races.check(site, address, bytes, agent);
    if (is_refetch) order.acquire_at(address, agent);
    const Epoch epoch = order.epoch_of(agent, site.index);
    if (synchronises && stores && !(flags & UNCHANGED)) order.release_at(address, agent);
    if (access == Access::Atomic) order.note_ticket(address, epoch);

    if (is_cached) cache.check(site, address, bytes, writes(written_as));

    const uint8_t loaded = loads && !(flags & EXCHANGE) ? checks.undefined.read_element(site, agent, address) : 0;
    if (origins != nullptr && loads) checks.undefined.read(site, agent, address, bytes, origins);
    if (stores && (origins == nullptr || !checks.undefined.write_object(site, agent, address, bytes, origins))) {
        checks.undefined.fill(site, agent, address, bytes, std::max(loaded, origin));
    }
    if (is_thread(agent)) checks.stored.note_touched(site, uintptr_t(pointer), bytes);
    if (stores && (is_gm(address) || is_thread(agent))) checks.stored.add(site, pointer, bytes, stored);
    return loaded;
}

void ElementAccesses::announce_accessor(const void* frame, const Operand& element, bool synchronises)
{
    AccessSite& site = block.site_at(frame, element.written ? Access::Write : Access::Read, element.element);
    checks.check_operand(site, SCALAR_AGENT, element);
    if (!synchronises) return;
    std::copy_backward(accessor_addresses.begin(), accessor_addresses.end() - 1, accessor_addresses.end());
    accessor_addresses[0] = block.address_of(element.start);
}

// What an access counts as, given the fence or the flush before it.
Access ElementAccesses::effective_access(Access written_as, uint32_t agent, uint64_t address)
{
    // The store that follows a fence may be a signal. A volatile one is as good as an atomic.
    if ((writes(written_as) || written_as == Access::Atomic) && order.take_pending_fence(agent)) {
        return written_as == Access::Write ? Access::Signal : Access::Atomic;
    }
    if (written_as == Access::Read && agent == SCALAR_AGENT && is_gm(address) && cache.take_refetch(address)) {
        return Access::VolatileRead;
    }
    return written_as;
}

// The vendor's compiler makes an element accessor wait for each pipe that it depends on.
void ElementAccesses::wait_for_pipes(AccessSite& site, uint64_t address, uint64_t bytes)
{
    checks.races.for_each_unordered(site, address, bytes, IN_ORDER_AGENT, [&](Epoch earlier) {
        const bool is_of_running_vf = is_thread(earlier.agent) && earlier.time > order.barrier_time();
        if (earlier.block != block.index || is_of_running_vf) return;
        order.acquire(Pipe::S, order.release(Pipe(earlier.unit())));
    });
}

}  // namespace spmd::check

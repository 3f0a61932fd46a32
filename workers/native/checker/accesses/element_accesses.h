// Takes a load, a store or an atomic, of a thread or of the scalar unit, through the checks.
//
// Method. It first decides what kind of access this is, and whose. Then it checks bounds and lifetime in UB, acquires,
// checks for races, releases, checks the scalar cache, and moves the value's origin. This is the general path, and
// defines what fast_path.h must find.
//
// Source. Which accesses synchronise follows from the vendor's manual, and from how its kernels signal to each other.
//
// What it can miss. An access that is out of bounds gets no other check. The first store after a thread's fence, and
// the first scalar load after a flush, are taken to synchronise, though they are plain. A raw scalar access to an
// element that one of the last few element accessors named is taken to be that accessor's.
#pragma once
#include <array>

#include "../checks/cache_lines.h"
#include "../checks/memory_checks.h"

namespace spmd::check {

class ElementAccesses {
public:
    ElementAccesses(const BlockContext& block, HappensBefore& order, MemoryChecks checks, CacheLineChecker& cache)
        : block(block), order(order), checks(checks), cache(cache)
    {
    }

    void start() { accessor_addresses.fill(UINT64_MAX); }

    // For bytes of GM or UB. `base` is the pointer that is indexed, or null, and `origin` is that of the value that is
    // stored. Returns the origin of the value that is loaded.
    uint8_t check(const void* frame, const void* pointer, const void* base, uint64_t bytes, uint32_t flags,
                  uint32_t thread, uint8_t origin, StoredBytes stored, uint8_t* origins);

    // For a tensor's GetValue, SetValue or operator(). The access itself comes later, perhaps through a reference.
    void announce_accessor(const void* frame, const Operand& element, bool synchronises);

private:
    Access effective_access(Access written_as, uint32_t agent, uint64_t address);
    void wait_for_pipes(AccessSite& site, uint64_t address, uint64_t bytes);

    const BlockContext& block;
    HappensBefore& order;
    const MemoryChecks checks;
    CacheLineChecker& cache;

    std::array<uint64_t, 4> accessor_addresses;  // of the last few accessors that synchronise, the latest first
};

}  // namespace spmd::check

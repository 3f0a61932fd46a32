// What all parts of the checker need to know of their block: its launch, its UB, and which code is running.
#pragma once
#include "notes.h"

namespace spmd {
struct LaunchSpec;
}

namespace spmd::check {

struct BlockContext {
    // The checker's address for a pointer: the pointer itself in GM, and else its offset in UB.
    uint64_t address_of(const void* pointer) const
    {
        return in_gm(pointer) ? uintptr_t(pointer) : uintptr_t(pointer) - ub;
    }

    // False for a thread's stack, for example.
    bool is_gm_or_ub(const void* pointer, uint64_t bytes) const
    {
        const uint64_t offset = uintptr_t(pointer) - ub;
        return in_gm(pointer) || (offset < ub_bytes && bytes <= ub_bytes - offset);
    }

    // A `frame`, here and in all of the checker, is that of an engine function which the kernel's code called.
    AccessSite& site_at(const void* frame, Access access = Access::None, uint32_t element = 1) const;

    // The site that issued the running VF, or 0 in scalar code.
    uint32_t issuing_site() const;

    // That thread if threads are running, and else the unit that is.
    static uint32_t running_agent(uint32_t thread);

    const LaunchSpec* spec;
    Notes* notes;
    uint32_t index;
    uintptr_t ub;
    uint64_t ub_bytes;
    uint32_t vf_site;  // which issued the instruction that the V pipe began last
};

}  // namespace spmd::check

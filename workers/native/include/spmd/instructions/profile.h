// What only the profiler (native/profiler) is told. A profiled build also has the hooks of checks.h.
#pragma once
#include "spmd/abi/engine.h"

#ifndef SPMD_PROFILED
#define SPMD_PROFILED 0
#endif

namespace spmd {

constexpr bool PROFILED = SPMD_PROFILED;

// The lanes of one operand of a vector instruction. `bits` is null if all below a repeat's width are on.
struct Repeats {
    uint32_t count, lanes, width, last_width;
    const uint64_t* bits;
    uint32_t block_lanes;
    uint64_t block_pitch;
    bool written;
};

// A load or store by some `lanes` of a warp, of which there is at least one. The arrays have an element for each lane.
struct WarpAccess {
    const uint64_t* addresses;
    const uint64_t* sizes;  // null if each lane's is `bytes`
    uint64_t bytes, alignment;
    uint32_t lanes, flags;
};

}  // namespace spmd

extern "C" {
__attribute__((nomerge)) void spmd_profile_stamp(spmd::EventKind kind, spmd::Pipe pipe, uint32_t id) noexcept;

// Other instructions with no operands are the emulator's own, and are not counted.
__attribute__((nomerge)) void spmd_profile_issue_simd(spmd::Work work, const void* arguments, size_t bytes) noexcept;

// About the instruction that is issued next.
void spmd_profile_repeats(const spmd::Repeats& repeats) noexcept;

// In place of a thread's spmd_atomic_turn.
__attribute__((nomerge)) void spmd_profile_atomic(const void* address, uint64_t bytes) noexcept;

// For threads that run as loops: what the active lanes of a warp are about to do.
__attribute__((nomerge)) void spmd_profile_warp_access(const spmd::WarpAccess& access) noexcept;
__attribute__((nomerge)) void spmd_profile_warp_atomic(const uint64_t* addresses, uint32_t lanes,
                                                       uint64_t bytes) noexcept;
__attribute__((nomerge)) void spmd_profile_warp_branch(uint32_t lane_count, bool splits) noexcept;

// Around the accesses of a register's gather or scatter.
void spmd_profile_begin_indexed() noexcept;
__attribute__((nomerge)) void spmd_profile_end_indexed(uint32_t lanes) noexcept;
}

// Sees a built program's own accesses to pinned memory, though its host code is not instrumented.
//
// This library is preloaded under `check`. The shim tells it which ranges have a copy pending,
// and it protects their pages: a source against writes, and a destination against any access (pages.cpp). An
// instruction that faults there is reported if its bytes are in such a range. Then it runs as a single step with the
// page open, so an innocent access hides no later one (signals.cpp). Functions of the C library that take a buffer
// report all of it, and then use a second mapping that is never protected (library_calls.cpp). The host runtime decides
// what is a race.
//
// Python loads it late, for its libraries and for torch, and tells it the ranges itself. It then hides no function of
// the C library, so their accesses are stepped like any other.
#pragma once
#include <cstddef>
#include <cstdint>

#include "spmd/abi/generated.h"

namespace spmd::watcher {

// `frames` are return addresses, innermost first.
using Report = void (*)(void* const* frames, int depth, uintptr_t start, uintptr_t end, bool writes);

// For host code that has touched GM. Returns whether the address can now be reached.
using DeviceFault = bool (*)(void* const* frames, int depth, uintptr_t address);

}  // namespace spmd::watcher

// The shim calls these. They are weak, and so are null unless this library has been preloaded.
extern "C" {

// Whether there was room for the second mapping.
[[gnu::weak]] bool spmd_watch_start(spmd::watcher::Report report);

// For Python, in place of that.
void spmd_watch_in_python(spmd::watcher::Report report, spmd::watcher::DeviceFault device_fault);

// Also protects the pages again that a long loop had opened. Returns whether the system had enough mappings for it.
[[gnu::weak]] bool spmd_watch_change(const spmd::PinnedChange* changes, size_t count);
}

// What the parts of the watcher (watcher.h) share.
#pragma once
#include <dlfcn.h>

#include <atomic>

#include "watcher.h"

#pragma GCC visibility push(hidden)
namespace spmd::watcher {

constexpr uintptr_t PAGE = 4096;

// From an address in pinned memory to the same byte in the second mapping. Python has none, and there it is 0.
inline std::atomic<uintptr_t> distance_to_open;

inline std::atomic<bool> is_watching;

// Only Python sets this.
inline DeviceFault device_fault;

inline bool is_watched(uintptr_t address) { return address - PINNED_BASE < PINNED_SPAN && is_watching; }

// In pages.cpp.
void note_buffer(uintptr_t start, size_t bytes, bool writes);
// Returns whether the page is now open for the rest of a long loop.
bool note_instruction(uintptr_t instruction, uintptr_t address, bool writes);
bool note_device_fault(uintptr_t instruction, uintptr_t address);
void open_page(uintptr_t page);
void close_page(uintptr_t page);

// In signals.cpp.
void take_over_signals();
void keep_signals_from_python();

// In access_width.cpp.
size_t access_width(const uint8_t* instruction);

// The C library's function that our `own` hides. It is looked up with no lock, as the first call may come before any
// constructor.
template <auto own>
auto hidden_by(const char* name)
{
    static std::atomic<void*> found;
    if (found == nullptr) found = dlsym(RTLD_NEXT, name);
    return reinterpret_cast<decltype(own)>(found.load());
}

#define SPMD_REAL(name) spmd::watcher::hidden_by<&name>(#name)

}  // namespace spmd::watcher
#pragma GCC visibility pop

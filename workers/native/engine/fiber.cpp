#include "fiber.h"

#include <sys/mman.h>

#include "spmd/abi/engine.h"

namespace spmd {

GuardedMemory::GuardedMemory(size_t bytes, size_t guard_bytes) : bytes(bytes), guard_bytes(guard_bytes)
{
    void* all = mmap(nullptr, bytes + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED) spmd_fault("no-worker-memory", bytes);
    start = static_cast<char*>(all) + guard_bytes;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) spmd_fault("no-worker-memory", bytes);
}

GuardedMemory::~GuardedMemory() { munmap(start - guard_bytes, bytes + 2 * guard_bytes); }

Trace Trace::walk(const void* fp, const Stack& stack)
{
    Trace trace;
    while (fp >= stack.begin() && fp <= stack.end() - 2 * sizeof(void*) && trace.count < DEPTH) {
        const uintptr_t* frame = static_cast<const uintptr_t*>(fp);
        trace.add(frame[1] - 1);
        fp = reinterpret_cast<const void*>(frame[0]);
    }
    return trace;
}

}  // namespace spmd

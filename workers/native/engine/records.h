// What the engine tells Python about a fault or a wait. workers/protocol.py reads it as a Record.
#pragma once
#include <vector>

#include "fiber.h"
#include "spmd/abi/msgpack.h"

namespace spmd {

struct Cause {
    const char* kind = nullptr;
    int64_t numbers[4] = {};
};

struct Record {
    Cause cause;
    int64_t block;
    std::vector<uint32_t> threads;  // empty for the scalar unit and the pipes
    Trace trace;
    std::string text;

    // `base` is where the kernel's library is loaded.
    void pack(Packer& out, uintptr_t base) const
    {
        out.array(6).text(cause.kind).integers(cause.numbers).integer(block).integers(threads).array(trace.count);
        for (int i = 0; i < trace.count; ++i) out.integer(trace.addresses[i] - base);
        out.bytes(text);
    }
};

}  // namespace spmd

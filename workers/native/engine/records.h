// What the engine tells Python about a fault or a wait.
#pragma once
#include <vector>

#include "fiber.h"
#include "messages.h"

namespace spmd {

// `kind` is a key of the host's wording, and the numbers fill that in.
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

    // `library_base` is where the kernel's library is loaded.
    message::Record as_message(uintptr_t library_base) const
    {
        message::Record record{};
        record.kind = cause.kind;
        record.numbers.assign(std::begin(cause.numbers), std::end(cause.numbers));
        record.block = block;
        record.threads.assign(threads.begin(), threads.end());
        for (int i = 0; i < trace.count; ++i) record.frames.push_back(trace.addresses[i] - library_base);
        record.text = {text};
        return record;
    }
};

}  // namespace spmd

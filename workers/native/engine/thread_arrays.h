// The memory of threads that run as loops (regions.cpp).
#pragma once
#include <memory>
#include <vector>

#include "fiber.h"

namespace spmd {

// After each rewind, the same requests get the same arrays, with their contents.
class ThreadArrays {
public:
    void rewind() { chunk = used = 0; }
    char* take(size_t bytes);

private:
    std::vector<std::unique_ptr<GuardedMemory>> chunks;
    size_t chunk = 0, used = 0;
};

}  // namespace spmd

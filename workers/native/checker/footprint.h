// The bytes of GM that one site has touched, and in which blocks. The host finds races between workers, and between
// streams, by comparing these. Of the blocks that touched a byte only the lowest two are kept: that is enough to tell
// whether two sites met in different blocks, and gives the same answer however the blocks were shared out.
#pragma once
#include <cstdint>
#include <vector>

namespace spmd::check {

class Footprint {
public:
    // host_runtime/checks/footprints.py reads these. `second` equals `first` if there is no second block.
    struct Run {
        uint64_t start;
        uint32_t bytes;
        uint16_t first, second;

        uint64_t end() const { return start + bytes; }
    };

    void add(uint64_t start, uint32_t bytes, uint16_t block);

    // Sorted, and without overlaps.
    std::vector<Run> take();

private:
    void compact();

    std::vector<Run> runs;
    size_t sorted = 0;
};

}  // namespace spmd::check

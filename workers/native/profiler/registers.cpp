// The loads and stores of a SIMD VF.
//
// A plain one takes a tick. A gather or a scatter comes here element by element, between a call that begins it and one
// that ends it. It takes a tick for each word that it touches in its busiest subbank.
#include <algorithm>

#include "../engine/launch.h"

namespace spmd::profile {

extern "C" {

// Only a store has a mask, which has a byte for each byte of the register.
void spmd_profile_register(const void* address, uint32_t bytes, uint8_t*, const uint8_t* mask, uint32_t element,
                           RegisterOperands) noexcept
{
    Profiler& profiler = current();
    if (profiler.indexed) {
        ++profiler.indexed->lanes;
        (mask ? profiler.indexed->bytes_written : profiler.indexed->bytes_read) += bytes;
        const uint64_t offset = static_cast<const char*>(address) - running.core->position.ub;
        for (uint64_t word = offset / WORD_BYTES; word * WORD_BYTES < offset + bytes; ++word) {
            profiler.indexed_words.push_back(word);
        }
        return;
    }
    Counts& counts = profiler.counts(__builtin_frame_address(0), mask ? Use::RegisterStore : Use::RegisterLoad);
    ++counts.times;
    profiler.block().work(Pipe::V, 1);
    if (mask == nullptr) counts.bytes_read += bytes;
    for (uint32_t byte = 0; mask != nullptr && byte < bytes; byte += element) {
        ++counts.lane_slots;
        if (!(mask[byte] & 1)) continue;
        ++counts.lanes;
        counts.bytes_written += element;
    }
}

void spmd_profile_begin_indexed() noexcept
{
    current().indexed = Counts{};
    current().indexed_words.clear();
}

// Different words of one subbank take turns.
void spmd_profile_end_indexed(uint32_t lanes) noexcept
{
    Profiler& profiler = current();
    const Counts own = *std::exchange(profiler.indexed, std::nullopt);
    std::vector<uint64_t>& words = profiler.indexed_words;
    std::sort(words.begin(), words.end());
    words.erase(std::unique(words.begin(), words.end()), words.end());
    uint32_t in_subbank[SUBBANKS] = {}, passes = 0;
    for (const uint64_t word : words) passes = std::max(passes, ++in_subbank[word % SUBBANKS]);
    Counts& counts = profiler.counts(__builtin_frame_address(0), Use::RegisterIndexed);
    ++counts.times;
    counts.lanes += own.lanes;
    counts.lane_slots += lanes;
    counts.bytes_read += own.bytes_read;
    counts.bytes_written += own.bytes_written;
    counts.steps += passes;
    counts.excess += passes - (words.size() + SUBBANKS - 1) / SUBBANKS;
    profiler.block().work(Pipe::V, std::max(passes, 1u));
}
}

SPMD_STANDS_FOR(check_, register);

}  // namespace spmd::profile

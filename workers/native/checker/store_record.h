// What one site has stored, in little room. checks/stored_values.h says how it is used.
#pragma once
#include <vector>

#include "../engine/records.h"
#include "lines.h"

namespace spmd::check {

class StoreRecord {
public:
    // For `count` neighbouring elements that a batch has taken. Their values come with add_sums().
    void add_elements(uintptr_t start, uint32_t element, uint32_t count)
    {
        if (has_all_runs()) add_run(start, element * count, element);
    }
    void add_sums(const StoreSums& sums, uint32_t element);

    void add(uintptr_t start, const void* values, uint64_t bytes);
    void add_unknown()
    {
        ones = zeros = UINT64_MAX;
        drop_runs();
    }

    // Runs of two blocks are not joined, so that their number does not depend on how blocks were shared out.
    void end_block() { closed_runs = runs.size(); }

    bool has_all_runs() const { return !lacks_runs; }

    // Whether all the stores of both fit one pattern of eight bytes, or memory now holds what each has stored.
    bool agrees_with(const StoreRecord& other) const;

    void pack(Packer& out) const;
    void clear();

private:
    bool is_in_memory() const;
    void add_run(uintptr_t start, uint32_t bytes, uint16_t unit);
    void drop_runs()
    {
        lacks_runs = true;
        runs.clear();
    }

    uint64_t digest = 0;
    uint64_t ones = 0, zeros = 0;  // the bits that any store has set, and cleared, in its aligned word
    std::vector<StoreRun> runs;
    size_t closed_runs = 0;
    bool lacks_runs = false;
};

}  // namespace spmd::check

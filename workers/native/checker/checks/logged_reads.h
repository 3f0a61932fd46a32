// The batches of reads that one site has made in a block, as the range filter (range_filter.h) keeps them.
//
// Evenly spaced reads, such as those down a column, take a few words however many they are. Any other takes one word.
#pragma once
#include <vector>

#include "../entries.h"
#include "../notes.h"

namespace spmd::check {

class LoggedReads {
public:
    // Reads that were made at one time. Those of a list are in `listed`, from the index `entries.first` on.
    struct Group {
        Progression entries;
        uint32_t time;
        bool is_list;
    };

    void add(const uint64_t* begin, const uint64_t* end, uint32_t time);

    void clear()
    {
        groups.clear();
        listed.clear();
        read_count = 0;
    }

    const std::vector<Group>& all_groups() const { return groups; }
    size_t bytes_used() const { return groups.size() * sizeof(Group) + listed.size() * sizeof(uint64_t); }

    template <typename Visit>
    __attribute__((always_inline)) void for_each_entry(const Group& group, Visit visit) const
    {
        const Progression entries = group.entries;
        if (group.is_list) {
            const uint64_t* first = &listed[entries.first];
            for (const uint64_t* entry = first; entry != first + entries.count; ++entry) visit(*entry);
        } else {
            for (uint32_t i = 0; i < entries.count; ++i) visit(entries.at(i));
        }
    }

    // All the reads lie from `low` to `high`, where the block has written nothing.
    void add_to_footprint(AccessSite& site, uint32_t block, uint64_t low, uint64_t high) const;

private:
    std::vector<Group> groups;
    std::vector<uint64_t> listed;
    uint64_t read_count = 0;
};

}  // namespace spmd::check

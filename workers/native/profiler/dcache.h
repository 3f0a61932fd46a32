// A model of the SIMT data cache. The manual gives its size and its line, but no policy: this one is fully
// associative, and evicts the line that was used least recently.
#pragma once
#include <cstdint>
#include <list>
#include <unordered_map>

namespace spmd::profile {

class DCache {
public:
    // Whether the line was there. Afterwards it is.
    bool use(uint64_t line, size_t capacity)
    {
        const auto [place, is_new] = places.try_emplace(line);
        if (is_new) {
            place->second = lines.insert(lines.begin(), line);
        } else {
            lines.splice(lines.begin(), lines, place->second);
        }
        if (lines.size() > capacity) drop(lines.back());
        return !is_new;
    }

    void drop(uint64_t line)
    {
        const auto place = places.find(line);
        if (place == places.end()) return;
        lines.erase(place->second);
        places.erase(place);
    }

    void drop_all()
    {
        lines.clear();
        places.clear();
    }

private:
    std::list<uint64_t> lines;  // the most recent first
    std::unordered_map<uint64_t, std::list<uint64_t>::iterator> places;
};

}  // namespace spmd::profile

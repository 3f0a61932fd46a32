// The scalar unit's data cache: 32 KiB of 64-byte lines, write-back, and coherent with nothing.
//
// Each scalar access to GM goes through a copy of its line, so a program that forgets to clean the cache reads stale
// bytes, or overwrites its neighbours', as on hardware. A line goes back to GM whole: when it is evicted or cleaned, at
// the end of the block, and under some seeds earlier. The sizes follow the vendor's manual. The four ways, and that
// they are evicted in turn, are our own choice.
#pragma once
#include <cstddef>
#include <cstdint>

namespace spmd {

class ScalarCache {
public:
    void read(void* to, const void* gm, size_t bytes);
    void write(void* gm, const void* from, size_t bytes);
    void clean_line(const void* gm);
    void clean_all();
    void forget_stores();

    // Writes the dirty lines of one set that is in use back, and keeps them.
    void write_back_a_set(uint32_t choice);

    bool is_in_use() const { return used_count > 0; }

    // Whether there were accesses since this was last asked, and all of them were hits.
    bool only_hit()
    {
        const bool result = hit && !missed;
        hit = missed = false;
        return result;
    }

private:
    static constexpr size_t LINE = 64, WAYS = 4, SETS = 32 * 1024 / LINE / WAYS;

    struct Line {
        char* home = nullptr;
        uint64_t dirty = 0;  // a bit for each byte
        char bytes[LINE];

        void write_back();
        void clean();
    };

    struct Set {
        Line lines[WAYS];
        uint8_t victim = 0;
    };

    static char* home_of(const void* gm) { return reinterpret_cast<char*>(uintptr_t(gm) / LINE * LINE); }
    Set& set_of(const void* gm) { return sets[uintptr_t(gm) / LINE % SETS]; }
    Line* find(const void* gm);
    Line& fetch(const void* gm);

    Set sets[SETS];
    uint16_t used_sets[SETS];  // so that the end of a block costs only what the block touched
    bool is_used[SETS] = {};
    size_t used_count = 0;
    bool hit = false, missed = false;
};

}  // namespace spmd

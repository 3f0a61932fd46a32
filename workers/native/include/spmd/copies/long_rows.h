// Moves one row between GM and UB. A long row is bound by the host's memory, so it is moved in the way that suits that.
#pragma once
#include <stdint.h>

namespace spmd {

using HostLine = char __attribute__((vector_size(64)));
constexpr uint64_t LONG_ROW = 4096;
constexpr uint64_t ROW_PARTS = 4;  // they are read side by side, as the CPU fetches ahead for each of them

// Most kernels load some tiles, store one, and then load the tiles that lie a fixed step further on. This guesses
// which those are. A wrong guess costs only time.
class NextTiles {
public:
    void note_load(const char* gm, uint64_t part_bytes)
    {
        if (count == MOST_TILES) return;
        Tile& tile = tiles[count++];
        tile = {uintptr_t(gm), uintptr_t(gm) - tile.start, part_bytes};
    }

    // A few lines of each part are enough to start the CPU's own prefetcher.
    void prefetch()
    {
        for (uint32_t i = 0; i < count; ++i) {
            const uintptr_t next = tiles[i].start + tiles[i].step;
            for (uint64_t at = 0; at < FIRST_LINES * sizeof(HostLine); at += sizeof(HostLine)) {
                for (uint64_t part = 0; part < ROW_PARTS; ++part) {
                    __builtin_prefetch(reinterpret_cast<const char*>(next + part * tiles[i].part_bytes + at));
                }
            }
        }
        count = 0;
    }

private:
    static constexpr uint32_t MOST_TILES = 4, FIRST_LINES = 6;

    struct Tile {
        uintptr_t start, step, part_bytes;
    };

    Tile tiles[MOST_TILES];
    uint32_t count;
};

}  // namespace spmd

extern "C" {
inline spmd::NextTiles spmd_next_tiles;
}

namespace spmd {

inline void load_row(char* ub, const char* gm, uint64_t bytes)
{
    uint64_t done = 0;
    if (bytes >= LONG_ROW) {
        const uint64_t part_bytes = bytes / ROW_PARTS / sizeof(HostLine) * sizeof(HostLine);
        spmd_next_tiles.note_load(gm, part_bytes);
#pragma clang loop unroll(disable)
        for (uint64_t at = 0; at < part_bytes; at += sizeof(HostLine)) {
            for (uint64_t part = 0; part < ROW_PARTS; ++part) {
                __builtin_memcpy(ub + part * part_bytes + at, gm + part * part_bytes + at, sizeof(HostLine));
            }
        }
        done = ROW_PARTS * part_bytes;
    }
    __builtin_memmove(ub + done, gm + done, bytes - done);
}

// A long row is stored without going through the CPU's caches, which saves reading the lines that it replaces. The
// fence keeps other workers from seeing a later store first. It is a long wait, in which the next tiles can arrive.
inline void store_row(char* gm, const char* ub, uint64_t bytes)
{
    uint64_t done = 0;
    if (bytes >= LONG_ROW && uintptr_t(gm) % sizeof(HostLine) == 0) {
        for (HostLine chunk; done + sizeof chunk <= bytes; done += sizeof chunk) {
            __builtin_memcpy(&chunk, ub + done, sizeof chunk);
            __builtin_nontemporal_store(chunk, reinterpret_cast<HostLine*>(gm + done));
        }
        spmd_next_tiles.prefetch();
        __builtin_ia32_sfence();
    }
    __builtin_memmove(gm + done, ub + done, bytes - done);
}

}  // namespace spmd

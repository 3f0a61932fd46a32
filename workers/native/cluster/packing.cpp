// Makes one piece of a page's marked stores and logged atomics. The node calls this while its workers are stopped.
#include <algorithm>
#include <cstring>

#include "pieces.h"

namespace spmd::cluster {
namespace {

class PagePacker {
public:
    PagePacker(const char* bytes, const uint8_t* marks, char* out) : bytes(bytes), marks(marks), out(out) {}

    // A word that was also stored to goes out with the value that it has, which includes its atomics.
    void add_atomic(const LoggedAtomic& atomic)
    {
        const uint32_t offset = atomic.address % PAGE;
        if (marks[offset / 4] >> offset % 4 & 1) return;
        add(Head{offset, uint32_t(atomic.code), PieceForm::Atomic});
        add(atomic.operand);
        ++packed.atomics;
    }

    void add_stores()
    {
        for (uint32_t line = 0, end; line < PAGE / LINE; line = std::max(end, line + 1)) {
            for (end = line; end < PAGE / LINE && has_marks(end, 0x0F0F0F0F0F0F0F0F);) ++end;
            if (end > line) {
                add_run(line * LINE, end * LINE);
            } else if (!has_marks(line, 0)) {
                add_line(line * LINE);
            }
        }
    }

    PackedPage packed{0, PAGE, 0, 0, 0};

private:
    bool has_marks(uint32_t line, uint64_t pattern) const
    {
        uint64_t halves[2];
        std::memcpy(halves, marks + line * (LINE / 4), sizeof halves);
        return halves[0] == pattern && halves[1] == pattern;
    }

    void add_bytes(const void* start, uint32_t count)
    {
        if (out != nullptr) std::memcpy(out + packed.size, start, count);
        packed.size += count;
    }

    template <typename T>
    void add(const T& value)
    {
        add_bytes(&value, sizeof value);
    }

    void cover(uint32_t start, uint32_t end, uint32_t stored_bytes)
    {
        packed.start = std::min(packed.start, start);
        packed.end = end;
        packed.stored_bytes += stored_bytes;
    }

    void add_run(uint32_t start, uint32_t end)
    {
        const bool repeats = std::memcmp(bytes + start, bytes + start + 8, end - start - 8) == 0;
        add(Head{start, end - start, repeats ? PieceForm::Fill : PieceForm::Run});
        add_bytes(bytes + start, repeats ? 8 : end - start);
        cover(start, end, end - start);
    }

    void add_line(uint32_t start)
    {
        uint64_t mask = 0;
        for (uint32_t word = 0; word < LINE / 4; ++word) mask |= uint64_t(marks[start / 4 + word]) << 4 * word;
        add(Head{start, 0, PieceForm::Line});
        add(mask);
        cover(start + __builtin_ctzll(mask), start + LINE - __builtin_clzll(mask), __builtin_popcountll(mask));
        for (; mask != 0; mask &= mask - 1) add(bytes[start + __builtin_ctzll(mask)]);
    }

    const char* const bytes;
    const uint8_t* const marks;
    char* const out;
};

}  // namespace
}  // namespace spmd::cluster

// With a null `out`, it only measures the piece.
extern "C" spmd::PackedPage spmd_pack_page(const char* bytes, const uint8_t* marks, const spmd::LoggedAtomic* log,
                                           size_t logged, char* out)
{
    spmd::cluster::PagePacker packer(bytes, marks, out);
    for (size_t i = 0; i < logged; ++i) packer.add_atomic(log[i]);
    packer.add_stores();
    return packer.packed;
}

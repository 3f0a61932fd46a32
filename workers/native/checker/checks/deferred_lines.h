// Lines of GM that one site has gone through in order, and that nothing else has touched.
//
// Method. A launch's shadow (shadow.h) lasts until the launch ends, and most of its lines are accessed just once. Such
// a line can be in no race yet, and its epochs follow from the first. So the shadow only notes stretches of them here.
// It makes a line's cells when a second access comes, and they are then as if it had made them at once.
//
// Source. Our own.
//
// What it can miss. Nothing.
#pragma once
#include <deque>
#include <unordered_map>

#include "../lines.h"
#include "../order/clocks.h"

namespace spmd::check {

class DeferredLines {
public:
    static constexpr uint32_t PAGE_SPAN = 64 * LINE_BYTES;

    // Whole lines of one page. Each cell was accessed by the thread that is `thread_step` after the last cell's.
    struct Stretch {
        uint64_t start;
        Epoch first;
        uint8_t line_count, cell_shift, thread_step;
        bool is_write;
        uint32_t previous = 0;  // in its page: an index into `stretches`

        uint64_t bytes() const { return line_count * LINE_BYTES; }
        Epoch epoch_at(uint64_t address) const
        {
            return first.of_later_thread(((address - start) >> cell_shift) * thread_step);
        }
    };

    // How many lines from that one on are in no stretch, up to the end of its page.
    uint32_t free_lines_from(uint64_t line) const
    {
        const uint32_t offset = line % PAGE_SPAN, left = (PAGE_SPAN - offset) / LINE_BYTES;
        const auto page = pages.find(line / PAGE_SPAN);
        const uint64_t taken = page == pages.end() ? 0 : page->second.lines >> offset / LINE_BYTES;
        return taken == 0 ? left : __builtin_ctzll(taken);
    }

    void add(Stretch stretch)
    {
        Page& page = pages[stretch.start / PAGE_SPAN];
        page.lines |= byte_mask(stretch.start % PAGE_SPAN / LINE_BYTES, stretch.line_count);
        stretch.previous = std::exchange(page.last, stretches.size());
        stretches.push_back(stretch);
    }

    // Null if no stretch has that line.
    const Stretch* holding(uint64_t line) const
    {
        if (pages.empty()) return nullptr;
        const auto page = pages.find(line / PAGE_SPAN);
        if (page == pages.end() || (page->second.lines >> line % PAGE_SPAN / LINE_BYTES & 1) == 0) return nullptr;
        const Stretch* stretch = &stretches[page->second.last];
        while (line - stretch->start >= stretch->bytes()) stretch = &stretches[stretch->previous];
        return stretch;
    }

    // Empties it. They come in the order of their addresses.
    std::deque<Stretch> take()
    {
        pages = {};
        std::sort(stretches.begin(), stretches.end(), [](const auto& a, const auto& b) { return a.start < b.start; });
        return std::exchange(stretches, {});
    }

private:
    struct Page {
        uint64_t lines = 0;  // a bit for each that is in a stretch
        uint32_t last = 0;   // the index of its latest stretch
    };

    std::unordered_map<uint64_t, Page> pages;  // by number
    std::deque<Stretch> stretches;
};

}  // namespace spmd::check

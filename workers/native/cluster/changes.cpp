// Stores are marked bit by bit, and go out as the bytes that they left. An atomic of a launch that is spread over
// workers takes effect here at once, and goes out as its operand, for every other copy of the page to repeat. Integer
// operands on one address merge. Floats do not, as partial sums would round differently.
#include "changes.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <unordered_map>
#include <vector>

#include "../engine/launch.h"
#include "pieces.h"

namespace spmd::cluster {

bool enabled = false;

namespace {

// Past this many, the log is sent on in the middle of a slice.
constexpr size_t MAX_LOGGED = 1 << 20;

int requests, replies;

struct Span {
    uint32_t start = PAGE, end = 0;

    void cover(uint32_t from, uint32_t to)
    {
        start = std::min(start, from);
        end = std::max(end, to);
    }

    std::pair<int64_t, int64_t> as_range() const
    {
        if (start >= end) return {0, 0};
        return {start, end};
    }
};

struct Atomics {
    std::vector<LoggedAtomic> log;
    Span span;
};

std::vector<uint64_t> changed_pages;
std::unordered_map<uint64_t, Atomics> atomics;
size_t logged = 0;

// By a hash of the address: the last atomic with that hash, and its place in its page's log.
struct {
    uint64_t offset;
    size_t index;
} last_logged[1 << 16];

void note_page(uint64_t page)
{
    if (!std::exchange(stored_pages()[page], true)) changed_pages.push_back(page);
}

bool merge(LoggedAtomic& earlier, uint64_t operand)
{
    bool merged = false;
    const auto combine = [&](auto rule, auto value) {
        using Rule = decltype(rule);
        using T = decltype(value);
        if constexpr (std::is_integral_v<T> && !is_one_of<Rule, rule::Increment, rule::Decrement>) {
            using Merging = std::conditional_t<std::is_same_v<Rule, rule::Sub>, rule::Add, Rule>;
            earlier.operand = bits_as<uint64_t>(Merging::apply(bits_as<T>(earlier.operand), bits_as<T>(operand)));
            merged = true;
        }
    };
    decode_atomic(earlier.head.length, combine, AtomicRules{}, AtomicTypes{});
    return merged;
}

void log(Atomics& own, uint64_t offset, uint32_t code, uint64_t operand)
{
    auto& last = last_logged[(offset / 4 + offset % 4 * 21911 + offset / PAGE * 40503) % std::size(last_logged)];
    const Head head{uint32_t(offset % PAGE), code, PieceForm::Atomic};
    const bool repeats = last.offset == offset && last.index < own.log.size();
    LoggedAtomic* earlier = repeats ? &own.log[last.index] : nullptr;
    if (earlier && earlier->head.offset == head.offset && earlier->head.length == code && merge(*earlier, operand))
        return;
    last = {offset, own.log.size()};
    own.log.push_back({head, operand});
    if (++logged >= MAX_LOGGED) request_page(FLUSH_REQUEST);
}

class PagePacker {
public:
    PagePacker(uint64_t page, std::string& out)
        : page(page), bytes(reinterpret_cast<const char*>(GM_BASE + page * PAGE)), out(out)
    {
    }

    // Puts the piece into `out`, and describes it.
    message::Change pack()
    {
        out.clear();
        const auto own = atomics.extract(page);
        if (own) add_atomics(own.mapped().log);
        const bool has_log = !out.empty();
        add_stores();
        if (has_log) span.cover(own.mapped().span.start, own.mapped().span.end);
        message::Change change{};
        change.page = int64_t(bytes);
        change.size = out.size();
        change.span = span.as_range();
        change.dense = !has_log && stored_bytes == span.end - span.start;
        if (own) change.atomic_span = own.mapped().span.as_range();
        change.has_log = has_log;
        return change;
    }

private:
    template <typename T>
    void add(const T& value)
    {
        out.append(reinterpret_cast<const char*>(&value), sizeof value);
    }

    // A word that was also stored to goes out with the value that it has, which includes its atomics.
    void add_atomics(const std::vector<LoggedAtomic>& log)
    {
        logged -= log.size();
        for (const LoggedAtomic& atomic : log) {
            if (!(bits()[atomic.head.offset / LINE] >> atomic.head.offset % LINE & 1)) add(atomic);
        }
    }

    void add_stores()
    {
        for (uint32_t line = 0, end; line < PAGE / LINE; line = std::max(end, line + 1)) {
            for (end = line; end < PAGE / LINE && bits()[end] == UINT64_MAX;) bits()[end++] = 0;
            if (end > line) {
                add_run(line * LINE, end * LINE);
            } else if (bits()[line] != 0) {
                add_line(line * LINE, std::exchange(bits()[line], 0));
            }
        }
    }

    void add_run(uint32_t start, uint32_t end)
    {
        const bool repeats = std::memcmp(bytes + start, bytes + start + 8, end - start - 8) == 0;
        add(Head{start, end - start, repeats ? PieceForm::Fill : PieceForm::Run});
        out.append(bytes + start, repeats ? 8 : end - start);
        span.cover(start, end);
        stored_bytes += end - start;
    }

    void add_line(uint32_t start, uint64_t mask)
    {
        add(Head{start, 0, PieceForm::Line});
        add(mask);
        span.cover(start + __builtin_ctzll(mask), start + LINE - __builtin_clzll(mask));
        stored_bytes += __builtin_popcountll(mask);
        for (; mask != 0; mask &= mask - 1) out += bytes[start + __builtin_ctzll(mask)];
    }

    uint64_t* bits() const { return stored_bits() + page * (PAGE / LINE); }

    const uint64_t page;
    const char* const bytes;
    std::string& out;
    Span span;
    uint32_t stored_bytes = 0;
};

}  // namespace

bool request_page(uint64_t address)
{
    const int saved = errno;
    bool granted = false;
    if (write(requests, &address, sizeof address) == sizeof address) {
        while (read(replies, &granted, 1) < 0 && errno == EINTR) {
        }
    }
    errno = saved;
    return granted;
}

}  // namespace spmd::cluster

void spmd_mark_stored(const void* gm, uint64_t bytes) noexcept
{
    using namespace spmd::cluster;
    for (uint64_t at = uintptr_t(gm) - spmd::GM_BASE, end = at + bytes, part; at < end; at += part) {
        part = std::min(end - at, LINE - at % LINE);
        // The optimiser drops the store of an undefined value, and then nothing has brought the page in.
        if (!spmd::stored_pages()[at / PAGE]) (void)*reinterpret_cast<const volatile char*>(spmd::GM_BASE + at);
        note_page(at / PAGE);
        spmd::stored_bits()[at / LINE] |= UINT64_MAX >> (LINE - part) << at % LINE;
    }
}

// In parts, so that each is marked before the next can fault.
void spmd_copy_to_gm(void* gm, const void* from, uint64_t bytes) noexcept
{
    char buffer[1024];
    const bool backwards = uintptr_t(gm) - uintptr_t(from) < bytes;
    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = std::min<uint64_t>(bytes - done, sizeof buffer);
        const uint64_t at = backwards ? bytes - done - part : done;
        std::memcpy(buffer, static_cast<const char*>(from) + at, part);
        asm volatile("" : : "r"(buffer) : "memory");
        std::memcpy(static_cast<char*>(gm) + at, buffer, part);
        spmd::mark_stored(static_cast<char*>(gm) + at, part);
    }
}

void spmd_fill_gm(void* gm, uint8_t value, uint64_t bytes) noexcept
{
    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = std::min<uint64_t>(bytes - done, spmd::cluster::PAGE);
        std::memset(static_cast<char*>(gm) + done, value, part);
        spmd::mark_stored(static_cast<char*>(gm) + done, part);
    }
}

void spmd_atomic_done(const void* gm, uint32_t bytes, uint32_t code, uint64_t operand, bool changed) noexcept
{
    using namespace spmd::cluster;
    const bool defers = spmd::running.launch->spec.defers_atomics;
    if (!defers && !changed) return;
    const uint64_t offset = uintptr_t(gm) - spmd::GM_BASE;
    note_page(offset / PAGE);
    Atomics& own = atomics[offset / PAGE];
    own.span.cover(offset % PAGE, offset % PAGE + bytes);
    if (defers) {
        log(own, offset, code, operand);
    } else {
        spmd::mark_stored(gm, bytes);
    }
}

void spmd_need_one_worker() noexcept
{
    if (spmd::running.launch->spec.defers_atomics) spmd_fault("needs-one-worker");
}

uint64_t spmd_atomic_result(uint64_t bits) noexcept
{
    spmd_need_one_worker();
    return bits;
}

// Python calls these while the kernel is stopped.
extern "C" {

void spmd_cluster_start(int requests, int replies)
{
    spmd::cluster::enabled = true;
    spmd::cluster::requests = requests;
    spmd::cluster::replies = replies;
}

size_t spmd_changed_pages() { return spmd::cluster::changed_pages.size(); }

bool spmd_page_is_changed(uint64_t address)
{
    return spmd::stored_pages()[(address - spmd::GM_BASE) / spmd::cluster::PAGE];
}

// Takes the changes of one page. Returns a packed Change, and gives the piece that it describes. Both are valid until
// the next call.
const char* spmd_take_change(size_t* change_bytes, const char** piece)
{
    using namespace spmd::cluster;
    static std::string change, records;
    const uint64_t page = changed_pages.back();
    changed_pages.pop_back();
    spmd::stored_pages()[page] = false;
    change = spmd::message::packed(PagePacker(page, records).pack());
    *change_bytes = change.size();
    *piece = records.data();
    return change.data();
}
}

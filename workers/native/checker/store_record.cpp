#include "store_record.h"

#include <cstring>

namespace spmd::check {
namespace {

constexpr uint32_t WORD_BYTES = 8;

uint64_t mask_of(uint32_t bytes) { return UINT64_MAX >> 8 * (WORD_BYTES - bytes); }

// Cuts the bytes at each multiple of `unit`, and calls visit(address, value, bytes) for each piece.
template <typename Visit>
void for_each_piece(uintptr_t start, const void* values, uint64_t bytes, uint32_t unit, Visit visit)
{
    const auto visit_piece = [&](uint64_t offset, uint32_t piece) __attribute__((always_inline)) {
        uint64_t value = 0;
        std::memcpy(&value, static_cast<const char*>(values) + offset, piece);
        visit(start + offset, value, piece);
    };
    for (uint64_t done = 0; done < bytes;) {
        if (unit == WORD_BYTES && (start + done) % WORD_BYTES == 0) {
            for (; done + WORD_BYTES <= bytes; done += WORD_BYTES) visit_piece(done, WORD_BYTES);
            if (done == bytes) break;
        }
        const uint32_t piece = std::min<uint64_t>(unit - ((start + done) & (unit - 1)), bytes - done);
        visit_piece(done, piece);
        done += piece;
    }
}

}  // namespace

// A batch does not say where in a word each element lay, so each counts for all places.
void StoreRecord::add_sums(const StoreSums& sums, uint32_t element)
{
    const uint64_t mask = mask_of(element), each_place = UINT64_MAX / mask;
    digest += sums.digest;
    ones |= sums.ones * each_place;
    zeros |= (sums.zeros & mask) * each_place;
}

void StoreRecord::add(uintptr_t start, const void* values, uint64_t bytes)
{
    if (bytes > LONGEST_STORE_RUN) return add_unknown();
    const uint32_t unit = is_element(start, bytes) ? bytes : WORD_BYTES;
    StoreSums sums{digest, ones, zeros};
    for_each_piece(start, values, bytes, unit, [&](uintptr_t address, uint64_t value, uint32_t piece) {
        const uint32_t shift = 8 * (address % WORD_BYTES);
        sums.digest += digest_of_store(address, value);
        sums.ones |= value << shift;
        sums.zeros |= (~value & mask_of(piece)) << shift;
    });
    digest = sums.digest;
    ones = sums.ones;
    zeros = sums.zeros;
    if (has_all_runs()) add_run(start, bytes, unit);
}

void StoreRecord::add_run(uintptr_t start, uint32_t bytes, uint16_t unit)
{
    if (runs.size() > closed_runs && runs.back().unit == unit) {
        StoreRun& last = runs.back();
        if (uintptr_t(last.start) == start && last.bytes == bytes && last.times < UINT16_MAX) {
            ++last.times;
            return;
        }
        const bool continues = uintptr_t(last.start) + last.bytes == start && (start & (unit - 1)) == 0;
        if (continues && last.times == 1 && last.bytes + bytes <= LONGEST_STORE_RUN) {
            last.bytes += bytes;
            return;
        }
    }
    if (runs.size() == MAX_STORE_RUNS) return drop_runs();
    runs.push_back({int64_t(start), bytes, unit, 1});
}

bool StoreRecord::agrees_with(const StoreRecord& other) const
{
    if ((ones | zeros) == 0 || (other.ones | other.zeros) == 0) return false;  // one has no stores
    return ((ones | other.ones) & (zeros | other.zeros)) == 0 || (is_in_memory() && other.is_in_memory());
}

bool StoreRecord::is_in_memory() const
{
    uint64_t found = 0;
    for (const StoreRun& run : runs) {
        const auto add_piece = [&](uintptr_t address, uint64_t value, uint32_t) {
            found += run.times * digest_of_store(address, value);
        };
        for_each_piece(run.start, reinterpret_cast<const void*>(run.start), run.bytes, run.unit, add_piece);
    }
    return has_all_runs() && found == digest;
}

void StoreRecord::pack(Packer& out) const
{
    out.array(5).integer(int64_t(ones)).integer(int64_t(zeros)).integer(int64_t(digest)).boolean(has_all_runs());
    out.bytes({reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof(StoreRun)});
}

void StoreRecord::clear()
{
    digest = ones = zeros = closed_runs = 0;
    runs.clear();
    lacks_runs = false;
}

}  // namespace spmd::check

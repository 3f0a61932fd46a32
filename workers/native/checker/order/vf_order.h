// Keeps the order of a SIMD VF's accesses to UB, which the hardware runs out of order.
//
// Method. Accesses are numbered, and each byte of UB knows the last store to it. One access comes after an earlier one
// in these cases, and in chains of them:
//   - A barrier between them names the kind of the first as its source, and that of the second as its destination.
//   - They use the same register. For a store in one loop and a load in another, that is in doubt.
//   - The second stores a register that depends on the first, or on a load that comes after the first.
//   - Both are scalar, or they are in different VFs.
//
// Source. The vendor's manual: LocalMemBar, asc_mem_bar and the guide to registers. Its guide to tuning relies on one
// register across two loops, and its example reg_sync says that a barrier is needed there.
//
// What it can miss. A register stands for its variable's address, so two whose scopes do not overlap may count as one.
// A register that depends on one load is taken to depend on all before it. A load takes more bytes than the program may
// want, so a later store is compared only with its first element, and only with the last such load in each 32 bytes.
// Accesses that are more than REMEMBERED apart count as ordered.
#pragma once
#include <algorithm>
#include <vector>

#include "spmd/abi/engine.h"
#include "spmd/abi/pipe_order.h"

namespace spmd::check {

class VfOrder {
public:
    struct Step {
        VfAccess kind;
        const void* variable;  // its register, or null for a scalar
        uint64_t loops;        // as in VfState
        uint32_t last_load;    // likewise
        uint32_t site;
        uint32_t offset, element;  // of its first element

        uint32_t number = 0;
        bool was_loaded = false;  // a vector load has taken bytes that this has stored

        bool stores() const { return kind == VfAccess::VectorStore || kind == VfAccess::ScalarStore; }
    };

    void begin_vf();

    // Each argument has a bit for each VfAccess.
    void barrier(uint32_t earlier_kinds, uint32_t later_kinds);

    // Numbers the next access, and returns it. It then gives each run of its bytes to touch().
    __attribute__((always_inline)) const Step& begin(Step step, uint64_t ub_bytes)
    {
        if (stores_of_bytes.size() != ub_bytes) make_room(ub_bytes);
        step.number = ++count;
        if (!step.stores()) last_loads[step.offset / UB_ALIGNMENT] = step.number;

        Clock& before = before_last[int(step.kind)];
        const Clock& next = before_next[int(step.kind)];
        const uint32_t loads =
            std::max({before[VfAccess::VectorLoad], next.of_kind[int(VfAccess::VectorLoad)], step.last_load});
        before = next;
        before[VfAccess::VectorLoad] = loads;

        if (steps.size() < std::min(count - before_vf, REMEMBERED)) steps.emplace_back();
        return numbered(count) = step;
    }

    // Calls unordered(earlier, offset, bytes) for each conflicting access that the running one does not surely come
    // after. If they use the same register, their order is only in doubt.
    template <typename Unordered>
    void touch(uint32_t offset, uint32_t bytes, Unordered unordered)
    {
        const Step& step = numbered(count);
        if (offset < stored_end && offset + bytes > stored_start) compare_with_stores(step, offset, bytes, unordered);
        if (!step.stores()) return;
        compare_with_loads(step, offset, bytes, unordered);
        record_store(step.number, offset, bytes);
        stored_start = std::min(stored_start, offset);
        stored_end = std::max(stored_end, offset + bytes);
    }

private:
    static constexpr uint32_t REMEMBERED = 1 << 16, SEVERAL = UINT32_MAX;

    // For each kind of access, the number up to which those are complete.
    struct Clock {
        uint32_t of_kind[VF_ACCESS_KINDS] = {};

        uint32_t& operator[](VfAccess kind) { return of_kind[int(kind)]; }
        bool covers(const Step& step) const { return step.number <= of_kind[int(step.kind)]; }
    };

    template <typename Unordered>
    void compare_with_stores(const Step& step, uint32_t offset, uint32_t bytes, Unordered unordered)
    {
        for (uint32_t start = offset, end; start < offset + bytes; start = end) {
            end = end_of_run(start, offset + bytes);
            if (!is_remembered(last_store(start))) continue;
            Step& store = numbered(last_store(start));
            if (!is_after(step, store)) unordered(store, start, end - start);
            store.was_loaded |= step.kind == VfAccess::VectorLoad;
        }
    }

    template <typename Unordered>
    void compare_with_loads(const Step& step, uint32_t offset, uint32_t bytes, Unordered unordered)
    {
        for (uint32_t index = offset / UB_ALIGNMENT; index * UB_ALIGNMENT < offset + bytes; ++index) {
            if (!is_remembered(last_loads[index])) continue;
            const Step& load = numbered(last_loads[index]);
            const uint32_t start = std::max(offset, load.offset);
            const uint32_t end = std::min(offset + bytes, load.offset + load.element);
            if (start < end && !is_after(step, load)) unordered(load, start, end - start);
        }
    }

    uint32_t last_store(uint32_t offset) const
    {
        const uint32_t of_block = stores_of_blocks[offset / UB_ALIGNMENT];
        return of_block == SEVERAL ? stores_of_bytes[offset] : of_block;
    }

    void make_room(uint64_t ub_bytes);
    void record_store(uint32_t number, uint32_t offset, uint32_t bytes);
    uint32_t end_of_run(uint32_t start, uint32_t limit) const;
    bool is_after(const Step& later, const Step& earlier) const;
    bool is_remembered(uint32_t number) const { return number > before_vf && count - number < REMEMBERED; }
    Step& numbered(uint32_t number) { return steps[(number - before_vf - 1) % REMEMBERED]; }

    uint32_t count = 0, before_vf = 0;  // of accesses: in all, and up to the start of the running VF
    std::vector<Step> steps;
    std::vector<uint32_t> stores_of_blocks;              // the last to each 32 bytes, or SEVERAL
    std::vector<uint32_t> stores_of_bytes;               // the last to each byte of a block that has SEVERAL
    std::vector<uint32_t> last_loads;                    // for each 32 bytes, of the loads that start there
    uint32_t stored_start = UINT32_MAX, stored_end = 0;  // the running VF's stores all lie between these offsets

    // For each kind of access: what the next one comes after, and what those so far came after.
    Clock before_next[VF_ACCESS_KINDS], before_last[VF_ACCESS_KINDS];
};

}  // namespace spmd::check

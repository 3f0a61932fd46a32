// Epochs and vector clocks, in which happens_before.h keeps the order of accesses.
//
// Each block has one logical time, which advances at a release, and each access gets that time. A clock says, for each
// agent, up to which time its accesses happen before the clock's owner. A thread's accesses also count as the V pipe's,
// so a barrier or the end of a VF changes one number, and not one for each thread.
#pragma once
#include <cstdint>
#include <utility>

#include "agents.h"

namespace spmd::check {

constexpr uint32_t LAST_TIME = (1 << 22) - 1, LAST_SITE = (1 << 14) - 1;

// One access in one word: FastTrack's epoch, which is a time and an agent, with the block and the site. Time 0 means
// that there is no access.
struct Epoch {
    uint64_t time : 22, agent : 12, block : 16, site : 14;

    explicit operator bool() const { return time != 0; }
    Unit unit() const { return unit_of(agent); }

    // These run for each element, so they work on the whole word.
    Epoch of_later_thread(uint32_t step) const
    {
        return __builtin_bit_cast(Epoch, bits() + Epoch{0, step, 0, 0}.bits());
    }

    // True if this is no access, or is by the same thread as `later`, or by a thread of its block up to `barrier_time`.
    bool is_before(Epoch later, uint32_t barrier_time) const
    {
        const uint64_t block_and_agent = Epoch{0, 2 * FIRST_UNIT - 1, UINT16_MAX, 0}.bits();
        const bool is_none = time == 0, is_own = ((bits() ^ later.bits()) & block_and_agent) == 0;
        const bool is_early = is_up_to_barrier(later, barrier_time);
        return is_none | is_own | is_early;
    }

    // One comparison, because another block or a unit leaves a bit that is higher than those of the time.
    bool is_up_to_barrier(Epoch of_block, uint32_t barrier_time) const
    {
        const uint64_t block = Epoch{0, 0, of_block.block, 0}.bits();
        return ((bits() ^ block) & Epoch{LAST_TIME, FIRST_UNIT, UINT16_MAX, 0}.bits()) <= barrier_time;
    }

    static Epoch either(bool takes_first, Epoch first, Epoch second)
    {
        return __builtin_bit_cast(Epoch, __builtin_unpredictable(takes_first) ? first.bits() : second.bits());
    }

    uint64_t bits() const { return __builtin_bit_cast(uint64_t, *this); }
};

// A vector clock over all agents of all blocks. Such clocks come through atomics or from other blocks. They have few
// entries and are copied often, so each is a persistent trie whose nodes its copies share.
class SparseClock {
public:
    uint32_t at(uint32_t block, uint32_t agent) const;
    void raise(uint32_t block, uint32_t agent, uint32_t time);
    void join(const SparseClock& other);
    bool empty() const { return !root.node; }

    bool covers(Epoch epoch) const
    {
        if (empty()) return false;
        return at(epoch.block, FIRST_UNIT + epoch.unit()) >= epoch.time || at(epoch.block, epoch.agent) >= epoch.time;
    }

    // Says that this is the next value of a variable that only grows. To join two of its values is to take the later.
    void mark_successor_of(const SparseClock& previous);

private:
    struct Node;

    // A counted reference.
    struct Ref {
        Node* node = nullptr;

        Ref() = default;
        Ref(const Ref& other) : node(other.node)
        {
            if (node != nullptr) retain();
        }
        Ref& operator=(Ref other)
        {
            std::swap(node, other.node);
            return *this;
        }
        ~Ref()
        {
            if (node != nullptr) release();
        }
        void retain();
        __attribute__((noinline)) void release();
    };

    static Ref copy_of(const Ref& ref);
    static Ref merge(const Ref& a, const Ref& b, int level);

    Ref root;
    uint64_t variable = 0, version = 0;  // which value of which growing variable it is; variable 0 is none
};

struct VectorClock {
    uint32_t units[UNIT_COUNT] = {};  // of its own block
    SparseClock others;

    void join(const VectorClock& other);
    void add_to(SparseClock& target, uint32_t block) const;
};

// The agent that makes an access, with the clocks that say what happens before it.
struct AgentView {
    uint32_t block, agent;
    const VectorClock* pipe_clock;
    const SparseClock* thread_clock = nullptr;  // what a thread has acquired beyond its pipe's clock
    uint32_t start_of_call = 0;  // for the V pipe: its accesses after this time are of the same call (vector_calls.h)

    // Two copies on one MTE pipe may overlap in time, so those pipes are not even ordered after their own accesses.
    __attribute__((always_inline)) bool is_after(Epoch earlier) const
    {
        if (earlier.block == block) {
            const Unit unit = earlier.unit();
            if (earlier.time <= pipe_clock->units[unit]) return true;
            if (earlier.agent == agent && is_thread(agent)) return true;
            if (agent == VECTOR_AGENT && unit == VECTOR && earlier.time > start_of_call) return true;
            if (is_scalar(agent) && is_scalar(earlier.agent)) return true;
        }
        return pipe_clock->others.covers(earlier) || (thread_clock != nullptr && thread_clock->covers(earlier));
    }
};

}  // namespace spmd::check

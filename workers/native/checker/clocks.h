// Happens-before, as vector clocks.
//
// An agent is a SIMT thread or a unit of a core. Each block counts its releases, and stamps every access with that
// count. A clock says up to which count the accesses of each agent are known. A thread's also count as its V pipe's, so
// a barrier or the end of a VF is one number. What comes through atomics or from other blocks is sparse and widely
// shared, so it is kept in a persistent trie.
#pragma once
#include <cstdint>
#include <utility>

#include "spmd/abi/engine.h"

namespace spmd::check {

// The first four are the pipes. Issuing an instruction orders it after only some scalar accesses: those are IN_ORDER.
enum Unit : uint32_t { SCALAR, VECTOR, LOADER, STORER, IN_ORDER, UNITS };

constexpr uint32_t FIRST_UNIT = 2048;  // agents below it are threads
constexpr uint32_t LAST_TIME = (1 << 22) - 1, LAST_SITE = (1 << 14) - 1;

struct Stamp {
    uint64_t time : 22, agent : 12, block : 16, site : 14;

    explicit operator bool() const { return time != 0; }
    Unit unit() const { return agent < FIRST_UNIT ? VECTOR : Unit(agent - FIRST_UNIT); }
    bool operator==(Stamp other) const { return bits() == other.bits(); }

    // These two run for each element, so they work on the whole word.
    Stamp of_later_thread(uint32_t step) const
    {
        return __builtin_bit_cast(Stamp, bits() + Stamp{0, step, 0, 0}.bits());
    }

    // Whether it is none, or of the thread that `own` is of, or of a thread in its block before the `barrier`.
    bool is_before(Stamp own, uint32_t barrier) const
    {
        const uint64_t differences = bits() ^ own.bits();
        if (!*this || (differences & Stamp{0, 2 * FIRST_UNIT - 1, UINT16_MAX, 0}.bits()) == 0) return true;
        return time <= barrier && (differences & Stamp{0, FIRST_UNIT, UINT16_MAX, 0}.bits()) == 0;
    }

    uint64_t bits() const { return __builtin_bit_cast(uint64_t, *this); }
};

class Known {
public:
    uint32_t at(uint32_t block, uint32_t agent) const;
    void raise(uint32_t block, uint32_t agent, uint32_t time);
    void join(const Known& other);
    bool covers(Stamp stamp) const;
    bool empty() const { return !root.node; }

    // Says that this is the next value of some variable that only grows. Two values of one then join at once.
    void succeed(const Known& before);

private:
    struct Node;

    struct Ref {
        Node* node = nullptr;

        Ref() = default;
        Ref(const Ref& other);
        Ref& operator=(Ref other)
        {
            std::swap(node, other.node);
            return *this;
        }
        ~Ref();
    };

    static Ref copy_of(const Ref& ref);
    static Ref merge(const Ref& a, const Ref& b, int level);

    Ref root;
    uint64_t lineage = 0, version = 0;
};

struct Clock {
    uint32_t units[UNITS] = {};  // of its own block
    Known others;

    void join(const Clock& other);
    void add_to(Known& known, uint32_t block) const;
};

// Who makes an access, and what it knows.
struct View {
    uint32_t block, agent;
    const Clock* clock;
    const Known* own = nullptr;  // what a thread knows beyond its pipe

    // Two copies on one MTE pipe may overlap, so those pipes do not even know their own past.
    __attribute__((always_inline)) bool knows(Stamp earlier) const
    {
        if (earlier.block == block) {
            const Unit unit = earlier.unit();
            if (earlier.time <= clock->units[unit]) return true;
            if (earlier.agent == agent && unit != LOADER && unit != STORER) return true;
            if (agent == FIRST_UNIT + VECTOR && unit == VECTOR) return true;
            if (is_scalar(agent) && is_scalar(earlier.agent)) return true;
        }
        return clock->others.covers(earlier) || (own != nullptr && own->covers(earlier));
    }

    static bool is_scalar(uint32_t agent) { return agent == FIRST_UNIT + SCALAR || agent == FIRST_UNIT + IN_ORDER; }
};

inline bool Known::covers(Stamp stamp) const
{
    if (empty()) return false;
    return at(stamp.block, FIRST_UNIT + stamp.unit()) >= stamp.time || at(stamp.block, stamp.agent) >= stamp.time;
}

}  // namespace spmd::check

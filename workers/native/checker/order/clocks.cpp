#include "clocks.h"

#include <algorithm>

namespace spmd::check {
namespace {

constexpr int TOP_LEVEL = 6;  // a key has 28 bits, and each level takes four

uint32_t digit(uint32_t block, uint32_t agent, int level)
{
    const uint32_t key = block << 12 | agent;
    return (key >> (4 * level)) % 16;
}

}  // namespace

// Level 0 has the times. A node never changes once a second reference to it exists.
struct SparseClock::Node {
    uint32_t references = 1;
    uint32_t times[16] = {};
    Ref children[16];
};

void SparseClock::Ref::retain() { ++node->references; }

void SparseClock::Ref::release()
{
    if (--node->references == 0) delete node;
}

SparseClock::Ref SparseClock::copy_of(const Ref& ref)
{
    Ref copy;
    copy.node = ref.node == nullptr ? new Node : new Node(*ref.node);
    copy.node->references = 1;
    return copy;
}

uint32_t SparseClock::at(uint32_t block, uint32_t agent) const
{
    const Node* node = root.node;
    for (int level = TOP_LEVEL; level > 0 && node != nullptr; --level) {
        node = node->children[digit(block, agent, level)].node;
    }
    return node == nullptr ? 0 : node->times[digit(block, agent, 0)];
}

void SparseClock::raise(uint32_t block, uint32_t agent, uint32_t time)
{
    if (time <= at(block, agent)) return;
    variable = 0;
    Ref* ref = &root;
    for (int level = TOP_LEVEL; level >= 0; --level) {
        if (ref->node == nullptr || ref->node->references > 1) *ref = copy_of(*ref);
        if (level > 0) ref = &ref->node->children[digit(block, agent, level)];
    }
    ref->node->times[digit(block, agent, 0)] = time;
}

// If one argument covers the other, it is itself the result. So nodes stay shared, which keeps later joins short.
SparseClock::Ref SparseClock::merge(const Ref& a, const Ref& b, int level)
{
    if (a.node == b.node || a.node == nullptr) return b;
    if (b.node == nullptr) return a;
    Node both;
    bool equals_a = true, equals_b = true;
    for (int i = 0; i < 16; ++i) {
        both.times[i] = std::max(a.node->times[i], b.node->times[i]);
        if (level > 0) both.children[i] = merge(a.node->children[i], b.node->children[i], level - 1);
        equals_a &= both.times[i] == a.node->times[i] && both.children[i].node == a.node->children[i].node;
        equals_b &= both.times[i] == b.node->times[i] && both.children[i].node == b.node->children[i].node;
    }
    if (equals_b) return b;
    if (equals_a) return a;
    Ref merged;
    merged.node = new Node(both);
    return merged;
}

void SparseClock::join(const SparseClock& other)
{
    if (other.empty() || other.root.node == root.node) return;
    if (variable != 0 && variable == other.variable) {
        if (other.version > version) *this = other;
        return;
    }
    const Ref merged = merge(root, other.root, TOP_LEVEL);
    if (merged.node == other.root.node) {
        *this = other;
    } else if (merged.node != root.node) {
        root = merged;
        variable = 0;
    }
}

void SparseClock::mark_successor_of(const SparseClock& previous)
{
    static uint64_t variable_count = 0;
    variable = previous.variable != 0 ? previous.variable : ++variable_count;
    version = previous.version + 1;
}

void VectorClock::join(const VectorClock& other)
{
    for (uint32_t unit = 0; unit < UNIT_COUNT; ++unit) units[unit] = std::max(units[unit], other.units[unit]);
    others.join(other.others);
}

void VectorClock::add_to(SparseClock& target, uint32_t block) const
{
    target.join(others);
    for (uint32_t unit = 0; unit < UNIT_COUNT; ++unit) {
        if (units[unit] != 0) target.raise(block, FIRST_UNIT + unit, units[unit]);
    }
}

}  // namespace spmd::check

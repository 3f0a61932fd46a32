#include "clocks.h"

#include <algorithm>

namespace spmd::check {
namespace {

constexpr int TOP_LEVEL = 6;  // a key has 28 bits, and each level takes four

uint32_t digit(uint32_t block, uint32_t agent, int level) { return (block << 12 | agent) >> 4 * level & 15; }

}  // namespace

// Level 0 has the times. A node never changes once a second reference to it exists.
struct Known::Node {
    uint32_t references = 1;
    uint32_t times[16] = {};
    Ref children[16];
};

Known::Ref::Ref(const Ref& other) : node(other.node)
{
    if (node != nullptr) ++node->references;
}

Known::Ref::~Ref()
{
    if (node != nullptr && --node->references == 0) delete node;
}

Known::Ref Known::copy_of(const Ref& ref)
{
    Ref copy;
    copy.node = ref.node == nullptr ? new Node : new Node(*ref.node);
    copy.node->references = 1;
    return copy;
}

uint32_t Known::at(uint32_t block, uint32_t agent) const
{
    const Node* node = root.node;
    for (int level = TOP_LEVEL; level > 0 && node != nullptr; --level) {
        node = node->children[digit(block, agent, level)].node;
    }
    return node == nullptr ? 0 : node->times[digit(block, agent, 0)];
}

void Known::raise(uint32_t block, uint32_t agent, uint32_t time)
{
    if (time <= at(block, agent)) return;
    lineage = 0;
    Ref* ref = &root;
    for (int level = TOP_LEVEL;; ref = &ref->node->children[digit(block, agent, level--)]) {
        if (ref->node == nullptr || ref->node->references > 1) *ref = copy_of(*ref);
        if (level == 0) break;
    }
    ref->node->times[digit(block, agent, 0)] = time;
}

// It returns one of its arguments whenever that has it all, which keeps later joins short.
Known::Ref Known::merge(const Ref& a, const Ref& b, int level)
{
    if (a.node == b.node || a.node == nullptr) return b;
    if (b.node == nullptr) return a;
    Node both;
    bool is_a = true, is_b = true;
    for (int i = 0; i < 16; ++i) {
        both.times[i] = std::max(a.node->times[i], b.node->times[i]);
        if (level > 0) both.children[i] = merge(a.node->children[i], b.node->children[i], level - 1);
        is_a &= both.times[i] == a.node->times[i] && both.children[i].node == a.node->children[i].node;
        is_b &= both.times[i] == b.node->times[i] && both.children[i].node == b.node->children[i].node;
    }
    if (is_a || is_b) return is_b ? b : a;
    Ref merged;
    merged.node = new Node(both);
    return merged;
}

void Known::join(const Known& other)
{
    if (other.empty() || other.root.node == root.node) return;
    if (lineage != 0 && lineage == other.lineage) {
        if (other.version > version) *this = other;
        return;
    }
    const Ref merged = merge(root, other.root, TOP_LEVEL);
    if (merged.node == other.root.node) {
        *this = other;
    } else if (merged.node != root.node) {
        root = merged;
        lineage = 0;
    }
}

void Known::succeed(const Known& before)
{
    static uint64_t lineages = 0;
    lineage = before.lineage != 0 ? before.lineage : ++lineages;
    version = before.version + 1;
}

void Clock::join(const Clock& other)
{
    for (uint32_t unit = 0; unit < UNITS; ++unit) units[unit] = std::max(units[unit], other.units[unit]);
    others.join(other.others);
}

void Clock::add_to(Known& known, uint32_t block) const
{
    known.join(others);
    for (uint32_t unit = 0; unit < UNITS; ++unit) {
        if (units[unit] != 0) known.raise(block, FIRST_UNIT + unit, units[unit]);
    }
}

}  // namespace spmd::check

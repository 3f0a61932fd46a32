// The rule of an atomic, by the code that atomic_code() gives it. Values are bits, in the low bytes of a word.
#pragma once
#include <cstdint>

namespace spmd::cluster {

struct AtomicRule {
    uint64_t (*apply)(uint64_t found, uint64_t operand);
    uint64_t (*merge)(uint64_t operand, uint64_t later_operand);  // null unless one operand can stand for both
    uint32_t bytes;
};

const AtomicRule& atomic_rule(uint32_t code);

}  // namespace spmd::cluster

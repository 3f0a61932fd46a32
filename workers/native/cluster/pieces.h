// A piece is a change to one page of GM: records, each a Head and then its data. workers/pieces.py makes some too.
#pragma once
#include <cstdint>

#include "spmd/elements/atomic_update.h"

namespace spmd::cluster {

constexpr uint32_t PAGE = PAGE_BYTES, LINE = 64;

// By its form, a head is followed by:
//   Run     `length` bytes
//   Fill    8 bytes, which repeat over `length`
//   Line    a mask of 64 bits, and a byte for each bit that is set
//   Atomic  an operand of 8 bytes; `length` is the atomic's code
struct Head {
    uint32_t offset;
    uint32_t length : 24;
    PieceForm form : 8;
};
static_assert(sizeof(Head) == 8);

struct LoggedAtomic {
    Head head;
    uint64_t operand;
};

// Calls `visit` with the rule and a value of the type that a code from atomic_code() stands for.
template <typename Visit, typename... Rules, typename... Types>
void decode_atomic(uint32_t code, Visit visit, List<Rules...>, List<Types...>)
{
    const auto with_rule = [&](auto rule) {
        using Rule = decltype(rule);
        const auto with_type = [&](auto value) {
            if constexpr (Rule::template takes<decltype(value)> ||
                          is_one_of<Rule, rule::Add, rule::Sub, rule::Max, rule::Min>) {
                visit(rule, value);
            }
            return true;
        };
        return (... || (code == atomic_code<Rule, Types>() && with_type(Types{})));
    };
    (void)(... || with_rule(Rules{}));
}

}  // namespace spmd::cluster

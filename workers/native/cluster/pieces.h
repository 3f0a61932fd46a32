// A piece is a change to one page of GM: records, each a Head and then its data. workers/cluster/pieces.py makes
// some too.
#pragma once
#include <cstdint>

#include "spmd/abi/generated.h"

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

}  // namespace spmd::cluster

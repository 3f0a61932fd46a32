#pragma once
#include <cstdint>

// The attribute `mistake` plants one of these, so that one build serves all the tests.
enum Mistake : uint32_t {
    NONE,
    DROPS_TAIL,
    OVERRUNS,
    WRONG_AFTER_A_TILE,
    NEEDS_RANK_4,
    LAST_BLOCK_WINS,
    NEVER_ENDS,
    REFUSES_RANK_1,
    ROUNDS_UP
};

struct OffsetTiling {
    uint32_t total, tile, has_bias, mistake;
    float offset;
};

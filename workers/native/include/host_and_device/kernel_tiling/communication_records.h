// What an operator that does not communicate may name all the same, in headers that it shares with those that do.
// The calls that use these are refused.
#pragma once
#include <stdint.h>

struct Mc2InitTiling {
    uint8_t reserved[64];
};

struct Mc2CcTiling {
    uint8_t reserved[280];
};

namespace AscendC {

constexpr uint32_t HCCL_MAX_RANK_NUM = 32;
struct IbVerbsData;

}  // namespace AscendC

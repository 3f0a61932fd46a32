// Sizes in bytes, which are the same on every chip that has the thing.
#pragma once
#include <stdint.h>

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return 32; }
constexpr uint32_t GetVRegSize() { return 256; }

}  // namespace Ops::Base

// The special registers of SIMD VFs.
#pragma once
#include <stdint.h>

namespace spmd {

struct RegisterModes {};

}  // namespace spmd

// The special registers of tensor operations.
#pragma once
#include <stdint.h>

namespace spmd {

struct VectorModes {};

}  // namespace spmd

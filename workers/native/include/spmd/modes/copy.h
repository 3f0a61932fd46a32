// The special registers of copies.
#pragma once
#include <stdint.h>

namespace spmd {

struct CopyModes {};

}  // namespace spmd

// Kernels for vector cores often include this and use none of it. What it should declare is refused by name.
#pragma once
#include "kernel_operator.h"

namespace matmul {
}

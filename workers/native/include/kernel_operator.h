// The SIMD API of Ascend C, as far as it is emulated.
#pragma once
#include "spmd/cross_core.h"
#include "spmd/dma.h"
#include "spmd/dump.h"
#include "spmd/dynamic_ub.h"
#include "spmd/queues.h"
#include "spmd/registers.h"
#include "spmd/scalar_memory.h"
#include "spmd/sync.h"
#include "spmd/system.h"
#include "spmd/tensor_arithmetic.h"
#include "spmd/tensors.h"
#include "spmd/tiling.h"

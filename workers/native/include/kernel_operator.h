// The SIMD API of Ascend C, as far as it is emulated.
#pragma once
#include "spmd/adv/all.h"
#include "spmd/basic/ascendc_utils.h"
#include "spmd/basic/layouts.h"
#include "spmd/basic/limits.h"
#include "spmd/basic/scalars.h"
#include "spmd/basic/tensor_lists.h"
#include "spmd/basic/type_traits.h"
#include "spmd/control_register.h"
#include "spmd/cross_core.h"
#include "spmd/dma.h"
#include "spmd/dump.h"
#include "spmd/dynamic_ub.h"
#include "spmd/queues.h"
#include "spmd/reg/all.h"
#include "spmd/scalar_memory.h"
#include "spmd/simt/integer_maths.h"
#include "spmd/standard_library.h"
#include "spmd/sync.h"
#include "spmd/system.h"
#include "spmd/tensor/all.h"
#include "spmd/tensors.h"
#include "spmd/tiling.h"

#if SPMD_SIMT
#include "spmd/simt/older_names.h"
#endif

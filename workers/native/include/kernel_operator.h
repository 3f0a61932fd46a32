// The SIMD API of Ascend C, as far as it is emulated.
#pragma once
#include "spmd/adv/all.h"
#include "spmd/basic/ascendc_utils.h"
#include "spmd/basic/control_register.h"
#include "spmd/basic/cross_core.h"
#include "spmd/basic/dump.h"
#include "spmd/basic/dynamic_ub.h"
#include "spmd/basic/layouts.h"
#include "spmd/basic/limits.h"
#include "spmd/basic/scalar_memory.h"
#include "spmd/basic/scalars.h"
#include "spmd/basic/standard_library.h"
#include "spmd/basic/sync.h"
#include "spmd/basic/system.h"
#include "spmd/basic/tensor_lists.h"
#include "spmd/basic/tensors.h"
#include "spmd/basic/tpipe.h"
#include "spmd/basic/type_traits.h"
#include "spmd/copies/all.h"
#include "spmd/language/tiling.h"
#include "spmd/reg/all.h"
#include "spmd/simt/integer_maths.h"
#include "spmd/tensor/all.h"

#if SPMD_SIMT
#include "spmd/simt/older_names.h"
#endif

// The host's side of the high-level API, as far as it is emulated. Any C++ compiler can build this.
#pragma once
#include "tiling/move_tiling.h"
#include "tiling/norm_tiling.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/quantisation_queries.h"
#include "tiling/scratch_queries.h"
#include "tiling/softmax_tiling.h"
#include "tiling/sort_tiling.h"
#include "tiling/tiling_data.h"

// The tiling structs that host code fills in and kernels hand to the high-level API.
#pragma once
#include <string.h>  // the test headers of operator libraries expect memcpy from this file

#include "kernel_tiling/communication_records.h"
#include "kernel_tiling/move_records.h"
#include "kernel_tiling/norm_records.h"
#include "kernel_tiling/softmax_records.h"
#include "kernel_tiling/sort_records.h"

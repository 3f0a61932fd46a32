#pragma once
#include "exe_graph/runtime/tiling_context.h"

int64_t rows_per_core(gert::TilingContext* context, int64_t rows);

#pragma once
#include <stdint.h>

struct RowsTiling {
    int64_t rows, width, rows_per_core;
    float by;
};

// The element types and formats, as host code names them.
#pragma once
#include "graph/c_types.h"

namespace ge {

#define SPMD_NUMBER(name, number) name = number,
enum DataType { SPMD_DATA_TYPES(SPMD_NUMBER) };
enum Format { SPMD_FORMATS(SPMD_NUMBER) };
#undef SPMD_NUMBER

}  // namespace ge

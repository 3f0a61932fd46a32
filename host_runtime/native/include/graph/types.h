// The element types and formats, as host code names them.
#pragma once
#include "graph/c_types.h"

// The types that only a graph's tensors can have.
// clang-format off
#define SPMD_GRAPH_DATA_TYPES(X) \
    X(DT_DUAL_SUB_INT8, 14) X(DT_DUAL_SUB_UINT8, 15) X(DT_QINT8, 18) X(DT_QINT16, 19) X(DT_QINT32, 20) \
    X(DT_QUINT8, 21) X(DT_QUINT16, 22) X(DT_RESOURCE, 23) X(DT_STRING_REF, 24) X(DT_DUAL, 25) X(DT_VARIANT, 26)
// clang-format on

namespace ge {

#define SPMD_NUMBER(name, number) name = number,
enum DataType { SPMD_DATA_TYPES(SPMD_NUMBER) SPMD_GRAPH_DATA_TYPES(SPMD_NUMBER) DT_MAX = DT_FLOAT4_E1M2 + 1 };
enum Format { SPMD_FORMATS(SPMD_NUMBER) FORMAT_END, FORMAT_MAX = 0xFF };
#undef SPMD_NUMBER

}  // namespace ge

#pragma once
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {
enum class Mode : uint16_t { SLOW, FAST };
using Count = size_t;

BEGIN_TILING_DATA_DEF(Part)
TILING_DATA_FIELD_DEF(int8_t, small);
TILING_DATA_FIELD_DEF(Count, count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(PartOp, Part)

BEGIN_TILING_DATA_DEF(Whole)
TILING_DATA_FIELD_DEF(Mode, mode);
TILING_DATA_FIELD_DEF_STRUCT(Part, part);
TILING_DATA_FIELD_DEF_ARR(float, 1 + 2, scales);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Misbehave, Whole)
REGISTER_TILING_DATA_CLASS(Misbehave_7, Part)

#if 0
BEGIN_TILING_DATA_DEF(Unused)
END_TILING_DATA_DEF;
#endif
}  // namespace optiling

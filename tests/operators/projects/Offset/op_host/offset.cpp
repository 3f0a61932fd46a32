// y = x + offset, plus bias if there is one.
#include <algorithm>
#include "../op_kernel/offset_tiling.h"
#include "register/op_def_registry.h"

namespace {

ge::graphStatus tile(gert::TilingContext* context)
{
    constexpr uint32_t TILE = 96, BLOCKS = 3;
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    const uint32_t mistake = *context->GetAttrs()->GetInt(1);
    uint32_t total = shape.GetShapeSize();
    if (total == 0 || (mistake == REFUSES_RANK_1 && shape.GetDimNum() == 1)) return ge::GRAPH_FAILED;
    if (mistake == DROPS_TAIL && total > TILE) total -= total % 8;
    if (mistake == OVERRUNS) total = (total + TILE - 1) / TILE * TILE;
    if (mistake == NEEDS_RANK_4 && shape.GetDimNum() != 4) throw "rank";
    const uint32_t has_bias = context->GetOptionalInputDesc(1) != nullptr;
    *context->GetTilingData<OffsetTiling>() = {total, TILE, has_bias, mistake, *context->GetAttrs()->GetFloat(0)};
    context->SetBlockDim(std::min(BLOCKS, (total + TILE - 1) / TILE));
    return ge::GRAPH_SUCCESS;
}

}  // namespace

namespace ops {

class Offset : public OpDef {
public:
    explicit Offset(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).Follow("x");
        Output("y").Follow("x");
        Attr("offset").AttrType(OPTIONAL).Float(0.5);
        Attr("mistake").AttrType(OPTIONAL).Int(NONE);
        AICore().SetTiling(tile).AddConfig("ascend950");
    }
};
OP_ADD(Offset);

}  // namespace ops

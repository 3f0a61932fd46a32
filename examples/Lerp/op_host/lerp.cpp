// The definition, the shape inference and the tiling of Lerp. With -DLOSES_TAIL, the tiling has a bug.
#include "../op_kernel/lerp_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

constexpr uint32_t TILE = 1024;

uint64_t divided_up(uint64_t count, uint64_t unit) { return (count + unit - 1) / unit; }

ge::graphStatus infer_shape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile(gert::TilingContext* context)
{
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    const uint64_t total = shape.GetShapeSize();
    if (total == 0 || shape != context->GetInputShape(1)->GetStorageShape()) return ge::GRAPH_FAILED;

    const platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    const uint64_t per_block = divided_up(divided_up(total, TILE), chip.GetCoreNumAiv()) * TILE;
    *context->GetTilingData<LerpTiling>() = {total, per_block, TILE, *context->GetAttrs()->GetFloat(0)};
#ifdef LOSES_TAIL
    context->SetBlockDim(total < per_block ? 1 : total / per_block);
#else
    context->SetBlockDim(divided_up(total, per_block));
#endif
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

}  // namespace

namespace ops {

class Lerp : public OpDef {
public:
    explicit Lerp(const char* name) : OpDef(name)
    {
        const std::vector<ge::DataType> types{ge::DT_FLOAT, ge::DT_FLOAT16};
        const std::vector<ge::Format> formats{ge::FORMAT_ND, ge::FORMAT_ND};
        Input("start").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
        Input("end").ParamType(REQUIRED).DataType(types).Format(formats);
        Output("out").ParamType(REQUIRED).DataType(types).Format(formats);
        Attr("weight").AttrType(OPTIONAL).Float(0.5);
        SetInferShape(infer_shape);
        AICore().SetTiling(tile).AddConfig("ascend950").AddConfig("ascend910b");
    }
};
OP_ADD(Lerp);

}  // namespace ops

#include "../op_kernel/pick_keys.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

template <typename Context>
int64_t start_of(Context* context)
{
    return *context->GetRequiredInputTensor(2)->template GetData<int64_t>();
}

ge::graphStatus infer_pick(gert::InferShapeContext* context)
{
    const int64_t step = *context->GetAttrs()->GetInt(0);
    const int64_t left = context->GetInputShape(0)->GetShapeSize() - start_of(context);
    *context->GetOutputShape(0) = gert::Shape({(left + step - 1) / step});  // DIVIDES
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile_pick(gert::TilingContext* context)
{
    const int64_t count = context->GetOutputShape(0)->GetStorageShape().GetShapeSize();
    if (start_of(context) < 0) return ge::GRAPH_FAILED;  // REFUSES
    *context->GetTilingData<PickTiling>() = {start_of(context), count};
    const uint64_t type = context->GetInputDesc(0)->GetDataType(), step = *context->GetAttrs()->GetInt(0);
    const uint64_t has_bias = context->GetOptionalInputDesc(1) != nullptr;
    context->SetTilingKey(GET_TPL_TILING_KEY(type, step, has_bias));
    context->SetBlockDim(1);
    const size_t system = platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetLibApiWorkSpaceSize();
    context->GetWorkspaceSizes(1)[0] = system + (count - *context->GetAttrs()->GetInt(1)) * 4;
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus tile_others(gert::TilingContext* context)
{
    *context->GetTilingData<int64_t>() = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    context->SetBlockDim(1);
    context->SetTilingKey(*context->GetAttrs()->GetInt(0));
    return ge::GRAPH_SUCCESS;
}

}  // namespace

namespace ops {

class Pick : public OpDef {
public:
    explicit Pick(const char* name) : OpDef(name)
    {
        const std::vector<ge::DataType> types{ge::DT_FLOAT, ge::DT_INT32};
        Input("x").ParamType(REQUIRED).DataType(types).FormatList({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).Follow("x");
        Input("start")
            .ParamType(REQUIRED)
            .DataTypeList({ge::DT_INT64})
            .FormatList({ge::FORMAT_ND})
            .ValueDepend(REQUIRED);
        Output("y").ParamType(REQUIRED).DataType(types).FormatList({ge::FORMAT_ND});
        Attr("step").AttrType(REQUIRED).Int();
        Attr("lacking").AttrType(OPTIONAL).Int(0);
        SetInferShape(infer_pick);
        AICore().SetTiling(tile_pick).AddConfig("ascend950");
    }
};
OP_ADD(Pick);

class ScaleEach : public OpDef {
public:
    explicit ScaleEach(const char* name) : OpDef(name)
    {
        Input("xs").ParamType(DYNAMIC).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("ys").ParamType(DYNAMIC).Follow("xs");
        Attr("key").AttrType(OPTIONAL).Int(1);
        AICore().SetTiling(tile_others).AddConfig("ascend950");
    }
};
OP_ADD(ScaleEach);

class TakePositive : public OpDef {
public:
    explicit TakePositive(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("x").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("found").Follow("x").OutputShapeDependOnCompute();
        Output("total").Follow("x").InitValue({ScalarType::INT32, int64_t(100)});
        Attr("key").AttrType(OPTIONAL).Int(1);
        AICore().SetTiling(tile_others).AddConfig("ascend950");
    }
};
OP_ADD(TakePositive);

class TooMany : public OpDef {
public:
    explicit TooMany(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32, ge::DT_INT32}).FormatList({ge::FORMAT_ND});
        Output("y").DataType({ge::DT_INT32, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Attr("key").AttrType(OPTIONAL).Int(1);
        AICore().SetTiling(tile_others).AddConfig("ascend910b");
    }
};
OP_ADD(TooMany);

}  // namespace ops

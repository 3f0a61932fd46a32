// It has each kind of argument that aclnn has, and its tiling gives each attribute a digit of one number.
#include <array>
#include <cstring>

#include "register/op_def_registry.h"

static ge::graphStatus tile(gert::TilingContext* context)
{
    const gert::RuntimeAttrs& given = *context->GetAttrs();
    int64_t digits = *given.GetBool(0) + 10 * std::strlen(given.GetStr(1));
    for (size_t i = 0; i < given.GetListInt(2)->GetSize(); ++i) digits += 100 * given.GetListInt(2)->GetData()[i];
    digits += 1000 * int64_t(*given.GetFloat(3));
    auto& data = *context->GetTilingData<std::array<int64_t, 3>>();
    data[0] = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    data[1] = context->GetInputShape(2)->GetStorageShape().GetShapeSize();
    data[2] = digits;
    context->SetBlockDim(1);
    return ge::GRAPH_SUCCESS;
}

namespace ops {

class Blend : public OpDef {
public:
    explicit Blend(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Input("factor").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND}).Scalar().To("x");
        Input("terms").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND}).ScalarList();
        Output("y").Follow("x");
        Attr("is_odd").AttrType(REQUIRED).Bool();
        Attr("mode").AttrType(OPTIONAL).String("sum");
        Attr("sizes").AttrType(OPTIONAL).ListInt({4});
        Attr("weight").AttrType(OPTIONAL).Float(5).Version(1);
        AICore().SetTiling(tile).AddConfig("ascend910b").AddConfig("ascend950");
    }
};
OP_ADD(Blend);

}  // namespace ops

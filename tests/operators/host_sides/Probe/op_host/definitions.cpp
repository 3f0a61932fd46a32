#include "probe_tiling.h"
#include "register/op_def_registry.h"

namespace ops {
struct Echo : OpDef {
    explicit Echo(const char* name) : OpDef(name)
    {
        Input("first").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_INT8});
        Input("list").ParamType(DYNAMIC).Follow("first");
        Input("axes").ValueDepend(OPTIONAL).DataTypeList({ge::DT_INT32, ge::DT_INT64}).FormatList({ge::FORMAT_NCHW});
        Output("same").Follow("list").InitValue({ScalarType::INT8, 3});
        Output("rest").ParamType(DYNAMIC).DataTypeList({ge::DT_FLOAT16}).InitValue({ScalarType::FLOAT16, 1.5});
        Attr("flag").AttrType(OPTIONAL).Bool();
        Attr("count").Int();
        Attr("scale").AttrType(OPTIONAL).Float(0.1);
        Attr("text").AttrType(OPTIONAL).String("mean");
        Attr("flags").AttrType(OPTIONAL).ListBool({true, false});
        Attr("counts").AttrType(OPTIONAL).ListInt({-1});
        Attr("scales").AttrType(OPTIONAL).ListFloat({0.3});
        Attr("rows").AttrType(OPTIONAL).ListListInt({{1}, {2, 3}});

        OpAICoreConfig newer;
        newer.Input("first").DataType({ge::DT_BF16});
        newer.ExtendCfgInfo("opFile.value", "echo_apt");
        AICore().AddConfig("ascend910_93").AddConfig("ascend910_95", newer);
    }
};
OP_ADD(Echo);

struct Misbehave : OpDef {
    explicit Misbehave(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT});
        Attr("how").String();
    }
};
OP_ADD(Misbehave);

struct Keyed : OpDef {
    explicit Keyed(const char* name) : OpDef(name) { Attr("arguments").ListInt(); }
};
OP_ADD(Keyed);

REGISTER_OP_AICORE_CONFIG(Keyed, ascend910b, [] { return OpAICoreConfig().ExtendCfgInfo("from", "elsewhere"); });
}  // namespace ops

// y = x + SHIFT_SIGN * by, for rows of at most one register.
#include "register/op_def_registry.h"

namespace ops {

class Shift : public OpDef {
public:
    explicit Shift(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        Input("by").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_BF16}).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).FormatList({ge::FORMAT_ND});
        AICore().AddConfig("ascend950");
    }
};

OP_ADD(Shift);

}  // namespace ops

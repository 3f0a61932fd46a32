#include "ascendc/host_api/tiling/template_argument.h"
#include "register/op_impl_registry.h"

// Neither is a macro in the vendor's headers.
using ge::GRAPH_FAILED;
constexpr int INT_MAX = 2147483647;

// clang-format off
ASCENDC_TPL_ARGS_DECL(Keyed,
    ASCENDC_TPL_BOOL_DECL(flag, 0, 1),
    ASCENDC_TPL_DATATYPE_DECL(type, C_DT_FLOAT, ASCENDC_TPL_INPUT(0)),
    ASCENDC_TPL_UINT_DECL(listed, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_LIST, 30, 10, 20, 40, 50),
    ASCENDC_TPL_UINT_DECL(mixed, 4, ASCENDC_TPL_UI_MIX, 2, 5, 7, 100, 101, 1),
);
// clang-format on

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const auto* given = context->GetAttrs()->GetListInt(0);
    const int64_t* arguments = given->GetData();
    if (given->GetSize() == 0) return GRAPH_FAILED;
    if (given->GetSize() == 1) ASCENDC_TPL_SEL_PARAM(context, arguments[0]);
    if (given->GetSize() == 4) ASCENDC_TPL_SEL_PARAM(context, arguments[0], arguments[1], arguments[2], arguments[3]);
    return context->SetBlockDim(1);
}

IMPL_OP_OPTILING(Keyed).Tiling(Tile);

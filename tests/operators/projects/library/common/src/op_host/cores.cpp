#include "op_host/cores.h"

#include "op_common/op_host/util/platform_util.h"
#include "util/math_util.h"

int64_t rows_per_core(gert::TilingContext* context, int64_t rows)
{
    return Ops::Base::CeilDiv<int64_t>(rows, Ops::Base::GetAivCoreNum(context));
}

#include "atvoss/elewise/elewise_tiling.h"
#include "log/log.h"
#include "math/rows/op_kernel/arch35/rows_tiling.h"
#include "op_host/cores.h"
#include "op_host/tiling_base_class.h"
#include "util/bfloat16.h"
#include "util/fp16.h"

using namespace Ops::Base;

class ShiftTiling : public TilingBaseClass {
public:
    using TilingBaseClass::TilingBaseClass;

protected:
    ge::graphStatus GetShapeAttrsInfo() override
    {
        const gert::Shape& x = EnsureNotScalar(context_->GetInputShape(0)->GetStorageShape());
        tiling.width = x.GetDim(x.GetDimNum() - 1);
        if (tiling.width > GetVRegSize(context_) / sizeof(float)) {
            OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(context_, "x", ToString(x), "100% too wide");  // WIDE
            return ge::GRAPH_FAILED;
        }
        tiling.rows = FloorDiv(x.GetShapeSize(), tiling.width);
        const gert::Tensor* by = context_->GetInputTensor(1);
        OP_CHECK_NULL_WITH_CONTEXT(context_, by);
        const bool is_half = by->GetDataType() == ge::DT_FLOAT16;
        tiling.by = is_half ? float(*by->GetData<fp16_t>()) : float(*by->GetData<bfloat16>());
        return ge::GRAPH_SUCCESS;
    }

    ge::graphStatus DoOpTiling() override
    {
        OP_LOGD(context_, "never evaluated: %d", *static_cast<volatile int*>(nullptr));
        tiling.rows_per_core = rows_per_core(context_, tiling.rows);
        return ge::GRAPH_SUCCESS;
    }

    ge::graphStatus PostTiling() override
    {
        *context_->GetTilingData<RowsTiling>() = tiling;
        return context_->SetBlockDim(CeilDiv(tiling.rows, tiling.rows_per_core));
    }

    uint64_t GetTilingKey() const override { return ElewiseTilingKey(IsCopy<Copy<float>>::value); }
    bool IsCapable() override { return IsRegbaseSocVersion(context_); }
    ge::graphStatus GetPlatformInfo() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus DoLibApiTiling() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus GetWorkspaceSize() override { return ge::GRAPH_SUCCESS; }

private:
    RowsTiling tiling;
};

static ge::graphStatus tile(gert::TilingContext* context) { return ShiftTiling(context).DoTiling(); }

IMPL_OP_OPTILING(Shift).Tiling(tile).TilingInputsDataDependency({1});

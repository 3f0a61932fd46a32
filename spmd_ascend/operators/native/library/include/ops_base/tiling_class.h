// The base of a tiling that is written as a class. A library's registry tries an operator's classes in turn.
#pragma once
#include "op_kernel/math_util.h"
#include "ops_base/platform.h"
#include "ops_base/shapes.h"
#include "tiling/tiling_api.h"

namespace Ops::Base {

struct AiCoreParams {
    uint64_t ubSize = 0, numBlocks = 0, blockDim = 0;
};

// A registry reads this only if the context has no platform, and here it always has one.
struct CompileInfoCommon {
    int32_t socVersion = 0;
};

class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() = default;

    // GRAPH_PARAM_INVALID means that this class is not for the call, so that the next one is tried.
    ge::graphStatus DoTiling()
    {
        using Self = TilingBaseClass;
        for (auto step : {&Self::GetShapeAttrsInfo, &Self::GetPlatformInfo}) {
            if (const ge::graphStatus status = (this->*step)(); status != ge::GRAPH_SUCCESS) return status;
        }
        if (!IsCapable()) return ge::GRAPH_PARAM_INVALID;
        for (auto step : {&Self::DoOpTiling, &Self::DoLibApiTiling, &Self::GetWorkspaceSize, &Self::PostTiling}) {
            if (const ge::graphStatus status = (this->*step)(); status != ge::GRAPH_SUCCESS) return status;
        }
        context_->SetTilingKey(GetTilingKey());
        if (spmd::host::is_logged(spmd::host::INFO_LEVEL)) DumpTilingInfo();
        return ge::GRAPH_SUCCESS;
    }

    virtual void Reset(gert::TilingContext* context) { context_ = context; }

protected:
    virtual ge::graphStatus GetShapeAttrsInfo() = 0;
    virtual ge::graphStatus GetPlatformInfo() = 0;
    virtual bool IsCapable() = 0;
    virtual ge::graphStatus DoOpTiling() = 0;
    virtual ge::graphStatus DoLibApiTiling() = 0;
    virtual ge::graphStatus GetWorkspaceSize() = 0;
    virtual ge::graphStatus PostTiling() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual void DumpTilingInfo() {}

    gert::TilingContext* context_;
    uint32_t blockDim_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_;
};

}  // namespace Ops::Base

// Does what its attribute names. A test finds the guilty line by that name, in a comment or a string.
#include <unistd.h>

#include "probe_tiling.h"
#include "register/op_impl_registry.h"
#include "toolchain/slog.h"

int DefinedNowhere(int);
extern int kDefinedNowhere;

static int Recurse(int depth) { return Recurse(depth + 1) + 1; }  // "recurse"

static ge::graphStatus Check(bool is_fine)
{
    if (!is_fine) return ge::GRAPH_FAILED;  // "refuse"
    return ge::GRAPH_SUCCESS;
}

static void Fill(optiling::Whole& whole)
{
    const float scales[] = {0.5, 1.5, 2.5};
    whole.set_mode(optiling::Mode::FAST);
    whole.part.set_small(-3);
    whole.part.set_count(1000);
    whole.set_scales(scales);
    whole.softmax.set_srcK(9);
}

// clang-format off
static ge::graphStatus Tile(gert::TilingContext* context) {  // "no blocks" "zero blocks" "no size" "too much" "status"
    const std::string how = context->GetAttrs()->GetStr(0);
    gert::TilingData* data = context->GetRawTilingData();
    volatile int zero = 0;
    uint64_t bytes = 0;
    if (Check(how != "refuse") == ge::GRAPH_FAILED) return ge::GRAPH_PARAM_INVALID;
    if (how == "log") { dlog_info(0, "no error"); dlog_error(0, "rank %" PRId64 " is too high", int64_t(9)); return ge::GRAPH_FAILED; }
    if (how == "status") return 5;
    if (how == "null") return context->GetInputShape(1)->GetStorageShape().GetDimNum();
    if (how == "divide") return 7 / zero;
    if (how == "abort") abort();
    if (how == "throw") return std::vector<int>().at(3);
    if (how == "greedy") return new char[size_t(5) << 30] == nullptr;
    if (how == "exit") exit(0);
    if (how == "vanish") _exit(0);
    if (how == "recurse") return Recurse(0);
    if (how == "device") return *context->GetInputTensor(0)->GetData<float>() != 2.5f;
    if (how == "overrun") memset(data->GetData(), 1, data->GetCapacity() + 1);
    if (how == "function") return DefinedNowhere(1);
    if (how == "variable") return kDefinedNowhere;
    if (how == "cube") context->GetPlatformInfo()->GetLocalMemSize(fe::LocalMemType::L1, bytes);
    if (how == "endless") { puts("looping"); for (;;) {} }
    if (how == "print") { printf("%s\xc1", std::string(200000, 'x').c_str()); std::cerr << "to stderr"; }
    if (how == "no size") *static_cast<char*>(data->GetData()) = 1;
    if (how == "too much") data->SetDataSize(data->GetCapacity() + 1);
    if (how == "process") context->SetTilingKey(getpid());
    // clang-format on
    if (how == "save" || how == "in place") {
        optiling::Whole whole;
        if (how == "in place") whole.SetDataPtr(data->GetData());
        Fill(whole);
        if (how == "save") whole.SaveToBuffer(data->GetData(), data->GetCapacity());
        data->SetDataSize(whole.GetDataSize());
    }
    if (how == "shared") {
        optiling::Whole whole, helpers;
        helpers = whole;
        Fill(helpers);
        whole.SaveToBuffer(data->GetData(), data->GetCapacity());
        data->SetDataSize(whole.GetDataSize());
    }
    return how == "no blocks" ? ge::GRAPH_SUCCESS : context->SetBlockDim(how != "zero blocks");
}

IMPL_OP_OPTILING(Misbehave).Tiling(Tile);

// Its tiling data is a text that says what the context has given it.
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"

struct Chip {
    int parses;
    uint32_t cores;
    uint64_t ub_bytes;
};

static ge::graphStatus Parse(gert::TilingParseContext* context)
{
    Chip* chip = context->GetCompiledInfo<Chip>();
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    chip->parses += 1;
    chip->cores = platform.GetCoreNumAiv();
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, chip->ub_bytes);
    return ge::GRAPH_SUCCESS;
}

static int64_t SizeOf(const gert::StorageShape* shape) { return shape ? shape->GetStorageShape().GetShapeSize() : -1; }

static ge::graphStatus Tile(gert::TilingContext* context)
{
    std::ostringstream text;
    const gert::RuntimeAttrs* attributes = context->GetAttrs();
    const gert::Tensor* axes = context->GetRequiredInputTensor(2);
    text << "sizes " << SizeOf(context->GetInputShape(0)) << " " << SizeOf(context->GetOptionalInputShape(0)) << " "
         << SizeOf(context->GetDynamicInputShape(1, 1)) << " " << SizeOf(context->GetDynamicInputShape(1, 2))
         << ", list of " << context->GetIrInputInstanceInfo(1)->GetInstanceNum() << ", stride "
         << context->GetDynamicInputStride(1, 0)->GetStride(0) << ", axes " << axes->GetData<int32_t>()[1] << " "
         << ge::TypeUtils::DataTypeToSerialString(axes->GetDataType()) << " "
         << ge::GetFormatName(axes->GetStorageFormat()) << " " << axes->GetSize() << ", attributes "
         << *attributes->GetBool(0) << " " << *attributes->GetInt(1) << " " << *attributes->GetFloat(2) << " "
         << attributes->GetStr(3) << " " << attributes->GetListBool(4)->GetData()[1] << " "
         << attributes->GetListInt(5)->GetSize() << " " << attributes->GetListFloat(6)->GetData()[1] << " "
         << static_cast<const int64_t*>(attributes->GetListListInt(7)->Get(1)->GetData())[0] << " "
         << *attributes->GetInt(8) << " " << (attributes->GetInt(9) == nullptr);
    context->GetRawTilingData()->Append(text.str().data(), text.str().size());

    const Chip* chip = context->GetCompileInfo<Chip>();
    context->SetSimdNumBlocks(chip->cores);
    context->SetTilingKey(UINT64_MAX - chip->parses);
    context->SetLocalMemorySize(chip->ub_bytes);
    context->SetScheduleMode(1);
    context->SetNeedAtomic(true);
    context->GetWorkspaceSizes(1)[0] = size_t(1) << 40;
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferShapes(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetDynamicInputShape(1, 0);
    context->GetOutputShape(1)->SetScalar();
    context->GetOutputShape(3)->AppendDim(context->GetRequiredInputTensor(2)->GetData<int32_t>()[1]).AppendDim(-1);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferRanges(gert::InferShapeRangeContext* context)
{
    *context->GetOutputShapeRange(1)->GetMax() = {context->GetInputShapeRange(0)->GetMax()->GetShapeSize()};
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferTypes(gert::InferDataTypeContext* context)
{
    return context->SetOutputDataType(2, context->GetRequiredInputDataType(2));
}

IMPL_OP_OPTILING(Echo).Tiling(Tile).TilingParse<Chip>(Parse).TilingInputsDataDependency({0}).PrivateAttr("own", 77);
IMPL_OP_INFERSHAPE(Echo)
    .InferShape(InferShapes)
    .InferShapeRange(InferRanges)
    .InferDataType(InferTypes)
    .OutputShapeDependOnCompute({1});

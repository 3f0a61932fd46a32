// What tiling asks about the chip, through a context of tiling or of its preparation. Sizes are in bytes.
#pragma once
#include "log/log.h"
#include "op_kernel/platform_util.h"
#include "tiling/platform/platform_ascendc.h"

namespace spmd::host {

template <class Context>
platform_ascendc::PlatformAscendC platform_of(Context* context)
{
    return platform_ascendc::PlatformAscendC(context->GetPlatformInfo());
}

}  // namespace spmd::host

namespace Ops::Base {

template <class Context>
bool IsRegbaseSocVersion(Context* context)
{
    return spmd::host::platform_of(context).GetCurNpuArch() == NpuArch::DAV_3510;
}

template <class Context>
uint32_t GetAivCoreNum(Context* context)
{
    return spmd::host::platform_of(context).GetCoreNumAiv();
}

template <class Context>
uint32_t GetUbSize(Context* context)
{
    uint64_t bytes = 0;
    spmd::host::platform_of(context).GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes);
    return bytes;
}

template <class Context>
uint32_t GetUbBlockSize(Context*)
{
    return GetUbBlockSize();
}

template <class Context>
uint32_t GetVRegSize(Context*)
{
    return GetVRegSize();
}

template <class Context>
uint32_t GetSimtMaxThreadNum(Context*)
{
    return 2048;
}

// These two are assumed. Tiling only uses them to choose between ways that give the same result.
template <class Context>
uint32_t GetCacheLineSize(Context* context)
{
    return Base::IsRegbaseSocVersion(context) ? 256 : 512;
}

template <class Context>
uint32_t GetNddmaDcacheSize(Context*)
{
    return 8192;
}

}  // namespace Ops::Base

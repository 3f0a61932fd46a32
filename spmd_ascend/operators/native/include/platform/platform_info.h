// The chip as a context gives it. The answers are those of PlatformAscendC.
#pragma once
#include <string>

#include "tiling/platform/platform_ascendc.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    uint32_t GetCoreNum() const { return chip.GetCoreNum(); }

    uint32_t GetCoreNumByType(const std::string& type) const
    {
        return type == "VectorCore" ? chip.GetCoreNumAiv() : chip.GetCoreNumAic();
    }

    void GetLocalMemSize(const LocalMemType& type, uint64_t& size) const
    {
        chip.GetCoreMemSize(platform_ascendc::CoreMemType(type), size);
    }

private:
    platform_ascendc::PlatformAscendC chip{this};
};

struct OptionalInfo {};

struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
};

// Inference has no platform in its context, and asks this.
class PlatformInfoManager {
public:
    static PlatformInfoManager& Instance()
    {
        static PlatformInfoManager manager;
        return manager;
    }

    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const
    {
        const NpuArch arch = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCurNpuArch();
        info.str_info.short_soc_version = arch == NpuArch::DAV_3510   ? "Ascend950"
                                          : arch == NpuArch::DAV_3002 ? "Ascend310B"
                                                                      : "Ascend910B";
        return 0;
    }
};

}  // namespace fe

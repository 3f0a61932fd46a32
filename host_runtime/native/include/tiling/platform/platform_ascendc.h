// What host code can ask about the chip when it works out a tiling. The answers are the device profile's.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <stdexcept>
#include <string>

#ifdef SPMD_HOST_SIDE
#include "spmd/host/log.h"
#endif

extern "C" void spmd_platform(uint32_t* arch, uint32_t* cores, uint64_t* ub_bytes, uint64_t* gm_bytes);

enum class NpuArch : uint32_t {
    DAV_1001 = 1001,
    DAV_2002 = 2002,
    DAV_2201 = 2201,
    DAV_3002 = 3002,
    DAV_3003 = 3003,
    DAV_3113 = 3113,
    DAV_3510 = 3510,
    DAV_5102 = 5102,
    DAV_RESV = 0xFFFF
};

namespace fe {
class PlatFormInfos;
}

namespace platform_ascendc {

// All but UB and HBM are refused. A project's shared headers often have code for cube cores that never runs, so that is
// done when one is asked about.
enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };

enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND910_93,
    ASCEND950,
    ASCEND910_95 = ASCEND950,
    ASCEND910_55,
    KIRINX90,
    KIRIN9030,
    MC62CM12A,
    RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos*) : PlatformAscendC() {}

    // On both chips, an AI core is a cube core and two vector cores.
    uint32_t GetCoreNum() const { return cores; }
    uint32_t GetCoreNumAiv() const { return cores; }
    uint32_t GetCoreNumAic() const { return cores > 1 ? cores / 2 : 1; }
    uint32_t GetCoreNumVector() const { return 0; }

    NpuArch GetCurNpuArch() const { return NpuArch(arch); }
    uint32_t GetVecRegLen() const { return arch == 3510 ? 256 : 0; }

    SocVersion GetSocVersion() const
    {
        if (arch == 3002) return SocVersion::ASCEND310B;
        return arch == 3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
    }

    // The manual gives no figures for these two.
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1 << 20; }

    void GetCoreMemSize(const CoreMemType& type, uint64_t& size) const
    {
        if (type != CoreMemType::UB && type != CoreMemType::HBM) refuse(type);
        size = type == CoreMemType::HBM ? gm_bytes : ub_bytes > reserved ? ub_bytes - reserved : 0;
    }

    void ReserveLocalMemory(ReservedSize size) { reserved = uint64_t(8192) << int(size); }

    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const
    {
        if (cube_cores == 0 || vector_cores < cube_cores) return slices;
        const uint32_t ratio = vector_cores / cube_cores;
        return (slices + ratio - 1) / ratio;
    }

    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const
    {
        return CalcTschNumBlocks(slices, cube_cores, vector_cores);
    }

private:
    friend class PlatformAscendCManager;
    PlatformAscendC() { spmd_platform(&arch, &cores, &ub_bytes, &gm_bytes); }

    static void refuse(CoreMemType type)
    {
        const char* const names[] = {"L0_A", "L0_B", "L0_C", "L1", "L2", "UB", "HBM", "FB", "BT", "RESERVED"};
        const std::string name = std::string("CoreMemType::") + names[int(type)];
#if defined(SPMD_HOST_SIDE)
        spmd::host::refuse_as_not_emulated(name.c_str());
#elif defined(__cpp_exceptions)
        throw std::runtime_error(name + " is not emulated");
#else
        fprintf(stderr, "%s is not emulated\n", name.c_str());
        abort();
#endif
    }

    uint32_t arch = 0, cores = 0;
    uint64_t ub_bytes = 0, gm_bytes = 0, reserved = 0;
};

class PlatformAscendCManager {
public:
    // Programs name a chip where there is no NPU to ask. Kernels will run on the profile's chip, so the answers are
    // always for that.
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc

// Handing out dynamic UB, which starts where the kernel's static arrays end.
#pragma once
#include "spmd/basic/tensors.h"

namespace spmd {

class DynamicUb {
public:
    uint32_t offset() const { return spmd_resources()->dynamic_start + used; }

    char* take(uint64_t bytes)
    {
        const Resources& block = *spmd_resources();
        const uint64_t room = block.usable_end - block.dynamic_start;
        const uint64_t declared = block.declared_end - block.dynamic_start;
        // The end of UB is reserved only for some calls and for what VFs spill. Real programs that have neither do use
        // it.
        const bool has_dcache = block.usable_end < ASC_UB_SIZE;
        const uint64_t most = has_dcache ? room : SPMD_UB_BYTES - block.dynamic_start;
        if (used + bytes > most) spmd_fault("ub-full", bytes, used, most, block.dynamic_start);
        if (used + bytes > declared && used <= declared)
            spmd_warn(has_dcache ? "past-dynamic-ub" : "reserved-ub", bytes, used, declared);
        char* start = spmd_ub + offset();
        used += round_up(bytes, UB_ALIGNMENT);
        return start;
    }

private:
    uint32_t used = 0;
};

}  // namespace spmd

namespace AscendC {

template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
    static_assert(hardware == Hardware::UB, "LocalMemAllocator allocates only Hardware::UB on a vector core");

public:
    __aicore__ uint32_t GetCurAddr() const { return ub.offset(); }

    template <TPosition position, typename T>
    __aicore__ SPMD_TAG("dynamic-ub LocalMemAllocator") LocalTensor<T> Alloc(uint32_t count)
    {
        const uint64_t bytes = spmd::bytes_for<T>(count);
        char* start = ub.take(bytes);
        spmd::check_buffer(start, spmd::round_up(bytes, spmd::UB_ALIGNMENT), spmd::BufferKind::Plain);
        return LocalTensor<T>::view(start, count, position);
    }

    template <typename T>
    __aicore__ LocalTensor<T> Alloc(uint32_t count)
    {
        return Alloc<TPosition::VECCALC, T>(count);
    }

    template <TPosition position, typename T, uint32_t count>
    __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<position, T>(count);
    }

    template <typename T, uint32_t count>
    __aicore__ LocalTensor<T> Alloc()
    {
        return Alloc<T>(count);
    }

    template <typename Trait>
    __aicore__ LocalTensor<Trait> Alloc()
    {
        return Alloc<Trait::tPos, Trait>(Trait::spmd_extent());
    }

private:
    spmd::DynamicUb ub;
};

}  // namespace AscendC

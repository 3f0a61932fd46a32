// Handing out dynamic UB, which starts where the kernel's static arrays end.
#pragma once
#include "spmd/basic/tensors.h"

namespace spmd {

// Calls and VFs keep their data in no more than this at the end of UB.
constexpr uint32_t MOST_RESERVED_FOR_CALLS = 8192;

// All ways start at the same address, so a block may use only one.
inline void take_ub_through(UbWay way)
{
    UbWay& first = spmd_resources()->ub_way;
    if (first == UbWay::None) first = way;
    if (first == way) return;
    const char* const names[] = {"", "TPipe", "LocalMemAllocator", "an extern __ubuf__ array"};
    spmd_parameter_fault("second-way-of-ub", names[uint8_t(first)], 0);
}

// Where the UB ends that is left after `offset`, if the program's own part ends at `own_end`. On arch 2201 the host's
// query counts the calls' reserve as the program's. So what has gone into the reserve has the rest of it too.
inline uint32_t end_of_free_ub(uint32_t offset, uint32_t own_end)
{
    if (__NPU_ARCH__ != 2201 || offset <= own_end || SPMD_UB_RESERVED_BYTES < MOST_RESERVED_FOR_CALLS) return own_end;
    return own_end + MOST_RESERVED_FOR_CALLS;
}

class DynamicUb {
public:
    uint32_t offset() const { return spmd_resources()->dynamic_start + used; }

    char* take(uint64_t bytes, UbWay way)
    {
        take_ub_through(way);
        const Resources& block = *spmd_resources();
        const uint64_t room = block.usable_end - block.dynamic_start;
        const uint64_t declared = block.declared_end - block.dynamic_start;
        // The end of UB is reserved only for some calls and for what VFs spill. Real programs that have neither do use
        // it.
        const bool has_dcache = block.usable_end < ASC_UB_SIZE;
        const uint64_t most = has_dcache ? room : SPMD_UB_BYTES - block.dynamic_start;
        if (used + bytes > most) spmd_fault("ub-full", bytes, used, most, block.dynamic_start);
        if (used + bytes > declared) {
            if (has_dcache && used <= declared) spmd_warn("past-dynamic-ub", bytes, used, declared);
            if (!has_dcache && used + bytes + MOST_RESERVED_FOR_CALLS > most) spmd_lend_reserve(bytes, used, declared);
        }
        char* start = spmd_ub + offset();
        used += round_up(bytes, UB_ALIGNMENT);
        return start;
    }

private:
    uint32_t used = 0;
};

}  // namespace spmd

// Before a use of such an array, in a kernel that may take UB in another way too (spmd_ascend/compiler/passes).
SPMD_HOOK void spmd_on_dynamic_array() noexcept { spmd::take_ub_through(spmd::UbWay::ExternArray); }

namespace AscendC {

template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
    static_assert(hardware != Hardware::GM, "LocalMemAllocator allocates only Hardware::UB on a vector core");

public:
    __aicore__ uint32_t GetCurAddr() const { return ub.offset(); }

    template <TPosition position, typename T>
    __aicore__ SPMD_TAG("dynamic-ub LocalMemAllocator") LocalTensor<T> Alloc(uint32_t count)
    {
        if constexpr (hardware != Hardware::UB) spmd::needs_cube<hardware>();
        if constexpr (spmd::is_of_cube(position)) spmd::needs_cube<position>();
        const uint64_t bytes = spmd::bytes_for<T>(count);
        char* start = ub.take(bytes, spmd::UbWay::Allocator);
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

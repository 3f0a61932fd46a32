// Takes the register loads and stores of a SIMD VF through the checks.
//
// Method. A store is checked for each run of lanes that its mask has on. A load takes all its bytes, whatever is masked
// off later. So the bytes that it should not rely on are merely undefined, and are reported if they come to matter.
// Those are the bytes past its buffer, and those that the same VF has stored from another register with no LocalMemBar
// since, because the hardware may run the load first.
//
// Source. When a VF needs LocalMemBar follows from the vendor's manual. The method is our own.
//
// What it can miss. A missing LocalMemBar is found only between a store and a later load, and only if both registers
// are known variables. Each 32 bytes of UB remember only the register that was stored there last.
#pragma once
#include <vector>

#include "../checks/memory_checks.h"

namespace spmd::check {

class RegisterAccesses {
public:
    RegisterAccesses(const BlockContext& block, UbBuffers& buffers, MemoryChecks checks)
        : block(block), buffers(buffers), checks(checks)
    {
    }

    // `origins` and `mask` have a byte for each of the register's. A load has no mask, and fills in `origins`.
    void check(const void* frame, const void* pointer, uint32_t bytes, uint8_t* origins, const uint8_t* mask,
               uint32_t element, RegisterOperands operands);

    // For LocalMemBar, and the start of a VF.
    void fence_stores()
    {
        ++fence_count;
        unfenced_start = UINT64_MAX;
        unfenced_end = 0;
    }

private:
    // The stores to 32 bytes of UB since the last fence. They are out of date if `fence_count` is not the current one.
    struct UnfencedStores {
        uint64_t fence_count = 0;
        const void* variable = nullptr;
        uint32_t mask = 0;  // a bit for each byte
    };

    void load(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, uint8_t* origins);
    void store(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, const uint8_t* origins);
    void record_unfenced(uint64_t offset, uint32_t bytes, const void* variable);
    void poison_unfenced(AccessSite& site, uint64_t offset, uint32_t bytes, uint8_t* origins, const void* variable);

    const BlockContext& block;
    UbBuffers& buffers;
    const MemoryChecks checks;

    std::vector<UnfencedStores> unfenced;
    uint64_t fence_count = 1;
    uint64_t unfenced_start = UINT64_MAX, unfenced_end = 0;  // they all lie between these offsets
};

}  // namespace spmd::check

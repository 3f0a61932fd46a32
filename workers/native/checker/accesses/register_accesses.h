// Takes the loads and stores of a SIMD VF through the checks, and finds those that need a LocalMemBar.
//
// Method. A store is checked for each run of lanes that its mask has on. A register's load takes all its bytes,
// whatever is masked off later. So the bytes that it should not rely on are merely undefined, and are reported if they
// come to matter. Those are the bytes past its buffer, those of a store that it may overtake (order/vf_order.h), and
// those after its first element that another pipe may be writing. Bytes at its end that are undefined anyway are in no
// race. Any other two accesses that conflict, and have no order, are reported at once.
//
// Source. Our own.
//
// What it can miss. All that vf_order.h can, and a load that overtakes a store if undefined_values.h loses its value.
#pragma once
#include "../checks/memory_checks.h"
#include "../order/vf_order.h"

namespace spmd::check {

class RegisterAccesses {
public:
    RegisterAccesses(const BlockContext& block, UbBuffers& buffers, MemoryChecks checks, const Reporter& reporter)
        : block(block), buffers(buffers), checks(checks), reporter(reporter)
    {
    }

    // `origins` and `mask` have a byte for each of the register's. A load has no mask, and fills in `origins`.
    void check(const void* frame, const void* pointer, uint32_t bytes, uint8_t* origins, const uint8_t* mask,
               uint32_t element, RegisterOperands operands);

    // For a scalar load or store in UB, which gets its other checks as an element (element_accesses.h).
    void check_scalar(const void* frame, const void* pointer, uint32_t bytes, Access access);

    void begin_vf() { order.begin_vf(); }
    void barrier(uint32_t earlier_kinds, uint32_t later_kinds) { order.barrier(earlier_kinds, later_kinds); }

private:
    using Step = VfOrder::Step;

    void load(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, uint8_t* origins);
    uint64_t without_undefined_end(const AccessSite& site, uint64_t offset, uint64_t bytes);
    void store(AccessSite& site, uint64_t offset, uint32_t bytes, uint64_t base, const uint8_t* origins);
    const Step& begin_step(VfAccess kind, const AccessSite& site, uint64_t offset, const void* variable);
    Race race_of(const Step& earlier, const Step& later, uint32_t offset, uint32_t bytes) const;
    void report_races(const Step& step, uint32_t offset, uint32_t bytes);
    void poison_overtaken(const Step& step, uint32_t bytes, uint8_t* origins);

    const BlockContext& block;
    UbBuffers& buffers;
    const MemoryChecks checks;
    const Reporter& reporter;

    VfOrder order;
};

}  // namespace spmd::check

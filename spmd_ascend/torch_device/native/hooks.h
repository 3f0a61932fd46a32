// What ATen asks of an accelerator, and its generators of random numbers.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "allocators.h"

namespace spmd::npu {

// It has the state of a CPU's generator, which an operator borrows to draw its numbers.
class Generator final : public at::CPUGeneratorImpl {
public:
    explicit Generator(int device) : CPUGeneratorImpl(c10::default_rng_seed_val ^ kSeedMask)
    {
        device_ = c10::Device(kNpu, device);
        key_set_ = c10::DispatchKeySet(c10::DispatchKey::PrivateUse1);
    }

    void set_current_seed(uint64_t seed) override { CPUGeneratorImpl::set_current_seed(seed ^ kSeedMask); }

    uint64_t current_seed() const override { return CPUGeneratorImpl::current_seed() ^ kSeedMask; }

    // A copy of a generator takes its offset with it. Here the state alone says how far it has got.
    uint64_t get_offset() const override { return 0; }

    void set_offset(uint64_t offset) override
    {
        TORCH_CHECK_NOT_IMPLEMENTED(offset == 0, "the offset of an npu generator is not emulated");
    }

private:
    // With one seed, a chip and the CPU give different numbers.
    static constexpr uint64_t kSeedMask = 0x6e7075;

    Generator* clone_impl() const override
    {
        auto* copy = new Generator(device_.index());
        copy->set_state(*get_state());
        return copy;
    }
};

class Hooks final : public at::PrivateUse1HooksInterface {
public:
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return deviceCount() > 0; }
    bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }

    c10::DeviceIndex deviceCount() const override { return guard.deviceCount(); }
    c10::DeviceIndex getCurrentDevice() const override { return current_device; }
    void setCurrentDevice(c10::DeviceIndex device) const override { guard.setDevice({kNpu, device}); }
    c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex device) const override { return exchangeDevice(device); }

    c10::DeviceIndex exchangeDevice(c10::DeviceIndex device) const override
    {
        return guard.exchangeDevice({kNpu, device}).index();
    }

    c10::Device getDeviceFromPtr(void* address) const override
    {
        return c10::Device(kNpu, call<int>("device_of", reinterpret_cast<uintptr_t>(address)));
    }

    bool isPinnedPtr(const void* address) const override
    {
        return call<bool>("is_pinned", reinterpret_cast<uintptr_t>(address));
    }

    c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator; }

    void resizePrivateUse1Bytes(const c10::Storage& storage, size_t size) const override
    {
        resize_storage(storage, size);
    }

    at::Generator getNewGenerator(c10::DeviceIndex device) const override
    {
        return at::make_generator<Generator>(index_or_current(device));
    }

    const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override
    {
        const InPython python;  // the GIL guards the map
        const int index = index_or_current(device);
        auto* own = reinterpret_cast<c10::GeneratorImpl*>(python.call("default_generator", index).cast<uintptr_t>());
        return defaults_.try_emplace(index, c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(own)).first->second;
    }

private:
    mutable std::unordered_map<int, at::Generator> defaults_;
};

}  // namespace spmd::npu

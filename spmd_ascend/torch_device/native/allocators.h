// Memory for tensors, in GM and pinned. The context of each DataPtr is a Python object that knows its runtime.
#pragma once

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/AutogradState.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Storage.h>

#include "guard.h"

namespace spmd::npu {

inline c10::DataPtr take_over(py::object block, c10::Device device)
{
    void* address = reinterpret_cast<void*>(block.attr("address").cast<uintptr_t>());
    return {address, block.release().ptr(), release, device};
}

class GmAllocator final : public c10::DeviceAllocator {
public:
    c10::DataPtr allocate(size_t size) override
    {
        // A thread chooses its Runtime, so its backward passes must not move to autograd's threads.
        c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
        if (size == 0) {
            return {nullptr, guard.getDevice()};
        }
        const InPython python;
        return take_over(python.call("allocate", size, current_key()), guard.getDevice());
    }

    void copy_data(void* target, const void* source, size_t size) const override
    {
        if (size > 0) {
            call("copy", reinterpret_cast<uintptr_t>(target), reinterpret_cast<uintptr_t>(source), size, current_key());
        }
    }

    bool initialized() override { return true; }

    void emptyCache(c10::MempoolId_t) override { call("empty_cache"); }

    void recordStream(const c10::DataPtr& memory, c10::Stream stream) override
    {
        guard.recordDataPtrOnStream(memory, stream);
    }

    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override
    {
        const InPython python;
        const py::object usage = python.call("usage", index_or_current(device));
        const auto stat = [&](const char* current, const char* peak) {
            return c10::CachingAllocator::Stat{usage.attr(current).cast<int64_t>(), usage.attr(peak).cast<int64_t>()};
        };
        constexpr size_t all = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
        c10::CachingDeviceAllocator::DeviceStats stats;
        stats.allocated_bytes[all] = stats.active_bytes[all] = stat("allocated", "peak_allocated");
        stats.reserved_bytes[all] = stat("reserved", "peak_reserved");
        return stats;
    }

    void resetAccumulatedStats(c10::DeviceIndex) override {}  // none are kept

    void resetPeakStats(c10::DeviceIndex device) override { call("reset_peaks", index_or_current(device)); }

    std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override
    {
        return call<std::pair<size_t, size_t>>("free_and_total_bytes", index_or_current(device));
    }
};

// It keeps no cache and no statistics.
class PinnedAllocator final : public at::HostAllocator {
public:
    c10::DataPtr allocate(size_t size) override
    {
        const InPython python;
        return take_over(python.call("allocate_pinned", size), c10::kCPU);
    }

    void copy_data(void* target, const void* source, size_t size) const override
    {
        default_copy_data(target, source, size);
    }

    // Pinned memory always outlives the work that was queued before its tensor died.
    bool record_event(void* address, void*, c10::Stream) override
    {
        return call<bool>("is_pinned", reinterpret_cast<uintptr_t>(address));
    }

    void empty_cache() override {}
    at::HostStats get_stats() override { return {}; }
    void reset_accumulated_stats() override {}
    void reset_peak_stats() override {}
};

// These are never destroyed, as an extension's static tensors may outlive them.
inline GmAllocator& gm_allocator = *new GmAllocator;
inline PinnedAllocator& pinned_allocator = *new PinnedAllocator;

// Moves the storage to new memory, in the order of the current stream.
inline void resize_storage(const c10::Storage& storage, size_t size)
{
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    if (void* block = block_of(storage.data_ptr())) {
        call("check_block", as_object(block));
    }
    const c10::DeviceGuard on_its_device(storage.device());
    c10::DataPtr memory = gm_allocator.allocate(size);
    gm_allocator.copy_data(memory.get(), storage.data(), std::min(size, storage.nbytes()));
    storage.set_data_ptr_noswap(std::move(memory));
    storage.set_nbytes(size);
}

}  // namespace spmd::npu

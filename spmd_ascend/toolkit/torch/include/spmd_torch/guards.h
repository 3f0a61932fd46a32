// Guards, which make a device or a stream the current one until the end of a scope.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>

#include <optional>

#include "spmd_torch/streams.h"

namespace c10_npu {

struct NPUGuard : c10::DeviceGuard {
    explicit NPUGuard(c10::Device device) : DeviceGuard(device) {}
    explicit NPUGuard(c10::DeviceIndex index) : DeviceGuard(spmd_torch::device_at(index)) {}

    void set_device(c10::Device device) { reset_device(device); }
};

struct OptionalNPUGuard : c10::OptionalDeviceGuard {
    OptionalNPUGuard() = default;
    explicit OptionalNPUGuard(std::optional<c10::Device> device) : OptionalDeviceGuard(device) {}
    explicit OptionalNPUGuard(std::optional<c10::DeviceIndex> index)
    {
        if (index) set_index(*index);
    }

    void set_device(c10::Device device) { reset_device(device); }
    void set_index(c10::DeviceIndex index) { reset_device(spmd_torch::device_at(index)); }
};

struct NPUStreamGuard : c10::StreamGuard {
    using StreamGuard::StreamGuard;

    NPUStream original_stream() const { return NPUStream(StreamGuard::original_stream()); }
    NPUStream current_stream() const { return NPUStream(StreamGuard::current_stream()); }
};

using OptionalNPUStreamGuard = c10::OptionalStreamGuard;

}  // namespace c10_npu

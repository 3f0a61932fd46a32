// torch's streams on the npu device.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>

#include <ostream>

#include "spmd_torch/devices.h"

namespace c10_npu {

class NPUStream {
public:
    enum Unchecked { UNCHECKED };

    explicit NPUStream(c10::Stream stream) : stream_(stream)
    {
        TORCH_CHECK(stream.device_type() == spmd_torch::npu, "expected a stream of the npu device, and got ", stream);
    }
    NPUStream(Unchecked, c10::Stream stream) : stream_(stream) {}

    // The argument asks the vendor's package to empty its queue of calls first. Here no call is ever queued.
    aclrtStream stream(bool = true) const { return spmd_torch::backend().getStreamNativeHandle(stream_); }
    operator aclrtStream() const { return stream(); }

    c10::Stream unwrap() const { return stream_; }
    operator c10::Stream() const { return stream_; }

    c10::Device device() const { return stream_.device(); }
    c10::DeviceType device_type() const { return stream_.device_type(); }
    c10::DeviceIndex device_index() const { return stream_.device_index(); }
    c10::StreamId id() const { return stream_.id(); }

    bool query() const { return stream_.query(); }
    void synchronize() const { stream_.synchronize(); }

    c10::StreamData3 pack3() const { return stream_.pack3(); }
    static NPUStream unpack3(c10::StreamId id, c10::DeviceIndex index, c10::DeviceType type)
    {
        return NPUStream(c10::Stream::unpack3(id, index, type));
    }

    bool operator==(const NPUStream& other) const noexcept { return stream_ == other.stream_; }
    bool operator!=(const NPUStream& other) const noexcept { return stream_ != other.stream_; }

private:
    c10::Stream stream_;
};

inline std::ostream& operator<<(std::ostream& out, const NPUStream& stream) { return out << stream.unwrap(); }

inline NPUStream getCurrentNPUStream(c10::DeviceIndex index = -1)
{
    return NPUStream(spmd_torch::backend().getStream(spmd_torch::device_at(index)));
}

inline aclrtStream getCurrentNPUStreamNoWait(c10::DeviceIndex index = -1) { return getCurrentNPUStream(index); }

inline NPUStream getDefaultNPUStream(c10::DeviceIndex index = -1)
{
    return NPUStream(spmd_torch::backend().getDefaultStream(spmd_torch::device_at(index)));
}

inline NPUStream getStreamFromPool(bool is_high_priority, c10::DeviceIndex index = -1)
{
    return NPUStream(spmd_torch::backend().getStreamFromGlobalPool(spmd_torch::device_at(index), is_high_priority));
}

inline NPUStream getNPUStreamFromPool(c10::DeviceIndex index = -1) { return getStreamFromPool(false, index); }

inline void setCurrentNPUStream(NPUStream stream) { spmd_torch::backend().exchangeStream(stream); }

inline bool npuSynchronizeDevice(bool = true)
{
    device_synchronize();
    return true;
}

}  // namespace c10_npu

template <>
struct std::hash<c10_npu::NPUStream> {
    size_t operator()(const c10_npu::NPUStream& stream) const noexcept { return hash<c10::Stream>{}(stream.unwrap()); }
};

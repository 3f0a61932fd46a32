// Devices, streams and events, as c10 asks for them.
//
// A stream is only a number here. Python makes it on a runtime when it is first used there.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <limits>

#include "callbacks.h"

namespace spmd::npu {

constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;

inline thread_local c10::DeviceIndex current_device = 0;
inline thread_local std::array<c10::StreamId, std::numeric_limits<c10::DeviceIndex>::max() + 1> current_streams = {};

// A device with no index is the current one.
inline int index_or_current(int index) { return index < 0 ? current_device : index; }

inline c10::Stream stream_on(c10::Device device, c10::StreamId id)
{
    return c10::Stream(c10::Stream::UNSAFE, c10::Device(kNpu, index_or_current(device.index())), id);
}

// How callbacks name a stream.
inline std::pair<int, c10::StreamId> key_of(const c10::Stream& stream)
{
    TORCH_CHECK(stream.device_type() == kNpu, "this needs a stream of the npu, and was given one of ", stream.device());
    return {index_or_current(stream.device_index()), stream.id()};
}

inline py::handle as_object(void* object) { return static_cast<PyObject*>(object); }

// The Python object behind memory from our allocators. Other memory has none, as that from at::from_blob.
inline void* block_of(const c10::DataPtr& memory)
{
    return memory.get_deleter() == release ? memory.get_context() : nullptr;
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
public:
    c10::DeviceType type() const override { return kNpu; }

    c10::DeviceIndex deviceCount() const noexcept override
    {
        int count = 0;
        without_throwing([&] { count = call<int>("device_count_or_zero"); });
        return count;
    }

    c10::Device getDevice() const override { return {kNpu, current_device}; }

    void setDevice(c10::Device device) const override
    {
        if (index_or_current(device.index()) != current_device) {
            call("set_device", int{device.index()});
            current_device = device.index();
        }
    }

    void uncheckedSetDevice(c10::Device device) const noexcept override
    {
        if (index_or_current(device.index()) != current_device) {
            current_device = device.index();
            without_throwing([] { call("restore_device", int{current_device}); });
        }
    }

    c10::Device exchangeDevice(c10::Device device) const override
    {
        const c10::Device earlier = getDevice();
        setDevice(device);
        return earlier;
    }

    c10::Stream getStream(c10::Device device) const override
    {
        return stream_on(device, current_streams[index_or_current(device.index())]);
    }

    c10::Stream getDefaultStream(c10::Device device) const override { return stream_on(device, 0); }

    c10::Stream getNewStream(c10::Device device, int priority) const override
    {
        return stream_on(device, call<c10::StreamId>("next_stream", index_or_current(device.index()), priority));
    }

    c10::Stream getStreamFromGlobalPool(c10::Device device, bool is_high_priority) const override
    {
        return getNewStream(device, is_high_priority ? -1 : 0);
    }

    c10::Stream exchangeStream(c10::Stream stream) const override
    {
        return stream_on(stream.device(), std::exchange(current_streams[key_of(stream).first], stream.id()));
    }

    void* getStreamNativeHandle(const c10::Stream stream) const override
    {
        return reinterpret_cast<void*>(call<uintptr_t>("stream_handle", key_of(stream)));
    }

    bool queryStream(const c10::Stream& stream) const override { return call<bool>("query_stream", key_of(stream)); }

    void synchronizeStream(const c10::Stream& stream) const override { call("synchronize_stream", key_of(stream)); }

    bool isStreamCapturing(const c10::Stream& stream) const override
    {
        return call<bool>("is_capturing", key_of(stream));
    }

    void synchronizeDevice(const c10::DeviceIndex device) const override
    {
        call("synchronize_device", index_or_current(device));
    }

    void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override
    {
        if (void* block = block_of(memory)) {
            call("record_stream", as_object(block), key_of(stream));
        }
    }

    void record(void** event, const c10::Stream& stream, const c10::DeviceIndex,
                const c10::EventFlag flag) const override
    {
        if (!*event) {
            *event = InPython().call("new_event", flag == c10::EventFlag::BACKEND_DEFAULT).release().ptr();
        }
        call("record_event", as_object(*event), key_of(stream));
    }

    void block(void* event, const c10::Stream& stream) const override
    {
        if (event) {
            call("wait_event", as_object(event), key_of(stream));
        }
    }

    bool queryEvent(void* event) const override { return !event || call<bool>("query_event", as_object(event)); }

    void synchronizeEvent(void* event) const override
    {
        if (event) {
            call("synchronize_event", as_object(event));
        }
    }

    double elapsedTime(void* start, void* end, const c10::DeviceIndex) const override
    {
        TORCH_CHECK(start && end, "both events must have been recorded");
        return call<double>("elapsed_time", as_object(start), as_object(end));
    }

    void destroyEvent(void* event, const c10::DeviceIndex) const noexcept override
    {
        if (event) {
            release(event);
        }
    }
};

inline const Guard& guard = *new Guard;

inline std::pair<int, c10::StreamId> current_key() { return key_of(guard.getStream(guard.getDevice())); }

}  // namespace spmd::npu

// torch's events on the npu device.
#pragma once

#include <c10/core/Event.h>

#include "spmd_torch/streams.h"

namespace c10_npu {

class NPUEvent {
public:
    NPUEvent() : event_(spmd_torch::npu) {}
    explicit NPUEvent(unsigned int flags)
        : event_(spmd_torch::npu,
                 flags & ACL_EVENT_TIME_LINE ? c10::EventFlag::BACKEND_DEFAULT : c10::EventFlag::PYTORCH_DEFAULT)
    {
    }

    bool isCreated() const { return event_.was_marked_for_recording(); }
    c10::DeviceIndex device_index() const { return event_.device_index(); }

    void record(const NPUStream& stream = getCurrentNPUStream()) { event_.record(stream); }
    void recordOnce(const NPUStream& stream) { event_.recordOnce(stream); }
    void block(const NPUStream& stream) const { event_.block(stream); }

    bool query() const { return event_.query(); }
    void synchronize() const { event_.synchronize(); }
    float elapsed_time(const NPUEvent& end) const { return static_cast<float>(event_.elapsedTime(end.event_)); }

private:
    c10::Event event_;
};

}  // namespace c10_npu

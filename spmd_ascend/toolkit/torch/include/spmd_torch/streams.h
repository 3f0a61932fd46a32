#pragma once

#include <c10/core/Stream.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "acl/acl.h"

extern "C" void spmd_torch_npu_is_linked();

namespace c10_npu {

class NPUStream {
public:
    explicit NPUStream(c10::Stream stream) : stream_(stream) {}
    aclrtStream stream(bool = true) const { return static_cast<aclrtStream>(stream_.native_handle()); }
    operator aclrtStream() const { return stream(); }

private:
    c10::Stream stream_;
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex index = -1)
{
    spmd_torch_npu_is_linked();
    const auto* backend = c10::impl::getDeviceGuardImpl(c10::DeviceType::PrivateUse1);
    return NPUStream(backend->getStream(index < 0 ? backend->getDevice() : c10::Device(backend->type(), index)));
}

}  // namespace c10_npu

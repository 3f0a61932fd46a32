// The functions that only pass their arguments on.
#include <cstdio>

#include "connection.h"

using namespace spmd::shim;

aclError aclInit(const char*) { return call(__func__).code; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return call(__func__).values[0]; }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return call(__func__).values[0]; }
aclError aclFinalize() { return call(__func__).code; }

aclError aclrtSetDevice(int32_t deviceId) { return call(__func__, {deviceId}).code; }
aclError aclrtResetDevice(int32_t deviceId) { return call(__func__, {deviceId}).code; }
aclError aclrtResetDeviceForce(int32_t deviceId) { return call(__func__, {deviceId}).code; }
aclError aclrtGetDevice(int32_t* deviceId) { return call_for(__func__, {}, deviceId); }
aclError aclrtGetDeviceCount(uint32_t* count) { return call_for(__func__, {}, count); }

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t* value)
{
    return call_for(__func__, {deviceId, attr}, value);
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) { return call_for(__func__, {}, runMode); }
aclError aclrtSynchronizeDevice() { return call(__func__).code; }
aclError aclrtSynchronizeDeviceWithTimeout(int32_t timeout) { return call(__func__, {timeout}).code; }

aclError aclrtDeviceCanAccessPeer(int32_t* canAccessPeer, int32_t deviceId, int32_t peerDeviceId)
{
    return call_for(__func__, {deviceId, peerDeviceId}, canAccessPeer);
}

aclError aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)
{
    return call(__func__, {peerDeviceId, flags}).code;
}

aclError aclrtDeviceDisablePeerAccess(int32_t peerDeviceId) { return call(__func__, {peerDeviceId}).code; }

aclError aclrtDeviceGetStreamPriorityRange(int32_t* leastPriority, int32_t* greatestPriority)
{
    return call_for(__func__, {}, leastPriority, greatestPriority);
}

aclError aclrtSetOpExecuteTimeOut(uint32_t timeout) { return call(__func__, {timeout}).code; }

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t* actualTimeout)
{
    return call_for(__func__, {timeout}, actualTimeout);
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) { return call_for(__func__, {deviceId}, context); }
aclError aclrtDestroyContext(aclrtContext context) { return call(__func__, {context}).code; }
aclError aclrtSetCurrentContext(aclrtContext context) { return call(__func__, {context}).code; }
aclError aclrtGetCurrentContext(aclrtContext* context) { return call_for(__func__, {}, context); }
aclError aclrtCtxGetCurrentDefaultStream(aclrtStream* stream) { return call_for(__func__, {}, stream); }

aclError aclrtCreateStream(aclrtStream* stream) { return call_for(__func__, {}, stream); }

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flag)
{
    return call_for(__func__, {priority, flag}, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) { return call(__func__, {stream}).code; }
aclError aclrtDestroyStreamForce(aclrtStream stream) { return call(__func__, {stream}).code; }
aclError aclrtStreamAbort(aclrtStream stream) { return call(__func__, {stream}).code; }
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) { return call(__func__, {stream, mode}).code; }

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status)
{
    return call_for(__func__, {stream}, status);
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return call(__func__, {stream}).code; }

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)
{
    return call(__func__, {stream, timeout}).code;
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t* streamId) { return call_for(__func__, {stream}, streamId); }

aclError aclrtStreamGetPriority(aclrtStream stream, uint32_t* priority)
{
    return call_for(__func__, {stream}, priority);
}

aclError aclrtStreamGetFlags(aclrtStream stream, uint32_t* flags) { return call_for(__func__, {stream}, flags); }
aclError aclrtGetStreamAvailableNum(uint32_t* streamCount) { return call_for(__func__, {}, streamCount); }

aclError aclrtCreateEvent(aclrtEvent* event) { return call_for(__func__, {}, event); }
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) { return call_for(__func__, {flag}, event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) { return call_for(__func__, {flag}, event); }
aclError aclrtDestroyEvent(aclrtEvent event) { return call(__func__, {event}).code; }
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) { return call(__func__, {event, stream}).code; }
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) { return call(__func__, {event, stream}).code; }
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) { return call(__func__, {stream, event}).code; }

aclError aclrtStreamWaitEventWithTimeout(aclrtStream stream, aclrtEvent event, int32_t timeout)
{
    return call(__func__, {stream, event, timeout}).code;
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) { return call(__func__, {timeout}).code; }
aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus* status) { return call_for(__func__, {event}, status); }

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status)
{
    return call_for(__func__, {event}, status);
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus* status)
{
    return call_for(__func__, {event}, status);
}

aclError aclrtSynchronizeEvent(aclrtEvent event) { return call(__func__, {event}).code; }

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout)
{
    return call(__func__, {event, timeout}).code;
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t* timestamp)
{
    return call_for(__func__, {event}, timestamp);
}

aclError aclrtGetEventAvailNum(uint32_t* eventCount) { return call_for(__func__, {}, eventCount); }

aclError aclrtCreateNotify(aclrtNotify* notify, uint64_t flag) { return call_for(__func__, {flag}, notify); }
aclError aclrtDestroyNotify(aclrtNotify notify) { return call(__func__, {notify}).code; }
aclError aclrtRecordNotify(aclrtNotify notify, aclrtStream stream) { return call(__func__, {notify, stream}).code; }

aclError aclrtWaitAndResetNotify(aclrtNotify notify, aclrtStream stream, uint32_t timeout)
{
    return call(__func__, {notify, stream, timeout}).code;
}

aclError aclrtValueWrite(void* devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
    return call(__func__, {devAddr, value, flag, stream}).code;
}

aclError aclrtValueWait(void* devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
    return call(__func__, {devAddr, value, flag, stream}).code;
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream) { return call(__func__, {threadId, stream}).code; }

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream)
{
    return call(__func__, {threadId, stream}).code;
}

aclError aclrtLaunchCallback(aclrtCallback fn, void* userData, aclrtCallbackBlockType blockType, aclrtStream stream)
{
    return call(__func__, {fn, userData, blockType, stream}).code;
}

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return call_for(__func__, {size, policy}, devPtr);
}

aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return call_for(__func__, {size, policy}, devPtr);
}

aclError aclrtMallocHost(void** hostPtr, size_t size) { return call_for(__func__, {size}, hostPtr); }
aclError aclrtFree(void* devPtr) { return call(__func__, {devPtr}).code; }
aclError aclrtFreeHost(void* hostPtr) { return call(__func__, {hostPtr}).code; }
aclError aclrtFreeWithDevSync(void* devPtr) { return call(__func__, {devPtr}).code; }
aclError aclrtFreeHostWithDevSync(void* hostPtr) { return call(__func__, {hostPtr}).code; }

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total)
{
    return call_for(__func__, {attr}, free, total);
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count)
{
    return call(__func__, {devPtr, maxCount, value, count}).code;
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count, aclrtStream stream)
{
    return call(__func__, {devPtr, maxCount, value, count, stream}).code;
}

aclError aclrtMemsetD32(void* ptr, size_t memSize, uint32_t value, size_t count)
{
    return call(__func__, {ptr, memSize, value, count}).code;
}

aclError aclrtMemsetD32Async(void* ptr, size_t memSize, uint32_t value, size_t count, aclrtStream stream)
{
    return call(__func__, {ptr, memSize, value, count, stream}).code;
}

const char* aclGetRecentErrMsg()
{
    static thread_local char text[4096];
    std::snprintf(text, sizeof text, "%s", call(__func__).text.c_str());
    return text[0] == 0 ? nullptr : text;
}

const char* aclrtGetSocName()
{
    static const std::string& name = *new std::string(call(__func__).text);
    return name.c_str();
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent)
{
    uint64_t bits;
    const aclError code = call_for(__func__, {startEvent, endEvent}, ms == nullptr ? nullptr : &bits);
    if (code == ACL_SUCCESS) *ms = __builtin_bit_cast(double, bits);
    return code;
}

aclError aclrtPointerGetAttributes(const void* ptr, aclrtPtrAttributes* attributes)
{
    aclrtPtrAttributes found{};
    uint32_t* page_size = attributes == nullptr ? nullptr : &found.pageSize;
    const aclError code = call_for(__func__, {ptr}, &found.location.id, &found.location.type, page_size);
    if (code == ACL_SUCCESS) *attributes = found;
    return code;
}

extern "C" void spmd_platform(uint32_t* arch, uint32_t* cores, uint64_t* ub_bytes, uint64_t* gm_bytes)
{
    call_for("PlatformAscendC", {}, arch, cores, ub_bytes, gm_bytes);
}

aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, static_cast<_Float16>(value)); }
float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(_Float16, value); }

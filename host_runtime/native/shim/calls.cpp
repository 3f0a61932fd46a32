// The functions whose arguments or results need converting. Those that only pass them on are in generated.cpp.
#include <cerrno>
#include <cstdio>

#include "connection.h"

using namespace spmd::shim;

aclError aclInit(const char*) { return call(__func__).code; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return call(__func__).values[0]; }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return call(__func__).values[0]; }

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

aclError aclrtPointerGetAttributes(const void* ptr, aclrtPtrAttributes* attributes)
{
    aclrtPtrAttributes found{};
    uint32_t* page_size = attributes == nullptr ? nullptr : &found.pageSize;
    const aclError code = call_for(__func__, {ptr}, &found.location.id, &found.location.type, page_size);
    if (code == ACL_SUCCESS) *attributes = found;
    return code;
}

// Either result may be null.
aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* modelRI)
{
    aclmdlRICaptureStatus unwanted_status;
    aclmdlRI unwanted_graph;
    return call_for(__func__, {stream}, status ? status : &unwanted_status, modelRI ? modelRI : &unwanted_graph);
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode)
{
    return call_for(__func__, {mode ? *mode : ACL_MODEL_RI_CAPTURE_MODE_GLOBAL}, mode);
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char* path, uint32_t)
{
    const Answer json = call(__func__, {modelRI});
    if (json.code != ACL_SUCCESS) return json.code;
    std::FILE* file = std::fopen(path ? path : "", "we");
    const bool is_written = file && std::fputs(json.text.c_str(), file) >= 0;
    if (file && std::fclose(file) == 0 && is_written) return ACL_SUCCESS;
    const int error = errno;
    return call("aclmdlRIDebugJsonPrint:cannot_open", {text(path), error}).code;
}

extern "C" void spmd_platform(uint32_t* arch, uint32_t* cores, uint64_t* ub_bytes, uint64_t* gm_bytes)
{
    call_for("PlatformAscendC", {}, arch, cores, ub_bytes, gm_bytes);
}

aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, static_cast<_Float16>(value)); }
float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(_Float16, value); }

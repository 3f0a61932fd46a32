// The structs of the aclrt API, as the numbers that the host runtime takes and gives.
#include <cstring>

#include "connection.h"

namespace spmd::shim {
namespace {

uint64_t value_of(const aclrtLaunchKernelAttr& attribute)
{
    const aclrtLaunchKernelAttrValue& value = attribute.value;
    switch (attribute.id) {
        case ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE: return value.schemMode;
        case ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE: return value.dynUBufSize;
        case ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET: return value.blockDimOffset;
        case ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT: return value.timeout;
        case ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US:
            return uint64_t(value.timeoutUs.timeoutHigh) << 32 | value.timeoutUs.timeoutLow;
        default: return 0;
    }
}

}  // namespace

Word fields(const aclrtPhysicalMemProp* properties)
{
    if (properties == nullptr) return Word(std::vector<Word>());
    return Word(std::vector<Word>{properties->memAttr, properties->location.type, properties->location.id});
}

Word fields(const aclrtMemAccessDesc* descriptions, size_t count)
{
    std::vector<Word> all;
    for (size_t i = 0; descriptions != nullptr && i < count; ++i) {
        const aclrtMemAccessDesc& one = descriptions[i];
        all.insert(all.end(), {one.flags, one.location.type, one.location.id});
    }
    return Word(std::move(all));
}

Word fields(const aclrtLaunchKernelCfg* configuration)
{
    std::vector<Word> all;
    for (size_t i = 0; configuration != nullptr && configuration->attrs != nullptr && i < configuration->numAttrs; ++i)
        all.insert(all.end(), {configuration->attrs[i].id, value_of(configuration->attrs[i])});
    return Word(std::move(all));
}

Word fields(const aclrtPlaceHolderInfo* placeholders, size_t count)
{
    std::vector<Word> all;
    for (size_t i = 0; placeholders != nullptr && i < count; ++i)
        all.insert(all.end(), {placeholders[i].addrOffset, placeholders[i].dataOffset});
    return Word(std::move(all));
}

Word fields(const aclrtIpcEventHandle& handle)
{
    uint64_t number;
    std::memcpy(&number, handle.reserved, sizeof number);
    return number;
}

void store(aclrtIpcEventHandle* handle, uint64_t number)
{
    *handle = {};
    std::memcpy(handle->reserved, &number, sizeof number);
}

void store(aclrtErrorInfo* info, uint64_t type)
{
    *info = {};
    info->errorType = aclrtErrorType(type);
}

void store(aclrtUtilizationInfo* info, uint64_t percent)
{
    *info = {0, int32_t(percent), 0, -1, info->utilizationExtend};
}

}  // namespace spmd::shim

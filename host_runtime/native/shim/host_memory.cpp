// Registers the host's memory (host_runtime/aclrt/host_memory.py). Pageable memory keeps its addresses and its bytes,
// and gets the pages of its twin in the memory file.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "connection.h"

using namespace spmd::shim;

namespace {

ssize_t fill_twin(int file, char* start, size_t count, off_t at) { return pwrite(file, start, count, at); }

// The last page may also hold other data of the program's, so nothing may run between the copy and the mapping.
aclError register_memory(const std::string& name, void* start, uint64_t size, uint32_t flags)
{
    const Answer twin = call(name, {start, size, flags});
    const uint64_t offset = twin.values[0] - spmd::GM_BASE, twin_size = twin.values[1];
    if (twin.code != ACL_SUCCESS || twin_size == 0) return twin.code;
    const int file = memory_file_of_last_call();
    if (transfer_all(fill_twin, file, static_cast<char*>(start), twin_size, offset) &&
        mmap(start, twin_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) == start) {
        return ACL_SUCCESS;
    }
    const int error = errno;
    call(name + ":aclrtHostUnregister", {start});
    return call(name + ":transfer_failed", {error, size}).code;
}

}  // namespace

aclError aclrtHostRegisterV2(void* ptr, uint64_t size, uint32_t flag)
{
    return register_memory(__func__, ptr, size, flag);
}

aclError aclrtHostRegister(void* ptr, uint64_t size, aclrtHostRegisterType type, void** devPtr)
{
    if (devPtr == nullptr) return call("aclrtHostRegister:null_result").code;
    const aclError code = register_memory(__func__, ptr, size, type);
    return code != ACL_SUCCESS ? code : aclrtHostGetDevicePointer(ptr, devPtr, 0);
}

aclError aclrtHostUnregister(void* ptr)
{
    const Answer twin = call("aclrtHostUnregister:bytes_to_take_back", {ptr});
    if (twin.code != ACL_SUCCESS) return twin.code;
    if (const size_t size = twin.values[0]) {
        void* own = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (own == MAP_FAILED ||
            mremap(std::memcpy(own, ptr, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, ptr) != ptr)
            give_up("there is no memory to take a registered buffer back into");
    }
    return call(__func__, {ptr}).code;
}

// The vendor's CPU mode (tikicpulib.h), in which host code and kernels use the same pointers. The host has its own
// bytes at those addresses, and each run copies them in and out.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "connection.h"

namespace {

std::mutex buffers_mutex;

std::map<char*, size_t>& buffers()
{
    static auto& all = *new std::map<char*, size_t>;
    return all;
}

// Ends the program if a call has failed. The host runtime has already reported why.
void require(aclError code)
{
    if (code != ACL_SUCCESS) std::exit(1);
}

// Returns whether the bytes that nothing has written hold anything but zeros.
bool prepare_for_host(char* start)
{
    const spmd::shim::Answer answer = spmd::shim::call("GmAlloc:buffer_goes_to_host", {start});
    require(answer.code);
    return answer.values[0] != 0;
}

void copy_to_host(char* start, size_t bytes)
{
    std::string own(bytes, '\0');
    require(aclrtMemcpy(own.data(), bytes, start, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    std::memcpy(start, own.data(), bytes);
}

void copy_from_host(char* start, size_t bytes)
{
    const std::string own(start, bytes);
    require(aclrtMemcpy(start, bytes, own.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    require(spmd::shim::call("GmAlloc:buffer_came_from_host", {start}).code);
}

}  // namespace

extern "C" {

void* spmd_gm_alloc(size_t bytes) noexcept
{
    const std::lock_guard<std::mutex> lock(buffers_mutex);
    void* start = nullptr;
    if (buffers().empty()) require(aclrtSetDevice(0));
    require(aclrtMalloc(&start, std::max<size_t>(bytes, 1), ACL_MEM_MALLOC_HUGE_FIRST));
    const uintptr_t first = uintptr_t(start) / 4096 * 4096;
    if (mprotect(reinterpret_cast<void*>(first), uintptr_t(start) + bytes - first, PROT_READ | PROT_WRITE) != 0) {
        spmd::shim::give_up("GmAlloc cannot map its memory");
    }
    buffers()[static_cast<char*>(start)] = bytes;
    if (prepare_for_host(static_cast<char*>(start))) copy_to_host(static_cast<char*>(start), bytes);
    return start;
}

void spmd_gm_free(void* start) noexcept
{
    const std::lock_guard<std::mutex> lock(buffers_mutex);
    require(aclrtFree(start));
    const auto buffer = buffers().extract(static_cast<char*>(start));
    const uintptr_t first = (uintptr_t(start) + 4095) / 4096 * 4096;
    const uintptr_t end = (uintptr_t(start) + (buffer ? buffer.mapped() : 0)) / 4096 * 4096;
    if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

void spmd_set_tiling_key(uint64_t key) noexcept { spmd::shim::call(":set_tiling_key", {key}); }

void spmd_cpu_run_begins() noexcept
{
    const std::lock_guard<std::mutex> lock(buffers_mutex);
    require(aclrtSetDevice(0));
    spmd::shim::call(":set_in_cpu_run", {true});
    for (const auto& [start, bytes] : buffers()) copy_from_host(start, bytes);
}

void spmd_cpu_run_ends() noexcept
{
    const std::lock_guard<std::mutex> lock(buffers_mutex);
    spmd::shim::call(":set_in_cpu_run", {false});
    require(aclrtSynchronizeStream(nullptr));
    for (const auto& [start, bytes] : buffers()) {
        prepare_for_host(start);
        copy_to_host(start, bytes);
    }
}
}

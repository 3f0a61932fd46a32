// The scalar unit's ways around its data cache, which is write-back and not coherent with anything.
#pragma once
#include "spmd/abi/hand_overs.h"
#include "spmd/basic/tensors.h"
#include "spmd/elements/atomic_update.h"

namespace spmd {

template <typename T>
SPMD_TAG("orders-blocks")
inline T* scalar_atomic_address(T* address)
{
    static_assert(needs_3510<T>, "scalar atomics need architecture 3510");
    static_assert(is_one_of<T, int32_t, uint32_t, int64_t, uint64_t, float>,
                  "scalar atomics take 32-bit and 64-bit integers and float");
    if (!in_gm(address)) spmd_fault("not-gm", int64_t(address), int64_t(spmd_ub));
    return address;
}

}  // namespace spmd

namespace AscendC {

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <typename T, CacheLine extent, DcciDst target = DcciDst::CACHELINE_OUT>
__aicore__ inline void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor)
{
    static_assert(spmd::ARCH_3510 || target != DcciDst::CACHELINE_ATOMIC, "CACHELINE_ATOMIC needs architecture 3510");
    if constexpr (target == DcciDst::CACHELINE_UB) return;
    extent == CacheLine::ENTIRE_DATA_CACHE ? spmd_cache_clean_all() : spmd_cache_clean_line(tensor.data());
}

// UB does not pass through the cache here, so only the lines of GM can be there to drop.
template <typename T, CacheLine extent, DcciDst target>
__aicore__ inline void DataCacheCleanAndInvalid(const LocalTensor<T>&)
{
    if (extent == CacheLine::ENTIRE_DATA_CACHE) DataCacheCleanAndInvalid<T, extent, target>(GlobalTensor<T>());
}

// Hardware may ignore a preload too.
template <typename Offset>
__aicore__ inline void DataCachePreload(const GlobalTensor<uint64_t>&, Offset)
{
    static_assert(spmd::is_one_of<Offset, int16_t, int64_t>, "the offset of DataCachePreload is int16_t or int64_t");
}

// In units of 2 KiB, of a cache of 16.
__aicore__ inline void ICachePreLoad(int64_t length) { spmd::require_within("preFetchLen", length, 0, 7); }
__aicore__ inline int64_t GetICachePreloadStatus() { return 0; }

template <MemDsbT memory>
__aicore__ inline void DataSyncBarrier()
{
    spmd_data_barrier(memory == MemDsbT::ALL || memory == MemDsbT::DDR);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

template <typename T>
__aicore__ inline std::remove_cv_t<T> ReadGmByPassDCache(T* address)
{
    const std::remove_cv_t<T> value = *static_cast<volatile T*>(address);
    spmd::check_access(address, spmd::Access::VolatileRead, spmd::UNCACHED);
    return value;
}

template <typename T>
__aicore__ SPMD_TAG("orders-blocks") inline void WriteGmByPassDCache(T* address, spmd::Element<T> value)
{
    if (spmd_seeded != nullptr) spmd_before_uncached_store(const_cast<std::remove_cv_t<T>*>(address), sizeof(T));
    spmd::atomic_exchange(address, value, spmd::Access::VolatileWrite);
}

template <typename T>
__aicore__ inline T AtomicAdd(T* address, spmd::Element<T> value)
{
    return spmd::atomic_apply<spmd::rule::Add>(spmd::scalar_atomic_address(address), value);
}

template <typename T>
__aicore__ inline T AtomicMax(T* address, spmd::Element<T> value)
{
    return spmd::atomic_apply<spmd::rule::Max>(spmd::scalar_atomic_address(address), value);
}

template <typename T>
__aicore__ inline T AtomicMin(T* address, spmd::Element<T> value)
{
    return spmd::atomic_apply<spmd::rule::Min>(spmd::scalar_atomic_address(address), value);
}

template <typename T>
__aicore__ inline T AtomicExch(T* address, spmd::Element<T> value)
{
    static_assert(std::is_unsigned_v<T>, "AtomicExch takes uint32_t or uint64_t");
    return spmd::atomic_exchange(spmd::scalar_atomic_address(address), value);
}

template <typename T>
__aicore__ inline T AtomicCas(T* address, spmd::Element<T> expected, spmd::Element<T> value)
{
    static_assert(std::is_unsigned_v<T>, "AtomicCas takes uint32_t or uint64_t");
    return spmd::atomic_compare_exchange(spmd::scalar_atomic_address(address), expected, value);
}

}  // namespace AscendC

// The compiler's own spelling of DataCacheCleanAndInvalid. Only the targets that reach GM are declared.
enum class cache_line_t : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class dcci_dst_t : uint8_t { CACHELINE_ALL = 0, CACHELINE_OUT = 2 };

__aicore__ inline void dcci(const void* gm, cache_line_t extent, dcci_dst_t = dcci_dst_t::CACHELINE_OUT)
{
    extent == cache_line_t::ENTIRE_DATA_CACHE ? spmd_cache_clean_all() : spmd_cache_clean_line(gm);
}

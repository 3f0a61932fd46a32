#include "late_stores.h"

#include <algorithm>
#include <cstring>

#include "../cluster/changes.h"

namespace spmd {
namespace {

template <size_t BYTES>
void swap_bytes(char* one, char* other)
{
    char kept[BYTES];
    std::memcpy(kept, one, BYTES);
    std::memcpy(one, other, BYTES);
    std::memcpy(other, kept, BYTES);
}

void swap_with_gm(LateStores::Store& store)
{
    if (cluster::enabled) {
        char kept[LateStores::WIDEST];
        std::memcpy(kept, store.address, store.bytes);
        spmd_copy_to_gm(store.address, store.other, store.bytes);
        std::memcpy(store.other, kept, store.bytes);
    } else if (store.bytes == 4) {
        swap_bytes<4>(store.address, store.other);
    } else {
        std::swap_ranges(store.address, store.address + store.bytes, store.other);
    }
}

uint64_t oldest(const LateStores& late) { return late.count - std::min<uint64_t>(late.count, LateStores::CAPACITY); }

}  // namespace

// Stores may overlap, so they are undone from the last, and done again from the first.
void hide(LateStores& late)
{
    for (uint64_t index = late.count, end = oldest(late); index > end; --index) {
        swap_with_gm(late.stores[(index - 1) % LateStores::CAPACITY]);
    }
}

void show(LateStores& late)
{
    for (uint64_t index = oldest(late); index < late.count; ++index) {
        swap_with_gm(late.stores[index % LateStores::CAPACITY]);
    }
}

}  // namespace spmd

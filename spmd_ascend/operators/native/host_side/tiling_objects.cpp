// Follows the objects of tiling classes whose fields belong somewhere else too (spmd/host/tiling_classes.h).
#include <string.h>

#include <list>

#include "process.h"
#include "spmd/host/tiling_classes.h"

namespace spmd::host {
namespace {

// The bytes of an object, and the other place that is to have them.
struct Twin {
    const char* object;
    size_t size;
    char* other;
};

// They are never destroyed, because a static object of the user's may outlive them.
std::list<Twin>& mirrors()
{
    static auto* all = new std::list<Twin>;
    return *all;
}

std::list<Twin>& shares()
{
    static auto* all = new std::list<Twin>;
    return *all;
}

bool lies_in(const void* part, size_t part_size, const void* whole, size_t size)
{
    return part_size <= size && uintptr_t(part) - uintptr_t(whole) <= size - part_size;
}

void end_mirror(const void* object, size_t size)
{
    mirrors().remove_if([&](const Twin& twin) {
        const bool ends = twin.object == object && twin.size == size;
        if (ends) memmove(twin.other, object, size);
        return ends;
    });
}

void end_shares(const void* object, size_t size)
{
    shares().remove_if([&](const Twin& twin) {
        return lies_in(twin.object, twin.size, object, size) || lies_in(twin.other, twin.size, object, size);
    });
}

}  // namespace

void mirror(const void* object, size_t size, void* buffer)
{
    end_mirror(object, size);
    mirrors().push_back({static_cast<const char*>(object), size, static_cast<char*>(buffer)});
}

void end_mirrors()
{
    while (!mirrors().empty()) end_mirror(mirrors().front().object, mirrors().front().size);
}

void assign_and_share(void* object, size_t size, const void* source)
{
    if (object == source) return;
    memmove(object, source, size);
    end_shares(object, size);
    shares().push_back({static_cast<const char*>(object), size, static_cast<char*>(const_cast<void*>(source))});
}

void write_to_shared(const void* field, size_t size)
{
    for (const Twin& twin : shares()) {
        if (!lies_in(field, size, twin.object, twin.size)) continue;
        memmove(twin.other + (static_cast<const char*>(field) - twin.object), field, size);
    }
}

void object_ends(const void* object, size_t size)
{
    end_mirror(object, size);
    end_shares(object, size);
}

}  // namespace spmd::host

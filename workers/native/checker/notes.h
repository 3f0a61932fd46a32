// What the checker tells Python (host_runtime/checks/notes.py): the places in the code, and what went wrong at them.
#pragma once
#include <deque>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "../engine/records.h"
#include "clocks.h"
#include "footprint.h"

namespace spmd::check {

struct Line;
struct Touch;

// A call stack, and what is done there. Site 0 is no place.
struct Site {
    uint32_t index;
    Access access;
    uint32_t element;
    Trace trace;
    Footprint footprint;
    uint32_t agent = 0;  // one that has touched GM here

    // What it used last, which it most often uses next.
    uint64_t shadow_serial = 0;
    Line* line = nullptr;
    Touch* touch = nullptr;
    uint32_t log = 0, object = 0, raced_with = 0;
    uint8_t origin = 0;
    bool races_with_itself = false;  // in a block, which has been noted

    bool may_repeat() const { return access == Access::Read || races_with_itself; }
};

// An address in UB is an offset.
struct Side {
    uint32_t site, block, agent;
    uint64_t address, bytes;
};

// A part of UB that the program has a name for.
struct UbObject {
    BufferKind kind;
    uint32_t start, end, site;
};

struct Note {
    Cause cause;
    std::vector<Side> sides;
    std::vector<UbObject> objects;
};

class Notes {
public:
    Notes(uintptr_t code_begin, uintptr_t code_end);

    // `frame` is that of a function which the kernel's code called, and `issuer` is the site that issued its VF.
    __attribute__((always_inline)) Site& site(const void* frame, uint32_t issuer, Access access, uint32_t element)
    {
        uint64_t key = uint64_t(issuer) << 40 | uint64_t(element) << 8 | uint8_t(access);
        for (auto link = static_cast<const uintptr_t*>(frame); is_code(link[1]); link = next(link)) {
            key = (key ^ key >> 29 ^ link[1] << 17) * 0x9E3779B97F4A7C15;
        }
        Recent& recent = recents[key >> 56];
        if (recent.key != key || recent.site == nullptr) recent = {key, &find(key, frame, issuer, access, element)};
        return *recent.site;
    }

    // Whether that frame's caller was itself called by the engine.
    bool is_outermost(const void* frame) const { return !is_code(next(static_cast<const uintptr_t*>(frame))[1]); }

    // The same place, doing something else.
    Site& variant(const Site& of, Access access);

    // Null if there is one of that kind for those sites already: the first stands for all.
    Note* add(const char* kind, uint32_t site, uint32_t other_site = 0);

    // Empties it, apart from the sites.
    void pack(Packer& out, uintptr_t library_base);

    std::deque<Site> sites;
    std::vector<Access> accesses;  // by site

private:
    struct Recent {
        uint64_t key;
        Site* site;
    };

    bool is_code(uintptr_t address) const { return address - code_begin < code_bytes; }
    static const uintptr_t* next(const uintptr_t* link) { return reinterpret_cast<const uintptr_t*>(link[0]); }
    __attribute__((noinline)) Site& find(uint64_t key, const void* frame, uint32_t issuer, Access access,
                                         uint32_t element);
    Site& create(uint64_t key, const Trace& trace, Access access, uint32_t element);

    uintptr_t code_begin, code_bytes;
    Recent recents[256] = {};
    std::unordered_map<uint64_t, Site*> by_key;
    std::map<std::tuple<std::string_view, uint32_t, uint32_t>, Note> notes;
};

}  // namespace spmd::check

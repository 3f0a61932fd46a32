// What the checker tells Python (host_runtime/checks/notes.py): the places in the code, and what went wrong at them.
#pragma once
#include <deque>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "../engine/records.h"
#include "footprint.h"
#include "order/clocks.h"
#include "order/site_turns.h"
#include "store_record.h"

namespace spmd::check {

struct ShadowLine;
struct TouchedBytes;

// Bytes of GM that a site's loads are scattered over, and that are all defined.
struct DefinedSpan {
    uint64_t start = 0, end = 0;
    uint64_t credit = 0;  // how many more states it is worth reading, to widen it
};

// A call stack in the kernel, with the kind and the size of the access that is made there. Site 0 stands for no site.
struct AccessSite {
    uint32_t index;
    Access access;
    uint32_t element;  // in bytes
    Trace trace;
    Footprint footprint;
    uint32_t agent = 0;  // one that has touched GM here
    StoreRecord stored_in_gm = {};

    // Each of these belongs to the class that is named. They are kept here to save a lookup for each access.
    uint64_t shadow_generation = 0;   // Shadow: the next two are valid if this is its generation
    ShadowLine* line = nullptr;       // Shadow: the line of GM that the site touched last
    TouchedBytes* touched = nullptr;  // Shadow: the site's bytes in that line
    uint32_t range_log = 0;           // RangeFilter: the index of the site's log
    uint32_t last_buffer = 0;         // UbBuffers: the index of the buffer that the site used last
    uint32_t last_race = 0;           // RaceDetector: a key for the other side of the race that it noted last
    DefinedSpan defined_span = {};    // UndefinedValues
    uint8_t origin = 0;               // UndefinedValues: the origin of the undefined values that the site reads
    bool races_with_itself = false;   // RaceDetector: it has noted a race of two accesses here in one block

    // Whether two accesses of the same bytes from here can be no new race.
    bool may_repeat() const { return access == Access::Read || races_with_itself; }
};

// One of the accesses that a note is about. An address in UB is an offset.
struct Side {
    uint32_t site, block, agent;
    uint64_t address, bytes;
};

// A part of UB that the program has a name for.
struct UbObject {
    BufferKind kind;
    uint32_t start, end, site;
};

// A mistake, which Python makes into a finding.
struct Note {
    Cause cause;
    std::vector<Side> sides;
    std::vector<UbObject> objects;
};

// The sites and the notes of one launch on one worker.
class Notes {
public:
    Notes(uintptr_t code_begin, uintptr_t code_end);

    // Finds or makes a site, by a hash of the return addresses on the stack. `frame` is that of a function which the
    // kernel's code called, and `issuer` is the site that issued the running VF, or 0.
    __attribute__((always_inline)) AccessSite& site(const void* frame, uint32_t issuer, Access access, uint32_t element)
    {
        uint64_t key = uint64_t(issuer) << 40 | uint64_t(element) << 8 | uint8_t(access);
        for (auto link = static_cast<const uintptr_t*>(frame); is_code(link[1]); link = caller_of(link)) {
            key = (key ^ key >> 29 ^ link[1] << 17) * 0x9E3779B97F4A7C15;
        }
        CacheEntry& recent = recent_sites[key >> 56];
        if (recent.key != key || recent.site == nullptr) recent = {key, &find(key, frame, issuer, access, element)};
        return *recent.site;
    }

    // Whether that frame's caller was itself called by the engine.
    bool is_outermost(const void* frame) const { return !is_code(caller_of(static_cast<const uintptr_t*>(frame))[1]); }

    // The site with the same call stack and another kind of access.
    AccessSite& variant(const AccessSite& of, Access access);

    // Returns a new note to fill in, or null if those sites have one of that kind already.
    Note* add(const char* kind, uint32_t site, uint32_t other_site = 0);

    // Writes the report, and forgets the notes, the footprints, the stores and the orders. The sites stay.
    void pack(Packer& out, uintptr_t library_base);

    std::deque<AccessSite> sites;
    BlockOrders block_orders;
    std::vector<Access> accesses;  // the kind of each site, packed closely for the shadow's loops

private:
    struct CacheEntry {
        uint64_t key;
        AccessSite* site;
    };

    // A `link` is a frame pointer: link[0] is the caller's, and link[1] is the return address.
    bool is_code(uintptr_t address) const { return address - code_begin < code_bytes; }
    static const uintptr_t* caller_of(const uintptr_t* link) { return reinterpret_cast<const uintptr_t*>(link[0]); }
    __attribute__((noinline)) AccessSite& find(uint64_t key, const void* frame, uint32_t issuer, Access access,
                                               uint32_t element);
    AccessSite& create(uint64_t key, const Trace& trace, Access access, uint32_t element);

    uintptr_t code_begin, code_bytes;
    CacheEntry recent_sites[256] = {};
    std::unordered_map<uint64_t, AccessSite*> by_key;
    std::map<std::tuple<std::string_view, uint32_t, uint32_t>, Note> notes;
};

}  // namespace spmd::check

// The checker of a launch on one worker, and of each of its blocks.
//
// Races inside a block are found here. If nothing in the kernel can order one block after another, every conflict
// between blocks is a race, and the host finds those in the footprints, so blocks can be anywhere. Otherwise the launch
// has one worker, and all its blocks share one shadow of GM.
#pragma once
#include <deque>
#include <map>
#include <unordered_map>

#include "range_filter.h"
#include "scatter_log.h"
#include "shadow.h"

namespace spmd {
struct LaunchSpec;
}

namespace spmd::check {

// An origin says why a value is undefined: 0 if it is not, NEVER_WRITTEN, or these. The compiler has those from
// LOCAL_ORIGINS on.
constexpr uint8_t REUSED = 2, PAST_BUFFER = 3, FIRST_READ_ORIGIN = 5, LOCAL_ORIGINS = 128;

// host_runtime/checks/allocations.py has the same values.
constexpr uint8_t GM_WRITTEN = 1, GM_PADDING = 2;

// Null for an address that no checked allocation has, on which the access itself is about to fault.
inline uint8_t* gm_states(uint64_t address, uint64_t bytes)
{
    const bool is_shadowed = (address - SPMD_GM_BASE) % SPMD_DEVICE_SPAN + bytes <= SPMD_STATES_OFFSET;
    return is_shadowed ? reinterpret_cast<uint8_t*>(address + SPMD_STATES_OFFSET) : nullptr;
}

inline bool all_are(const uint8_t* states, uint64_t bytes, uint8_t value)
{
    uint8_t differences = 0;
    for (uint64_t i = 0; i < bytes; ++i) differences |= states[i] ^ value;
    return differences == 0;
}

struct LaunchChecker {
    LaunchChecker(const LaunchSpec& spec, uintptr_t code_begin, uintptr_t code_end)
        : spec(spec), notes(code_begin, code_end)
    {
    }

    // The read that brought an undefined value out of memory.
    struct Origin {
        Side read;
        uint8_t state;
    };

    struct Meeting {
        Known known;
        int64_t waits = 0;
    };

    const LaunchSpec& spec;
    Notes notes;
    Shadow gm{true};
    std::unordered_map<uint64_t, Known> released_at;            // by address
    std::map<std::pair<uint32_t, uint32_t>, Meeting> meetings;  // by flag and round
    std::deque<ScatterLog> trails;                              // for whichever thread loop is running
    Origin origins[LOCAL_ORIGINS] = {};
    uint8_t next_origin = FIRST_READ_ORIGIN;
};

// A queue's buffer that FreeTensor has given back, at `site`.
struct Freed {
    uint32_t start, site;
    bool may_be_given;  // whether a word of the VF's arguments, read as a pointer, is inside it
};

// What an instruction takes along from the moment of its issue.
struct Ticket {
    Clock known;
    uint64_t serial = 0;
    uint32_t site = 0;
    uint32_t operand_sites[MAX_OPERANDS] = {};
    std::vector<Freed> freed = {};  // for a VF, which has no operands
};

class Checker {
public:
    void start(LaunchChecker& launch, uint32_t block, char* ub);
    void end();

    // order.cpp. A `frame` is that of an engine function which the kernel called.
    Ticket issue(const void* frame);
    void begin(Pipe pipe, const Ticket& ticket);
    Clock release(Pipe pipe);
    void acquire(Pipe pipe, const Clock& clock);
    void acquire_all();
    void flag_issued(const void* frame, Pipe from, Pipe to, int id);
    void flag_set(Pipe from, Pipe to, int id, bool is_lost);
    void flag_restored(Pipe from, Pipe to, int id);
    void flag_taken(Pipe from, Pipe to, int id);
    uint64_t new_mark() { return ++serial; }
    void mark_reached(Pipe pipe, uint64_t mark) { marks[mark] = release(pipe); }
    void mark_awaited(Pipe pipe, uint64_t mark);
    void arrive(Pipe pipe, uint32_t flag);
    void depart(Pipe pipe, uint32_t flag, uint32_t round, int64_t blocks);
    void exchange(const void* slot, bool acquires = true, bool releases = true);
    void barrier(uint32_t threads);
    void group_barrier(const std::vector<uint32_t>& members);
    void end_threads(uint32_t threads);
    void fence(uint32_t thread, bool reaches_other_blocks);

    // accesses.cpp
    uint8_t access(const void* frame, const void* address, const void* base, uint64_t bytes, Access access,
                   uint32_t flags, uint32_t thread, uint8_t origin);
    Ticket issue(const void* frame, Pipe pipe, const Operand* operands, size_t count);
    void execute(Pipe pipe, const Ticket& ticket, const Operand* operands, size_t count);
    void element_accessor(const void* frame, const Operand& element, bool synchronises);

    // common_accesses.cpp
    Site* take_common(const void* frame, const void* address, const void* base, uint32_t bytes, uint32_t flags,
                      uint32_t thread, Bounds& bounds);
    bool take_element(const void* frame, const void* address, const void* base, uint32_t bytes, uint32_t flags,
                      uint32_t thread, SequentialRun& streak);
    void define_element(Site& site, const void* address, uint32_t thread);
    void end_streaks();  // when a thread loop ends, also by a fault

    // registers.cpp
    void register_access(const void* frame, const void* address, uint32_t bytes, uint8_t* origins, const uint8_t* mask,
                         uint32_t element, RegisterOperands operands);
    void fence_stores() { ++store_round; }

    // special_registers.cpp
    void special_access(const void* frame, const void* special, bool writes);

    // flows.cpp, for the instruction that is running.
    void touch(uint32_t operand, const void* start, uint64_t bytes);
    void exchange_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins);
    uint8_t* origins_of_ub() { return ub_origins.data(); }

    // cached_lines.cpp
    void clean_line(const void* gm);
    void clean_all();

    // ub_objects.cpp
    void add_buffer(const void* frame, const void* start, uint64_t bytes, BufferKind kind);
    void find_buffer(const void* address, uint32_t& start, uint32_t& end) const;
    void set_buffer_state(const void* frame, const void* start, uint64_t bytes, bool held);
    std::vector<Freed> freed_buffers(const void* arguments, size_t bytes) const;

    // origins.cpp
    void use(const void* frame, const char* kind, uint32_t thread, uint8_t origin);

    // A mistake that needs only its place, and one that is noted at the block's end if it is still `pending` then.
    void note(const void* frame, Cause cause);
    void set_pending(const void* frame, Cause cause, bool pending);

private:
    struct Release {
        Clock clock;
        uint32_t own_time = 0;
    };

    struct Thread {
        Known known;
        Known fenced_in_group;  // what fenced_before_barrier is for a whole block
        Release to_block, to_all;
        bool just_fenced = false;  // with no store since
    };

    struct CachedLine {
        Clock at_fetch, at_store;
        uint64_t fetch_version, store_version, dirty = 0;
        uint32_t store_site = 0;
        uint64_t last_store = 0;
    };

    struct Buffer : UbObject {
        bool held = false;
        uint32_t state_site = 0;
        std::vector<uint64_t> reused_at;  // serials of the AllocTensor calls that no access has followed yet
    };

    struct Flag {
        std::deque<Clock> sets;
        Clock last_lost;
        uint32_t site = 0;
    };

    struct Special {
        Stamp write, read;
    };

    // The bytes of a 32-byte block that a SIMD VF has stored with no barrier since, if the round is the current one.
    struct Unfenced {
        uint64_t round = 0;
        const void* variable = nullptr;
        uint32_t bytes = 0;
    };

    void load_register(Site& site, uint64_t address, uint32_t bytes, uint8_t* origins, uint64_t base);
    void note_unfenced(uint64_t address, uint32_t bytes, const void* variable);
    void spoil_unfenced(Site& site, uint64_t address, uint32_t bytes, uint8_t* origins, const void* variable);

    void record_element(Site& site, uint64_t address, uint32_t bytes, uint32_t thread);
    void follow(SequentialRun& streak, uintptr_t address, uint32_t bytes, uint32_t thread);
    void settle(ScatterLog& trail);
    void settle(SequentialRun& streak);
    void settle_streaks();

    Site& site_at(const void* frame, Access access = Access::None, uint32_t element = 1);
    Note* add_note(const char* kind, std::vector<Side> sides, uint32_t subject = 0);
    uint32_t tick();
    uint32_t running_agent(uint32_t thread) const;
    View view_of(uint32_t agent) const;
    void synchronize_at(uint64_t address, uint32_t agent, bool acquires, bool releases);
    void add_release(Known& known, const Release& release, uint32_t thread) const;

    enum Steps { COMPARE = 1, RECORD = 2 };
    void shadow_access(Site& site, uint64_t address, uint64_t bytes, const View& view, int steps = COMPARE | RECORD);
    bool is_logged(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, bool may_log);
    void note_race(Site& site, const View& view, Stamp earlier, uint64_t address, uint32_t bytes);
    void wait_for_pipes(Site& site, uint64_t address, uint64_t bytes);
    uint64_t local(const void* address) const { return in_gm(address) ? uintptr_t(address) : uintptr_t(address) - ub; }

    void cached_access(Site& site, uint64_t address, uint64_t bytes, bool stores);
    void check_unflushed(uint64_t address, const CachedLine& line);
    void write_back(uint64_t address, const CachedLine& line, bool is_alone);

    Buffer* buffer_at(uint64_t offset, Site& site);
    bool check_bounds(Site& site, uint32_t agent, uint64_t offset, uint64_t base, uint64_t bytes, bool base_is_exact);
    void check_tensor(Site& site, uint32_t agent, const Operand& operand);
    const Freed* freed_for_vf(const Buffer& buffer) const;
    uint32_t freed_at(const Buffer& buffer, bool in_vf) const;
    void note_if_freed(uint32_t site, uint32_t agent, const Buffer* buffer, uint64_t offset, uint64_t bytes,
                       bool in_vf);
    void forget_if_reused(Buffer* buffer, uint32_t agent);

    bool read_origins(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t* merged);
    uint8_t read_origin(Site& site, uint32_t agent, uint64_t address);
    uint8_t origin_of_read(Site& site, uint32_t agent, uint64_t address, uint8_t state);
    void write_origins(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, const uint8_t* origins);
    void write_origin(Site& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t origin);
    void note_undefined(const char* kind, Side use, uint8_t origin);

    LaunchChecker* launch;
    uint32_t block, now;
    uintptr_t ub;
    bool accessed;  // since the last tick
    uint64_t serial, scalar_version;
    uint64_t running_serial[4];
    uint32_t vf_site;
    std::vector<Freed> freed_before_vf;

    struct {
        uint32_t agent;
        const Ticket* ticket;
        const Operand* operands;
    } flow;

    Clock clocks[4];
    uint32_t scalar_fenced_at;
    std::vector<Thread> threads;  // empty until one of them synchronises
    Known fenced_before_barrier;
    std::unordered_map<uint64_t, Known> released_in_block;
    std::unordered_map<uint64_t, Clock> marks;
    std::map<std::tuple<Pipe, Pipe, int>, Flag> flags;
    std::map<uint32_t, uint32_t> arrivals;
    std::map<const void*, Special> specials;
    std::map<std::pair<std::string_view, int64_t>, std::pair<Cause, uint32_t>> pending;

    Shadow own_gm{true}, ub_shadow{false};
    Shadow* gm;
    LoneSites lone_sites;
    std::vector<SequentialRun*> streaks;  // all that the running thread loop has used
    bool has_streaks = false;             // that are not settled
    Note* growing;  // the race that the running access has just found, which its next cell may extend
    uint64_t accessor_addresses[4];
    std::unordered_map<uint64_t, CachedLine> cached_lines;
    bool has_flushed;
    std::vector<Buffer> buffers;
    std::vector<Unfenced> unfenced;
    uint64_t store_round = 1;
    std::vector<uint8_t> ub_origins, row_origins;
};

}  // namespace spmd::check

// Finds uses of values that were never written.
//
// Method. Each byte of UB, of a register and of a local variable has an origin: 0 if it is defined, and else a number
// that says why it is not. Copies and arithmetic pass origins on in silence. One is reported only where the value
// matters: in a branch, in an address, or when it is stored to GM. This class has the origins of memory. The kernel's
// own code carries those of its values (spmd_ascend/compiler/instrument/shadows).
//
// Undefined bytes in UB start with a state, such as NEVER_WRITTEN. The first read gives the value a new origin, which
// stands for that read, so that a report can name both the read and the use. GM has only a state for each byte. Those
// lie in the memory file, where the host's copies and all workers share them.
//
// Source. MemorySanitizer (Stepanov and Serebryany, CGO 2015), with one byte as both shadow and origin.
//
// What it can miss.
//   - A vote of a warp counts as defined. So does a variable whose address goes to code that keeps no shadows.
//   - A load of one element has the origin of its first byte, because it may be a struct with padding.
//   - GM counts as defined after any store, so later uses of an undefined value that was stored there are not reported.
//   - An origin names the latest undefined read of its site. When origins run out, all further sites share the last.
#pragma once
#include <vector>

#include "../reporter.h"

namespace spmd::check {

// Null for an address that no checked allocation has, on which the access itself is about to fault.
inline uint8_t* gm_states(uint64_t address, uint64_t bytes)
{
    const bool has_states = (address - GM_BASE) % DEVICE_SPAN + bytes <= STATES_OFFSET;
    return has_states ? reinterpret_cast<uint8_t*>(address + STATES_OFFSET) : nullptr;
}

// It has no early exit, so that the compiler vectorises it.
inline bool all_are(const uint8_t* states, uint64_t bytes, uint8_t value)
{
    uint8_t differences = 0;
    for (uint64_t i = 0; i < bytes; ++i) differences |= states[i] ^ value;
    return differences == 0;
}

// What the origins from FIRST_READ_ORIGIN on stand for, in all blocks of a launch.
struct OriginTable {
    struct Entry {
        Side read;       // which brought an undefined value out of memory
        uint8_t state;   // which it found there
        Race race = {};  // if it has a cause, the value is undefined only because the read is in this race
    };

    Entry entries[LOCAL_ORIGINS] = {};
    uint8_t next = FIRST_READ_ORIGIN;
};

class UndefinedValues {
public:
    UndefinedValues(const BlockContext& block, const Reporter& reporter) : block(block), reporter(reporter) {}

    void start(OriginTable& table);

    // One for each byte of UB. Device code reads and writes them too (spmd/instructions/flow.h).
    uint8_t* origins_of_ub() { return ub_origins.data(); }
    void poison_ub(uint32_t start, uint32_t end, uint8_t state);

    // Returns whether any of the bytes is undefined. Unless `origins` is null, it gets the origin of each such byte.
    bool read(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t* origins);

    // Returns the origin of the element at that address.
    uint8_t read_element(AccessSite& site, uint32_t agent, uint64_t address);

    // The origin for a value that this read has found in that state.
    uint8_t origin_of_read(AccessSite& site, uint32_t agent, uint64_t address, uint8_t state);

    // The origin for a value that a read may have taken too early, or from outside its buffer. Its use is reported as
    // that.
    uint8_t origin_of_race(const Race& race);

    // Gives each byte its origin. If `origins` is null, all are defined.
    void write(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, const uint8_t* origins);

    // As `write`, for a copy of a local variable. Does nothing, and returns false, if that counts as defined.
    bool write_object(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, const uint8_t* origins);

    // Gives all the bytes one origin.
    void fill(AccessSite& site, uint32_t agent, uint64_t address, uint64_t bytes, uint8_t origin);

    // For entries (entries.h) of that site, whose elements of GM were defined. If the span comes to hold the site's
    // later loads, as it does in a table, they need not read their states.
    void widen_defined_span(AccessSite& site, const uint64_t* begin, const uint64_t* end);

    // For a use as an argument, `quantity` is the compiler's number for it.
    void report_use(const char* kind, Side use, uint8_t origin, uint32_t quantity = 0);

private:
    const uint8_t* states_of(uint64_t address, uint64_t bytes) const
    {
        return is_gm(address) ? gm_states(address, bytes) : &ub_origins[address];
    }

    static uint8_t defined_state(uint64_t address) { return is_gm(address) ? GM_WRITTEN : 0; }

    void check_store_to_gm(Side store, const uint8_t* origins, const uint8_t* states);

    const BlockContext& block;
    const Reporter& reporter;

    OriginTable* table;
    std::vector<uint8_t> ub_origins;
    std::vector<uint8_t> fill_origins;  // scratch space
};

}  // namespace spmd::check

// What compiled device code and the engine in the worker know of each other.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "spmd/abi/generated.h"
#include "spmd/abi/modes/copy.h"
#include "spmd/abi/modes/register.h"
#include "spmd/abi/modes/resources.h"
#include "spmd/abi/modes/vector.h"
#include "spmd/abi/seeds.h"

struct dim3 {
    unsigned int x, y, z;
    constexpr dim3(unsigned int x = 1, unsigned int y = 1, unsigned int z = 1) : x(x), y(y), z(z) {}
};

namespace spmd {

constexpr uint32_t UB_ALIGNMENT = 32;
constexpr size_t STACK_BYTES = 1 << 20;

inline bool in_gm(const volatile void* address) { return reinterpret_cast<uintptr_t>(address) - GM_BASE < GM_SPAN; }

// Where the running code is. The engine hands it to a module each time that it switches core or thread.
struct Position {
    dim3 thread, threads, block, grid;
    int64_t block_index, block_count;
    char* ub;
    const uint32_t* static_offsets;  // of this kernel's static UB arrays; the last one is where dynamic UB starts

    uint64_t control;  // Modes::control, as far as the V pipe has got

    SeededCore* seeded;  // null with no seed

    uint32_t thread_count() const { return threads.x * threads.y * threads.z; }
};

// The bytes that one instruction reads or writes: rows that are evenly spaced over an extent of `bytes`.
struct Operand {
    enum Space : uint8_t { UB, GM };
    Space space;
    bool written;
    const void* start;
    uint64_t bytes;

    uint32_t element = 1;
    uint64_t rows = 1, row_bytes = 0, pitch = 0;
    uint32_t alignment = UB_ALIGNMENT;  // in UB

    // Only the checker reads the rest. In GM, `buffer_start` is the pointer that the operand was derived from.
    const void *buffer_start = nullptr, *buffer_end = nullptr;
    bool atomic = false, padding_is_undefined = false;
    uint8_t origin = 0;  // of the scalars that go into a result
    uint32_t left_padding = 0;
    bool has_flow = false;  // of the first operand: the instruction reports its own accesses (flow.h)
};

constexpr size_t MAX_OPERANDS = 8;

// A place in a pipe's order: reached once the pipe has finished its first `count` instructions.
struct Mark {
    Pipe pipe;
    uint64_t count;
    uint64_t token;  // the checker's, or 0
};

struct Frame;

namespace check {
struct BatchSource;
}

// One thread's access to one element, in one word. Entries compare as their pointers do.
constexpr uint64_t access_entry(uintptr_t pointer, uint32_t thread) { return pointer * FIRST_UNIT + thread; }

// A hash of up to eight bytes with their place. host_runtime/checks/stored_values.py has the same.
constexpr uint64_t digest_of_store(uintptr_t pointer, uint64_t value)
{
    uint64_t mixed = (pointer * STORE_MULTIPLIER ^ value) * STORE_MULTIPLIER;
    mixed = (mixed ^ mixed >> 32) * STORE_MULTIPLIER;
    return mixed ^ mixed >> 32;
}

// The values of some stores (checker/checks/stored_values.h): the sum of their hashes, and the bits that any has set
// and that any has cleared.
struct StoreSums {
    uint64_t digest, ones, zeros;

    __attribute__((always_inline)) void add(const void* pointer, uint64_t value)
    {
        digest += digest_of_store(uintptr_t(pointer), value);
        ones |= value;
        zeros |= ~value;
    }
};

// Lets one place in the code make accesses without calling the checker (checker/accesses/fast_path.h). It is a window
// or a log, and when it is all zeros it is neither.
struct AccessBatch {
    // As a window, it takes the entry `next`, and then each that is `step` further, up to `end`.
    uint64_t next, end, step;

    // As a log, it takes any aligned and defined element of the `bytes` from `start`, whose base is in range too.
    uintptr_t start, first_base;
    uint64_t bytes, base_count;
    const uint8_t* states;  // of those bytes, or null if all are known to be defined
    uint64_t defined_states;
    uint64_t *free_entry, *end_of_entries;

    StoreSums stored;  // by the stores that it has taken since it was opened
    uint64_t value;    // of a store that it has not taken

    check::BatchSource* source;  // only the checker uses it
};

// For a load or store of a SIMD VF: the variable that is its register, and the pointer that it indexes. Null if
// unknown.
struct RegisterOperands {
    const void *variable = nullptr, *base = nullptr;
};

// Integer arithmetic that may not have fitted in `bits`, and the origins of its operands.
struct Computation {
    Arithmetic operation;
    uint8_t bits;
    bool is_signed;
    uint8_t left_origin, right_origin;
};

// What a shuffle reads from an inactive lane is undefined. This is a NaN in every float type, so that it shows.
constexpr uint64_t INACTIVE_LANE = 0x7FFF7FFF7FFF7FFF;

// What the active lanes of a warp brought to one warp operation.
struct Exchange {
    uint32_t active;
    uint32_t nonzero;
    uint64_t values[WARP_SIZE];  // INACTIVE_LANE for the others, so that a shuffle is one load
    mutable uint64_t reduced;    // by the first lane, for the others
    mutable bool is_reduced;
};

enum class AtomicOp : uint8_t { None, Add, Max, Min };
enum class AtomicType : uint8_t { Float = 1, Half, Int16, Int32, Int8, Bfloat16 };  // as in CTRL[8:6]

// Settings that stay on a core from one block and kernel to the next, until code resets them.
struct Modes {
    AtomicOp atomic_op = AtomicOp::None;
    AtomicType atomic_type = AtomicType::Float;
    uint64_t control = 0;  // the bits of the control register that differ from its default
    VectorModes vector;
    CopyModes copy;
    RegisterModes registers;
};

// One activation of a loop that may poll memory. It lives in the loop's stack frame; only the engine reads it.
struct Watch {
    uint64_t serial, state, changes, window;
};

struct FloatText {
    char text[32];
};

using Work = void (*)(const void* closure);

}  // namespace spmd

extern "C" {

// Ends the launch. `kind` is a key of host_runtime/launches/faults.py, which has the wording.
[[noreturn]] __attribute__((nomerge, cold)) void spmd_fault(const char* kind, int64_t a = 0, int64_t b = 0,
                                                            int64_t c = 0, int64_t d = 0) noexcept;

// The same, for a kind whose wording names one of the call's parameters.
[[noreturn]] __attribute__((nomerge, cold)) void spmd_parameter_fault(const char* kind, const char* name, int64_t a = 0,
                                                                      int64_t b = 0, int64_t c = 0) noexcept;

// The same for a mistake that hardware usually survives. The kernel goes on.
__attribute__((nomerge, cold)) void spmd_warn(const char* kind, int64_t a, int64_t b, int64_t c) noexcept;

// For an allocation that reaches the reserved end of UB. It is a warning if the block also uses the reserve.
__attribute__((nomerge, cold)) void spmd_lend_reserve(int64_t bytes, int64_t in_use, int64_t own) noexcept;

spmd::Modes* spmd_modes() noexcept;
spmd::Resources* spmd_resources() noexcept;
void spmd_set_control(uint64_t bits) noexcept;

// Pipes. A closure is copied if its instruction has to wait.
#pragma clang attribute push(__attribute__((nomerge)), apply_to = function)
void spmd_issue(spmd::Pipe pipe, spmd::Work work, const void* closure, size_t bytes, const spmd::Operand* operands,
                size_t count) noexcept;
void spmd_issue_simt(spmd::Work work, const void* closure, size_t bytes, const dim3* threads, uint32_t bound,
                     spmd::VfKind kind) noexcept;
void spmd_set_flag(spmd::Pipe from, spmd::Pipe to, int32_t id) noexcept;
void spmd_wait_flag(spmd::Pipe from, spmd::Pipe to, int32_t id) noexcept;
spmd::Mark spmd_mark(spmd::Pipe pipe) noexcept;
void spmd_wait_mark(spmd::Pipe pipe, spmd::Mark mark) noexcept;
void spmd_drain_pipes() noexcept;
void spmd_lock(spmd::Pipe pipe, uint32_t id) noexcept;
void spmd_unlock(spmd::Pipe pipe, uint32_t id) noexcept;
void spmd_auto_sync(const spmd::Operand* access, bool synchronises) noexcept;
void spmd_accumulate(spmd::AtomicOp op, spmd::AtomicType type, char* gm, const char* ub, uint64_t bytes) noexcept;

// Between cores.
// Pipe::S stands for all pipes.
void spmd_sync_all(int64_t blocks, spmd::Pipe trigger = spmd::Pipe::S, spmd::Pipe waiter = spmd::Pipe::S) noexcept;
// Counters in a workspace. The first gives the new count; `kind` and `member` say in a deadlock who is waited for.
int32_t spmd_count_up(int32_t* counter, bool restarts) noexcept;
void spmd_await_count(const int32_t* counter, int32_t count, const char* kind, int64_t member) noexcept;
void spmd_cross_core_set(spmd::Pipe pipe, uint32_t id) noexcept;
void spmd_cross_core_wait(spmd::Pipe pipe, uint32_t id) noexcept;
void spmd_ib_exchange(int32_t* slot, bool setting, int32_t block, int32_t event) noexcept;

// The scalar unit's cache.
void spmd_cache_read(void* to, const void* gm, size_t bytes) noexcept;
void spmd_cache_write(void* gm, const void* from, size_t bytes) noexcept;
void spmd_cache_clean_line(const void* gm) noexcept;
void spmd_cache_clean_all() noexcept;
void spmd_cache_drop_all() noexcept;

// SIMT. The first five need warps in lockstep; an atomic only takes its turn if they already are.
const spmd::Exchange* spmd_warp_exchange(uint64_t value) noexcept;
void spmd_barrier() noexcept;
void spmd_lanes_barrier(uint32_t lanes) noexcept;
// Returns the value of the tile's thread of rank `source`, or if that is `size`, the sum of all their values.
uint64_t spmd_tile_barrier(uint32_t size, uint64_t value, uint32_t source) noexcept;
void spmd_converge() noexcept;
void spmd_atomic_turn() noexcept;

// For threads that run as loops. Array 0 is for the block, and each other has an element for each thread.
void* spmd_thread_array(uint32_t index, uint64_t element_bytes) noexcept __attribute__((malloc));
const dim3* spmd_thread_indices() noexcept;
void spmd_note_stop() noexcept;
void spmd_threads_stuck(const uint8_t* states, const spmd::StopKind* kinds) noexcept;
void spmd_check_barrier() noexcept;

void spmd_poll(spmd::Watch* watch, uint64_t iteration, const void* state, size_t bytes) noexcept;
uint64_t spmd_clock() noexcept;
int spmd_printf(const char* format, ...) noexcept;
int spmd_print_nothing(const char* format, ...) noexcept;
spmd::FloatText spmd_float_text(double value, int significant_bits) noexcept;
uint64_t spmd_tiling_key() noexcept;
[[noreturn]] void spmd_assert_fail(const char* text, uint32_t thread) noexcept;

// For a cluster (cluster.h).
void spmd_reach_pages(const void* gm, uint64_t bytes) noexcept;
void spmd_mark_stored(const void* gm, uint64_t bytes) noexcept;
void spmd_copy_to_gm(void* gm, const void* from, uint64_t bytes) noexcept;
void spmd_fill_gm(void* gm, uint8_t value, uint64_t bytes) noexcept;
void spmd_need_one_node() noexcept;

// An atomic on GM, which returns the bits that it found. Where those are unused, the compiler calls the second instead.
uint64_t spmd_atomic(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed) noexcept;
uint64_t spmd_atomic_unused(void* gm, uint32_t code, uint64_t operand, uint64_t expected, bool* changed) noexcept;

// For a checked build (checks.h). An access returns the origin of the value that it reads. With the flag
// KNOWN_VALUE, it stores `value`.
uint8_t spmd_check_access(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin, uint64_t value) noexcept;
// `base` is a number, because to the optimiser a null pointer could point to any variable.
uint8_t spmd_check_element(const void* address, uintptr_t base, uint32_t bytes_and_flags, uint32_t thread,
                           uint8_t origin, spmd::AccessBatch* batch) noexcept;
// For one end of a copy. If the other is a local variable, `origins` has one for each byte, to be read or written.
// The end that is written gets the bytes at `source`, or if that is null the byte `fill`.
uint8_t spmd_check_object(const void* address, const void* base, uint64_t bytes, uint32_t flags, uint32_t thread,
                          uint8_t origin, uint8_t* origins, const void* source, uint8_t fill) noexcept;
void spmd_check_touch(uint32_t operand, const void* start, uint64_t bytes) noexcept;
void spmd_check_origins(uint32_t operand, const void* start, uint64_t bytes, uint8_t* origins) noexcept;
uint8_t* spmd_check_ub_origins() noexcept;
void spmd_check_register(const void* address, uint32_t bytes, uint8_t* origins, const uint8_t* store_mask,
                         uint32_t element, spmd::RegisterOperands operands) noexcept;
void spmd_check_special(const void* special, bool writes) noexcept;
__attribute__((cold)) void spmd_check_use(bool is_address, uint32_t thread, uint8_t origin) noexcept;
__attribute__((cold)) void spmd_check_quantity(uint32_t number, uint32_t thread, uint8_t origin) noexcept;
__attribute__((cold)) uint8_t spmd_check_arithmetic(spmd::Computation computation, int64_t left,
                                                    int64_t right) noexcept;
__attribute__((cold)) void spmd_check_offset(uintptr_t address, uintptr_t base, uint64_t step, uint32_t thread,
                                             uint8_t origin) noexcept;
uint8_t spmd_check_unset_size() noexcept;
const void* spmd_check_user_workspace(const void* start, const void* base) noexcept;
void spmd_check_fence(uint32_t thread, bool reaches_other_blocks) noexcept;
void spmd_check_buffer(const void* start, uint64_t bytes, spmd::BufferKind kind) noexcept;
void spmd_check_buffer_held(const void* start, uint64_t bytes, bool held) noexcept;
void spmd_check_find_buffer(const void* address, const void* base, uint32_t* start, uint32_t* end) noexcept;
void spmd_check_truncated(uint64_t bytes, uint64_t element) noexcept;
void spmd_check_atomic_mode(bool on) noexcept;
#pragma clang attribute pop

// Set by code that changes memory which a polling loop might read.
extern bool spmd_changed;

// The innermost Frame of the running thread (engine/simt.h).
extern const spmd::Frame* spmd_frame;
}

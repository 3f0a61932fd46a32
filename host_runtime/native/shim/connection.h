// The shim is linked into a user's main(). It forwards each aclrt call to the host runtime, where
// host_runtime/user_process/shim_calls.py answers it.
//
// A call is [name, [arguments], [return addresses], [the thread's state]], and its answer is [code, [integers], bytes,
// output, time]. A name "a:b" is the step b of the function a, and ":b" is a step of the shim's own. "a=b" is the
// whole function a, which the method b answers. Each thread has a
// socket of its own, so one that waits holds up no other. Bulk data goes through the memory file.
//
// In a library that Python has loaded, the calls go to that Python instead (python.cpp).
#pragma once
#include <sys/types.h>

#include <atomic>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "acl/acl.h"
#include "spmd/abi/generated.h"

namespace spmd::shim {

constexpr int FRAMES = 32;

inline int control_socket = -1, memory_file = -1;
inline uintptr_t executable_base = 0;

// Set in a child that was forked after its parent's first call. Its own calls fail, and reach nobody.
inline bool is_cut_off = false;

[[noreturn]] void give_up(const char* why);

// Calls `move` until it has read or written all `count` bytes. Returns false if it fails first.
bool transfer_all(ssize_t (*move)(int, char*, size_t, off_t), int file, char* bytes, size_t count, off_t offset);

// If the program has closed a standard descriptor, a socket must not take its number, or it would get what the program
// prints. So stand-ins hold those numbers for as long as this lives. Reads and writes fail on them as on closed ones.
class HeldStandardDescriptors {
public:
    HeldStandardDescriptors();
    ~HeldStandardDescriptors();

private:
    std::vector<int> stand_ins;
};

void prepare_connections();

// In process.cpp: joins the run that has started this process. Returns false if none has.
bool join_command();

// In python.cpp.
inline std::atomic<bool> is_in_python;
bool is_loaded_by_python();
bool connect_to_python();
std::string ask_python(const std::string& name, std::string_view request);
int memory_file_of_last_call();

// Whether this process has made a call.
bool has_connected();

// Whether the host runtime takes this process's word for how its threads order each other. Valid once it has connected.
inline std::atomic<bool> follows_threads;

inline volatile CheckSignals& check_signals() { return *reinterpret_cast<CheckSignals*>(CHECK_SIGNALS_BASE); }

// An argument: an integer with the sign that its type has, some bytes, or a list.
struct Word {
    enum { UNSIGNED, SIGNED, BYTES, LIST } kind;
    uint64_t bits = 0;
    std::string content;
    std::vector<Word> items;

    template <typename T, typename = std::enable_if_t<std::is_scalar_v<T>>>
    Word(T value) : kind(std::is_signed_v<T> || std::is_enum_v<T> ? SIGNED : UNSIGNED), bits(uint64_t(value))
    {
        if constexpr (std::is_enum_v<T>) bits = int32_t(value);
    }

    explicit Word(std::string_view content) : kind(BYTES), content(content) {}
    explicit Word(std::vector<Word> items) : kind(LIST), items(std::move(items)) {}
};

// A null pointer gives no bytes, or an empty list.
inline Word bytes(const void* start, size_t count)
{
    return Word(start ? std::string_view(static_cast<const char*>(start), count) : "");
}

inline Word text(const char* start) { return Word(std::string_view(start ? start : "")); }

template <typename T>
Word list(const T* start, size_t count)
{
    return Word(start ? std::vector<Word>(start, start + count) : std::vector<Word>());
}

// In structs.cpp: the fields that the host runtime needs, as a list.
Word fields(const aclrtPhysicalMemProp* properties);
Word fields(const aclrtMemAccessDesc* descriptions, size_t count);
Word fields(const aclrtLaunchKernelCfg* configuration);
Word fields(const aclrtPlaceHolderInfo* placeholders, size_t count);
Word fields(const aclrtIpcEventHandle& handle);

struct Answer {
    aclError code;
    uint64_t values[4];
    std::string text;
};

Answer call(const std::string& name, const std::vector<Word>& words = {});

// The same, without send_pinned_touches() before it and update_watcher() after it.
Answer exchange(const std::string& name, const std::vector<Word>& words = {});

// In pinned.cpp.
bool has_watcher();
void send_pinned_touches();
void end_pinned_touches();
void update_watcher();
void run_callback(aclrtCallback function, void* argument);

// In threads.cpp.
void prepare_threads();
void forget_other_threads();
void mark_runtime_thread();
std::vector<int64_t> take_thread_state();
void note_time(uint64_t time);
void tell_outside();

// While a thread has one, its own code runs only from a signal handler or as `operator new`, and reports nothing.
class InsideShim {
public:
    InsideShim() : was_inside(std::exchange(is_inside, true)) {}
    ~InsideShim() { is_inside = was_inside; }

    const bool was_inside;

private:
    static inline thread_local bool is_inside;
};

// A floating-point result arrives as the bits of a double.
template <typename T>
void store(T* result, uint64_t word)
{
    if constexpr (std::is_floating_point_v<T>) {
        *result = T(__builtin_bit_cast(double, word));
    } else {
        *result = T(word);
    }
}

// In structs.cpp: the results that are structs with one field of interest.
void store(aclrtIpcEventHandle* handle, uint64_t number);
void store(aclrtErrorInfo* info, uint64_t type);
void store(aclrtUtilizationInfo* info, uint64_t percent);

// For a function that returns its results through pointers.
template <typename... T>
aclError call_for(const char* name, const std::vector<Word>& words, T*... results)
{
    if ((... || (results == nullptr))) return call(std::string(name) + ":null_result").code;
    const Answer answer = call(name, words);
    const uint64_t* value = answer.values;
    if (answer.code == ACL_SUCCESS) (..., store(results, *value++));
    return answer.code;
}

// For a function that returns its one result, which is all ones if it fails.
inline uint64_t call_for_value(const char* name, const std::vector<Word>& words)
{
    const Answer answer = call(name, words);
    return answer.code == ACL_SUCCESS ? answer.values[0] : ~uint64_t(0);
}

// For a function that returns a handle, which is null if it fails.
template <typename Handle>
Handle* call_for_handle(const char* name, const std::vector<Word>& words)
{
    return reinterpret_cast<Handle*>(call(name, words).values[0]);
}

// For a function that writes a text into a buffer of `room` bytes, and cuts it short if it must.
aclError call_for_text(const char* name, const std::vector<Word>& words, char* result, size_t room);

}  // namespace spmd::shim

// The shim is linked into a user's main(). It forwards each aclrt call to the host runtime, where
// host_runtime/user_process/shim_server.py answers it.
//
// A call is [name, [integers], bytes, [return addresses]], and its answer is [code, [integers], bytes, output]. A name
// "a:b" is the step b of the function a. Each thread has a socket of its own, so one that waits holds up no other.
// Bulk data goes through the memory file.
#pragma once
#include <sys/types.h>

#include <string>
#include <type_traits>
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

void prepare_connections();

// An argument, with the sign that its type has.
struct Word {
    uint64_t bits;
    bool is_signed;

    template <typename T>
    Word(T value) : bits(uint64_t(value)), is_signed(std::is_signed_v<T> || std::is_enum_v<T>)
    {
        if constexpr (std::is_enum_v<T>) bits = int32_t(value);
    }
};

struct Answer {
    aclError code;
    uint64_t values[4];
    std::string text;
};

Answer call(const std::string& name, const std::vector<Word>& words = {}, std::string_view bytes = {});

// The same, without send_pinned_touches() before it and update_watcher() after it.
Answer exchange(const std::string& name, const std::vector<Word>& words, std::string_view bytes);

// In pinned.cpp.
void send_pinned_touches();
void update_watcher();
void run_callback(aclrtCallback function, void* argument);

// A floating-point result arrives as the bits of a double.
template <typename T>
T from_word(uint64_t word)
{
    if constexpr (std::is_floating_point_v<T>) {
        return T(__builtin_bit_cast(double, word));
    } else {
        return T(word);
    }
}

// For a function that returns its results through pointers.
template <typename... T>
aclError call_for(const char* name, const std::vector<Word>& words, T*... results)
{
    if ((... || (results == nullptr))) return call(std::string(name) + ":null_result").code;
    const Answer answer = call(name, words);
    const uint64_t* value = answer.values;
    if (answer.code == ACL_SUCCESS) (..., (*results = from_word<T>(*value++)));
    return answer.code;
}

}  // namespace spmd::shim

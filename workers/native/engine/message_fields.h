// How one field of a message is packed and unpacked, for each type that the structs of messages.h have.
#pragma once
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "spmd/abi/engine.h"
#include "spmd/abi/msgpack.h"

namespace spmd::message {

// Python's bytes. A plain std::string is its str.
struct Bytes {
    std::string data;
};

// Bytes that code reads in place as objects. A short std::string would hold them unaligned.
struct AlignedBytes : std::vector<char> {};

template <typename T>
std::enable_if_t<std::is_integral_v<T>> unpack(Unpacker& in, T& value)
{
    value = in.unsigned_integer();
}

inline void unpack(Unpacker& in, std::string& text) { text = in.text(); }
inline void unpack(Unpacker& in, Bytes& bytes) { bytes.data = in.bytes(); }

inline void unpack(Unpacker& in, AlignedBytes& bytes)
{
    const std::string_view given = in.bytes();
    bytes.reserve(given.size() + 1);  // so that even no bytes have an address
    bytes.assign(given.begin(), given.end());
}

inline void unpack(Unpacker& in, dim3& size)
{
    in.array();
    unpack(in, size.x);
    unpack(in, size.y);
    unpack(in, size.z);
}

template <typename First, typename Second>
void unpack(Unpacker& in, std::pair<First, Second>& pair)
{
    in.array();
    unpack(in, pair.first);
    unpack(in, pair.second);
}

template <typename T>
void unpack(Unpacker& in, std::vector<T>& items)
{
    items.resize(in.array());
    for (T& item : items) unpack(in, item);
}

template <typename T>
void unpack(Unpacker& in, std::optional<T>& value)
{
    if (!in.skip_none()) unpack(in, value.emplace());
}

template <typename Message>
Message unpacked(std::string_view packed)
{
    Unpacker in(packed);
    Message message{};
    unpack(in, message);
    return message;
}

inline void pack(Packer& out, bool value) { out.boolean(value); }
inline void pack(Packer& out, int64_t value) { out.integer(value); }
inline void pack(Packer& out, const std::string& text) { out.text(text); }
inline void pack(Packer& out, const Bytes& bytes) { out.bytes(bytes.data); }

template <typename First, typename Second>
void pack(Packer& out, const std::pair<First, Second>& pair)
{
    out.array(2);
    pack(out, pair.first);
    pack(out, pair.second);
}

template <typename T>
void pack(Packer& out, const std::vector<T>& items)
{
    out.array(items.size());
    for (const T& item : items) pack(out, item);
}

template <typename Message>
std::string packed(const Message& message)
{
    Packer out;
    pack(out, message);
    return std::move(out.packed);
}

}  // namespace spmd::message

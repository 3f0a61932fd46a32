// What passes between host_side/connection.py and this process.
//
// A request is a length, and then that many bytes of 64-bit numbers and counted strings. A reply is one value in
// MessagePack.
#pragma once
#include <stdint.h>
#include <string.h>

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace spmd::host {

// The socket to Python.
inline int connection = -1;

void send(std::string_view bytes);

class Request {
public:
    // Waits for one. The process ends if Python has closed the socket.
    Request();

    int64_t number();
    std::string_view bytes();

private:
    std::string buffer;
    size_t next = 0;
};

// A value in MessagePack, always in the widest form of its type.
class Packed {
public:
    Packed() : text("\xc0") {}
    Packed(std::string_view value) : text(head('\xdb', value.size(), 4).append(value)) {}
    Packed(const std::string& value) : Packed(std::string_view(value)) {}
    Packed(const char* value) : Packed(std::string_view(value)) {}

    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    Packed(T value)
    {
        if constexpr (std::is_same_v<T, bool>) {
            text = value ? "\xc3" : "\xc2";
        } else if constexpr (std::is_floating_point_v<T>) {
            text = head('\xcb', __builtin_bit_cast(uint64_t, double(value)), 8);
        } else {
            text = head(std::is_unsigned_v<T> ? '\xcf' : '\xd3', uint64_t(value), 8);
        }
    }

    template <typename T>
    Packed(const std::optional<T>& value) : Packed(value ? Packed(*value) : Packed())
    {
    }

    template <typename T>
    Packed(const std::vector<T>& values) : Packed(list(values, [](const T& value) { return Packed(value); }))
    {
    }

    template <typename Items, typename Pack>
    static Packed list(const Items& items, Pack pack)
    {
        Packed packed;
        packed.text = head('\xdd', items.size(), 4);
        for (const auto& item : items) packed.text += Packed(pack(item)).text;
        return packed;
    }

    static Packed tuple(const std::vector<Packed>& items) { return Packed(items); }

    static Packed map(const std::vector<std::pair<const char*, Packed>>& entries)
    {
        Packed packed;
        packed.text = head('\xdf', entries.size(), 4);
        for (const auto& [key, value] : entries) packed.text += Packed(key).text + value.text;
        return packed;
    }

    static Packed binary(const void* bytes, size_t size)
    {
        Packed packed;
        packed.text = head('\xc6', size, 4).append(static_cast<const char*>(bytes), size);
        return packed;
    }

    std::string text;

private:
    static std::string head(char type, uint64_t number, int width)
    {
        std::string bytes(1, type);
        for (int index = width - 1; index >= 0; --index) bytes += char(number >> (8 * index));
        return bytes;
    }
};

}  // namespace spmd::host

// Messages as native code packs and unpacks them: one byte for the kind, and then one msgpack array
// (workers/protocol.py). Only the part of msgpack that they need is here. The tags are those of its specification.
#pragma once
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "spmd/abi/generated.h"

namespace spmd {

class Packer {
public:
    // The first array is the whole message.
    Packer& array(size_t count)
    {
        if (!has_kind) packed += char(MessageKind::Plain);
        has_kind = true;
        return head(0xDD, count, 4);
    }

    Packer& boolean(bool value) { return head(value ? 0xC3 : 0xC2, 0, 0); }
    Packer& integer(int64_t value) { return head(0xD3, value, 8); }
    Packer& unsigned_integer(uint64_t value) { return head(0xCF, value, 8); }
    Packer& text(std::string_view value) { return head(0xDB, value.size(), 4).raw(value); }
    Packer& bytes(std::string_view value) { return head(0xC6, value.size(), 4).raw(value); }

    template <typename Values>
    Packer& integers(const Values& values)
    {
        array(std::size(values));
        for (const auto value : values) integer(value);
        return *this;
    }

    std::string packed;

private:
    Packer& raw(std::string_view value)
    {
        packed += value;
        return *this;
    }

    Packer& head(uint8_t tag, uint64_t value, int width)
    {
        packed += char(tag);
        while (width-- > 0) packed += char(value >> 8 * width);
        return *this;
    }

    bool has_kind = false;
};

// Reads what the host runtime packed, so it trusts the types to be those asked for.
class Unpacker {
public:
    explicit Unpacker(std::string_view packed) : rest(packed.substr(sizeof(MessageKind))) {}

    size_t array()
    {
        const uint8_t tag = big_endian(1);
        return tag == 0xDC ? big_endian(2) : tag == 0xDD ? big_endian(4) : tag & 0x0F;
    }

    // Takes the next value only if it is Python's None.
    bool skip_none()
    {
        const bool is_none = uint8_t(rest.front()) == 0xC0;
        if (is_none) take(1);
        return is_none;
    }

    // False and true are 0 and 1, and a negative number wraps.
    uint64_t unsigned_integer()
    {
        const uint8_t tag = big_endian(1);
        if (tag < 0x80 || tag >= 0xE0) return int8_t(tag);
        if (tag == 0xC2 || tag == 0xC3) return tag == 0xC3;
        if (tag < 0xD0) return big_endian(1 << (tag - 0xCC));
        const int width = 1 << (tag - 0xD0), unused_bits = 64 - 8 * width;
        return int64_t(big_endian(width) << unused_bits) >> unused_bits;
    }

    std::string_view text()
    {
        const uint8_t tag = big_endian(1);
        return take(tag < 0xC0 ? tag & 0x1F : big_endian(1 << (tag - 0xD9)));
    }

    std::string_view bytes()
    {
        const uint8_t tag = big_endian(1);
        return take(big_endian(1 << (tag - 0xC4)));
    }

private:
    std::string_view take(size_t count)
    {
        const std::string_view taken = rest.substr(0, count);
        rest.remove_prefix(taken.size());
        return taken;
    }

    uint64_t big_endian(size_t width)
    {
        uint64_t value = 0;
        for (const uint8_t byte : take(width)) value = value << 8 | byte;
        return value;
    }

    std::string_view rest;
};

}  // namespace spmd

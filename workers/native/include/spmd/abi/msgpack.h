// The part of msgpack that native code speaks: arrays of integers, strings and bytes.
#pragma once
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "spmd/abi/generated.h"

namespace spmd {

class Packer {
public:
    Packer& array(size_t count) { return head(0xDD, count, 4); }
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

    Packer& raw(std::string_view value)
    {
        packed += value;
        return *this;
    }

    std::string packed;

private:
    Packer& head(uint8_t tag, uint64_t value, int width)
    {
        packed += char(tag);
        while (width-- > 0) packed += char(value >> 8 * width);
        return *this;
    }
};

// Reads what the host runtime packed, so it trusts the types to be those asked for.
class Unpacker {
public:
    explicit Unpacker(std::string_view packed) : rest(packed) {}

    size_t array()
    {
        const uint8_t tag = big_endian(1);
        return tag == 0xDC ? big_endian(2) : tag == 0xDD ? big_endian(4) : tag & 0x0F;
    }

    uint64_t unsigned_integer()
    {
        const uint8_t tag = big_endian(1);
        return tag < 0x80 ? tag : big_endian(1 << (tag - 0xCC));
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

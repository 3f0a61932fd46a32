// The hooks with which a checked build reports accesses and keeps the shadows of its values. The compiler inserts their
// calls, and spmd_ascend/compiler/instrument/shadows says what an origin, a base, a size and a plane are.
//
// Nearly all of this folds away once it is inlined. A plane's address is null for memory that is no local variable.
#pragma once
#include "spmd/instructions/checks.h"

#if SPMD_CHECKED

// Accesses.

// Only an object on the stack has a size that the optimiser knows. The call folds away for those, so that they can stay
// in registers.
SPMD_HOOK uint8_t spmd_on_access(const void* address, const void* base, uint64_t size, uint64_t bytes, uint32_t flags,
                                 uint8_t origin, uint64_t value) noexcept
{
    if (size != 0 || __builtin_object_size(address, 0) != size_t(-1)) return 0;
    return spmd::check_element(address, base, bytes, flags, spmd::thread_id(), origin, value);
}

// One end of a copy. `origins` is the plane of its other end.
SPMD_HOOK uint8_t spmd_on_object(const void* address, const void* base, uint64_t size, uint64_t bytes, uint32_t flags,
                                 uint8_t origin, uint8_t* origins, const void* source, uint8_t fill) noexcept
{
    if (size != 0 || __builtin_object_size(address, 0) != size_t(-1)) return 0;
    return spmd_check_object(address, base, bytes, flags, spmd::thread_id(), origin, origins, source, fill);
}

SPMD_HOOK void spmd_on_local(const char* address, const char* variable, uint64_t bytes, uint64_t size) noexcept
{
    if (size == 0) return;
    const uint64_t offset = address - variable;
    const uint32_t room = size;
    if (bytes > room || offset > room - bytes) spmd_fault("past-local", offset, bytes, room);
}

SPMD_HOOK void spmd_on_vector(const void* address, uint64_t bytes) noexcept
{
    if (uintptr_t(address) % bytes != 0) spmd_fault("misaligned-vector", uintptr_t(address) % bytes, bytes);
}

// Uses of values.

SPMD_HOOK void spmd_on_use(uint32_t is_address, uint8_t origin) noexcept
{
    if (origin >= spmd::FIRST_READ_ORIGIN) [[unlikely]] {
        spmd_check_use(is_address, spmd::thread_id(), origin);
    }
}

// Returns the origin if it is that of an absent lane. Any other undefined value is reported.
SPMD_HOOK uint8_t spmd_on_choice(uint8_t origin) noexcept
{
    if (origin >= spmd::SHUFFLE_ORIGINS) return origin;
    spmd_on_use(false, origin);
    return 0;
}

// For an address that has just been computed, in steps of that many bytes. Returns its origin.
SPMD_HOOK uint8_t spmd_on_offset(const void* address, const void* base, uint64_t step, uint8_t origin) noexcept
{
    if (origin == 0) [[likely]] {
        return 0;
    }
    if (origin >= spmd::FIRST_READ_ORIGIN) return origin;
    if (origin >= spmd::FIRST_TOO_LARGE && __builtin_object_size(base, 0) == size_t(-1)) {
        spmd_check_offset(uintptr_t(address), uintptr_t(base), step, spmd::thread_id(), origin);
    }
    return 0;
}

// A tensor begins with its address.
SPMD_HOOK void spmd_on_tensor_offset(const char* const* tensor, uint64_t offset, uint64_t step, uint8_t origin) noexcept
{
    if (origin != 0) spmd_on_use(true, spmd_on_offset(*tensor + offset * step, *tensor, step, origin));
}

SPMD_HOOK void spmd_on_quantity(uint32_t number, uint32_t is_signed, uint8_t origin) noexcept
{
    if (origin >= (is_signed ? spmd::FIRST_TOO_LARGE : spmd::FIRST_BELOW_ZERO)) [[unlikely]] {
        spmd_check_quantity(number, spmd::thread_id(), origin);
    }
}

// Arithmetic. Each returns the origin of the result.

SPMD_HOOK uint8_t spmd_on_unwrapped(uint8_t origin) noexcept { return origin < spmd::FIRST_READ_ORIGIN ? 0 : origin; }

// To an operation on signed numbers, it is no mistake that one is below zero, unless that is a large unsigned one.
SPMD_HOOK uint8_t spmd_on_signed(int64_t value, uint32_t bits, uint8_t origin) noexcept
{
    if (origin == 0) [[likely]] {
        return 0;
    }
    return spmd_check_arithmetic({spmd::Arithmetic::Add, uint8_t(bits), true, origin, 0}, value, 0);
}

// An unsigned sum or product counts as signed here, because an operand may stand for a negative number.
SPMD_HOOK uint8_t spmd_on_arithmetic_32(spmd::Arithmetic operation, uint32_t is_signed, int32_t left, int32_t right,
                                        uint8_t left_origin, uint8_t right_origin) noexcept
{
    using spmd::Arithmetic;
    int32_t result;
    const bool fits = operation == Arithmetic::Add        ? !__builtin_add_overflow(left, right, &result)
                      : operation == Arithmetic::Multiply ? !__builtin_mul_overflow(left, right, &result)
                      : operation == Arithmetic::Shift ? int32_t(uint32_t(left) << (right & 31)) >> (right & 31) == left
                      : is_signed                      ? !__builtin_sub_overflow(left, right, &result)
                                                       : uint32_t(left) >= uint32_t(right);
    if (fits && (left_origin | right_origin) == 0) [[likely]] {
        return 0;
    }
    return spmd_check_arithmetic({operation, 32, bool(is_signed), left_origin, right_origin}, left, right);
}

// A sum or a difference.
SPMD_HOOK uint8_t spmd_on_arithmetic_64(spmd::Arithmetic operation, uint32_t is_signed, int64_t left, int64_t right,
                                        uint8_t left_origin, uint8_t right_origin) noexcept
{
    const bool fits = operation == spmd::Arithmetic::Add || is_signed || uint64_t(left) >= uint64_t(right);
    if (fits && (left_origin | right_origin) == 0) [[likely]] {
        return 0;
    }
    return spmd_check_arithmetic({operation, 64, bool(is_signed), left_origin, right_origin}, left, right);
}

SPMD_HOOK uint8_t spmd_on_narrowing(int64_t value, uint32_t from_bits, uint32_t to_bits, uint8_t origin) noexcept
{
    if (uint64_t(value) >> (to_bits == 8 ? 8 : to_bits - 1) == 0 && origin == 0) [[likely]] {
        return 0;
    }
    return spmd_check_arithmetic({spmd::Arithmetic::Narrow, uint8_t(to_bits), false, origin, 0}, value, from_bits);
}

// Bases.

SPMD_HOOK const void* spmd_on_first_known(const void* base, const void* otherwise) noexcept
{
    return base != nullptr ? base : otherwise;
}

SPMD_HOOK const void* spmd_on_two_bases(const void* left, const void* right, uint32_t subtracts) noexcept
{
    if (right == nullptr) return left;
    return left == nullptr && !subtracts ? right : nullptr;
}

SPMD_HOOK void spmd_on_pointer_argument(uint32_t index, const void* pointer, const void* base) noexcept
{
    spmd_argument_pointers[index] = pointer;
    spmd_argument_bases[index] = base;
}

SPMD_HOOK void spmd_on_forget_bases(uint32_t count) noexcept
{
    for (uint32_t index = 0; index < count; ++index) spmd_on_pointer_argument(index, nullptr, nullptr);
}

// Planes.

SPMD_HOOK char* spmd_on_plane(char* address, uint64_t size, uint64_t index) noexcept
{
    return size == 0 ? nullptr : address + index * ((uint32_t(size) + 7) & ~7u);
}

SPMD_HOOK char* spmd_on_further(char* plane, uint64_t offset) noexcept { return plane ? plane + offset : nullptr; }

SPMD_HOOK uint64_t spmd_on_spread(uint8_t origin) noexcept { return origin * uint64_t(0x0101010101010101); }

SPMD_HOOK uint64_t spmd_on_load_word(const char* plane, uint64_t bytes) noexcept
{
    uint64_t word = 0;
    if (plane != nullptr) __builtin_memcpy(&word, plane, bytes);
    return word;
}

SPMD_HOOK void spmd_on_store_word(char* plane, uint64_t bytes, uint64_t word) noexcept
{
    if (plane != nullptr) __builtin_memcpy(plane, &word, bytes);
}

SPMD_HOOK uint8_t spmd_on_load_i8(const char* plane) noexcept { return plane != nullptr ? *plane : 0; }
SPMD_HOOK uint64_t spmd_on_load_i64(const char* plane) noexcept { return spmd_on_load_word(plane, 8); }
SPMD_HOOK void spmd_on_store_i64(char* plane, uint64_t size) noexcept { spmd_on_store_word(plane, 8, size); }

SPMD_HOOK char* spmd_on_load_ptr(const char* plane) noexcept
{
    char* base = nullptr;
    if (plane != nullptr) __builtin_memcpy(&base, plane, sizeof base);
    return base;
}

SPMD_HOOK void spmd_on_store_ptr(char* plane, const void* base) noexcept
{
    if (plane != nullptr) __builtin_memcpy(plane, &base, sizeof base);
}

SPMD_HOOK void spmd_on_fill(char* plane, uint8_t origin, uint64_t bytes) noexcept
{
    if (plane != nullptr) __builtin_memset(plane, origin, bytes);
}

SPMD_HOOK void spmd_on_copy(char* to, const char* from, uint64_t bytes) noexcept
{
    if (from == nullptr) return spmd_on_fill(to, 0, bytes);
    if (to != nullptr) __builtin_memmove(to, from, bytes);
}

namespace spmd {

// Makes the variables that those planes point into defined, and so on. With `forgets`, each is visited only once.
__attribute__((noinline)) inline void lose_targets(const char* bases, char* sizes, uint64_t bytes, bool forgets)
{
    for (uint64_t offset = 0; offset + sizeof(void*) <= bytes; offset += sizeof(void*)) {
        const uint64_t size = spmd_on_load_i64(sizes + offset);
        if (size >> 32 != SIZE_MARK >> 32) continue;
        if (forgets) spmd_on_store_i64(sizes + offset, 0);
        char* variable = spmd_on_load_ptr(bases + offset);
        __builtin_memset(spmd_on_plane(variable, size, 1), 0, uint32_t(size));
        lose_targets(spmd_on_plane(variable, size, 2), spmd_on_plane(variable, size, 3), uint32_t(size), true);
    }
}

}  // namespace spmd

// Code that keeps no shadows has got a pointer into this variable.
SPMD_HOOK void spmd_on_lost(char* variable, uint64_t size) noexcept
{
    if (size == 0) return;
    __builtin_memset(spmd_on_plane(variable, size, 1), 0, uint32_t(size));
    spmd::lose_targets(spmd_on_plane(variable, size, 2), spmd_on_plane(variable, size, 3), uint32_t(size), true);
}

// The pointers in a copy are lost if its target has no plane for their sizes.
SPMD_HOOK void spmd_on_copy_of_pointers(const char* target, const char* bases, char* sizes, uint64_t bytes) noexcept
{
    if (target == nullptr && sizes != nullptr) spmd::lose_targets(bases, sizes, bytes, false);
}

// It refers to the variables for results, so that they are kept in the module.
SPMD_HOOK void spmd_clear_results() noexcept
{
    spmd_result_origin = spmd_result_words[0] = spmd_result_sizes[0] = 0;
    spmd_result_bases[0] = nullptr;
}

#endif

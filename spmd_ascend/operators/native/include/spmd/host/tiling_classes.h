// In a host side, the macros of tiling/tiling_data.h also describe each class, so that the kernel's struct can be
// written from it. They do so in static members, which leave the layout as it is.
#pragma once
#include <stddef.h>

#include <string>
#include <type_traits>
#include <vector>

#include "register/op_impl_registry.h"

namespace spmd::host {

struct TilingClass;

// `type` is the kernel's name for it, and `length` is -1 unless it is an array.
struct TilingField {
    std::string name, type;
    const TilingClass* nested;
    int64_t length;
};

struct TilingClass {
    std::string name, file;
    std::vector<TilingField> fields;
};

TilingClass* add_tiling_class(const char* name, const char* file);
bool add_tiling_field(TilingClass* owner, const TilingField& field);
bool tie_tiling_class(const char* operator_name, const TilingClass* tied);

// After SetDataPtr, an object's fields are to be found in the buffer. They are copied there when the object is
// destroyed, or else when the tiling function returns.
void mirror(const void* object, size_t size, void* buffer);

// The vendor's class keeps its fields in a buffer, and after an assignment two objects share one. Shipped tilings rely
// on that. Here a field that is set is also set in the object that was assigned from, for as long as both exist.
void assign_and_share(void* object, size_t size, const void* source);
void write_to_shared(const void* field, size_t size);

void object_ends(const void* object, size_t size);

template <typename T, typename = void>
constexpr bool IS_TILING_CLASS = false;

template <typename T>
constexpr bool IS_TILING_CLASS<T, std::void_t<decltype(T::spmd_class)>> = true;

// The kernel knows none of the host's typedefs and enums, so a number gets the plain name of its type.
template <typename T>
TilingField tiling_field(const char* name, const char* spelled_type, int64_t length)
{
    if constexpr (IS_TILING_CLASS<T>) {
        return {name, T::spmd_class->name, T::spmd_class, length};
    } else if constexpr (std::is_enum_v<T>) {
        return tiling_field<std::underlying_type_t<T>>(name, spelled_type, length);
    } else if constexpr (std::is_same_v<T, bool>) {
        return {name, "bool", nullptr, length};
    } else if constexpr (std::is_integral_v<T>) {
        return {name, (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T)) + "_t", nullptr, length};
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
        return {name, std::is_same_v<T, float> ? "float" : "double", nullptr, length};
    } else {
        return {name, spelled_type, nullptr, length};
    }
}

}  // namespace spmd::host

#define SPMD_DESCRIBE_TILING_CLASS(Name)                                                                         \
    static inline ::spmd::host::TilingClass* const spmd_class = ::spmd::host::add_tiling_class(#Name, __FILE__); \
    void SetDataPtr(void* buffer) { ::spmd::host::mirror(this, sizeof(Name), buffer); }                          \
    Name& operator=(const Name& other)                                                                           \
    {                                                                                                            \
        ::spmd::host::assign_and_share(this, sizeof(Name), &other);                                              \
        return *this;                                                                                            \
    }                                                                                                            \
    ~Name() { ::spmd::host::object_ends(this, sizeof(Name)); }

#define SPMD_TILING_FIELD_WAS_SET(field) ::spmd::host::write_to_shared(&field, sizeof field)

#define SPMD_DESCRIBE_TILING_FIELD(Type, name, length) \
    static inline const bool spmd_described_##name =   \
        ::spmd::host::add_tiling_field(spmd_class, ::spmd::host::tiling_field<Type>(#name, #Type, length));

#define REGISTER_TILING_DATA_CLASS(Operator, Name) \
    [[maybe_unused]] static const bool SPMD_NEW_NAME = ::spmd::host::tie_tiling_class(#Operator, Name::spmd_class);

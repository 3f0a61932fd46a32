// The macros with which host code defines its tiling data. A class has the layout of the plain struct with the same
// fields, which is what the kernel reads it as.
#pragma once
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "securec.h"  // host code expects it from the tiling headers

#ifdef SPMD_HOST_SIDE
#include "spmd/host/tiling_classes.h"
#else
// These tell an operator project's framework about a class. A plain program makes the object itself.
#define SPMD_DESCRIBE_TILING_CLASS(Name)
#define SPMD_DESCRIBE_TILING_FIELD(Type, name, length)
#define SPMD_TILING_FIELD_WAS_SET(field) (void)0
#define REGISTER_TILING_DATA_CLASS(Operator, Name) static_assert(sizeof(Name) > 0, "the class must be complete");
#endif

#define BEGIN_TILING_DATA_DEF(Name)                                                  \
    struct Name {                                                                    \
        SPMD_DESCRIBE_TILING_CLASS(Name)                                             \
        size_t GetDataSize() const { return sizeof(Name); }                          \
        void SaveToBuffer(void* buffer, size_t capacity) const                       \
        {                                                                            \
            assert(capacity >= GetDataSize());                                       \
            memcpy(buffer, this, capacity < sizeof(Name) ? capacity : sizeof(Name)); \
        }

#define TILING_DATA_FIELD_DEF(Type, name)           \
    SPMD_DESCRIBE_TILING_FIELD(Type, name, -1)      \
    Type spmd_##name{};                             \
    Type get_##name() const { return spmd_##name; } \
    void set_##name(Type value)                     \
    {                                               \
        spmd_##name = value;                        \
        SPMD_TILING_FIELD_WAS_SET(spmd_##name);     \
    }

#define TILING_DATA_FIELD_DEF_ARR(Type, length, name)     \
    SPMD_DESCRIBE_TILING_FIELD(Type, name, length)        \
    Type spmd_##name[length]{};                           \
    Type* get_##name() { return spmd_##name; }            \
    void set_##name(const Type* values)                   \
    {                                                     \
        memmove(spmd_##name, values, sizeof spmd_##name); \
        SPMD_TILING_FIELD_WAS_SET(spmd_##name);           \
    }

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    SPMD_DESCRIBE_TILING_FIELD(Type, name, -1)   \
    Type name;

// clang-format off
#define END_TILING_DATA_DEF };
// clang-format on

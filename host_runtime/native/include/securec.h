/* The bounds-checked memory and string functions that the vendor's host code uses, after Annex K of C11.
 *
 * As there, a call that fails clears its destination, and its code says so. */
#pragma once
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int errno_t;

#define EOK 0
#define EINVAL_AND_RESET (EINVAL | 0x80)
#define ERANGE_AND_RESET (ERANGE | 0x80)
#define EOVERLAP_AND_RESET 182
#define SECUREC_MEM_MAX_LEN 0x7fffffffUL
#define SECUREC_STRING_MAX_LEN SECUREC_MEM_MAX_LEN

static inline errno_t spmd_check_destination(const void* to, size_t room)
{
    if (room == 0 || room > SECUREC_MEM_MAX_LEN) return ERANGE;
    return to == NULL ? EINVAL : EOK;
}

static inline errno_t memset_s(void* to, size_t room, int value, size_t count)
{
    const errno_t code = spmd_check_destination(to, room);
    if (code != EOK) return code;
    memset(to, value, count < room ? count : room);
    return count > room ? ERANGE_AND_RESET : EOK;
}

static inline errno_t memmove_s(void* to, size_t room, const void* from, size_t count)
{
    const errno_t code = spmd_check_destination(to, room);
    if (code != EOK) return code;
    if (from == NULL || count > room) {
        memset(to, 0, room);
        return from == NULL ? EINVAL_AND_RESET : ERANGE_AND_RESET;
    }
    memmove(to, from, count);
    return EOK;
}

static inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t count)
{
    const uintptr_t first = (uintptr_t)to, second = (uintptr_t)from;
    const uintptr_t distance = first > second ? first - second : second - first;
    if (spmd_check_destination(to, room) == EOK && from != NULL && count <= room && distance != 0 && distance < count) {
        memset(to, 0, room);
        return EOVERLAP_AND_RESET;
    }
    return memmove_s(to, room, from, count);
}

/* Puts at most `count` characters after the first `kept` of the destination. */
static inline errno_t spmd_put_string(char* to, size_t room, size_t kept, const char* from, size_t count)
{
    size_t length = 0;
    while (from != NULL && length < count && from[length] != 0) ++length;
    if (from == NULL || kept + length >= room) {
        to[0] = 0;
        return from == NULL ? EINVAL_AND_RESET : ERANGE_AND_RESET;
    }
    memmove(to + kept, from, length);
    to[kept + length] = 0;
    return EOK;
}

static inline errno_t strncpy_s(char* to, size_t room, const char* from, size_t count)
{
    const errno_t code = spmd_check_destination(to, room);
    return code != EOK ? code : spmd_put_string(to, room, 0, from, count);
}

static inline errno_t strncat_s(char* to, size_t room, const char* from, size_t count)
{
    const errno_t code = spmd_check_destination(to, room);
    if (code != EOK) return code;
    const char* end = (const char*)memchr(to, 0, room);
    return spmd_put_string(to, room, end == NULL ? room : (size_t)(end - to), from, count);
}

static inline errno_t strcpy_s(char* to, size_t room, const char* from) { return strncpy_s(to, room, from, room); }
static inline errno_t strcat_s(char* to, size_t room, const char* from) { return strncat_s(to, room, from, room); }

/* These give the length, or -1. If `count` is less than `room`, text that is too long is cut, and not cleared. */
static inline int vsnprintf_s(char* to, size_t room, size_t count, const char* format, va_list arguments)
{
    if (spmd_check_destination(to, room) != EOK) return -1;
    const size_t size = count < room ? count + 1 : room;
    const int length = vsnprintf(to, size, format, arguments);
    if (length >= 0 && (size_t)length < size) return length;
    if (count >= room) to[0] = 0;
    return -1;
}

static inline int vsprintf_s(char* to, size_t room, const char* format, va_list arguments)
{
    return vsnprintf_s(to, room, room, format, arguments);
}

static inline int snprintf_s(char* to, size_t room, size_t count, const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf_s(to, room, count, format, arguments);
    va_end(arguments);
    return length;
}

#define sprintf_s(to, room, ...) snprintf_s(to, room, SECUREC_STRING_MAX_LEN, __VA_ARGS__)

// The macros with which a library's host code checks its arguments and says why it refuses them.
// Their first argument names the operator, which a report does anyway, so it is not evaluated.
#pragma once
#include <cinttypes>
#include <map>
#include <string>
#include <vector>

#include "graph/utils/type_utils.h"
#include "register/op_impl_registry.h"
#include "spmd/host/log.h"
#include "toolchain/slog.h"

#define OPBASE_API

// Operators rely on some header of CANN to have said so.
using std::map, std::string, std::vector;

// Asks whether a module logs at a level such as DLOG_DEBUG. All modules have the same level here.
constexpr int32_t OP = 0;
inline int32_t CheckLogLevel(int32_t, int32_t level) { return spmd::host::is_logged(level); }

#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif

namespace Ops::Base {

template <class T>
std::string ToString(const std::vector<T>& values);

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }

inline std::string ToString(const gert::Shape& shape)
{
    std::vector<int64_t> dims;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) dims.push_back(shape.GetDim(axis));
    return ToString(dims);
}

template <class T>
std::string ToString(const std::vector<T>& values)
{
    std::string text;
    for (const T& value : values) {
        if (!text.empty()) text += ", ";
        if constexpr (std::is_arithmetic_v<T>) {
            text += std::to_string(value);
        } else if constexpr (std::is_pointer_v<T>) {
            text += ToString(*value);
        } else {
            text += ToString(value);
        }
    }
    return "[" + text + "]";
}

}  // namespace Ops::Base

namespace spmd::host {

// Operators pass a std::string wherever a message takes text.
inline const char* for_printf(const std::string& text) { return text.c_str(); }
template <class T>
T for_printf(T value)
{
    return value;
}

template <class Format, class... Values>
void log_values(Level level, const char* file, int line, const Format& format, Values... values)
{
    // Clang warns of a format that is no literal, unless an argument follows it.
    log(level, file, line, for_printf(format), for_printf(values)..., 0);
}

// Some operators leave out the first argument, so that their message is taken for it.
inline void log_values(Level, const char*, int) {}

inline std::string as_text(const char* text) { return text ? text : "null"; }
inline std::string as_text(const std::string& text) { return text; }
inline std::string as_text(int64_t number) { return std::to_string(number); }

// `form` has a %s for each value.
template <class... Values>
void log_invalid(const char* file, int line, const char* form, const Values&... values)
{
    log(ERROR_LEVEL, file, line, form, as_text(values).c_str()...);
}

}  // namespace spmd::host

// The arguments of a message that is not logged are not evaluated.
#define SPMD_LOG_AT(level, who, ...)                                                          \
    do {                                                                                      \
        if (::spmd::host::is_logged(::spmd::host::level))                                     \
            ::spmd::host::log_values(::spmd::host::level, __FILE__, __LINE__, ##__VA_ARGS__); \
    } while (0)

#define OP_LOGD(...) SPMD_LOG_AT(DEBUG_LEVEL, __VA_ARGS__)
#define OP_LOGI(...) SPMD_LOG_AT(INFO_LEVEL, __VA_ARGS__)
#define OP_LOGW(...) SPMD_LOG_AT(WARNING_LEVEL, __VA_ARGS__)
#define OP_LOGE(...) SPMD_LOG_AT(ERROR_LEVEL, __VA_ARGS__)
#define OP_EVENT OP_LOGI
#define OP_LOGE_WITHOUT_REPORT OP_LOGE

#define OP_CHECK_IF(is_wrong, log, ...) \
    do {                                \
        if (is_wrong) {                 \
            log;                        \
            __VA_ARGS__;                \
        }                               \
    } while (0)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)

// The arguments of these are the parameter's name, what it is, and then what it should be or why that is wrong.
#define SPMD_LOG_EXPECTED(what, who, ...) \
    ::spmd::host::log_invalid(__FILE__, __LINE__, "the " what " of %s is %s, and should be %s", __VA_ARGS__)
#define SPMD_LOG_REASON(what, who, ...) \
    ::spmd::host::log_invalid(__FILE__, __LINE__, "invalid " what " of %s (%s): %s", __VA_ARGS__)

#define OP_LOGE_FOR_INVALID_DTYPE(...) SPMD_LOG_EXPECTED("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) SPMD_LOG_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(...) SPMD_LOG_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) SPMD_LOG_EXPECTED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) SPMD_LOG_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) SPMD_LOG_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) SPMD_LOG_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) SPMD_LOG_EXPECTED("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(...) SPMD_LOG_EXPECTED("tensor count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) SPMD_LOG_REASON("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) SPMD_LOG_REASON("types", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) SPMD_LOG_REASON("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) SPMD_LOG_REASON("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) SPMD_LOG_REASON("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) SPMD_LOG_REASON("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) SPMD_LOG_REASON("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) SPMD_LOG_REASON("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) SPMD_LOG_REASON("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) SPMD_LOG_REASON("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) SPMD_LOG_REASON("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) SPMD_LOG_REASON("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) SPMD_LOG_REASON("tensor counts", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPESIZE
#define OP_LOGE_WITH_INVALID_ATTR_SIZE OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_WITH_INVALID_INPUT(who, name) OP_LOGE(who, "%s is missing or invalid", name)

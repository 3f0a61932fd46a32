#include "graph/utils/type_utils.h"

#include <map>

namespace ge {
namespace {

#define SPMD_NAME(name, number) {name, #name},
const std::map<DataType, const char*>& type_names()
{
    static const std::map<DataType, const char*> names = {SPMD_DATA_TYPES(SPMD_NAME) SPMD_GRAPH_DATA_TYPES(SPMD_NAME)};
    return names;
}

const std::map<Format, const char*>& format_names()
{
    static const std::map<Format, const char*> names = {SPMD_FORMATS(SPMD_NAME)};
    return names;
}
#undef SPMD_NAME

// 0 if it has no size.
int bits_of(DataType type)
{
    // clang-format off
    switch (type) {
        case DT_UINT1: return 1;
        case DT_INT2: case DT_UINT2: return 2;
        case DT_INT4: case DT_FLOAT4_E2M1: case DT_FLOAT4_E1M2: return 4;
        case DT_FLOAT6_E3M2: case DT_FLOAT6_E2M3: return 6;
        case DT_INT8: case DT_UINT8: case DT_BOOL: case DT_QINT8: case DT_QUINT8: case DT_HIFLOAT8:
        case DT_FLOAT8_E5M2: case DT_FLOAT8_E4M3FN: case DT_FLOAT8_E8M0: return 8;
        case DT_FLOAT16: case DT_BF16: case DT_INT16: case DT_UINT16: case DT_QINT16: case DT_QUINT16: return 16;
        case DT_FLOAT: case DT_INT32: case DT_UINT32: case DT_QINT32: case DT_COMPLEX32: return 32;
        case DT_DOUBLE: case DT_INT64: case DT_UINT64: case DT_COMPLEX64: return 64;
        case DT_COMPLEX128: return 128;
        default: return 0;
    }
    // clang-format on
}

}  // namespace

int GetSizeByDataType(DataType type)
{
    const int bits = bits_of(type);
    if (bits == 0) return -1;
    return bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t count, DataType type)
{
    const __int128 bytes = (__int128(count) * bits_of(type) + 7) / 8;
    return count < 0 || bits_of(type) == 0 || bytes > INT64_MAX ? -1 : int64_t(bytes);
}

const char* GetFormatName(Format format)
{
    const auto found = format_names().find(Format(GetPrimaryFormat(format)));
    return found == format_names().end() ? "RESERVED" : found->second + sizeof "FORMAT";
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length)
{
    if (bits_of(type) == 0) return false;
    length = GetSizeByDataType(type);
    return true;
}

std::string TypeUtils::DataTypeToSerialString(DataType type)
{
    const auto found = type_names().find(type);
    return found == type_names().end() ? "UNDEFINED" : found->second;
}

DataType TypeUtils::SerialStringToDataType(const std::string& name)
{
    for (const auto& [type, known] : type_names()) {
        if (name == known) return type;
    }
    return DT_UNDEFINED;
}

Format TypeUtils::SerialStringToFormat(const std::string& name)
{
    for (const auto& [format, known] : format_names()) {
        if ("FORMAT_" + name == known) return format;
    }
    return FORMAT_RESERVED;
}

}  // namespace ge

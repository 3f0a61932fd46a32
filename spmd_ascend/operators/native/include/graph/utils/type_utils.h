// The sizes and the names of element types, and the names of formats.
#pragma once
#include <stdint.h>

#include <string>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/types.h"

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;

constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
inline const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM}, UNKNOWN_RANK = {UNKNOWN_DIM_NUM};
constexpr int32_t kDataTypeSizeBitOffset = 1000;

// Its bytes, or -1 if it has no size. For a type narrower than a byte, it is kDataTypeSizeBitOffset plus its bits.
int GetSizeByDataType(DataType type);

// Of that many elements, or -1.
int64_t GetSizeInBytes(int64_t count, DataType type);

// As in "NCHW".
const char* GetFormatName(Format format);

// The upper bytes of a format's number may hold a group count, and the like.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return (format >> 8) & 0xFFFF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format) > 0; }

class TypeUtils {
public:
    static bool GetDataTypeLength(DataType type, uint32_t& length);

    // As in "DT_FLOAT".
    static std::string DataTypeToSerialString(DataType type);
    static DataType SerialStringToDataType(const std::string& name);
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
    static Format SerialStringToFormat(const std::string& name);
    static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }

    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static AscendString FormatToAscendString(Format format) { return GetFormatName(format); }
    static DataType AscendStringToDataType(const AscendString& name)
    {
        return SerialStringToDataType(name.GetString());
    }
    static Format AscendStringToFormat(const AscendString& name) { return SerialStringToFormat(name.GetString()); }
};

}  // namespace ge

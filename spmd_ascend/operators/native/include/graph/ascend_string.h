// The string of the graph's interfaces.
#pragma once
#include <functional>
#include <string>

namespace ge {

class AscendString {
public:
    AscendString() = default;
    AscendString(const char* text) : text(text ? text : "") {}
    AscendString(const char* text, size_t length) : text(text, length) {}

    const char* GetString() const { return text.c_str(); }
    size_t GetLength() const { return text.size(); }
    size_t Find(const AscendString& part) const { return text.find(part.text); }
    size_t Hash() const { return std::hash<std::string>()(text); }

    bool operator==(const AscendString& other) const { return text == other.text; }
    bool operator!=(const AscendString& other) const { return text != other.text; }
    bool operator<(const AscendString& other) const { return text < other.text; }
    bool operator>(const AscendString& other) const { return text > other.text; }
    bool operator<=(const AscendString& other) const { return text <= other.text; }
    bool operator>=(const AscendString& other) const { return text >= other.text; }

private:
    std::string text;
};

}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
    size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};

#include <utility>

#include "ascendc/host_api/tiling/template_argument.h"
#include "process.h"

namespace spmd::host {
namespace {

// Of the first key that could not be packed.
std::optional<Packed> key_mistake;

// The first and the last value of each run, in the order of the declaration.
using Runs = std::vector<std::pair<uint64_t, uint64_t>>;

Runs runs_of(const KeyParameter& parameter)
{
    const std::vector<KeyNumber>& declared = parameter.declared;
    Runs runs;
    size_t next = parameter.is_indexed ? 1 : 0;
    if (parameter.is_indexed && declared.size() > 1 && declared[0].value != ASCENDC_TPL_UI_LIST) {
        for (next = 2; runs.size() < declared[1].value && next + 1 < declared.size(); next += 2) {
            runs.emplace_back(declared[next].value, declared[next + 1].value);
        }
    }
    for (; next < declared.size(); ++next) runs.emplace_back(declared[next].value, declared[next].value);
    return runs;
}

// What stands for the value in a key. It is nothing if the value is not declared.
std::optional<uint64_t> code_of(const KeyParameter& parameter, uint64_t value)
{
    uint64_t before = 0;
    for (const auto& [first, last] : runs_of(parameter)) {
        if (first <= value && value <= last) return parameter.is_indexed ? before + (value - first) : value;
        if (!parameter.is_indexed && first == ANY_KEY_VALUE) return value;
        before += last - first + 1;
    }
    return std::nullopt;
}

}  // namespace

uint64_t pack_key(const std::vector<KeyParameter>& parameters, const std::vector<KeyNumber>& arguments,
                  const char* file, int line)
{
    const auto fail = [&](const char* reason, const std::vector<Packed>& facts) {
        if (!key_mistake) key_mistake.emplace(Packed::tuple({file, line, reason, facts}));
        return UINT64_MAX;
    };
    if (arguments.size() != parameters.size()) return fail("count", {arguments.size(), parameters.size()});
    uint64_t key = 0, used_bits = 0;
    for (size_t index = 0; index < parameters.size(); ++index) {
        const KeyParameter& parameter = parameters[index];
        const uint64_t value = arguments[index].value, bits = parameter.bits.value;
        const std::optional<uint64_t> code = code_of(parameter, value);
        if (!code) {
            const auto pack_run = [](const auto& run) { return Packed::tuple({run.first, run.second}); };
            return fail("undeclared", {parameter.name, value, Packed::list(runs_of(parameter), pack_run)});
        }
        if (bits > 64 - used_bits) return fail("too long", {parameter.name, used_bits + bits});
        if (bits < 64 && *code >> bits) return fail("too narrow", {parameter.name, value, bits});
        if (bits > 0) key |= *code << used_bits;
        used_bits += bits;
    }
    return key;
}

Packed take_key_mistake() { return std::exchange(key_mistake, std::nullopt).value_or(Packed()); }

}  // namespace spmd::host

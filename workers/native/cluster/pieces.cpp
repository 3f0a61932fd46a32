#include "pieces.h"

#include <cstring>

#include "atomics.h"

namespace spmd::cluster {
namespace {

template <typename T>
T take(const char*& from)
{
    T value;
    std::memcpy(&value, from, sizeof value);
    from += sizeof value;
    return value;
}

void fill(char* to, uint64_t pattern, uint32_t bytes)
{
    uint32_t done = 0;
    for (; done + sizeof pattern <= bytes; done += sizeof pattern) std::memcpy(to + done, &pattern, sizeof pattern);
    std::memcpy(to + done, &pattern, bytes - done);
}

void apply_atomic(char* to, uint32_t code, uint64_t operand)
{
    const AtomicRule& rule = atomic_rule(code);
    uint64_t value = 0;
    std::memcpy(&value, to, rule.bytes);
    value = rule.apply(value, operand);
    std::memcpy(to, &value, rule.bytes);
}

}  // namespace
}  // namespace spmd::cluster

extern "C" void spmd_apply_piece(char* page, const char* piece, size_t bytes)
{
    using namespace spmd::cluster;
    for (const char* end = piece + bytes; piece < end;) {
        const Head head = take<Head>(piece);
        char* to = page + head.offset;
        switch (head.form) {
            case spmd::PieceForm::Run:
                std::memcpy(to, piece, head.length);
                piece += head.length;
                break;
            case spmd::PieceForm::Fill: fill(to, take<uint64_t>(piece), head.length); break;
            case spmd::PieceForm::Line:
                for (uint64_t mask = take<uint64_t>(piece); mask != 0; mask &= mask - 1) {
                    to[__builtin_ctzll(mask)] = *piece++;
                }
                break;
            case spmd::PieceForm::Atomic: apply_atomic(to, head.length, take<uint64_t>(piece)); break;
        }
    }
}

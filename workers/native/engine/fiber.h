// Stacks, switching between them, and walking them. x86-64 only.
//
// A fiber's context is three registers: the stack pointer, the frame pointer and the next instruction. The switch
// declares all others as clobbered, so the compiler saves only those that are in use. All code keeps frame pointers,
// which lets the call stack of a fiber that is switched out be read by following them.
#pragma once
#include <cstddef>
#include <cstdint>

#include "spmd/abi/engine.h"

namespace spmd {

// Pages between two regions that no access is allowed to.
class GuardedMemory {
public:
    GuardedMemory(size_t bytes, size_t guard_bytes);
    GuardedMemory(const GuardedMemory&) = delete;
    ~GuardedMemory();

    char* begin() const { return start; }
    char* end() const { return start + bytes; }

private:
    char* start;
    size_t bytes, guard_bytes;
};

struct Stack : GuardedMemory {
    static constexpr size_t BYTES = STACK_BYTES, GUARD_BYTES = 1 << 16;
    Stack() : GuardedMemory(BYTES, GUARD_BYTES) {}
};

struct Context {
    char* sp;
    void* fp;
    void* ip;

    // `entry` must not return. Its null return address and frame pointer end every walk of the stack.
    static Context starting(void (*entry)(), const Stack& stack)
    {
        char* sp = stack.end() - sizeof(void*);
        *reinterpret_cast<void**>(sp) = nullptr;
        return {sp, nullptr, reinterpret_cast<void*>(entry)};
    }
};

// No call and no return, so the processor's return predictor stays in step. The engine is built with no red zone.
__attribute__((always_inline)) inline void switch_context(Context* from, const Context* to)
{
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "mov %%rsp, (%0)\n"
        "mov %%rbp, 8(%0)\n"
        "mov %%rax, 16(%0)\n"
        "mov (%1), %%rsp\n"
        "mov 8(%1), %%rbp\n"
        "jmp *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
          "memory", "cc");
}

// Code addresses, innermost first. Each lies within the instruction that was running.
struct Trace {
    static constexpr int DEPTH = 24;
    uintptr_t addresses[DEPTH];
    int count = 0;

    void add(uintptr_t address)
    {
        if (count < DEPTH) addresses[count++] = address;
    }

    // Follows frame pointers for as long as they stay on `stack`.
    static Trace walk(const void* fp, const Stack& stack);
};

}  // namespace spmd

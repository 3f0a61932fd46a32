// The host's side of a launch. `k<<<parts>>>(args)` is rewritten to
// `(spmd::configure(parts), k(args), SPMD_LAUNCHED)`, and on the host k's body becomes a call of spmd_launch.
#pragma once
#include <type_traits>

#include "spmd/abi/engine.h"
#include "spmd/language/qualifiers.h"

namespace spmd {

// The parts as written: which of them is what depends on the kernel, and the host runtime decides.
struct LaunchParts {
    uint32_t count;
    bool third_is_stream;
    int64_t values[4][3];
};

}  // namespace spmd

extern "C" {
void spmd_configure(const spmd::LaunchParts* parts) noexcept;
void spmd_launch(const char* kernel, const void* arguments, size_t bytes) noexcept;
uint32_t spmd_launched() noexcept;
}

namespace spmd {

// Sizes keep 64 bits and their sign, so that a refusal can quote what the program asked for.
struct LaunchPart {
    int64_t values[3];
    bool is_pointer = false;

    template <typename T, typename = decltype(static_cast<int64_t>(T()))>
    LaunchPart(T size) : values{static_cast<int64_t>(size), 1, 1}
    {
    }
    LaunchPart(dim3 size) : values{size.x, size.y, size.z} {}
    LaunchPart(int64_t x, int64_t y, int64_t z = 1) : values{x, y, z} {}
    LaunchPart(void* stream) : values{reinterpret_cast<int64_t>(stream), 1, 1}, is_pointer(true) {}
    LaunchPart(decltype(nullptr)) : LaunchPart(static_cast<void*>(nullptr)) {}

    // A class that holds a stream, as torch_npu's NPUStream does.
    template <typename T, std::enable_if_t<std::is_class_v<T> && std::is_convertible_v<const T&, void*>, int> = 0>
    LaunchPart(const T& holder) : LaunchPart(static_cast<void*>(holder))
    {
    }
};

inline void configure_parts(uint32_t count, LaunchPart a, LaunchPart b, LaunchPart c, LaunchPart d) noexcept
{
    LaunchParts parts{count, c.is_pointer, {}};
    const LaunchPart* given[] = {&a, &b, &c, &d};
    for (int i = 0; i < 4; ++i) __builtin_memcpy(parts.values[i], given[i]->values, sizeof parts.values[i]);
    spmd_configure(&parts);
}

// Only in a file that ascendc_library builds does a launch have a value, which is its code.
#ifdef SPMD_LAUNCH_GIVES_CODE
#define SPMD_LAUNCHED ::spmd_launched()
#else
#define SPMD_LAUNCHED void(::spmd_launched())
#endif

inline void configure(LaunchPart a) noexcept { configure_parts(1, a, 0, 0, 0); }
inline void configure(LaunchPart a, LaunchPart b) noexcept { configure_parts(2, a, b, 0, 0); }
inline void configure(LaunchPart a, LaunchPart b, LaunchPart c) noexcept { configure_parts(3, a, b, c, 0); }
inline void configure(LaunchPart a, LaunchPart b, LaunchPart c, LaunchPart d) noexcept
{
    configure_parts(4, a, b, c, d);
}

// The launchers that ascendc_library makes take each pointer as void*, so any pointer fits any other.
template <typename Pointer>
struct AnyPointer {
    Pointer value;

    AnyPointer(Pointer given) : value(given) {}
    template <typename T, typename = std::enable_if_t<!std::is_const_v<T> && !std::is_function_v<T>>>
    AnyPointer(T* given) : value(static_cast<Pointer>(static_cast<void*>(given)))
    {
    }
    operator Pointer() const { return value; }
};

template <typename... Parameters>
struct ConvertingKernel {
    void (*kernel)(Parameters...);

    SPMD_TAG("launches-kernel")
    void operator()(
        std::conditional_t<std::is_pointer_v<Parameters>, AnyPointer<Parameters>, Parameters>... arguments) const
    {
        kernel(arguments...);
    }
};

// spmd_ascend/compiler/dialects/repairs.py puts this around a kernel whose launch clang has refused.
template <typename... Parameters>
ConvertingKernel<Parameters...> converting(void (*kernel)(Parameters...))
{
    return {kernel};
}

}  // namespace spmd

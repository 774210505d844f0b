// The C entry through which Python launches a kernel: its arguments come as `cuLaunchKernel` takes them.
#pragma once

#include <type_traits>
#include <utility>

#include "grid.h"

namespace cuferry::cpu {

/// An aligned copy of one argument's bytes. No constructor runs, as none does on the way to a GPU.
template <size_t Index, class T>
struct argument {
    using stored = std::conditional_t<std::is_reference_v<T>, std::remove_reference_t<T>*, T>;

    alignas(stored) unsigned char bytes[sizeof(stored)];

    explicit argument(void** params) { __builtin_memcpy(bytes, params[Index], sizeof bytes); }

    decltype(auto) get() {
        stored& value = *reinterpret_cast<stored*>(bytes);
        if constexpr (std::is_reference_v<T>)
            return static_cast<T>(*value);
        else
            return (value);
    }
};

template <auto Kernel, class... Arguments>
struct bound_kernel : Arguments... {
    explicit bound_kernel([[maybe_unused]] void** params) : Arguments(params)... {}
    void operator()() { Kernel(Arguments::get()...); }
};

template <auto Kernel, class... Parameters, size_t... Index>
int enter(void (*)(Parameters...), std::index_sequence<Index...>, dim3 grid, dim3 block,
          unsigned shared_bytes, void** params, bool cooperative) {
    if constexpr (((std::is_reference_v<Parameters> || std::is_constructible_v<Parameters, Parameters&>) &&
                   ...))
        return run(grid, block, shared_bytes, bound_kernel<Kernel, argument<Index, Parameters>...>(params),
                   cooperative);
    else
        return not_supported;
}

template <class... Parameters>
std::index_sequence_for<Parameters...> parameter_indices(void (*)(Parameters...));

} // namespace cuferry::cpu

/// Exports as `name` a variable with internal linkage. That its address escapes keeps it from being folded.
#define CUFERRY_CPU_EXPORT(name, symbol, ...)                                                                \
    __attribute__((used)) static auto* cuferry_keep_##name = __VA_ARGS__;                                    \
    asm(".globl " #name "\n.set " #name ", " #symbol)

/// Exports `name`, which launches the kernel whose address follows.
#define CUFERRY_CPU_ENTRY(name, ...)                                                                         \
    extern "C" __attribute__((visibility("default"))) int name(                                              \
        const unsigned* cuferry_grid, const unsigned* cuferry_block, unsigned cuferry_shared,                \
        void** cuferry_params, bool cuferry_cooperative) {                                                   \
        return cuferry::cpu::enter<__VA_ARGS__>(__VA_ARGS__,                                                 \
                                                decltype(cuferry::cpu::parameter_indices(__VA_ARGS__))(),    \
                                                {cuferry_grid[0], cuferry_grid[1], cuferry_grid[2]},         \
                                                {cuferry_block[0], cuferry_block[1], cuferry_block[2]},      \
                                                cuferry_shared, cuferry_params, cuferry_cooperative);        \
    }

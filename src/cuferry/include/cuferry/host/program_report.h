// Where the checked kernels of a C++ program leave their report. Each source file has its own device code,
// and so its own report.
#pragma once

#include "../engine/bad_access_text.h"
#include "../error.h"

#ifdef CUFERRY_CPU
#include "../cpu/shim.h"
#endif

namespace cuferry::detail {

struct program_report {
    bad_access first;
    /// The number of the kernel that `cuferry::launch` is running, or 0.
    unsigned launch;
    /// As in a `launch_label`.
    unsigned cooperative;
};

/// An entry in the list of the program's reports.
struct listed_report {
    static inline const listed_report* all = nullptr;

    /// Gives its address on the current device, or null if that has no code for the file.
    void* (*const locate)();
    /// Gives the kernel of its `cooperative_mark`. The CPU back end needs none.
    void* (*const counter)();
    const listed_report* const next = all;

    listed_report(void* (*find)(), void* (*find_counter)()) : locate(find), counter(find_counter) {
        all = this;
    }
};

#if defined(CUFERRY_CPU)
inline program_report own_report;
inline const listed_report own_entry([]() -> void* { return &own_report; }, nullptr);
#elif defined(__CUDACC__)
static __device__ program_report own_report;
static void* locate_own_report() {
    void* found = nullptr;
    return cudaGetSymbolAddress(&found, own_report) == cudaSuccess ? found : (cudaGetLastError(), nullptr);
}
static __global__ void mark_cooperative(int change) { atomicAdd(&own_report.cooperative, change); }
static void* locate_own_counter() {
    cudaFunction_t found = nullptr;
    cudaGetFuncBySymbol(&found, reinterpret_cast<const void*>(mark_cooperative));
    return found;
}
static const listed_report own_entry(locate_own_report, locate_own_counter);
#endif

/// The host uses views too, of managed memory and of mirrors.
inline void refuse_outside_kernels(const bad_access& found) {
#ifdef CUFERRY_CPU
    if (cpu::launching) return;
#endif
    throw error("on the host: " + mistake_in(found, "") + ".");
}

} // namespace cuferry::detail

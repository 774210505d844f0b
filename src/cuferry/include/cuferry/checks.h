// The checks that CUFERRY_CHECKED puts into the views. Without it they are nothing.
//
// A thread that fails one ends there. To go on it would need a made-up element, which could reach real data.
#pragma once

#ifndef CUFERRY_CHECKED

#define CUFERRY_REQUIRE(sound, what, index, size, more, data, view) void(0)

#else

#include "bad_access.h"

#if defined(CUFERRY_MODULE) || defined(__CUDACC_RTC__)
extern "C" {
__device__ cuferry::detail::launch_label cuferry_launch_label;
#ifndef CUFERRY_CPU
#ifndef __CUDACC_RTC__
__attribute__((weak)) // Several such files may be linked into one program.
#endif
__global__ void cuferry_mark_cooperative(int change) {
    atomicAdd(&cuferry_launch_label.cooperative, change);
}
#endif
}
#else
#include "host/program_report.h"
#endif

/// An expression, so that a C++11 `constexpr` function can hold it. `view` points to the view.
#define CUFERRY_REQUIRE(sound, what, index, size, more, data, view)                                          \
    (__builtin_expect(bool(sound), 1)                                                                        \
         ? void(0)                                                                                           \
         : ::cuferry::detail::stop_thread(::cuferry::detail::asked::what, size_t(index), size_t(size), more, \
                                          data, ::cuferry::detail::place_of(view), sizeof *(view)))

#ifdef __CUDACC__
#define CUFERRY_COLD __noinline__
#else
#define CUFERRY_COLD __attribute__((noinline, cold))
#endif

namespace cuferry {
namespace detail {

/// A view's address tells empty rows apart. That of a thread's own copy would keep it out of registers.
CUFERRY_HD inline const void* place_of(const void* view) {
#if defined(__CUDA_ARCH__) && !defined(CUFERRY_CPU)
    // CUDA 12.9 and 13.0 can abort when they trace the argument back to a typed pointer. A choice stops them.
    unsigned never;
    asm("mov.u32 %0, 0;" : "=r"(never));
    return __isGlobal(never ? nullptr : view) ? view : nullptr;
#else
    return view;
#endif
}

template <class Position, class Extent>
CUFERRY_HD void note_position(volatile bad_access& to, int which, const Position& at, const Extent& in) {
    to.position[which][0] = at.x;
    to.position[which][1] = at.y;
    to.position[which][2] = at.z;
    to.rank[which] = in.z > 1 ? 3 : in.y > 1 ? 2 : 1;
}

#if defined(__CUDA_ARCH__) && !defined(CUFERRY_CPU)
/// Barriers do not wait for a thread that has ended, but `grid.sync()` waits for each block's first for ever.
__device__ inline bool other_blocks_may_wait(const launch_label& label) {
    if ((threadIdx.x | threadIdx.y | threadIdx.z) || (gridDim.x | gridDim.y | gridDim.z) == 1) return false;
    if (label.launch || label.cooperative) return label.cooperative;
    // The launch is not cuferry's. These registers hold the address of the counter of `grid.sync()`. They are
    // 0 until the first cooperative launch, but the driver leaves them set for the ordinary ones after it.
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    return high | low;
}

__device__ inline void stop_grid(const volatile bad_access& report) {
    // The thread that failed first may still be writing. It ends with the ranks, which the host may clear.
    for (int tries = 1 << 20; tries && !report.rank[1];) --tries;
#if !defined(CUFERRY_MODULE) && !defined(__CUDACC_RTC__)
    // A program's report lies in device memory, and is lost with it.
    __assert_fail(
        "cuferry: a bad access by the first thread of a block, in a launch that may be cooperative. "
        "If it is not, run it alone with cuferry::launch to learn more",
        __FILE__, __LINE__, "a kernel");
#endif
    __trap();
}
#endif

[[noreturn]] CUFERRY_COLD CUFERRY_HD inline void stop_thread(asked what, size_t index, size_t size,
                                                             size_t more, const volatile void* data,
                                                             const void* view, unsigned view_bytes) {
#if !defined(__CUDA_ARCH__) && !defined(CUFERRY_MODULE)
    refuse_outside_kernels({1, 0, what, index, size, more, size_t(data), size_t(view), view_bytes, {}, {}});
#endif
#if defined(__CUDA_ARCH__) || defined(CUFERRY_CPU)
#if defined(CUFERRY_MODULE) || defined(__CUDACC_RTC__)
    const launch_label label = cuferry_launch_label;
#else
    const launch_label label = {&own_report.first, own_report.launch, own_report.cooperative};
#endif
    // Nobody would hear of it, as when another library launches the kernel.
    if (!label.report) __trap();
#ifndef CUFERRY_CPU
    // An atomic that may be in any address space takes several more registers, from every checked kernel.
    __builtin_assume(__isGlobal(label.report));
#endif
    if (atomicAdd(&label.report->count, 1ULL) == 0) {
        // One store after another needs few registers, and every kernel must have as many as this does.
        volatile bad_access& to = *label.report;
        to.launch = label.launch;
        to.what = what;
        to.index = index;
        to.size = size;
        to.more = more;
        to.data = size_t(data);
        to.view = size_t(view);
        to.view_bytes = view_bytes;
        note_position(to, 0, blockIdx, gridDim);
        note_position(to, 1, threadIdx, blockDim);
    }
    __threadfence_system();
#ifdef CUFERRY_CPU
    cpu::end_thread();
#else
    if (other_blocks_may_wait(label)) stop_grid(*label.report);
    asm volatile("exit;" ::: "memory");
#endif
#endif
    __builtin_unreachable();
}

} // namespace detail
} // namespace cuferry

#endif

/// For the methods of a view that has `data_`.
#define CUFERRY_REQUIRE_INDEX(what, index, size)                                                             \
    CUFERRY_REQUIRE(size_t(index) < (size), what, index, size, 0, data_, this)

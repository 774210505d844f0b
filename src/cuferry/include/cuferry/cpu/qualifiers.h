// CUDA's keywords.
#pragma once

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

// Empty, because the standard library writes `__attribute__((__noinline__))`.
#define __noinline__

// Unlike `static`, this may follow `extern` or `static`. All threads of a block share one host thread.
#define __shared__ thread_local

#ifdef CUFERRY_CPU_LIST_KERNELS
// The one attribute that leaves a list of functions in the object file, templates and static ones included.
#define __global__ __attribute__((used, patchable_function_entry(1)))
#elif defined(CUFERRY_MODULE)
#define __global__ __attribute__((used))
#else
#define __global__
#endif

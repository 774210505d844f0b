// What nvcc accepts, and clang only with help.
#include <omp.h>

#include <algorithm>

#include "prelude.h"

struct Barrier { int count; __device__ Barrier() : count(0) {} };
__global__ void child(int* p) { *p = min(*p, 2u) + rsqrtf(*p); }
__global__ void parent(int* p) {
    __shared__ Barrier barrier;
    child<<<1, 1>>>(p);
    *p = __nv_atomic_fetch_add(p, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
}
__device__ int peek(int* p) { return __nv_atomic_load_n(p, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE); }
__host__ __device__ float both(float x) { return max(x, 1.0) + rsqrtf(x); }

int host_math(int n, size_t m) { return max(n, 1) + min(m, 2ul) + time(nullptr) + rsqrt(2.0) + omp_get_thread_num(); }
enum { kLeast = 2 };
int with_an_enum(int n) { return max(n, kLeast); }
int with_the_standard_ones(int n) {
    using namespace std;
    return max(n, 1) + min(n, 2u);
}

void launch_as_visual_studio_formats_it(int n) {
    child << <1, (n >> 1) >> > (&n);  // expect: host-pointer-to-kernel
}

void loop_on_the_device() {
    float* d;
    OK(cudaMalloc(&d, 8 * sizeof(float)));
#pragma acc parallel loop deviceptr(d)
    for (int i = 0; i < 8; ++i) d[i] = 0;
}

// Code that differs between the host pass and the device pass.
#include <nv/target>

#include "prelude.h"

#ifdef __CUDA_ARCH__
#define ON_GPU
#define PICK(here, there) there
#define BOTH __host__ __device__
constexpr bool kOnGpu = true;
__host__ __device__ float* either(float* here, float* there) { return there; }
#else
#define PICK(here, there) here
#define BOTH __host__ __device__
constexpr bool kOnGpu = false;
__host__ __device__ float* either(float* here, float* there) { return here; }
#endif
#define CURRENT(pair) PICK((pair).host, (pair).device)

struct Pair {
    float *host, *device;
    BOTH float* direct() const {
#ifdef __CUDA_ARCH__
        return device;
#else
        return host;
#endif
    }
    BOTH float& falls_through(int i) const {
#if defined(ON_GPU)
        return device[i];
#endif
        return host[i];
    }
    BOTH void settle() {
#ifdef __CUDA_ARCH__
        host = device;
#endif
    }
    BOTH float* by_macro() const { return CURRENT(*this); }
    BOTH float* by_constant() const { return kOnGpu ? device : host; }
    BOTH float* by_target() const { NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return device;), (return host;)) }
    BOTH float* always_host() const { return host; }
};

__global__ void accessors(Pair pair) {
    pair.direct()[0] = pair.falls_through(1) = pair.by_macro()[2] = 1;
    pair.by_constant()[0] = pair.by_target()[1] = either(pair.host, pair.device)[2] = 1;
    pair.settle();
    pair.host[0] = 1;
}
__global__ void in_the_kernel(float* host, float* device) { PICK(host, device)[0] = 1; }
__global__ void after_an_accessor(Pair pair) {
    pair.direct()[0] = 1;
    pair.always_host()[0] = 1;
}
__global__ void before_the_test(float* data) {
    data[0] = 1;
#if __CUDA_ARCH__ >= 800
    __nanosleep(1);
#endif
}

void launches() {
    Pair pair{new float[32]};
    OK(cudaMalloc(&pair.device, 32 * sizeof(float)));
    accessors<<<1, 1>>>(pair);
    in_the_kernel<<<1, 1>>>(pair.host, pair.device);
    after_an_accessor<<<1, 1>>>(pair);     // expect: host-pointer-to-kernel
    before_the_test<<<1, 1>>>(pair.host);  // expect: host-pointer-to-kernel
    pair.direct()[0] = 1;
}

#include <cuferry/cpu/shim.h>

#include <cuda_fp16.h>

__global__ void reverse(__half* values) {
    __shared__ __half copy[8];
    copy[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = copy[7 - threadIdx.x];
}

int reversed_first() {
    __half values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    cuferry::cpu::run(1, 8, 0, [&] { reverse(values); });
    return __half2int_rn(values[0]);
}

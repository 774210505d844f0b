// In this folder, a line that ends in `// expect: RULE` has that finding, and no other line has any.
#pragma once
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

inline void verify(cudaError_t status, const char* what) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(status));
        std::exit(1);
    }
}
#define OK(call) verify((call), #call)
#define UP cudaMemcpyHostToDevice
#define DOWN cudaMemcpyDeviceToHost

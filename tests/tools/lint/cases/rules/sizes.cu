#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "prelude.h"

#define LENGTH 256
struct Particle { float x, y, z; int id; };
struct Header { int kind; };
struct Packet : Header { double payload[6]; };
struct Params { int steps; double dt; };
__constant__ float taps[32];
__global__ void fill(float* p, int n) { if (threadIdx.x < n) p[threadIdx.x] = 0; }

void counts(int n, int rows, int cols, float* h, std::vector<int>& v, int* d_int, cudaStream_t s) {
    float *d, *grid;
    OK(cudaMalloc(&d, n * sizeof(float)));
    OK(cudaMemcpyAsync(h, d, n, DOWN, s));  // expect: element-count-as-bytes
    OK(cudaMemset(d, 0, n));  // expect: element-count-as-bytes
    OK(cudaMalloc(&grid, sizeof(float) * rows * cols));
    size_t size = rows * cols;
    OK(cudaMemsetAsync(grid, 0, size, s));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d_int, v.data(), v.size(), UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, h, n * 4, UP));
    OK(cudaMemcpy(d, h, n / 2 * sizeof(float), UP));
    size *= sizeof(float);
    OK(cudaMemset(grid, 0, size));
}

void constant_counts(float* d, unsigned char* d_mask) {
    float h[LENGTH], coefficients[32];
    unsigned char mask[LENGTH];
    OK(cudaMemcpy(d, h, LENGTH, UP));  // expect: element-count-as-bytes
    OK(cudaMemcpyToSymbol(taps, coefficients, 32));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, h, sizeof h / sizeof h[0], UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d_mask, mask, LENGTH, UP));
    OK(cudaMemcpy(d, h, 1024, UP));
    OK(cudaMemcpy(h, d, 4, DOWN));
    std::array<float, 20> fixed;
    OK(cudaMemcpy(d, fixed.data(), fixed.size(), UP));  // expect: element-count-as-bytes
    float* scratch;
    OK(cudaMalloc(&scratch, 256));
    OK(cudaMalloc(&scratch, LENGTH));  // expect: element-count-as-bytes
}

void allocation_in_elements(int n) {
    float* h = new float[n];
    float* d;
    OK(cudaMalloc((void**)&d, n));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, h, n, UP));  // expect: element-count-as-bytes
}

void allocation_for_a_kernel(int n) {
    float* d;
    OK(cudaMallocManaged(&d, n));  // expect: element-count-as-bytes
    fill<<<1, 256>>>(d, n);
}

void count_from_a_loop(float* d, float* h, int n) {
    for (int i = 0; i < n; ++i) h[i] = i;
    OK(cudaMemcpy(d, h, n, UP));  // expect: element-count-as-bytes
}

void unknown_size(float* d, float* h, size_t size) {
    OK(cudaMalloc(&d, size));
    OK(cudaMemcpy(d, h, size, UP));
    OK(cudaMemcpy(d, h, size * sizeof(char), UP));
}

void pointer_sizes(float* d, float* h, float array[64], Particle* p, Particle* d_p, int n) {
    OK(cudaMemcpy(d, h, sizeof(h), UP));  // expect: sizeof-pointer
    OK(cudaMemcpy(d, array, sizeof(array), UP));  // expect: sizeof-pointer
    OK(cudaMemcpy(d, h, n * sizeof(float*), UP));  // expect: sizeof-pointer
    OK(cudaMemset(d_p, 0, sizeof d_p));  // expect: sizeof-pointer
    OK(cudaMemcpy(d_p, p, sizeof(Particle*), UP));  // expect: sizeof-pointer
    OK(cudaMalloc(&d_p, n * sizeof(d_p)));  // expect: sizeof-pointer
    OK(cudaMalloc(&d_p, n * sizeof(*d_p)));
    OK(cudaMemcpy(d, array, 64 * sizeof(array[0]), UP));
}

void pointer_size_of_doubles(int n, double* h, double* d_unknown) {
    double *many, *one;
    OK(cudaMalloc(&many, n * sizeof(double)));
    OK(cudaMalloc(&one, sizeof(double)));
    OK(cudaMemcpy(many, h, sizeof(h), UP));  // expect: sizeof-pointer
    OK(cudaMemcpy(h, one, sizeof(one), DOWN));
}

void other_types(double* d, double* h, float* d_f, float* h_f, Particle* d_p, Particle* p, float3* d_3, int n) {
    OK(cudaMemcpy(d, h, n * sizeof(float), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d, h, LENGTH * sizeof(int), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_f, h_f, n * sizeof(double), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_f, h, n * sizeof(float), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_p, p, n * sizeof(float), UP));  // expect: sizeof-other-type
    Particle fixed[LENGTH];
    OK(cudaMemcpy(d_p, fixed, LENGTH * sizeof(float), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_p, p, n * sizeof(float3), UP));  // expect: sizeof-other-type
    OK(cudaMemset(d, 0, n * sizeof(float)));  // expect: sizeof-other-type
    std::vector<float> v(n);
    OK(cudaMemcpy(d_f, v.data(), sizeof(v), UP));  // expect: sizeof-other-type
    OK(cudaMemcpy(d_f, h_f, n * sizeof(int), UP));
    OK(cudaMemcpy(d_3, h_f, 3 * n * sizeof(float), UP));
    OK(cudaMemset(d_3, 0, 3 * n * sizeof(float)));
    OK(cudaMemset(d_3, 0, 3 * LENGTH * sizeof(float)));
    OK(cudaMemcpy(d_f, h_f, n * sizeof(float3), UP));
    OK(cudaMalloc(&d, n * sizeof(float)));  // expect: sizeof-other-type
    OK(cudaMalloc(&d_f, n * sizeof(double)));
}

void twice(float* d, float* h, int n, size_t nbytes, int i) {
    const size_t size = n * sizeof(float);
    float table[8];
    OK(cudaMemcpy(d, h, size * sizeof(float), UP));  // expect: element-size-twice
    OK(cudaMemcpy(d, table, sizeof(table) * sizeof(float), UP));  // expect: element-size-twice
    OK(cudaMemset(d, 0, nbytes * sizeof(float)));  // expect: element-size-twice
    OK(cudaMemcpy(d + i * size, h, size, UP));  // expect: element-size-twice
    OK(cudaMemcpy((char*)d + i * size, h, size, UP));
    OK(cudaMemcpy(d + size / sizeof(float), h, size / sizeof(float) * sizeof(float), UP));
    OK(cudaMemcpy(d, h, nbytes / 4 * sizeof(float), UP));
    OK(cudaMemcpy(d, table, sizeof table / sizeof *table * sizeof(float), UP));
    OK(cudaMalloc(&d, size * sizeof(float)));  // expect: element-size-twice
}

void parts(Packet* d, Packet& h, Params* d_params, Params params, double* d_sum) {
    OK(cudaMemcpy(d, &h, sizeof(Header), UP));  // expect: partial-object
    OK(cudaMemcpy(d_params, &params, sizeof(int) + sizeof(double), UP));  // expect: partial-object
    OK(cudaMemcpy(d_params, &params, 1, UP));  // expect: partial-object
    double sum;
    OK(cudaMemcpy(&sum, d_sum, 4, DOWN));  // expect: partial-object
    OK(cudaMemcpy(d_params, &params, offsetof(Params, dt), UP));
    OK(cudaMemcpy(&params.steps, d_params, sizeof(int), DOWN));
    OK(cudaMemcpy(&d_params->dt, &params.dt, sizeof(double), UP));
    OK(cudaMalloc(&d, sizeof(Header)));  // expect: partial-object
}

void overruns(int n, int m, float* h, float* big) {
    float *d, small[16], one;
    OK(cudaMalloc(&d, n * sizeof(float)));
    OK(cudaMemcpy(d, h, (n + 1) * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemset(d, 0, 2 * n * sizeof(float)));  // expect: more-than-allocated
    OK(cudaMemcpy(d, h, n * m * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemcpy(d + 1, h, n * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemcpy(small, big, 17 * sizeof(float), DOWN));  // expect: more-than-allocated
    OK(cudaMemcpy(&one, big, 2 * sizeof(float), DOWN));  // expect: more-than-allocated
    OK(cudaMemcpyToSymbol(taps, h, 64 * sizeof(float)));  // expect: more-than-allocated
    OK(cudaMemcpyToSymbol(taps, h, sizeof taps, sizeof(float)));  // expect: more-than-allocated
    OK(cudaMemcpy(d + 1, h, (n - 1) * sizeof(float), UP));
    OK(cudaMemcpy(d, h, m * sizeof(float), UP));
    OK(cudaMemcpy(small, big, n * sizeof(float), DOWN));
    std::vector<float> v(n);
    auto owned = std::make_unique<float[]>(n);
    OK(cudaMemcpy(v.data(), big, 2 * n * sizeof(float), DOWN));  // expect: more-than-allocated
    OK(cudaMemcpy(owned.get(), big, 2 * n * sizeof(float), DOWN));  // expect: more-than-allocated
    v.resize(2 * n);
    OK(cudaMemcpy(v.data(), big, 2 * n * sizeof(float), DOWN));
    v.push_back(0);
    OK(cudaMemcpy(v.data(), big, (2 * n + 1) * sizeof(float), DOWN));
}

void sizes_that_change(float* h, bool more) {
    int n = 16;
    float* d;
    OK(cudaMalloc(&d, n * sizeof(float)));
    n *= 2;
    OK(cudaMemcpy(d, h, n * sizeof(float), UP));  // expect: more-than-allocated
    if (n <= 16) OK(cudaMemcpy(d, h, n * sizeof(float), UP));
    if (more) OK(cudaMalloc(&d, n * sizeof(float)));
    if (more) OK(cudaMemcpy(d, h, n * sizeof(float), UP));
    int read = 64;
    float small[4];
    if (std::scanf("%d", &read) == 1) OK(cudaMemcpy(d, small, read * sizeof(float), UP));
}

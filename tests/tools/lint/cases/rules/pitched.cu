#include "prelude.h"

__global__ void by_width(float* p, int w) {
    p[blockIdx.x * w + threadIdx.x] = 0;  // expect: pitch-ignored
}
__global__ void by_fixed_width(float* p, size_t pitch) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    p[row * 100 + threadIdx.x] = 0;  // expect: pitch-ignored
}
__global__ void flat(float* p, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) p[i] = 0;  // expect: pitch-ignored
}
__global__ void pitch_as_elements(float* p, size_t pitch) {
    float* row = p + blockIdx.x * pitch;
    row[threadIdx.x] = 0;  // expect: pitch-ignored
}
__global__ void by_bytes(float* p, size_t pitch, int w, int h) {
    for (int r = 0; r < h; ++r) {
        float* row = (float*)((char*)p + r * pitch);
        for (int c = 0; c < w; ++c) row[c] = 0;
    }
}
__global__ void by_stride(float* p, int stride, float* dense, int w) {
    p[blockIdx.x * stride + threadIdx.x] = dense[blockIdx.x * w + threadIdx.x];
}
__global__ void first_row(float* p, int w) {
    if (threadIdx.x < w) p[threadIdx.x] = 0;
}

void kernels(int w, int h, float* dense) {
    float *d, *fixed;
    size_t pitch, fixed_pitch;
    OK(cudaMallocPitch(&d, &pitch, w * sizeof(float), h));
    OK(cudaMallocPitch(&fixed, &fixed_pitch, 100 * sizeof(float), 30));
    by_width<<<h, w>>>(d, w);
    by_fixed_width<<<30, 100>>>(fixed, fixed_pitch);
    flat<<<h, w>>>(d, w * h);
    pitch_as_elements<<<h, w>>>(d, pitch);
    by_bytes<<<1, 1>>>(d, pitch, w, h);
    by_stride<<<h, w>>>(d, pitch / sizeof(float), dense, w);
    by_stride<<<h, w>>>(d, pitch >> 2, dense, w);
    first_row<<<1, w>>>(d, w);
}

void copies(int w, int h, cudaStream_t s) {
    float* host = new float[w * h];
    float* d;
    size_t pitch;
    const size_t row = w * sizeof(float);
    OK(cudaMallocPitch((void**)&d, &pitch, row, h));
    OK(cudaMemcpy2D(d, pitch, host, row, row, h, UP));
    OK(cudaMemcpy2D(d, pitch, host, row, sizeof(float), h, UP));
    OK(cudaMemset(d, 0, pitch * h));
    OK(cudaMemset2D(d, pitch, 0, pitch, h));
    OK(cudaMemcpy(host, (char*)d + 2 * pitch, row, DOWN));
    OK(cudaMemcpy(d, host, row * h, UP));  // expect: pitch-ignored
    OK(cudaMemcpy2D(d, row, host, row, row, h, UP));  // expect: pitch-ignored
    OK(cudaMemcpy2D(host, pitch, d, pitch, row, h, DOWN));  // expect: pitch-ignored
    for (int r = 0; r < h; ++r) OK(cudaMemcpy(d + r * w, host + r * w, row, UP));  // expect: pitch-ignored
    OK(cudaMemcpy2DAsync(host, row, d, pitch, w, h, DOWN, s));  // expect: copy-2d-width-in-elements
    OK(cudaMemcpy2D(d, pitch, host, w, row, h, UP));  // expect: copy-2d-width-in-elements
    OK(cudaMemset2D(d, pitch, 0, w, h));  // expect: copy-2d-width-in-elements
    OK(cudaMemcpy2D(d, pitch, host, row, row, h + 1, UP));  // expect: more-than-allocated
    OK(cudaMemcpy2D(d, pitch, host, row, 2 * row, h, UP));  // expect: more-than-allocated
    OK(cudaMemcpy2D(d, pitch, host, row, row, h * sizeof(float), UP));  // expect: element-size-twice
    OK(cudaMemcpy2D(d, pitch * sizeof(float), host, row, row, h, UP));  // expect: element-size-twice
    OK(cudaMemcpy2D(d, pitch, host, row, row, h, DOWN));  // expect: swapped-direction
    OK(cudaMallocPitch(&d, &pitch, w, h));  // expect: copy-2d-width-in-elements
}

void all_in_elements(int w, int h, unsigned char* pixels) {
    float* host = (float*)malloc(w * h * sizeof(float));
    float* d;
    size_t pitch;
    OK(cudaMallocPitch(&d, &pitch, w, h));  // expect: copy-2d-width-in-elements
    OK(cudaMemcpy2D(d, pitch, host, w, w, h, UP));  // expect: copy-2d-width-in-elements
    unsigned char* image;
    OK(cudaMallocPitch(&image, &pitch, w, h));
    OK(cudaMemcpy2D(image, pitch, pixels, w, w, h, UP));
}

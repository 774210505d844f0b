// The same mistakes, and their right twins, as programs in the wild write them.
#include <thrust/device_ptr.h>
#include <thrust/fill.h>

#include <Eigen/Core>
#include <algorithm>
#include <cassert>
#include <complex>
#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "prelude.h"

#define TRY(call) { cudaError_t e_ = (call); if (e_ != cudaSuccess) throw std::runtime_error(#call); }
#define GNU_TRY(call) ({ cudaError_t e_ = (call); if (e_) abort(); e_; })
#define COPY_UP(to, from, n) OK(cudaMemcpy(to, from, (n), UP))
#define BYTES(n, T) ((n) * sizeof(T))
typedef double real;
constexpr int kRows = 12, kCols = 20;
enum { kBins = 64 };

struct Body { float3 position; float mass; };
struct Image { float* pixels; size_t pitch; int width, height; };
struct Matrix { int rows, cols; float* elements; size_t size() const { return rows * cols; } };
struct Config { int n; float gain[4]; };
__constant__ Config config;
__device__ float history[kRows][kCols];
__device__ float* scratch;

__global__ void touch(float* p) { p[threadIdx.x] = 1; }
__global__ void touch_matrix(Matrix m) { m.elements[0] = 1; }
__device__ float& at(Image& image, int x, int y) {
    return image.pixels[y * image.width + x];
}
__global__ void paint(Image image) {
    at(image, threadIdx.x, blockIdx.x) = 0;  // expect: pitch-ignored
}
__global__ void paint_right(Image image) {
    reinterpret_cast<float*>(reinterpret_cast<char*>(image.pixels) + blockIdx.x * image.pitch)[threadIdx.x] = 0;
}
__global__ void stencil(const float* __restrict__ in, float* out, int w, int h) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h) return;
    out[y * w + x] = in[y * w + x];  // expect: pitch-ignored
}
__global__ void as_rows(float (*p)[kCols]) {
    p[blockIdx.x][threadIdx.x] = 0;  // expect: pitch-ignored
}
__global__ void strided(float* p, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) p[i] *= 2;
}

void macros(real* h, int n) {
    real* d;
    TRY(cudaMalloc(&d, BYTES(n, real)));
    COPY_UP(d, h, n);  // expect: element-count-as-bytes
    COPY_UP(d, h, BYTES(n, real));
    COPY_UP(d, h, BYTES(n, float));  // expect: sizeof-other-type
    GNU_TRY(cudaMemcpy(h, d, BYTES(n, real), UP));  // expect: swapped-direction
    assert(cudaMemset(d, 0, n) == cudaSuccess);  // expect: element-count-as-bytes
    if (cudaMemcpy(h, d, n, DOWN) != cudaSuccess) return;  // expect: element-count-as-bytes
}

void constants(float* d, int* d_bins) {
    static float grid[kRows][kCols];
    int bins[kBins] = {};
    OK(cudaMemcpy(d, grid, kRows * kCols, UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(bins, d_bins, kBins, DOWN));  // expect: element-count-as-bytes
    OK(cudaMemcpy(bins, d_bins, std::size(bins), DOWN));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d, grid[1], sizeof grid[1], UP));
    OK(cudaMemcpyToSymbol(history, grid, sizeof grid));
    OK(cudaMemcpy(d, grid[1], sizeof grid, UP));  // expect: more-than-allocated
    Config c{};
    OK(cudaMemcpyToSymbol(config, &c, sizeof(&c)));  // expect: sizeof-pointer
    OK(cudaMemcpyToSymbol(config, &c, sizeof(c.n)));  // expect: partial-object
    OK(cudaMemcpyToSymbol(config, &c, sizeof(c.gain)));  // expect: partial-object
    OK(cudaMemcpyToSymbol(config, c.gain, sizeof c.gain, offsetof(Config, gain)));
    OK(cudaMemcpyToSymbol(scratch, d, sizeof d));  // expect: copy-of-pointer-table
    OK(cudaMemcpyToSymbol(scratch, grid, sizeof grid));  // expect: copy-of-pointer-table
}

void listed(float* d) {
    std::vector<float> v = {1, 2, 3};
    std::vector<float> w{4, 5};
    OK(cudaMemcpy(d, v.data(), 3 * sizeof(float), UP));
    OK(cudaMemcpy(d, &*w.begin(), w.size(), UP));  // expect: element-count-as-bytes
    const auto n = static_cast<int>(v.size());
    OK(cudaMemcpy(d, &v.front(), n, UP));  // expect: element-count-as-bytes
    std::vector<float> spare(2);
    spare.reserve(100);
    OK(cudaMemcpy(spare.data(), d, 100 * sizeof(float), DOWN));
    std::unique_ptr<float[]> owned(new float[8]);
    touch<<<1, 8>>>(owned.get());  // expect: host-pointer-to-kernel
    std::string text = "abc";
    OK(cudaMemcpy(d, text.data(), text.size(), UP));
}

void matrices(const Matrix& a) {
    Matrix d = a;
    OK(cudaMalloc(&d.elements, a.size() * sizeof(float)));
    OK(cudaMemcpy(d.elements, a.elements, a.size(), UP));  // expect: element-count-as-bytes
    OK(cudaMemcpy(d.elements, a.elements, d.size() * sizeof(float), UP));
    OK(cudaMemcpy(a.elements, d.elements, d.size() * sizeof(float), UP));  // expect: swapped-direction
    touch_matrix<<<1, 1>>>(d);
    std::cout << d.elements[0];  // expect: host-deref-of-device-pointer
    std::cout << a.elements[0] << d.elements;
    float largest = std::max(d.elements[0], 0.f);  // expect: host-deref-of-device-pointer
    float& alias = d.elements[1];
    touch<<<1, 1>>>(&alias);
    thrust::device_ptr<float> wrapped(d.elements);
    wrapped[0] = largest;
    thrust::fill(wrapped, wrapped + 1, 0.f);
    std::fill(wrapped, wrapped + 1, 0.f);
}

void images(int w, int h) {
    Image image{nullptr, 0, w, h};
    OK(cudaMallocPitch(&image.pixels, &image.pitch, w * sizeof(float), h));
    paint<<<h, w>>>(image);
    paint_right<<<h, w>>>(image);
    stencil<<<1, 1>>>(image.pixels, image.pixels, w, h);
    strided<<<1, 1>>>(image.pixels, image.pitch / sizeof(float) * h);
    float* fixed;
    size_t pitch;
    OK(cudaMallocPitch(&fixed, &pitch, kCols * sizeof(float), kRows));
    as_rows<<<kRows, kCols>>>((float(*)[kCols])fixed);
    float host[kRows][kCols];
    OK(cudaMemcpy2D(fixed, pitch, host, sizeof host[0], kCols, kRows, UP));  // expect: copy-2d-width-in-elements
    OK(cudaMemcpy2D(fixed, pitch, host, sizeof host[0], 16, kRows, UP));
    OK(cudaMemcpy2D(host, pitch, fixed, pitch, sizeof host[0], kRows, DOWN));  // expect: pitch-ignored
    OK(cudaMemcpy2D(fixed, sizeof host[0], host, pitch, sizeof host[0], kRows, UP));  // expect: pitch-ignored
}

void punning(std::vector<std::complex<float>>& z, float2* d_z, std::vector<Body>& bodies, float4* d_4, uint32_t* d_bits, int n) {
    OK(cudaMemcpy(d_z, z.data(), z.size() * 2 * sizeof(float), UP));
    OK(cudaMemcpy(d_4, bodies.data(), bodies.size() * sizeof(Body), UP));
    OK(cudaMemset(d_bits, 0, (n + 31) / 32 * sizeof(uint32_t)));
    OK(cudaMemset(d_bits, 0, n / 8));
    void* arena;
    const size_t aligned = (n * sizeof(Body) + 255) & ~size_t(255);
    OK(cudaMalloc(&arena, aligned + n * sizeof(int)));
    auto* ids = reinterpret_cast<int*>(static_cast<char*>(arena) + aligned);
    OK(cudaMemset(ids, 0, n * sizeof(int)));
    OK(cudaMemcpy(arena, bodies.data(), n * sizeof(Body), UP));
    ids[0] = 1;  // expect: host-deref-of-device-pointer
}

void chunks(int n, int chunk, cudaStream_t* streams) {
    float *d, *h;
    OK(cudaMalloc(&d, n * sizeof(float)));
    OK(cudaMallocHost(&h, n * sizeof(float)));
    for (int done = 0; done < n; done += chunk) {
        const int now = std::min(chunk, n - done);
        OK(cudaMemcpyAsync(d + done, h + done, now * sizeof(float), UP, streams[0]));
        OK(cudaMemcpyAsync(&h[done], &d[done], now, DOWN, streams[0]));  // expect: element-count-as-bytes
    }
    OK(cudaMemcpy(h, d, n * sizeof(float), cudaMemcpyDeviceToDevice));
}

void two_buffers(int n, int steps) {
    std::vector<float> host(n);
    float* buffers[2];
    for (auto& buffer : buffers) OK(cudaMalloc(&buffer, n * sizeof(float)));
    float *from, *to;
    OK(cudaMalloc(&from, n * sizeof(float)));
    OK(cudaMalloc(&to, n * sizeof(float)));
    while (steps--) {
        float* old = from;
        from = to;
        to = old;
    }
    OK(cudaMemcpy(from, host.data(), n * sizeof(float), DOWN));  // expect: swapped-direction
    OK(cudaMemcpy(host.data(), from, (n + 2) * sizeof(float), DOWN));  // expect: more-than-allocated
}

struct Base { float* data; ~Base() { cudaFree(data); } };
struct Derived : Base { int n; };
struct Maybe { std::optional<std::vector<int>> items; };
struct Freed { float* data; ~Freed() { free(data); } };
struct Deleter { void operator()(float* p) const { cudaFree(p); } };
struct Unique { std::unique_ptr<float, Deleter> data; };
template <class T> __global__ void take(T) {}

void owners(Derived& derived, Maybe& maybe, Unique& unique, Freed* d, Freed& given, Eigen::MatrixXd* many, void* raw) {
    take<<<1, 1>>>(derived);  // expect: owning-object-by-value
    take<<<1, 1>>>(maybe);  // expect: owning-object-by-value
    take<<<1, 1>>>(std::move(unique));  // expect: owning-object-by-value
    OK(cudaMemcpy(d, &given, sizeof given, UP));  // expect: copy-of-owning-object
    const void* erased = many;
    OK(cudaMemcpy(raw, erased, 3 * sizeof(Eigen::MatrixXd), UP));  // expect: copy-of-owning-object
    Eigen::MatrixXf m(4, 5);
    touch<<<1, 1>>>(m.data());  // expect: host-pointer-to-kernel
    OK(cudaMemcpy(m.data(), raw, 21 * sizeof(float), DOWN));  // expect: more-than-allocated
    Eigen::Matrix3f small;
    OK(cudaMemcpy(raw, small.data(), 16 * sizeof(float), UP));  // expect: more-than-allocated
    OK(cudaMemcpy(raw, &small, 3 * sizeof(float), UP));  // expect: partial-object
}

int with_cleanup(const int* a, unsigned size) {
    int* d = 0;
    cudaError_t status = cudaMalloc((void**)&d, size * sizeof(int));
    if (status != cudaSuccess) goto Error;
    status = cudaMemcpy(d, a, size, UP);  // expect: element-count-as-bytes
    if (status != cudaSuccess) goto Error;
Error:
    cudaFree(d);
    return status;
}

void volume(int w, int h, int depth) {
    cudaPitchedPtr block;
    OK(cudaMalloc3D(&block, make_cudaExtent(w * sizeof(float), h, depth)));
    *(float*)block.ptr = 0;  // expect: host-deref-of-device-pointer
}

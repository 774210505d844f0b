#include <array>
#include <vector>

#include "prelude.h"

void memsets(int n, float* x, int* counts, int* flags, char* text, float unknown) {
    float level = 0.5f, zero = 0;
    OK(cudaMemset(x, level, n * sizeof(float)));     // expect: memset-value-not-a-byte
    OK(cudaMemsetAsync(x, 1.0f, n * sizeof(float)));  // expect: memset-value-not-a-byte
    OK(cudaMemset(counts, 1000, n * sizeof(int)));   // expect: memset-value-not-a-byte
    OK(cudaMemset(counts, n * sizeof(int), 0xff));   // expect: memset-arguments-swapped
    OK(cudaMemset(text, n, 0));                      // expect: memset-arguments-swapped
    OK(cudaMemset(x, zero, n * sizeof(float)));
    OK(cudaMemset(x, 0.0f, n * sizeof(float)));
    OK(cudaMemset(x, unknown, n * sizeof(float)));
    OK(cudaMemset(counts, -1, n * sizeof(int)));
    OK(cudaMemset(counts, 0xFFFFFFFF, n * sizeof(int)));
    OK(cudaMemset(counts, 0x3f3f3f3f, n * sizeof(int)));
    OK(cudaMemset(counts, 0xAB, n * sizeof(int)));
    OK(cudaMemset(text, 7, n));
    OK(cudaMemset(counts, 1, n * sizeof(int)));  // expect: memset-value-not-a-byte
}

void volumes(int w, int h, int d, cudaArray_t array) {
    std::vector<float> cells(w * h * d);
    cudaPitchedPtr grid, narrow;
    const cudaExtent bytes = make_cudaExtent(w * sizeof(float), h, d), elements = make_cudaExtent(w, h, d);
    OK(cudaMalloc3D(&grid, bytes));
    OK(cudaMemset3D(grid, 0, bytes));
    OK(cudaMemset3D(grid, 0, elements));  // expect: copy-3d-in-elements
    cudaMemcpy3DParms copy = {0};
    copy.srcPtr = make_cudaPitchedPtr(cells.data(), w * sizeof(float), w, h);
    copy.dstPtr = grid;
    copy.extent = bytes;
    OK(cudaMemcpy3D(&copy));
    copy.dstPos = make_cudaPos(2 * sizeof(float), 1, 1);
    OK(cudaMemcpy3D(&copy));
    copy.extent = elements;
    OK(cudaMemcpy3DAsync(&copy));  // expect: copy-3d-in-elements
    copy.extent = bytes;
    copy.srcPtr.pitch = w;
    OK(cudaMemcpy3D(&copy));  // expect: copy-3d-in-elements
    OK(cudaMalloc3D(&narrow, elements));
    copy.srcPtr.pitch = w * sizeof(float);
    copy.dstPtr = narrow;
    OK(cudaMemcpy3D(&copy));  // expect: copy-3d-in-elements

    cudaMemcpy3DParms texture = {};
    texture.srcPtr = copy.srcPtr;
    texture.dstArray = array;
    texture.extent = elements;
    OK(cudaMemcpy3D(&texture));
    texture.extent = bytes;
    OK(cudaMemcpy3D(&texture));  // expect: copy-3d-in-elements
}

__global__ void weigh(const int* ids, double* weights) { weights[threadIdx.x] = ids[threadIdx.x]; }
__global__ void divide(char* all, int n) { ((double*)(all + n * sizeof(int)))[threadIdx.x] = 0; }
__global__ void two_tiles() {
    extern __shared__ float sums[];
    double* wide = (double*)&sums[blockDim.x];
    wide[threadIdx.x] = 0;
}
void sections(int any) {
    const int n = 101;
    char* all;
    OK(cudaMalloc(&all, 4096));
    weigh<<<1, n>>>((int*)all, (double*)(all + n * sizeof(int)));  // expect: misaligned-section
    weigh<<<1, n>>>((int*)(all + n * sizeof(double)), (double*)all);
    weigh<<<1, n>>>((int*)all, (double*)(all + (any * sizeof(int) + 7) / 8 * 8));
    divide<<<1, n>>>(all, n);  // expect: misaligned-section
    divide<<<1, n>>>(all, n + 1);
    two_tiles<<<1, 33, 33 * 3 * sizeof(float)>>>();  // expect: misaligned-section
    two_tiles<<<1, 32, 32 * 3 * sizeof(float)>>>();
}

template <class T> __global__ void tile(T* p) {
    extern __shared__ unsigned char raw[];
    T* t = reinterpret_cast<T*>(raw);
    t[threadIdx.x] = p[threadIdx.x];
}
__global__ void per_warp(float* p) {
    extern __shared__ float sums[];
    sums[threadIdx.x / 32] = p[0];
}
void given_shape(float* p, dim3 block, const dim3& other) {
    tile<<<1, block, block.x * block.y>>>(p);  // expect: shared-memory-in-elements
    tile<<<1, other, other.x>>>(p);            // expect: shared-memory-in-elements
    tile<<<1, block, block.x * block.y * sizeof(float)>>>(p);
    tile<<<1, block, block.x * block.y * 4>>>(p);
    tile<<<1, block, other.x>>>(p);
}
void shapes(float* p, char* c, int threads, size_t room) {
    tile<<<1, threads, threads>>>(p);  // expect: shared-memory-in-elements
    tile<<<1, 128, 128>>>(p);          // expect: shared-memory-in-elements
    tile<<<1, threads, threads>>>(c);
    tile<<<1, threads, threads * 4>>>(p);
    tile<<<1, threads, room>>>(p);
    tile<<<1, 128, 512>>>(p);
    per_warp<<<1, 256, 32>>>(p);
    dim3 block(32, 32);
    per_warp<<<1, block, 128>>>(p);
    block.z = 2;
    per_warp<<<1, block, 256>>>(p);  // expect: block-too-large
    per_warp<<<256, 4096, 512>>>(p);  // expect: block-too-large
    per_warp<<<4096, 256, 512>>>(p);
}

struct Camera { char id; double zoom; float eye[3]; };
__constant__ double taps[16];
void literals(int n) {
    Camera camera{}, *all;
    std::vector<Camera> cameras(n);
    char* raw;
    double weights[16];
    OK(cudaMalloc(&raw, sizeof(Camera)));
    OK(cudaMalloc(&all, n * sizeof(Camera)));
    OK(cudaMemcpy(raw, &camera, 21, UP));  // expect: literal-size
    OK(cudaMemcpy(raw, &camera, 32, UP));
    OK(cudaMemcpy(all, &camera, 24, UP));             // expect: partial-object
    OK(cudaMemcpy(all, cameras.data(), n * 21, UP));  // expect: literal-size
    OK(cudaMemcpy(all, cameras.data(), n * 32, UP));
    OK(cudaMemcpyToSymbol(taps, weights, 64));  // expect: literal-size
    OK(cudaMemcpyToSymbol(taps, weights, 128));
    OK(cudaMemcpyToSymbol(taps, weights, 8));
}

__global__ void by_pitch(float* p, size_t pitch) { ((float*)((char*)p + blockIdx.x * pitch))[threadIdx.x] = 0; }
__global__ void given_width(float* p, size_t pitch) {
    ((float*)((char*)p + blockIdx.x * pitch))[threadIdx.x] = 0;  // expect: pitch-ignored
}
__global__ void given_member(float* p, int stride) {
    p[blockIdx.x * stride + threadIdx.x] = 0;  // expect: pitch-ignored
}
void pitched(int w, int h) {
    float* image;
    size_t pitch;
    OK(cudaMallocPitch(&image, &pitch, w * sizeof(float), h));
    by_pitch<<<h, w>>>(image, pitch);
    given_width<<<h, w>>>(image, w);
}
struct Image {
    float *pixels, *line;
    size_t pitch, room;
    int width;
    void make(int w, int h) {
        width = w;
        room = w * sizeof(float);
        OK(cudaMallocPitch(&pixels, &pitch, w * sizeof(float), h));
        OK(cudaMalloc(&line, room));
    }
    void right() { by_pitch<<<1, 1>>>(pixels, pitch); }
    void wrong() { given_member<<<1, 1>>>(pixels, width); }
    void clear() { OK(cudaMemset(line, 0, room)); }
    void twice() { OK(cudaMemset(line, 0, room * sizeof(float))); }  // expect: element-size-twice
    void never() { OK(cudaMemset(line, 0, width)); }                 // expect: element-count-as-bytes
};

struct Early {
    size_t room;
    size_t spare = count * 2;  // expect: member-initialised-early
    size_t length;
    const int* where;
    int count;
    std::vector<float> cells;
    Early(int n)
        : count(n),
          room(count * sizeof(float)),  // expect: member-initialised-early
          length(cells.size()),         // expect: member-initialised-early
          where(&count),
          cells(count) {}
    Early(int count, bool) : room(count * sizeof(this->count)), spare(room), count(count) {}
};

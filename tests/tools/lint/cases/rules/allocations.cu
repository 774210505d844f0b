#include "prelude.h"

__global__ void touch(float* p) { *p = 1; }
void report_errors(const char* where);

void flags(unsigned given) {
    float* p;
    const unsigned none = 0;
    OK(cudaMallocManaged(&p, 64, none));  // expect: bad-managed-flags
    OK(cudaMallocManaged(&p, 64, cudaMemAttachSingle));  // expect: bad-managed-flags
    OK(cudaMallocManaged((void**)&p, 64, cudaMemAttachGlobal | cudaMemAttachHost));  // expect: bad-managed-flags
    OK(cudaMallocManaged(&p, 64, cudaHostAllocDefault));  // expect: bad-managed-flags
    OK(cudaMallocManaged(&p, 64));
    OK(cudaMallocManaged(&p, 64, cudaMemAttachHost));
    OK(cudaMallocManaged(&p, 64, given));
    OK(cudaHostAlloc(&p, 64, 0));
}

void ignored(float* h) {
    float *a, *b, *c, *d;
    size_t pitch;
    cudaMalloc(&a, 64);  // expect: unchecked-allocation
    OK(cudaMemcpy(a, h, 64, UP));
    cudaMallocManaged(&b, 64);  // expect: unchecked-allocation
    b[0] = 1;
    cudaError_t status = cudaMallocHost(&c, 64);  // expect: unchecked-allocation
    c[0] = 1;
    status = cudaMallocPitch(&d, &pitch, 64, 4);  // expect: unchecked-allocation
    status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return;
    touch<<<1, 1>>>(d);
}

cudaError_t reserve(float** p) {
    return cudaMalloc(p, 64);
}

void checked() {
    float *a, *b = nullptr, *c, *d, *e, *f, *unused;
    cudaError_t status = cudaMalloc(&a, 64);
    if (status) return;
    touch<<<1, 1>>>(a);
    cudaMalloc(&b, 64);
    if (!b) return;
    touch<<<1, 1>>>(b);
    cudaMalloc(&c, 64);
    OK(cudaGetLastError());
    touch<<<1, 1>>>(c);
    cudaMalloc(&d, 64);
    report_errors("d");
    touch<<<1, 1>>>(d);
    OK(reserve(&e));
    touch<<<1, 1>>>(e);
    if (cudaError_t failed = cudaMalloc(&f, 64)) return;
    touch<<<1, 1>>>(f);
    cudaMalloc(&unused, 64);
    cudaFree(unused);
}

void ignored_from_a_helper() {
    float* p;
    reserve(&p);  // expect: unchecked-allocation
    touch<<<1, 1>>>(p);
}

#include <cstdint>
#include <vector>

#include "prelude.h"

struct Mesh { float* points; int n; };
__device__ float* cursor;
__constant__ float weights[16];
__device__ int total;

void table_as_data(double** rows, double* d, double** d_rows, void* raw, size_t pitch, int m, int n, cudaStream_t s) {
    OK(cudaMemcpy(d, rows, m * n * sizeof(double), UP));  // expect: copy-of-pointer-table
    OK(cudaMemcpyAsync(rows, d, m * n * sizeof(double), DOWN, s));  // expect: copy-of-pointer-table
    OK(cudaMemcpy2D(d, pitch, rows, n * sizeof(double), n * sizeof(double), m, UP));  // expect: copy-of-pointer-table
    OK(cudaMemcpy2D(rows, n * sizeof(double), d_rows, pitch, n * sizeof(double), m, DOWN));  // expect: copy-of-pointer-table
    OK(cudaMemcpy2DAsync(raw, pitch, rows, n * sizeof(double), n * sizeof(double), m, UP, s));  // expect: copy-of-pointer-table
    OK(cudaMemcpy(d, &rows[0], n * sizeof(double), UP));  // expect: copy-of-pointer-table
    OK(cudaMemcpy(d_rows, rows, m * n * sizeof(double), UP));  // expect: copy-of-pointer-table
    OK(cudaMemcpy(d, rows[0], m * n * sizeof(double), UP));
    OK(cudaMemcpy(d, &rows[0][0], m * n * sizeof(double), UP));
    for (int r = 0; r < m; ++r) OK(cudaMemcpy(d + r * n, rows[r], n * sizeof(double), UP));
}

void both_tables(int m, int n) {
    int** rows = (int**)malloc(m * sizeof(int*));
    int** d;
    OK(cudaMalloc(&d, m * sizeof(int*)));
    OK(cudaMemcpy(d, rows, m * n * sizeof(int), UP));  // expect: copy-of-pointer-table
    float* fixed[4];
    OK(cudaMemcpyToSymbol(weights, fixed, 16 * sizeof(float)));  // expect: copy-of-pointer-table
}

void real_tables(int m, int n, void* raw, std::uintptr_t* addresses, float* flat) {
    std::vector<double*> rows(m);
    for (int r = 0; r < m; ++r) OK(cudaMalloc(&rows[r], n * sizeof(double)));
    double** d;
    OK(cudaMalloc(&d, m * sizeof(double*)));
    OK(cudaMemcpy(d, rows.data(), m * sizeof(double*), UP));
    OK(cudaMemcpy(d, &rows[0], m * sizeof rows[0], UP));
    OK(cudaMemcpy(d, rows.data(), m * sizeof(double), UP));
    OK(cudaMemcpy(raw, rows.data(), m * sizeof(void*), UP));
    OK(cudaMemcpy(addresses, rows.data(), m * sizeof(std::uintptr_t), UP));
    OK(cudaMemset(d, 0, m * sizeof *d));
    float grid[4][8];
    OK(cudaMemcpy(flat, grid, 4 * 8 * sizeof(float), UP));
    OK(cudaMemcpy(flat, &grid, sizeof grid, UP));
}

void stray(float* h, Mesh* mesh, Mesh* d_mesh, int n, size_t size, double* one, double* d_one) {
    float* d;
    OK(cudaMalloc(&d, n * sizeof(float)));
    OK(cudaMemcpy(&d, h, n * sizeof(float), UP));  // expect: stray-address-of
    OK(cudaMemcpy(d, &h, n * sizeof(float), UP));  // expect: stray-address-of
    OK(cudaMemcpy((void*)&h, d, size, DOWN));  // expect: stray-address-of
    OK(cudaMemset(&d, 0, size));  // expect: stray-address-of
    OK(cudaMemcpy(d, &mesh->points, n * sizeof(float), UP));  // expect: stray-address-of
    OK(cudaMemcpy(&one, d_one, sizeof(double), DOWN));  // expect: stray-address-of
    OK(cudaMemcpyToSymbol(weights, &h, sizeof weights));  // expect: stray-address-of
    OK(cudaMemcpy(&d_mesh->points, &d, sizeof d, UP));
    OK(cudaMemcpy(&d, &d_mesh->points, sizeof(float*), DOWN));
    OK(cudaMemcpyToSymbol(cursor, &d, sizeof d));
    OK(cudaMemcpyFromSymbol(&d, cursor, sizeof(float*)));
}

void stray_on_int(int* result, int* d) {
    OK(cudaMemcpy(&result, d, sizeof(result), DOWN));  // expect: stray-address-of
    OK(cudaFree(&d));  // expect: stray-address-of
}

void symbols(float* h, int n, cudaStream_t s) {
    OK(cudaMemcpyToSymbol(&total, &n, sizeof n));  // expect: stray-address-of
    OK(cudaMemcpyFromSymbolAsync(h, &weights, sizeof weights, 0, DOWN, s));  // expect: stray-address-of
    OK(cudaMemcpyToSymbol(&weights[2], h, sizeof(float)));  // expect: stray-address-of
    OK(cudaMemcpyToSymbol((void*)&total, &n, sizeof n));  // expect: stray-address-of
    OK(cudaMemcpy(&n, &total, sizeof n, DOWN));  // expect: stray-address-of
    OK(cudaMemcpy(weights, h, sizeof weights, UP));  // expect: stray-address-of
    OK(cudaMemset(&total, 0, sizeof total));  // expect: stray-address-of
    OK(cudaMemcpyToSymbol(total, &n, sizeof n));
    OK(cudaMemcpyToSymbol((const void*)&total, &n, sizeof n));
    OK(cudaMemcpyToSymbol(weights, h, sizeof(float), 2 * sizeof(float)));
    int* address;
    OK(cudaGetSymbolAddress((void**)&address, &total));  // expect: stray-address-of
    OK(cudaGetSymbolAddress((void**)&address, total));
    OK(cudaMemcpy(&n, address, sizeof n, DOWN));
}

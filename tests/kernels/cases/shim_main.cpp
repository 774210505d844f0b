// With shim_other.cpp, a program that uses the shim from two translation units and two threads.
#include <cuferry/kernel.h>

#include <cassert>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <memory>
#include <thread>
#include <vector>

using cuferry::cpu::run;

int reversed_first();

__global__ void total(const int* values, int* sum) {
    extern __shared__ int partial[];
    const unsigned t = threadIdx.x;
    int kept[2] = {values[blockIdx.x * blockDim.x + t], 0};
    partial[t] = kept[0];
    __syncthreads();
    if (t >= 32) return;
    for (unsigned i = t; i < blockDim.x; i += 32) kept[1] += partial[i];
    for (int step = 16; step > 0; step /= 2) kept[1] += __shfl_down_sync(~0u, kept[1], step);
    if (t == 0) atomicAdd(sum, kept[1]);
}

CUFERRY_CPU_DYNAMIC_SHARED(partial);

__global__ void check(unsigned bad) {
    __syncthreads();
    assert(threadIdx.x != bad);
    __syncthreads();
}

int main(int arguments, char**) {
    std::vector<int> ones(3 * 96, 1);
    if (arguments > 1) return run(4, 96, 96 * sizeof(int), [&] { total(ones.data(), &ones[0]); });

    int sums[2] = {};
    const auto add = [&](int* sum) { run(3, 96, 96 * sizeof(int), [&] { total(ones.data(), sum); }); };
    std::thread other(add, sums + 1);
    add(sums);
    other.join();

    const int failed = run(2, 64, 0, [] { check(9); });
    const int too_large = run(1, dim3(64, 32), 0, [] {});
    printf("%d %d %d %d %d\n", sums[0], sums[1], failed, too_large, reversed_first());
}

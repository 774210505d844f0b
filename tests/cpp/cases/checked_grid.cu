// Built with -DCUFERRY_CHECKED. The first thread of a block makes a bad access after a cooperative launch, in
// a launch of the kind that the argument names.
#include <cooperative_groups.h>
#include <cuferry/cuferry.h>

#include <cstdio>

__global__ void poke(cuferry::span<int> numbers, int i, bool whole_grid) {
    if (blockIdx.x == 1 && threadIdx.x == 0) numbers[i] = 9;
    if (whole_grid) cooperative_groups::this_grid().sync();
}

__device__ volatile int flag;
__global__ void wait_or_set(bool waits, int value) {
    if (!waits) flag = value;
    while (flag != value) continue;
}

/// The first cooperative launch must not wait for a running kernel, which may be waiting for it.
int meet() {
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cuferry::launch(wait_or_set, {1, 1, 0, second}, false, 0);
    cudaDeviceSynchronize();
    cuferry::launch(wait_or_set, {1, 1, 0, first}, true, 1);
    cuferry::launch(wait_or_set, {1, 1, 0, second, true}, false, 1);
    return cudaDeviceSynchronize() != cudaSuccess;
}

int main(int, char** words) {
    const std::string kind = words[1];
    if (kind == "meet") return meet();
    const auto numbers = cuferry::to_device(std::vector<int>(2));
    const cuferry::launch_config cooperative{2, 32, 0, nullptr, true};
    if (kind != "chevrons alone") cuferry::launch(poke, cooperative, numbers, 0, true);
    auto view = numbers.view();
    int past = 2;
    bool whole_grid = true;
    void* arguments[] = {&view, &past, &whole_grid};
    try {
        if (kind == "ordinary") cuferry::launch(poke, {2, 32}, numbers, past, false);
        if (kind == "cooperative") cuferry::launch(poke, cooperative, numbers, past, true);
        if (kind == "chevrons alone") poke<<<2, 32>>>(view, past, false);
        if (kind == "runtime") cudaLaunchCooperativeKernel(reinterpret_cast<void*>(poke), 2, 32, arguments);
        cuferry::synchronize();
    } catch (const cuferry::error& error) {
        std::puts(error.what());
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}

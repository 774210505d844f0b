// Built with -DCUFERRY_CHECKED. The first thread of a block makes a bad access after a cooperative launch, in
// a launch of the kind that the argument names.
#include <cooperative_groups.h>
#include <cuferry/cuferry.h>

#include <cstdio>

__global__ void poke(cuferry::span<int> numbers, int i, bool whole_grid) {
    if (blockIdx.x == 1 && threadIdx.x == 0) numbers[i] = 9;
    if (whole_grid) cooperative_groups::this_grid().sync();
}

int main(int, char** words) {
    const std::string kind = words[1];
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
        if (kind == "runtime") cudaLaunchCooperativeKernel(poke, 2, 32, arguments);
        cuferry::synchronize();
    } catch (const cuferry::error& error) {
        std::puts(error.what());
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}

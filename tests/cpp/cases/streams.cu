// The calls of CUDA's runtime API that surround a launch work on both back ends.
#include "testing.h"

__global__ void bump_first(cuferry::span<int> numbers) { numbers[0] += 1; }

TEST(streams_of_the_runtime_api_carry_launches_and_copies) {
    for (const unsigned flags : {unsigned(cudaStreamDefault), unsigned(cudaStreamNonBlocking)}) {
        cudaStream_t stream = nullptr;
        CHECK(cudaStreamCreateWithFlags(&stream, flags) == cudaSuccess && stream);
        {
            auto device = cuferry::to_device(std::vector<int>{1}, {cuferry::memory::pinned, stream});
            const int* const live = device.host().data();
            cuferry::launch(bump_first, {1, 1, 0, stream}, device.view(stream));
            CHECK(cudaGetLastError() == cudaSuccess);
            CHECK(cudaStreamSynchronize(stream) == cudaSuccess && *live == 2);
            cuferry::launch(bump_first, {1, 1, 0, stream}, device.view(stream));
            CHECK(cudaDeviceSynchronize() == cudaSuccess && *live == 3);
            cuferry::launch(bump_first, {1, 1, 0, stream}, device.view(stream));
            CHECK(device.to_host()[0] == 4);
        }
        CHECK(cudaStreamDestroy(stream) == cudaSuccess);
    }
    CHECK(std::string(cudaGetErrorString(cudaErrorMemoryAllocation)) == "out of memory");
}

TEST(a_blocking_stream_stays_in_order_with_the_legacy_one) {
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreate(&stream) == cudaSuccess);
    auto device = cuferry::zeros<int>(1);
    cuferry::launch(bump_first, {1, 1, 0, stream}, device.view());
    CHECK(device.to_host()[0] == 1);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

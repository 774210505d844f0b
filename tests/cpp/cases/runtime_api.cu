// Beside CUDA's runtime API, on a real GPU.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include "../../stall.h"
#include "testing.h"

using Rows = std::vector<std::vector<int>>;

__global__ void add_late(cuferry::view<Rows> rows) {
    stall(10);
    rows[1][0] += 1;
}

__global__ void crash(int* nowhere) { *nowhere = 1; }

static cudaStream_t new_stream() {
    cudaStream_t made = nullptr;
    CHECK(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking) == cudaSuccess);
    return made;
}

static void chevrons_are_ordered_even_after_their_stream_is_gone() {
    const cudaStream_t one = new_stream(), two = new_stream();
    auto device = cuferry::to_device(Rows{std::vector<int>(1 << 22), {0}}, {cuferry::memory::device, one});
    add_late<<<1, 1, 0, one>>>(device.view());
    add_late<<<1, 1, 0, two>>>(device.view(two));
    cudaStreamDestroy(two);
    add_late<<<1, 1>>>(device.view());
    CHECK(device.to_host(one)[1][0] == 3);
    add_late<<<1, 1, 0, one>>>(device.view(one));
    cudaStreamDestroy(one);
    CHECK(device.to_host()[1][0] == 4);
}

static void a_graph_replays_launches_but_no_transfer() {
    const cudaStream_t stream = new_stream();
    auto device = cuferry::to_device(Rows{{}, {0}});
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    add_late<<<1, 1, 0, stream>>>(device.view(stream));
    cuferry::launch(add_late, {1, 1, 0, stream}, device);
    THROWS("cannot be captured", device.to_host(stream));
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    CHECK(cudaGraphInstantiate(&ready, graph, 0) == cudaSuccess);
    for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(ready, stream) == cudaSuccess);
    CHECK(device.to_host()[1][0] == 4);
}

static void thrust_sorts_a_mirror() {
    cuferry::mirror<int> numbers{3, 1, 2};
    numbers.reserve(10);
    const auto side = numbers.device_write();
    thrust::sort(thrust::device, side.begin(), side.end());
    CHECK(numbers.size() == 3 && numbers[0] == 1 && numbers[2] == 3);
}

static void a_reset_leaks_no_pool_memory() {
    void* start = nullptr;
    {
        const auto lost = cuferry::empty<char>(64 << 20);
        start = lost.view().data();
        CHECK(cudaDeviceReset() == cudaSuccess);
    }
    cuferry::synchronize();
    cudaPointerAttributes found{};
    CHECK(cudaPointerGetAttributes(&found, start) == cudaSuccess && found.type == cudaMemoryTypeUnregistered);
}

static void a_reset_loses_values_but_not_the_library() {
    const cuferry::stream stream;
    auto lost = cuferry::to_device(Rows{{}, {0}}, {cuferry::memory::device, stream});
    CHECK(cudaDeviceReset() == cudaSuccess);
    THROWS("reset", lost.to_host());
    auto device = cuferry::to_device(Rows{{}, {0}});
    add_late<<<1, 1>>>(device.view());
    CHECK(device.to_host()[1][0] == 1);
    THROWS("reset", lost.view());
}

static void a_crash_is_reported_and_destructors_stay_quiet() {
    auto device = cuferry::to_device(Rows{{1}});
    once(crash, nullptr);
    THROWS("a kernel crashed", device.to_host());
    THROWS("a kernel crashed", cuferry::to_device(1));
}

int main() {
    for (const auto run :
         {chevrons_are_ordered_even_after_their_stream_is_gone, a_graph_replays_launches_but_no_transfer,
          thrust_sorts_a_mirror, a_reset_leaks_no_pool_memory, a_reset_loses_values_but_not_the_library,
          a_crash_is_reported_and_destructors_stay_quiet}) {
        run();
        std::puts("ran");
        std::fflush(stdout);
    }
    return failures != 0;
}

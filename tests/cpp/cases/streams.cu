// Streams, threads and cooperative launches, on both back ends.
#include <cooperative_groups.h>

#include <thread>

#include "../../stall.h"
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

template <class Work>
void on_threads(int count, Work work) {
    std::vector<std::thread> threads;
    for (int number = 0; number < count; ++number) threads.emplace_back(work, number);
    for (std::thread& each : threads) each.join();
}

__global__ void bump_last_late(cuferry::span<int> numbers) {
    const int before = numbers.back();
    stall(1);
    numbers.back() = before + 1;
}

TEST(the_per_thread_stream_is_the_callers_on_every_staging_thread) {
    cuferry::detail::workers::set_limit(4);
    std::vector<int> numbers(1 << 20);
    auto device = cuferry::to_device(numbers, {cuferry::memory::device, cudaStreamPerThread});
    for (int round = 1; round <= 3; ++round) {
        numbers.assign(numbers.size(), round);
        device.update(numbers, cudaStreamPerThread);
        cuferry::launch(bump_last_late, {1, 1, 0, cudaStreamPerThread}, device);
        numbers.back() += 1;
        CHECK(device.to_host(cudaStreamPerThread) == numbers);
    }
    cuferry::detail::workers::set_limit(0);
}

TEST(a_value_outlives_the_threads_whose_streams_used_it) {
    auto device = cuferry::zeros<int>(1);
    const cuferry::launch_config own{1, 1, 0, cudaStreamPerThread};
    for (int round = 0; round < 2; ++round) {
        on_threads(1, [&](int) { cuferry::launch(bump_last_late, own, device); });
        on_threads(1, [&](int) { cuferry::launch(bump_last_late, own, device.view(cudaStreamPerThread)); });
    }
    CHECK(device.to_host(cudaStreamPerThread)[0] == 4);
}

__global__ void bump_three(cuferry::span<int> a, cuferry::span<int> b, cuferry::span<int> c) {
    a[0] += 1, b[0] += 1, c[0] += 1;
}

TEST(launches_on_several_values_take_turns_in_any_order) {
    auto a = cuferry::zeros<int>(1), b = cuferry::zeros<int>(1);
    cuferry::mirror<int> c(1);
    on_threads(4, [&](int number) {
        const cuferry::stream own;
        const cuferry::launch_config config{1, 1, 0, number % 2 ? cudaStream_t(own) : cudaStreamPerThread};
        for (int round = 0; round < 200; ++round) {
            number < 2 ? cuferry::launch(bump_three, config, a, b, c) : cuferry::launch(bump_three, config, c, b, a);
            if (round % 8 == 0) c.read();
        }
    });
    CHECK(a.to_host()[0] == 800 && b.to_host()[0] == 800 && c.read()[0] == 800);
}

TEST(a_copy_back_sees_one_update_whole) {
    using Rows = std::vector<std::vector<int>>;
    const auto rows_of = [](int value) { return Rows(3, std::vector<int>(100000, value)); };
    auto device = cuferry::to_device(rows_of(0));
    std::atomic<int> mixed{0};
    on_threads(4, [&](int number) {
        const cuferry::stream own;
        for (int round = 0; round < 10; ++round) {
            device.update(rows_of(number), own);
            const Rows back = device.to_host(own);
            mixed += back != rows_of(back[0][0]);
        }
    });
    CHECK(mixed == 0);
}

// Each block passes its sum on to the next, and must find its own shared memory as it left it.
__global__ void pass_sums_on(cuferry::span<int> sums) {
    const auto grid = cooperative_groups::this_grid();
    const auto block = cooperative_groups::this_thread_block();
    const auto tile = cooperative_groups::tiled_partition<8>(block);
    __shared__ int own;
    int sum = int(grid.thread_rank());
    for (unsigned step = tile.size() / 2; step; step /= 2) sum += tile.shfl_down(sum, step);
    if (block.thread_rank() == 8) own = sums[grid.block_rank()] = sum;
    grid.sync();
    const int next = sums[(grid.block_rank() + 1) % grid.num_blocks()];
    grid.sync();
    if (block.thread_rank() == 0) sums[grid.block_rank()] = 1000 * own + next;
}

TEST(a_cooperative_launch_has_a_barrier_for_the_grid) {
    auto sums = cuferry::zeros<int>(4);
    cuferry::launch(pass_sums_on, {dim3(2, 2), 16, 0, nullptr, true}, sums);
    CHECK(sums.to_host() == std::vector<int>{92220, 220348, 348476, 476092});
}

TEST(a_cooperative_grid_that_is_too_large_is_told_the_limit) {
    THROWS("has 1000000 blocks of 16 threads, and the device holds at most",
           cuferry::launch(pass_sums_on, {1000000, 16, 0, nullptr, true}, cuferry::zeros<int>(1)));
}

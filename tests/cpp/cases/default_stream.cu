// Built with the per-thread default stream, where null is another stream on each thread.
#include <thread>

#include "testing.h"

__global__ void bump(cuferry::span<int> numbers) { numbers.back() += 1; }

int main() {
    std::vector<int> numbers(1 << 20);
    auto device = cuferry::to_device(numbers);
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; ++i)
        threads.emplace_back([&] {
            for (int round = 0; round < 100; ++round) once(bump, device);
        });
    for (std::thread& each : threads) each.join();
#ifdef CUFERRY_CPU
    once(bump, device.view());
#else
    bump<<<1, 1>>>(device.view());
#endif
    numbers.back() = 401;
    CHECK(device.to_host() == numbers);
    CHECK(cuferry::detail::as_meant(nullptr) == cudaStreamPerThread);
    std::printf("%d wrong\n", failures);
}

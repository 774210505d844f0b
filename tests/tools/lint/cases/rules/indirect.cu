// Waits and allocations that are reached through a function object, a deleter or a pointer to a member.
#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "prelude.h"

__global__ void fill(float* data) { data[threadIdx.x] = 1; }
float* started() {
    float* made;
    OK(cudaMallocManaged(&made, 32 * sizeof(float)));
    fill<<<1, 32>>>(made);
    return made;
}
void finish(cudaStream_t stream) { OK(cudaStreamSynchronize(stream)); }
struct Finish { void operator()(cudaStream_t stream) const { finish(stream); } };
struct Guard { cudaStream_t stream; void wait() { finish(stream); } ~Guard() { wait(); } };

float passed(std::vector<cudaStream_t>& all, cudaError_t (*given)(cudaStream_t), Guard* guards) {
    float *data = started(), sum = 0;
    std::for_each(all.begin(), all.end(), cudaStreamSynchronize);
    sum += *data, data = started();
    std::for_each(all.begin(), all.end(), &finish);
    sum += *data, data = started();
    std::for_each(all.begin(), all.end(), Finish{});
    sum += *data, data = started();
    std::for_each(all.begin(), all.end(), given);
    sum += *data, data = started();
    std::for_each(guards, guards + 2, std::mem_fn(&Guard::wait));
    return sum + *data;
}
float invoked(Guard& guard, std::function<void()> wait) {
    float *data = started(), sum = 0;
    std::invoke(cudaDeviceSynchronize);
    sum += *data, data = started();
    std::invoke(wait);
    sum += *data, data = started();
    std::invoke(&Guard::wait, guard);
    sum += *data, data = started();
    auto pointer = cudaDeviceSynchronize;
    pointer();
    return sum + *data;
}
float deleted(cudaStream_t stream, std::shared_ptr<Guard> shared, std::optional<Guard>& maybe, std::vector<Guard>& all) {
    std::unique_ptr<CUstream_st, decltype(&cudaStreamSynchronize)> first(stream, cudaStreamSynchronize);
    std::unique_ptr<CUstream_st, Finish> second(stream);
    float *data = started(), sum = 0;
    first.reset();
    sum += *data, data = started();
    second = nullptr;
    sum += *data, data = started();
    shared.reset();
    sum += *data, data = started();
    maybe.reset();
    sum += *data, data = started();
    all.clear();
    return sum + *data;
}
float ended_at_once(cudaStream_t stream, std::unique_ptr<Guard>& held, Guard* placed) {
    float *data = started(), sum = 0;
    Guard{stream};
    sum += *data, data = started();
    std::exchange(held, nullptr);
    sum += *data, data = started();
    std::destroy_at(placed);
    return sum + *data;
}
float nothing_waits(std::vector<int>& all) {
    float* data = started();
    std::cout << "started" << std::endl;
    std::sort(all.begin(), all.end(), std::greater<int>());
    std::fill_n(all.begin(), 2, 0);
    all.clear();
    return *data;  // expect: access-before-wait
}

struct Pair {
    float *a = nullptr, *b = nullptr;
    void reserve() { OK(cudaMalloc(&a, 32 * sizeof(float))); }
};
void through_members(void (Pair::*method)()) {
    Pair listed, pointed, called, forgotten, *at = &pointed;
    for (auto member : {&Pair::a, &Pair::b}) OK(cudaMalloc(&(listed.*member), 32 * sizeof(float)));
    fill<<<1, 32>>>(listed.a);
    OK(cudaMalloc(&(at->*(&Pair::b)), 32 * sizeof(float)));
    fill<<<1, 32>>>(pointed.b);
    (called.*method)();
    fill<<<1, 32>>>(called.a);
    fill<<<1, 32>>>(forgotten.a);  // expect: never-allocated
}

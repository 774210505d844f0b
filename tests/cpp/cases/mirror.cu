#include <algorithm>
#include <numeric>

#include "testing.h"

#ifndef CUFERRY_CPU
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#endif

using cuferry::mirror;

__global__ void twice(cuferry::span<int> numbers) {
    for (int& each : numbers) each *= 2;
}

__global__ void keep_odd(cuferry::view<const mirror<int>> numbers, cuferry::view<mirror<int>> odd) {
    if (threadIdx.x < numbers.size() && numbers[threadIdx.x] % 2) odd.push_back(numbers[threadIdx.x]);
}

static std::vector<int> sorted(const mirror<int>& numbers) {
    std::vector<int> values(numbers.begin(), numbers.end());
    std::sort(values.begin(), values.end());
    return values;
}

TEST(a_mirror_copies_only_when_stale) {
    mirror<int> numbers{1, 2, 3}, odd;
    odd.reserve(8);
    const size_t uploads = counters().uploads;
    cuferry::launch(keep_odd, {1, 32}, numbers, odd);
    size_t downloads = counters().downloads;
    CHECK(numbers.read()[2] == 3 && counters().downloads == downloads);
    once(twice, numbers.device_write());
    once(twice, numbers);
    CHECK(numbers.size() == 3 && counters().uploads == uploads + 2 && counters().downloads == downloads);
    CHECK(numbers.read()[2] == 12 && counters().downloads > downloads);
    downloads = counters().downloads;
    numbers.write()[0] = 5;
    numbers[1] = 7;
    cuferry::launch(keep_odd, {1, 32}, numbers.device_read(), odd.device_write());
    CHECK(counters().uploads == uploads + 3 && counters().downloads == downloads);
    CHECK(sorted(odd) == std::vector<int>{1, 3, 5, 7});
}

TEST(both_sides_push) {
    const mirror<int> numbers(std::vector<int>{1, 2, 3});
    mirror<int> odd{9};
    odd.reserve(6);
    cuferry::launch(keep_odd, {1, 32}, numbers, odd.device_write());
    CHECK(odd.size() == 3);
    once(twice, odd.device_write());
    odd.push_back(odd[0]);
    CHECK(odd.write().push_back(4));
    for (int i = 0; i < 100; ++i) odd.push_back(0);
    once(twice, odd);
    CHECK(odd.size() == 105 && std::accumulate(odd.begin(), odd.end(), 0) == 96);
}

TEST(overflow_is_an_error_once) {
    mirror<int> numbers(20, 1), odd;
    odd.reserve(4);
    cuferry::launch(keep_odd, {1, 32}, numbers, odd);
    THROWS("needed room for 20 elements, but the mirror had 4", odd.read());
    CHECK(sorted(odd) == std::vector<int>(4, 1));
    odd.clear();
    odd.reserve(20);
    cuferry::launch(keep_odd, {1, 32}, numbers, odd);
    CHECK(odd.read().size() == 20);
    CHECK(!odd.write().push_back(1));
    THROWS("needed room for 21", odd.device_read());

    cuferry::launch(keep_odd, {1, 32}, numbers, odd);
    THROWS("needed room for 40", odd.size());

    mirror<int> no_room;
    cuferry::launch(keep_odd, {1, 32}, numbers, no_room);
    THROWS("needed room for 20", no_room.push_back(1));
}

TEST(mirrors_copy_and_move) {
    mirror<int> first{1, 2};
    once(twice, first);
    mirror<int> copy = first, moved = std::move(first);
    once(twice, moved);
    CHECK(sorted(copy) == std::vector<int>{2, 4} && sorted(moved) == std::vector<int>{4, 8});
    CHECK(first.empty() && first.read().empty());
    first.push_back(3);
    once(twice, first);
    CHECK(first[0] == 6);
    CHECK(mirror<bool>(3, true).read()[2]);
}

TEST(a_mirror_is_ordered_across_streams) {
    const cuferry::stream one, two;
    mirror<int> numbers(1000, 1);
    cuferry::launch(twice, {1, 1, 0, one}, numbers.device_write(one));
    cuferry::launch(twice, {1, 1, 0, two}, numbers);
    CHECK(numbers.read()[999] == 4);
}

struct Gather {
    cuferry::span<const int> from;
    cuferry::view<mirror<int>> to;

    __host__ __device__ void operator()(int i) const { to.push_back(10 * from[size_t(i)]); }
};

__global__ void apply(Gather gather) { gather(int(threadIdx.x)); }

TEST(one_functor_serves_both_sides) {
    mirror<int> from{1, 2}, to;
    to.reserve(4);
#ifdef CUFERRY_CPU
    for (int i = 0; i < 2; ++i) Gather{from.read(), to.write()}(i);
    cuferry::launch(apply, {1, 2}, Gather{from.device_read(), to.device_write()});
#else
    thrust::for_each_n(thrust::host, thrust::counting_iterator<int>(0), 2, Gather{from.read(), to.write()});
    thrust::for_each_n(thrust::device, thrust::counting_iterator<int>(0), 2,
                       Gather{from.device_read(), to.device_write()});
#endif
    const auto on_device = to.device_read();
    CHECK(on_device.end() - on_device.begin() == 4 && sorted(to) == std::vector<int>{10, 10, 20, 20});
}

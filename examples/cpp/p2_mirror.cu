// One vector for both sides. Each side works at its own speed, and elements cross only when they are stale.
#include <cstdio>

#include <cuferry/cuferry.h>

__global__ void keep_primes(cuferry::span<const int> numbers, cuferry::vector<int> primes) {
    const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= numbers.size()) return;
    for (int divisor = 2; divisor * divisor <= numbers[i]; ++divisor)
        if (numbers[i] % divisor == 0) return;
    primes.push_back(numbers[i]);
}

int main() {
    cuferry::mirror<int> numbers, primes;
    for (int n = 2; n < 10000; ++n) numbers.push_back(n);
    primes.reserve(numbers.size());

    cuferry::launch(keep_primes, {(numbers.size() + 255) / 256, 256}, numbers.device_read(),
                    primes.device_write());

    long sum = 0;
    for (int prime : primes.read()) sum += prime;
    if (primes.size() != 1229 || sum != 5736396) return std::puts("wrong"), 1;
    std::printf("%zu primes below 10000\n", primes.size());
}

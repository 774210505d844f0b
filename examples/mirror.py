"""One vector for both sides. A Mirror is as fast as an array on each, and copies only when one is stale."""

import numpy as np

import cuferry as cf

SOURCE = """
__global__ void sieve(cuferry::span<const int> numbers, cuferry::vector<int> primes) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= numbers.size()) return;
    for (int divisor = 2; divisor * divisor <= numbers[i]; ++divisor)
        if (numbers[i] % divisor == 0) return;
    primes.push_back(numbers[i]);
}"""
module = cf.Module(SOURCE)

if __name__ == "__main__":
    numbers = cf.Mirror(np.arange(2, 30, dtype=np.int32))
    numbers.append(7919)
    primes = cf.Mirror([], cf.Vec[cf.i32], capacity=len(numbers))
    module.sieve(numbers, primes, threads=len(numbers))

    found = sorted(primes.read().tolist())
    print(found)
    assert found == [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 7919]

    # The kernel took `numbers` as const, and `primes` is back already, so these reads copy nothing.
    downloads = cf.stats().downloads
    assert numbers[-1] == 7919 and all(primes[i] in found for i in range(len(primes)))
    assert cf.stats().downloads == downloads

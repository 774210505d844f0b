"""Vectors that own heap memory. Copying such an object's bytes sends its pointer; cuferry sends its data."""

import numpy as np

import cuferry as cf

SOURCE = """
__global__ void dot(cuferry::span<const cuferry::span<float>> a, cuferry::span<const cuferry::span<float>> b,
                    cuferry::span<float> products) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= products.size()) return;
    for (size_t k = 0; k < a[i].size(); ++k) products[i] += a[i][k] * b[i][k];
}"""
module = cf.Module(SOURCE)

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 50, size=1000)
    a = [rng.random(length, np.float32) for length in lengths]
    b = [rng.random(length, np.float32) for length in lengths]

    products = cf.zeros(cf.f32, len(a))
    module.dot(cf.to_device(a), cf.to_device(b), products, threads=len(a))

    np.testing.assert_allclose(products.to_host(), list(map(np.dot, a, b)), rtol=1e-5)
    print(f"{len(a)} dot products of vectors of {lengths.min()} to {lengths.max()} values equal NumPy's.")

"""Dask workers build events and pack them. The one process that has the GPU only uploads and launches.

An image is one buffer, so it crosses the cluster out of band, with no Python work for each object.
"""

import numpy as np

import cuferry as cf


@cf.struct
class Event:
    gain: cf.f64
    hits: cf.Vec[cf.f64]


SOURCE = """
__global__ void measure(cuferry::span<const Event> events, double* energies) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= events.size()) return;
    for (double hit : events[i].hits) energies[i] += events[i].gain * hit;
}"""


def simulate(seed):
    rng = np.random.default_rng(seed)
    return [Event(rng.random(), rng.random(rng.integers(40))) for _ in range(2000)]


def pack(seed):
    return cf.pack(simulate(seed))


def measure(image, module):
    with cf.to_device(image) as events, cf.zeros(cf.f64, len(events)) as energies:
        module.measure(events, energies, threads=len(events))
        return energies.to_host()


def main():
    from distributed import Client, LocalCluster

    seeds = range(6)
    # A forked child cannot use CUDA, so the workers are spawned, which is Dask's default.
    cluster = LocalCluster(n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        gpu_worker, *packers = client.nthreads()
        images = client.map(pack, seeds, workers=packers)
        module = cf.Module(SOURCE, types=[Event])
        results = client.gather(
            [client.submit(measure, image, module, workers=[gpu_worker]) for image in images]
        )

    for seed, energies in zip(seeds, results, strict=True):
        np.testing.assert_allclose(energies, [event.gain * event.hits.sum() for event in simulate(seed)])
    print(f"{len(packers)} workers packed {sum(map(len, results)):,} events, and another measured them.")


if __name__ == "__main__":
    main()

"""CuPy, PyTorch, Numba, JAX and cuda.core, on a real GPU. Each is imported by the tests that need it."""

from importlib import import_module

import numpy as np
import pytest
from values import Body, Point, Track, kernels, moved, tracks

import cuferry as cf

pytestmark = pytest.mark.gpu

MAKERS = {
    "cupy": lambda array: import_module("cupy").asarray(array),
    "torch": lambda array: import_module("torch").tensor(array, device="cuda"),
    "torch-grad": lambda array: import_module("torch").tensor(array, device="cuda", requires_grad=True),
    "numba": lambda array: import_module("numba.cuda").to_device(array),
    "jax": lambda array: import_module("jax.numpy").asarray(array),
}


def core_stream():
    device = import_module("cuda.core").Device()
    device.set_current()
    return device.create_stream()


STREAMS = {
    "cupy": lambda: import_module("cupy").cuda.Stream(non_blocking=True),
    "torch": lambda: import_module("torch").cuda.Stream(),
    "numba": lambda: import_module("numba.cuda").stream(),
    "cuda.core": core_stream,
}


@pytest.mark.parametrize("library", MAKERS)
def test_arrays_are_arguments_and_members(library):
    array, out = MAKERS[library](np.float32([1, 2, 3])), cf.zeros(cf.f64, 1)
    with moved() as counted:
        kernels().total(array, out, threads=1)
    assert (counted.up, out.to_host()[0]) == (0, 6)
    body = cf.to_device(Body(array, 2))
    assert body.to_host().mass is array
    assert cf.to_device(array).to_host().tolist() == [1, 2, 3]
    if library != "jax":
        kernels().grow(body, threads=3)
        kernels().grow(Body(array, 5), threads=3)
        assert cf.to_device(cf.pack(array)).to_host().tolist() == [10, 20, 30]
    with pytest.raises(cf.ArgumentError, match="has int but the value has float"):
        kernels().bump(array, threads=3)


@pytest.mark.parametrize("library", STREAMS)
def test_their_streams(library):
    stream = STREAMS[library]()
    d = cf.to_device(np.float32([1]), stream=stream)
    kernels().slow_add(d, 1, threads=1, stream=stream)
    assert d.to_host().tolist() == [2]


def test_bfloat16_and_host_tensors():
    import torch

    module = cf.Module(
        "#include <cuda_bf16.h>\n__global__ void twice(__nv_bfloat16* x) { *x = 2 * float(*x); }"
    )
    tensor = torch.tensor([1.5], dtype=torch.bfloat16, device="cuda")
    d = cf.to_device(tensor.cpu())
    for argument in (tensor, d):
        module.twice(argument, threads=1)
    assert tensor.item() == torch.from_dlpack(d).item() == 3
    with pytest.raises(cf.ArgumentError, match="on the host"):
        module.twice(tensor.cpu(), threads=1)


def test_strides_are_kept_for_a_matrix_and_refused_for_a_pointer():
    import cupy

    array = cupy.zeros((3, 4))
    kernels().mark(array.T[::2], threads=2)
    assert array.get()[:, 2].tolist() == [100, 101, 102]
    with pytest.raises(cf.ArgumentError, match="contiguous"):
        kernels().mark_pitched(array.T, 24, 4, 3, threads=4)
    assert np.array_equal(cf.to_device(array.T[::-1]).to_host(), array.get().T[::-1])


def test_a_launch_waits_for_the_producer_and_a_consumer_for_the_launch(stall_torch):
    import torch

    side, out = torch.cuda.Stream(), cf.zeros(cf.f64, 1)
    kernels().total(cf.zeros(cf.f32, 1), out, threads=1)
    with torch.cuda.stream(side):
        tensor = torch.zeros(4, device="cuda")
        stall_torch(50)
        tensor += 1
        kernels().total(tensor, out, threads=1, stream=cf.Stream())
        assert out.to_host()[0] == 4
        d = cf.to_device(np.float32([1]))
        kernels().slow_add(d, 1, threads=1, stream=cf.Stream())
        assert torch.from_dlpack(d).tolist() == [2]


def test_exports_share_and_keep_the_memory():
    import cupy
    import jax.numpy as jnp
    import torch
    from numba import cuda

    body, points, mirror = (
        cf.to_device(Body([1, 2], 3)),
        cf.to_device([Point(1, 2)] * 2),
        cf.Mirror(np.int32([1])),
    )
    mass, column = torch.from_dlpack(body["mass"]), cupy.asarray(points["y"])
    kernels().grow(body, threads=2)
    column += 1
    torch.from_dlpack(mirror)[0] = 5
    assert (points.to_host()[1].y, mirror[0], cupy.asarray(mirror).get()[0]) == (3, 5, 5)
    assert cuda.as_cuda_array(points).copy_to_host().shape == (2,)
    assert jnp.from_dlpack(cf.to_device(np.float32([7]))).tolist() == [7]
    assert cupy.from_dlpack(cf.zeros(cf.f32, (2, 3), pitched=True)).strides == (512, 4)
    body.close()
    cf.release_memory()
    cf.zeros(cf.f32, 10)
    assert mass.tolist() == [3, 6]


def test_a_raw_kernel_takes_a_device_value():
    import cupy

    source = """
    extern "C" __global__ void scale(cuferry::span<Track> all, Track* first) {
        for (float& hit : all[2].hits) hit *= 2;
        first->id = all.size();
    }"""
    d = cf.to_device(tracks())
    cupy.RawKernel(cf.declarations(Track) + source, "scale")((1,), (1,), (d.view(), int(d.ptr)))
    assert (d.to_host()[2].hits.tolist(), d.to_host()[0].id) == ([0, 2, 4, 6], 3)


def test_launches_replay_in_a_graph():
    import cupy
    import torch

    d, body, tensor = cf.to_device(np.float32([0])), cf.to_device(Body([1], 2)), torch.zeros(1, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        stream = torch.cuda.current_stream()
        kernels().add(d, 1, threads=1, stream=stream)
        kernels().grow(body, threads=1, stream=stream)
        kernels().add(tensor, 2, threads=1, stream=stream)
        with pytest.raises(cf.StateError, match="captured"):
            d.update([1], stream=stream)
    for _ in range(3):
        graph.replay()
    assert (d.to_host()[0], body.to_host().mass[0], tensor.item()) == (3, 8, 6)

    for stream in (cupy.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)):
        fresh, array = cf.to_device(np.float32([0])), cupy.zeros(1, np.float32)
        with stream:
            stream.begin_capture()
            kernels().add(fresh, 1, threads=1, stream=stream)
            kernels().add(array, 1, threads=1, stream=stream)
            stream.end_capture().launch(stream)
        assert (fresh.to_host()[0], array.get()[0]) == (1, 1)


def test_a_pinned_source_is_read_before_the_call_returns():
    import cupyx

    source = cupyx.zeros_pinned(10_000_000, np.float32)
    d = cf.to_device(source)
    source[:] = 1
    assert not d.to_host(into=source).any()

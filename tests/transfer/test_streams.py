"""Order among streams, threads and other libraries, where only a GPU shows it."""

import threading
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import cuferry as cf

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(120, method="thread")]
PER_THREAD, SLOW, ONE = 2, 100, {"grid": 1, "block": 1024}


@pytest.fixture
def torch():
    return import_module("torch")


@pytest.fixture(scope="module")
def module():
    source = """
    struct Holder { cuferry::span<int> values; };
    __global__ void late_fill(cuferry::span<int> x, int value, int milliseconds) {
        stall(milliseconds);
        for (size_t i = threadIdx.x; i < x.size(); i += blockDim.x) x[i] = value;
    }
    __global__ void bump(cuferry::span<int> x) { x[blockIdx.x * blockDim.x + threadIdx.x]++; }
    __global__ void late_fill_held(Holder h, int value, int milliseconds) {
        stall(milliseconds);
        for (size_t i = threadIdx.x; i < h.values.size(); i += blockDim.x) h.values[i] = value;
    }
    __global__ void late_copy(cuferry::span<const int> from, int* to, int milliseconds) {
        stall(milliseconds);
        for (size_t i = threadIdx.x; i < from.size(); i += blockDim.x) to[i] = from[i];
    }
    __global__ void first(const int* x, int* out) { *out = *x; }
    __global__ void first_held(const Holder* h, int* out) { *out = h->values[0]; }"""
    return cf.Module('#include "stall.h"' + source, options=[f"-I{Path(__file__).parent.parent}"])


def test_launches_from_many_threads_take_turns(module):
    shared = cf.zeros(cf.i32, 1 << 16)

    def work():
        stream = cf.Stream()
        for _ in range(500):
            module.bump(shared, threads=len(shared), stream=stream)

    threads = [threading.Thread(target=work) for _ in range(8)]
    [each.start() for each in threads]
    [each.join() for each in threads]
    assert (shared.to_host() == 4000).all()


def test_transfers_on_the_per_thread_stream(module):
    there = cf.zeros(cf.i32, 3 << 18)
    for turn in range(1, 5):
        module.late_fill(there, turn, SLOW, stream=PER_THREAD, **ONE)
        assert (there.to_host(stream=PER_THREAD) == turn).all()


@pytest.mark.parametrize("milliseconds", [2, 20, SLOW])
def test_the_per_thread_stream_of_a_thread_that_has_ended(module, milliseconds):
    there = cf.zeros(cf.i32, 1 << 16)
    options = {"stream": PER_THREAD, **ONE}
    thread = threading.Thread(target=module.late_fill, args=(there, 7, milliseconds), kwargs=options)
    thread.start()
    thread.join()
    assert (there.to_host(stream=PER_THREAD) == 7).all()
    # The driver would deadlock here, had the thread left work behind.
    cf.synchronize()
    cf.Stream().synchronize()


def test_a_launch_follows_the_tensors_current_stream(module, torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(1 << 16, dtype=torch.int32, device="cuda")
        module.late_fill(tensor, 7, SLOW, **ONE)
        assert (tensor.cpu() == 7).all()


def test_a_launch_on_the_per_thread_stream_waits_for_torch(module, torch, stall_torch):
    tensor, out = torch.zeros(4, dtype=torch.int32, device="cuda"), cf.zeros(cf.i32, 1)
    tensor.fill_(0)
    module.first(tensor, out, threads=1, stream=PER_THREAD)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        stall_torch(SLOW)
        tensor.fill_(5)
        module.first(tensor, out, threads=1, stream=PER_THREAD)
    torch.cuda.synchronize()
    assert out.to_host()[0] == 5


def test_borrowed_memory_outlives_a_rebound_tensor(module, torch):
    tensor, out = torch.ones(1 << 16, dtype=torch.int32, device="cuda"), cf.zeros(cf.i32, 1)
    holder = cf.to_device(module.types["Holder"](values=tensor))
    tensor.data = tensor.data.clone()
    others = [torch.full((1 << 16,), 9, dtype=torch.int32, device="cuda") for _ in range(8)]
    module.first_held(holder, out, threads=1)
    assert out.to_host()[0] == 1 and others


def test_dropping_a_value_does_not_end_a_capture(module, torch):
    counts, doomed, graph = cf.zeros(cf.i32, 32), cf.to_device(np.arange(64)), torch.cuda.CUDAGraph()
    module.bump(counts, threads=32)
    with torch.cuda.graph(graph):
        del doomed
        module.bump(counts, threads=32, stream=torch.cuda.current_stream())
    graph.replay()
    torch.cuda.synchronize()
    assert (counts.to_host() == 2).all()


def test_a_launch_follows_cupys_current_stream(module):
    cupy = import_module("cupy")
    for stream in (cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream.ptds):
        with stream:
            array = cupy.zeros(1 << 16, np.int32)
            module.late_fill(array, 7, SLOW, **ONE)
            assert (array.get() == 7).all()


def test_a_launch_follows_the_stream_of_a_borrowed_tensor(module, torch, stall_torch):
    tensor = torch.zeros(1 << 16, dtype=torch.int32, device="cuda")
    on_host = module.types["Holder"](values=tensor)
    on_device = cf.to_device(on_host)
    with torch.cuda.stream(torch.cuda.Stream()):
        for value, holder in enumerate((on_host, on_device, on_device), 1):
            module.late_fill_held(holder, value, SLOW, **ONE)
            assert (tensor.cpu() == value).all()
        stall_torch(SLOW)
        tensor.fill_(9)
        assert (on_device["values"].to_host() == 9).all()


def test_two_libraries_on_two_streams(module, torch):
    cupy = import_module("cupy")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        tensor, array = (
            torch.full((1 << 16,), 7, dtype=torch.int32, device="cuda"),
            cupy.zeros(1 << 16, np.int32),
        )
        module.late_copy(tensor, array, SLOW, **ONE)
        assert (array.get() == 7).all()


def test_a_launch_with_a_tensor_joins_its_capture(module, torch):
    counts, graph = torch.zeros(32, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    module.bump(counts, threads=32)
    with torch.cuda.graph(graph):
        module.bump(counts, threads=32)
    graph.replay()
    graph.replay()
    assert (counts.cpu() == 3).all()


@pytest.mark.parametrize("resize", [lambda t: t.resize_(1 << 22), lambda t: t.untyped_storage().resize_(0)])
def test_a_resized_tensor_is_refused_until_it_is_borrowed_again(module, torch, resize):
    tensor, out = torch.ones(1 << 16, dtype=torch.int32, device="cuda"), cf.zeros(cf.i32, 1)
    holder = cf.to_device(module.types["Holder"](values=tensor))
    module.first_held(holder, out, threads=1)
    resize(tensor)
    for use in (lambda: module.first_held(holder, out, threads=1), lambda: holder["values"].to_host()):
        with pytest.raises(cf.StateError, match="resized"):
            use()
    holder.update(module.types["Holder"](values=torch.full((1 << 16,), 4, dtype=torch.int32, device="cuda")))
    module.first_held(holder, out, threads=1)
    assert out[0] == 4


def test_dropping_a_value_between_captured_launches(module, torch):
    counts, graph = cf.zeros(cf.i32, 32), torch.cuda.CUDAGraph()
    doomed = [cf.to_device(np.arange(64), memory=memory) for memory in ("device", "managed", "pinned")]
    doomed.append(cf.Mirror([1]))
    module.bump(counts, threads=32)
    with torch.cuda.graph(graph):
        while doomed:
            doomed.pop()
            module.bump(counts, threads=32, stream=torch.cuda.current_stream())
    graph.replay()
    torch.cuda.synchronize()
    assert (counts.to_host() == 5).all()

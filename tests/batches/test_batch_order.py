"""Batches among streams, pinned memory and two libraries, where only a GPU shows it."""

import numpy as np
import pytest

import cuferry as cf

pytestmark = [pytest.mark.gpu, pytest.mark.torch, pytest.mark.timeout(120, method="thread")]
N = 1 << 20


@pytest.fixture
def stall(torch, stall_torch):
    """Keeps the current stream busy for about a second, and returns an event that passes after that."""

    def stall(milliseconds=1000):
        stall_torch(milliseconds)
        return torch.cuda.current_stream().record_event()

    # Loading a kernel, and growing a pool or the ring, may wait for the device.
    x = cf.send([torch.ones(N) for _ in range(40)])[0]
    cf.fetch([x.clone().add_(1), x.fill_(2)[::2]])
    stall(1).synchronize()
    del x
    cf.synchronize()
    return stall


@pytest.mark.parametrize("side", [False, True])
def test_memory_is_not_reused_under_pending_work_and_nothing_waits(torch, stall, side):
    x, copy = cf.send(torch.full((N,), 7.0)), torch.zeros(N, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if side else None):
        busy = stall()
        copy.copy_(x)
    del x
    for _ in range(8):
        cf.send(torch.zeros(N))
    assert not busy.query()
    torch.cuda.synchronize()
    assert copy.eq(7).all()


def test_dropped_batches_are_reused_with_no_wait_for_the_device(torch, stall):
    source, places = torch.ones(8 * N), set()
    for _ in range(30):
        places.add(cf.send(source).data_ptr())
        torch.cuda.synchronize()
    assert len(places) <= 4


@pytest.mark.parametrize("named", [False, True])
def test_send_and_fetch_keep_the_order_of_the_stream(torch, stall, named):
    side, source = torch.cuda.Stream(), torch.arange(32 * N, dtype=torch.int32)
    sent = cf.send(source, stream=side) if named else None
    with torch.cuda.stream(side):
        sent = sent if named else cf.send(source)
        last = sent[-N:].clone()
        stall(100)
        last += 1
        back = None if named else cf.fetch(last, "torch")
    back = cf.fetch(last, "torch", stream=side) if named else back
    assert torch.equal(back, source[-N:] + 1)


def test_pinned_leaves_may_change_as_soon_as_send_returns(torch):
    pinned = [torch.full((size,), 3.0).pin_memory() for size in (5, 16 * N, 1000)]
    sent = cf.send([*pinned, pinned[1][::2]])
    for each in reversed(pinned):
        each[-2:] = 0
    assert all(each.eq(3).all() for each in sent)


def test_libraries_mix(torch, stall):
    import cupy

    tensor, array = torch.arange(6, device="cuda"), cupy.arange(6)
    tree = [tensor, array, np.arange(6), torch.arange(6)]
    as_torch, as_cupy = cf.send(tree), cf.send(tree, "cupy")
    assert as_torch[0] is tensor and all(each.is_cuda for each in as_torch)
    assert as_cupy[1] is array and all(type(each) is cupy.ndarray for each in as_cupy)
    assert cf.send(cf.bundle(tree))[0] is tensor
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        stall(100)
        late = tensor.clone()
        back = cf.fetch([array, late, *as_torch, *as_cupy])
    assert [each.tolist() for each in back] == [list(range(6))] * 10


def test_a_loop_that_never_waits_gets_right_batches_and_is_held_back(torch, stall):
    batches = (torch.full((4 * N,), i, dtype=torch.int32) for i in range(24))
    sums, ends = [], []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in cf.prefetch(batches, depth=2):
            assert len(ends) < 3 or ends[-3].query()
            stall(10)
            sums.append(batch.sum())
            ends.append(torch.cuda.current_stream().record_event())
        assert [int(each) for each in sums] == [4 * N * i for i in range(24)]


def test_a_tensor_that_the_loader_makes_is_not_reused_under_the_loops_work(torch, stall):
    batches = (torch.full((4 * N,), i, dtype=torch.int32, device="cuda") for i in range(12))
    sums = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in cf.prefetch(batches, depth=2):
            stall(50)
            sums.append(batch.sum())
            del batch
        assert [int(each) for each in sums] == [4 * N * i for i in range(12)]


def test_a_loader_may_give_tensors_that_pytorch_cannot_record(torch):
    tree = [torch.eye(3, device="cuda").to_sparse(), cf.send(torch.ones(3))]
    with torch.cuda.stream(torch.cuda.Stream()):
        (batch,) = cf.prefetch([tree])
    assert batch[0] is tree[0] and batch[1] is tree[1]


def test_one_stream_is_refused_for_tensors_of_two_gpus(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    tree, side = [torch.arange(3, device=f"cuda:{i}") for i in (0, 1)], torch.cuda.Stream(0)
    with pytest.raises(cf.ArgumentError, match=r"arrays on GPUs \[0, 1\]"):
        cf.fetch(tree, stream=side)
    with torch.cuda.stream(side):
        assert [each.tolist() for each in cf.fetch(tree)] == [[0, 1, 2]] * 2


def test_a_batch_may_be_dropped_during_a_capture_but_not_sent(torch):
    batch, x, graph = cf.send(torch.ones(4 * N)), torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        del batch
        with pytest.raises(cf.StateError, match="captur"):
            cf.send(np.ones(3))
    graph.replay()
    assert x.item() == 1

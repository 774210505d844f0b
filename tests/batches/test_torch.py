"""Batches of PyTorch's tensors, and its DataLoader, on either back end."""

import gc
import multiprocessing
import os
import signal
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import cuferry as cf

pytestmark = [
    pytest.mark.torch,
    pytest.mark.timeout(180),
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork:DeprecationWarning"),
]
DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64
    complex64 complex128 float8_e4m3fn float8_e5m2"""


def views(torch, device):
    cube = torch.arange(120.0, device=device).reshape(2, 3, 4, 5)
    waves = torch.complex(cube, cube + 1)
    return [
        *(cube.cpu().to(getattr(torch, name)).to(device) for name in DTYPES.split()),
        *(cube.permute(3, 1, 0, 2), cube.contiguous(memory_format=torch.channels_last), cube[:, 1:, ::2]),
        *(cube[1, 2, 3, 4], cube[:, :0], cube[0, 0, 0].expand(3, 5), cube.flatten().unfold(0, 4, 2)),
        *(cube.flatten()[1:], waves.conj(), waves.conj().imag, cube.bfloat16()[..., 1]),
        *(torch.nn.Parameter(cube + 1), torch.ones(2, device=device, requires_grad=True) * 2),
    ]


def assert_same(torch, results, sources, device):
    for result, source in zip(results, sources, strict=True):
        assert type(result) is torch.Tensor and not result.requires_grad and result.data_ptr() % 256 == 0
        assert (result.dtype, result.shape, result.device.type) == (source.dtype, source.shape, device)
        assert result.cpu().tolist() == source.cpu().tolist()


@pytest.mark.parametrize("bundled", [False, True])
def test_tensors_go_up(torch, device, bundled):
    sources = views(torch, "cpu")
    sent = cf.send(cf.bundle(sources) if bundled else sources)
    assert_same(torch, sent, sources, device)
    assert sent[18].is_contiguous(memory_format=torch.channels_last) and sent[19].is_contiguous()


def test_tensors_come_down(torch, device):
    sources = views(torch, device) if device == "cuda" else cf.send(views(torch, "cpu"))
    sources += [sources[11][:, ::2, 1:], sources[0].flatten()[3:]]
    assert_same(torch, cf.fetch(sources, "torch"), sources, "cpu")
    sources += views(torch, "cpu")
    arrays = cf.fetch(sources)
    assert [each.tolist() for each in arrays] == [each.cpu().tolist() for each in sources]
    assert arrays[10].dtype == ml_dtypes.bfloat16


def test_a_pytorch_without_the_c_interface_gets_plain_dlpack(torch, device, monkeypatch):
    monkeypatch.delattr(torch.Tensor, "__dlpack_c_exchange_api__", raising=False)
    monkeypatch.setattr(torch, "from_dlpack", lambda x, real=torch.from_dlpack: calls.append(1) or real(x))
    sources, calls = views(torch, "cpu"), []
    sent = cf.send(sources)
    assert_same(torch, sent, sources, device)
    assert len(calls) == len(sources)
    assert_same(torch, cf.fetch(sent[:20], "torch"), sources[:20], "cpu")


def test_results_are_ordinary_tensors(torch, device, tmp_path):
    best = torch.arange(6.0).reshape(2, 3).max(dim=1)
    out = cf.send({"best": best, "size": best.values.shape, "numpy": np.ones(2, ml_dtypes.bfloat16)})
    assert type(out["best"]) is type(best) and out["size"] == (2,) and out["numpy"].dtype == torch.bfloat16
    x = out["best"].values.requires_grad_()
    loss = (x * x).sum()
    out["best"].indices.add_(1)
    loss.backward()
    assert x.grad.tolist() == [4, 10] and cf.send([x])[0] is x
    torch.save(out["best"].indices, tmp_path / "t")
    assert torch.load(tmp_path / "t").tolist() == [3, 3]


@pytest.mark.parametrize("c_interface", [True, False])
def test_a_batch_with_empty_leaves_can_be_saved(torch, c_interface, monkeypatch, tmp_path):
    if not c_interface:
        monkeypatch.delattr(torch.Tensor, "__dlpack_c_exchange_api__", raising=False)
    before = cf.stats().allocated_bytes
    sent = cf.send([torch.ones(2), torch.zeros(0, dtype=torch.int64), torch.zeros(0, 4), torch.arange(3)])
    for batch in (sent, cf.fetch(sent, "torch")):
        torch.save(batch, tmp_path / "batch")
        assert [each.tolist() for each in torch.load(tmp_path / "batch")] == [[1, 1], [], [], [0, 1, 2]]
        assert torch.cat(batch[1::2]).tolist() == [0, 1, 2] and batch[2].shape == (0, 4)
    del sent, batch
    cf.release_memory()
    assert cf.stats().allocated_bytes <= before


def test_the_device_may_be_named_as_pytorch_names_it(torch, device):
    for named in (device, torch.device(device)):
        assert cf.send(torch.ones(1), device=named).device.type == device


def test_a_packed_sequence_keeps_its_batch_sizes_on_the_host(torch, device):
    packed = torch.nn.utils.rnn.pack_sequence([torch.ones(2, 1), torch.ones(1, 1)])
    before = cf.stats().uploaded_bytes
    sent = cf.send(packed, device="cuda:0")
    assert cf.stats().uploaded_bytes - before == packed.data.nbytes
    assert sent.data.device.type == device and sent.batch_sizes.equal(packed.batch_sizes)
    assert torch.nn.utils.rnn.pad_packed_sequence(sent)[1].tolist() == [2, 1]


def test_what_cannot_cross_is_refused_with_its_path(torch):
    one = torch.ones(2)
    with torch._subclasses.FakeTensorMode() as mode:
        fake = mode.from_tensor(one)
    jagged = torch.nested.nested_tensor([one, one[:1]], layout=torch.jagged)
    odd = [torch.empty(2, dtype=dtype) for dtype in (torch.bits8, torch.uint4, torch.int2)]
    for leaf in (one.to_sparse(), one.to("meta"), fake, jagged, *odd):
        with pytest.raises(cf.ConversionError, match=r"^tree\['k'\]: "):
            cf.send({"bytes": one.byte(), "k": leaf})
    with pytest.raises(cf.ConversionError, match="no memory of its own"):
        torch.vmap(cf.send)(one)
    for row in (one.to_sparse(), one.to("meta")):
        with pytest.raises(cf.ConversionError, match=r"^value\[1\]: "):
            cf.to_device([one, row], cf.Vec[cf.Vec[cf.f32]])
    with pytest.raises(cf.ConversionError, match=r"^tree\[0\]: PyTorch has no dtype float8_e3m4"):
        cf.send([np.ones(2, ml_dtypes.float8_e3m4)])


def test_leaves_that_another_library_has_there(torch, to):
    numbers, halves = cf.send([np.arange(4), np.arange(2).astype(ml_dtypes.bfloat16)], to)
    wrapped = cf.send([numbers[::-1], numbers, halves])
    assert [each.tolist() for each in wrapped] == [[3, 2, 1, 0], [0, 1, 2, 3], [0, 1]]
    assert wrapped[1].data_ptr() == torch.from_dlpack(numbers).data_ptr()
    assert cf.send(cf.send(torch.ones(2)).requires_grad_(), to).tolist() == [1, 1]


def test_a_loader_runs_in_the_modes_of_the_loop(torch):
    weight = torch.ones(2, 2, requires_grad=True)

    def features():
        made = weight @ weight
        yield made.requires_grad, made.is_inference(), made.dtype, np.geterr()["over"]

    assert next(cf.prefetch(features()))[:3] == (True, False, torch.float32)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16), np.errstate(over="raise"):
        assert next(cf.prefetch(features())) == (False, False, torch.bfloat16, "raise")
    with torch.inference_mode():
        assert next(cf.prefetch(features()))[:2] == (False, True)


class Samples:
    def __init__(self, torch, at_nine=None):
        self.torch, self.at_nine = torch, at_nine

    def __len__(self):
        return 40

    def __getitem__(self, i):
        if i == 9 and self.at_nine:
            self.at_nine()
        return {"boxes": self.torch.full((i % 5, 4), float(i)), "id": i, "mask": np.full(i, True)}


def loader(torch, workers=2, at_nine=None, **options):
    return torch.utils.data.DataLoader(
        Samples(torch, at_nine), 4, num_workers=workers, collate_fn=cf.bundle, **options
    )


@pytest.fixture
def nothing_stays():
    def state():
        links = [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]
        return (
            [thread for thread in threading.enumerate() if thread.name == "cuferry-prefetch"],
            "cuferry-bundle" in "".join(links) + Path("/proc/self/maps").read_text(),
            multiprocessing.active_children(),
        )

    yield state
    gc.collect()
    assert state() == ([], False, [])


@pytest.mark.parametrize("workers", [0, 2])
def test_the_recipe(torch, device, workers, nothing_stays):
    cf.send(torch.ones(1))
    batches = loader(torch, workers, persistent_workers=bool(workers), pin_memory=device == "cuda")
    for _ in cf.prefetch(batches):
        break
    samples = [sample for batch in cf.prefetch(batches) for sample in batch]
    assert [sample["id"] for sample in samples] == list(range(40))
    for i, sample in enumerate(samples):
        assert sample["boxes"].device.type == device and sample["boxes"].tolist() == [[i] * 4] * (i % 5)
        assert sample["mask"].sum() == i


def test_a_new_pass_over_persistent_workers_ends_the_open_one(torch, nothing_stays):
    batches = loader(torch, persistent_workers=True)
    peek = cf.prefetch(batches)
    next(peek)
    assert [sample["id"] for batch in cf.prefetch(batches) for sample in batch] == list(range(40))
    with pytest.raises(cf.StateError, match="later pass"):
        next(peek)


def test_leaving_the_loop_ends_the_workers(torch, nothing_stays):
    for _ in cf.prefetch(loader(torch)):
        assert nothing_stays()[2]
        break
    assert nothing_stays() == ([], False, [])


def test_a_workers_error_arrives_in_the_loop(torch, nothing_stays):
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(batch[0]["id"] for batch in cf.prefetch(loader(torch, at_nine=lambda: 1 / 0)))
    assert seen == [0, 4] and nothing_stays() == ([], False, [])


def test_a_workers_death_arrives_in_the_loop(torch, nothing_stays):
    with pytest.raises(RuntimeError, match="DataLoader worker"):
        for _ in cf.prefetch(loader(torch, at_nine=lambda: os.kill(os.getpid(), signal.SIGKILL))):
            pass

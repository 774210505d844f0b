"""After its first, a launch binds PyTorch's and CuPy's arrays with no Python, and with the same outcome.

The CPU back end runs these with a stand-in for CuPy.
"""

import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from values import Body, cpu_only, kernels

import cuferry as cf


class Memory:
    device_id = 0

    def __init__(self, part):
        self.part, self.ptr = part, part._start


class Array:
    """As CuPy's, it hides its owner, so that cuferry orders its work by streams alone."""

    def __init__(self, part):
        place = part._extent()
        self.data, self.dtype = Memory(part), place.element.dtype()
        self.shape, self.strides = place.shape, place.strides
        interface = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        stream = sys.modules["cupy"].cuda.get_current_stream(0).ptr
        self.__cuda_array_interface__ = interface | {"data": (self.data.ptr, False), "stream": stream}

    def __dlpack_device__(self):
        return 2, 0


@pytest.fixture(params=["cupy", pytest.param("torch", marks=pytest.mark.gpu)])
def library(request, monkeypatch):
    """`array(host, key)` is a view of a new array. The library's current stream is not the default one."""
    if cf.backend() == "cpu":
        stream = cf.Stream()
        handle = SimpleNamespace(ptr=stream.__cuda_stream__()[1])
        cupy = SimpleNamespace(ndarray=Array, cuda=SimpleNamespace(get_current_stream=lambda _: handle))
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        yield SimpleNamespace(
            array=lambda host, key=slice(None): Array(cf.to_device(host, stream=stream)[key]),
            read=lambda array: array.data.part.to_host(stream=stream),
        )
    elif request.param == "cupy":
        cupy = pytest.importorskip("cupy")
        with cupy.cuda.Stream(non_blocking=True):
            yield SimpleNamespace(array=lambda host, key=...: cupy.asarray(host)[key], read=cupy.asnumpy)
    else:
        torch = pytest.importorskip("torch")
        with torch.cuda.stream(torch.cuda.Stream()):
            yield SimpleNamespace(
                array=lambda host, key=...: torch.from_numpy(host).cuda()[key], read=lambda t: t.cpu().numpy()
            )
    cf.synchronize()


def test_later_launches_need_no_python_and_follow_the_current_stream(library, monkeypatch):
    kernels().slow_add(library.array(np.ones(4, "f4")), 1, threads=4)
    monkeypatch.setattr(type(kernels().slow_add), "_bind", None)
    for n in (1, 9):
        array = library.array(np.ones(n + 2, "f4"), slice(2, None))
        kernels().slow_add(array, 2, threads=n + 5)
        assert library.read(array).tolist() == [3] * n


def test_a_named_stream_waits_for_the_current_one(library):
    array, out = library.array(np.ones(4, "f4")), cf.zeros(cf.f64, 1)
    for expected in (8, 12):
        kernels().slow_add(array, 1, threads=4)
        kernels().total(array, out, threads=1, stream=cf.Stream())
        assert out.to_host()[0] == expected


def test_a_value_that_borrows_the_array_is_ordered_with_it(library):
    array = library.array(np.ones(4, "f4"))
    kernels().add(array, 0, threads=4)
    body = cf.to_device(Body(array, 3))
    kernels().grow(body, threads=4, stream=cf.Stream())
    kernels().add(array, 1, threads=4)
    assert library.read(array).tolist() == [4] * 4


def test_every_check_holds_after_good_launches(library):
    for _ in range(2):
        kernels().add(library.array(np.ones(4, "f4")), 1, threads=4)
    wrong = {
        "double": library.array(np.ones(4)),
        "has int": library.array(np.ones(4, "i4")),
        "contiguous": library.array(np.ones(4, "f4"), slice(None, None, 2)),
        "Reshape": library.array(np.ones((2, 2), "f4")),
    }
    for message, array in wrong.items():
        with pytest.raises(cf.ArgumentError, match=message):
            kernels().add(array, 1, threads=1)


@cpu_only
def test_memory_is_held_until_the_work_has_ended_and_no_longer(library):
    held = []
    for _ in range(3):
        array = library.array(np.ones(4, "f4"))
        kernels().add(array, 1, threads=4)
        held.append(weakref.ref(array.data))
    del array
    gc.collect()
    assert all(each() for each in held)
    cf.synchronize()
    assert not any(each() for each in held)


@pytest.mark.gpu
def test_a_tensor_of_another_stream_outlives_its_launch(stall_torch):
    torch = pytest.importorskip("torch")
    out, side = cf.zeros(cf.f64, 1), torch.cuda.Stream()
    for _ in range(3):
        tensor = torch.ones(1000, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            stall_torch(50)
            kernels().total(tensor, out, threads=1)
        del tensor
        others = [torch.zeros(1000, device="cuda") for _ in range(4)]
        assert out.to_host()[0] == 1000 and others

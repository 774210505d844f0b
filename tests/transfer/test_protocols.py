"""The array protocols, on both back ends. test_libraries.py tries the real libraries."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from values import Body, Point, Track, cpu_only, kernels, tracks

import cuferry as cf


class Foreign:
    """Another library's array, as far as cuferry can tell."""

    def __init__(self, owner, **changes):
        self.owner, self.__cuda_array_interface__ = owner, owner.__cuda_array_interface__ | changes


def floats(*values):
    return cf.to_device(np.float32(values))


def test_the_interface_describes_parts_and_records():
    d = cf.to_device([Point(1, 2)] * 3)
    column, whole = d["y"].__cuda_array_interface__, d.__cuda_array_interface__
    assert (column["shape"], column["strides"], column["typestr"], column["data"]) == (
        (3,),
        (12,),
        "<f4",
        (d.ptr + 4, False),
    )
    kernels().shift(Foreign(d), Point(1, 1), threads=3)
    assert (whole["strides"], d.to_host()[2]) == (None, Point(2, 3))
    assert not hasattr(cf.to_device([[1], [2, 3]]), "__cuda_array_interface__")


def test_a_foreign_array_is_borrowed_until_the_work_ends():
    d = floats(1, 2)
    array = Foreign(d)
    alive = weakref.ref(array)
    body = cf.to_device(Body(array, 3))
    assert body.to_host().mass is array
    kernels().slow_add(body["mass"], 1, threads=2)
    del array, body
    gc.collect()
    assert alive() is not None
    cf.synchronize()
    assert (alive(), d.to_host().tolist()) == (None, [2, 3])


@pytest.mark.parametrize(("start", "left"), [(1, [2, 3]), (0, [1]), (4, [])])
def test_a_shortened_array_that_cannot_be_sliced_comes_back_as_a_device_value(start, left):
    lender = floats(1, 2, 3, 4)
    d = cf.to_device([Track(0, Foreign(lender))])
    kernels().shorten(d, 0, start, len(left), threads=1)
    hits = d.to_host()[0].hits
    d.close()
    assert hits.to_host().tolist() == left
    hits.update([0] * len(left))
    assert lender.to_host().tolist() == [0 if each in left else each for each in (1, 2, 3, 4)]


@pytest.mark.parametrize("lend", [Foreign, lambda own: own])
def test_a_kernel_may_crop_a_borrowed_matrix(lend):
    source = """__global__ void crop(cuferry::span<cuferry::matrix<float>> all) {
        auto& m = all[0];
        m = {&m(1, 2), 2, 1, m.row_stride(), m.col_stride()};
    }"""
    grid = np.arange(12, dtype=np.float32).reshape(3, 4)
    d = cf.to_device([lend(cf.to_device(grid))], cf.Vec[cf.Matrix[cf.f32]])
    cf.Module(source).crop(d, threads=1)
    assert d.to_host()[0].to_host().tolist() == [[6], [10]]


def test_the_stream_that_the_producer_names_is_awaited():
    d, stream = floats(1, 2), cf.Stream()
    array = Foreign(d, stream=stream.__cuda_stream__()[1])
    kernels().slow_add(d, 1, threads=2, stream=stream)
    assert cf.to_device(array).to_host().tolist() == [2, 3]


def test_what_cannot_be_borrowed():
    d, host = floats(1, 2, 3, 4), np.zeros(4, np.float32)
    for changes, message in [
        ({"data": (d.ptr, True)}, "read-only"),
        ({"strides": (8,), "shape": (2,)}, "contiguous"),
        ({"typestr": ">f4"}, "byte order"),
        ({"typestr": "<i4"}, "float but the value has int"),
        ({"data": (host.ctypes.data, False)}, "not memory that"),
        ({"data": (d.ptr + 2, False), "shape": (2,)}, "aligned"),
    ]:
        with pytest.raises(cf.ArgumentError, match=message):
            kernels().add(Foreign(d, **changes), 1, threads=1)


def test_dlpack_takes_only_numbers():
    with pytest.raises(BufferError, match="Export a member"):
        cf.to_device(tracks()).__dlpack__()


@cpu_only
def test_numpy_takes_dlpack_on_the_cpu_back_end():
    d, mirror = cf.to_device([Point(1, 2)] * 2), cf.Mirror(np.float32([1]))
    column = np.from_dlpack(d["y"])
    kernels().shift(d, Point(1, 1), threads=2)
    d.close()
    cf.release_memory()
    np.from_dlpack(mirror)[0] = 5
    assert (column.tolist(), mirror[0]) == ([3, 3], 5)


def test_a_read_only_array_stays_so_when_borrowed():
    d = floats(1, 2)
    body = cf.to_device(Body(Foreign(d, data=(d.ptr, True)), 1))
    for write in (
        lambda part: part.update([0, 0]),
        lambda part: part.update(d),
        lambda part: kernels().add(part, 1, threads=1),
        lambda part: kernels().add_raw(part.ptr, 2, 1, threads=1),
        lambda part: part.__setitem__(..., 0),
    ):
        with pytest.raises(cf.ArgumentError, match="read-only"):
            write(body["mass"])


def test_closing_an_exported_value_leaves_the_consumer_its_memory():
    d = floats(1, 2)
    consumer = Foreign(d)
    d.close()
    cf.release_memory()
    assert cf.to_device(consumer).to_host().tolist() == [1, 2]


@cpu_only
def test_dlpack_keeps_the_read_only_and_copied_flags():
    d = floats(1, 2)
    part = cf.to_device(Track(0, Foreign(d, data=(d.ptr, True))))["hits"]
    assert not np.from_dlpack(part).flags.writeable and np.from_dlpack(part, copy=True).flags.writeable
    assert [dlpack_flags(part), dlpack_flags(part, copy=True), dlpack_flags(d)] == [1, 2, 0]
    with pytest.raises(BufferError, match="read-only"):
        part.__dlpack__()


def dlpack_flags(array, **options):
    capsule = array.__dlpack__(max_version=(1, 0), **options)
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_uint64.from_address(get(capsule, b"dltensor_versioned") + 24).value

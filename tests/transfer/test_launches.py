"""Arguments are checked against the kernel's real parameters, on the first launch and on every later one."""

import dataclasses
from functools import cache

import numpy as np
import pytest
from values import Body, Colour, Point, Polygon, Thing, kernels, moved, tracks

import cuferry as cf


@cache
def probes():
    return cf.Module(
        """
        __global__ void numbers(double* out, float f, unsigned char u, bool b, long long i,
                                Colour c, float3 v) {
            out[0] = f, out[1] = u, out[2] = b, out[3] = i, out[4] = int(c), out[5] = v.z;
        }
        __global__ void shape(unsigned* out) {
            unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
            for (int i = 0; i < 6; ++i) out[i] = all[i];
        }
        __global__ void optional(const float* in, int* out) { *out = in == nullptr; }
        __global__ void wide(float4* values) { values->w = 1; }
        __global__ void shared(int* out, int n) { extern __shared__ int s[]; s[n - 1] = 5; *out = s[n - 1]; }
        """,
        types=[Colour],
    )


def test_numbers_convert_to_the_parameter():
    out = cf.zeros(cf.f64, 6)
    for f, u in [(2.5, 255), (np.float64(2.5), np.int64(255)), (np.array(2.5), np.uint8(255))]:
        probes().numbers(out, f, u, True, -(2**40), Colour.BLUE, (1, 2, 3), threads=1)
        assert out.to_host().tolist() == [2.5, 255, 1, -(2**40), 4, 3]
    for arguments, message in [
        ((1, 256), "argument 3, `u`: 256 is out of range"),
        ((1, 1.0), "argument 3, `u`: expected"),
        (("1", 1), "argument 2, `f`"),
    ]:
        with pytest.raises(cf.ArgumentError, match=rf"^numbers\(\): {message}"):
            probes().numbers(out, *arguments, True, 0, 1, (1, 2, 3), threads=1)


def test_wrong_arguments_are_refused_even_after_right_ones():
    d = cf.zeros(cf.f32, 4)
    kernels().add_raw(d, 4, 1, threads=4)
    closed = cf.zeros(cf.f32, 4)
    closed.close()
    for arguments, message in [
        ((d, 4), "takes 3 arguments, but got 2"),
        ((cf.zeros(cf.f64, 4), 4, 1), "has float but the value has double"),
        ((cf.zeros(cf.i32, 4).ptr, 4, 1), "has float but the value has int"),
        ((np.zeros(4, np.float32), 4, 1), "on the host. Upload it with cf.to_device"),
        ((int(d.ptr), 4, 1), "bare integer"),
        ((d, d, 1), "expected int, found a DeviceValue"),
        ((closed, 4, 1), "argument 1, `values`: this value has been closed"),
    ]:
        with pytest.raises(cf.Error, match=message):
            kernels().add_raw(*arguments, threads=4)
    assert d.to_host().tolist() == [1] * 4


def test_a_packed_dtype_is_refused_with_both_offsets():
    packed = np.zeros(3, [("is_solid", "?"), ("matrix", "f8", 9)])
    packed["is_solid"] = True
    with pytest.raises(
        cf.ArgumentError, match=r"`things`: Thing\.matrix is at byte 8 in the kernel but at byte 1"
    ):
        kernels().solidify(cf.to_device(packed), 1, threads=1)
    for d in [
        cf.to_device(packed, cf.Vec[Thing]),
        cf.to_device(packed.astype(np.dtype(packed.dtype.descr, align=True))),
    ]:
        kernels().solidify(d, 1, threads=1)
        assert d.to_host()["matrix"][1, 4] == 42


@dataclasses.dataclass
class WidePoint:
    x: float
    y: float
    tag: int


def test_a_host_struct_passes_by_value_with_no_allocation():
    mass, points = cf.to_device([1, 2], cf.Vec[cf.f32]), cf.to_device([Point(0, 0)])
    with moved() as counted:
        kernels().grow(Body(mass, 3), threads=2)
        kernels().shift(points, Point(1, 2), threads=1)
        kernels().shift(points, {"x": 1, "y": 2, "tag": 0}, threads=1)
    assert (counted.up, mass.to_host().tolist(), points.to_host()) == (0, [3, 6], [Point(2, 4)])
    with pytest.raises(cf.ArgumentError, match=r"Body\.mass is on the host"):
        kernels().grow(Body([1, 2], 3), threads=2)
    with pytest.raises(cf.ArgumentError, match=r"Point\.x is float in the kernel but double"):
        kernels().shift(points, WidePoint(1, 2, 0), threads=1)


def test_a_device_struct_passes_by_value_as_it_is_now():
    d = cf.to_device(Body([1], 2))
    with moved() as counted:
        for _ in range(3):
            kernels().grow(d, threads=1)
    assert counted.down == 0
    kernels().rescale(d, 10, threads=1)
    kernels().grow(d, threads=1)
    d["scale"].update(0.5)
    kernels().grow(d, threads=1)
    assert d.to_host().mass.tolist() == [40]


def test_pointer_and_count_structs():
    out, points = cf.zeros(cf.f64, 1), [Point(i, 0) for i in range(5)]
    for polygon in [cf.to_device(Polygon(points=points)), Polygon(points=cf.to_device(points))]:
        out.update([0])
        kernels().perimeter(polygon, out, threads=1)
        assert out.to_host()[0] == 10


def test_one_struct_is_no_span_and_a_span_no_struct():
    d = cf.to_device(tracks())
    kernels().scale(d, 1, threads=3)
    with pytest.raises(cf.ArgumentError, match="expected a run of Track"):
        kernels().scale(d[0], 1, threads=1)
    with pytest.raises(cf.ArgumentError, match="one Body"):
        kernels().grow(cf.to_device([Body([], 1)]), threads=1)


def test_none_is_a_null_pointer():
    out = cf.zeros(cf.i32, 1)
    probes().optional(None, out, threads=1)
    assert out.to_host()[0] == 1


def test_rows_fold_into_vectors_only_where_they_are_aligned():
    d = cf.zeros(cf.f32, (2, 4))
    probes().wide(d[1], threads=1)
    assert d.to_host()[1, 3] == 1
    with pytest.raises(cf.ArgumentError, match="not aligned to the 16 bytes"):
        probes().wide(cf.zeros(cf.f32, 8)[1:5], threads=1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"threads": 5}, [1, 1, 1, 5, 1, 1]),
        ({"threads": np.int64(1000)}, [4, 1, 1, 256, 1, 1]),
        ({"threads": (40, 17)}, [3, 2, 1, 16, 16, 1]),
        ({"threads": (1, 1, 70)}, [1, 1, 2, 1, 1, 64]),
        ({"threads": 100, "block": 32}, [4, 1, 1, 32, 1, 1]),
        ({"grid": (2, 3), "block": [4, 1, 2]}, [2, 3, 1, 4, 1, 2]),
        ({"threads": (4, 0)}, [0] * 6),
    ],
)
def test_launch_shapes(options, expected):
    out = cf.zeros(cf.u32, 6)
    probes().shape(out, **options)
    assert out.to_host().tolist() == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"grid": 1},
        {"threads": 1, "grid": 1},
        {"threads": -1},
        {"threads": 1.5},
        {"threads": (1, 1, 1, 1)},
        {"threads": 2**70},
        {"grid": 1, "block": 2048},
        {"grid": 1, "block": (64, 32)},
        {"grid": 1, "block": 0},
        {"grid": (1, 70_000), "block": 1},
        {"threads": 1, "shared": 2**20},
        {"threads": 1, "thread": 1},
        {"threads": 1, "stream": "0"},
    ],
    ids=str,
)
def test_wrong_launch_shapes(options):
    with pytest.raises(cf.ArgumentError, match=r"^shape\(\): "):
        probes().shape(cf.zeros(cf.u32, 6), **options)


def test_more_shared_memory_than_the_default_limit():
    out = cf.zeros(cf.i32, 1)
    probes().shared(out, 15_000, threads=1, shared=60_000)
    assert out.to_host()[0] == 5


def test_a_cooperative_launch_synchronises_the_grid():
    module = cf.Module("""
    #include <cooperative_groups.h>
    __global__ void reverse(cuferry::span<int> x) {
        const auto grid = cooperative_groups::this_grid();
        const int opposite = x[x.size() - 1 - grid.thread_rank()];
        grid.sync();
        x[grid.thread_rank()] = opposite;
    }""")
    d = cf.to_device(np.arange(1024, dtype=np.int32))
    with pytest.raises(cf.Error, match="holds at most"):
        module.reverse(d, grid=100_000, block=64, cooperative=True)
    module.reverse(d, threads=1024, block=64, cooperative=True)
    assert d.to_host().tolist() == list(reversed(range(1024)))

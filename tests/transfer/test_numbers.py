"""Numbers that would not arrive as themselves."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from values import Point, Thing, kernels, round_trip

import cuferry as cf


@pytest.mark.parametrize(
    ("value", "type", "path"),
    [
        ([70000], cf.Vec[cf.f16], "[0]"),
        (np.array([1e300]), cf.Vec[cf.f32], "[0]"),
        ([0.0, -1e39], cf.Vec[cf.f32], "[1]"),
        ([2**200], cf.Vec[cf.f32], "[0]"),
        ([np.float32(3.4e38)], cf.Vec[cf.bf16], "[0]"),
        ([np.uint16(65535)], cf.Vec[cf.f16], "[0]"),
        ([np.longdouble("1e400")], cf.Vec[cf.f64], "[0]"),
        ([complex(np.inf, 1e39)], cf.Vec[cf.c64], "[0]"),
        ([(1, 1e39, 1)], cf.Vec[cf.float3], "[0][1]"),
        ([Point(0, 0)] * 9000 + [Point(0, 1e39)], None, "[9000].y"),
        (np.array([1, 65520], ">u2"), cf.Vec[cf.f16], "[1]"),
        (np.array([1e6], ml_dtypes.bfloat16), cf.Vec[cf.f16], "[0]"),
        (np.array([np.inf, 1e39j]), cf.Vec[cf.c64], "[1]"),
        (np.array(["1e400"], np.longdouble), cf.Vec[cf.f64], "[0]"),
        (np.array([[np.nan, 0], [0, 1e39]]).T, cf.Matrix[cf.f32], "[1][1]"),
        (np.array([(0, 1e39, 0)], [("x", "f8"), ("y", "f8"), ("tag", "i2")]), cf.Vec[Point], "[0].y"),
        ({"x": [0], "y": np.array([1e39]), "tag": [0]}, cf.Columns[Point], ".y[0]"),
    ],
)
def test_a_finite_number_never_becomes_infinite(value, type, path):
    with pytest.raises(cf.ConversionError, match="too large") as caught:
        cf.to_device(value, type)
    assert str(caught.value).startswith(f"value{path}: ")


@pytest.mark.parametrize(
    ("type", "dtype"), [(cf.f16, np.float16), (cf.bf16, ml_dtypes.bfloat16), (cf.f32, np.float32)]
)
@pytest.mark.parametrize("form", [list, np.array])
def test_the_limit_is_where_rounding_overflows(type, dtype, form):
    largest = float(ml_dtypes.finfo(dtype).max)
    limit = (largest + 2.0 ** ml_dtypes.finfo(dtype).maxexp) / 2
    back = round_trip(form([float(np.nextafter(limit, 0)), -np.inf]), cf.Vec[type])
    assert back.astype(float).tolist() == [largest, -np.inf]
    with pytest.raises(cf.ConversionError, match="too large"):
        cf.to_device(form([limit]), cf.Vec[type])


def test_a_kernel_argument_never_becomes_infinite():
    d = cf.zeros(cf.f32, 1)
    for _ in range(2):  # The second launch binds its arguments natively.
        with pytest.raises(cf.Error, match="too large"):
            kernels().add(d, 1e39, threads=1)
        kernels().add(d, 1.0, threads=1)
    assert d.to_host().tolist() == [2]


@pytest.mark.parametrize(
    ("value", "dtype", "fate"),
    [
        (np.array([1, 2**53 + 1]), "f8", "be rounded"),
        (np.array([1, 2**64 - 1], "u8"), "c16", "be rounded"),
        (np.array([1, 1e39]), "f4", "become infinite"),
        (np.array([1, 1e39j]), "c8", "become infinite"),
        (np.array([(1,), (7e4,)], [("x", "f4")]), [("x", "f2")], "become infinite"),
    ],
)
def test_into_refuses_to_lose_a_number(value, dtype, fate):
    into = np.zeros(2, dtype)
    with pytest.raises(cf.ConversionError, match=rf"^value\[1\].*would {fate}"):
        cf.to_device(value).to_host(into=into)
    assert not into.view(np.uint8).any()


def test_into_takes_numbers_that_it_can_hold():
    assert cf.to_device(np.array([2**60, -3])).to_host(into=np.zeros(2)).tolist() == [2**60, -3]
    assert cf.to_device([np.inf, 0.1]).to_host(into=np.zeros(2, "f4")).tolist() == [np.inf, np.float32(0.1)]


@dataclass
class Flags:
    few: cf.Array[bool] = cf.field(shape=3)
    count: cf.u8 = 200


TRUTHS = np.uint8([0, 255, 2]).view(bool)


def things(dtype):
    array = np.zeros(3, dtype)
    array["is_solid"].view(np.uint8)[:] = TRUTHS.view(np.uint8)
    return array


@pytest.mark.parametrize(
    ("value", "type", "total"),
    [
        (TRUTHS, None, 2),
        (TRUTHS[::-1], None, 2),
        (np.tile(TRUTHS, 400_001), None, 800_002),
        (np.tile(TRUTHS, (2, 1)), None, 4),
        (np.tile(TRUTHS, (2, 1)).T, cf.Matrix[bool], 4),
        ([Flags(TRUTHS)], None, 202),
        (things(np.dtype([("is_solid", "?"), ("matrix", "f8", 9)], align=True)), cf.Vec[Thing], 2),
        (things([("matrix", "f4", 9), ("is_solid", "?")]), cf.Vec[Thing], 2),
    ],
)
def test_true_arrives_as_one(value, type, total):
    d, out = cf.to_device(value, type), cf.zeros(cf.i64, 1)
    kernels().sum_bytes(d, d.nbytes, out, threads=1)
    assert out.to_host()[0] == total


@pytest.mark.parametrize("count", [2, 9000])
def test_true_arrives_as_one_in_rows(count):
    row, out = cf.to_device([TRUTHS] * count)[-1], cf.zeros(cf.i64, 1)
    kernels().sum_bytes(row, 3, out, threads=1)
    assert out.to_host()[0] == 2


@pytest.mark.parametrize(("type", "shape"), [(bool, 3), (bool, (2, 2)), (Thing, 1000)])
def test_true_comes_back_as_one(type, shape):
    d = cf.zeros(type, shape)
    kernels().fill_bytes(d, d.nbytes, 7, threads=1)
    for back in (d.to_host(), d.to_host(into=np.asarray(cf.zeros(type, shape).to_host())), d[1:].to_host()):
        assert ((back["is_solid"] if type is Thing else back).view(np.uint8) == 1).all()
        assert type is bool or (back["matrix"].view(np.uint8) == 7).all()

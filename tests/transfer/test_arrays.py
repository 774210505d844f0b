"""Single numbers and dense arrays on the device."""

import math

import numpy as np
import pytest
from values import Colour, Point, Track, chain, kernels, moved

import cuferry as cf


def test_a_number_acts_as_that_number():
    d = cf.to_device(np.int32([0, 2, -7]))
    assert not d[0] and d[1] and d[0] == 0 and d[1] != 0 and d[0] < d[1] <= 2 and 2 in d
    assert (int(d[1]), float(d[2]), "abc"[d[1]], 1 - d[1] * d[1], d[2] // 2, abs(d[2])) == (
        2,
        -7,
        "c",
        -3,
        -4,
        7,
    )
    assert (f"{d[2]:+03d}", str(d[1]), sum(d), max(d) == 2, np.int32(2) == d[1]) == (
        "-07",
        "2",
        -5,
        True,
        True,
    )
    d[1] += 5
    assert d.to_host().tolist() == [0, 7, -7] and len(cf.zeros(cf.f32, d[1])) == 7
    half = cf.to_device(np.float32([2.5, np.nan]))
    assert (round(half[0]), math.ceil(half[0]), half[1] == half[1]) == (2, 3, False)


def test_a_number_is_an_argument_and_a_member():
    d, values = cf.to_device(np.int32([2])), cf.zeros(cf.f32, 2)
    kernels().add(values, d[0], threads=d[0])
    assert cf.to_device(Point(values[1], d[0])).to_host() == Point(2, 2)


def test_a_loop_ends_when_the_kernel_clears_its_flag():
    left, rounds = cf.to_device(np.int32([-3])), 0
    while left[0]:
        kernels().bump(left, threads=1)
        rounds += 1
    assert rounds == 3


def test_any_single_value_compares_as_what_it_holds():
    assert cf.to_device([Colour(1)])[0] == Colour(1) and cf.to_device([Point(1, 2)])[0] == Point(1, 2)
    words, link = cf.to_device(["", "silk"]), cf.to_device(chain(2))
    assert (bool(words[0]), bool(words[1]), words[1] == "silk") == (False, True, True)
    assert link["next"] and not link["next"]["next"]


def test_an_array_is_neither_compared_nor_converted_unasked():
    d = cf.zeros(cf.i32, 1)
    for use in (lambda: d == 0, lambda: d != [0], lambda: int(d), lambda: np.asarray(d)):
        with pytest.raises(cf.ArgumentError, match="to_host"):
            use()
    assert d and d in {d} and d in [None, cf.zeros(cf.i32, 1), d]


def test_dtype():
    points = cf.zeros(Point, 2)
    assert (points.dtype.names, points["x"].dtype, points[0]["x"].dtype) == (("x", "y", "tag"), "f4", "f4")
    assert cf.zeros(cf.float3, 2).dtype == np.dtype(("f4", 3))
    assert not hasattr(cf.to_device([Track(1, [])]), "dtype")


@pytest.mark.parametrize("key", [slice(None), ..., 1, (slice(None, None, 2), slice(1, 4)), slice(0, 0)])
@pytest.mark.parametrize("options", [{}, {"pitched": True}, {"order": "F"}])
@pytest.mark.parametrize("number", [0, -0.0, 1.5])
def test_a_number_fills_a_part(key, options, number):
    expected = np.arange(35, dtype=np.float32).reshape(5, 7)
    d = cf.empty(cf.f32, (5, 7), **options)
    d.update(expected)
    with moved() as counted:
        d[key] = expected[key] = number
    assert d.to_host().tobytes() == expected.tobytes() and counted.up <= 4


def test_one_element_fills_vectors_and_structs():
    vectors, points = cf.zeros(cf.float3, 3), cf.to_device([Point(1, 2, 3)] * 3)
    vectors[:] = 4
    vectors[1:] = cf.float3(1, 2, 3)
    points[1:] = Point(5, 6, 7)
    points[2:] = 0
    points["y"] = points[0]["x"]
    assert vectors.to_host().tolist() == [[4, 4, 4], [1, 2, 3], [1, 2, 3]]
    assert points.to_host() == [Point(1, 1, 3), Point(5, 1, 7), Point(0, 1, 0)]
    with pytest.raises(cf.ConversionError, match="out of range"):
        cf.zeros(cf.u8, 2)[:] = 256


def test_reshape_shares_the_memory():
    d = cf.to_device(np.zeros(12))
    kernels().mark(d.reshape(3, -1), threads=3)
    assert d.to_host()[4:8].tolist() == d.reshape((2, 3, 2)).reshape(3, 4)[1].to_host().tolist() != [0] * 4
    for part, shape in ((d, 5), (d[::2], (2, 3)), (cf.zeros(cf.f32, (2, 3), order="F"), 6)):
        with pytest.raises(cf.ArgumentError, match="shape"):
            part.reshape(shape)

"""Values of every kind of type come back as they went."""

import array
import collections
import dataclasses
import enum
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal
from values import Colour, Point, Polygon, Thing, Track, kernels, round_trip, tracks

import cuferry as cf

INTEGERS = [cf.i8, cf.i16, cf.i32, cf.i64, cf.u8, cf.u16, cf.u32, cf.u64]


def test_the_example_of_the_readme():
    d = cf.to_device([Track(id=1, hits=[1, 2]), Track(id=2, hits=np.arange(5.0))])
    kernels().scale(d, 2.0, threads=len(d))
    back = d.to_host()
    assert back == [Track(id=1, hits=[2, 4]), Track(id=2, hits=[0, 2, 4, 6, 8])]
    assert back[1].hits.dtype == np.float32
    assert cf.stats().allocations >= 1


@pytest.mark.parametrize("type", INTEGERS)
def test_integers_keep_their_extremes(type):
    extremes = [int(np.iinfo(type).min), int(np.iinfo(type).max)]
    assert round_trip(extremes, cf.Vec[type]).tolist() == extremes
    assert [round_trip(each, type) for each in extremes] == extremes


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_every_short_float_converts_as_numpy_does(dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        assert_array_equal(round_trip(every, cf.Vec[cf.f32]), every.astype(np.float32))
        finite = np.sort(every.astype(np.float32)[np.isfinite(every.astype(np.float32))])
        halves = (finite[1:] / 2 + finite[:-1] / 2).astype(np.float32)
        hard = np.concatenate(
            [halves, np.nextafter(halves, 0), np.nextafter(halves, np.inf), np.float32([3.4e38, 7e4, 1e-45])]
        )
        hard = hard[np.isfinite(hard.astype(dtype))]  # The others are refused.
        assert_array_equal(
            round_trip(hard, cf.Vec[dtype]).view(np.uint16), hard.astype(dtype).view(np.uint16)
        )


def test_numbers_convert_upwards():
    assert round_trip([1, 2.5, True, np.int16(3), np.float16(0.5), 2**70], cf.Vec[cf.f64]).tolist() == [
        1,
        2.5,
        1,
        3,
        0.5,
        2.0**70,
    ]
    assert round_trip([1, 2.5, 1j, np.complex64(2j)], cf.Vec[cf.c64]).tolist() == [1, 2.5, 1j, 2j]
    assert round_trip(np.array([0, 1]), cf.Vec[bool]).tolist() == [False, True]


BASE = np.arange(60).reshape(6, 10)
LAYOUTS = {
    "transposed": lambda a: a.T,
    "sliced": lambda a: a[1::2, 2:9:3],
    "reversed": lambda a: a[::-1, ::-1],
    "broadcast": lambda a: np.broadcast_to(a[2], (4, 10)),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("source", "target"), [("f4", "f4"), ("f8", "f4"), ("i8", "i2"), ("u1", "f8"), ("c16", "c8")]
)
def test_arrays_arrive_whatever_their_layout(layout, source, target):
    value, element = LAYOUTS[layout](BASE.astype(source)), np.dtype(target).type
    assert_array_equal(round_trip(value, cf.Matrix[element]), value)
    assert_array_equal(round_trip(value[1], cf.Vec[element]), value[1])
    assert_array_equal(round_trip(value, cf.Vec[cf.Vec[element]]), value)


def test_a_large_strided_array_crosses_chunk_borders_inside_its_items():
    dtype = np.dtype([("a", ">i8"), ("b", "f8", 3)])
    value = np.zeros(700_001, dtype)[::-1]
    value["a"], value["b"] = np.arange(len(value)), np.random.default_rng(0).random((len(value), 3))
    wanted = np.dtype([("b", "f4", 3), ("a", "i4"), ("c", "u1")])[["b", "a"]]
    back = round_trip(value, cf.Vec[wanted])
    assert_array_equal(back["a"], value["a"])
    assert_array_equal(back["b"], value["b"].astype("f4"))


def test_arrays_of_any_rank_keep_their_shape():
    for shape in [(), (5,), (0,), (0, 3), (3, 0), (2, 3, 4), (0, 2, 2), (2, 1, 3, 2)]:
        value = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
        with cf.to_device(value) as d:
            assert d.shape == shape
            assert d.nbytes == value.nbytes
            assert np.shape(d.to_host()) == shape
            assert_array_equal(d.to_host(), value)


def test_empty_lists_and_rows():
    assert round_trip([], cf.Vec[Track]) == []
    assert round_trip(np.array([]), cf.Vec[cf.i32]).dtype == np.int32
    rows = round_trip([[], [[], [1]], [np.array([])]], list[list[list[cf.u8]]])
    assert [[row.tolist() for row in rows] for rows in rows] == [[], [[], [1]], [[]]]


def test_other_sequences():
    for value in [
        range(3),
        (0, 1, 2),
        array.array("h", [0, 1, 2]),
        np.array([0, 1, 2], object),
        memoryview(b"\0\1\2"),
    ]:
        assert round_trip(value, cf.Vec[cf.i32]).tolist() == [0, 1, 2]


def test_text():
    assert round_trip(["", "naïve ☃", "a\0b"]) == ["", "naïve ☃", "a\0b"]
    assert round_trip([b"\xff", bytearray(b"x")], cf.Vec[bytes]) == [b"\xff", b"x"]
    assert round_trip("alone") == "alone"
    assert round_trip(np.array(["a", "bc"])) == ["a", "bc"]


class Flags(enum.IntFlag):
    A = 1
    B = 2


@cf.struct
class Mixed:
    colour: Colour
    flags: Flags
    at: cf.float3
    corners: cf.Vec[cf.int2]
    name: str
    inner: Thing
    pair: cf.Array[Point] = cf.field(shape=2)
    rows: cf.Array[cf.Vec[cf.u8]] = cf.field(shape=2)
    weight: cf.Ptr[cf.f32] = None


def test_members_of_every_kind():
    pair = [Point(1, 2), Point(3, 4)]
    value = Mixed(
        Colour.BLUE,
        Flags.A | Flags.B,
        (1, 2, 3),
        [(1, 2), (3, 4)],
        "é",
        Thing(True),
        pair,
        [[1], [2, 3]],
        0.5,
    )
    back = round_trip(value)
    assert back == value
    assert back.colour is Colour.BLUE
    assert isinstance(back.flags, Flags)
    assert back.at.z == 3
    assert back.corners.shape == (2, 2)
    assert round_trip(9, Colour) == 9


@dataclasses.dataclass(frozen=True)
class Frozen:
    a: int
    b: list[float]


class Pair(NamedTuple):
    first: Frozen
    second: "Pair | None"


def test_plain_dataclasses_and_named_tuples():
    back = round_trip(Pair(Frozen(1, [2.0]), Pair(Frozen(3, []), None)))
    assert (type(back), type(back.second), back.second.second) == (Pair, Pair, None)
    assert (back.first.a, back.first.b.tolist(), back.second.first.a) == (1, [2.0], 3)


def test_a_named_tuple_with_no_annotations_takes_the_types_of_its_values():
    Sample = collections.namedtuple("Sample", "weight hits")
    back = round_trip([Sample(1, [1]), Sample(2.5, [])])
    assert (type(back[0]), back[1].weight, back[0].hits.dtype) == (Sample, 2.5, np.int64)


def test_text_fills_arrays_of_char_and_pointers_to_it():
    @cf.struct
    class Label:
        n: cf.i32
        long: cf.Vec[cf.i8] = cf.field(count="n")
        short: cf.Array[cf.i8] = cf.field(shape=4)

    back = round_trip([Label(long="né", short="é"), Label(long="", short=b"abcd")])
    assert [(each.n, each.long, each.short.tobytes()) for each in back] == [
        (3, "né", b"\xc3\xa9\0\0"),
        (0, "", b"abcd"),
    ]
    with pytest.raises(cf.ConversionError, match=r"value\.short: the text has 5 bytes"):
        cf.to_device(Label(long="", short="abcde"))


def test_anything_with_the_members_can_stand_for_a_struct():
    record = np.array([(1, 2, 3)], [("x", "f8"), ("y", "f8"), ("tag", "i8")])[0]
    values = [SimpleNamespace(x=1, y=2, tag=3), {"tag": 3, "x": 1, "y": 2}, (1, 2, 3), record]
    assert round_trip(values, cf.Vec[Point]) == [Point(1, 2, 3)] * 4


def test_structs_come_back_as_they_went():
    packed = np.zeros(3, [("matrix", "f4", 9), ("is_solid", "?")])
    packed["matrix"][1, 4], packed["is_solid"][1] = 2.5, True
    same, converted = round_trip(packed), round_trip(packed, cf.Vec[Thing])
    assert same.dtype == packed.dtype
    assert_array_equal(same, packed)
    assert converted.dtype.itemsize == 80
    assert (converted["matrix"][1, 4], converted["is_solid"].tolist()) == (2.5, [False, True, False])
    assert round_trip(packed[:0], cf.Vec[Thing]).dtype == converted.dtype
    assert round_trip(packed[1]) == packed[1]


def test_a_count_is_filled_in():
    back = round_trip([Polygon(points=[Point(1, 2)] * 3), Polygon(n=7, points=[])])
    assert [(each.n, len(each.points)) for each in back] == [(3, 3), (0, 0)]


def test_many_objects_are_shared_among_threads():
    points = [Point(i, -i, i % 100) for i in range(50_000)]
    assert round_trip(points) == points
    points[31_000] = Point(np.float16(1), np.uint8(2), np.int8(3))
    assert round_trip(points) == points


def test_the_source_may_change_once_the_call_returns():
    value, sent = tracks(), tracks()
    big = np.ones(3_000_000, np.float32)
    with cf.to_device(value) as d, cf.to_device(big) as e:
        value[1].hits[:] = big[:] = -1
        assert d.to_host() == sent
        assert e.to_host().min() == 1


def test_inference():
    assert round_trip([1, 2.5]).dtype == np.float64
    assert round_trip([[1], [], [2, 3]])[1].dtype == np.int64
    assert round_trip([[1], np.array([]), np.float32([2])])[0].dtype == np.float32
    assert round_trip([None, Point(1, 2)]) == [None, Point(1, 2)]
    assert round_trip([cf.float2(1, 2)]).tolist() == [[1, 2]]


def test_empty_and_zeros():
    assert cf.empty(cf.f32, (2, 3)).shape == (2, 3)
    assert_array_equal(cf.zeros(cf.i16, (2, 3, 4)).to_host(), np.zeros((2, 3, 4)))
    assert cf.zeros(cf.f64, ()).to_host() == 0
    assert cf.zeros(Thing, 0).to_host().shape == (0,)
    assert not cf.zeros(Thing, 4).to_host()[3].matrix.any()
    assert cf.empty(Track, 2).to_host() == [Track(0, [])] * 2


def test_repr_tells_type_shape_and_size():
    d = cf.to_device(np.zeros((2, 3), np.float32))
    assert "cuferry::matrix<float>, shape (2, 3), 24 bytes" in repr(d)
    d.close()
    assert "closed" in repr(d)


def test_members_may_have_the_names_of_an_arrays_attributes():
    @cf.struct
    class Odd:
        is_cuda: bool
        size: cf.Vec[cf.i32]
        dtype: cf.Vec[cf.i32]

    odd = Odd(True, np.arange(3), [1])
    assert (round_trip(odd), round_trip([odd, None])) == (odd, [odd, None])

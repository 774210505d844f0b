"""Each wrong value is refused with its path, and with what was expected and found."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from values import Link, Point, Thing, Track

import cuferry as cf


@dataclasses.dataclass
class Point3:
    x: float
    y: float
    tag: int
    z: float


@cf.struct
class Shared:
    n: cf.u8
    a: cf.Vec[cf.f32] = cf.field(count="n")
    b: cf.Vec[cf.f32] = cf.field(count="n")


def unset():
    point = Point(1, 2)
    del point.y
    return point


GOOD = Track(0, [])
WIDE = np.array([(1, 2, 3), (1, 2, 70_000)], [("x", "f4"), ("y", "f4"), ("tag", "i4")])
CASES = [
    ([GOOD, Track(1, [1, "2"])], None, "value[1].hits[1]: expected float, found the str '2'"),
    ([Track(2**31, [])], None, "value[0].id: 2147483648 is out of range for int"),
    ([Track(1.0, [])], None, "value[0].id: expected int, found the float 1.0"),
    ([Track(1, None)], None, "value[0].hits: expected a sequence of float, found None"),
    ([Track(1, "abc")], None, "value[0].hits: expected a sequence of float, found the str"),
    ([Track(1, b"abcd")], None, "value[0].hits: expected a sequence of float, found the bytes"),
    ([Track(1, np.zeros((2, 2)))], None, "value[0].hits: expected a sequence of float, with shape (n)"),
    ([Track(1, np.zeros(2, complex))], None, "value[0].hits: expected float, found complex128"),
    ([Track(1, np.ma.zeros(2))], None, "value[0].hits: a masked array"),
    ([Track(1, [np.ma.masked])], None, "value[0].hits[0]: expected float, found a masked value"),
    ([Track(1, [], np.zeros((2, 3)))], None, "value[0].pose: expected the shape (3, 2) of double"),
    ([Track(1, [], [[1, 2], [1], [1, 2]])], None, "value[0].pose[1]: expected the shape (2,)"),
    (
        [GOOD, Track(1, [], parent=Track(2, [None]))],
        None,
        "value[1].parent.hits[0]: expected float, found None",
    ),
    ([Track(1, [], parent=3)], None, "value[0].parent: expected Track, found the int 3"),
    ([unset()], None, "value[0].y: a Point has no `y`"),
    ([SimpleNamespace(x=1, y=2)], cf.Vec[Point], "value[0].tag: a SimpleNamespace has no `tag`"),
    ([{"x": 1, "y": 2, "tga": 3}], cf.Vec[Point], "value[0].tag: a dict has no `tag`"),
    ([Point(1, 2), Point3(1, 2, 3, 4)], cf.Vec[Point], "value[1]: expected Point, found a Point3 whose `z`"),
    ([Point(1, 2), None], cf.Vec[Point], "value[1]: expected Point, found None"),
    (np.array([1, 2**32 + 7]), cf.Vec[cf.i32], "value[1]: 4294967303 is out of range"),
    (np.array([[1, 2], [-1, 3]], ">i2"), cf.Matrix[cf.u64], "value[1][0]: -1 is out of range"),
    ([[1], np.array([2**63], np.uint64)], cf.Vec[cf.Vec[cf.i64]], "value[1][0]: 9223372036854775808 is out"),
    (np.array([1.0]), cf.Vec[cf.i32], "value: expected int, found float64"),
    (np.array([1], "M8[s]"), cf.Vec[cf.i64], "value: expected int64_t"),
    ([2], cf.Vec[bool], "value[0]: 2 is out of range for bool"),
    ([10**400], cf.Vec[cf.f64], "value[0]: an integer of 1329 bits is too large"),
    (WIDE, cf.Vec[Point], "value[1].tag: 70000 is out of range"),
    (WIDE, cf.Vec[Thing], "value: the dtype has a field `x`"),
    (WIDE[["x", "y"]], cf.Vec[Point], "value.tag: Point needs this member"),
    ([[1, 2], [3]], cf.Matrix[cf.f32], "value[1]: the rows of a matrix have one length"),
    ([(1, 2)], cf.Vec[cf.float3], "value[0]: expected the shape (3,)"),
    (["\ud800"], None, "value[0]: the text holds a lone surrogate"),
    (["a"], cf.Vec[bytes], "value[0]: expected bytes, found the str 'a'"),
    (Shared(a=[1], b=[1, 2]), None, "value.b: it has 2 elements, but it shares the count `n`"),
    (Shared(a=[1] * 256, b=[1] * 256), None, "value.a: its length, 256, does not fit in `n`"),
    ({"x": [1], "y": [1, 2], "tag": [1]}, cf.Columns[Point], "value.y: the column has 2 elements"),
    (range(2**64), None, "value: a range has more elements than fit"),
    ([range(2), range(2**62)], None, "value[1]: a range has more elements than fit"),
    ([range(2**64)], cf.Matrix[cf.f32], "value[0]: a range has more elements than fit"),
    ({"x": range(2**64), "y": [], "tag": []}, cf.Columns[Point], "value.x: a range has more elements"),
    (None, cf.Ptr[Link], "value: expected Link, found None"),
    ([], None, "value: its type is unclear"),
    ([np.zeros(1, "f4"), np.zeros(1, "f8")], None, "value: its type is unclear, because it mixes"),
    (object(), None, "value: its type is unclear"),
]


@pytest.mark.parametrize(("value", "type", "message"), CASES, ids=[str(i) for i in range(len(CASES))])
def test_wrong_value(value, type, message):
    with pytest.raises(cf.ConversionError) as caught:
        cf.to_device(value, type)
    assert str(caught.value).startswith(message)


def test_a_list_that_holds_itself():
    endless = []
    endless += [endless, endless]
    with pytest.raises(cf.ConversionError, match="holds itself"):
        cf.to_device(endless)


@pytest.mark.parametrize(
    "call",
    [
        lambda: cf.to_device([1], memory="shared"),
        lambda: cf.to_device([1], device=99),
        lambda: cf.to_device([1], device="gpu"),
        lambda: cf.to_device([1], stream="default"),
        lambda: cf.empty(cf.f32, -1),
        lambda: cf.empty(cf.f32, 2.0),
        lambda: cf.empty(cf.f32, 4, pitched=True),
        lambda: cf.empty(cf.f32, (1,) * 17),
        lambda: cf.set_threads(0),
        lambda: np.asarray(cf.zeros(cf.f32, 1)),
        lambda: cf.DeviceValue(),
    ],
)
def test_wrong_option(call):
    with pytest.raises(cf.ArgumentError):
        call()


def test_use_after_close():
    d = cf.to_device([Point(1, 2)])
    part = d["x"]
    d.close()
    d.close()
    for use in [
        d.to_host,
        part.to_host,
        lambda: d.update([Point(1, 2)]),
        lambda: d[0],
        lambda: len(d),
        lambda: d.ptr,
    ]:
        with pytest.raises(cf.StateError, match="closed"):
            use()


def test_an_error_carries_its_path_as_data():
    with pytest.raises(cf.ConversionError) as caught:
        cf.to_device([GOOD, Track(1, [1, "a: b"])])
    error = caught.value
    assert (error.path, str(error)) == ("value[1].hits[1]", f"{error.path}: {error.problem}")

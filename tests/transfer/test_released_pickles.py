"""What a release pickled opens in every later one. Running this file stores the present release's pickles."""

import pickle
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from values import Colour, Point, Polygon, Track, run_script, tracks

import cuferry as cf

STORED = Path(__file__).with_name("pickles")
RECORDS = np.array([(1, (2, 3))], [("a", "u1"), ("b", "f8", 2)])
SOURCE = "enum E { A, B }; struct S { E e; double4_32a at; int bits : 3; }; __global__ void f(S*) {}"


def from_source():
    return cf.Module(SOURCE).types["S"](1, (1, 2, 3, 4), -2)


def is_from_source(value):
    return (value.e.name, value.at.w, value.bits) == ("B", 4, -2)


def comes_back(value):
    return lambda there: bool(np.all(cf.to_device(there).to_host() == value))


# How to make each, and whether what opened is right.
CASES = {
    "value": (lambda: cf.to_device(tracks()), comes_back(tracks())),
    "counted": (lambda: cf.to_device(Polygon(1, [Point(1, 2)])), comes_back(Polygon(1, [Point(1, 2)]))),
    "managed": (lambda: cf.to_device([1.5], memory="managed"), lambda d: d.host().tolist() == [1.5]),
    "image": (lambda: cf.pack(tracks(), cf.Columns[Track]), comes_back(tracks())),
    "mirror": (lambda: cf.Mirror([1, 2], capacity=9), lambda m: (list(m), m.capacity) == ([1, 2], 9)),
    "mirror-of-structs": (lambda: cf.Mirror([Point(1, 2)]), lambda m: list(m) == [Point(1, 2)]),
    "mirror-of-enums": (lambda: cf.Mirror([Colour.BLUE]), lambda m: m[0] is Colour.BLUE),
    "mirror-of-vectors": (lambda: cf.Mirror([cf.int2(1, 2)]), lambda m: m[0].y == 2),
    "mirror-of-records": (lambda: cf.Mirror(RECORDS), lambda m: m.read() == RECORDS),
    "mirror-from-source": (lambda: cf.Mirror([from_source()]), lambda m: is_from_source(m[0])),
    "object-from-source": (from_source, lambda s: is_from_source(cf.to_device(s).to_host())),
    "layout": (lambda: cf.layout(Track), lambda layout: str(layout) == str(cf.layout(Track))),
    "options": (lambda: cf.Options(order="F"), lambda options: options == cf.Options(order="F")),
    "transfers": (lambda: cf.Mirror([1]).transfers, lambda transfers: transfers.uploads == 0),
    "functions": (
        lambda: [cf.to_device, cf.zeros, cf.pack, cf.struct],
        lambda functions: functions == [cf.to_device, cf.zeros, cf.pack, cf.struct],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_opens_from_every_release_and_from_this_one(name):
    make, is_right = CASES[name]
    stored = [file.read_bytes() for file in STORED.glob(f"{name}.*.pickle")]
    assert stored
    for data in (*stored, pickle.dumps(make())):
        assert is_right(pickle.loads(data))


def test_a_class_pickles_by_value_as_dask_sends_it():
    @cf.struct
    class Local:
        at: cf.Array[cf.f32] = cf.field(shape=2)

    code = f"import pickle; cls = pickle.loads({cloudpickle.dumps(Local)!r})"
    run_script(f"{code}; assert cls() == cls() != cls([1, 2])")


if __name__ == "__main__":
    for name, (make, _) in CASES.items():
        (STORED / f"{name}.{sys.argv[1]}.pickle").write_bytes(pickle.dumps(make(), 4))

"""`cf.pack`, and pickles."""

import enum
import pickle
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
import values
from values import Body, Colour, Point, Polygon, Track, kernels, round_trip, run_script, tracks

import cuferry as cf
from cuferry.stored import images

STORED = Path(__file__).with_name("images")


def linked_tracks():
    value = tracks()
    value[0].parent, value[1].parent = value[2], Track(9, [9])
    return value


RECORDS = np.array([(1, (2, 3))], [("a", "u1"), ("b", "f8", 2)])
# Each is stored in images/. A release must open what every earlier one stored.
SAMPLES = {
    "tracks": (linked_tracks(), None),
    "polygon": (Polygon(2, [Point(1, 2), Point(3, 4)]), None),
    "columns": ([Point(1, 2, 3)] * 3, cf.Columns[Point]),
    "matrix": (np.arange(6).reshape(2, 3), Annotated[cf.Matrix[cf.f32], cf.Options(order="F", pitched=True)]),
    "text": (["né", ""], None),
    "records": (RECORDS, None),
    "enum": (Colour.BLUE, None),
    "vectors": (np.array([[1, 2, 3]]), cf.Vec[cf.int3]),
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("protocol", [2, 5])
def test_an_image_pickles_and_uploads(name, protocol):
    value, type = SAMPLES[name]
    image = pickle.loads(pickle.dumps(cf.pack(value, type), protocol))
    assert np.all(round_trip(image) == value)
    assert np.all(round_trip(image, type) == value)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("format", [1, 2])
def test_a_stored_image_of_each_format_opens(name, format):
    image = pickle.loads((STORED / f"{name}.{format}.pickle").read_bytes())
    assert (image.version, image.fingerprint) == (format, cf.pack(*SAMPLES[name]).fingerprint)
    assert np.all(round_trip(image) == SAMPLES[name][0])
    assert np.all(round_trip(pickle.loads(pickle.dumps(image))) == SAMPLES[name][0])


def test_the_checksum_covers_the_description():
    with pytest.raises(cf.ImageError, match="checksum"):
        pickle.loads(pickle.dumps(cf.pack(Colour.BLUE)).replace(b'"RED"', b'"TAN"'))


def test_kernels_follow_its_pointers_and_it_can_update():
    image = cf.pack(linked_tracks())
    d = cf.to_device(image)
    kernels().scale(d, 2, threads=3)
    assert d.to_host()[0].parent.hits.tolist() == [0, 2, 4, 6]
    d.update(image)
    assert d.to_host() == linked_tracks()


def out_of_band(value):
    buffers = []
    data = pickle.dumps(cf.pack(value), 5, buffer_callback=buffers.append)
    return data, [bytearray(each.raw()) for each in buffers]


def test_its_bytes_travel_out_of_band():
    data, buffers = out_of_band(np.arange(100_000))
    assert len(data) < 500
    assert round_trip(pickle.loads(data, buffers=buffers))[-1] == 99_999


def test_packing_needs_no_device():
    run_script(
        "assert cf.pack(tracks()).nbytes and 'cuda.bindings' not in sys.modules", CUFERRY_BACKEND="cuda"
    )


def test_every_changed_or_missing_byte_is_refused():
    _, (header, description, classes, *buffers) = cf.pack(linked_tracks()).__reduce_ex__(2)
    for which, whole in enumerate([header, *buffers]):
        for at in range(len(whole)):
            for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
                parts = [header, *buffers]
                parts[which] = damaged
                with pytest.raises(cf.ImageError):
                    images.load(parts[0], description, classes, *parts[1:])


def test_another_layout_or_format_is_refused(monkeypatch):
    image = cf.pack([Point(1, 2)])
    with pytest.raises(cf.ImageError, match="not laid out as"):
        cf.to_device(image, cf.Vec[Track])
    data = pickle.dumps(image)
    with pytest.raises(cf.ImageError, match=r"format 3.*Upgrade"):
        pickle.loads(data.replace(b"CUFERRY\0\2", b"CUFERRY\0\3"))
    monkeypatch.setattr(
        values,
        "Point",
        cf.struct(type("Point", (), {"__annotations__": {"y": cf.f32, "x": cf.f32, "tag": cf.i16}})),
    )
    with pytest.raises(cf.ImageError, match=r"another layout of .*Point"):
        pickle.loads(data)


@pytest.mark.parametrize("name", ["tracks", "polygon", "columns", "matrix", "text"])
def test_tables_with_a_right_checksum_are_still_checked(name):
    random, image, outcomes = np.random.default_rng(0), cf.pack(*SAMPLES[name]), set()
    for _ in range(1500):
        tables = image._tables.view(np.uint64).copy()
        at = random.integers(len(tables))
        tables[at] = [
            (int(tables[at]) + int(random.integers(-9, 9))) % 2**64,
            2 ** int(random.integers(64)),
            random.choice(tables),
        ][random.integers(3)]
        try:
            round_trip(
                images._image(
                    image._type, image._header, image._description, tables.view(np.uint8), image._data
                )
            )
            outcomes.add("read")
        except cf.ImageError:
            outcomes.add("refused")
    assert "refused" in outcomes


def test_a_device_value_pickles_as_it_is_now():
    d = cf.to_device(Body(cf.to_device(np.float32([1, 2])), 2), memory="managed")
    kernels().grow(d, threads=2)
    copy = pickle.loads(pickle.dumps(d))
    assert (copy.to_host(), copy.memory) == (Body([2, 4], 2), "managed")
    assert pickle.loads(pickle.dumps(d["mass"][1:])).to_host().tolist() == [4]


def test_structs_from_source_need_no_class_at_the_other_end():
    module = cf.Module(
        "enum E { A, B }; struct S { E e; int bits : 3; S* next; };"
        "__global__ void f(S* s) { s->next->bits -= 1; }"
    )
    cls = module.types["S"]
    d = cf.to_device(pickle.loads(pickle.dumps(cf.pack(cls(1, 2, cls(0, -3, None))))))
    module.f(d, threads=1)
    assert (d.to_host().e, d.to_host().next.bits) == (1, -4)


def test_an_image_uploads_as_another_type_of_the_same_layout():
    twin = cf.struct(type("Twin", (), {"__annotations__": {"x": cf.f32, "y": cf.f32, "tag": cf.i16}}))
    assert round_trip(cf.pack([Point(1, 2, 3)]), cf.Vec[twin]) == [twin(1, 2, 3)]


def redeclared(monkeypatch, cls):
    cls.__module__ = __name__
    monkeypatch.setitem(globals(), cls.__name__, cls)
    return cls


HOLDERS = pytest.mark.parametrize("hold", [cf.pack, cf.to_device, cf.Mirror])


@HOLDERS
def test_what_is_pickled_notices_a_changed_class(monkeypatch, hold):
    def pair(names):
        return redeclared(
            monkeypatch, cf.struct(type("Pair", (), {"__annotations__": dict.fromkeys(names, cf.i32)}))
        )

    stored = pickle.dumps(hold([pair("ab")(1, 2)]))
    pair("ab")
    assert cf.to_device(pickle.loads(stored))[0]["b"] == 2
    pair("azb")
    with pytest.raises(cf.ImageError, match="another layout of"):
        pickle.loads(stored)


@HOLDERS
def test_what_is_pickled_notices_renumbered_enumerators(monkeypatch, hold):
    def phase(names):
        return redeclared(monkeypatch, enum.IntEnum("Phase", names))

    stored = pickle.dumps(hold([phase("GAS SOLID").SOLID]))
    phase("GAS SOLID PLASMA")
    assert cf.to_device(pickle.loads(stored))[0] == 2
    for names, message in (("SOLID GAS", "GAS is now 2"), ("GAS PLASMA", "2 is now PLASMA")):
        phase(names)
        with pytest.raises(cf.ImageError, match=message):
            pickle.loads(stored)

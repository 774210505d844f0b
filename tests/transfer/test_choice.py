"""Optionals and tuples."""

from typing import Annotated

import numpy as np
import pytest
from values import Link, Point, kernels, round_trip

import cuferry as cf
from cuferry.types.declare.annotations import resolve
from cuferry.types.tree import Array, Columns, Matrix, Optional, Pointer, Span, Tuple


def optional(of):
    """Unlike `of | None`, it holds a struct by value."""
    return Optional(resolve(of))


def listed(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    return type(value)(map(listed, value)) if type(value) in (list, tuple) else value


INT, TEXT = resolve(cf.i32), resolve(str)
ARMS = {
    "number": (cf.i32, 0, 7),
    "record": (Point, Point(1, 2), Point(3, 4)),
    "array": (Array(INT, (2,)), [1, 2], [3, 4]),
    "tuple": (Tuple((INT, TEXT)), (1, "a"), (2, "b")),
    "run": (cf.Vec[cf.i32], [1, 2], [3, 4]),
    "text": (str, "ab", "cd"),
    "columns": (cf.Columns[Point], [Point(1, 2)], [Point(3, 4)]),
    "strided": (cf.Matrix[cf.i32], [[1, 2]], [[3, 4]]),
    "choice": (Tuple((optional(cf.i32), optional(str))), (None, "a"), (1, "b")),
}


@pytest.mark.parametrize(("arm", "one", "other"), ARMS.values(), ids=ARMS)
def test_a_choice_holds_each_primitive(arm, one, other):
    type, value = Span(optional(arm)), [one, None, one]
    assert listed(round_trip(cf.pack(value, type))) == value
    d = cf.to_device(value, type)
    assert [listed(part.to_host()) for part in d] == listed(d.to_host()) == value
    assert listed(d[::2].to_host()) == [one, one]
    into = d.to_host()

    kernels().swap_bytes(d, type.element.size, threads=1)  # It empties one, and fills the other.
    assert listed(d.to_host(into=into)) == [None, one, one]
    d[1] = other
    assert listed(d.to_host()) == [None, other, one]
    d.update([None, one, other])
    assert listed(d.to_host()) == [None, one, other]
    d[2] = None
    assert listed(d.to_host()) == [None, one, None]
    d.update(value)
    assert listed(d.to_host(into=into)) == value


@pytest.mark.parametrize(
    ("type", "value"),
    [
        (optional(cf.i32), None),
        (optional(str), "a"),
        (Span(optional(cf.f64)), [None, 1.5] * 5000),
        (Span(Tuple((optional(cf.u8), resolve(cf.Vec[cf.i32])))), [(None, [1]), (2, [])] * 5000),
        (Array(optional(cf.i32), (2, 2)), [[1, None], [None, 2]]),
        (Span(Pointer(optional(cf.i32))), [1, None]),
        (Matrix(optional(cf.i32)), [[1, None], [None, 2]]),
        (Matrix(optional(cf.i32), order="F", pitched=True), [[1, None], [None, 2]]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_choice_nests_in_each_primitive(type, value):
    d = cf.to_device(value, type)
    d.update(value)
    assert listed(d.to_host()) == listed(round_trip(cf.pack(value, type))) == value


def test_pointers_from_and_into_an_arm():
    link = Link(1)
    type = Span(Tuple((optional(Link), optional(cf.Ptr[Link]))))
    value = [(link, None), (Link(2, link), link), (None, Link(3))]
    back = cf.to_device(value, type).to_host(into=list(value))
    assert back == value
    assert back[0][0] is back[1][0].next is back[1][1]
    assert back[2][1] is value[2][1]


def test_an_absent_value_is_all_zeros():
    assert cf.pack([None, 5], Span(optional(cf.i32)))._data.view("i4").tolist() == [0, 0, 5, 1]
    assert not cf.pack([None], Span(optional(str)))._data.any()
    assert cf.empty(optional(cf.i32), 3).to_host() == [None] * 3


def test_a_wild_tag_is_refused():
    d = cf.to_device([(1, None), (2, "a")], Span(Tuple((INT, optional(str)))))
    kernels().fill_bytes(d[1], d[1].nbytes, 2, threads=1)
    for read in (d.to_host, d[1].to_host):
        with pytest.raises(cf.ImageError, match=r"^value\[1\]\[1\]: its tag is 2, but .* from 0 to 1"):
            read()
    d[1] = (3, "b")
    assert d.to_host() == [(1, None), (3, "b")]


def test_an_arm_that_was_never_there_has_no_memory():
    d = cf.to_device([None], Span(optional(cf.Vec[cf.i32])))
    with pytest.raises(cf.ConversionError, match="it has 1 elements, but 0"):
        d.update([[1]])
    d.update([[]])
    assert listed(d.to_host()) == [[]]


def test_a_tuple_goes_by_position():
    type = Span(Tuple((INT, resolve(cf.f32))))
    assert round_trip([(1, 2), [3, 4]], type) == [(1, 2), (3, 4)]
    with pytest.raises(cf.ConversionError, match=r"^value\[1\]\[0\]: expected int"):
        cf.to_device([(1, 2), (0.5, 2)], type)
    with pytest.raises(cf.ConversionError, match=r"^value\[0\]: .*a tuple of 3"):
        cf.to_device([(1, 2, 3)], type)


@pytest.mark.parametrize("container", [Span, Columns])
@pytest.mark.parametrize(("arm", "one"), [(cf.i32, 1), (str, "a")])
def test_a_choice_as_a_member(container, arm, one):
    Reading = cf.struct(type("Reading", (), {"__annotations__": {"id": cf.u8, "it": optional(arm)}}))
    value = [Reading(0, one), Reading(1, None)]
    d = cf.to_device(value, container(resolve(Reading)))
    assert (d.to_host(), d["it"].to_host(), d[1].to_host()) == (value, [one, None], value[1])
    d["it"][0] = None
    first = value[0]
    assert d.to_host(into=value)[0] is first
    assert first.it is None


@pytest.mark.parametrize(
    ("annotation", "spelling", "size"),
    [
        (cf.f64 | None, "cuferry::optional<double>", 16),
        (str | None, "cuferry::optional<cuferry::span<char>>", 24),
        (Point | None, "Point*", 8),
        (cf.Ptr[Point] | None, "Point*", 8),
        (tuple[cf.u8, cf.float4, bool], "cuferry::tuple<uint8_t, float4, bool>", 48),
        (tuple[cf.i16, ...], "cuferry::span<int16_t>", 16),
    ],
)
def test_annotations(annotation, spelling, size):
    assert (str(resolve(annotation)), cf.layout(annotation).size) == (spelling, size)


def test_options_reach_through_none():
    assert resolve(Annotated[cf.Matrix[cf.f32] | None, cf.Options(order="F")]).element.order == "F"


@pytest.mark.parametrize(
    ("value", "type"),
    [
        ([1, None, 2.5], list[float | None]),
        ([None, "a"], list[str | None]),
        ([[1], None], list[list[int] | None]),
        ((1, "a"), tuple[int, str]),
        ((1, [2.5]), tuple[int, list[float]]),
        ([(1, "a"), (None, "b")], list[tuple[int | None, str]]),
        ((1, 2.5), list[float]),
    ],
)
def test_inference(value, type):
    assert cf.to_device(value)._type == resolve(type)


def test_arrays_fill_them():
    assert round_trip(np.ma.array([1, 2], mask=[True, False]), list[cf.i8 | None]) == [None, 2]
    assert round_trip(np.arange(2), list[cf.i8 | None]) == [0, 1]
    assert round_trip(np.eye(2), list[tuple[cf.f32, cf.f64]]) == [(1, 0), (0, 1)]
    assert round_trip(np.array([(1, 2.5)], "i4,f8"), list[tuple[cf.u8, cf.f32]]) == [(1, 2.5)]


def test_parts():
    d = cf.to_device([(1, [2, 3]), (4, None)], list[tuple[cf.i32, list[cf.i32] | None]])
    d[0][-1][1] = 9
    d[1][0] = 5
    assert listed(d.to_host()) == [(1, [2, 9]), (5, None)]
    assert (bool(d[0][1]), bool(d[1][1]), d["item0"].to_host().tolist()) == (True, False, [1, 5])
    with pytest.raises(cf.ArgumentError, match="is empty"):
        d[1][1][0]
    with pytest.raises(IndexError):
        d[0][2]


@cf.struct
class Sample:
    limit: cf.f32 | None
    at: tuple[cf.i32, str]


@pytest.fixture(scope="module")
def module():
    source = """
    struct Own { cuferry::optional<float> limit; cuferry::tuple<int, cuferry::span<char>> at; };
    struct Other { cuferry::optional<int> limit; cuferry::tuple<int, cuferry::span<char>> at; };
    __global__ void own(Own* it) { it->limit = float(cuferry::get<0>(it->at)); }
    __global__ void other(Other* it) {}
    __global__ void given(cuferry::optional<int> a, cuferry::tuple<int, float> b, float* out) {
        const auto [whole, part] = b;
        *out = a.value_or(100) + whole + part;
    }
    """
    return cf.Module(source)


def test_parameters(module):
    out = cf.zeros(cf.f32, 1)
    on_device = cf.to_device(7, cf.i32 | None), cf.to_device((1, 0.25), tuple[cf.i32, cf.f32])
    for arguments, total in [
        ((None, (1, 0.5)), 101.5),
        ((3, [1, 0]), 4),
        (on_device, 8.25),
        (on_device, 8.25),
    ]:
        module.given(*arguments, out, threads=1)
        assert out.to_host()[0] == total


def test_a_launch_names_the_member_that_differs(module):
    d = cf.to_device(Sample(None, (3, "a")))
    module.own(d, threads=1)
    assert d.to_host() == Sample(3, (3, "a"))
    with pytest.raises(
        cf.ArgumentError, match=r"Other.limit is cuferry::optional<int> in the kernel but .*<float>"
    ):
        module.other(d, threads=1)
    with pytest.raises(
        cf.ArgumentError, match=r"has cuferry::tuple<int, float> but the value has .*<float, int>"
    ):
        module.given(1, cf.to_device((1, 2), tuple[cf.f32, cf.i32]), cf.zeros(cf.f32, 1), threads=1)


def test_from_source(module):
    for limit, there in [(None, False), (2, True), ({"value_": 2, "has_value_": False}, False)]:
        back = round_trip(module.types["Own"](limit, (3, "a")))
        assert (back.limit.has_value_, back.at) == (there, (3, "a"))

"""The extension's choices and tuples, through kinds that do no more than lower to them."""

from dataclasses import dataclass

import numpy as np
import pytest
from values import Link, Point, kernels, round_trip

import cuferry as cf
from cuferry.types.declare import annotations
from cuferry.types.declare.annotations import resolve
from cuferry.types.kind import Inline
from cuferry.types.tree import Array, Columns, Matrix, Pointer, Span


def rounded(size, align):
    return -(-size // align) * align


class Bare(Inline):
    tag, has_dtype = "bare", False

    def children(self):
        return tuple(part for part in self.parts if part)

    def stored(self, positions):
        return [positions[part] for part in self.children()], []

    def dtype(self):
        return np.dtype((np.void, self.size))

    def __str__(self):
        return type(self).__name__

    @property
    def align(self):
        return max(part.align for part in self.children())


@dataclass(frozen=True)
class Choice(Bare):
    parts: tuple
    tag_size: int = 1
    select: object = None

    @property
    def tag_offset(self):
        return max(part.size for part in self.children())

    @property
    def size(self):
        return rounded(self.tag_offset + self.tag_size, self.align)

    def zero(self):
        return None

    def lower(self, nodes):
        arms = [part and (nodes[part], 0) for part in self.parts]
        nodes[self].as_choice(self.tag_offset, self.tag_size, arms, self.select)


@dataclass(frozen=True)
class Pair(Bare):
    parts: tuple
    members = ()

    @property
    def size(self):
        return 2 * rounded(max(part.size for part in self.parts), self.align)

    def zero(self):
        return tuple(part.zero() for part in self.parts)

    def lower(self, nodes):
        members = [
            (f"[{i}]", nodes[part], i * self.size // 2, 0, 0, None) for i, part in enumerate(self.parts)
        ]
        nodes[self].as_record(members, tuple, None)


@pytest.fixture(autouse=True)
def let_them_in(monkeypatch):
    monkeypatch.setattr(annotations, "_TYPE_CLASSES", {*annotations._TYPE_CLASSES, Choice, Pair})
    monkeypatch.setattr(Matrix, "check", lambda self: None)


def optional(of):
    return Choice((None, of if isinstance(of, Bare) else resolve(of)))


def listed(value):
    if isinstance(value, np.ndarray):
        return value.tolist()
    return type(value)(map(listed, value)) if type(value) in (list, tuple) else value


INT, TEXT = resolve(cf.i32), resolve(str)
ARMS = {
    "number": (cf.i32, 0, 7),
    "record": (Point, Point(1, 2), Point(3, 4)),
    "array": (Array(INT, (2,)), [1, 2], [3, 4]),
    "tuple": (Pair((INT, TEXT)), (1, "a"), (2, "b")),
    "run": (cf.Vec[cf.i32], [1, 2], [3, 4]),
    "text": (str, "ab", "cd"),
    "columns": (cf.Columns[Point], [Point(1, 2)], [Point(3, 4)]),
    "strided": (cf.Matrix[cf.i32], [[1, 2]], [[3, 4]]),
    "choice": (Pair((optional(cf.i32), optional(str))), (None, "a"), (1, "b")),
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
        (Span(Pair((optional(cf.u8), resolve(cf.Vec[cf.i32])))), [(None, [1]), (2, [])] * 5000),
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
    type = Span(Pair((optional(Link), optional(cf.Ptr[Link]))))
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
    d = cf.to_device([(1, None), (2, "a")], Span(Pair((INT, optional(str)))))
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


def test_several_arms_and_a_wider_tag():
    def select(value):
        return [int, None, str, Point].index(type(value))

    choice = Choice((INT, None, TEXT, resolve(Point)), 2, select)
    value = [Point(1, 2), "a", None, 4]
    d = cf.to_device(value, Span(choice))
    kernels().swap_bytes(d, choice.size, threads=1)
    d[2:] = [5, None]
    assert d.to_host(into=value) == ["a", Point(1, 2), 5, None]


def test_a_tuple_goes_by_position():
    type = Span(Pair((INT, resolve(cf.f32))))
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

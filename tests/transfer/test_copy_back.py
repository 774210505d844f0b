"""What kernels may change, what is refused when it comes back, and `into=`."""

import copy
import dataclasses
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from values import Link, Point, Polygon, Thing, Track, chain, chain_values, kernels, tracks

import cuferry as cf


def test_spans_can_be_shortened_and_swapped():
    d = cf.to_device(tracks())
    kernels().shorten(d, 2, 1, 2, threads=1)
    kernels().swap_hits(d, threads=1)
    assert [each.hits.tolist() for each in d.to_host()] == [[0, 1, 2], [0, 1], [1, 2]]
    assert d[2]["hits"].to_host().tolist() == [1, 2]


def test_pointers_can_be_relinked():
    d = cf.to_device(tracks())
    kernels().offset_parent(d, 0, 2 * cf.layout(Track).size, threads=1)
    back = d.to_host()
    assert back[0].parent is back[2]


@pytest.mark.parametrize("offset", [8, -4, -(2**40), 2**40, 3 * cf.layout(Track).size])
def test_a_wild_pointer_is_refused(offset):
    d = cf.to_device(tracks())
    kernels().offset_parent(d, 1, offset, threads=1)
    for read in [d.to_host, d[1].to_host, d["parent"].to_host, lambda: d[1]["parent"]["id"]]:
        with pytest.raises(
            cf.ImageError, match=r"^value\[1\]\.parent: its pointer, 0x\w+, leads to no Track"
        ):
            read()
    assert d[2].to_host() == tracks()[2]


@pytest.mark.parametrize(("start", "count"), [(0, 4), (2, 2), (0, 2**63), (0, 2**64 - 1), (2**40, 1)])
def test_a_wild_span_is_refused(start, count):
    d = cf.to_device(tracks())
    kernels().shorten(d, 1, start, count, threads=1)
    for read in [d.to_host, lambda: d[1]["hits"]]:
        with pytest.raises(cf.ImageError, match=r"^value\[1\]\.hits: its (length|pointer)"):
            read()


def test_a_count_can_shrink_but_not_grow():
    d = cf.to_device(Polygon(points=[Point(i, 0) for i in range(3)]))
    kernels().set_count(d, 2, threads=1)
    assert len(d.to_host().points) == len(d["points"]) == 2
    for count in (4, -1):
        kernels().set_count(d, count, threads=1)
        with pytest.raises(cf.ImageError, match=r"^value\.points: its (length is 4|count, `n`, is -1)"):
            d.to_host()


def test_into_keeps_every_object():
    value = [
        Track(0, [1.0, 2.0], [[0, 0]] * 3),
        Track(1, np.float32([3])),
        Track(2, np.float64([4, 0, 5])[::2]),
    ]
    before = [(each, each.hits, each.pose) for each in value]
    d = cf.to_device(value)
    kernels().scale(d, 2, threads=3)
    assert d.to_host(into=value) is value
    assert all(
        new is old and new.hits is hits and new.pose is pose
        for new, (old, hits, pose) in zip(value, before, strict=True)
    )
    assert [list(each.hits) for each in value] == [[2, 4], [6], [8, 10]]


def test_into_relinks_the_objects_that_went():
    head = chain(4)
    nodes = [head, head.next, head.next.next, head.next.next.next]
    d = cf.to_device(head)
    for expected, values in [([0, 30, 20, 10], [0, 10, 20, 30]), ([0, 100, 200, 300], [0, 100, 200, 300])]:
        kernels().reverse_tail(d, threads=1)
        d.to_host(into=head)
        assert chain_values(head) == expected
        assert [node.value for node in nodes] == values


def test_into_follows_a_span_that_a_kernel_shortened():
    value = tracks()
    d = cf.to_device(value)
    kernels().shorten(d, 1, 0, 1, threads=1)
    assert d.to_host(into=value)[1].hits.tolist() == [0]


@dataclasses.dataclass
class Body:
    x: float


@dataclasses.dataclass
class World:
    bodies: list[Body]
    anchor: Body


def test_into_keeps_an_object_that_is_held_twice():
    body = Body(1)
    world = World([body], body)
    there = cf.to_device(world)
    there.to_host(into=world)
    assert world.anchor is world.bodies[0] is body
    there["anchor"] = Body(5)
    with pytest.raises(cf.Error, match="Ptr"):
        there.to_host(into=world)
    assert body.x == 1
    there["bodies"][0] = Body(5)
    assert there.to_host(into=world).anchor is world.bodies[0] is body
    assert body.x == 5


def test_into_overlapping_arrays_that_now_disagree():
    numbers = np.float32([1, 2, 3])
    rows = [numbers[:2], numbers]
    there = cf.to_device(rows)
    there[0] = [5, 6]
    with pytest.raises(cf.ConversionError, match=r"^value\[\d\]: into has an array here whose memory"):
        there.to_host(into=rows)
    assert numbers.tolist() == [1, 2, 3]
    there[1] = [5, 6, 7]
    assert there.to_host(into=rows)[1] is numbers
    assert numbers.tolist() == [5, 6, 7]


@pytest.mark.parametrize("type", [cf.Vec[cf.Vec[cf.f32]], cf.Matrix[cf.f32]])
@pytest.mark.parametrize("row", [[0, 0], np.zeros(2, "f4"), np.zeros(4)[::-2]], ids=repr)
def test_into_a_row_that_is_held_twice(row, type):
    row[:] = [0, 0]
    into = [row, row]
    with pytest.raises(cf.ConversionError, match="now differ"):
        cf.to_device([[1, 2], [1, 3]], type).to_host(into=into)
    assert list(row) == [0, 0]
    cf.to_device([[np.nan, 2], [np.nan, 2]], type).to_host(into=into)
    assert into[0] is into[1] is row
    assert_array_equal(row, [np.nan, 2])


@cf.struct
class Label:
    text: str
    track: cf.Ptr[Track] = None


def test_copies_that_differ_in_text_or_in_a_pointer():
    label = Label("a")
    for value in ([Label("a"), Label("b")], [Label("a", Track(0, [])), Label("a", Track(0, []))]):
        with pytest.raises(cf.ConversionError, match=r"^value\[1\]: into has a Label here"):
            cf.to_device(value).to_host(into=[label, label])
        assert label == Label("a")
    cf.to_device([Label("long", Track(1, [2]))] * 2).to_host(into=[label, label])
    assert label == Label("long", Track(1, [2]))


def test_an_array_held_twice_that_a_kernel_shortened():
    row = np.float32([1, 2])
    value = [Track(0, row), Track(1, row)]
    d = cf.to_device(value)
    kernels().shorten(d, 0, 0, 1, threads=1)
    with pytest.raises(cf.ConversionError, match="now differ"):
        d.to_host(into=value)
    kernels().shorten(d, 1, 0, 1, threads=1)
    d.to_host(into=value)
    assert value[0].hits is value[1].hits
    assert value[0].hits.tolist() == [1]


def test_into_arrays_that_interleave_or_repeat():
    both = np.zeros((2, 2))
    cf.to_device([[1.0, 2.0], [3.0, 4.0]], cf.Vec[cf.Vec[cf.f64]]).to_host(into=list(both.T))
    assert both.tolist() == [[1, 3], [2, 4]]
    with pytest.raises(cf.ConversionError, match="now differ"):
        cf.to_device([5.0, 6.0]).to_host(into=np.lib.stride_tricks.as_strided(both, (2,), (0,)))
    assert both[0, 0] == 1


def test_ctrl_c_does_not_leave_into_half_written():
    class Interrupted:
        def __init__(self):
            vars(self)["x"] = 0

        def __setattr__(self, name, value):
            if value == 2 and not interrupts:
                interrupts.append(value)
                signal.raise_signal(signal.SIGINT)
            vars(self)[name] = value

    interrupts, into = [], [Interrupted() for _ in range(3)]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            cf.to_device([Body(1), Body(2), Body(3)]).to_host(into=into)
    finally:
        signal.signal(signal.SIGINT, before)
    assert [each.x for each in into] == [1, 2, 3]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "last",
    [
        Track(9, np.zeros(9, "f4")),
        Track(9, [0.0]),
        Track(9, np.zeros(4, int)),
        Track(9, read_only(np.zeros(4, "f4"))),
        5,
    ],
)
def test_into_is_checked_whole_before_any_write(last):
    target = [Track(9, np.zeros(2, "f4")), Track(9, [0.0] * 3), last]
    before = copy.deepcopy(target)
    with pytest.raises(cf.ConversionError, match=r"^value\[2\]"):
        cf.to_device(tracks()).to_host(into=target)
    assert target == before


def test_a_wild_pointer_leaves_into_as_it_was():
    value = tracks()
    d = cf.to_device(value)
    kernels().scale(d, 2, threads=3)
    kernels().offset_parent(d, 2, 4, threads=1)
    with pytest.raises(cf.ImageError):
        d.to_host(into=value)
    assert value == tracks()


@dataclasses.dataclass(frozen=True)
class Frozen:
    a: int


def test_what_cannot_change_is_replaced_or_refused():
    assert cf.to_device([Frozen(1)]).to_host(into=[Frozen(0)]) == [Frozen(1)]
    for value, into in [
        (Frozen(1), Frozen(0)),
        ([1, 2], (0, 0)),
        ([Frozen(1)], (Frozen(0),)),
        (1.5, 0.0),
        ([Link(1)], 3),
    ]:
        with pytest.raises(cf.ArgumentError, match="in place"):
            cf.to_device(value).to_host(into=into)
    assert cf.to_device([Link(1)]).to_host(into=(Link(0),)) == (Link(1),)


def test_into_arrays_of_another_layout():
    value = np.arange(12.0).reshape(3, 4)
    d = cf.to_device(value)
    for target in [
        np.empty((3, 4)),
        np.empty((3, 4), order="F"),
        np.empty((3, 8), ">f8")[:, ::2],
        [[0] * 4 for _ in range(3)],
    ]:
        assert d.to_host(into=target) is target
        assert_array_equal(target, value)


def test_into_a_view_of_some_fields_leaves_the_others():
    whole = np.zeros(
        2, {"names": ["is_solid", "other", "matrix"], "formats": ["?", "i4", ("f8", 9)], "offsets": [0, 4, 8]}
    )
    whole["other"] = 7
    cf.to_device([Thing(True)] * 2).to_host(into=whole[["is_solid", "matrix"]])
    assert (whole["is_solid"].all(), whole["other"].tolist()) == (True, [7, 7])

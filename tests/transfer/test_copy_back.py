"""What kernels may change, what is refused when it comes back, and `into=`."""

import copy
import dataclasses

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


def test_into_gives_each_place_its_own_object():
    row = np.zeros(2, np.float32)
    target = [Track(0, row)] * 2 + [Track(0, row)]
    value = [Track(i, [i, i]) for i in range(3)]
    assert cf.to_device(value).to_host(into=target) == value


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

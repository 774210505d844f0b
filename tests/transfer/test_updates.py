"""Updates after a kernel has moved, shortened, shared or relinked what a value holds."""

import numpy as np
import pytest
from values import Link, Point, Polygon, Track, chain, chain_values, kernels, moved

import cuferry as cf


def swapped(value, type=None):
    d = cf.to_device(value, type)
    kernels().swap_bytes(d, d[:1].nbytes, threads=1)
    return d


def test_updating_an_element_that_a_kernel_moved():
    there = swapped([Track(0, [0]), Track(1, [1])])
    there[0] = Track(7, [7])
    assert there.to_host() == [Track(7, [7]), Track(0, [0])]


def test_what_came_back_can_be_sent_again():
    there = swapped([Track(0, [0]), Track(1, [1, 1, 1])])
    there.update(there.to_host())
    assert there.to_host() == [Track(1, [1, 1, 1]), Track(0, [0])]


def test_a_part_stays_valid_through_an_update():
    d = swapped([Track(0, [0]), Track(1, [1])])
    hits = d[0]["hits"]
    d.update([Track(5, [5]), Track(6, [6])])
    assert hits.to_host().tolist() == [5]


def test_a_length_that_another_element_now_has_is_refused():
    d = swapped([Track(0, [0]), Track(1, [1, 1, 1])])
    with pytest.raises(cf.ConversionError, match=r"^value\.hits: it has 1 elements, but 3"):
        d[0] = Track(7, [0])
    assert d.to_host() == [Track(1, [1, 1, 1]), Track(0, [0])]


def test_the_lengths_first_sent_are_taken_again():
    value = [Track(0, [1, 2, 3]), Track(1, [4, 5])]
    d = cf.to_device(value)
    for restore in (lambda: d.update(value), lambda: d[0].update(value[0])):
        kernels().shorten(d, 0, 1, 1, threads=1)
        d[0] = Track(0, [9])
        assert d.to_host()[0].hits.tolist() == [9]
        restore()
        assert d.to_host() == value
        kernels().shorten(d, 0, 2**40, 1, threads=1)
        restore()
        assert d.to_host() == value


def test_spans_that_share_memory():
    d = cf.to_device([Track(0, [1, 2]), Track(1, [3, 4])])
    kernels().share_hits(d, threads=1)
    with pytest.raises(cf.ConversionError, match=r"^value\.hits: a kernel made it share"):
        d[0] = Track(7, [7, 7])
    d[0] = Track(7, [1, 2])
    assert d.to_host() == [Track(7, [1, 2]), Track(1, [1, 2])]
    d[1] = Track(8, [8, 8])  # It gets back the memory that it was sent with.
    assert d.to_host() == [Track(7, [1, 2]), Track(8, [8, 8])]


def test_counted_pointers_that_a_kernel_moved():
    d = swapped([Polygon(points=[Point(0, 0)]), Polygon(points=[Point(1, 1), Point(2, 2)])])
    d[0] = Polygon(points=[Point(3, 3), Point(4, 4)])
    d.update(d.to_host())
    assert [[point.x for point in each.points] for each in d.to_host()] == [[3, 4], [0]]


def test_an_empty_matrix_can_be_moved():
    d = swapped([np.zeros((0, 5)), np.ones((2, 2))], cf.Vec[cf.Matrix[cf.f64]])
    d.update(d.to_host())
    assert [each.shape for each in d.to_host()] == [(2, 2), (0, 5)]


def test_borrowed_arrays_that_a_kernel_moved():
    first, second, third = (cf.to_device(np.float32([n] * length)) for n, length in [(1, 1), (2, 2), (3, 2)])
    d = swapped([Track(0, first), Track(1, second)])
    d[0] = Track(7, third)
    first.close(), second.close()
    kernels().scale(d, 10, threads=2)
    assert [each["hits"].to_host().tolist() for each in d] == [[30, 30], [10]]
    with pytest.raises(cf.ConversionError, match="borrows a device array"):
        d[0] = Track(7, [1, 2])


def test_a_borrowed_array_that_two_spans_hold():
    first, second = cf.to_device(np.float32([1])), cf.to_device(np.float32([2]))
    d = cf.to_device([Track(0, first), Track(1, [5])])
    kernels().share_hits(d, threads=1)
    d[0] = Track(0, second)
    d.update(d.to_host())
    assert [each.hits for each in d.to_host()] == [second, first]


def test_an_update_follows_relinked_pointers():
    d = cf.to_device(chain(4))
    kernels().reverse_tail(d, threads=1)
    second, new = d["next"]["value"], chain(4)
    d.update(new)
    assert (chain_values(d.to_host()), second.to_host()) == ([0, 1, 2, 3], 1)
    node = new.next
    assert d.to_host(into=new).next is node


def test_what_a_kernel_unlinked_is_left_out():
    d = cf.to_device([Link(0, chain(2)), Link(1)])
    kernels().swap_bytes(d, cf.layout(Link).size, threads=1)
    d[1] = Link(5)
    d.update(d.to_host())
    assert d.to_host() == [Link(1), Link(5)]


def test_an_update_downloads_only_after_a_launch():
    value = [Track(i, [i]) for i in range(100)]
    d = cf.to_device(value)

    def downloads():
        with moved() as counted:
            d[3], d[4] = value[3:5]
            d["id"] = range(100)
            d[5] = value[5]
        return counted.downloads

    assert downloads() == 0
    kernels().scale(d, 2, threads=100)
    assert (downloads(), downloads()) == (1, 0)
    d.update(value)
    with moved() as counted:
        d.update(value)
    assert counted.downloads == 0

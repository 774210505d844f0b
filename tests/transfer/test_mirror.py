import pickle

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from values import Point, Track, kernels

import cuferry as cf


def ints(values, **options):
    return cf.Mirror(values, cf.Vec[cf.i32], **options)


def result_of(kernel, mirror):
    out = cf.zeros(cf.i64, 1)
    kernel(mirror, out, threads=1)
    return out.to_host()[0]


def test_it_copies_only_when_the_other_side_is_stale():
    m = ints(range(1000))
    assert (m[5], m.transfers.uploads) == (5, 0)
    for _ in range(3):
        kernels().bump(m, threads=len(m))
    assert (m.transfers.uploads, m.transfers.downloads) == (1, 0)
    assert (m[5], m[-1], m.read()[0]) == (8, 1002, 3)
    assert (m.transfers.uploads, m.transfers.downloads, m.transfers.downloaded_bytes) == (1, 1, 4000)


def test_a_const_parameter_leaves_the_host_fresh():
    m = ints([1, 2, 3])
    assert (result_of(kernels().sum, m), result_of(kernels().count, m), m[0]) == (6, 3, 1)
    assert (m.transfers.uploads, m.transfers.downloads) == (1, 0)


def test_only_the_changed_ranges_go_up():
    m = ints(np.zeros(100_000, int))
    result_of(kernels().sum, m)
    m[7], m[8], m[99_000] = 1, 2, 3
    assert result_of(kernels().sum, m) == 6
    assert m.transfers.uploaded_bytes == 400_000 + 12


def test_append_is_amortised_and_old_arrays_stay_valid():
    m = ints([7])
    first, capacities = m.read(), set()
    for i in range(5000):
        m.append(i)
        capacities.add(m.capacity)
    cf.release_memory()
    assert (len(capacities) < 15, first.tolist(), result_of(kernels().sum, m)) == (
        True,
        [7],
        7 + sum(range(5000)),
    )


def test_overflow_raises_once_and_keeps_what_fitted():
    m = ints([-1], capacity=5)
    kernels().push(m, 3, threads=3)
    kernels().push(m, 9, threads=9)
    with pytest.raises(cf.CapacityError, match="13 elements, but its capacity is 5") as caught:
        m[0]
    assert (len(m), sorted(m.read()[:4])) == (5, [-1, 0, 1, 2])
    m.reserve(caught.value.needed)
    kernels().push(m, 8, threads=8)
    assert len(m) == 13


def test_reserve_makes_room_and_still_reports_an_overflow():
    m = ints([], capacity=1)
    kernels().push(m, 3, threads=3)
    with pytest.raises(cf.CapacityError):
        m.reserve(10)
    assert (m.capacity, len(m)) == (10, 1)


def test_write_blocks():
    m = ints([1, 2])
    with m.write() as array:
        array[0] = 10
        for refused in (lambda: kernels().bump(m, threads=2), lambda: m.append(1)):
            with pytest.raises(cf.StateError, match=r"inside its write\(\) block"):
                refused()
    for frozen in (array, m.read()):
        with pytest.raises(ValueError, match="read-only"):
            frozen[0] = 0
    assert result_of(kernels().sum, m) == 12


def test_structs():
    m = cf.Mirror([Point(1, 2)])
    m.append(Point(3, 4, 5))
    kernels().shift(m, Point(1, 1), threads=2)
    m[0] = Point(0, 0)
    assert (list(m), m.read().y.tolist()) == ([Point(0, 0), Point(4, 5, 5)], [0, 5])
    assert list(pickle.loads(pickle.dumps(m))) == list(m)


def test_bad_input_loses_nothing():
    m = ints([1, 2])
    for error, call in [
        (cf.RangeError, lambda: m[2]),
        (cf.RangeError, lambda: m.__setitem__(-3, 0)),
        (cf.ArgumentError, lambda: m[0.0]),
        (cf.ArgumentError, lambda: m[::0]),
        (cf.ConversionError, lambda: m.append(0.5)),
        (cf.ConversionError, lambda: m.extend([3, 2**40])),
        (cf.ConversionError, lambda: m.__setitem__(slice(None), [1])),
        (cf.ArgumentError, lambda: kernels().add(m, 1, threads=2)),
        (cf.ArgumentError, lambda: kernels().push(cf.zeros(cf.i32, 1), 1, threads=1)),
        (cf.ArgumentError, lambda: ints([1, 2], capacity=1)),
        (cf.DeclarationError, lambda: cf.Mirror([Track(1, [])])),
    ]:
        with pytest.raises(error):
            call()
    assert list(m) == [1, 2]


class BesideAList(RuleBasedStateMachine):
    numbers = st.integers(-1000, 1000)

    def __init__(self):
        super().__init__()
        self.mirror, self.expected, self.streams = ints([], capacity=4), [], [None, cf.Stream()]

    @rule(values=st.lists(numbers, max_size=5))
    def extend(self, values):
        self.mirror.extend(values)
        self.expected += values

    @precondition(lambda self: self.expected)
    @rule(at=st.integers(0, 99), value=numbers)
    def exchange(self, at, value):
        at %= len(self.expected)
        assert self.mirror[at] == self.expected[at]
        self.mirror[at] = self.expected[at] = value

    @rule()
    def negate_on_the_host(self):
        with self.mirror.write() as array:
            array *= -1
        self.expected = [-each for each in self.expected]

    @rule(stream=st.integers(0, 1))
    def bump_in_a_kernel(self, stream):
        kernels().bump(self.mirror, threads=len(self.expected), stream=self.streams[stream])
        self.expected = [each + 1 for each in self.expected]

    @rule(stream=st.integers(0, 1))
    def push_in_a_kernel(self, stream):
        kernels().push(self.mirror, 1, threads=1, stream=self.streams[stream])
        if len(self.expected) < self.mirror.capacity:
            return self.expected.append(0)
        with pytest.raises(cf.CapacityError):
            len(self.mirror)

    @rule()
    def clear(self):
        self.mirror.clear()
        self.expected = []

    @rule()
    def compare_on_the_device(self):
        assert result_of(kernels().count, self.mirror) == len(self.expected)
        assert result_of(kernels().sum, self.mirror) == sum(self.expected)

    def teardown(self):
        assert self.mirror.read().tolist() == self.expected
        del self.mirror


TestBesideAList = BesideAList.TestCase
TestBesideAList.settings = settings(max_examples=60, stateful_step_count=40)

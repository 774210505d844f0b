"""Each operation on a value takes its turn, however many threads use it."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from values import Body, Point, kernels

import cuferry as cf

ROUNDS = 100


def at_once(*jobs):
    """Runs each job ROUNDS times on a thread and a stream of its own."""

    def repeat(job):
        stream = cf.Stream()
        for _ in range(ROUNDS):
            job(stream)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))


@pytest.mark.parametrize("make", [cf.to_device, cf.Mirror])
def test_launches_lose_no_increment(make):
    counts = make(np.zeros(64, np.int32))
    at_once(*[lambda stream: kernels().bump(counts, threads=64, stream=stream)] * 8)
    assert (cf.to_device(counts).to_host() == 8 * ROUNDS).all()


def test_the_copy_of_a_strided_part_belongs_to_its_launch():
    points = cf.to_device([Point(0, 0)] * 8)
    at_once(*[lambda stream: kernels().add(points["x"], 1, threads=8, stream=stream)] * 4)
    assert points["x"].to_host().tolist() == [4 * ROUNDS] * 8


def test_a_mirror_is_read_while_kernels_write_it():
    counts, seen = cf.Mirror(np.zeros(1, np.int32)), []
    at_once(
        *[lambda stream: kernels().bump(counts, threads=1, stream=stream)] * 2,
        lambda _: seen.append(counts[0]),
        lambda _: counts.append(0),
    )
    assert (counts[0], len(counts), seen) == (2 * ROUNDS, 1 + ROUNDS, sorted(seen))


@pytest.mark.parametrize("part", [slice(None), slice(None, None, 2)])
def test_a_read_never_mixes_two_updates(part):
    whole, stop = cf.zeros(cf.i32, 1_500_000), threading.Event()
    there = whole[part] if part.step else whole
    sources = [np.full(len(there), each, np.int32) for each in (1, 2)]

    def write():
        while not stop.is_set():
            for source in sources:
                there.update(source)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            assert all(np.ptp(there.to_host()) == 0 for _ in range(20))
        finally:
            stop.set()
        writer.result()


def test_operations_on_several_values_do_not_deadlock():
    a, b, out = cf.zeros(cf.f32, 4), cf.zeros(cf.f32, 4), cf.zeros(cf.f64, 1)
    one, other = cf.to_device(Body(a, 1)), cf.to_device(Body(b, 1))
    at_once(
        lambda stream: a.update(b, stream=stream),
        lambda stream: b.update(a, stream=stream),
        lambda stream: [one.update(Body(each, 1), stream=stream) for each in (b, a)],
        lambda stream: [other.update(Body(each, 1), stream=stream) for each in (a, b)],
        lambda stream: kernels().grow(Body(a, 2), threads=4, stream=stream),
        lambda stream: kernels().grow(other, threads=4, stream=stream),
        lambda stream: kernels().total(b, out, threads=1, stream=stream),
    )
    assert (one.to_host().mass is a, other.to_host().mass is b, out.to_host()[0]) == (True, True, 0)


def test_a_value_inside_a_host_struct_takes_its_turn():
    mass = cf.to_device(np.float32([0]))
    at_once(
        *[lambda stream: kernels().grow(Body(mass, 1), threads=1, stream=stream)] * 2,
        *[lambda stream: kernels().add(mass, 1, threads=1, stream=stream)] * 2,
    )
    assert mass[0] == 2 * ROUNDS


@pytest.mark.timeout(method="thread")
@pytest.mark.parametrize(
    "on_host", [lambda m: m[0], lambda m: m.__setitem__(0, m[0] + 1), lambda m: m.append(1)]
)
def test_both_sides_of_a_mirror_agree_after_ctrl_c(on_host):
    seen, before = cf.zeros(cf.i64, 1), signal.signal(signal.SIGALRM, signal.default_int_handler)
    delays = random.Random(0)
    kernels().sum(cf.zeros(cf.i32, 1), seen, threads=1)
    try:
        for _ in range(150):
            mirror = cf.Mirror([0], cf.Vec[cf.i32])
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-4, 2e-3), 0.5)
                while True:
                    kernels().bump(mirror, threads=1)
                    on_host(mirror)
            signal.setitimer(signal.ITIMER_REAL, 0)
            seen[:] = 0
            kernels().sum(mirror, seen, threads=1)
            assert mirror.read().sum() == seen[0]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
